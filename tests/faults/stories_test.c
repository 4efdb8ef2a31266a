/* Loading, planning, running, training and saving, with each call on the system failing in turn. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/deferred.h"
#include "base/platform/library.h"
#include "tensor/tensor.h"
#include "tests/faults/inject.h"
#include "tests/support/session.h"
#include "tests/support/whole_clone.h"

#define FOLDER "stories"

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
static void train(const void *setting) {
    const rn_setting *option = setting;
    rn_graph *parsed, *graph;
    rn_tensor *x, *total;
    rn_report *report;
    rn_fetch step = {"step", NULL};
    const char *position;
    survive(rn_graph_parse(training_source, &parsed));
    survive(rn_graph_cut(parsed, NULL, 0, NULL, 0, &graph));
    rn_graph_free(parsed);
    rn_session *session = open_session(graph, option->key, option->value);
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
    assert_true(fail_each_call(train, &(rn_setting){"disable", "cuda"}, 1) > 100);
    assert_true(fail_each_call(train, &(rn_setting){"sim_gpus", "1"}, 3) > 100);
}

static void read_a_card(const void *path) {
    rn_graph *graph;
    rn_report *report;
    survive(
        rn_graph_parse("with device('GPU') { y = ones([2, 2]) @ random_uniform([2, 2]) }", &graph));
    rn_session *session = open_session(graph, "sim_gpus", path);
    survive(rn_session_explain(session, NULL, 0, &(rn_fetch){"y", NULL}, 1, &report));
    assert_contains(rn_session_device(session, 0, 1)->description, "A100 with 40 GiB");
    rn_report_free(report);
    rn_session_free(session);
    rn_graph_free(graph);
}

static void cards_from_files(void **state) {
    const char *path = RUNNEL_SOURCE_DIR "/tests/fuzz/inputs/card/like.card";
    assert_true(fail_each_call(read_a_card, path, 1) > 30);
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
                                       cmocka_unit_test(cards_from_files),
                                       cmocka_unit_test(planning),
                                       cmocka_unit_test(cloning),
                                       cmocka_unit_test(rows),
                                       cmocka_unit_test(gradients_through_control_flow),
                                       cmocka_unit_test(control_flow_and_converting),
                                       cmocka_unit_test(reading_a_large_file),
                                       cmocka_unit_test(a_failed_save_leaves_the_old_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
