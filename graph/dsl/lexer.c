/* The lexer, which picks the kind of each token by its first character. lexer.h has an example. */
#include "graph/dsl/lexer.h"

#include <math.h>

#include "graph/graph.h"

#define lexer_fail(lexer, ...) \
    rn_source_fail((lexer)->source, (lexer)->location, RN_INVALID_ARGUMENT, __VA_ARGS__)

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool at_end(const rn_lexer *lexer) {
    return lexer->at == lexer->source->text + lexer->source->length;
}

static void advance(rn_lexer *lexer, size_t length) {
    for (const char *end = lexer->at + length; lexer->at < end;) {
        uint32_t code = 0;
        size_t size = rn_utf8_read(lexer->at, &code);
        lexer->at += RN_MAX(size, 1);
        if (code == '\n')
            lexer->location = (rn_location){lexer->location.line + 1, 1};
        else
            lexer->location.column++;
    }
}

/* ---- Space and names ---- */

/* This includes the Unicode spaces that come along when text is copied from a web page. */
static bool is_space(uint32_t code) {
    return code == ' ' || code == '\t' || code == '\f' || code == 0xa0 || code == 0x202f ||
           (code >= 0x2000 && code <= 0x200b) || code == 0x3000 || code == 0xfeff;
}

static void skip_space(rn_lexer *lexer) {
    for (;;) {
        uint32_t code = 0;
        size_t length = rn_utf8_read(lexer->at, &code);
        if (code == '#')
            length = strcspn(lexer->at, "\n");
        else if (code == '\\' && lexer->at[1] == '\n')
            length = 2;
        else if (!length || !(is_space(code) || (code == '\n' && lexer->open_brackets)))
            return;
        advance(lexer, length);
    }
}

/* Beyond ASCII, a name may hold anything outside Unicode's blocks of spaces, punctuation and
 * signs. */
static bool is_name_character(uint32_t code) {
    if (code < 0x80)
        return code == '_' || is_digit((char)code) ||
               ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
    return code >= 0xc0 && code != 0xd7 && code != 0xf7 && (code < 0x2000 || code > 0x303f) &&
           (code < 0xfe00 || code > 0xffff);
}

static size_t name_length(const char *text) {
    size_t length = 0;
    for (;;) {
        uint32_t code = 0;
        size_t size = rn_utf8_read(text + length, &code);
        if (!size || !is_name_character(code))
            return length;
        length += size;
    }
}

static const rn_term *word_literal(const rn_token *token) {
    static const struct {
        const char *word, *python;
        rn_term literal;
    } constants[] = {{"true", "True", {.kind = RN_TERM_FLAG, .number.i = 1}},
                     {"false", "False", {.kind = RN_TERM_FLAG}},
                     {"none", "None", {.kind = RN_TERM_NONE}},
                     {"inf", "Infinity", {.kind = RN_TERM_REAL, .number.f = INFINITY}},
                     {"nan", "NaN", {.kind = RN_TERM_REAL, .number.f = NAN}}};
    for (size_t i = 0; i < RN_COUNT(constants); i++)
        if (rn_token_is(token, constants[i].word) || rn_token_is(token, constants[i].python))
            return &constants[i].literal;
    return NULL;
}

bool rn_is_plain_name(const char *name) {
    size_t length = name_length(name);
    return length && !name[length] && !is_digit(*name) && strcmp(name, "_") != 0 &&
           !word_literal(&(rn_token){.text = name, .length = (int)length});
}

static rn_status check_name_length(const rn_lexer *lexer, size_t length) {
    if (length <= RN_MAX_NAME)
        return RN_OK;
    return rn_source_fail(lexer->source, lexer->location, RN_LIMIT_EXCEEDED,
                          "this name passes the limit of %d bytes", RN_MAX_NAME);
}

static rn_status read_word(rn_lexer *lexer, size_t length, rn_token *token) {
    RN_TRY(check_name_length(lexer, length));
    token->length = (int)length;
    const rn_term *literal = word_literal(token);
    token->kind = literal ? RN_TOKEN_LITERAL : RN_TOKEN_NAME;
    if (literal)
        token->literal = *literal;
    return RN_OK;
}

/* ---- Numbers and strings ---- */

static bool parse_hexadecimal(const char *digits, size_t length, uint64_t *out) {
    static const char alphabet[] = "0123456789abcdef";
    *out = 0;
    for (size_t i = 0; i < length; i++) {
        const char *digit = strchr(alphabet, digits[i] | 0x20);
        if (!digit || *out >> 60)
            return false;
        *out = *out << 4 | (uint64_t)(digit - alphabet);
    }
    return length > 0;
}

