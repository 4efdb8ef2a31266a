/* Evaluates cond(pred, true_fn, false_fn, args...). */
#include "graph/dsl/control.h"

enum { PRED, TRUE_FN, FALSE_FN, COND_PARAMETERS };

static bool is_several(const rn_object *object) {
    return rn_term_is_list(&object->term) &&
           (object->is_tuple || !rn_term_is_numeric(&object->term));
}

static rn_term result_at(const rn_object *object, int index) {
    return is_several(object) ? rn_term_item(&object->term, (size_t)index) : object->term;
}

/* Inlines one branch. A result that is a literal is left NULL, because its dtype may come from the
 * other branch. */
static rn_status expand_branch(const rn_control *c, size_t index, rn_object *given,
                               const rn_value ***out, int *out_count) {
    rn_evaluator *ev = c->ev;
    RN_TRY(rn_call_object(ev, c->written[index]->location, &c->arguments[index],
                          c->arguments + COND_PARAMETERS, c->count - COND_PARAMETERS, given));
    *out_count = is_several(given) ? (int)given->term.count : 1;
    *out = rn_new_values(&ev->graph->builder, *out_count);
    if (!*out)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < *out_count; i++) {
        rn_term term = result_at(given, i);
        if (!rn_term_is_numeric(&term))
            RN_TRY(rn_control_tensor(c, index, &term, RN_NO_DTYPE, &(*out)[i]));
    }
    return RN_OK;
}

static rn_status make_literals(const rn_control *c, const rn_object *given,
                               const rn_value **const *results, int index) {
    rn_term both[2] = {result_at(&given[RN_THEN], index), result_at(&given[RN_ELSE], index)};
    const rn_value *tensor =
        results[RN_THEN][index] ? results[RN_THEN][index] : results[RN_ELSE][index];
    rn_dtype dtype = tensor ? tensor->dtype : rn_literal_dtype(&RN_ITEMS(both, 2));
    for (int side = 0; side < 2; side++)
        if (!results[side][index])
            RN_TRY(rn_control_tensor(c, TRUE_FN + (size_t)side, &both[side], dtype,
                                     &results[side][index]));
    return RN_OK;
}

rn_status rn_evaluate_cond(rn_control *c, rn_object *out) {
    static const char *const names[] = {"pred", "true_fn", "false_fn", NULL};
    rn_evaluator *ev = c->ev;
    rn_graph *graph = ev->graph;
    RN_TRY(rn_control_read(c, names, COND_PARAMETERS));
    for (size_t i = 0; i < COND_PARAMETERS; i++)
        RN_TRY(rn_control_check(c, i, i != PRED));
    const rn_value *predicate = NULL, **results[2];
    RN_TRY(rn_control_tensor(c, PRED, &c->arguments[PRED].term, RN_NO_DTYPE, &predicate));
    rn_region *branches = RN_NEW(&graph->arena, rn_region, 2);
    if (!branches)
        return RN_OUT_OF_MEMORY;
    rn_object given[2];
    int counts[2];
    for (int side = 0; side < 2; side++) {
        RN_TRY_AT(ev, c->call->location, rn_graph_open_region(graph, &branches[side]));
        rn_status status =
            expand_branch(c, TRUE_FN + (size_t)side, &given[side], &results[side], &counts[side]);
        graph->region = branches[side].parent;
        RN_TRY(status);
        branches[side].results = (rn_values){results[side], counts[side]};
    }
    int count = counts[RN_THEN];
    if (count != counts[RN_ELSE])
        return rn_refuse_at(ev, c->call->location,
                            "cond: the true branch gives %d result%s, but the false one gives %d",
                            count, count == 1 ? "" : "s", counts[RN_ELSE]);
    for (int i = 0; i < count; i++)
        RN_TRY(make_literals(c, given, results, i));
    const rn_value **values = RN_NEW(&ev->arena, const rn_value *, count);
    if (!values)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_control_restore_location(c));
    RN_TRY_AT(ev, c->call->location, rn_graph_join_branches(graph, predicate, branches, values));
    bool several = is_several(&given[RN_THEN]);
    *out = (rn_object){.term = several ? RN_VALS(values, count) : RN_VAL(values[0]),
                       .is_tuple = several};
    return RN_OK;
}
