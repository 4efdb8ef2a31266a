/* The rules for quantised graphs: the kernels that each leaves, and that results do not change. */
#include <string.h>

#include "base/text.h"
#include "tests/support/ir_dump.h"
#include "tests/support/quantized_cases.h"

static void each_rule_leaves_its_kernels(void **state) {
    for (const rewrite_case *c = quantized_cases; c < quantized_cases + quantized_case_count; c++) {
        rn_session_free(
            check_quantized_case(c, dumping_to("quantized-ir", "threads=1 disable=cuda")));
        if (strcmp(steps_after("fuse"), c->kernels) != 0)
            fail_test("%s\nleaves %s\n   not %s", c->source, steps_after("fuse"), c->kernels);
    }
}

static void nothing_need_be_folded(void **state) {
    for (const rewrite_case *c = quantized_cases; c < quantized_cases + quantized_case_count; c++)
        rn_session_free(check_quantized_case(c, "threads=1 disable=cuda constant_folding=false"));
}

static void a_simulated_gpu_takes_every_case(void **state) {
    for (const rewrite_case *c = quantized_cases; c < quantized_cases + quantized_case_count; c++) {
        rn_session_free(
            check_quantized_case(c, dumping_to("quantized-ir", "sim_gpus=h100 disable=none")));
        assert_int_equal(count_occurrences(ir_after("fuse"), "on CPU:0"), 1); /* the feed */
    }
}

/* Both signs of activations become the one that the CPU's kernels read in place. */
static void activations_take_the_devices_sign(void **state) {
    static const rewrite_case signs[] = {
        {"y = layer(snap(layer(snap(x, 0.02, -9, i8)), 0.1, 127, i8))", NULL},
        {"y = layer(snap(layer(snap(x, 0.02, 119, u8)), 0.1, 255, u8))", NULL}};
    int unsigned_counts[2];
    for (int i = 0; i < 2; i++) {
        rn_session_free(
            check_quantized_case(&signs[i], dumping_to("quantized-ir", "disable=cuda")));
        unsigned_counts[i] = count_occurrences(ir_after("fuse"), ": u8[480] = ");
        assert_int_equal(unsigned_counts[i] + count_occurrences(ir_after("fuse"), ": i8[480] = "),
                         2);
    }
    assert_int_equal(unsigned_counts[0], unsigned_counts[1]);
}

static void explaining_chooses_the_same_sign(void **state) {
    static const char *const dtypes[] = {"i8", "u8"};
    for (size_t i = 0; i < RN_COUNT(dtypes); i++) {
        rn_label source = rn_label_printf("input x: f32[3]; y = cumsum(dequantize_linear("
                                          "quantize_linear(x, 0.5, dtype=%s), 0.5))",
                                          dtypes[i]);
        rn_session *session = session_for(source.text, dumping_to("quantized-ir", "disable=cuda"));
        assert_ok(run_status(session, "x=[1.0, 2, 3]", "y"));
        int unsigned_count = count_occurrences(ir_after("patterns"), "u8");
        rn_session_free(session);
        session = session_for(source.text, dumping_to("quantized-ir", "disable=cuda"));
        rn_report_free(explained(session, "x=[1.0, 2, 3]", "y"));
        assert_int_equal(count_occurrences(ir_after("patterns"), "u8"), unsigned_count);
        rn_session_free(session);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_rule_leaves_its_kernels),
                                       cmocka_unit_test(nothing_need_be_folded),
                                       cmocka_unit_test(activations_take_the_devices_sign),
                                       cmocka_unit_test(explaining_chooses_the_same_sign),
                                       cmocka_unit_test(a_simulated_gpu_takes_every_case)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
