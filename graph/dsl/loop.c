/* Evaluates while_loop(cond, body, loop_vars, shape_invariants, maximum_iterations). */
#include "graph/dsl/control.h"
#include "ops/table.h"

enum { TEST, BODY, LOOP_VARS, SHAPE_INVARIANTS, MAXIMUM_ITERATIONS, LOOP_PARAMETERS };

static rn_status call_with_variables(const rn_control *c, size_t index,
                                     const rn_value *const *variables, rn_object *out) {
    rn_object *arguments = RN_NEW(&c->ev->arena, rn_object, c->variable_count);
    if (!arguments)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < c->variable_count; i++)
        arguments[i].term = RN_VAL(variables[i]);
    RN_TRY(rn_call_object(c->ev, c->written[index]->location, &c->arguments[index], arguments,
                          (size_t)c->variable_count, out));
    return rn_control_restore_location(c);
}

static rn_status build_test(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    rn_control *c = context;
    rn_builder *b = &graph->builder;
    rn_object given;
    c->error_has_location = true;
    RN_TRY(call_with_variables(c, TEST, variables, &given));
    RN_TRY(rn_control_tensor(c, TEST, &given.term, RN_NO_DTYPE, out));
    c->error_has_location = false;
    if (!c->max_iterations || (*out)->dtype != RN_BOOL)
        return RN_OK;
    const rn_value *is_below_limit =
        RN_CALL(b, less, RN_VAL(variables[c->variable_count]), RN_VAL(c->max_iterations));
    *out = RN_CALL(b, logical_and, RN_VAL(*out), RN_VAL(is_below_limit));
    return RN_OK;
}

/* Whether the body gave a list with an item for each variable. With one variable, [x] means that x
 * is its next value, unless the tensor [x] would have the right rank. */
static bool lists_variables(const rn_object *given, const rn_value *const *variables, int count) {
    if (!rn_term_is_list(&given->term))
        return false;
    if (count > 1 || given->is_tuple)
        return true;
    if (given->term.count != 1)
        return false;
    rn_term item = rn_term_item(&given->term, 0);
    return item.kind == RN_TERM_VALUE ? item.value->shape.rank + 1 != variables[0]->shape.rank
                                      : !variables[0]->shape.rank;
}

static rn_status build_body(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    rn_control *c = context;
    int count = c->variable_count;
    rn_object given;
    c->error_has_location = true;
    RN_TRY(call_with_variables(c, BODY, variables, &given));
    bool is_listed = lists_variables(&given, variables, count);
    size_t given_count = is_listed ? given.term.count : 1;
    if (given_count != (size_t)count)
        return rn_refuse_at(
            c->ev, c->written[BODY]->location,
            "while_loop: the body must give a value for each of the %d loop variables, not %zu",
            count, given_count);
    for (int i = 0; i < count; i++) {
        rn_term term = is_listed ? rn_term_item(&given.term, (size_t)i) : given.term;
        RN_TRY(rn_control_tensor(c, BODY, &term, variables[i]->dtype, &out[i]));
    }
    c->error_has_location = false;
    if (c->max_iterations)
        out[count] = RN_CALL(&graph->builder, add, RN_VAL(variables[count]), RN_INT(1));
    return RN_OK;
}

/* Entry `index` of a tensor of sizes, as a dimension: a size, a named dimension or unknown. */
static int64_t size_in(const rn_value *sizes, int64_t index) {
    if (!sizes->data)
        return RN_UNKNOWN;
    if (sizes->symbols && sizes->symbols[index])
        return sizes->symbols[index];
    return RN_MAX(rn_scalar_load(sizes->dtype, sizes->data, index).i, RN_UNKNOWN);
}

static bool is_sizes(const rn_term *term, int rank) {
    return term->kind == RN_TERM_VALUE && term->value->shape.rank == rank &&
           rn_dtype_in(term->value->dtype, RN_SIGNED);
}

