/* Attention, the norms and GELU are found where a graph spells them out, and keep their answers. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "tensor/dtype.h"
#include "tensor/tensor.h"
#include "tests/support/ir_dump.h"

/* T stands for the dtype. Queries, keys and values come as projections leave them: [batch, tokens,
 * heads, size]. In `seen`, the second query of each sequence sees no key. */
static const char prelude[] =
    "input pool: T[1024]\n"
    "def data(sizes, start) { return reshape(pool[start:start + reduce_prod(sizes)], sizes) }\n"
    "def heads(x) { return transpose(x, [0, 2, 1, 3]) }\n"
    "def turned(x) { return transpose(x, [0, 1, 3, 2]) }\n"
    "def mean(x) { return reduce_mean(x, -1, true) }\n"
    "q = heads(data([2, 5, 4, 8], 7)); k = heads(data([2, 6, 4, 8], 211))\n"
    "v = heads(data([2, 6, 4, 8], 613)); s = q @ turned(k); x = data([3, 16], 5) + 1\n"
    "seen = (reshape(range(60), [2, 1, 5, 6]) %% 4 > 0) & (reshape(range(5), [5, 1]) != 1)\n"
    "bias = where(seen, cast(0, T), -inf)\n"
    "low = where(seen, cast(0, T), -65504); lowest = where(seen, 0.0, -3.4028235e38)\n"
    "%s";

#define GPU "sim_gpus=h100 disable=none"

/* What a graph comes to. */
typedef struct outcome {
    rn_tensor *y;
    int64_t launches;
    bool attends, normalizes, reduces; /* whether any kernel does */
} outcome;

static void note_kernels(const rn_report *report, outcome *out) {
    const rn_placement_info *op;
    out->launches = rn_report_timing(report)->launches;
    for (size_t i = 0; (op = rn_report_placement(report, i)); i++) {
        out->attends |= strstr(op->kernel, "attention") != NULL;
        out->normalizes |= strstr(op->kernel, "normalize") != NULL;
        out->reduces |= strstr(op->kernel, "reduce") != NULL;
    }
}

static outcome outcome_of(const char *source, rn_dtype dtype, const char *settings) {
    rn_text generic = {0};
    rn_text text = {0};
    rn_text_printf(&generic, prelude, source);
    const char *name = rn_dtype_name(dtype);
    for (const char *at = rn_text_chars(&generic); *at; at++)
        rn_text_append(&text, *at == 'T' ? name : at, *at == 'T' ? strlen(name) : 1);
    rn_session *session = session_for(rn_text_chars(&text), settings);
    rn_tensor *pool;
    uint64_t seed = 1;
    assert_ok(rn_tensor_alloc(dtype, &(rn_shape){1, {1024}}, &pool));
    for (int64_t i = 0; i < 1024; i++)
        rn_scalar_store(dtype, pool->data, i, (rn_scalar){.f = random_real(&seed, -1, 1)});
    rn_fetch y = {"y", NULL};
    assert_ok(rn_session_run(session, &(rn_feed){"pool", pool}, 1, &y, 1));
    outcome made = {.y = y.tensor};
    rn_report *report;
    assert_ok(rn_session_explain(session, &(rn_feed){"pool", pool}, 1, &y, 1, &report));
    note_kernels(report, &made);
    rn_report_free(report);
    rn_tensor_free(pool);
    rn_session_free(session);
    rn_text_release(&generic);
    rn_text_release(&text);
    return made;
}

/* Its result must be that of the graph as written, and is then freed. */
static outcome checked(const char *source, rn_dtype dtype, const char *settings) {
    double tolerance = dtype == RN_F32 ? 2e-6 : dtype == RN_F16 ? 4e-3 : 3e-2;
    rn_tensor *wanted = outcome_of(source, dtype, "disable=cuda optimize=false").y;
    outcome got = outcome_of(source, dtype, settings);
    assert_true(rn_shape_equal(&got.y->shape, &wanted->shape));
    for (int64_t i = 0; i < rn_shape_count(&wanted->shape); i++) {
        double a = rn_scalar_load(wanted->dtype, got.y->data, i).f;
        double b = rn_scalar_load(wanted->dtype, wanted->data, i).f;
        if (!(fabs(a - b) <= tolerance * (1 + fabs(b))) && !(isnan(a) && isnan(b)))
            fail_test("%s\nin %s gives %g at %d, not %g", source, rn_dtype_name(dtype), a, (int)i,
                      b);
    }
    rn_tensor_free(got.y);
    rn_tensor_free(wanted);
    got.y = NULL;
    return got;
}

static const rn_dtype dtypes[] = {RN_F32, RN_F16, RN_BF16};

static bool is_one_attention(outcome o) {
    return o.attends && o.launches == 1;
}

static bool has_no_attention(outcome o) {
    return !o.attends;
}

static bool is_a_norm(outcome o) {
    return o.normalizes && !o.reduces;
}

