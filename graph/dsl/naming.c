/* Binds the names of statements, and gives them to values in the graph.
 *
 * A block may bind a name again, but a name in the graph means one value. So after
 *
 *     h = relu(x)
 *     for i in range(2) { h = dense(h, 8) }
 *
 * the values are h.before, h.0 and h.1, the variables are h.0/kernel and so on, and h is an
 * identity of h.1. */
#include "graph/dsl/evaluator.h"

#include "ops/table.h"

bool rn_is_dropped(const rn_expr *name) {
    return !name->is_quoted && !strcmp(name->name, "_");
}

rn_status rn_promise_quoted_names(rn_graph *graph, const rn_statement *statement) {
    for (; statement; statement = statement->next) {
        if (statement->kind == RN_STATEMENT_WITH || statement->kind == RN_STATEMENT_IF)
            RN_TRY(rn_promise_quoted_names(graph, statement->body));
        RN_TRY(rn_promise_quoted_names(graph, statement->otherwise));
        const rn_expr *name = statement->names ? statement->names->first : NULL;
        for (; name; name = name->next)
            if (name->is_quoted)
                RN_TRY(rn_graph_promise_name(graph, name->name));
    }
    return RN_OK;
}

/* Generated scopes are not reserved, so inside a def or a block a name may need a suffix. */
rn_status rn_qualify(rn_evaluator *ev, const rn_expr *name, const char **out) {
    const rn_frame *frame = ev->frame;
    const char *ending = frame->passes;
    if (!ending && frame->block && rn_binding_in(frame, name->name))
        ending = ".if";
    *out = name->name;
    if (ending) {
        *out = name->ordinal ? rn_arena_printf(&ev->arena, "%s%s_%zu", *out, ending, name->ordinal)
                             : rn_arena_printf(&ev->arena, "%s%s", *out, ending);
        RN_TRY_AT(ev, name->location, rn_evaluator_count_text(ev, *out));
    }
    if (frame->scope)
        RN_TRY_AT(ev, name->location, rn_evaluator_join(ev, frame->scope, *out, out));
    return ending || frame->scope ? rn_graph_unused_name(ev->graph, &ev->arena, *out, out) : RN_OK;
}

/* ---- Naming the tensors of an object ---- */

/* An execution with no statement names last values, and takes the names from the first ones. */
static rn_status claim(rn_evaluator *ev, const rn_execution *e, const char **name) {
    return e->statement ? RN_OK : rn_graph_vacate_name(ev->graph, *name, name);
}

static bool has_named(const rn_evaluator *ev, const rn_execution *e, const rn_value *value) {
    return ev->graph->ports.items[rn_port_of(value)->id].named_by == e->number;
}

/* A value that this statement made takes the name, unless the statement has already named it. Any
 * other value gets an identity node to carry the name, so that feeding one name does not feed the
 * other. */
static rn_status name_tensor(rn_evaluator *ev, const rn_execution *e, rn_location location,
                             const char *name, rn_term *term) {
    const rn_value *value = NULL;
    RN_TRY(rn_make_tensor(ev, location, term, &value));
    if (rn_port_of(value)->id < e->first_port || has_named(ev, e, value)) {
        value = RN_CALL(&ev->graph->builder, identity, RN_VAL(value));
        RN_TRY_AT(ev, location, ev->graph->builder.status);
    }
    *term = RN_VAL(value);
    ev->graph->ports.items[rn_port_of(value)->id].named_by = e->number;
    RN_TRY_AT(ev, location, claim(ev, e, &name));
    RN_TRY_AT(ev, location, rn_graph_name(ev->graph, value, name));
    return RN_OK;
}

static bool is_tensor(const rn_term *term) {
    return term->kind == RN_TERM_VALUE || rn_term_is_numeric(term);
}

/* Several results are fetched as name, name:1 and so on. */
static rn_status name_results(rn_evaluator *ev, const rn_execution *e, rn_location location,
                              const char *name, rn_term *list) {
    rn_term *items = RN_NEW(&ev->arena, rn_term, list->count);
    if (!items)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < list->count; i++) {
        const char *item_name = rn_result_name(&ev->arena, name, i);
        if (!item_name)
            return RN_OUT_OF_MEMORY;
        items[i] = rn_term_item(list, i);
        if (is_tensor(&items[i]))
            RN_TRY(name_tensor(ev, e, location, item_name, &items[i]));
    }
    *list = RN_ITEMS(items, list->count);
    return RN_OK;
}

