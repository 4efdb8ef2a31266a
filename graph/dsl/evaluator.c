/* The evaluator's error messages, its limits, and the binding and lookup of names. */
#include "graph/dsl/evaluator.h"

#include "graph/op_table.h"

enum {
    MAX_NESTING = 400,
    MAX_LIST_DEPTH = 32,
    NAME_BYTES_IN_A_STEP = 64,
    MAX_STEPS = 2000000,
    CALLS_SHOWN = 6
};

void rn_evaluator_locate_error(const rn_evaluator *ev, rn_location location) {
    if (!ev->source.name)
        return; /* an importer's formula, which users never see */
    rn_source_locate_error(&ev->source, location);
    for (const rn_frame *frame = ev->frame; frame->def; frame = frame->caller) {
        int shown = ev->frame->depth - frame->depth;
        if (shown < CALLS_SHOWN || frame->depth == 1)
            rn_set_error("%s\n  in '%s', called at %s:%u:%u", rn_error_message(),
                         frame->def->value->name, ev->source.name, frame->called_at.line,
                         frame->called_at.column);
        else if (shown == CALLS_SHOWN)
            rn_set_error("%s\n  ...", rn_error_message());
    }
}

rn_status rn_evaluator_nest(rn_evaluator *ev) {
    if (++ev->nesting > MAX_NESTING)
        return rn_fail(RN_LIMIT_EXCEEDED,
                       "with its defs expanded, the nesting here passes the limit of %d levels",
                       MAX_NESTING);
    return rn_evaluator_count_steps(ev, ev->frame->def ? 1 : 0);
}

rn_status rn_evaluator_count_steps(rn_evaluator *ev, size_t steps) {
    ev->steps += steps;
    if (ev->steps <= MAX_STEPS)
        return RN_OK;
    return rn_fail(RN_LIMIT_EXCEEDED,
                   "the expansion of defs and lists passes the limit of %d steps", MAX_STEPS);
}

static rn_status count_items(rn_evaluator *ev, const rn_term *term, int depth) {
    if (!rn_term_is_list(term))
        return RN_OK;
    if (depth == MAX_LIST_DEPTH)
        return rn_fail(RN_LIMIT_EXCEEDED, "the nesting of this list passes the limit of %d levels",
                       MAX_LIST_DEPTH);
    RN_TRY(rn_evaluator_count_steps(ev, term->count));
    for (size_t i = 0; term->kind == RN_TERM_LIST && i < term->count; i++)
        RN_TRY(count_items(ev, &term->items[i], depth + 1));
    return RN_OK;
}

rn_status rn_evaluator_count_items(rn_evaluator *ev, const rn_term *term) {
    return count_items(ev, term, 0);
}

rn_status rn_evaluator_join(rn_evaluator *ev, const char *scope, const char *name,
                            const char **out) {
    *out = rn_arena_printf(&ev->arena, "%s/%s", scope, name);
    return *out ? rn_evaluator_count_steps(ev, strlen(*out) / NAME_BYTES_IN_A_STEP)
                : RN_OUT_OF_MEMORY;
}

rn_status rn_evaluator_builder(rn_evaluator *ev, rn_location location, rn_builder **out) {
    if (!ev->graph)
        return rn_refuse_at(ev, location, "only numbers and lists of them may stand here");
    ev->graph->location.line = location.line;
    ev->graph->location.column = location.column;
    *out = &ev->graph->builder;
    return RN_OK;
}

const char *rn_object_description(const rn_object *object) {
    return object->def ? "a def" : object->op ? "an op" : rn_term_description(&object->term);
}

/* ---- Names ---- */

typedef struct binding {
    const rn_expr *name;
    rn_object object;
} binding;

static const binding *binding_in(const rn_frame *frame, const char *name) {
    return rn_map_get(&frame->bindings, name, strlen(name));
}

static bool is_callable(const rn_object *object) {
    return object->def || object->op;
}

rn_status rn_check_unbound(const rn_evaluator *ev, const rn_expr *name) {
    const binding *earlier = binding_in(ev->frame, name->name);
    if (!earlier)
        return RN_OK;
    return rn_refuse_at(ev, name->location,
                        "'%s' is already defined, on line %u; a name is bound once", name->name,
                        earlier->name->location.line);
}

rn_status rn_bind(rn_evaluator *ev, const rn_expr *name, const rn_object *object) {
    binding *added = rn_arena_copy(&ev->arena, &(binding){name, *object}, 1, sizeof *added);
    if (!added)
        return RN_OUT_OF_MEMORY;
    return rn_map_put(&ev->frame->bindings, name->name, strlen(name->name), added);
}

static const rn_object *find_binding(const rn_evaluator *ev, const char *name, bool to_call) {
    for (const rn_frame *frame = ev->frame; frame; frame = frame->outer) {
        const binding *found = binding_in(frame, name);
        if (found && (!to_call || is_callable(&found->object)))
            return &found->object;
    }
    return NULL;
}

const rn_object *rn_find_binding(const rn_evaluator *ev, const char *name) {
    return find_binding(ev, name, false);
}

