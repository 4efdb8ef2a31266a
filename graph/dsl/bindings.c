/* Binds names in frames, and looks them up through the frames around the current one. */
#include "graph/dsl/evaluator.h"

#include "graph/op_table.h"

rn_binding *rn_binding_in(const rn_frame *frame, const char *name) {
    return rn_map_get(&frame->bindings, name, strlen(name));
}

rn_status rn_check_unbound(const rn_evaluator *ev, const rn_expr *name) {
    const rn_binding *earlier = rn_binding_in(ev->frame, name->name);
    if (!earlier || earlier->is_inherited || earlier->since < ev->frame->block)
        return RN_OK;
    return rn_refuse_at(ev, name->location,
                        "'%s' is already defined, on line %u; a name is bound once%s", name->name,
                        earlier->name->location.line,
                        ev->frame->block ? ", unless it is from before the block" : "");
}

rn_status rn_bind_in(rn_evaluator *ev, rn_frame *frame, const rn_binding *binding,
                     rn_binding **out) {
    *out = rn_arena_copy(&ev->arena, binding, 1, sizeof *binding);
    if (!*out)
        return RN_OUT_OF_MEMORY;
    return rn_map_put(&frame->bindings, binding->name->name, strlen(binding->name->name), *out);
}

rn_status rn_bind(rn_evaluator *ev, const rn_expr *name, const rn_object *object) {
    rn_binding binding = {.name = name, .object = *object, .since = ev->executions}, *added = NULL;
    return rn_bind_in(ev, ev->frame, &binding, &added);
}

static const rn_binding *find_binding(const rn_evaluator *ev, const char *name, bool to_call) {
    for (const rn_frame *frame = ev->frame; frame; frame = frame->outer) {
        const rn_binding *found = rn_binding_in(frame, name);
        if (found && (!to_call || rn_is_callable(&found->object)))
            return found;
    }
    return NULL;
}

const rn_object *rn_find_binding(const rn_evaluator *ev, const char *name) {
    const rn_binding *found = find_binding(ev, name, false);
    return found ? &found->object : NULL;
}

/* Two imported files may have a name in common, as long as it is not used. */
static rn_status read_binding(const rn_evaluator *ev, const rn_expr *name, const rn_binding *bound,
                              rn_object *out) {
    *out = bound->object;
    if (!bound->rival)
        return RN_OK;
    return rn_refuse_at(ev, name->location, "'%s' is ambiguous: both %s and %s define it",
                        name->name, bound->file->source.name, bound->rival->source.name);
}

/* The first of these statements or of their blocks to bind a name, or NULL. */
static const rn_statement *find_binder(const rn_statement *statements, const char *name) {
    for (const rn_statement *statement = statements; statement; statement = statement->next) {
        for (const rn_expr *bound = rn_bound_names(statement); bound; bound = bound->next)
            if (strcmp(bound->name, name) == 0)
                return statement;
        if (statement->kind == RN_STATEMENT_DEF)
            continue;
        const rn_statement *inner = find_binder(statement->body, name);
        if (!inner)
            inner = find_binder(statement->otherwise, name);
        if (inner)
            return inner;
    }
    return NULL;
}

/* Says why a name is unknown although a statement binds it. Gives "" if none does. */
static rn_label explain_unbound(const rn_evaluator *ev, const rn_expr *name) {
    const rn_frame *frame = ev->frame;
    const rn_statement *binder = find_binder(frame->def ? frame->def->body : NULL, name->name);
    bool is_in_def = binder;
    if (!binder && frame->file)
        binder = find_binder(frame->file->program, name->name);
    if (!binder)
        return (rn_label){""};
    unsigned line = binder->location.line;
    bool is_imported = binder->kind == RN_STATEMENT_DEF || binder->kind == RN_STATEMENT_CONST;
    if (!is_in_def && !is_imported && frame->file->importer)
        return rn_label_printf("; an import takes only defs and consts, and so not line %u", line);
    bool is_later = line >= name->location.line || (frame->def && !is_in_def);
    if (is_later)
        return rn_label_printf("; it is used before its definition on line %u", line);
    return rn_label_printf("; line %u binds it only for one pass of a 'for', or in a branch that "
                           "was not taken",
                           line);
}

