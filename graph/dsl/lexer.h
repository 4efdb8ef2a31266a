/* The lexer, which cuts source text into tokens.
 *
 * The line `y = relu(x @ w + b)` becomes these, of which the first row gives the kind:
 *
 *     NAME SYMBOL NAME SYMBOL NAME SYMBOL NAME SYMBOL NAME SYMBOL NEWLINE
 *     y    =      relu (      x    @      w    +      b    )
 *
 * A token points into the source, and knows its line and column for error messages. The parser
 * asks for one at a time. Keywords such as `input` are ordinary names here. */
#ifndef RN_GRAPH_DSL_LEXER_H
#define RN_GRAPH_DSL_LEXER_H

#include <string.h>

#include "graph/dsl/source.h"
#include "ops/term.h"

typedef enum rn_token_kind {
    RN_TOKEN_END,
    RN_TOKEN_NEWLINE,
    RN_TOKEN_NAME,
    RN_TOKEN_LITERAL, /* a number, a string, or a word such as true */
    RN_TOKEN_SYMBOL,
    RN_TOKEN_FORMAT /* the f and the quote that open an f-string */
} rn_token_kind;

typedef struct rn_token {
    rn_token_kind kind;
    rn_location location;
    const char *text; /* in the source */
    int length;
    rn_term literal; /* a literal's value, or a backquoted name as a string */
} rn_token;

/* Start a lexer with `at` on the source's text and `location` at 1:1. To look ahead, read from a
 * copy of it. */
typedef struct rn_lexer {
    const rn_source *source;
    rn_arena *arena; /* for strings */
    const char *at;
    rn_location location;
    int open_brackets; /* inside brackets, a line break counts as a space */
} rn_lexer;

rn_status rn_lexer_next(rn_lexer *lexer, rn_token *out);
/* Reads the text of an f-string as a string literal, through the { of a field or the closing
 * `quote`. The token's last character says which. */
rn_status rn_lexer_format_text(rn_lexer *lexer, char quote, rn_token *out);
/* Reads the rest of a field such as {i:02d}, after its colon. */
rn_status rn_lexer_format_width(rn_lexer *lexer, uint8_t *out);
/* Whether a name can be written without backquotes. */
bool rn_is_plain_name(const char *name);

static inline bool rn_token_is(const rn_token *token, const char *text) {
    return token->text[0] == text[0] && strncmp(token->text, text, (size_t)token->length) == 0 &&
           text[token->length] == '\0';
}

#endif
