/* The composite ops, attention and rms_norm: which form a device runs, and their edge cases.
 * recorded_test.c checks both forms against PyTorch. */
#include <math.h>
#include <string.h>

#include "ops/reference.h"
#include "tests/ops/expression.h"

#define REFERENCE "disable=cuda cpu_kernels=reference"

/* The kernels that compute y, as a report lists them. */
static rn_label kernels_of(const char *expression, const char *settings) {
    rn_text source = {0};
    rn_text_printf(&source,
                   "var q = ones([2, 4, 3, 8]); var k = ones([2, 2, 5, 8]); var v = k + 1\n"
                   "var mask = ones([3, 5], bool); var h = ones([3, 8], f16)\n"
                   "var d = ones([2, 5, 8], f64)\ny = %s",
                   expression);
    rn_session *session = session_for(rn_text_chars(&source), settings);
    rn_report *report = explained(session, "", "y");
    rn_label kernels = rn_label_printf("%s", placement_of(report, "y")->kernel);
    rn_report_free(report);
    rn_session_free(session);
    rn_text_release(&source);
    return kernels;
}

static void the_reference_takes_attention_whole(void **state) {
    static const char *const calls[] = {"attention(q, k, v)", "attention(q, k, v, mask, 0.5, true)",
                                        "attention(q, k, v, q[0, 0, :, :1])",
                                        "attention(h[none], h[none], h[none])",
                                        "attention(q, sin(ones([2, 5, 8])), v)"};
    for (size_t i = 0; i < RN_COUNT(calls); i++)
        assert_string_equal(kernels_of(calls[i], REFERENCE).text, "reference attention");
}

static void a_gpu_takes_attention_whole(void **state) {
    assert_string_equal(kernels_of("attention(q, k, v)", "sim_gpus=h100").text,
                        "simulated NVRTC attention by query");
}

static void attention_of_constants_is_folded(void **state) {
    const char *source = "c = [[[0.0], [0]]]; y = attention(c, c, [[[1.0], [3]]], causal=true)";
    for (int i = 0; i < 2; i++) {
        rn_session *session = session_for(source, i ? REFERENCE : "disable=cuda");
        assert_gives(session, "", "y", "[[[1], [2]]]");
        rn_session_free(session);
    }
}

static void other_devices_run_the_lowering(void **state) {
    const char *call = "attention(q, k, v)";
    const char *plain = "disable=cuda cpu_kernels=plain";
    assert_string_equal(kernels_of(call, plain).text, "plain C attention");
    /* The scale is the first product's epilogue, and no kernel copies the keys. */
    const rn_label in_f64 = kernels_of("attention(d, d, d)", plain);
    assert_contains(in_f64.text, "plain C gemm + ");
    assert_contains(in_f64.text, " normalize");
    assert_int_equal(count_occurrences(in_f64.text, " + "), 1);
    assert_null(strstr(kernels_of(call, REFERENCE " optimize=false").text, "attention"));
}

static void every_device_takes_rms_norm_whole(void **state) {
    assert_string_equal(kernels_of("rms_norm(h)", REFERENCE).text, "reference normalize");
    assert_string_equal(kernels_of("rms_norm(h)", "sim_gpus=1").text, "simulated NVRTC normalize");
    assert_contains(kernels_of("rms_norm(h)", REFERENCE " optimize=false").text, "reduce");
}

static void check_forms_agree(const char *source) {
    rn_session *whole = session_for(source, REFERENCE);
    rn_session *lowered = session_for(source, "disable=cuda");
    rn_tensor *wanted = fetched(whole, "", "y"), *got = fetched(lowered, "", "y");
    assert_true(rn_shape_equal(&got->shape, &wanted->shape));
    for (size_t i = 0; i < rn_tensor_count(got); i++)
        if (!(fabsf(((float *)got->data)[i] - ((float *)wanted->data)[i]) <= 1e-5F))
            fail_test("the two forms differ at %zu in\n%s", i, source);
    rn_tensor_free(wanted);
    rn_tensor_free(got);
    rn_session_free(whole);
    rn_session_free(lowered);
}

