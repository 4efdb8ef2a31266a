/* Reads expressions and types, by recursive descent and precedence climbing. */
#include "graph/dsl/parser.h"

rn_status rn_expr_new(rn_parser *p, rn_expr_kind kind, rn_expr **out) {
    *out = RN_NEW(p->lexer.arena, rn_expr, 1);
    if (!*out)
        return RN_OUT_OF_MEMORY;
    (*out)->kind = kind;
    (*out)->location = p->token.location;
    return RN_OK;
}

void rn_expr_append(rn_expr *parent, rn_expr *child) {
    if (parent->last)
        parent->last->next = child;
    else
        parent->first = child;
    parent->last = child;
    parent->count++;
}

/* Puts a new node above *expr, which becomes its first child. */
static rn_status wrap(rn_parser *p, rn_expr_kind kind, rn_expr **expr) {
    rn_expr *child = *expr;
    RN_TRY(rn_expr_new(p, kind, expr));
    (*expr)->location = child->location;
    rn_expr_append(*expr, child);
    return RN_OK;
}

static rn_status read_child(rn_parser *p, rn_reader *read, rn_expr *parent) {
    rn_expr *child = NULL;
    RN_TRY(read(p, &child));
    rn_expr_append(parent, child);
    return RN_OK;
}

/* Makes a node from one token, and consumes the token. */
static rn_status read_token(rn_parser *p, rn_expr_kind kind, rn_expr **out) {
    RN_TRY(rn_expr_new(p, kind, out));
    if (kind == RN_EXPR_LITERAL)
        (*out)->literal = p->token.literal;
    return rn_parser_advance(p);
}

/* Reads items that are separated by commas, up to `closer` or the end. A comma may follow the
 * last. */
static rn_status read_items(rn_parser *p, rn_reader *read, const char *closer, rn_expr *parent) {
    while (!rn_parser_at(p, closer) && p->token.kind != RN_TOKEN_END) {
        RN_TRY(read_child(p, read, parent));
        if (!rn_parser_at(p, ","))
            break;
        RN_TRY(rn_parser_advance(p));
    }
    return RN_OK;
}

static rn_status read_bracketed(rn_parser *p, rn_reader *read, const char *closer,
                                rn_expr *parent) {
    rn_location opened = p->token.location;
    RN_TRY(rn_parser_advance(p));
    RN_TRY(read_items(p, read, closer, parent));
    return rn_parser_close(p, closer, opened);
}

/* ---- Names and calls ---- */

rn_status rn_read_name(rn_parser *p, rn_expr **out) {
    if (p->token.kind != RN_TOKEN_NAME)
        return rn_unexpected(p, "a name");
    bool is_quoted = p->token.literal.kind == RN_TERM_STRING;
    char *bare = is_quoted ? NULL : RN_NEW(p->lexer.arena, char, p->token.length + 1);
    if (bare)
        memcpy(bare, p->token.text, (size_t)p->token.length);
    const char *name = is_quoted ? p->token.literal.string : bare;
    if (!name)
        return RN_OUT_OF_MEMORY;
    RN_TRY(read_token(p, RN_EXPR_NAME, out));
    (*out)->name = name;
    (*out)->is_quoted = is_quoted;
    return RN_OK;
}

/* TensorFlow's modules are dropped: tf.nn.relu is relu, and tf.random.normal is random_normal. */
static rn_status read_dotted_name(rn_parser *p, rn_expr **out) {
    RN_TRY(rn_read_name(p, out));
    rn_location start = (*out)->location;
    while (rn_parser_at(p, ".")) {
        const char *module = (*out)->name;
        if (rn_choice_index("np|numpy|jnp|torch", module) >= 0)
            return rn_syntax_error(p, start,
                                   "there is no module '%s'; ops have TensorFlow's names, with no "
                                   "module",
                                   module);
        if (rn_choice_index("tf|tensorflow|compat|v1|nn|math|linalg|bitwise|random", module) < 0)
            break;
        RN_TRY(rn_parser_advance(p));
        RN_TRY(rn_read_name(p, out));
        (*out)->location = start;
        if (strcmp(module, "random") == 0)
            (*out)->name = rn_arena_printf(p->lexer.arena, "random_%s", (*out)->name);
        if (!(*out)->name)
            return RN_OUT_OF_MEMORY;
    }
    return RN_OK;
}

static rn_status read_argument(rn_parser *p, rn_expr **out) {
    RN_TRY(rn_read_expression(p, out));
    if ((*out)->kind != RN_EXPR_NAME || !rn_parser_at(p, "="))
        return RN_OK;
    (*out)->kind = RN_EXPR_KEYWORD;
    RN_TRY(rn_parser_advance(p));
    return read_child(p, rn_read_expression, *out);
}

