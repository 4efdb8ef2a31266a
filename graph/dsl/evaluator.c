/* The evaluator's error messages, and its limits. */
#include "graph/dsl/evaluator.h"

enum {
    MAX_NESTING = 400,
    MAX_LIST_DEPTH = 32,
    BYTES_IN_A_STEP = 64,
    MAX_STEPS = 2000000,
    FRAMES_SHOWN = 6
};

void rn_trace_imports(const rn_source_file *file) {
    for (; file->importer; file = file->importer)
        rn_set_error("%s\n  in %s, imported at %s:%u:%u", rn_error_message(), file->source.name,
                     file->importer->source.name, file->imported_at.line, file->imported_at.column);
}

static rn_label describe_pass(const rn_frame *frame) {
    rn_label label = rn_label_printf("pass %s", strrchr(frame->passes, '.') + 1);
    const rn_expr *names = frame->loop->value->first;
    rn_text item = {0};
    if (names->count == 1 && rn_append_literal(&item, &frame->item, 0))
        rn_label_append(&label, " (%.40s = %.60s)", names->first->name, rn_text_chars(&item));
    rn_text_release(&item);
    return label;
}

static void trace_frame(const rn_frame *frame) {
    const char *file = frame->caller->file->source.name;
    rn_location at = frame->called_at;
    if (frame->loop)
        rn_set_error("%s\n  in %s of the loop at %s:%u:%u", rn_error_message(),
                     describe_pass(frame).text, file, at.line, at.column);
    else
        rn_set_error("%s\n  in '%s', called at %s:%u:%u", rn_error_message(),
                     frame->def->value->name, file, at.line, at.column);
}

void rn_evaluator_locate_error(const rn_evaluator *ev, rn_location location) {
    if (!ev->frame->file)
        return; /* an importer's formula, which users never see */
    rn_source_locate_error(&ev->frame->file->source, location);
    int count = 0;
    for (const rn_frame *frame = ev->frame; frame->caller; frame = frame->caller, count++) {
        if (count < FRAMES_SHOWN || !frame->caller->caller)
            trace_frame(frame);
        else if (count == FRAMES_SHOWN)
            rn_set_error("%s\n  ...", rn_error_message());
    }
    rn_trace_imports(ev->frame->file);
}

rn_status rn_evaluator_nest(rn_evaluator *ev) {
    if (++ev->nesting > MAX_NESTING)
        return rn_fail(RN_LIMIT_EXCEEDED,
                       "with its defs expanded, the nesting here passes the limit of %d levels",
                       MAX_NESTING);
    return rn_evaluator_count_steps(ev, rn_is_expanding(ev) ? 1 : 0);
}

rn_status rn_evaluator_count_steps(rn_evaluator *ev, size_t steps) {
    ev->steps += steps;
    if (ev->steps <= MAX_STEPS)
        return RN_OK;
    return rn_fail(
        RN_LIMIT_EXCEEDED,
        "the expansion of defs and lists passes the limit of %d steps; those of a 'for' count too",
        MAX_STEPS);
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

rn_status rn_evaluator_count_text(rn_evaluator *ev, const char *text) {
    return text ? rn_evaluator_count_steps(ev, strlen(text) / BYTES_IN_A_STEP) : RN_OUT_OF_MEMORY;
}

rn_status rn_evaluator_join(rn_evaluator *ev, const char *scope, const char *name,
                            const char **out) {
    *out = rn_arena_printf(&ev->arena, "%s/%s", scope, name);
    return rn_evaluator_count_text(ev, *out);
}

rn_status rn_evaluator_builder(rn_evaluator *ev, rn_location location, rn_builder **out) {
    if (!ev->graph)
        return rn_refuse_at(ev, location, "only numbers and lists of them may stand here");
    *out = &ev->graph->builder;
    if (ev->keeps_location)
        return RN_OK;
    if (ev->program && ev->frame->file)
        ev->graph->location.file = ev->frame->file->source.name;
    ev->graph->location.line = location.line;
    ev->graph->location.column = location.column;
    return RN_OK;
}

const char *rn_object_description(const rn_object *object) {
    return object->def ? "a def" : object->op ? "an op" : rn_term_description(&object->term);
}
