/* Public ONNX models against ONNX Runtime's recorded results. */
#include <stdio.h>
#include <string.h>

#include "tests/doubles/use.h"
#include "tests/support/round_trip.h"

static size_t count_failures(rn_names folders, rn_status (*check)(const model_case *, const char *),
                             const char *settings) {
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
    return failed;
}

static void check_models(rn_status (*check)(const model_case *, const char *),
                         const char *settings) {
    rn_arena arena = {0};
    size_t failed = count_failures(shared_cases(&arena, "onnx"), check, settings);
    rn_arena_release(&arena);
    assert_int_equal(failed, 0);
}

/* Small exports that were made after public bug reports. */
static void reported_models(void **state) {
    (void)state;
    const char *folder = RUNNEL_SOURCE_DIR "/tests/onnx/reports";
    rn_arena arena = {0};
    rn_names cases = {0};
    assert_ok(rn_folder_names(&arena, folder, &cases));
    require(cases.count);
    for (size_t i = 0; i < cases.count; i++)
        cases.items[i] = rn_path_join(&arena, folder, cases.items[i]);
    size_t failed = count_failures(cases, model_case_check, "disable=cuda") +
                    count_failures(cases, model_case_check, "disable=cuda optimize=false") +
                    count_failures(cases, model_case_check, "sim_gpus=1") +
                    count_failures(cases, model_case_check_converted, "disable=cuda");
    rn_free(cases.items);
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

/* The doubles compute with plain loops, and take most of a minute over these. */
static rn_status check_unless_slow(const model_case *c, const char *settings) {
    static const char *const slow[] = {"/basic_pitch/", "/magika/", "/super_resolution/",
                                       "/ultraface_rfb320/"};
    for (size_t i = 0; i < RN_COUNT(slow); i++)
        if (strstr(c->path, slow[i]))
            return RN_OK;
    return model_case_check(c, settings);
}

static void on_the_cuda_doubles(void **state) {
    (void)state;
    use_doubles("13");
    check_models(full_run() ? model_case_check : check_unless_slow, "");
    require(doubles_count().library_work > 0 && doubles_count().launches > 0);
    require(doubles_count().graph_launches > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reported_models), cmocka_unit_test(on_the_cpu),
        cmocka_unit_test(without_optimisation), cmocka_unit_test(once_converted),
        cmocka_unit_test(on_the_cuda_doubles)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