/* An integer that is too large for 64 bits is read as a real. */
static bool parse_number(const char *text, size_t length, rn_term *out) {
    uint64_t integer = 0;
    bool hexadecimal = length > 1 && text[0] == '0' && (text[1] | 0x20) == 'x';
    if (hexadecimal ? parse_hexadecimal(text + 2, length - 2, &integer)
                    : rn_parse_unsigned(text, length, &integer)) {
        *out = (rn_term){.kind = integer > INT64_MAX ? RN_TERM_BIG_INT : RN_TERM_INT,
                         .number.u = integer};
        return true;
    }
    *out = RN_REAL(0);
    return !hexadecimal && rn_parse_number(text, length, &out->number.f);
}

/* A number takes in any letters that follow it, so that "2x" is reported as one bad number. */
static size_t number_length(const char *text) {
    size_t length = name_length(text);
    if (text[length] == '.')
        length += 1 + name_length(text + length + 1);
    bool signed_exponent = (text[length - 1] | 0x20) == 'e' && (text[1] | 0x20) != 'x' &&
                           (text[length] == '+' || text[length] == '-');
    return signed_exponent ? length + 1 + name_length(text + length + 1) : length;
}

static rn_status read_number(rn_lexer *lexer, rn_token *token) {
    const char *text = lexer->at;
    size_t length = number_length(text);
    token->kind = RN_TOKEN_LITERAL;
    token->length = (int)length;
    if (memchr(text, '_', length)) {
        char *digits = RN_NEW(lexer->arena, char, length);
        if (!digits)
            return RN_OUT_OF_MEMORY;
        length = 0;
        for (int i = 0; i < token->length; i++)
            if (text[i] != '_')
                digits[length++] = text[i];
        text = digits;
    }
    if (parse_number(text, length, &token->literal))
        return RN_OK;
    return lexer_fail(lexer, "'%.*s' is not a number", RN_MIN(token->length, 60), lexer->at);
}

/* A backslash escapes only a quote or a backslash, so that Windows paths need no care. */
static bool is_escape(const char *text) {
    return text[0] == '\\' && text[1] && strchr("\\'\"", text[1]);
}

/* Makes the token a string of the text from `start` to `end`. It takes in the character at `end`.
 */
static rn_status unescape(rn_lexer *lexer, const char *start, const char *end,
                          bool (*escapes)(const char *), rn_token *token) {
    char *string = RN_NEW(lexer->arena, char, end - start + 1);
    if (!string)
        return RN_OUT_OF_MEMORY;
    token->kind = RN_TOKEN_LITERAL;
    token->length = (int)(end + 1 - token->text);
    token->literal = RN_STRING(string);
    for (const char *c = start; c < end; c++) {
        if (escapes(c))
            c++;
        *string++ = *c;
    }
    return RN_OK;
}

static rn_status read_string(rn_lexer *lexer, rn_token *token) {
    const char *start = lexer->at, *end = start + 1;
    if (start[1] == *start && start[2] == *start)
        return lexer_fail(lexer, "there are no triple-quoted strings; a comment starts with #");
    for (; *end != *start; end += is_escape(end) ? 2 : 1)
        if (!*end || *end == '\n')
            return lexer_fail(lexer, "this string has no closing %c", *start);
    return unescape(lexer, start + 1, end, is_escape, token);
}

/* In an f-string, a brace that stands for itself is doubled. */
static bool is_format_escape(const char *text) {
    return is_escape(text) || ((*text == '{' || *text == '}') && text[1] == *text);
}

rn_status rn_lexer_format_text(rn_lexer *lexer, char quote, rn_token *out) {
    const char *end = lexer->at;
    while (is_format_escape(end) || (*end != quote && !strchr("{}\n", *end)))
        end += is_format_escape(end) ? 2 : 1;
    if (*end == '}')
        return lexer_fail(lexer, "in an f-string, a brace is written twice: }}");
    if (*end != quote && *end != '{')
        return lexer_fail(lexer, "this string has no closing %c", quote);
    *out = (rn_token){.location = lexer->location, .text = lexer->at};
    RN_TRY(unescape(lexer, lexer->at, end, is_format_escape, out));
    advance(lexer, (size_t)out->length);
    return RN_OK;
}

rn_status rn_lexer_format_width(rn_lexer *lexer, uint8_t *out) {
    const char *at = lexer->at;
    size_t digits = strspn(at, "0123456789"), length = digits + (at[digits] == 'd');
    uint64_t width = 0;
    if (*at != '0' || digits > 3 || at[length] != '}' || !rn_parse_unsigned(at, digits, &width))
        return lexer_fail(lexer, "the only format pads an integer with zeros, as in {i:03}");
    *out = (uint8_t)width;
    advance(lexer, length + 1);
    return RN_OK;
}

