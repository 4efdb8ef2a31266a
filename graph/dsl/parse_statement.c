/* Reads statements. Their keywords are not reserved, so `output = x` and `input=x` work. */
#include "graph/dsl/parser.h"

typedef rn_status statement_reader(rn_parser *p, rn_statement *statement);

static rn_status read_statements(rn_parser *p, rn_statement **out);

static bool at_separator(const rn_parser *p) {
    return p->token.kind == RN_TOKEN_NEWLINE || rn_parser_at(p, ";");
}

static bool at_end_of_block(const rn_parser *p) {
    return p->token.kind == RN_TOKEN_END || rn_parser_at(p, "}");
}

static rn_status read_block(rn_parser *p, rn_statement **out) {
    while (p->token.kind == RN_TOKEN_NEWLINE)
        RN_TRY(rn_parser_advance(p));
    rn_location opened = p->token.location;
    RN_TRY(rn_parser_nest(p));
    RN_TRY(rn_parser_expect(p, "{"));
    RN_TRY(read_statements(p, out));
    p->nesting--;
    return rn_parser_close(p, "}", opened);
}

static rn_status read_names(rn_parser *p, bool several, rn_statement *statement) {
    RN_TRY(rn_expr_new(p, RN_EXPR_TUPLE, &statement->names));
    for (;;) {
        rn_expr *name = NULL;
        RN_TRY(rn_read_name(p, &name));
        rn_expr_append(statement->names, name);
        if (!several || !rn_parser_at(p, ","))
            return RN_OK;
        RN_TRY(rn_parser_advance(p));
        if (rn_parser_at(p, "="))
            return RN_OK;
    }
}

static rn_status refuse_in_def(const rn_parser *p, const char *keyword) {
    if (!p->def)
        return RN_OK;
    return rn_syntax_error(p, p->previous.location, "'%s' cannot stand inside a def", keyword);
}

static rn_status read_input(rn_parser *p, rn_statement *statement) {
    RN_TRY(refuse_in_def(p, "input"));
    RN_TRY(read_names(p, true, statement));
    if (!rn_parser_at(p, ":"))
        return rn_unexpected(p, "':' and a type such as f32[n, 3]");
    RN_TRY(rn_parser_advance(p));
    return rn_read_type(p, &statement->value);
}

/* Reads a `var` or a `const`. */
static rn_status read_declaration(rn_parser *p, rn_statement *statement) {
    RN_TRY(read_names(p, false, statement));
    if (!rn_parser_at(p, "="))
        return rn_unexpected(p, statement->kind == RN_STATEMENT_VAR
                                    ? "'=' and an initial value such as zeros([3])"
                                    : "'='");
    RN_TRY(rn_parser_advance(p));
    return rn_read_expression(p, &statement->value);
}

static rn_status read_with(rn_parser *p, rn_statement *statement) {
    RN_TRY(rn_read_expression(p, &statement->value));
    return read_block(p, &statement->body);
}

static rn_status check_parameters(const rn_parser *p, const rn_expr *header) {
    enum { MAX_PARAMETERS = 255 };
    if (header->count > MAX_PARAMETERS)
        return rn_source_fail(p->lexer.source, header->location, RN_LIMIT_EXCEEDED,
                              "this def passes the limit of %d parameters", MAX_PARAMETERS);
    for (const rn_expr *item = header->first; item; item = item->next) {
        if (item->kind != RN_EXPR_NAME && item->kind != RN_EXPR_KEYWORD)
            return rn_syntax_error(p, item->location, "a parameter is a name, or name=default");
        for (const rn_expr *earlier = header->first; earlier != item; earlier = earlier->next)
            if (strcmp(earlier->name, item->name) == 0)
                return rn_syntax_error(p, item->location, "two parameters are named '%s'",
                                       item->name);
    }
    return RN_OK;
}

static rn_status read_def(rn_parser *p, rn_statement *statement) {
    RN_TRY(rn_read_name(p, &statement->value));
    RN_TRY(rn_read_arguments(p, statement->value));
    RN_TRY(check_parameters(p, statement->value));
    const rn_statement *outer = p->def;
    p->def = statement;
    RN_TRY(read_block(p, &statement->body));
    if (!p->returned)
        return rn_syntax_error(p, statement->value->location,
                               "the def '%s' has no 'return' at its end", statement->value->name);
    p->def = outer;
    p->returned = false;
    return RN_OK;
}

