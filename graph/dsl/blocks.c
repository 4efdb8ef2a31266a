/* `for` and `if`, which are expanded at load: the graph gets only the statements that ran. */
#include "graph/dsl/evaluator.h"

rn_status rn_execute_if(rn_evaluator *ev, const rn_execution *e) {
    static const rn_need need = {
        "chosen the branch of an 'if'",
        "to decide in each run, use where(condition, a, b) or cond(pred, f, g)"};
    const rn_statement *statement = e->statement;
    rn_term condition;
    RN_TRY(rn_evaluate_term(ev, statement->value, &condition));
    RN_TRY(rn_make_known(ev, statement->value->location, &need, &condition));
    if (condition.kind != RN_TERM_FLAG && condition.kind != RN_TERM_INT)
        return rn_refuse_at(ev, statement->value->location, "a condition is true or false, not %s",
                            rn_term_description(&condition));
    size_t outer = ev->frame->block;
    ev->frame->block = e->number;
    RN_TRY(rn_evaluate_statements(ev, condition.number.i ? statement->body : statement->otherwise));
    ev->frame->block = outer;
    return ev->frame->has_returned ? RN_OK : rn_name_last_values(ev);
}

static rn_status bind_item(rn_evaluator *ev, const rn_expr *name, rn_term item) {
    if (rn_is_dropped(name))
        return RN_OK;
    RN_TRY(rn_check_unbound(ev, name));
    return rn_bind(ev, name, &(rn_object){.term = item});
}

static rn_status bind_items(rn_evaluator *ev, const rn_expr *names) {
    rn_object item = {.term = ev->frame->item};
    if (names->count == 1)
        return bind_item(ev, names->first, item.term);
    RN_TRY_AT(ev, names->location, rn_evaluator_count_steps(ev, names->count));
    RN_TRY(rn_prepare_unpacking(ev, names, names->next->location, &item));
    size_t index = 0;
    for (const rn_expr *name = names->first; name; name = name->next)
        RN_TRY(bind_item(ev, name, rn_term_item(&item.term, index++)));
    return RN_OK;
}

/* Runs one pass in a frame of its own, so that its new names end with it. */
static rn_status run_pass(rn_evaluator *ev, const rn_execution *e, rn_term item, int64_t number) {
    const rn_statement *loop = e->statement;
    rn_frame *around = ev->frame;
    rn_frame pass = {.scope = around->scope,
                     .outer = around,
                     .caller = around,
                     .file = around->file,
                     .def = around->def,
                     .called_at = loop->location,
                     .depth = around->depth,
                     .loop = loop,
                     .item = item,
                     .block = e->number};
    pass.passes = rn_arena_printf(&ev->arena, "%s.%lld", around->passes ? around->passes : "",
                                  (long long)number);
    RN_TRY_AT(ev, loop->location, rn_evaluator_count_text(ev, pass.passes));
    ev->frame = &pass;
    rn_status status = bind_items(ev, loop->value->first);
    if (!status)
        status = rn_evaluate_statements(ev, loop->body);
    ev->frame = around;
    around->has_returned = pass.has_returned;
    around->result = pass.result;
    rn_map_release(&pass.bindings);
    return status;
}

/* A list may hold tensors of any contents, since only its length decides the passes. */
rn_status rn_execute_for(rn_evaluator *ev, const rn_execution *e) {
    static const rn_need need = {
        "given the passes of a 'for'",
        "to repeat in each run, use while_loop; for the rows of a tensor, unstack"};
    const rn_expr *written = e->statement->value->last;
    bool is_range = rn_is_range(ev, written);
    rn_object items;
    RN_TRY(rn_evaluate_at_load(ev, written, &need, &items));
    if (items.term.kind == RN_TERM_VALUE)
        RN_TRY(rn_make_known(ev, written->location, &need, &items.term));
    if (!rn_term_is_list(&items.term))
        return rn_refuse_at(ev, written->location, "'for' takes a list or a range, not %s",
                            rn_object_description(&items));
    RN_TRY_AT(ev, written->location, rn_evaluator_count_steps(ev, items.term.count));
    for (size_t i = 0; i < items.term.count && !ev->frame->has_returned; i++) {
        rn_term item = rn_term_item(&items.term, i);
        RN_TRY(run_pass(ev, e, item,
                        is_range && item.kind == RN_TERM_INT ? item.number.i : (int64_t)i));
    }
    return ev->frame->has_returned ? RN_OK : rn_name_last_values(ev);
}
