/* The models of recorded/, which record.py wrote. Each carries its feeds and ONNX Runtime's results,
 * as the initialisers "feed:NAME" and "expected:NAME". */
#include <stdio.h>

#include "graph/graph.h"
#include "tests/doubles/use.h"
#include "tests/support/round_trip.h"
#include "tests/support/session.h"

static rn_tensor *recorded(rn_session *session, const char *kind, const char *name) {
    rn_label whole = rn_label_printf("%s:%s", kind, name);
    rn_fetch fetch = {whole.text, NULL};
    assert_ok(rn_session_run(session, NULL, 0, &fetch, 1));
    return fetch.tensor;
}

static void read_case(const rn_graph *graph, model_case *c) {
    rn_session *session = session_of(graph, "threads=1 disable=cuda");
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const char *name = graph->inputs.items[i]->name;
        c->feeds[c->feed_count++] = (rn_feed){name, recorded(session, "feed", name)};
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const char *name = graph->outputs.items[i]->name;
        c->expected[c->fetch_count++] = (rn_fetch){name, recorded(session, "expected", name)};
    }
    rn_session_free(session);
}

static rn_status check_model(const char *path, const char *settings, bool converts) {
    rn_graph *graph = NULL, *converted = NULL;
    model_case c = {0};
    assert_ok(rn_graph_load(path, &graph));
    read_case(graph, &c);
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
