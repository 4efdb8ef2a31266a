/* Evaluates cond and while_loop, which expand the defs that they are given inside regions. */
#include "graph/control.h"

#include "graph/dsl/evaluator.h"
#include "ops/table.h"

/* One call of either. */
typedef struct control {
    rn_evaluator *ev;
    const rn_expr *call;
    rn_object *arguments;
    const rn_expr **written; /* each argument, or NULL if it was left out */
    size_t count;
    const rn_value *most_steps; /* of a loop, which then counts them in one more variable */
    int variable_count;         /* not counting that one */
    bool is_placed;             /* its error already says where */
} control;

/* ---- Arguments ---- */

static rn_status find_keyword(const control *c, const char *const *names, const rn_expr *keyword,
                              size_t *out_index) {
    rn_guess guess = {.typo = keyword->name};
    for (*out_index = 0; names[*out_index]; ++*out_index) {
        if (!strcmp(names[*out_index], keyword->name)) return RN_OK;
        rn_guess_offer(&guess, names[*out_index]);
    }
    return rn_refuse(c->ev, keyword->place, "%s has no parameter '%s'%s", c->call->name,
                     keyword->name, rn_guess_hint(&guess).text);
}

/* The first three are required. Those past the names are kept, in order. */
static rn_status read_arguments(control *c, const char *const *names, size_t name_count) {
    rn_evaluator *ev = c->ev;
    c->count = RN_MAX(c->call->count, name_count);
    c->arguments = RN_NEW(&ev->arena, rn_object, c->count);
    c->written = RN_NEW(&ev->arena, const rn_expr *, c->count);
    if (!c->arguments || !c->written) return RN_OUT_OF_MEMORY;
    size_t position = 0;
    for (const rn_expr *argument = c->call->first; argument; argument = argument->next) {
        size_t index = position++;
        bool is_keyword = argument->kind == RN_EXPR_KEYWORD;
        if (is_keyword) RN_TRY(find_keyword(c, names, argument, &index));
        if (c->written[index])
            return rn_refuse(ev, argument->place, "'%s' is given twice", argument->name);
        c->written[index] = is_keyword ? argument->first : argument;
        RN_TRY(rn_evaluate(ev, c->written[index], &c->arguments[index]));
    }
    for (size_t i = 0; i < 3; i++)
        if (!c->written[i])
            return rn_refuse(ev, c->call->place, "%s is missing its argument '%s'", c->call->name,
                             names[i]);
    return RN_OK;
}

static rn_status check_kind(const control *c, size_t index, bool to_call) {
    const rn_object *object = &c->arguments[index];
    if (to_call == (object->def || object->op)) return RN_OK;
    return rn_refuse(c->ev, c->written[index]->place, "expected %s, found %s",
                     to_call ? "the name of a def, with no parentheses" : "a value",
                     rn_object_description(object));
}

/* A literal takes the dtype, unless that is RN_NO_DTYPE. */
static rn_status make_tensor(const control *c, size_t index, const rn_term *term, rn_dtype dtype,
                             const rn_value **out) {
    rn_place place = c->written[index]->place;
    if (!dtype || !rn_term_is_numeric(term)) return rn_make_tensor(c->ev, place, term, out);
    RN_TRY_AT(c->ev, place, rn_evaluator_weigh(c->ev, term));
    *out = rn_term_to_value(&c->ev->graph->builder, term, dtype);
    RN_TRY_AT(c->ev, place, c->ev->graph->builder.status);
    return RN_OK;
}

/* The owner's node is written where the call is, not where its last def ended. */
static rn_status return_to_call(const control *c) {
    rn_builder *b = NULL;
    return rn_evaluator_builder(c->ev, c->call->place, &b);
}

/* ---- cond ---- */

enum { PRED, TRUE_FN, FALSE_FN, COND_PARAMETERS };

static bool is_several(const rn_object *object) {
    return rn_term_is_list(&object->term) &&
           (object->is_tuple || !rn_term_is_numeric(&object->term));
}

