/* Public ONNX models against ONNX Runtime's recorded results. */
#include <stdio.h>

#include "tests/doubles/use.h"
#include "tests/support/round_trip.h"

static void check_models(rn_status (*check)(const model_case *, const char *),
                         const char *settings) {
    rn_arena arena = {0};
    rn_names folders = shared_cases(&arena, "onnx");
    size_t failed = 0;
    for (size_t i = 0; i < folders.count; i++) {
        model_case c;
        model_case_read(folders.items[i], &c);
        if (check(&c, settings)) {
            printf("%s: %s\n", folders.items[i], rn_error_message());
            failed++;
        }
        model_case_release(&c);
    }
    rn_arena_release(&arena);
    assert_int_equal(failed, 0);
}

static void on_the_cpu(void **state) {
    (void)state;
    check_models(model_case_check, "disable=cuda");
}

static void without_optimisation(void **state) {
    (void)state;
    check_models(model_case_check, "disable=cuda optimize=false");
}

static void once_converted(void **state) {
    (void)state;
    check_models(model_case_check_converted, "disable=cuda");
}

static void on_the_cuda_doubles(void **state) {
    (void)state;
    use_doubles("13");
    check_models(model_case_check, "");
    require(doubles_count().library_work > 0 && doubles_count().launches > 0);
    require(doubles_count().graph_launches > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_the_cpu), cmocka_unit_test(without_optimisation),
        cmocka_unit_test(once_converted), cmocka_unit_test(on_the_cuda_doubles)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
