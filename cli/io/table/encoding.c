/* Normalising the text that editors and spreadsheets save. */
#include "cli/io/table/encoding.h"

#include <ctype.h>
#include <string.h>

#include "base/unicode.h"

/* No replacement is longer than what it replaces, so the text is edited in place. A no-break space
 * between digits is a thousands separator. */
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

/* Returns the replacement for the text at *from and advances past that text, or returns NULL. */
static const char *take_replacement(const char **from, bool after_digit) {
    for (size_t i = 0; i < RN_COUNT(replacements); i++) {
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

/* Returns the ASCII character that a full-width one (U+FF01 to U+FF3F) stands for, or 0. */
static char from_full_width(const char *at) {
    if (strncmp(at, "\xef\xbc", 2) != 0)
        return 0;
    uint8_t last = (uint8_t)at[2];
    return (char)(last > 0x80 && last < 0xc0 ? last - 0x80 + ' ' : 0);
}

bool cli_normalize_text(rn_text *text) {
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

cli_status cli_convert_to_utf8(const char *path, rn_text *text) {
    const uint8_t *bytes = (const uint8_t *)text->chars;
    rn_encoding encoding = rn_encoding_of(bytes, text->length);
    if (encoding.unit_size == 1)
        return CLI_DONE;
    rn_text decoded = {0};
    char *out = cli_text_reserve(&decoded, rn_decoded_capacity(encoding, text->length));
    rn_status status = rn_decode_text(encoding, bytes, text->length, out, &decoded.length);
    rn_text_release(text);
    *text = decoded;
    return cli_check_in(path, status);
}