static rn_term result_at(const rn_object *object, int index) {
    return is_several(object) ? rn_term_item(&object->term, (size_t)index) : object->term;
}

/* Leaves NULL for each literal, whose dtype may come from the other branch. */
static rn_status expand_branch(const control *c, size_t index, rn_object *given,
                               const rn_value ***out, int *out_count) {
    rn_evaluator *ev = c->ev;
    RN_TRY(rn_call_object(ev, c->written[index]->place, &c->arguments[index],
                          c->arguments + COND_PARAMETERS, c->count - COND_PARAMETERS, given));
    *out_count = is_several(given) ? (int)given->term.count : 1;
    *out = rn_new_values(&ev->graph->builder, *out_count);
    if (!*out) return RN_OUT_OF_MEMORY;
    for (int i = 0; i < *out_count; i++) {
        rn_term term = result_at(given, i);
        if (!rn_term_is_numeric(&term))
            RN_TRY(make_tensor(c, index, &term, RN_NO_DTYPE, &(*out)[i]));
    }
    return RN_OK;
}

static rn_status make_literals(const control *c, const rn_object *given,
                               const rn_value **const *results, int index) {
    rn_term both[2] = {result_at(&given[RN_THEN], index), result_at(&given[RN_ELSE], index)};
    const rn_value *tensor =
        results[RN_THEN][index] ? results[RN_THEN][index] : results[RN_ELSE][index];
    rn_dtype dtype = tensor ? tensor->dtype : rn_literal_dtype(&RN_ITEMS(both, 2));
    for (int side = 0; side < 2; side++)
        if (!results[side][index])
            RN_TRY(
                make_tensor(c, TRUE_FN + (size_t)side, &both[side], dtype, &results[side][index]));
    return RN_OK;
}

static rn_status evaluate_cond(control *c, rn_object *out) {
    static const char *const names[] = {"pred", "true_fn", "false_fn", NULL};
    rn_evaluator *ev = c->ev;
    rn_graph *graph = ev->graph;
    RN_TRY(read_arguments(c, names, COND_PARAMETERS));
    for (size_t i = 0; i < COND_PARAMETERS; i++) RN_TRY(check_kind(c, i, i != PRED));
    const rn_value *predicate = NULL, **results[2];
    RN_TRY(make_tensor(c, PRED, &c->arguments[PRED].term, RN_NO_DTYPE, &predicate));
    rn_region *branches = RN_NEW(&graph->arena, rn_region, 2);
    if (!branches) return RN_OUT_OF_MEMORY;
    rn_object given[2];
    int counts[2];
    for (int side = 0; side < 2; side++) {
        RN_TRY_AT(ev, c->call->place, rn_graph_open_region(graph, &branches[side]));
        rn_status status =
            expand_branch(c, TRUE_FN + (size_t)side, &given[side], &results[side], &counts[side]);
        graph->region = branches[side].parent;
        RN_TRY(status);
        branches[side].results = (rn_values){results[side], counts[side]};
    }
    int count = counts[RN_THEN];
    if (count != counts[RN_ELSE])
        return rn_refuse(ev, c->call->place,
                         "cond: the true branch gives %d result%s, but the false one gives %d",
                         count, count == 1 ? "" : "s", counts[RN_ELSE]);
    for (int i = 0; i < count; i++) RN_TRY(make_literals(c, given, results, i));
    const rn_value **values = RN_NEW(&ev->arena, const rn_value *, count);
    if (!values) return RN_OUT_OF_MEMORY;
    RN_TRY(return_to_call(c));
    RN_TRY_AT(ev, c->call->place, rn_graph_join_branches(graph, predicate, branches, values));
    bool several = is_several(&given[RN_THEN]);
    *out = (rn_object){.term = several ? RN_VALS(values, count) : RN_VAL(values[0]),
                       .is_tuple = several};
    return RN_OK;
}

/* ---- while_loop ---- */

enum { TEST, BODY, LOOP_VARS, SHAPE_INVARIANTS, MAXIMUM_ITERATIONS, LOOP_PARAMETERS };