static rn_status check_keywords_come_last(const rn_parser *p, const rn_expr *call) {
    for (const rn_expr *item = call->first; item && item->next; item = item->next)
        if (item->kind == RN_EXPR_KEYWORD && item->next->kind != RN_EXPR_KEYWORD)
            return rn_syntax_error(p, item->next->location,
                                   "after '%s=', the rest must be written as name=value too",
                                   item->name);
    return RN_OK;
}

rn_status rn_read_arguments(rn_parser *p, rn_expr *call) {
    if (!rn_parser_at(p, "("))
        return rn_unexpected(p, "'('");
    call->kind = RN_EXPR_CALL;
    RN_TRY(read_bracketed(p, read_argument, ")", call));
    return check_keywords_come_last(p, call);
}

/* ---- Operands ---- */

static rn_status read_parentheses(rn_parser *p, rn_expr **out) {
    rn_location opened = p->token.location;
    RN_TRY(read_token(p, RN_EXPR_TUPLE, out));
    RN_TRY(read_items(p, rn_read_expression, ")", *out));
    if ((*out)->count == 1 && !rn_token_is(&p->previous, ","))
        *out = (*out)->first;
    return rn_parser_close(p, ")", opened);
}

/* Leaves the lexer just past the field's closing brace, where the string's text goes on. */
static rn_status read_field(rn_parser *p, rn_expr *format) {
    RN_TRY(read_child(p, rn_read_expression, format));
    if (rn_parser_at(p, ":"))
        return rn_lexer_format_width(&p->lexer, &format->last->width);
    return rn_parser_at(p, "}") ? RN_OK : rn_unexpected(p, "'}' to end the field of the f-string");
}

static rn_status read_format(rn_parser *p, rn_expr **out) {
    char quote = p->token.text[1];
    RN_TRY(rn_expr_new(p, RN_EXPR_FORMAT, out));
    for (;;) {
        RN_TRY(rn_lexer_format_text(&p->lexer, quote, &p->token));
        bool is_last = p->token.text[p->token.length - 1] == quote;
        rn_expr *text = NULL;
        RN_TRY(read_token(p, RN_EXPR_LITERAL, &text));
        rn_expr_append(*out, text);
        if (is_last)
            return RN_OK;
        RN_TRY(read_field(p, *out));
    }
}

static rn_status read_primary(rn_parser *p, rn_expr **out) {
    if (p->token.kind == RN_TOKEN_FORMAT)
        return read_format(p, out);
    if (p->token.kind == RN_TOKEN_LITERAL)
        return read_token(p, RN_EXPR_LITERAL, out);
    if (p->token.kind == RN_TOKEN_NAME) {
        RN_TRY(read_dotted_name(p, out));
        return rn_parser_at(p, "(") ? rn_read_arguments(p, *out) : RN_OK;
    }
    if (rn_parser_at(p, "("))
        return read_parentheses(p, out);
    if (!rn_parser_at(p, "["))
        return rn_unexpected(p, "a value");
    RN_TRY(rn_expr_new(p, RN_EXPR_LIST, out));
    return read_bracketed(p, rn_read_expression, "]", *out);
}

static rn_status read_bound(rn_parser *p, rn_expr **out) {
    bool left_out = rn_parser_at(p, ":") || rn_parser_at(p, ",") || rn_parser_at(p, "]");
    return left_out ? rn_expr_new(p, RN_EXPR_LITERAL, out) : rn_read_expression(p, out);
}

static rn_status read_subscript(rn_parser *p, rn_expr **out) {
    if (rn_parser_at(p, "..."))
        return read_token(p, RN_EXPR_ELLIPSIS, out);
    RN_TRY(rn_parser_at(p, ":") ? read_bound(p, out) : rn_read_expression(p, out));
    if (!rn_parser_at(p, ":"))
        return RN_OK;
    RN_TRY(wrap(p, RN_EXPR_SLICE, out));
    while ((*out)->count < 3) {
        rn_expr *bound = NULL;
        if (rn_parser_at(p, ":")) {
            RN_TRY(rn_parser_advance(p));
            RN_TRY(read_bound(p, &bound));
        } else {
            RN_TRY(rn_expr_new(p, RN_EXPR_LITERAL, &bound));
        }
        rn_expr_append(*out, bound);
    }
    return RN_OK;
}

static rn_status read_indexed(rn_parser *p, rn_expr **out) {
    RN_TRY(read_primary(p, out));
    int nesting = p->nesting;
    while (rn_parser_at(p, "[")) {
        RN_TRY(rn_parser_nest(p));
        RN_TRY(wrap(p, RN_EXPR_INDEX, out));
        (*out)->location = p->token.location;
        RN_TRY(read_bracketed(p, read_subscript, "]", *out));
        if ((*out)->count == 1)
            return rn_syntax_error(p, (*out)->location, "this index is empty");
    }
    p->nesting = nesting;
    return RN_OK;
}