static rn_label nearest_name(const rn_evaluator *ev, const char *name, bool to_call) {
    static const char *const words[] = {"true", "false", "none", "newaxis"};
    rn_guess guess = {.typo = name};
    for (const rn_frame *frame = ev->frame; frame; frame = frame->outer) {
        for (size_t i = 0; i < frame->bindings.capacity; i++) {
            const rn_map_entry *entry = &frame->bindings.entries[i];
            const rn_binding *bound = entry->key ? entry->value : NULL;
            if (bound && (!to_call || rn_is_callable(&bound->object)))
                rn_guess_offer(&guess, bound->name->name);
        }
    }
    if (to_call) {
        rn_op_offer_names(ev->graph, &guess);
        rn_guess_offer(&guess, rn_op_cond.name);
        rn_guess_offer(&guess, rn_op_while_loop.name);
    }
    for (rn_dtype dtype = RN_F16; !to_call && rn_dtype_name(dtype); dtype++)
        rn_guess_offer(&guess, rn_dtype_name(dtype));
    for (size_t i = 0; !to_call && i < RN_COUNT(words); i++)
        rn_guess_offer(&guess, words[i]);
    return rn_guess_hint(&guess);
}

static rn_label hint_for(const rn_evaluator *ev, const rn_expr *name, bool to_call) {
    static const struct {
        const char *names, *hint;
    } mistakes[] = {{"placeholder", "an input is declared as: input x: f32[n, 3]"},
                    {"variable|get_variable", "a variable is declared as: var w = zeros([3])"},
                    {"device|colocate_with", "it opens a block, after 'with'"},
                    {"len", "the length of a list or a tensor is shape(x)[0]"},
                    {"same|valid", "a string needs quotes"}};
    rn_label explanation = explain_unbound(ev, name);
    if (*explanation.text)
        return explanation;
    for (size_t i = 0; i < RN_COUNT(mistakes); i++)
        if (rn_choice_index(mistakes[i].names, name->name) >= 0)
            return rn_label_printf("; %s", mistakes[i].hint);
    if (to_call && rn_is_library_layer(name->name))
        return rn_label_printf("; for the layer of that name, first write: import \"layers.rnl\"");
    return nearest_name(ev, name->name, to_call);
}

/* Gives true if the prelude has that def, or if looking for it failed. */
static bool is_settled_by_prelude(rn_evaluator *ev, const char *name, rn_object *out) {
    if (!ev->dialect)
        return false;
    out->def = ev->dialect->find_def(ev, name);
    return out->def || ev->graph->builder.status;
}

/* An importer's formulas mean the same whatever ops a program has added. */
static const rn_op_def *find_op(const rn_evaluator *ev, const char *name) {
    return rn_graph_find_op(ev->dialect ? NULL : ev->graph, name);
}

rn_status rn_look_up(rn_evaluator *ev, const rn_expr *name, rn_object *out) {
    const char *text = name->name;
    const rn_binding *bound = find_binding(ev, text, false);
    if (bound)
        return read_binding(ev, name, bound, out);
    *out = (rn_object){0};
    if (strcmp(text, "newaxis") == 0)
        return RN_OK;
    rn_dtype dtype = rn_dtype_from_name(text, strlen(text));
    if (ev->dialect && !dtype && ev->dialect->read_name(ev, text, &out->term))
        return ev->graph->builder.status;
    /* The attributes of a C call have no bindings, but see the names in the graph. */
    const rn_port *port = ev->graph && !ev->program ? rn_names_get(&ev->graph->names, text) : NULL;
    if (port)
        out->term = RN_VAL(&port->value);
    else if (dtype)
        out->term = RN_TYPE(dtype);
    else
        out->op = find_op(ev, text);
    if (port || dtype || out->op)
        return RN_OK;
    if (is_settled_by_prelude(ev, text, out))
        return ev->graph->builder.status;
    RN_TRY(rn_read_dimension(ev, name, out));
    if (out->term.kind == RN_TERM_VALUE)
        return RN_OK;
    return rn_refuse_at(ev, name->location, "unknown name '%s'%s", text,
                        hint_for(ev, name, false).text);
}

rn_status rn_look_up_callee(rn_evaluator *ev, const rn_expr *name, rn_object *out) {
    const char *text = name->name;
    const rn_binding *bound = find_binding(ev, text, true);
    if (bound)
        return read_binding(ev, name, bound, out);
    *out = (rn_object){.op = find_op(ev, text)};
    if (!rn_is_callable(out))
        out->op = rn_control_op_find(text);
    if (rn_is_callable(out))
        return RN_OK;
    if (is_settled_by_prelude(ev, text, out))
        return ev->graph->builder.status;
    bound = find_binding(ev, text, false);
    if (bound)
        return rn_refuse_at(ev, name->location, "'%s' is %s, which cannot be called", text,
                            rn_object_description(&bound->object));
    if (rn_dtype_from_name(text, strlen(text)))
        return rn_refuse_at(ev, name->location, "'%s' is a dtype; write cast(x, %s)", text, text);
    return rn_refuse_at(ev, name->location, "unknown op '%s'%s", text,
                        hint_for(ev, name, true).text);
}
