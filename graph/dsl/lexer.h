/* Cuts source text into tokens. */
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
    RN_TOKEN_SYMBOL
} rn_token_kind;

typedef struct rn_token {
    rn_token_kind kind;
    rn_location location;
    const char *text; /* in the source */
    int length;
    rn_term literal; /* for a name between backquotes, a string */
} rn_token;

/* Start it with `at` on the source's text and `place` at 1:1. A copy reads ahead on its own. */
typedef struct rn_lexer {
    const rn_source *source;
    rn_arena *arena; /* for strings */
    const char *at;
    rn_location location;
    int open_brackets; /* within which a line break is only space */
} rn_lexer;

rn_status rn_lexer_next(rn_lexer *lexer, rn_token *out);
/* Whether it can be written without backquotes. */
bool rn_is_plain_name(const char *name);

static inline bool rn_token_is(const rn_token *token, const char *text) {
    return token->text[0] == text[0] && strncmp(token->text, text, (size_t)token->length) == 0 &&
           text[token->length] == '\0';
}

#endif