static void check_each(const char *const *sources, size_t count, bool (*holds)(outcome)) {
    for (size_t i = 0; i < count; i++)
        for (size_t d = 0; d < RN_COUNT(dtypes); d++)
            if (!holds(checked(sources[i], dtypes[d], GPU)))
                fail_test("%s\nin %s has other kernels", sources[i], rn_dtype_name(dtypes[d]));
}

static void attention_is_found(void **state) {
    static const char *const sources[] = {
        "y = heads(softmax(s / 4) @ v)",
        "y = heads(attention(q, k, v, seen, causal=true))",
        "y = softmax((q * 0.5) @ (0.5 * turned(k))) @ v",
        "y = turned(turned(v) @ softmax(k @ turned(q), axis=2))",
        ("p = softmax(einsum('aecd,abcd->acbe', [heads(k), heads(q)]))\n"
         "y = einsum('acbe,aecd->abcd', [p, heads(v)])"),
        "y = cast(softmax(cast(s, f32) * 0.3), T) @ v",
        "y = cast(softmax(cast(q, f32) @ turned(cast(k, f32))), T) @ v",
        "y = cast(softmax(cast(q, f32) @ turned(cast(k, f32))) @ cast(v, f32), T)",
        "e = exp(s - reduce_max(s, -1, true)); y = e / reduce_sum(e, -1, true) @ v",
        /* Grouped heads, and one token added to a cache. */
        ("def repeated(x) { return reshape(broadcast_to(x[:, :2, none], [2, 2, 2, 6, 8]), [2, 4, "
         "6, 8]) }\n"
         "y = heads(softmax(q @ turned(repeated(k)) + bias) @ repeated(v))"),
        ("cache = data([2, 2, 4, 7, 8], 3)\n"
         "def joined(i, x) { return concat([gather(cache, i), x[:, :, :1]], 2) }\n"
         "y = softmax(q[:, :, :1] @ (turned(joined(0, k)) * 0.5)) @ joined(1, v)"),
        "y = attention(q, concat([k, q], 2), concat([v, q], 2), causal=true)",
    };
    check_each(sources, RN_COUNT(sources), is_one_attention);
}

/* Between them they give NaN, zeros, the mean of the values and a plain softmax for such a row. */
static void rows_that_are_wholly_masked_keep_their_answers(void **state) {
    static const char *const sources[] = {
        "y = softmax(s + bias) @ v",
        "y = softmax(low + s) @ v",
        "y = cast(softmax(cast(s, f32) + lowest), T) @ v",
        "y = softmax(where(seen, s, -inf)) @ v",
        "y = softmax(where(seen, -1e4, s * 0.5)) @ v",
        "y = softmax(where(seen, s, -1e4) * 0.5) @ v",
        "y = softmax(maximum(where(seen, s, -65504) + low, -65504)) @ v",
        "p = softmax(s + bias); y = where(is_nan(p), 0, p) @ v",
        "y = where(seen, softmax(where(seen, s, -inf)), 0) @ v",
        "y = softmax(s + low) * cast(seen, T) @ v",
    };
    check_each(sources, RN_COUNT(sources), is_one_attention);
}

static void what_only_resembles_attention_is_left(void **state) {
    static const char *const sources[] = {
        "y = softmax(s, axis=2) @ v",
        "y = softmax((q @ turned(q)), axis=2) @ q",
        "y = log_softmax(s) @ v",
        "y = softmax(tanh(s)) @ v",
        "y = softmax(low / 65504 - s) @ v",
        "y = where(seen, softmax(s), 1) @ v",
        "p = softmax(s); y = p @ v + reduce_max(p)",
        "y = softmax(s) @ v + reduce_max(s)",
    };
    check_each(sources, RN_COUNT(sources), has_no_attention);
    const char *overflows = "y = softmax(cast(s + lowest, f16)) @ cast(v, f16)";
    assert_false(checked(overflows, RN_F32, GPU).attends);
}