static rn_status read_return(rn_parser *p, rn_statement *statement) {
    if (!p->def)
        return rn_syntax_error(p, statement->location,
                               "'return' stands only inside a def; a graph lists its results after "
                               "'output'");
    p->returned = true;
    return rn_read_expressions(p, &statement->value);
}

static rn_status read_output(rn_parser *p, rn_statement *statement) {
    RN_TRY(refuse_in_def(p, "output"));
    return rn_read_expressions(p, &statement->value);
}

static rn_status read_import(rn_parser *p, rn_statement *statement) {
    RN_TRY(refuse_in_def(p, "import"));
    if (p->token.kind == RN_TOKEN_NAME)
        return rn_syntax_error(p, statement->location,
                               "every op is built in; 'import' takes the path of a file in quotes, "
                               "as in: import \"layers.rnl\"");
    return rn_read_expression(p, &statement->value);
}

/* Someone who writes Python's colon may also expect the block to work on a run's tensors. */
static rn_status refuse_colon(const rn_parser *p, const char *for_runs) {
    if (!rn_parser_at(p, ":"))
        return RN_OK;
    return rn_syntax_error(p, p->token.location,
                           "a block goes between { and }, not after a colon; it is expanded at "
                           "load, and for each run there is %s",
                           for_runs);
}

static rn_status read_for(rn_parser *p, rn_statement *statement) {
    rn_expr *items = NULL;
    RN_TRY(rn_expr_new(p, RN_EXPR_TUPLE, &statement->value));
    RN_TRY(read_names(p, true, statement));
    rn_expr_append(statement->value, statement->names);
    statement->names = NULL;
    RN_TRY(rn_parser_expect(p, "in"));
    RN_TRY(rn_read_expressions(p, &items));
    rn_expr_append(statement->value, items);
    RN_TRY(refuse_colon(p, "while_loop(cond, body, [variables])"));
    RN_TRY(read_block(p, &statement->body));
    p->returned = false; /* there may be no pass */
    return RN_OK;
}

/* A keyword is a name where it is being bound. */
static rn_status at_keyword(const rn_parser *p, const char *keyword, bool *out) {
    *out = rn_parser_at(p, keyword);
    if (!*out)
        return RN_OK;
    rn_token next;
    RN_TRY(rn_parser_peek(p, &next));
    *out = !rn_token_is(&next, "=") && !rn_token_is(&next, ",");
    return RN_OK;
}

static statement_reader read_if;

/* An `elif` or an `else if` is an `else` that holds one `if`. */
static rn_status read_else(rn_parser *p, rn_statement **out) {
    bool is_else = false, is_elif = false;
    RN_TRY(at_keyword(p, "else", &is_else));
    RN_TRY(at_keyword(p, "elif", &is_elif));
    if (is_else)
        RN_TRY(rn_parser_advance(p));
    if (!is_elif && !(is_else && rn_parser_at(p, "if")))
        return is_else ? read_block(p, out) : RN_OK;
    *out = RN_NEW(p->lexer.arena, rn_statement, 1);
    if (!*out)
        return RN_OUT_OF_MEMORY;
    **out = (rn_statement){.kind = RN_STATEMENT_IF, .location = p->token.location};
    RN_TRY(rn_parser_nest(p));
    RN_TRY(rn_parser_advance(p));
    RN_TRY(read_if(p, *out));
    p->nesting--;
    return RN_OK;
}

static rn_status read_if(rn_parser *p, rn_statement *statement) {
    RN_TRY(rn_read_expression(p, &statement->value));
    RN_TRY(refuse_colon(p, "cond(pred, f, g)"));
    RN_TRY(read_block(p, &statement->body));
    bool first_returned = p->returned;
    p->returned = false;
    while (p->token.kind == RN_TOKEN_NEWLINE)
        RN_TRY(rn_parser_advance(p));
    RN_TRY(read_else(p, &statement->otherwise));
    p->returned &= first_returned;
    return RN_OK;
}

