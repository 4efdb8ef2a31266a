/* Turns protobuf's text format into its wire format by recursive descent, so that the importer
 * reads only the one. A length is written as a varint of fixed width, and filled in afterwards. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/graphdef/text/schema.h"
#include "tensor/files/protobuf.h"
#include "tensor/half.h"

enum { MAX_DEPTH = 100 /* as in protobuf's own parsers */, LENGTH_SIZE = 5 };

typedef struct parser {
    const char *start, *at, *end;
    rn_text out;
    int depth;
} parser;

static const rn_tf_text_field skipped_field = {"", 0, RN_TF_TEXT_SKIPPED, NULL};
static const rn_tf_text_field skipped_message[] = {{NULL, 1, RN_TF_TEXT_SKIPPED, NULL}};

/* ---- Tokens ---- */

static bool is_among(char c, const char *choices) {
    return c && strchr(choices, c);
}

/* Skips blanks and comments, and gives the next character, or NUL at the end. */
static char peek(parser *p) {
    for (bool in_comment = false; p->at < p->end; p->at++) {
        in_comment = *p->at == '#' || (in_comment && *p->at != '\n' && *p->at != '\r');
        if (!in_comment && *p->at != ' ' && !is_among(*p->at, "\n\t\r\f\v"))
            return *p->at;
    }
    return '\0';
}

static bool accept(parser *p, char wanted) {
    bool is_next = peek(p) == wanted;
    p->at += is_next;
    return is_next;
}

/* A name or a number. An extension's name keeps its brackets. It is empty if there is none, or if
 * it is too long. */
