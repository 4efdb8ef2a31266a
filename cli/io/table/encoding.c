/* Making plain text of what editors and spreadsheets save. */
#include "cli/io/table/encoding.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/io/bytes.h"

typedef struct wide_encoding {
    size_t width;
    bool big_endian;
} wide_encoding;

static const wide_encoding wide_encodings[] = {{4, false}, {4, true}, {2, false}, {2, true}};

/* No replacement is longer than what it replaces. Between digits, a hard space groups them. */
static const struct {
    const char *from, *to, *between_digits;
} replacements[] = {
    {"\r\r\n", "\n", NULL},       /* Python's csv module, in text mode on Windows */
    {"\r\n", "\n", NULL},         /* Windows */
    {"\r", "\n", NULL},           /* classic Mac OS */
    {"\f", "\n", NULL},           /* page break */
    {"\x1a", "\n", NULL},         /* the end-of-file mark of DOS */
    {"\xef\xbb\xbf", "", NULL},   /* byte-order mark */
    {"\xe2\x80\x8b", "", NULL},   /* zero-width space */
    {"\xe2\x88\x92", "-", NULL},  /* minus sign */
    {"\xe2\x80\x93", "-", NULL},  /* en dash */
    {"\xe2\x80\x9c", "\"", NULL}, /* left quote */
    {"\xe2\x80\x9d", "\"", NULL}, /* right quote */
    {"\xe2\x80\x99", "'", NULL},  /* apostrophe */
    {"\xc2\xa0", " ", "'"},       /* no-break space */
    {"\xe2\x80\xaf", " ", "'"},   /* narrow no-break space */
    {"\xe2\x80\x89", " ", "'"},   /* thin space */
};

static uint32_t unit_at(const cli_text *text, size_t at, wide_encoding encoding) {
    cli_byte_order order = encoding.big_endian ? CLI_BIG_ENDIAN : CLI_LITTLE_ENDIAN;
    return (uint32_t)cli_unsigned_at(text->chars + at, encoding.width, order);
}

/* It starts with a byte-order mark, or with ASCII. */
static bool is_encoded_as(const cli_text *text, wide_encoding encoding) {
    if (text->length < 2 * encoding.width || text->length % encoding.width)
        return false;
    uint32_t first = unit_at(text, 0, encoding), second = unit_at(text, encoding.width, encoding);
    return first == 0xfeff || (first && first < 0x80 && second && second < 0x80);
}

/* Nothing past U+FFFF can be part of a number, so each of its units just becomes U+FFFD. */
static void narrow(cli_text *text, wide_encoding encoding) {
    cli_text narrowed = {0};
    for (size_t at = 0; at < text->length; at += encoding.width) {
        uint32_t unit = unit_at(text, at, encoding);
        if (unit > 0xffff || (unit >= 0xd800 && unit <= 0xdfff))
            unit = 0xfffd;
        uint8_t bytes[] = {(uint8_t)(0xe0 | unit >> 12), (uint8_t)(0x80 | (unit >> 6 & 0x3f)),
                           (uint8_t)(unit < 0x80 ? unit : 0x80 | (unit & 0x3f))};
        size_t length = 1U + (unit >= 0x80) + (unit >= 0x800);
        if (length == 2)
            bytes[1] |= 0xc0;
        cli_text_append(&narrowed, bytes + sizeof bytes - length, length);
    }
    free(text->chars);
    *text = narrowed;
}

/* Moves `from` past what it replaces, or gives NULL. */
static const char *take_replacement(const char **from, bool after_digit) {
    for (size_t i = 0; i < CLI_COUNT(replacements); i++) {
        size_t length = strlen(replacements[i].from);
        if (strncmp(*from, replacements[i].from, length) != 0)
            continue;
        *from += length;
        bool grouping = after_digit && strspn(*from, "0123456789") == 3;
        return grouping && replacements[i].between_digits ? replacements[i].between_digits
                                                          : replacements[i].to;
    }
    return NULL;
}

/* The ASCII character that a full-width one (U+FF01 to U+FF3F) stands for, or 0. */
static char from_full_width(const char *at) {
    if (strncmp(at, "\xef\xbc", 2) != 0)
        return 0;
    uint8_t last = (uint8_t)at[2];
    return (char)(last > 0x80 && last < 0xc0 ? last - 0x80 + ' ' : 0);
}

static bool simplify(cli_text *text) {
    char *to = text->chars;
    for (const char *from = text->chars, *end = from + text->length; from < end;) {
        uint8_t byte = (uint8_t)*from;
        bool plain = (byte >= ' ' && byte < 0x80) || byte == '\n' || byte == '\t';
        if (!plain && from_full_width(from)) {
            *to++ = from_full_width(from);
            from += 3;
            continue;
        }
        const char *replacement =
            plain ? NULL : take_replacement(&from, to > text->chars && isdigit((uint8_t)to[-1]));
        if (!plain && !replacement && byte < ' ')
            return false;
        if (!replacement)
            *to++ = *from++;
        else if (*replacement)
            *to++ = *replacement;
    }
    *to = '\0';
    text->length = (size_t)(to - text->chars);
    return true;
}

bool cli_decode_text(cli_text *text) {
    for (size_t i = 0; i < CLI_COUNT(wide_encodings); i++) {
        if (!is_encoded_as(text, wide_encodings[i]))
            continue;
        narrow(text, wide_encodings[i]);
        break;
    }
    return simplify(text);
}
