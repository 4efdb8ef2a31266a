/* Quantised graphs on the doubles: their results, and that no step falls back to the CPU. */
#include "tests/doubles/use.h"
#include "tests/support/ir_dump.h"
#include "tests/support/quantized_cases.h"

static void check_cases(const char *settings, size_t stride) {
    use_doubles("13");
    for (size_t i = 0; i < quantized_case_count; i += stride) {
        rn_session_free(
            check_quantized_case(&quantized_cases[i], dumping_to("gpu-quantized-ir", settings)));
        assert_int_equal(count_occurrences(ir_after("fuse"), "on CPU:0"), 1); /* the feed */
    }
}

static void the_integer_kernels_take_them(void **state) {
    check_cases("threads=1", full_run() ? 1 : quantized_case_count);
}

static void the_plain_kernels_take_them(void **state) {
    check_cases("threads=1 gpu_plain_kernels=true", full_run() ? 4 : quantized_case_count);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_integer_kernels_take_them),
                                       cmocka_unit_test(the_plain_kernels_take_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