static rn_status call_with_variables(const control *c, size_t index,
                                     const rn_value *const *variables, rn_object *out) {
    rn_object *arguments = RN_NEW(&c->ev->arena, rn_object, c->variable_count);
    if (!arguments) return RN_OUT_OF_MEMORY;
    for (int i = 0; i < c->variable_count; i++) arguments[i].term = RN_VAL(variables[i]);
    RN_TRY(rn_call_object(c->ev, c->written[index]->place, &c->arguments[index], arguments,
                          (size_t)c->variable_count, out));
    return return_to_call(c);
}

static rn_status build_test(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    control *c = context;
    rn_builder *b = &graph->builder;
    rn_object given;
    c->is_placed = true;
    RN_TRY(call_with_variables(c, TEST, variables, &given));
    RN_TRY(make_tensor(c, TEST, &given.term, RN_NO_DTYPE, out));
    c->is_placed = false;
    if (!c->most_steps || (*out)->dtype != RN_BOOL) return RN_OK;
    const rn_value *may =
        RN_CALL(b, less, RN_VAL(variables[c->variable_count]), RN_VAL(c->most_steps));
    *out = RN_CALL(b, logical_and, RN_VAL(*out), RN_VAL(may));
    return RN_OK;
}

/* With one variable, [x] is that variable's next value unless stacking it would fit better. */
static bool lists_variables(const rn_object *given, const rn_value *const *variables, int count) {
    if (!rn_term_is_list(&given->term)) return false;
    if (count > 1 || given->is_tuple) return true;
    if (given->term.count != 1) return false;
    rn_term item = rn_term_item(&given->term, 0);
    return item.kind == RN_TERM_VALUE ? item.value->shape.rank + 1 != variables[0]->shape.rank
                                      : !variables[0]->shape.rank;
}

static rn_status build_body(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    control *c = context;
    int count = c->variable_count;
    rn_object given;
    c->is_placed = true;
    RN_TRY(call_with_variables(c, BODY, variables, &given));
    bool is_listed = lists_variables(&given, variables, count);
    size_t given_count = is_listed ? given.term.count : 1;
    if (given_count != (size_t)count)
        return rn_refuse(
            c->ev, c->written[BODY]->place,
            "while_loop: the body must give a value for each of the %d loop variables, not %zu",
            count, given_count);
    for (int i = 0; i < count; i++) {
        rn_term term = is_listed ? rn_term_item(&given.term, (size_t)i) : given.term;
        RN_TRY(make_tensor(c, BODY, &term, variables[i]->dtype, &out[i]));
    }
    c->is_placed = false;
    if (c->most_steps)
        out[count] = RN_CALL(&graph->builder, add, RN_VAL(variables[count]), RN_INT(1));
    return RN_OK;
}

/* Entry `index` of a tensor of sizes, with the name that it has at load. */
static int64_t size_in(const rn_value *sizes, int64_t index) {
    if (!sizes->data) return RN_UNKNOWN;
    if (sizes->symbols && sizes->symbols[index]) return sizes->symbols[index];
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
    if (!is_tensor && !rn_term_is_list(term)) return false;
    int64_t rank = is_tensor ? term->value->shape.dims[0] : (int64_t)term->count;
    if (rank > RN_MAX_RANK) return false;
    for (out->rank = 0; out->rank < rank; out->rank++) {
        rn_term size = is_tensor ? *term : rn_term_item(term, (size_t)out->rank);
        int64_t *dim = &out->dims[out->rank];
        if (is_tensor || is_sizes(&size, 0)) *dim = size_in(size.value, is_tensor ? out->rank : 0);
        else if (size.kind == RN_TERM_NONE) *dim = RN_UNKNOWN;
        else if (size.kind == RN_TERM_INT && size.number.i >= RN_UNKNOWN) *dim = size.number.i;
        else return false;
    }
    return true;
}