static rn_status name_object(rn_evaluator *ev, const rn_execution *e, rn_location location,
                             const char *name, bool is_const, rn_object *object) {
    if (is_tensor(&object->term) || is_const)
        object->is_tuple = false;
    if (is_tensor(&object->term) && !is_const)
        return name_tensor(ev, e, location, name, &object->term);
    if (object->is_tuple)
        return name_results(ev, e, location, name, &object->term);
    RN_TRY_AT(ev, location, claim(ev, e, &name));
    RN_TRY_AT(ev, location,
              rn_graph_reserve_name(ev->graph, name,
                                    is_const ? "a const" : rn_object_description(object)));
    return RN_OK;
}

/* ---- Binding again ---- */

/* A binding that a statement in a block replaces, and the frame that has it. */
typedef struct target {
    rn_frame *frame;
    rn_binding *binding;
} target;

/* What a pass declares is its own. So is a value that has the name of a def, as in
 * `dense = dense(x)`, since the next pass must still find the def. */
static bool only_hides(const rn_execution *e, const rn_object *earlier, const rn_object *object) {
    rn_statement_kind kind = e->statement->kind;
    return kind == RN_STATEMENT_VAR || kind == RN_STATEMENT_INPUT || kind == RN_STATEMENT_DEF ||
           (rn_is_callable(earlier) && !rn_is_callable(object));
}

/* Leaves out->binding NULL if the name is new. A def never changes the names around it, so it gets
 * a binding of its own for one of those. */
static rn_status find_target(rn_evaluator *ev, const rn_execution *e, const rn_expr *name,
                             const rn_object *object, target *out) {
    rn_frame *frame = ev->frame;
    *out = (target){frame, frame->block ? rn_binding_in(frame, name->name) : NULL};
    const rn_object *earlier = frame->block ? rn_find_binding(ev, name->name) : NULL;
    if (out->binding || !earlier || only_hides(e, earlier, object))
        return RN_OK;
    for (; !out->binding && out->frame->loop;
         out->binding = rn_binding_in(out->frame, name->name)) {
        if (object->closure == out->frame)
            return rn_refuse_at(ev, name->location,
                                "a def cannot outlast the pass that defines it");
        out->frame = out->frame->caller;
    }
    if (out->binding)
        return RN_OK;
    rn_binding own = {.name = name, .object = *earlier, .is_inherited = true, .file = frame->file};
    return rn_bind_in(ev, out->frame, &own, &out->binding);
}

static void rebind(rn_evaluator *ev, const target *t, const rn_object *object) {
    rn_binding *binding = t->binding;
    /* A value that has been replaced is not a default output. */
    if (binding->object.term.kind == RN_TERM_VALUE && !binding->is_inherited)
        rn_port_record_of(ev->graph, binding->object.term.value)->read = true;
    binding->object = *object;
    if (binding->is_rebound)
        return;
    binding->is_rebound = true;
    binding->next_rebound = t->frame->rebound;
    t->frame->rebound = binding;
}

static bool gives_names(const rn_evaluator *ev) {
    return !ev->dialect && !rn_is_importing(ev);
}

rn_status rn_define(rn_evaluator *ev, const rn_execution *e, const rn_expr *name,
                    rn_object object) {
    if (rn_is_dropped(name))
        return RN_OK;
    if (!ev->dialect)
        RN_TRY(rn_check_unbound(ev, name));
    const char *qualified = NULL;
    if (gives_names(ev))
        RN_TRY(rn_qualify(ev, name, &qualified));
    target t;
    RN_TRY(find_target(ev, e, name, &object, &t));
    bool stays_literal = t.binding && rn_term_is_numeric(&t.binding->object.term) &&
                         rn_term_is_numeric(&object.term);
    if (qualified)
        RN_TRY(name_object(ev, e, name->location, qualified,
                           stays_literal || e->statement->kind == RN_STATEMENT_CONST, &object));
    if (!t.binding) {
        rn_binding added = {.name = name,
                            .object = object,
                            .since = e->number,
                            .graph_name = qualified,
                            .file = ev->frame->file};
        return rn_bind_in(ev, ev->frame, &added, &t.binding);
    }
    if (t.binding->is_inherited && !t.binding->graph_name && !ev->frame->loop)
        t.binding->graph_name = qualified;
    rebind(ev, &t, &object);
    return RN_OK;
}

rn_status rn_name_last_values(rn_evaluator *ev) {
    rn_frame *frame = ev->frame;
    for (; frame->rebound; frame->rebound = frame->rebound->next_rebound) {
        rn_binding *binding = frame->rebound;
        binding->is_rebound = false;
        if (!gives_names(ev))
            continue;
        if (!binding->graph_name)
            RN_TRY(rn_qualify(ev, binding->name, &binding->graph_name));
        rn_execution e = {NULL, ++ev->executions, ev->graph->ports.count};
        RN_TRY(name_object(ev, &e, binding->name->location, binding->graph_name,
                           rn_term_is_numeric(&binding->object.term), &binding->object));
    }
    return RN_OK;
}
