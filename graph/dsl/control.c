/* Reads the arguments of cond and while_loop. */
#include "graph/dsl/control.h"

#include "ops/table.h"

static rn_status find_keyword(const rn_control *c, const char *const *names, const rn_expr *keyword,
                              size_t *out_index) {
    rn_guess guess = {.typo = keyword->name};
    for (*out_index = 0; names[*out_index]; ++*out_index) {
        if (!strcmp(names[*out_index], keyword->name))
            return RN_OK;
        rn_guess_offer(&guess, names[*out_index]);
    }
    return rn_refuse_at(c->ev, keyword->location, "%s has no parameter '%s'%s", c->call->name,
                        keyword->name, rn_guess_hint(&guess).text);
}

rn_status rn_control_read(rn_control *c, const char *const *names, size_t name_count) {
    rn_evaluator *ev = c->ev;
    c->count = RN_MAX(c->call->count, name_count);
    c->arguments = RN_NEW(&ev->arena, rn_object, c->count);
    c->written = RN_NEW(&ev->arena, const rn_expr *, c->count);
    if (!c->arguments || !c->written)
        return RN_OUT_OF_MEMORY;
    size_t position = 0;
    for (const rn_expr *argument = c->call->first; argument; argument = argument->next) {
        size_t index = position++;
        bool is_keyword = argument->kind == RN_EXPR_KEYWORD;
        if (is_keyword)
            RN_TRY(find_keyword(c, names, argument, &index));
        if (c->written[index])
            return rn_refuse_at(ev, argument->location, "'%s' is given twice", argument->name);
        c->written[index] = is_keyword ? argument->first : argument;
        RN_TRY(rn_evaluate(ev, c->written[index], &c->arguments[index]));
    }
    for (size_t i = 0; i < 3; i++)
        if (!c->written[i])
            return rn_refuse_at(ev, c->call->location, "%s is missing its argument '%s'",
                                c->call->name, names[i]);
    return RN_OK;
}

rn_status rn_control_check(const rn_control *c, size_t index, bool to_call) {
    const rn_object *object = &c->arguments[index];
    if (to_call == (object->def || object->op))
        return RN_OK;
    return rn_refuse_at(c->ev, c->written[index]->location, "expected %s, found %s",
                        to_call ? "the name of a def, with no parentheses" : "a value",
                        rn_object_description(object));
}

rn_status rn_control_tensor(const rn_control *c, size_t index, const rn_term *term, rn_dtype dtype,
                            const rn_value **out) {
    rn_location location = c->written[index]->location;
    if (!dtype || !rn_term_is_numeric(term))
        return rn_make_tensor(c->ev, location, term, out);
    RN_TRY_AT(c->ev, location, rn_evaluator_count_items(c->ev, term));
    *out = rn_term_to_value(&c->ev->graph->builder, term, dtype);
    RN_TRY_AT(c->ev, location, c->ev->graph->builder.status);
    return RN_OK;
}

rn_status rn_control_restore_location(const rn_control *c) {
    rn_builder *b = NULL;
    return rn_evaluator_builder(c->ev, c->call->location, &b);
}

rn_status rn_evaluate_control(rn_evaluator *ev, const rn_expr *call, const rn_op_def *op,
                              rn_object *out) {
    rn_control c = {.ev = ev, .call = call};
    RN_TRY(rn_control_restore_location(&c));
    return op == &rn_op_cond ? rn_evaluate_cond(&c, out) : rn_evaluate_loop(&c, out);
}