static rn_label read_word(parser *p) {
    bool is_extension = peek(p) == '[';
    rn_label word;
    size_t length = 0;
    for (; p->at < p->end && length < sizeof word.text; p->at++) {
        char c = *p->at;
        bool is_alphanumeric = (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
        if (!is_alphanumeric && !is_among(c, is_extension ? "_.[/]" : "_.+-"))
            break;
        word.text[length++] = c;
    }
    word.text[length < sizeof word.text ? length : 0] = '\0';
    return word;
}

static rn_status expected(parser *p, const char *what) {
    return rn_fail(RN_BAD_FILE, "expected %s%s", what, p->at < p->end ? "" : ", but the file ends");
}

/* ---- The wire format ---- */

static void put_bytes(parser *p, uint64_t bits, size_t size) {
    char bytes[8];
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(bits >> 8 * i);
    rn_text_append(&p->out, bytes, size);
}

static void put_varint(parser *p, uint64_t number) {
    for (; number >> 7; number >>= 7)
        put_bytes(p, number | 0x80, 1);
    put_bytes(p, number, 1);
}

static void put_tag(parser *p, const rn_tf_text_field *field, rn_wire_type type) {
    put_varint(p, (uint64_t)field->number << 3 | type);
}

/* Gives where the field's contents will start. */
static size_t begin_bytes(parser *p, const rn_tf_text_field *field) {
    put_tag(p, field, RN_WIRE_BYTES);
    put_bytes(p, 0, LENGTH_SIZE);
    return p->out.length;
}

static rn_status end_bytes(parser *p, size_t start) {
    RN_TRY(rn_text_status(&p->out));
    uint64_t length = p->out.length - start;
    if (length > INT32_MAX)
        return rn_fail(RN_LIMIT_EXCEEDED, "a message passes protobuf's limit of 2 GiB");
    for (size_t i = 0; i < LENGTH_SIZE; i++)
        p->out.chars[start - LENGTH_SIZE + i] =
            (char)((length >> 7 * i & 0x7f) | (i + 1 < LENGTH_SIZE ? 0x80 : 0));
    return RN_OK;
}

/* ---- Strings ---- */

/* Reads up to `most` digits, and returns false if there is none. */
static bool read_digits(parser *p, unsigned base, int most, uint32_t *out) {
    static const char digits[] = "0123456789abcdef";
    const char *first = p->at;
    for (*out = 0; most-- && p->at < p->end; p->at++) {
        const char *digit = memchr(digits, *p->at >= 'A' ? *p->at | 32 : *p->at, base);
        if (!digit)
            break;
        *out = *out * base + (uint32_t)(digit - digits);
    }
    return p->at > first;
}

static void put_utf8(parser *p, uint32_t code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    put_bytes(p, more ? 0xffU << (7 - more) | code >> 6 * more : code, 1);
    while (more--)
        put_bytes(p, 0x80 | (code >> 6 * more & 0x3f), 1);
}

/* Reads what follows a backslash. */
static rn_status read_escape(parser *p) {
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    uint32_t code = 0;
    if (read_digits(p, 8, 3, &code)) {
        put_bytes(p, code, 1);
        return RN_OK;
    }
    char c = p->at < p->end ? *p->at++ : '\0';
    if (is_among(c, letters))
        put_bytes(p, (uint8_t)meanings[strchr(letters, c) - letters], 1);
    else if (is_among(c, "xX") && read_digits(p, 16, 2, &code))
        put_bytes(p, code, 1);
    else if (is_among(c, "uU") && read_digits(p, 16, c == 'u' ? 4 : 8, &code))
        put_utf8(p, code);
    else
        return expected(p, "an escape after the backslash");
    return RN_OK;
}

static rn_status read_quoted(parser *p) {
    char quote = *p->at++;
    while (p->at < p->end && *p->at != quote && *p->at != '\n') {
        if (*p->at++ == '\\')
            RN_TRY(read_escape(p));
        else
            rn_text_append(&p->out, p->at - 1, 1);
    }
    if (p->at == p->end || *p->at != quote)
        return expected(p, "a closing quote");
    p->at++;
    return RN_OK;
}

/* Adjacent strings are one, as in C. */
static rn_status read_string(parser *p, const rn_tf_text_field *field) {
    size_t start = begin_bytes(p, field);
    if (!is_among(peek(p), "\"'"))
        return expected(p, "a string");
    while (is_among(peek(p), "\"'"))
        RN_TRY(read_quoted(p));
    return end_bytes(p, start);
}

/* ---- Numbers ---- */

static bool parse_integer(const char *word, uint64_t *out) {
    const char *digits = word + (*word == '-');
    if (*digits < '0' || *digits > '9')
        return rn_tf_enum_value(word, out);
    char *end = NULL;
    if (*digits == '0')
        *out = strtoull(digits, &end, 0); /* octal or hexadecimal */
    if (end ? *end != '\0' : !rn_parse_unsigned(digits, strlen(digits), out))
        return false;
    *out = digits == word ? *out : 0 - *out;
    return true;
}

static bool parse_real(const char *word, double *out) {
    size_t length = strlen(word);
    int special = rn_choice_index("nan|inf|infinity", word + (*word == '-'));
    if (special < 0)
        return rn_parse_number(word, length - (length && is_among(word[length - 1], "fF")), out);
    *out = copysign(special ? INFINITY : NAN, *word == '-' ? -1 : 1);
    return true;
}

static rn_status read_number(parser *p, const rn_tf_text_field *field) {
    rn_label word = read_word(p);
    uint64_t bits = 0;
    double real = 0;
    if (field->kind == RN_TF_TEXT_INTEGER && parse_integer(word.text, &bits)) {
        put_tag(p, field, RN_WIRE_VARINT);
        put_varint(p, bits);
    } else if (field->kind == RN_TF_TEXT_FLOAT && parse_real(word.text, &real)) {
        put_tag(p, field, RN_WIRE_FIXED32);
        put_bytes(p, rn_f32_bits((float)real), 4);
    } else if (field->kind == RN_TF_TEXT_DOUBLE && parse_real(word.text, &real)) {
        memcpy(&bits, &real, sizeof bits);
        put_tag(p, field, RN_WIRE_FIXED64);
        put_bytes(p, bits, 8);
    } else if (!*word.text) {
        return expected(p, "a value");
    } else if (field->kind != RN_TF_TEXT_SKIPPED) {
        return rn_fail(RN_BAD_FILE, "'%s' is not a value for '%s'", word.text, field->name);
    }
    return RN_OK;
}

/* ---- Messages ---- */

static rn_status read_field(parser *p, const rn_tf_text_field *schema);

static rn_status read_message(parser *p, const rn_tf_text_field *field) {
    char closing = peek(p) == '<' ? '>' : '}';
    if (!accept(p, '{') && !accept(p, '<'))
        return expected(p, "'{'");
    if (++p->depth > MAX_DEPTH)
        return rn_fail(RN_LIMIT_EXCEEDED, "messages nest past the limit of %d", MAX_DEPTH);
    size_t start = begin_bytes(p, field);
    while (!accept(p, closing))
        RN_TRY(read_field(p, field->message ? field->message : skipped_message));
    p->depth--;
    return end_bytes(p, start);
}

/* A skipped field has no kind, so its first character tells. */
static rn_status read_value(parser *p, const rn_tf_text_field *field) {
    bool is_skipped = field->kind == RN_TF_TEXT_SKIPPED;
    if (field->kind == RN_TF_TEXT_MESSAGE || (is_skipped && is_among(peek(p), "{<")))
        return read_message(p, field);
    if (field->kind == RN_TF_TEXT_STRING || (is_skipped && is_among(peek(p), "\"'")))
        return read_string(p, field);
    return read_number(p, field);
}

/* Reads the rest of a list such as [1, 2, 3]. */
static rn_status read_list(parser *p, const rn_tf_text_field *field) {
    for (bool is_first = true; !accept(p, ']'); is_first = false) {
        if (!is_first && !accept(p, ','))
            return expected(p, "',' or ']'");
        RN_TRY(read_value(p, field));
    }
    return RN_OK;
}

static const rn_tf_text_field *find_field(const rn_tf_text_field *schema, const char *name) {
    for (; schema->name; schema++)
        if (!strcmp(schema->name, name))
            return schema;
    return schema->number ? &skipped_field : NULL;
}

static rn_status read_field(parser *p, const rn_tf_text_field *schema) {
    rn_label name = read_word(p);
    const rn_tf_text_field *field = find_field(schema, name.text);
    if (!*name.text)
        return expected(p, p->depth ? "a field or '}'" : "a field");
    if (!field)
        return rn_fail(RN_BAD_FILE, "there is no field '%s' here", name.text);
    size_t start = p->out.length;
    accept(p, ':');
    RN_TRY(accept(p, '[') ? read_list(p, field) : read_value(p, field));
    if (field->kind == RN_TF_TEXT_SKIPPED)
        p->out.length = start;
    if (!accept(p, ','))
        accept(p, ';');
    return RN_OK;
}

static parser start_parser(const uint8_t *bytes, size_t size) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *start = (const char *)bytes;
    size_t skipped = size >= 3 && !memcmp(start, byte_order_mark, 3) ? 3 : 0;
    return (parser){.start = start, .at = start + skipped, .end = start + size};
}

