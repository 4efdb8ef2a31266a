/* The one loop that every expansion uses: a counter, variables, and lists that gather rows. */
#include "formats/onnx/expansion.h"
#include "graph/control.h"

rn_values rn_onnx_values(rn_onnx_call *n, const char *expression) {
    rn_term list = rn_onnx_get(n, expression);
    if (!rn_term_is_list(&list))
        rn_onnx_refuse(n, "'%s' must be a list", expression);
    const rn_value **values = rn_new_values(n->b, (int)list.count);
    for (size_t i = 0; values && i < list.count; i++) {
        rn_term item = rn_term_item(&list, i);
        values[i] = rn_term_to_value(n->b, &item, RN_NO_DTYPE);
    }
    return n->b->status ? (rn_values){0} : (rn_values){values, (int)list.count};
}

/* The loop's variables are the counter, the state and then the lists. */
typedef struct repetition {
    rn_onnx_call *n;
    const rn_onnx_loop *loop;
    const rn_value *count;
    int state_count;
    rn_values rows; /* of one step */
} repetition;

static rn_status build_test(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const repetition *r = context;
    rn_builder *b = &graph->builder;
    *out = r->count ? RN_BINARY(b, less, variables[0], r->count) : variables[1];
    if (r->count && r->loop->is_open)
        *out = RN_BINARY(b, logical_and, *out, variables[1]);
    return b->status;
}

static void take_step(repetition *r, const rn_value *t) {
    rn_onnx_let(r->n, "t", RN_VAL(t));
    r->loop->step(r->n);
    if (r->loop->row_count)
        r->rows = rn_onnx_values(r->n, "rows");
}

static rn_status build_body(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    repetition *r = context;
    rn_builder *b = &graph->builder;
    rn_onnx_let(r->n, "state", RN_VALS(variables + 1, r->state_count));
    take_step(r, variables[0]);
    rn_values state = rn_onnx_values(r->n, "state");
    RN_TRY(b->status);
    out[0] = rn_plus(b, variables[0], 1);
    for (int i = 0; i < state.count; i++)
        out[1 + i] = state.items[i];
    for (int i = 0, at = 1 + state.count; i < r->rows.count; i++, at++)
        out[at] = RN_CALL(b, tensor_list_set_item, RN_VAL(variables[at]), RN_VAL(variables[0]),
                          RN_VAL(r->rows.items[i]));
    return b->status;
}

/* Two uses of one name for a dimension need not agree, so a loop is not held to any. */
static rn_shape without_names(rn_shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = RN_MAX(shape.dims[axis], RN_UNKNOWN);
    return shape;
}

static void build_loop(repetition *r, rn_values state, const rn_value **stacked) {
    rn_builder *b = r->n->b;
    int count = 1 + state.count + r->loop->row_count;
    const rn_value **initial = rn_new_values(b, count), **last = rn_new_values(b, count);
    rn_shape *shapes = RN_NEW(&r->n->node->arena, rn_shape, count);
    if (!rn_builder_check(b, shapes ? RN_OK : RN_OUT_OF_MEMORY) || !shapes)
        return;
    initial[0] = rn_integer(b, RN_I64, 0);
    for (int i = 0; i < state.count; i++) {
        initial[1 + i] = state.items[i];
        shapes[1 + i] = without_names(state.items[i]->shape);
        if (r->loop->is_open)
            shapes[1 + i] = (rn_shape){.rank = RN_UNKNOWN};
    }
    for (int i = 1 + state.count; i < count; i++)
        initial[i] = RN_CALL(b, tensor_list, RN_INT(0));
    rn_loop loop = {initial, count, shapes, build_test, build_body, r};
    if (b->status || rn_graph_add_loop(r->n->node->scope->model->graph, &loop, last))
        return;
    rn_onnx_let(r->n, "state", RN_VALS(last + 1, state.count));
    for (int i = 0; i < r->rows.count; i++) {
        rn_shape row = without_names(r->rows.items[i]->shape);
        stacked[i] = RN_CALL(b, tensor_list_stack, RN_VAL(last[1 + state.count + i]),
                             RN_TYPE(r->rows.items[i]->dtype),
                             row.rank == RN_UNKNOWN ? RN_NONE : RN_DIMS(&row));
    }
}

void rn_onnx_repeat(rn_onnx_call *n, const rn_onnx_loop *loop) {
    rn_values state = rn_onnx_values(n, "state");
    repetition r = {.n = n,
                    .loop = loop,
                    .count = rn_onnx_value_of(n, loop->count),
                    .state_count = state.count};
    const rn_value **stacked = rn_new_values(n->b, loop->row_count);
    if (!stacked || !state.items)
        return;
    if (r.count && rn_is_number(r.count, 1) && !loop->is_open) {
        take_step(&r, rn_integer(n->b, RN_I64, 0));
        for (int i = 0; r.rows.items && i < r.rows.count; i++)
            stacked[i] = RN_CALL(n->b, expand_dims, RN_VAL(r.rows.items[i]), RN_INT(0));
    } else {
        build_loop(&r, state, stacked);
    }
    rn_onnx_let(n, "rows", RN_VALS(stacked, loop->row_count));
}