static void whole_and_lowered_agree_on_many_shapes(void **state) {
    static const char *const masks[] = {"none", "data([t, s]) > 0.5", "data([2, 1, 1, s]) > 0",
                                        "data([g * h, t, 1]) > 0", "log(relu(data([t, s])))"};
    for (int i = 0; i < 120; i++) {
        rn_text source = {0};
        rn_text_printf(&source,
                       "def data(sizes) {\n"
                       "  var x = reshape(sin(range(reduce_prod(sizes), dtype=f32) * 7), sizes)\n"
                       "  return x\n}\n"
                       "g = %d; h = %d; t = %d; s = %d; d = %d\n"
                       "q = transpose(data([2, t, g * h, d]), [0, 2, 1, 3])\n"
                       "y = attention(q, data([h, s, d]), data([2, h, s, %d]), %s, causal=%s)",
                       1 + i % 3, 1 + i / 3 % 2, 1 + i % 7 * 3, 1 + i % 11 * 2, 1 + i % 13,
                       1 + i * 5 % 131, masks[i % 5], i / 2 % 2 ? "true" : "false");
        check_forms_agree(rn_text_chars(&source));
        rn_text_release(&source);
    }
}

/* Two tokens and two heads, stored token by token. */
static void the_kernel_reads_strided_heads(void **state) {
    float zeros[1] = {0}, values[] = {-1, 1, 10, 3, 30}, result[4];
    const rn_operand operands[] = {{RN_F32, 1}, {RN_F32, 1}, {RN_F32, 5}, {RN_F32, 4}};
    const rn_view views[3] = {[2] = {.offset = 1, .strides = {1, 2}}};
    rn_kernel_desc desc = {.family = RN_ATTENTION,
                           .input_count = 3,
                           .output_count = 1,
                           .operands = operands,
                           .views = views,
                           .attention = {.heads = 2,
                                         .key_heads = 2,
                                         .queries = 2,
                                         .keys = 2,
                                         .size = 1,
                                         .value_size = 1,
                                         .scale = 1,
                                         .causal = true}};
    assert_ok(rn_reference_run(&desc, (void *[]){zeros, zeros, values, result}));
    assert_memory_equal(result, ((float[]){1, 2, 10, 20}), sizeof result);

    rn_fingerprint strided = {0}, other = {0};
    rn_kernel_fingerprint(&desc, &strided);
    desc.views = (rn_view[3]){[2] = {.offset = 1, .strides = {2, 1}}};
    rn_kernel_fingerprint(&desc, &other);
    assert_false(rn_fingerprint_equal(strided, other));
}

#define Q "q: f32[1, 2, 1] 0 0"
#define V "v: f32[1, 2, 1] 1 3"