/* In a name between backquotes, a backslash and two hexadecimal digits stand for any byte. */
static rn_status read_quoted_name(rn_lexer *lexer, rn_token *token) {
    const char *start = lexer->at + 1, *end = start + strcspn(start, "`\n");
    if (*end != '`' || end == start)
        return lexer_fail(lexer, "expected a name and a closing `");
    char *name = RN_NEW(lexer->arena, char, end - start + 1);
    if (!name)
        return RN_OUT_OF_MEMORY;
    size_t length = 0;
    for (const char *c = start; c < end; c++) {
        uint64_t byte = (unsigned char)*c;
        if (*c == '\\' && (end - c < 3 || !parse_hexadecimal(c + 1, 2, &byte) || !byte))
            return lexer_fail(lexer, "in a name, \\ starts a byte's code: \\5c is a backslash");
        if (*c == '\\')
            c += 2;
        name[length++] = (char)byte;
    }
    RN_TRY(check_name_length(lexer, length));
    token->kind = RN_TOKEN_NAME;
    token->length = (int)(end + 1 - lexer->at);
    token->literal = RN_STRING(name);
    return RN_OK;
}

/* ---- Symbols ---- */

static rn_status refuse_character(const rn_lexer *lexer) {
    static const struct {
        uint32_t first, last;
        const char *what, *plain;
    } lookalikes[] = {{0x2018, 0x201f, "a curly quote", "a straight \""},
                      {0x2010, 0x2015, "a dash", "a plain -"},
                      {0x2212, 0x2212, "a typeset minus", "a plain -"},
                      {0x2026, 0x2026, "an ellipsis", "three dots"},
                      {0xd7, 0xd7, "a multiplication sign", "* or @"}};
    uint32_t code = 0;
    if (!rn_utf8_read(lexer->at, &code))
        return lexer_fail(lexer, "the byte 0x%02X is not UTF-8; save the file as UTF-8", code);
    for (size_t i = 0; i < RN_COUNT(lookalikes); i++)
        if (code >= lookalikes[i].first && code <= lookalikes[i].last)
            return lexer_fail(lexer, "this is %s; write %s", lookalikes[i].what,
                              lookalikes[i].plain);
    if (code > ' ' && code < 0x7f)
        return lexer_fail(lexer, "unexpected '%c'", (char)code);
    return lexer_fail(lexer, "unexpected character U+%04X", code);
}

static rn_status read_symbol(rn_lexer *lexer, rn_token *token) {
    /* The symbols from "&&" on are not in the language. They are tokens so that the parser can say
     * what to write instead. */
    static const char *const long_symbols[] = {
        "...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=",
        "&&",  "||", "+=", "-=", "*=", "/=", "/*", "->"};
    char first = *lexer->at;
    if (!first || !strchr("()[]{},:;=+-*/%@&|^~<>?.!", first))
        return refuse_character(lexer);
    token->kind = RN_TOKEN_SYMBOL;
    token->length = 1;
    for (size_t i = 0; i < RN_COUNT(long_symbols); i++) {
        const char *symbol = long_symbols[i];
        if (first == *symbol && strncmp(lexer->at, symbol, strlen(symbol)) == 0)
            token->length = (int)strlen(symbol);
    }
    if (first == '(' || first == '[')
        lexer->open_brackets++;
    if ((first == ')' || first == ']') && lexer->open_brackets)
        lexer->open_brackets--;
    return RN_OK;
}

static rn_status read_token(rn_lexer *lexer, rn_token *token) {
    const char *at = lexer->at;
    if (at_end(lexer))
        return RN_OK;
    if (*at == '\n') {
        token->kind = RN_TOKEN_NEWLINE;
        token->length = 1;
        return RN_OK;
    }
    if (is_digit(*at) || (*at == '.' && is_digit(at[1])))
        return read_number(lexer, token);
    if (*at == '"' || *at == '\'')
        return read_string(lexer, token);
    if (*at == 'f' && (at[1] == '"' || at[1] == '\'')) {
        token->kind = RN_TOKEN_FORMAT;
        token->length = 2;
        return RN_OK;
    }
    if (*at == '`')
        return read_quoted_name(lexer, token);
    size_t length = name_length(at);
    return length ? read_word(lexer, length, token) : read_symbol(lexer, token);
}

rn_status rn_lexer_next(rn_lexer *lexer, rn_token *out) {
    skip_space(lexer);
    *out = (rn_token){.kind = RN_TOKEN_END, .location = lexer->location, .text = lexer->at};
    RN_TRY(read_token(lexer, out));
    advance(lexer, (size_t)out->length);
    return RN_OK;
}