static rn_status read_invariants(const control *c, rn_loop *loop) {
    const rn_term *list = &c->arguments[SHAPE_INVARIANTS].term;
    if (list->kind == RN_TERM_NONE) return RN_OK;
    rn_shape *shapes = RN_NEW(&c->ev->arena, rn_shape, loop->count); /* the counter's is a scalar */
    if (!shapes) return RN_OUT_OF_MEMORY;
    loop->shapes = shapes;
    bool is_valid = rn_term_is_list(list) && list->count == (size_t)c->variable_count;
    for (int i = 0; is_valid && i < c->variable_count; i++) {
        rn_term term = rn_term_item(list, (size_t)i);
        is_valid = read_invariant(&term, &shapes[i]);
    }
    if (is_valid) return RN_OK;
    return rn_refuse(c->ev, c->written[SHAPE_INVARIANTS]->place,
                     "shape_invariants lists a shape for each of the %d loop variables, such as "
                     "[-1, 3], where -1 is any size, or none for any rank",
                     c->variable_count);
}

static rn_status add_counter(control *c, const rn_value **out_initial) {
    const rn_term *most = &c->arguments[MAXIMUM_ITERATIONS].term;
    if (most->kind == RN_TERM_NONE) return RN_OK;
    RN_TRY(make_tensor(c, MAXIMUM_ITERATIONS, most, RN_NO_DTYPE, &c->most_steps));
    if (c->most_steps->shape.rank > 0 || !rn_dtype_in(c->most_steps->dtype, RN_INTEGERS))
        return rn_refuse(c->ev, c->written[MAXIMUM_ITERATIONS]->place,
                         "maximum_iterations is one integer");
    return make_tensor(c, MAXIMUM_ITERATIONS, &RN_INT(0), c->most_steps->dtype, out_initial);
}

static rn_status evaluate_loop(control *c, rn_object *out) {
    static const char *const names[] = {
        "cond", "body", "loop_vars", "shape_invariants", "maximum_iterations", NULL};
    rn_evaluator *ev = c->ev;
    RN_TRY(read_arguments(c, names, LOOP_PARAMETERS));
    if (c->count > LOOP_PARAMETERS)
        return rn_refuse(ev, c->call->place,
                         "while_loop takes at most %d arguments, not %zu; the loop "
                         "variables go in one list",
                         LOOP_PARAMETERS, c->count);
    for (size_t i = 0; i < LOOP_PARAMETERS; i++) RN_TRY(check_kind(c, i, i <= BODY));
    const rn_term *given = &c->arguments[LOOP_VARS].term;
    int count = c->variable_count = rn_term_is_list(given) ? (int)given->count : 1;
    const rn_value **initial = RN_NEW(&ev->arena, const rn_value *, 2 * (count + 1));
    if (!initial) return RN_OUT_OF_MEMORY;
    for (int i = 0; i < count; i++) {
        rn_term term = rn_term_is_list(given) ? rn_term_item(given, (size_t)i) : *given;
        RN_TRY(make_tensor(c, LOOP_VARS, &term, RN_NO_DTYPE, &initial[i]));
    }
    if (count) RN_TRY(add_counter(c, &initial[count]));
    rn_loop loop = {initial, count + (c->most_steps != NULL), NULL, build_test, build_body, c};
    RN_TRY(read_invariants(c, &loop));
    RN_TRY(return_to_call(c));
    const rn_value **values = initial + loop.count;
    rn_status status = rn_graph_add_loop(ev->graph, &loop, values);
    if (status && !c->is_placed) rn_evaluator_point(ev, c->call->place);
    *out = (rn_object){.term = count > 1 ? RN_VALS(values, count) : RN_VAL(values[0]),
                       .is_tuple = count > 1};
    return status;
}

rn_status rn_evaluate_control(rn_evaluator *ev, const rn_expr *call, const rn_op_def *op,
                              rn_object *out) {
    control c = {.ev = ev, .call = call};
    RN_TRY(return_to_call(&c));
    return op == &rn_op_cond ? evaluate_cond(&c, out) : evaluate_loop(&c, out);
}
