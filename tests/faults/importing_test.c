/* Importing and running models, with each call on the system failing in turn. */
#include <string.h>

#include "graph/graph.h"
#include "tests/faults/inject.h"
#include "tests/graphdef/sketch.h"
#include "tests/support/model_case.h"

/* A node that fails to import becomes a stand-in, which must not happen for lack of memory. */
static void import_control_flow(const void *path) {
    rn_graph *graph;
    survive(rn_graph_load(path, &graph));
    int stand_ins = 0;
    for (size_t i = 0; i < rn_graph_count(graph, RN_NODES); i++)
        stand_ins += rn_value_unsupported(rn_graph_at(graph, RN_NODES, i)) != NULL;
    assert_int_equal(stand_ins, 1); /* the queue */
    rn_graph_free(graph);
}

static void an_import_fails_whole(void **state) {
    const char *path = wire_file(sketch(
        "q FIFOQueueV2; p Placeholder dtype=bool; text Const value=string:no; check Assert p text "
        "T={string};"
        "def f a r=n:y:0; n LogicalNot a; end; i If p p then_branch=&f else_branch=&f /cpu:0;"
        "s Switch i p ^check; n LogicalNot s; m Merge n s:1; e Enter m; v Merge e back;"
        "l LoopCond v; t Switch v l; u f t:1; back NextIteration u; y Exit t;"));
    assert_true(fail_each_call(import_control_flow, path, 1) > 30);
}

static void import_and_run(const void *context) {
    const model_case *c = context;
    rn_graph *graph;
    rn_fetch fetches[MOST_CASE_TENSORS] = {{0}};
    for (size_t i = 0; i < c->fetch_count; i++)
        fetches[i].name = c->expected[i].name;
    survive(rn_graph_load(c->path, &graph));
    rn_session *session = open_session(graph, "threads", "2");
    survive(rn_session_run(session, c->feeds, c->feed_count, fetches, c->fetch_count));
    for (size_t i = 0; i < c->fetch_count; i++) {
        assert_ok(compare_with_expected(fetches[i].tensor, c->expected[i].tensor));
        rn_tensor_free(fetches[i].tensor);
    }
    rn_session_free(session);
    rn_graph_free(graph);
}

/* Of the small models that have loops or convolutions, and a sample of those with a single op. */
static void imported_models(void **state) {
    static const char *const chosen[] = {"model_kws_gru", "model_kws_cnn", "tract_bidi_lstm",
                                         "mnist_cntk"};
    static const char *const kinds[] = {"graphdef", "onnx"};
    rn_arena arena = {0};
    for (size_t kind = 0; kind < RN_COUNT(kinds); kind++) {
        rn_names folders = shared_cases(&arena, kinds[kind]);
        for (size_t i = 0; i < folders.count; i++) {
            const char *name = rn_path_file_name(folders.items[i]);
            bool is_wanted =
                !kind && strncmp(name, "model_", 6) != 0 && i % (full_run() ? 5 : 100) == 0;
            for (size_t j = 0; j < RN_COUNT(chosen); j++)
                is_wanted |= !strcmp(name, chosen[j]);
            if (!is_wanted)
                continue;
            model_case c;
            model_case_read(folders.items[i], &c);
            print_message("%s: %ld calls\n", name, fail_each_call(import_and_run, &c, 29));
            model_case_release(&c);
        }
    }
    rn_arena_release(&arena);
}

/* The first case of each op: quantised ones, attention, sequences and ONNX Runtime's own. */
static void recorded_onnx_models(void **state) {
    const char *folder = RUNNEL_SOURCE_DIR "/tests/onnx/recorded";
    rn_arena arena = {0};
    rn_names files = {0};
    assert_ok(rn_folder_names(&arena, folder, &files));
    require(files.count);
    for (size_t i = 0; i < files.count; i++) {
        if (!strstr(files.items[i], "-1.onnx"))
            continue;
        rn_graph *graph;
        model_case c = {.path = rn_path_join(&arena, folder, files.items[i])};
        assert_ok(rn_graph_load(c.path, &graph));
        read_carried_case(graph, &c);
        print_message("%s: %ld calls\n", files.items[i], fail_each_call(import_and_run, &c, 13));
        model_case_release(&c);
        rn_graph_free(graph);
    }
    rn_free(files.items);
    rn_arena_release(&arena);
}

/* Between them they have text, slices, shards, assets, functions and state. */
static void load_and_run_saved_model(const void *context) {
    const model_case *c = context;
    rn_graph *graph;
    survive(model_case_load(c, &graph));
    hold_faults(true);
    assert_ok(model_case_run(c, graph, "threads=1"));
    hold_faults(false);
    rn_graph_free(graph);
}

static void decode_text(const void *text) {
    rn_graph *graph;
    survive(rn_graph_decode(text, strlen(text), &graph));
    assert_string_equal(rn_graph_metadata(graph, "graph_def_version"), "27");
    assert_string_equal(rn_graph_imported(graph, 0)->op, "NoOp");
    rn_graph_free(graph);
}

static void saved_models(void **state) {
    static const char *const names[] = {"classic_references", "writes_in_control_flow", "tables",
                                        "sharded"};
    for (size_t i = 0; i < RN_COUNT(names); i++) {
        model_case c;
        model_case_read(
            rn_label_printf(RUNNEL_SOURCE_DIR "/tests/graphdef/saved/%s", names[i]).text, &c);
        assert_true(fail_each_call(load_and_run_saved_model, &c, 7) > 100);
        model_case_release(&c);
    }
    const char *text = "node { name: 'a' op: 'NoOp' } versions { producer: 27 }";
    assert_true(fail_each_call(decode_text, text, 1) > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_import_fails_whole), cmocka_unit_test(saved_models),
        cmocka_unit_test(imported_models), cmocka_unit_test(recorded_onnx_models)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
