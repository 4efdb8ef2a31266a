/* Source text: decoding it, and pointing into it in errors. */
#include "graph/dsl/source.h"

#include <string.h>

#include "base/text.h"

enum {
    MAX_SOURCE_BYTES = 1 << 30,
    SNIFFED_UNITS = 4096,
    QUOTED_BEFORE = 70, /* characters of a long line, before the caret */
    QUOTED_WIDTH = 110,
    END_OF_FILE_MARK = 0x1a, /* DOS's Ctrl-Z */
    REPLACEMENT = 0xfffd
};

/* ---- Encodings ---- */

typedef struct encoding {
    const char *mark;
    size_t mark_size, unit;
    bool big_endian;
} encoding;

static encoding encoding_of(const uint8_t *bytes, size_t size) {
    static const encoding marked[] = {{"\xef\xbb\xbf", 3, 1, false},
                                      {"\xff\xfe\0\0", 4, 4, false},
                                      {"\0\0\xfe\xff", 4, 4, true},
                                      {"\xff\xfe", 2, 2, false},
                                      {"\xfe\xff", 2, 2, true}};
    for (size_t i = 0; i < RN_COUNT(marked); i++)
        if (size >= marked[i].mark_size && memcmp(bytes, marked[i].mark, marked[i].mark_size) == 0)
            return marked[i];
    /* Without a mark, UTF-16 shows in the zero byte of a first character that is ASCII. */
    bool wide = size >= 2 && size % 2 == 0 && (bytes[0] == 0) != (bytes[1] == 0);
    return (encoding){.unit = wide ? 2 : 1, .big_endian = wide && bytes[0] == 0};
}

static uint32_t unit_at(const encoding *e, const uint8_t *bytes) {
    uint32_t unit = 0;
    for (size_t i = 0; i < e->unit; i++)
        unit = unit << 8 | bytes[e->big_endian ? i : e->unit - 1 - i];
    return unit;
}

bool rn_source_is_text(const uint8_t *bytes, size_t size) {
    encoding e = encoding_of(bytes, size);
    for (size_t at = e.mark_size; at + e.unit <= size && at < SNIFFED_UNITS * e.unit;
         at += e.unit) {
        uint32_t unit = unit_at(&e, bytes + at);
        if (unit < '\t' || (unit > '\r' && unit < END_OF_FILE_MARK))
            return false;
    }
    return true;
}

static bool is_character(uint32_t code) {
    return code <= 0x10ffff && code >> 11 != 0xd800 >> 11;
}

static char *write_utf8(char *to, uint32_t code) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    if (!is_character(code))
        code = REPLACEMENT;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(leads[more] | code >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return to;
}

size_t rn_utf8_read(const char *text, uint32_t *out_code) {
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *out_code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    uint32_t code = bytes[0] & (0x3fU >> more);
    for (size_t i = 1; i <= more; i++) {
        if (bytes[i] >> 6 != 2)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < smallest[more] || !is_character(code))
        return 0;
    *out_code = code;
    return more + 1;
}

static char *transcode(const encoding *e, const uint8_t *bytes, size_t size, char *to) {
    uint32_t previous = 0;
    for (size_t at = e->mark_size; at + e->unit <= size; at += e->unit) {
        uint32_t code = unit_at(e, bytes + at);
        if (e->unit == 2 && code >> 10 == 0xd800 >> 10 && at + 4 <= size) {
            uint32_t low = unit_at(e, bytes + at + 2);
            if (low >> 10 == 0xdc00 >> 10) {
                code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
                at += 2;
            }
        }
        if (code == '\r' || (code == '\n' && previous != '\r'))
            *to++ = '\n';
        else if (code != '\n' && e->unit == 1)
            *to++ = (char)code;
        else if (code != '\n')
            to = write_utf8(to, code);
        previous = code;
    }
    return previous == END_OF_FILE_MARK ? to - 1 : to;
}

rn_status rn_source_decode(rn_arena *arena, const char *name, const uint8_t *bytes, size_t size,
                           rn_source *out) {
    if (size > MAX_SOURCE_BYTES)
        return rn_fail(RN_LIMIT_EXCEEDED, "%s: the source passes the limit of %s", name,
                       rn_bytes_label(MAX_SOURCE_BYTES).text);
    encoding e = encoding_of(bytes, size);
    if ((size - e.mark_size) % e.unit)
        return rn_fail(RN_BAD_FILE, "%s: the file ends in the middle of a character", name);
    char *text = RN_NEW(arena, char, (e.unit == 2 ? size / 2 * 3 : size) + 1);
    if (!text)
        return RN_OUT_OF_MEMORY;
    char *end = transcode(&e, bytes, size, text);
    *end = '\0';
    *out = (rn_source){.name = name, .text = text, .length = (size_t)(end - text)};
    return RN_OK;
}

/* ---- Quoting ---- */

static const char *line_start(const rn_source *source, unsigned line) {
    const char *start = source->text, *end = start + source->length;
    for (; start < end && line > 1; start++)
        if (*start == '\n')
            line--;
    return start;
}

void rn_source_point(const rn_source *source, rn_place place) {
    char quote[4 * QUOTED_WIDTH + 1];
    size_t used = 0;
    unsigned first = place.column > QUOTED_BEFORE ? place.column - QUOTED_BEFORE : 1;
    const char *at = line_start(source, place.line), *end = source->text + source->length;
    for (unsigned column = 1; at < end && *at != '\n' && column < first + QUOTED_WIDTH; column++) {
        uint32_t code = 0;
        size_t length = rn_utf8_read(at, &code);
        /* A terminal would obey control characters, and a tab would move the line off its caret. */
        bool printable = length && code >= ' ' && (code < 0x7f || code >= 0xa0);
        if (column >= first) {
            memcpy(quote + used, printable ? at : code == '\t' ? " " : "?", printable ? length : 1);
            used += printable ? length : 1;
        }
        at += RN_MAX(length, 1);
    }
    quote[used] = '\0';
    const char *before = first > 1 ? "..." : "", *after = at < end && *at != '\n' ? "..." : "";
    rn_set_error("%s:%u:%u: %s\n  %s%s%s\n  %*s^", source->name, place.line, place.column,
                 rn_error_message(), before, quote, after,
                 (int)(strlen(before) + place.column - first), "");
}
