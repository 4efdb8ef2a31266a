/* Costs that must grow no faster than the work. They are counted, in allocations and in bytes. */
#include <stdlib.h>

#include "base/text.h"
#include "runtime/executor/executor.h"
#include "runtime/program/pruning.h"
#include "runtime/session.h"
#include "tests/support/session.h"

static uint64_t held_after(const char *source, const char *feeds, const char *settings) {
    rn_session *session = session_for(source, settings);
    assert_ok(run_status(session, feeds, "y"));
    uint64_t held = 0;
    for (int i = 0; i < session->resources.devices->count; i++)
        held += session->resources.devices->items[i]->memory_used;
    rn_session_free(session);
    return held;
}

enum { TENSOR_BYTES = 4 * 65536, LAYERS = 40 };

/* Each layer is a segment, since the count of its `where` decides a shape. */
static void a_segments_results_are_freed_when_dead(void **state) {
    rn_text source = {0};
    rn_text_printf(&source, "input k: f32[2]; x0 = random_uniform([65536])\n");
    for (int i = 0; i < LAYERS; i++)
        rn_text_printf(&source, "x%d = sin(x%d) + cast(size(where(x%d[:2] < k)), f32)\n", i + 1, i,
                       i);
    rn_text_printf(&source, "y = x%d", LAYERS);
    assert_in_range(held_after(source.chars, "k=[0.5, 9]", "threads=1"), TENSOR_BYTES,
                    6 * TENSOR_BYTES);
    assert_in_range(held_after(source.chars, "k=[0.5, 9]", "threads=1 sim_gpus=1 disable=none"),
                    TENSOR_BYTES, 6 * TENSOR_BYTES);
    rn_text_release(&source);
}

static void so_are_those_within_one_step_of_a_loop(void **state) {
    rn_text source = {0};
    rn_text_printf(&source, "input n: i32; def more(i, x) { return i < n }; def body(i, x0) {\n");
    for (int i = 0; i < LAYERS; i++)
        rn_text_printf(&source, "x%d = cond(i + %d < 20, tanh, sin, x%d) + x%d\n", i + 1, i, i, i);
    rn_text_printf(&source, "return i + 1, x%d }\n", LAYERS);
    rn_text_printf(&source, "_, y = while_loop(more, body, [0, random_uniform([65536])])");
    assert_in_range(held_after(source.chars, "n=3", "threads=1"), TENSOR_BYTES, 8 * TENSOR_BYTES);
    rn_text_release(&source);
}

/* What made a step dearer was a separate allocation for each item, scattered over the heap, and
 * collections that copied the whole list and found no garbage. */
static void a_long_list_is_dense_and_never_copied(void **state) {
    enum { STEPS = 20000, ITEM_BYTES = 256 };
    rn_session *session = session_for(
        "input n: i32; def more(i, list) { return i < n }\n"
        "def body(i, list) { return i + 1, tensor_list_set_item(list, i, fill([64], i)) }\n"
        "_, list = while_loop(more, body, [0, tensor_list()])\n"
        "y = tensor_list_get_item(list, n - 1, i32)[0]",
        "threads=1");
    assert_gives(session, "n=20000", "y", "19999");
    rn_context *context = session->contexts.first;
    rn_run *run = context->last_run;
    assert_in_range(RN_MIN(run->lists.writes.capacity, run->spare_lists.writes.capacity), 0, 16);
    rn_refcounted **items = calloc(STEPS, sizeof(rn_refcounted *));
    require(items);
    int jumps = 0;
    for (int i = 0; i < STEPS; i++) {
        assert_ok(rn_refcounted_renew(&run->free_lists, session->resources.devices, RN_CPU,
                                      ITEM_BYTES, &items[i]));
        jumps += i && items[i]->memory != items[i - 1]->memory + ITEM_BYTES;
    }
    assert_in_range(jumps, 1, 100);
    for (int i = 0; i < STEPS; i++)
        rn_refcounted_release(items[i]);
    free(items);
    rn_session_free(session);
}

/* The nodes that pruning looks at, to initialise or to fetch the last of `count` variables. */
static size_t cone_size(int count, bool initializes) {
    rn_text source = {0};
    for (int i = 1; i <= count; i++)
        rn_text_printf(&source, "var w%d = ones([4]) * %d; v%d = sin(w%d)\n", i, i, i, i);
    rn_session *session = session_for(source.chars, "");
    rn_pruning pruning = {.graph = &session->resources.graph, .initializes = initializes};
    const rn_port *port;
    assert_ok(rn_snapshot_find(pruning.graph, rn_label_printf("v%d", count).text, &port));
    assert_ok(rn_pruning_open(&pruning, &port, 1));
    assert_ok(rn_pruning_mark(&pruning, &port, 1));
    size_t size = pruning.nodes.count;
    rn_pruning_release(&pruning);
    rn_session_free(session);
    rn_text_release(&source);
    return size;
}

static void a_program_costs_only_what_it_needs_of_the_graph(void **state) {
    assert_int_equal(cone_size(500, false), 2);
    assert_int_equal(cone_size(500, true), cone_size(2, true));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_segments_results_are_freed_when_dead),
        cmocka_unit_test(so_are_those_within_one_step_of_a_loop),
        cmocka_unit_test(a_long_list_is_dense_and_never_copied),
        cmocka_unit_test(a_program_costs_only_what_it_needs_of_the_graph)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
