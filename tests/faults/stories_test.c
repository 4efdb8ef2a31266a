/* Loading, planning, running, training and saving, with each call on the system failing in turn. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/deferred.h"
#include "tensor/tensor.h"
#include "tests/faults/inject.h"
#include "tests/graphdef/sketch.h"
#include "tests/support/model_case.h"
#include "tests/support/session.h"
#include "tests/support/whole_clone.h"

#define FOLDER "stories"

static rn_session *open_session(const rn_graph *graph, const char *key, const char *value) {
    rn_options *options;
    rn_session *session;
    survive(rn_options_create(&options));
    survive(rn_options_set(options, key, value));
    survive(rn_session_create(graph, options, &session));
    rn_options_free(options);
    return session;
}

static void check_and_free(rn_tensor *tensor, const char *literal) {
    hold_faults(true);
    assert_tensor(tensor, literal);
    hold_faults(false);
    rn_tensor_free(tensor);
}

/* No temporary file is left, nor weights that no model names. */
static void clear_folder(size_t expected_count) {
    rn_arena arena = {0};
    rn_names names = {0};
    hold_faults(true);
    assert_ok(rn_folder_create(FOLDER));
    assert_ok(rn_folder_names(&arena, FOLDER, &names));
    for (size_t i = 0; i < names.count; i++)
        remove(rn_path_join(&arena, FOLDER, names.items[i]));
    if (expected_count)
        assert_int_equal(names.count, expected_count);
    rn_free(names.items);
    rn_arena_release(&arena);
    hold_faults(false);
}

static const char training_source[] =
    "input x: f32[n, 2]\n"
    "def layer(t) { h = t @ transpose([[1.0, 2], [3, 4]]); return relu(h + 1) }\n"
    "var total = zeros([])\n"
    "with device('/GPU:0') { y = layer(x) }\n"
    "kept = y[y > 6] + floor(random_uniform([]))\n"
    "var w = ones([1, 2])\n"
    "count = adam(reduce_max(gelu(concat([w, x * w]))), global_clipnorm=1, variables=[w])\n"
    "step = assign_add(total, reduce_sum(concat([kept, kept], axis=0)) * cast(count, f32))\n"
    "output step\n";

/* The total shows that each update was made once, and that the checkpoint held the first. */
static void train(const void *simulated_gpus) {
    rn_graph *parsed, *graph;
    rn_tensor *x, *total;
    rn_report *report;
    rn_fetch step = {"step", NULL};
    const char *position;
    survive(rn_graph_parse(training_source, &parsed));
    survive(rn_graph_cut(parsed, NULL, 0, NULL, 0, &graph));
    rn_graph_free(parsed);
    rn_session *session = open_session(graph, "sim_gpus", simulated_gpus);
    survive(rn_tensor_parse("[[1, 2]]", RN_F32, &x));
    survive(rn_session_explain(session, &(rn_feed){"x", x}, 1, &step, 1, &report));
    survive(rn_session_run(session, &(rn_feed){"x", x}, 1, &step, 1));
    survive(rn_session_save(session, FOLDER "/checkpoint", "first"));
    survive(rn_session_set_variable(session, "w", x));
    survive(rn_session_run(session, &(rn_feed){"x", x}, 1, &step, 1));
    check_and_free(step.tensor, "72");
    survive(rn_session_restore(session, FOLDER "/checkpoint", &position));
    assert_string_equal(position, "first");
    survive(rn_session_get_variable(session, "total", &total));
    check_and_free(total, "24");
    rn_tensor_free(x);
    rn_report_free(report);
    rn_session_free(session);
    rn_graph_free(graph);
    clear_folder(1);
}

static void training(void **state) {
    assert_true(fail_each_call(train, "none", 1) > 100);
    assert_true(fail_each_call(train, "1", 3) > 100);
}