/* Stores a tensor of those sizes with its axes in a random order. */
static void print_shuffled(rn_text *text, uint64_t *seed, const char *name, const int64_t *sizes) {
    int order[4] = {0, 1, 2, 3};
    int64_t stored[4];
    for (int i = 1; i < 4; i++) {
        int64_t other = random_between(seed, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    for (int i = 0; i < 4; i++)
        stored[order[i]] = sizes[i];
    rn_text_printf(text, "%s = transpose(data([%d, %d, %d, %d], %d), [%d, %d, %d, %d])\n", name,
                   (int)stored[0], (int)stored[1], (int)stored[2], (int)stored[3],
                   (int)random_between(seed, 0, 500), order[0], order[1], order[2], order[3]);
}

static void seeded_layouts_keep_their_answers(void **state) {
    static const char *const orders[] = {"0, 2, 1, 3", "0, 1, 2, 3", "2, 0, 1, 3", "3, 1, 0, 2"};
    static const char *const formulas[] = {
        "softmax(a @ turned(kk) / 3 + m) @ vv",
        "turned(turned(vv) @ turned(softmax(turned(kk @ turned(a)) * m)))",
        "attention(a, kk, vv, m, causal=true)"};
    for (uint64_t i = 1; i <= (full_run() ? 1500 : 90); i++) {
        uint64_t seed = i;
        int64_t n[7]; /* batch, heads, queries, size, value size, keys and appended keys */
        for (size_t j = 0; j < RN_COUNT(n); j++)
            n[j] = random_between(&seed, 1, 4);
        int64_t key_batch = i % 4 ? n[0] : 1;
        int64_t key_heads = i % 5 ? n[1] : 1;
        rn_text text = {0};
        print_shuffled(&text, &seed, "a", n);
        print_shuffled(&text, &seed, "m", (int64_t[]){n[0], 1, i % 7 ? n[2] : 1, n[5] + n[6]});
        print_shuffled(&text, &seed, "k1", (int64_t[]){key_batch, key_heads, n[5], n[3]});
        print_shuffled(&text, &seed, "k2", (int64_t[]){key_batch, key_heads, n[6], n[3]});
        print_shuffled(&text, &seed, "v1", (int64_t[]){key_batch, key_heads, n[5], n[4]});
        print_shuffled(&text, &seed, "v2", (int64_t[]){key_batch, key_heads, n[6], n[4]});
        rn_text_printf(&text,
                       "kk = concat([k1, k2], 2); vv = concat([v1, v2], 2)\n"
                       "y = transpose(%s, [%s])",
                       formulas[i % 3], orders[i / 3 % 4]);
        if (!checked(rn_text_chars(&text), RN_F32, GPU).attends)
            fail_test("no attention is found in\n%s", rn_text_chars(&text));
        rn_text_release(&text);
    }
}

/* With one token, the batch and the heads of the queries lie as one axis until that happens. */
static void projections_are_merged_for_a_batch_of_single_tokens(void **state) {
    const char *source =
        "def projected(step) {\n"
        "  w = reshape(sin(range(1024.0) * step), [32, 32]) / 4\n"
        "  return heads(reshape(reshape(pool[:64], [2, 32]) @ w, [2, 1, 4, 8]))\n}\n"
        "def joined(step) { return concat([data([2, 4, 7, 8], step), projected(step)], 2) }\n"
        "y = softmax(projected(3) @ turned(joined(8))) @ joined(16)";
    outcome o = checked(source, RN_F32, GPU);
    assert_true(o.attends);
    assert_int_equal(o.launches, 2);
}

static void the_cpu_takes_it_whole_too(void **state) {
    for (size_t d = 0; d < RN_COUNT(dtypes); d++)
        assert_true(checked("y = heads(softmax(s + low) @ v)", dtypes[d], "disable=cuda").attends);
    assert_false(checked("y = softmax(s) @ v", RN_F64, "disable=cuda").attends);
}

static void norms_are_found_in_halves(void **state) {
    static const char *const sources[] = {
        "c = x - mean(x); y = c / sqrt(mean(c * c) + 1e-3)",
        "c = x - mean(x); y = c * rsqrt(mean(square(c)) + 1e-3) * x[0] + x[1]",
        "y = x * rsqrt(mean(x ** 2) + 1e-3)",
        "y = x * cast(rsqrt(mean(cast(x, f32) ** 2) + 1e-3), T)",
        "w = cast(x, f32); y = cast(w * rsqrt(mean(w * w) + 1e-3), T)",
        "h = x * 2000; y = h / sqrt(mean(h * h) + 1e-3)"};
    check_each(sources, RN_COUNT(sources), is_a_norm);
    /* As PyTorch's older exporter writes it. */
    const char *in_f64 = "c = cast(x - mean(x), f64); y = cast(c / sqrt(mean(c * c) + 1e-3), T)";
    assert_true(is_a_norm(checked(in_f64, RN_F16, GPU)));
    assert_true(checked(in_f64, RN_F32, GPU).reduces);
    const char *rounded = "y = x * cast(cast(rsqrt(mean(x * x) + 1e-3), bf16), T)";
    assert_true(checked(rounded, RN_F32, GPU).reduces);
}

static void gelu_is_found_in_halves(void **state) {
    for (size_t i = 1; i < RN_COUNT(dtypes); i++) {
        const char *exact = "y = x * (cast(erf(cast(x / 1.4142135, f32)), T) + 1) * 0.5";
        const char *approximate = "y = 0.5 * x * (1 + tanh(0.7978846 * (x + 0.044715 * x ** 3)))";
        checked(exact, dtypes[i], dumping_to("attention_ir", GPU));
        assert_null(strstr(steps_after("patterns"), "div"));
        checked(approximate, dtypes[i], dumping_to("attention_ir", GPU));
        assert_contains(steps_after("patterns"), "sigmoid");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attention_is_found),
        cmocka_unit_test(rows_that_are_wholly_masked_keep_their_answers),
        cmocka_unit_test(what_only_resembles_attention_is_left),
        cmocka_unit_test(seeded_layouts_keep_their_answers),
        cmocka_unit_test(projections_are_merged_for_a_batch_of_single_tokens),
        cmocka_unit_test(the_cpu_takes_it_whole_too),
        cmocka_unit_test(norms_are_found_in_halves),
        cmocka_unit_test(gelu_is_found_in_halves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
