/* Fails each of the library's allocations in turn. The linker sends them through the wrappers here.
 */
#include <stdatomic.h>
#include <string.h>

#include "tests/graphdef/sketch.h"

static atomic_long countdown, live_blocks;

static bool should_fail(void) { return countdown > 0 && --countdown == 0; }

static void *counted(void *memory) {
    live_blocks += memory != NULL;
    return memory;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void __real_free(void *memory);

void *__wrap_malloc(size_t size) { return should_fail() ? NULL : counted(__real_malloc(size)); }

void *__wrap_calloc(size_t count, size_t size) {
    return should_fail() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *memory, size_t size) {
    if (!memory) return __wrap_malloc(size);
    return should_fail() ? NULL : __real_realloc(memory, size);
}

void __wrap_free(void *memory) {
    live_blocks -= memory != NULL;
    __real_free(memory);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const char training[] =
    "input x: f32[n, 2]\n"
    "def layer(t) { h = t @ transpose([[1.0, 2], [3, 4]]); return relu(h + 1) }\n"
    "var total = zeros([])\n"
    "with device('/GPU:0') { y = layer(x) }\n"
    "def more(i, list) { return with_dependencies(i < 2, assert(i >= 0)) }\n"
    "def copy(i, list) {\n"
    "  column = cond(i > 0, abs, identity, y[:, i:i + 1])\n"
    "  return i + 1, tensor_list_set_item(list, i, column[0])\n"
    "}\n"
    "_, columns = while_loop(more, copy, [0, tensor_list()])\n"
    "same = transpose(tensor_list_stack(columns, f32, [1]))\n"
    "kept = same[y > 6] + floor(random_uniform([]))\n"
    "var w = ones([1, 2])\n"
    "count = adam(reduce_max(gelu(concat([w, x * w]))), global_clipnorm=1, variables=[w])\n"
    "step = assign_add(total, reduce_sum(concat([kept, kept], axis=0)) * cast(count, f32))\n";

/* Something for each rewriting rule, and a chain in slices. */
static const char network[] =
    "input x: f32[n, 2]; def first(t) { return transpose(t, [0, 3, 1, 2]) }\n"
    "image = pad(broadcast_to(x, [1, 2, 2, 2]), [[0, 0], [1, 0], [1, 0], [0, 0]])\n"
    "c = first(conv2d(image, transpose(ones([2, 2, 2, 20])[..., :2]))[:, :1]) * [[[2.0]], [[1]]]\n"
    "e = exp(c - reduce_max(c, 1, true)); p = concat([c, e / reduce_sum(e, 1, true)], 1)\n"
    "wide = cumsum(fill([2048, 1], reduce_max(p)), 1) @ transpose(ones([70, 1]))\n"
    "step = reduce_max(reduce_max(wide, 1)) * 2\n";

typedef struct attempt {
    const char *source;
    rn_graph *parsed, *graph;
    rn_options *options;
    rn_session *session;
    rn_tensor *x;
    rn_report *report;
    rn_fetch step;
} attempt;

/* Goes on from wherever an earlier call stopped. */
static rn_status proceed(attempt *a) {
    rn_status status = RN_OK;
    if (!a->parsed) status = rn_graph_parse(a->source, &a->parsed);
    if (!status && !a->graph) status = rn_graph_cut(a->parsed, NULL, 0, NULL, 0, &a->graph);
    if (!status && !a->options) status = rn_options_create(&a->options);
    if (!status) status = rn_options_set(a->options, "log", "off");
    if (!status) status = rn_options_set(a->options, "threads", "2");
    if (!status && !a->session) status = rn_session_create(a->graph, a->options, &a->session);
    if (!status && !a->x) status = rn_tensor_parse("[[1, 2]]", RN_F32, &a->x);
    rn_feed x = {"x", a->x};
    if (!status && !a->report)
        status = rn_session_explain(a->session, &x, 1, &a->step, 1, &a->report);
    return status ? status : rn_session_run(a->session, &x, 1, &a->step, 1);
}

static void fail_each_allocation(const char *source) {
    long failures = 0;
    for (long nth = 1; !countdown; nth++) {
        long blocks_before = live_blocks;
        attempt a = {source, .step.name = "step"};
        countdown = nth;
        rn_status status = proceed(&a);
        if (status) {
            assert_fails(status, RN_OUT_OF_MEMORY, "out of memory");
            assert_null(a.step.tensor);
            failures++;
            assert_ok(proceed(&a));
        }
        assert_true(*(float *)rn_tensor_data(a.step.tensor) == 24); /* the update was made once */
        rn_tensor_free(a.step.tensor);
        rn_tensor_free(a.x);
        rn_report_free(a.report);
        rn_session_free(a.session);
        rn_options_free(a.options);
        rn_graph_free(a.graph);
        rn_graph_free(a.parsed);
        if (live_blocks != blocks_before) fail_test("failing allocation %ld leaks", nth);
    }
    countdown = 0;
    assert_true(failures > 100);
}

/* A node that fails to import becomes a stand-in, which must not happen for lack of memory. */
static void importing_a_graphdef_fails_whole(void **state) {
    (void)state;
    const char *path = wire_file(sketch(
        "p Placeholder dtype=bool; text Const value=string:no; check Assert p text T={string};"
        "def f a r=n:y:0; n LogicalNot a; end; i If p p then_branch=&f else_branch=&f /cpu:0;"
        "s Switch i p ^check; n LogicalNot s; m Merge n s:1; e Enter m; v Merge e back;"
        "l LoopCond v; t Switch v l; u f t:1; back NextIteration u; y Exit t;"));
    long failures = 0;
    for (long nth = 1; !countdown; nth++) {
        long blocks_before = live_blocks;
        rn_graph *graph = NULL;
        countdown = nth;
        rn_status status = rn_graph_load(path, &graph);
        if (status) assert_fails(status, RN_OUT_OF_MEMORY, "out of memory");
        failures += status != RN_OK;
        int stand_ins = 0;
        for (size_t i = 0; i < rn_graph_count(graph, RN_NODES); i++)
            stand_ins += !strcmp(rn_value_op(rn_graph_at(graph, RN_NODES, i)), "unsupported");
        assert_int_equal(stand_ins, status ? 0 : 1); /* the string */
        rn_graph_free(graph);
        if (live_blocks != blocks_before) fail_test("failing allocation %ld leaks", nth);
    }
    countdown = 0;
    assert_true(failures > 30);
}

static void each_failure_is_a_status_and_loses_nothing(void **state) {
    (void)state;
    fail_each_allocation(training);
    fail_each_allocation(network);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_failure_is_a_status_and_loses_nothing),
                                       cmocka_unit_test(importing_a_graphdef_fails_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