/* Something for each rewriting rule, and a tiled chain. */
static const char network_source[] =
    "input x: f32[n, 2]; def first(t) { return transpose(t, [0, 3, 1, 2]) }\n"
    "image = pad(broadcast_to(x, [1, 2, 2, 2]), [[0, 0], [1, 0], [1, 0], [0, 0]])\n"
    "c = first(conv2d(image, transpose(ones([2, 2, 2, 20])[..., :2]))[:, :1]) * [[[2.0]], [[1]]]\n"
    "e = exp(c - reduce_max(c, 1, true)); p = concat([c, e / reduce_sum(e, 1, true)], 1)\n"
    "wide = cumsum(fill([2048, 1], reduce_max(p)), 1) @ transpose(ones([70, 1]))\n"
    "step = reduce_max(reduce_max(wide, 1)) * 2\n";

static void plan_a_network(const void *unused) {
    rn_graph *graph;
    rn_tensor *x;
    rn_fetch step = {"step", NULL};
    survive(rn_graph_parse(network_source, &graph));
    rn_session *session = open_session(graph, "threads", "2");
    survive(rn_tensor_parse("[[1, 2]]", RN_F32, &x));
    survive(rn_session_run(session, &(rn_feed){"x", x}, 1, &step, 1));
    check_and_free(step.tensor, "24");
    rn_tensor_free(x);
    rn_session_free(session);
    rn_graph_free(graph);
}

static void planning(void **state) {
    assert_true(fail_each_call(plan_a_network, NULL, 1) > 100);
}

static const char loop_source[] =
    "w = reshape(range(1.0, 73.0), [3, 3, 2, 4]) + load('" FOLDER "/bias.npy')\n"
    "input n: i32\n"
    "def more(i, rows) { return i < n }\n"
    "def append(i, rows) {\n"
    "  def even() { return conv2d(fill([1, 3, 3, 2], cast(i, f32)), w)[0, 0, 0] }\n"
    "  def odd() { return zeros([4]) }\n"
    "  return i + 1, tensor_list_set_item(rows, i, cond(i % 2 == 0, even, odd))\n"
    "}\n"
    "i, rows = while_loop(more, append, [0, tensor_list()])\n"
    "y = reduce_sum(tensor_list_stack(rows, f32))\n"
    "output y\n";

static void convert_and_loop(const void *unused) {
    rn_graph *graph, *loaded;
    rn_tensor *bias, *n;
    rn_report *report;
    rn_fetch y = {"y", NULL};
    survive(rn_tensor_create(RN_F32, 4, (int64_t[]){3, 3, 2, 4}, &bias));
    survive(rn_tensor_save_npy(FOLDER "/bias.npy", bias));
    survive(rn_graph_parse(loop_source, &graph));
    survive(rn_graph_save(graph, FOLDER "/loop.rnl"));
    survive(rn_graph_load(FOLDER "/loop.rnl", &loaded));
    rn_session *session = open_session(loaded, "threads", "2");
    survive(rn_tensor_parse("3", RN_I32, &n));
    survive(rn_session_profile(session, &(rn_feed){"n", n}, 1, &y, 1, &report));
    check_and_free(y.tensor, "5256");
    rn_report_free(report);
    rn_session_free(session);
    rn_tensor_free(n);
    rn_tensor_free(bias);
    rn_graph_free(loaded);
    rn_graph_free(graph);
    clear_folder(3);
}

static const char recurrent_source[] =
    "input n: i32\nvar w = [[2.0]]\nx = concat([w, w * w], 0)\nrows = tensor_list_from_tensor(x)\n"
    "def more(i, h, l) { return i < n }\n"
    "def step(i, h, l) {\n"
    "  def even() { return h @ identity(w) + x[i:i + 1] + floor(random_uniform([])) }\n"
    "  def odd() { return h + x[i] + tensor_list_gather(rows, [i], f32, [1]) }\n"
    "  return i + 1, cond(i % 2 == 0, even, odd), tensor_list_scatter(l, [i], h)\n"
    "}\n"
    "_, h, l = while_loop(more, step, [0, w, rows])\n"
    "y = h + tensor_list_concat(l, f32) + tensor_list_stack(l, f32)[0]\n"
    "count = sgd(y, 1, loss_scale=4)\n";