/* ---- Operators ---- */

static rn_status read_operators(rn_parser *p, rn_precedence min_precedence, rn_expr **out);

/* Reads an operator and the operand on its right. */
static rn_status read_step(rn_parser *p, const rn_operator *operation, rn_expr **out) {
    RN_TRY(read_token(p, RN_EXPR_STEP, out));
    (*out)->operation = operation;
    /* Only ** groups from the right. */
    rn_precedence min_precedence =
        (rn_precedence)RN_MIN(operation->precedence + 1, RN_PRECEDENCE_POWER);
    rn_expr *operand = NULL;
    RN_TRY(read_operators(p, min_precedence, &operand));
    rn_expr_append(*out, operand);
    return RN_OK;
}

/* Precedence climbing: reads an operand, and then every operator that binds at least as tightly as
 * `min_precedence`. The right side of each takes the operators that bind more tightly still. */
static rn_status read_operators(rn_parser *p, rn_precedence min_precedence, rn_expr **out) {
    RN_TRY(rn_parser_nest(p));
    const rn_operator *operation = rn_operator_find(&p->token, true), *previous = NULL;
    RN_TRY(operation ? read_step(p, operation, out) : read_indexed(p, out));
    while ((operation = rn_operator_find(&p->token, false)) &&
           operation->precedence >= min_precedence) {
        if (!previous)
            RN_TRY(wrap(p, RN_EXPR_CHAIN, out));
        else if (previous->precedence == RN_PRECEDENCE_COMPARISON)
            return rn_syntax_error(p, p->token.location,
                                   "comparisons do not chain, and & and | bind more tightly than "
                                   "they do; write (a < b) & (b < c)");
        rn_expr *step = NULL;
        RN_TRY(read_step(p, operation, &step));
        rn_expr_append(*out, step);
        previous = operation;
    }
    p->nesting--;
    return RN_OK;
}

rn_status rn_read_expression(rn_parser *p, rn_expr **out) {
    return read_operators(p, RN_PRECEDENCE_COMPARISON, out);
}

rn_status rn_read_expressions(rn_parser *p, rn_expr **out) {
    RN_TRY(rn_read_expression(p, out));
    if (rn_parser_at(p, ","))
        RN_TRY(wrap(p, RN_EXPR_TUPLE, out));
    while (rn_parser_at(p, ",")) {
        RN_TRY(rn_parser_advance(p));
        RN_TRY(read_child(p, rn_read_expression, *out));
    }
    return RN_OK;
}

/* ---- Types ---- */

static rn_status read_dimension(rn_parser *p, rn_expr **out) {
    if (rn_parser_at(p, "..."))
        return read_token(p, RN_EXPR_ELLIPSIS, out);
    if (rn_parser_at(p, "?"))
        return read_token(p, RN_EXPR_LITERAL, out); /* the literal none */
    return rn_read_expression(p, out);
}

rn_status rn_read_type(rn_parser *p, rn_expr **out) {
    if (p->token.kind != RN_TOKEN_NAME)
        return rn_unexpected(p, "a type such as f32[n, 3]");
    RN_TRY(read_dotted_name(p, out));
    (*out)->kind = RN_EXPR_TYPE;
    return rn_parser_at(p, "[") ? read_bracketed(p, read_dimension, "]", *out) : RN_OK;
}

/* ---- Whole sources ---- */

static rn_status read_bare_arguments(rn_parser *p, rn_expr **out) {
    RN_TRY(rn_expr_new(p, RN_EXPR_CALL, out));
    RN_TRY(read_items(p, read_argument, ")", *out));
    return check_keywords_come_last(p, *out);
}

static rn_status read_all(const rn_source *source, rn_arena *arena, rn_reader *read,
                          rn_expr **out) {
    rn_parser p;
    RN_TRY(rn_parser_start(&p, source, arena));
    p.lexer.open_brackets++; /* there are no statements for a line break to end */
    if (p.token.kind == RN_TOKEN_NEWLINE)
        RN_TRY(rn_parser_advance(&p));
    RN_TRY(read(&p, out));
    return p.token.kind == RN_TOKEN_END ? RN_OK : rn_unexpected(&p, "nothing more");
}

rn_status rn_parse_expression(const rn_source *source, rn_arena *arena, rn_expr **out) {
    return read_all(source, arena, rn_read_expression, out);
}

rn_status rn_parse_arguments(const rn_source *source, rn_arena *arena, rn_expr **out) {
    return read_all(source, arena, read_bare_arguments, out);
}

rn_status rn_parse_type(const rn_source *source, rn_arena *arena, rn_expr **out) {
    return read_all(source, arena, rn_read_type, out);
}