static void edge_cases(void **state) {
    static const expression_case cases[] = {
        {"attention(q, q, v, false)", "f32[1, 2, 1] 0 0", {Q, V}},
        {"attention(q, q, v, -inf)", "f32[1, 2, 1] 0 0", {Q, V}},
        {"attention(q, q, v, [[0, -inf], [nan, 0]])", "f32[1, 2, 1] 1 nan", {Q, V}},
        {"attention(q, k, v, [true, false])", "f32[1, 2, 1] 1 1", {Q, V, "k: f32[1, 2, 1] 0 nan"}},
        {"attention(q, q, v, [false, true], causal=true)", "f32[1, 2, 1] 0 3", {Q, V}},
        {"attention(q, q, v, causal=c)", "f32[1, 2, 1] 1 2", {Q, V, "c: bool[] 1"}},
        {"attention(q, q, v, causal=c)", "f32[1, 2, 1] 2 2", {Q, V, "c: bool[] 0"}},
        {"attention(v, v, v, scale=s)", "f32[1, 2, 1] 2 2", {V, "s: f32[] 0"}},
        {"gradients(attention(q, q, v, causal=c), v)",
         "f32[1, 2, 1] 1.5 0.5",
         {Q, V, "c: bool[] 1"}},
        {"attention(q, k, k)", "f32[1, 2, 1] 0 0", {Q, "k: f32[1, 0, 1]"}},
        {"attention(q, k, k, true, causal=true)", "f32[1, 2, 1] 0 0", {Q, "k: f32[1, 0, 1]"}},
        {"gradients(attention(q, k, k), q)", "f32[1, 2, 1] 0 0", {Q, "k: f32[1, 0, 1]"}},
        {"attention(k, v, v, causal=true)", "f32[1, 0, 1]", {V, "k: f32[1, 0, 1]"}},
        {"attention(e, e, v)", "f32[1, 2, 1] 2 2", {V, "e: f32[1, 2, 0]"}},
        {"attention(e, e, e)", "f32[0, 2, 1]", {"e: f32[0, 2, 1]"}},
        {"attention(ones([1, 2, 1]), zeros([1, 2, 1]), [[[1], [3]]])", "f32[1, 2, 1] 2 2", {Q}},
        {"attention(q[0], q, q)", "error: 'query' must have rank at least 3, not 2", {Q}},
        {"attention(q, k, q)",
         "error: 'query' has 1 elements in a head, and 'key' has 0",
         {Q, "k: f32[1, 2, 0]"}},
        {"attention(q, q, v[:, :1])", "error: 'key' has 2 tokens, and 'value' has 1", {Q, V}},
        {"attention(q, q, concat([v, v], 0))", "error: 'key' has 1 heads", {Q, V}},
        {"attention(q, k, k)",
         "error: the 3 heads of 'query' do not divide evenly among the 2 of 'key'",
         {"q: f32[3, 1, 1] 0 0 0", "k: f32[2, 1, 1] 0 0"}},
        {"attention(q, q, q, [true, true, true])", "error: 'mask' has shape [3]", {Q}},
        {"attention(q, q, q, i)", "error: argument 'mask': expected", {Q, "i: i32[] 1"}},
        {"rms_norm(x)", "f16[2] 1 -1", {"x: f16[2] 60000 -60000"}},
        {"gradients(rms_norm(x), x, cast([1024, 1024], f16))",
         "f16[2] 0.5 0.5",
         {"x: f16[2] 2048 -2048"}},
        {"rms_norm(x)", "f32[2] 0 0", {"x: f32[2] 0 0"}},
        {"rms_norm(x, x[0])", "f32[2, 0]", {"x: f32[2, 0]"}},
        {"rms_norm(v, [1, 2])", "error: 'gain' has shape [2]", {V}},
        {"rms_norm(v, axis=3)", "error: axis 3 is outside rank 3", {V}},
    };
    CHECK_EXPRESSIONS(cases);
}

static void gradients_need_no_ranks(void **state) {
    rn_session *session = session_for("input q, v: f32[...]; input m: bool[...]\n"
                                      "y = gradients(attention(q, q[:1], v, m, causal=true), v)",
                                      "disable=cuda");
    assert_gives(session, "q=[[[0.0], [0]], [[0], [0]]]; v=[[[1.0], [3]]]; m=true", "y",
                 "[[[3], [1]]]");
    rn_session_free(session);
}

/* Sources that were written before these ops existed may use their names. */
static void a_source_may_redefine_the_new_ops(void **state) {
    rn_session *session = session_for("def attention(x) { return x * 2 }\n"
                                      "def twice(f, x) { return f(f(x)) }\n"
                                      "input n: f32[rms_norm]\n"
                                      "rms_norm = twice(attention, n)\n"
                                      "y = attention(rms_norm) + rms_norm",
                                      "disable=cuda");
    assert_gives(session, "n=[1.0]", "y", "[12]");
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_reference_takes_attention_whole),
                                       cmocka_unit_test(a_gpu_takes_attention_whole),
                                       cmocka_unit_test(attention_of_constants_is_folded),
                                       cmocka_unit_test(other_devices_run_the_lowering),
                                       cmocka_unit_test(every_device_takes_rms_norm_whole),
                                       cmocka_unit_test(whole_and_lowered_agree_on_many_shapes),
                                       cmocka_unit_test(the_kernel_reads_strided_heads),
                                       cmocka_unit_test(edge_cases),
                                       cmocka_unit_test(gradients_need_no_ranks),
                                       cmocka_unit_test(a_source_may_redefine_the_new_ops)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
