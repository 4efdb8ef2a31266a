/* The models of recorded/, which record.py wrote with ONNX Runtime's results in them. */
#include <stdio.h>

#include "tests/doubles/use.h"
#include "tests/support/round_trip.h"

static rn_status check_model(const char *path, const char *settings, bool converts) {
    rn_graph *graph = NULL, *converted = NULL;
    model_case c = {0};
    assert_ok(rn_graph_load(path, &graph));
    read_carried_case(graph, &c);
    rn_status status = converts ? round_trip(graph, &converted) : RN_OK;
    if (!status)
        status = model_case_run(&c, converts ? converted : graph, settings);
    model_case_release(&c);
    rn_graph_free(converted);
    rn_graph_free(graph);
    return status;
}

/* Checks one model of every `stride`. */
static void check_models(const char *settings, bool converts, size_t stride) {
    rn_arena arena = {0};
    rn_names files = {0};
    const char *folder = RUNNEL_SOURCE_DIR "/tests/onnx/recorded";
    assert_ok(rn_folder_names(&arena, folder, &files));
    require(files.count);
    size_t failed = 0;
    for (size_t i = 0; i < files.count; i += stride) {
        if (check_model(rn_path_join(&arena, folder, files.items[i]), settings, converts)) {
            printf("%s: %s\n", files.items[i], rn_error_message());
            failed++;
        }
    }
    rn_free(files.items);
    rn_arena_release(&arena);
    assert_int_equal(failed, 0);
}

static void on_the_cpu(void **state) {
    check_models("threads=1 disable=cuda", false, 1);
}

static void without_optimisation(void **state) {
    check_models("threads=1 disable=cuda optimize=false", false, 1);
}

static void once_converted(void **state) {
    check_models("threads=1 disable=cuda", true, 1);
}

static void on_the_cuda_doubles(void **state) {
    use_doubles("13");
    check_models("threads=1", false, full_run() ? 4 : 40);
    require(doubles_count().launches > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_the_cpu), cmocka_unit_test(without_optimisation),
        cmocka_unit_test(once_converted), cmocka_unit_test(on_the_cuda_doubles)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
