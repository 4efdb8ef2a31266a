/* The value of a `const`: its own expression, or the one that the setting "define" gives it. */
#include "graph/dsl/evaluator.h"

static const rn_need need = {"gone into a const", "leave out 'const' to compute it in each run"};

/* The text of setting `index` if it is a "define", which load.c has checked to be NAME=VALUE. */
static const char *define_at(const rn_graph *graph, size_t index) {
    const rn_setting *setting = &graph->settings.all[index];
    return rn_equal_ignoring_case(setting->key, "define") ? setting->value : NULL;
}

static bool is_define_of(const char *define, const char *name) {
    size_t length = strlen(name);
    return define && strncmp(define, name, length) == 0 && define[length] == '=';
}

/* Whether the statements have a top-level const that `define` names. It offers their names to the
 * guess, unless that is NULL. */
static bool has_const(const rn_statement *statement, const char *define, rn_guess *guess) {
    for (; statement; statement = statement->next) {
        if (statement->kind == RN_STATEMENT_CONST) {
            if (is_define_of(define, statement->names->first->name))
                return true;
            if (guess)
                rn_guess_offer(guess, statement->names->first->name);
        }
        bool is_open = statement->kind == RN_STATEMENT_IF || statement->kind == RN_STATEMENT_WITH;
        if (is_open && (has_const(statement->body, define, guess) ||
                        has_const(statement->otherwise, define, guess)))
            return true;
    }
    return false;
}

/* The last "define" of a const, or NULL. The model's own const shields an imported one. */
static const char *find_define(const rn_evaluator *ev, const rn_statement *statement) {
    if (statement->kind != RN_STATEMENT_CONST || rn_is_expanding(ev))
        return NULL;
    for (size_t i = ev->graph->settings.count; i--;) {
        const char *define = define_at(ev->graph, i);
        if (is_define_of(define, statement->names->first->name))
            return rn_is_importing(ev) && has_const(ev->program, define, NULL) ? NULL : define;
    }
    return NULL;
}

static rn_status evaluate_known(rn_evaluator *ev, const rn_expr *expr, rn_object *out) {
    RN_TRY(rn_evaluate_at_load(ev, expr, &need, out));
    return rn_make_known(ev, expr->location, &need, &out->term);
}

/* The value sees the names that the const does, and its errors quote its own text. */
static rn_status evaluate_define(rn_evaluator *ev, const char *name, const char *text,
                                 rn_object *out) {
    rn_source_file *file = RN_NEW(&ev->arena, rn_source_file, 1);
    const char *title = rn_arena_printf(&ev->arena, "<define %s>", name);
    if (!file || !title)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_source_decode(&ev->arena, title, (const uint8_t *)text, strlen(text), &file->source));
    rn_expr *expr = NULL;
    RN_TRY(rn_parse_expression(&file->source, &ev->arena, &expr));
    rn_frame *around = ev->frame, frame = {.outer = around, .file = file};
    ev->frame = &frame;
    rn_status status = evaluate_known(ev, expr, out);
    ev->frame = around;
    return status;
}

rn_status rn_evaluate_const(rn_evaluator *ev, const rn_statement *statement, rn_object *out) {
    const rn_expr *own = statement->value;
    const char *name = statement->names->first->name, *define = find_define(ev, statement);
    if (!define) {
        if (!ev->dialect)
            RN_TRY(rn_qualify(ev, statement->names->first, &ev->graph->prefix));
        return evaluate_known(ev, own, out);
    }
    /* A shell takes quotes away, so a string needs none. */
    const char *text = define + strlen(name) + 1;
    bool is_string = own->kind == RN_EXPR_FORMAT ||
                     (own->kind == RN_EXPR_LITERAL && own->literal.kind == RN_TERM_STRING);
    if (!is_string || *text == '"' || *text == '\'')
        return evaluate_define(ev, name, text, out);
    *out = (rn_object){.term = RN_STRING(text)};
    return RN_OK;
}

static rn_status check_define(const rn_evaluator *ev, const char *define) {
    rn_label name = rn_label_printf("%.*s", (int)strcspn(define, "="), define);
    rn_guess guess = {.typo = name.text};
    size_t next = 0;
    for (const rn_source_file *file = &ev->model; file; file = rn_imported_file(ev, next++))
        if (has_const(file->program, define, &guess))
            return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT,
                   "cannot define '%s': %s has no top-level const of that name%s", name.text,
                   ev->model.source.name, rn_guess_hint(&guess).text);
}

rn_status rn_check_defines(const rn_evaluator *ev) {
    for (size_t i = 0; i < ev->graph->settings.count; i++)
        if (define_at(ev->graph, i))
            RN_TRY(check_define(ev, define_at(ev->graph, i)));
    return RN_OK;
}