/* No statement of the graph language starts with a name and then a brace or a colon. */
bool rn_tf_text_recognises(const rn_tf_text_field *schema, const uint8_t *bytes, size_t size) {
    if (!size)
        return false;
    parser p = start_parser(bytes, size);
    return find_field(schema, read_word(&p).text) && is_among(peek(&p), "{:");
}

static size_t line_of(const parser *p) {
    size_t line = 1;
    for (const char *at = p->start; at < p->at; at++)
        line += *at == '\n';
    return line;
}

rn_status rn_tf_text_read(const rn_tf_text_field *schema,
                          rn_status (*read)(rn_graph *, const char *, rn_blob *), rn_graph *graph,
                          const char *path, const rn_blob *text) {
    parser p = start_parser(text->bytes, text->size);
    rn_status status = RN_OK;
    while (!status && (peek(&p) || p.at < p.end))
        status = read_field(&p, schema);
    status = rn_annotate(status, "%s: line %zu", path, line_of(&p));
    if (!status)
        status = rn_text_status(&p.out);
    rn_blob *binary = NULL;
    if (!status)
        status = rn_blob_copy(rn_text_chars(&p.out), p.out.length, &binary);
    rn_text_release(&p.out);
    if (!status)
        status = read(graph, path, binary);
    rn_blob_release(binary);
    return status;
}
