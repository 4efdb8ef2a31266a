/* A counted loop as a while loop, whose variables are the counter, the state, and a tensor list for
 * each row. */
#include "formats/counted_loop.h"

#include "graph/control.h"
#include "ops/formula.h"

typedef struct building {
    const rn_counted_loop *loop;
    rn_values step_results; /* these give the types of the rows */
} building;

static rn_status build_test(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const rn_counted_loop *loop = ((const building *)context)->loop;
    rn_builder *b = &graph->builder;
    *out = loop->count ? RN_BINARY(b, less, variables[0], loop->count) : variables[1];
    if (loop->count && loop->is_open)
        *out = RN_BINARY(b, logical_and, *out, variables[1]);
    return b->status;
}

static rn_status build_body(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    building *w = context;
    const rn_counted_loop *loop = w->loop;
    rn_builder *b = &graph->builder;
    const rn_value *t = variables[0];
    w->step_results = loop->step(loop->context, t, (rn_values){variables + 1, loop->state.count});
    RN_TRY(b->status);
    out[0] = rn_plus(b, t, 1);
    for (int i = 0; i < loop->state.count + loop->row_count; i++) {
        out[1 + i] = w->step_results.items[i];
        if (i >= loop->state.count)
            out[1 + i] = RN_CALL(b, tensor_list_set_item, RN_VAL(variables[1 + i]), RN_VAL(t),
                                 RN_VAL(out[1 + i]));
    }
    return b->status;
}

/* Drops the names of dimensions, because a file may use one name for sizes that differ. */
static rn_shape without_names(rn_shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = RN_MAX(shape.dims[axis], RN_UNKNOWN);
    return shape;
}

/* `out` gets the last value of each variable, the counter first. */
static void build_while(rn_graph *graph, const rn_counted_loop *loop, const rn_value **out) {
    rn_builder *b = &graph->builder;
    int first_list = 1 + loop->state.count, count = first_list + loop->row_count;
    const rn_value **initial = rn_new_values(b, count);
    rn_shape *shapes = RN_NEW(b->arena, rn_shape, count);
    if (!rn_builder_check(b, shapes ? RN_OK : RN_OUT_OF_MEMORY) || !shapes)
        return;
    initial[0] = rn_integer(b, RN_I64, 0);
    for (int i = 1; i < first_list; i++) {
        initial[i] = loop->state.items[i - 1];
        shapes[i] =
            loop->is_open ? (rn_shape){.rank = RN_UNKNOWN} : without_names(initial[i]->shape);
    }
    for (int i = first_list; i < count; i++)
        initial[i] = RN_CALL(b, tensor_list, RN_INT(0));
    building w = {.loop = loop};
    rn_loop whole = {initial, count, shapes, build_test, build_body, &w};
    if (b->status || rn_graph_add_loop(graph, &whole, out))
        return;
    for (int i = first_list; i < count; i++) {
        const rn_value *row = w.step_results.items[i - 1];
        rn_shape shape = without_names(row->shape);
        out[i] = RN_CALL(b, tensor_list_stack, RN_VAL(out[i]), RN_TYPE(row->dtype),
                         shape.rank == RN_UNKNOWN ? RN_NONE : RN_DIMS(&shape));
    }
}

static void build_one_step(rn_builder *b, const rn_counted_loop *loop, const rn_value **out) {
    rn_values results = loop->step(loop->context, rn_integer(b, RN_I64, 0), loop->state);
    for (int i = 0; !b->status && i < loop->state.count + loop->row_count; i++)
        out[i] = i < loop->state.count
                     ? results.items[i]
                     : RN_CALL(b, expand_dims, RN_VAL(results.items[i]), RN_INT(0));
}

rn_values rn_counted_loop_build(rn_graph *graph, const rn_counted_loop *loop) {
    rn_builder *b = &graph->builder;
    int count = loop->state.count + loop->row_count;
    const rn_value **variables = rn_new_values(b, 1 + count);
    if (!variables)
        return (rn_values){0};
    if (loop->count && rn_is_number(loop->count, 1) && !loop->is_open) {
        rn_graph_assume_contents(graph, loop->count, "fixed the steps of a loop");
        build_one_step(b, loop, variables + 1);
    } else {
        build_while(graph, loop, variables);
    }
    return b->status ? (rn_values){0} : (rn_values){variables + 1, count};
}
