/* Chains that walk a batch in tiles give the bits that whole kernels give. */
#include <string.h>

#include "tensor/tensor.h"
#include "tests/support/session.h"

static const char prelude[] =
    "input n: i32; def w(dims) { return reshape(sin(cast(range(reduce_prod(dims)), f32)), dims) }\n"
    "input seed: f32; def data(dims) { return cumsum(w(dims) * seed, -1) }\n";

typedef struct chain_case {
    const char *source; /* `a` and `b` are stages before `y` */
    int batch;
    bool is_tiled;
} chain_case;

static const char convolutions[] =
    "x = data([n, 24, 24, 3]); a = relu(conv2d(x, w([3, 3, 3, 16]), 1, 'SAME') + w([16]))\n"
    "b = conv2d(max_pool(a, 2, 1), w([3, 3, 16, 16])) + data([n, 21, 21, 16])\n"
    "y = reduce_max(b, [1, 2])";
static const char pooled[] =
    "x = data([n, 33, 33, 3]); a = conv2d(x, w([3, 3, 3, 32])) + w([32])\n"
    "b = relu(max_pool(a, 2, 2)) * data([n, 15, 15, 32]); y = reduce_max(b, [1, 2])";
/* With a softmax, these two would be one kernel. */
static const char attention[] =
    "def heads(t) { return transpose(reshape(t, [n, 160, 12, 8]), [0, 2, 1, 3]) }\n"
    "x = data([n, 160, 96]); a = matmul(heads(x), heads(-x), transpose_b=true) / 64\n"
    "b = log_softmax(a + w([n, 1, 1, 160])); y = b @ heads(sin(x))";
static const char causal_attention[] =
    "def heads(t) { return transpose(reshape(t, [n, 128, 7, 8]), [0, 2, 1, 3]) }\n"
    "x = data([n, 128, 56]); a = matmul(heads(x), heads(x), transpose_b=true) + w([128, 128])\n"
    "b = log_softmax(a); y = b @ heads(x)";
static const char rows[] = "a = tanh(data([n, 20]) @ w([20, 64])); b = layer_norm(a)\n"
                           "y = b @ w([64, 5]) + w([n, 5])";
static const char own_weights[] = "a = data([n, 64, 8]) @ w([n, 8, 64]); b = cumsum(a, 1)\n"
                                  "y = transpose(b, [0, 2, 1])";

static void check_case(const chain_case *c, const char *settings) {
    rn_text source = {0};
    rn_text_printf(&source, "%s%s", prelude, c->source);
    rn_session *session = session_for(rn_text_chars(&source), settings);
    rn_label feeds = rn_label_printf("n=%d; seed=0.5", c->batch);
    rn_report *report = explained(session, feeds.text, "y");
    if (!!strstr(placement_of(report, "y")->kernel, "tiles") != c->is_tiled)
        fail_test("%s\nwith %s: %s", c->source, feeds.text, placement_of(report, "y")->kernel);
    /* What is fetched must be whole. */
    rn_tensor *got = fetched(session, feeds.text, "y");
    rn_tensor *wanted = fetched(session, feeds.text, "y a b");
    assert_memory_equal(got->data, wanted->data, rn_tensor_bytes(wanted));
    rn_tensor_free(got);
    rn_tensor_free(wanted);
    rn_report_free(report);
    rn_session_free(session);
    rn_text_release(&source);
}

static void tiles_change_no_result(void **state) {
    (void)state;
    static const chain_case cases[] = {
        {convolutions, 2, false},
        {convolutions, 47, true},
        {pooled, 47, true},
        {attention, 1, true},
        {attention, 6, true},
        {rows, 100, false},
        {rows, 5003, true},
        {own_weights, 71, true},
        {causal_attention, 9, true},
        {"a = softmax(data([n, 512])); b = exp(a); y = cumsum(b, 0)", 512, false},
        {"a = softmax(data([n, 512])); b = a[::-1]; y = b * 2", 512, false},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        check_case(&cases[i], "threads=1 blas=builtin");
        check_case(&cases[i], "threads=3 blas=builtin");
    }
}

static void many_threads_still_take_tiles(void **state) {
    (void)state;
    check_case(&(chain_case){rows, 5003, true}, "threads=40");
}

static void what_passes_along_a_chain_takes_no_memory_for_the_batch(void **state) {
    (void)state;
    rn_session *session =
        session_for("input n: i32; input seed: f32; x = cumsum(fill([n, 8], seed))\n"
                    "wide = x @ ones([8, 1024]); y = reduce_max(wide, 1)",
                    "threads=2");
    rn_report *report = explained(session, "n=10000; seed=1.0", "y");
    assert_contains(placement_of(report, "wide")->kernel, "tiles, fused into 'y'");
    assert_contains(placement_of(report, "wide")->kernel, "gemm in ");
    assert_contains(placement_of(report, "y")->kernel, "reduce in ");
    assert_true(rn_report_memory(report, 0)->working_bytes < 10000 * 1024 * sizeof(float) / 10);
    rn_report_free(report);
    rn_session_free(session);
}

static void a_batch_of_sequences_is_tiled_by_heads(void **state) {
    (void)state;
    rn_text source = {0};
    rn_text_printf(&source, "%s%s\nmerged = transpose(y, [0, 2, 1, 3])", prelude, attention);
    rn_session *session = session_for(rn_text_chars(&source), "threads=2");
    rn_report *report = explained(session, "n=5; seed=1.0", "merged");
    assert_contains(placement_of(report, "y")->kernel, "in 60 tiles");
    rn_report_free(report);
    rn_session_free(session);
    rn_text_release(&source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_change_no_result),
        cmocka_unit_test(many_threads_still_take_tiles),
        cmocka_unit_test(a_batch_of_sequences_is_tiled_by_heads),
        cmocka_unit_test(what_passes_along_a_chain_takes_no_memory_for_the_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
