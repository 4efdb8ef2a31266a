/* Steps through preprocessed C++, a token at a time. */
#ifndef RN_TESTS_DOUBLES_NVRTC_TOKENS_H
#define RN_TESTS_DOUBLES_NVRTC_TOKENS_H

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

typedef struct span {
    const char *start;
    int length;
} span;

static inline bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

/* Skips one word, quoted literal or other character. */
static inline const char *next_token(const char *at) {
    char first = *at++;
    while (is_word(first) && (is_word(*at) || (isdigit((unsigned char)first) && *at == '\'')))
        at++;
    if (first != '"' && first != '\'')
        return at;
    for (; *at && *at != first; at++)
        at += *at == '\\' && at[1];
    return at + (*at == first);
}

static inline bool is_token(const char *at, const char *word) {
    return strncmp(at, word, strlen(word)) == 0 && next_token(at) == at + strlen(word);
}

/* Skips white space, and the lines in which the preprocessor notes a position. */
static inline const char *skip_blanks(const char *at) {
    while (isspace((unsigned char)*at) || *at == '#')
        at += *at == '#' ? strcspn(at, "\n") : 1;
    return at;
}

/* Skips to just after the bracket that closes the next `open`. */
static inline const char *skip_brackets(const char *at, char open, char close) {
    for (int depth = 0; *at; at = next_token(at)) {
        depth += (*at == open) - (*at == close);
        if (*at == close && depth == 0)
            return at + 1;
    }
    return at;
}

#endif