static void train_a_loop(const void *unused) {
    rn_graph *graph;
    rn_tensor *n, *w;
    rn_fetch count = {"count", NULL};
    survive(rn_graph_parse(recurrent_source, &graph));
    rn_session *session = open_session(graph, "threads", "1");
    survive(rn_tensor_parse("2", RN_I32, &n));
    survive(rn_session_run(session, &(rn_feed){"n", n}, 1, &count, 1));
    check_and_free(count.tensor, "1");
    survive(rn_session_get_variable(session, "w", &w));
    check_and_free(w, "[[-32]]");
    rn_tensor_free(n);
    rn_session_free(session);
    rn_graph_free(graph);
}

static void gradients_through_control_flow(void **state) {
    assert_true(fail_each_call(train_a_loop, NULL, full_run() ? 1 : 7) > 100);
}

static void control_flow_and_converting(void **state) {
    assert_true(fail_each_call(convert_and_loop, NULL, 1) > 100);
}

/* A hole makes the file large, and its tensors are zeros. */
static void write_large_file(void) {
    const char header[] =
        "{\"w\":{\"dtype\":\"F32\",\"shape\":[16384],\"data_offsets\":[0,65536]},"
        "\"b\":{\"dtype\":\"F32\",\"shape\":[],\"data_offsets\":[65536,65540]},"
        "\"_\":{\"dtype\":\"U8\",\"shape\":[67108864],\"data_offsets\":[65540,67174404]}}";
    uint64_t length = strlen(header);
    rn_bytes parts[] = {{&length, sizeof length}, {header, length}};
    assert_ok(rn_file_replace(FOLDER "/large", parts, RN_COUNT(parts)));
    require(!truncate(FOLDER "/large",
                      (off_t)(sizeof length + length + 65540 + RN_SMALLEST_DEFERRED_FILE)));
}

static void use_deferred_weights(const void *unused) {
    rn_graph *graph;
    rn_fetch y = {"y", NULL};
    hold_faults(true);
    write_large_file();
    hold_faults(false);
    survive(rn_graph_parse("f = 1 + load('" FOLDER "/large', 'b')\n"
                           "y = reduce_sum(load('" FOLDER "/large', 'w') + f)",
                           &graph));
    rn_session *session = open_session(graph, "threads", "1");
    survive(rn_session_run(session, NULL, 0, &y, 1));
    check_and_free(y.tensor, "16384");
    survive(rn_graph_save(graph, FOLDER "/copy.rnl"));
    rn_session_free(session);
    rn_graph_free(graph);
    clear_folder(3);
}

static void reading_a_large_file(void **state) {
    assert_true(fail_each_call(use_deferred_weights, NULL, 1) > 50);
}

static void replace_a_file(const void *unused) {
    rn_tensor *old, *new, *found;
    survive(rn_tensor_parse("[1, 2]", RN_I32, &old));
    survive(rn_tensor_convert(old, RN_F64, &new));
    survive(rn_tensor_save_npy(FOLDER "/file", old));
    rn_status status = rn_tensor_save_safetensors(FOLDER "/file", (const char *[]){"w"},
                                                  (const rn_tensor *[]){new}, 1);
    bool has_failed = is_injected(status, __FILE__, __LINE__);
    survive(rn_tensor_load(FOLDER "/file", NULL, &found));
    assert_int_equal(found->dtype, has_failed ? RN_I32 : RN_F64);
    check_and_free(found, "[1, 2]");
    rn_tensor_free(old);
    rn_tensor_free(new);
    clear_folder(1);
}

static void a_failed_save_leaves_the_old_file(void **state) {
    assert_true(fail_each_call(replace_a_file, NULL, 1) > 20);
}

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