static const struct {
    const char *keyword;
    rn_statement_kind kind;
    statement_reader *read;
} keywords[] = {{"input", RN_STATEMENT_INPUT, read_input},
                {"var", RN_STATEMENT_VAR, read_declaration},
                {"with", RN_STATEMENT_WITH, read_with},
                {"def", RN_STATEMENT_DEF, read_def},
                {"return", RN_STATEMENT_RETURN, read_return},
                {"output", RN_STATEMENT_OUTPUT, read_output},
                {"const", RN_STATEMENT_CONST, read_declaration},
                {"for", RN_STATEMENT_FOR, read_for},
                {"if", RN_STATEMENT_IF, read_if},
                {"import", RN_STATEMENT_IMPORT, read_import}};

/* The error for a statement that starts with a name but binds nothing. It guesses what was
 * meant. */
static rn_status refuse_binding(const rn_parser *p, const rn_expr *name) {
    if (rn_foreign_syntax_hint(&p->previous))
        return rn_unexpected(p, "'='");
    rn_guess guess = {.typo = name->name};
    for (size_t i = 0; i < RN_COUNT(keywords); i++)
        rn_guess_offer(&guess, keywords[i].keyword);
    if (guess.best && p->token.kind == RN_TOKEN_NAME)
        return rn_syntax_error(p, name->location, "unknown statement '%s'%s", name->name,
                               rn_guess_hint(&guess).text);
    if (rn_parser_at(p, ":"))
        return rn_syntax_error(p, name->location, "only an input has a type: input %s: f32[n, 3]",
                               name->name);
    if (rn_parser_at(p, "["))
        return rn_syntax_error(p, p->token.location,
                               "part of a tensor cannot be assigned to; make a new one with where "
                               "or concat");
    return rn_unexpected(p, rn_parser_at(p, "(") ? "'=', since every result needs a name" : "'='");
}

static rn_status read_binding(rn_parser *p, rn_statement *statement) {
    if (p->token.kind != RN_TOKEN_NAME)
        return rn_unexpected(p, "a statement");
    RN_TRY(read_names(p, true, statement));
    if (!rn_parser_at(p, "="))
        return refuse_binding(p, statement->names->last);
    bool unpacks = statement->names->count > 1 || rn_token_is(&p->previous, ",");
    statement->kind = unpacks ? RN_STATEMENT_UNPACK : RN_STATEMENT_BIND;
    RN_TRY(rn_parser_advance(p));
    return rn_read_expressions(p, &statement->value);
}

static rn_status find_reader(rn_parser *p, rn_statement *statement, statement_reader **out) {
    *out = read_binding;
    for (size_t i = 0; i < RN_COUNT(keywords); i++) {
        bool found = false;
        RN_TRY(at_keyword(p, keywords[i].keyword, &found));
        if (!found)
            continue;
        statement->kind = keywords[i].kind;
        *out = keywords[i].read;
        return rn_parser_advance(p);
    }
    return RN_OK;
}

static rn_status read_statements(rn_parser *p, rn_statement **out) {
    for (*out = NULL;; out = &(*out)->next) {
        while (at_separator(p))
            RN_TRY(rn_parser_advance(p));
        if (at_end_of_block(p))
            return RN_OK;
        if (p->returned)
            return rn_syntax_error(p, p->token.location, "expected '}' after the 'return' of '%s'",
                                   p->def->value->name);
        *out = RN_NEW(p->lexer.arena, rn_statement, 1);
        if (!*out)
            return RN_OUT_OF_MEMORY;
        (*out)->location = p->token.location;
        statement_reader *read = NULL;
        RN_TRY(find_reader(p, *out, &read));
        RN_TRY(read(p, *out));
        if (!at_separator(p) && !at_end_of_block(p) && !rn_token_is(&p->previous, "}") &&
            (*out)->kind != RN_STATEMENT_IF)
            return rn_unexpected(p, "the end of the statement");
    }
}

rn_status rn_parse_program(const rn_source *source, rn_arena *arena, rn_statement **out) {
    rn_parser p;
    RN_TRY(rn_parser_start(&p, source, arena));
    RN_TRY(read_statements(&p, out));
    if (p.token.kind == RN_TOKEN_END)
        return rn_number_bindings(*out);
    return rn_syntax_error(&p, p.token.location, "this '}' closes nothing");
}
