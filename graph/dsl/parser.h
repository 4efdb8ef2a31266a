/* The parser, which turns tokens into a syntax tree by recursive descent.
 *
 * The line `y = relu(x @ w + b)` becomes one statement:
 *
 *     BIND y
 *       CALL relu
 *         CHAIN
 *           NAME x
 *           STEP @   NAME w
 *           STEP +   NAME b
 *
 * Operators are read by precedence climbing. A chain applies its steps from left to right, so this
 * one is (x @ w) + b. In `b + x @ w`, the step `+` would hold a chain of its own for `x @ w`, which
 * binds more tightly. The parser knows no ops and no shapes; those are for the evaluator. */
#ifndef RN_GRAPH_DSL_PARSER_H
#define RN_GRAPH_DSL_PARSER_H

#include "graph/dsl/syntax.h"

typedef struct rn_parser {
    rn_lexer lexer;
    rn_token token, previous;
    int nesting;
    const rn_statement *def; /* the def that is being read, or NULL */
    bool returned;           /* whether every way through it so far has had a return */
} rn_parser;

#define rn_syntax_error(p, location, ...) \
    rn_source_fail((p)->lexer.source, location, RN_INVALID_ARGUMENT, __VA_ARGS__)

/* ---- Tokens: parser.c ---- */

rn_status rn_parser_start(rn_parser *p, const rn_source *source, rn_arena *arena);
rn_status rn_parser_advance(rn_parser *p);
/* Gives the token after the current one. */
rn_status rn_parser_peek(const rn_parser *p, rn_token *out);
/* Consumes that symbol, or fails. */
rn_status rn_parser_expect(rn_parser *p, const char *symbol);
/* Consumes the symbol that closes the bracket at `opened`, or fails. */
rn_status rn_parser_close(rn_parser *p, const char *symbol, rn_location opened);
/* Counts one more level of nesting, which bounds the recursion. The caller decrements `nesting`. */
rn_status rn_parser_nest(rn_parser *p);
/* What to write in place of a keyword or a symbol of another language, or NULL. */
const char *rn_foreign_syntax_hint(const rn_token *token);
/* Sets the error for an unexpected token, with a hint if it is the syntax of another language. */
void rn_parser_set_error(const rn_parser *p, const char *expected);
#define rn_unexpected(p, expected) (rn_parser_set_error(p, expected), RN_INVALID_ARGUMENT)

static inline bool rn_parser_at(const rn_parser *p, const char *text) {
    return rn_token_is(&p->token, text);
}

/* ---- Expressions: parse_expression.c ---- */

typedef rn_status rn_reader(rn_parser *p, rn_expr **out);

/* Makes a node that is located at the current token. */
rn_status rn_expr_new(rn_parser *p, rn_expr_kind kind, rn_expr **out);
void rn_expr_append(rn_expr *parent, rn_expr *child);

rn_reader rn_read_name, rn_read_expression, rn_read_type;
/* Reads an expression, or a TUPLE of several with commas between them. */
rn_reader rn_read_expressions;
/* Reads from an opening parenthesis into the children of `call`. */
rn_status rn_read_arguments(rn_parser *p, rn_expr *call);

/* ---- numbering.c ---- */

/* Where several statements in `for` and `if` blocks bind one name, their values need different
 * names in the graph. This gives each its ordinal in the text, so that a name, and with it a
 * checkpoint's key, does not depend on which other blocks ran or how often. The branches of one
 * `if` share their ordinals. */
rn_status rn_number_bindings(rn_statement *statements);

#endif
