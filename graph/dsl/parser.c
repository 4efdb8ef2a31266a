/* Consuming tokens, and the messages for syntax errors. parser.h has an example. */
#include "graph/dsl/parser.h"

enum { MAX_NESTING = 200 };

rn_status rn_parser_start(rn_parser *p, const rn_source *source, rn_arena *arena) {
    *p = (rn_parser){
        .lexer = {.source = source, .arena = arena, .at = source->text, .location = {1, 1}},
        .token = {.text = ""}};
    return rn_parser_advance(p);
}

rn_status rn_parser_advance(rn_parser *p) {
    p->previous = p->token;
    return rn_lexer_next(&p->lexer, &p->token);
}

rn_status rn_parser_peek(const rn_parser *p, rn_token *out) {
    rn_lexer ahead = p->lexer;
    return rn_lexer_next(&ahead, out);
}

rn_status rn_parser_expect(rn_parser *p, const char *symbol) {
    if (rn_parser_at(p, symbol))
        return rn_parser_advance(p);
    return rn_unexpected(p, rn_label_printf("'%s'", symbol).text);
}

rn_status rn_parser_close(rn_parser *p, const char *symbol, rn_location opened) {
    if (rn_parser_at(p, symbol))
        return rn_parser_advance(p);
    if (p->token.kind == RN_TOKEN_END)
        return rn_syntax_error(p, opened, "this bracket has no closing '%s'", symbol);
    rn_label expected = rn_label_printf("',' or '%s'", symbol);
    if (opened.line != p->token.location.line)
        rn_label_append(&expected, " to close the bracket on line %u", opened.line);
    return rn_unexpected(p, expected.text);
}

rn_status rn_parser_nest(rn_parser *p) {
    if (++p->nesting <= MAX_NESTING)
        return RN_OK;
    return rn_source_fail(p->lexer.source, p->token.location, RN_LIMIT_EXCEEDED,
                          "the nesting here passes the limit of %d levels", MAX_NESTING);
}

const char *rn_foreign_syntax_hint(const rn_token *token) {
    static const struct {
        const char *words, *hint;
    } mistakes[] = {
        {"from", "a file's defs and consts come from: import \"layers.rnl\""},
        {"while", "a loop is written: while_loop(cond, body, [variables]), with two defs"},
        {"break continue", "a 'for' runs all of its passes; put the rest of its body in an 'if'"},
        {"else elif",
         "it follows the closing brace of an 'if'; to choose in each run, write cond(pred, f, g)"},
        {"if ?",
         "to choose between values, write where(condition, a, b); between defs, cond(pred, f, g)"},
        {"lambda function fn class", "a function is written: def name(x) { return ... }"},
        {"print", "to see a value, fetch it, or use the result of y = print(x)"},
        {"let", "write just: name = expression"},
        {"and &&", "write & for 'and', with parentheses around comparisons"},
        {"or ||", "write | for 'or', with parentheses around comparisons"},
        {"not !", "write ~ for 'not'"},
        {"+= -= *= /=", "a name is bound once, or again by h = h + x inside 'for' or 'if'; to "
                        "change a variable, use assign or assign_add"},
        {"// /*", "a comment starts with #"},
        {"->", "a def does not declare its result's type"},
        {".", "tensors have no attributes: write shape(x), transpose(x) and so on"}};
    for (size_t i = 0; token->length && i < RN_COUNT(mistakes); i++) {
        for (const char *word = mistakes[i].words; *word; word += strspn(word, " ")) {
            size_t length = strcspn(word, " ");
            if (length == (size_t)token->length && memcmp(word, token->text, length) == 0)
                return mistakes[i].hint;
            word += length;
        }
    }
    return NULL;
}

static rn_label describe(const rn_token *token) {
    if (token->kind == RN_TOKEN_END)
        return (rn_label){"the end of the text"};
    if (token->kind == RN_TOKEN_NEWLINE)
        return (rn_label){"the end of the line"};
    if (token->kind == RN_TOKEN_FORMAT ||
        (token->kind == RN_TOKEN_LITERAL && token->literal.kind == RN_TERM_STRING))
        return (rn_label){"a string"};
    return rn_label_printf("'%.*s'", token->length, token->text);
}

void rn_parser_set_error(const rn_parser *p, const char *expected) {
    /* A word such as 'while' is taken for a name, so the trouble shows one token later. */
    const char *hint =
        p->previous.kind == RN_TOKEN_NAME ? rn_foreign_syntax_hint(&p->previous) : NULL;
    if (hint) {
        rn_set_error("unexpected %s; %s", describe(&p->previous).text, hint);
        rn_source_locate_error(p->lexer.source, p->previous.location);
        return;
    }
    hint = rn_foreign_syntax_hint(&p->token);
    if (rn_parser_at(p, ":") && strcmp(expected, "'{'") == 0)
        hint = "a block goes between { and }, not after a colon";
    rn_set_error("expected %s, found %s%s%s", expected, describe(&p->token).text, hint ? "; " : "",
                 hint ? hint : "");
    rn_source_locate_error(p->lexer.source, p->token.location);
}