static const char cloning_source[] =
    "input x: f32[n, 2]; k = [[1.0, 2], [3, 4]]\n"
    "with device('CPU') { h = relu(x) }\n"
    "with colocate_with(h) { loss = reduce_sum(dropout(h, 0.5, training=false) @ k) }\n"
    "def more(i, l) { return i < 2 }\n"
    "def next(i, l) {\n"
    "  def one() { return h[0] }; def other() { return k[i] }\n"
    "  return i + 1, tensor_list_set_item(l, i, cond(i == 0, one, other))\n"
    "}\n"
    "_, rows = while_loop(more, next, [0, tensor_list(2, [2])])\n"
    "var b = glorot_uniform([1, 1]); step = sgd(loss + reduce_sum(b), 1)\n"
    "y = tensor_list_stack(rows, f32, [2]); output y, step";

/* Each copy outlives the graph that it was made from. */
static void clone_unfreeze_and_cut(const void *context) {
    rn_graph *graph, *copy;
    const rn_value *h, *k;
    survive(rn_graph_parse(cloning_source, &graph));
    survive(clone_graph(graph, &copy));
    rn_graph_free(graph);
    survive(rn_graph_find(copy, "k", &k));
    survive(rn_graph_unfreeze(copy, &k, 1, &graph));
    rn_graph_free(copy);
    survive(rn_graph_find(graph, "h", &h));
    survive(rn_graph_cut(graph, &h, 1, NULL, 0, &copy));
    rn_graph_free(graph);
    hold_faults(true);
    rn_session *session = session_of(copy, "threads=1");
    assert_gives(session, "h=[[1.0, 2]]", "step", "1");
    assert_gives(session, "h=[[5.0, 6]]", "y", "[[5, 6], [1, 2]]");
    rn_session_free(session);
    hold_faults(false);
    rn_graph_free(copy);
}

static void cloning(void **state) {
    assert_true(fail_each_call(clone_unfreeze_and_cut, NULL, 1) > 100);
}

static const char rows_source[] =
    "input x: f32[n, 2]; input y: f32[m]; var w = [1.0, 2.0]\n"
    "def more(i, h) { return i < 2 }\n"
    "def twice(i, h) { return i + 1, h + x[:, i] }\n"
    "_, h = while_loop(more, twice, [0, zeros([shape(x)[0]])])\n"
    "e = dropout(x @ w + stop_gradient(h) - y, 0.5)\n"
    "loss = reduce_variance(e) + reduce_max(e) + reduce_sum(e) / cast(size(e), f32)\n"
    "step = adam(gradients=gradients(loss, [w]), variables=[w])";

static void find_rows_and_shard(const void *context) {
    rn_graph *graph, *copy;
    hold_faults(true);
    assert_ok(rn_graph_parse(rows_source, &graph));
    const rn_feed feeds[] = {{"x", tensor_from("[[1.0, 2], [3, 4], [5, 6]]")},
                             {"y", tensor_from("[1.0, 2, 3]")}};
    hold_faults(false);
    int axes[] = {0, -1}, joined = -1;
    survive(rn_graph_find_rows(graph, feeds, axes, 2, &(rn_fetch){"e", NULL}, &joined, 1));
    assert_true(axes[1] == 0 && joined == 0);
    survive(rn_graph_shard(graph, feeds, axes, 2, &(rn_fetch){"step", NULL}, 1, 1, 3, &copy));
    rn_graph_free(copy);
    rn_graph_free(graph);
    for (size_t i = 0; i < RN_COUNT(feeds); i++)
        rn_tensor_free((rn_tensor *)feeds[i].tensor);
}

static void rows(void **state) {
    assert_true(fail_each_call(find_rows_and_shard, NULL, 1) > 100);
}

int main(void) {
    clear_folder(0);
    const struct CMUnitTest tests[] = {cmocka_unit_test(training),
                                       cmocka_unit_test(planning),
                                       cmocka_unit_test(cloning),
                                       cmocka_unit_test(rows),
                                       cmocka_unit_test(gradients_through_control_flow),
                                       cmocka_unit_test(control_flow_and_converting),
                                       cmocka_unit_test(reading_a_large_file),
                                       cmocka_unit_test(a_failed_save_leaves_the_old_file),
                                       cmocka_unit_test(an_import_fails_whole),
                                       cmocka_unit_test(saved_models),
                                       cmocka_unit_test(imported_models)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