static bool read_invariant(const rn_term *term, rn_shape *out) {
    *out = (rn_shape){.rank = RN_UNKNOWN};
    bool is_tensor = is_sizes(term, 1);
    if (term->kind == RN_TERM_NONE || is_sizes(term, RN_UNKNOWN) ||
        (is_tensor && term->value->shape.dims[0] < 0))
        return true;
    if (!is_tensor && !rn_term_is_list(term))
        return false;
    int64_t rank = is_tensor ? term->value->shape.dims[0] : (int64_t)term->count;
    if (rank > RN_MAX_RANK)
        return false;
    for (out->rank = 0; out->rank < rank; out->rank++) {
        rn_term size = is_tensor ? *term : rn_term_item(term, (size_t)out->rank);
        int64_t *dim = &out->dims[out->rank];
        if (is_tensor || is_sizes(&size, 0))
            *dim = size_in(size.value, is_tensor ? out->rank : 0);
        else if (size.kind == RN_TERM_NONE)
            *dim = RN_UNKNOWN;
        else if (size.kind == RN_TERM_INT && size.number.i >= RN_UNKNOWN)
            *dim = size.number.i;
        else
            return false;
    }
    return true;
}

static rn_status read_invariants(const rn_control *c, rn_loop *loop) {
    const rn_term *list = &c->arguments[SHAPE_INVARIANTS].term;
    if (list->kind == RN_TERM_NONE)
        return RN_OK;
    rn_shape *shapes = RN_NEW(&c->ev->arena, rn_shape, loop->count); /* the counter's is a scalar */
    if (!shapes)
        return RN_OUT_OF_MEMORY;
    loop->shapes = shapes;
    bool is_valid = rn_term_is_list(list) && list->count == (size_t)c->variable_count;
    for (int i = 0; is_valid && i < c->variable_count; i++) {
        rn_term term = rn_term_item(list, (size_t)i);
        is_valid = read_invariant(&term, &shapes[i]);
    }
    if (is_valid)
        return RN_OK;
    return rn_refuse_at(c->ev, c->written[SHAPE_INVARIANTS]->location,
                        "shape_invariants lists a shape for each of the %d loop variables, such as "
                        "[-1, 3], where -1 is any size, or none for any rank",
                        c->variable_count);
}

static rn_status add_counter(rn_control *c, const rn_value **out_initial) {
    const rn_term *limit = &c->arguments[MAXIMUM_ITERATIONS].term;
    if (limit->kind == RN_TERM_NONE)
        return RN_OK;
    RN_TRY(rn_control_tensor(c, MAXIMUM_ITERATIONS, limit, RN_NO_DTYPE, &c->max_iterations));
    if (c->max_iterations->shape.rank > 0 || !rn_dtype_in(c->max_iterations->dtype, RN_INTEGERS))
        return rn_refuse_at(c->ev, c->written[MAXIMUM_ITERATIONS]->location,
                            "maximum_iterations is one integer");
    return rn_control_tensor(c, MAXIMUM_ITERATIONS, &RN_INT(0), c->max_iterations->dtype,
                             out_initial);
}

rn_status rn_evaluate_loop(rn_control *c, rn_object *out) {
    static const char *const names[] = {
        "cond", "body", "loop_vars", "shape_invariants", "maximum_iterations", NULL};
    rn_evaluator *ev = c->ev;
    RN_TRY(rn_control_read(c, names, LOOP_PARAMETERS));
    if (c->count > LOOP_PARAMETERS)
        return rn_refuse_at(ev, c->call->location,
                            "while_loop takes at most %d arguments, not %zu; the loop "
                            "variables go in one list",
                            LOOP_PARAMETERS, c->count);
    for (size_t i = 0; i < LOOP_PARAMETERS; i++)
        RN_TRY(rn_control_check(c, i, i <= BODY));
    const rn_term *given = &c->arguments[LOOP_VARS].term;
    int count = c->variable_count = rn_term_is_list(given) ? (int)given->count : 1;
    const rn_value **initial = RN_NEW(&ev->arena, const rn_value *, 2 * (count + 1));
    if (!initial)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < count; i++) {
        rn_term term = rn_term_is_list(given) ? rn_term_item(given, (size_t)i) : *given;
        RN_TRY(rn_control_tensor(c, LOOP_VARS, &term, RN_NO_DTYPE, &initial[i]));
    }
    if (count)
        RN_TRY(add_counter(c, &initial[count]));
    rn_loop loop = {initial, count + (c->max_iterations != NULL), NULL, build_test, build_body, c};
    RN_TRY(read_invariants(c, &loop));
    RN_TRY(rn_control_restore_location(c));
    const rn_value **values = initial + loop.count;
    rn_status status = rn_graph_add_loop(ev->graph, &loop, values);
    if (status && !c->error_has_location)
        rn_evaluator_locate_error(ev, c->call->location);
    *out = (rn_object){.term = count > 1 ? RN_VALS(values, count) : RN_VAL(values[0]),
                       .is_tuple = count > 1};
    return status;
}