/* The line on which these statements, or their `with` blocks, bind a name; or 0 if they do not. */
static unsigned line_that_binds(const rn_statement *statement, const char *name) {
    for (; statement; statement = statement->next) {
        const rn_expr *bound = statement->kind == RN_STATEMENT_DEF ? statement->value
                               : statement->names                  ? statement->names->first
                                                                   : NULL;
        for (; bound; bound = bound->next)
            if (strcmp(bound->name, name) == 0)
                return bound->location.line;
        unsigned line =
            statement->kind == RN_STATEMENT_WITH ? line_that_binds(statement->body, name) : 0;
        if (line)
            return line;
    }
    return 0;
}

static rn_label nearest_name(const rn_evaluator *ev, const char *name, bool to_call) {
    static const char *const words[] = {"true", "false", "none", "newaxis"};
    rn_guess guess = {.typo = name};
    for (const rn_frame *frame = ev->frame; frame; frame = frame->outer) {
        for (size_t i = 0; i < frame->bindings.capacity; i++) {
            const rn_map_entry *entry = &frame->bindings.entries[i];
            const binding *bound = entry->key ? entry->value : NULL;
            if (bound && (!to_call || is_callable(&bound->object)))
                rn_guess_offer(&guess, bound->name->name);
        }
    }
    if (to_call) {
        rn_op_offer_names(&guess);
        rn_guess_offer(&guess, rn_op_cond.name);
        rn_guess_offer(&guess, rn_op_while_loop.name);
    }
    for (rn_dtype dtype = RN_F16; !to_call && rn_dtype_name(dtype); dtype++)
        rn_guess_offer(&guess, rn_dtype_name(dtype));
    for (size_t i = 0; !to_call && i < RN_COUNT(words); i++)
        rn_guess_offer(&guess, words[i]);
    return rn_guess_hint(&guess);
}

static rn_label hint_for(const rn_evaluator *ev, const char *name, bool to_call) {
    static const struct {
        const char *names, *hint;
    } mistakes[] = {{"placeholder", "an input is declared as: input x: f32[n, 3]"},
                    {"variable|get_variable", "a variable is declared as: var w = zeros([3])"},
                    {"device|colocate_with", "it opens a block, after 'with'"},
                    {"same|valid", "a string needs quotes"}};
    unsigned line = line_that_binds(ev->frame->def ? ev->frame->def->body : NULL, name);
    if (!line)
        line = line_that_binds(ev->program, name);
    if (line)
        return rn_label_printf("; it is used before its definition on line %u", line);
    if (!to_call && ev->graph && rn_map_get(&ev->graph->dims, name, strlen(name)))
        return (rn_label){"; that is a dimension, whose size is written like shape(x)[0]"};
    for (size_t i = 0; i < RN_COUNT(mistakes); i++)
        if (rn_choice_index(mistakes[i].names, name) >= 0)
            return rn_label_printf("; %s", mistakes[i].hint);
    return nearest_name(ev, name, to_call);
}

/* Gives true if the prelude has that def, or if looking for it failed. */
static bool is_settled_by_prelude(rn_evaluator *ev, const char *name, rn_object *out) {
    if (!ev->dialect)
        return false;
    out->def = ev->dialect->find_def(ev, name);
    return out->def || ev->graph->builder.status;
}

rn_status rn_look_up(rn_evaluator *ev, const rn_expr *name, rn_object *out) {
    const char *text = name->name;
    const rn_object *bound = find_binding(ev, text, false);
    *out = bound ? *bound : (rn_object){0};
    if (bound || strcmp(text, "newaxis") == 0)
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
        out->op = rn_op_find(text);
    if (port || dtype || out->op)
        return RN_OK;
    if (is_settled_by_prelude(ev, text, out))
        return ev->graph->builder.status;
    return rn_refuse_at(ev, name->location, "unknown name '%s'%s", text,
                        hint_for(ev, text, false).text);
}

/* These two take defs, so only the language can call them. */
static const rn_op_def *find_control_op(const char *name) {
    return !strcmp(name, "cond")         ? &rn_op_cond
           : !strcmp(name, "while_loop") ? &rn_op_while_loop
                                         : NULL;
}

rn_status rn_look_up_callee(rn_evaluator *ev, const rn_expr *name, rn_object *out) {
    const char *text = name->name;
    const rn_object *bound = find_binding(ev, text, true);
    *out = bound ? *bound : (rn_object){.op = rn_op_find(text)};
    if (!is_callable(out))
        out->op = find_control_op(text);
    if (is_callable(out))
        return RN_OK;
    if (is_settled_by_prelude(ev, text, out))
        return ev->graph->builder.status;
    bound = find_binding(ev, text, false);
    if (bound)
        return rn_refuse_at(ev, name->location, "'%s' is %s, which cannot be called", text,
                            rn_object_description(bound));
    if (rn_dtype_from_name(text, strlen(text)))
        return rn_refuse_at(ev, name->location, "'%s' is a dtype; write cast(x, %s)", text, text);
    return rn_refuse_at(ev, name->location, "unknown op '%s'%s", text,
                        hint_for(ev, text, true).text);
}
