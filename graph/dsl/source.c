/* Source text: decoding it, and quoting it in error messages. */
#include "graph/dsl/source.h"

#include <string.h>

#include "base/text.h"

enum {
    MAX_SOURCE_BYTES = 1 << 30,
    SNIFFED_UNITS = 4096,
    QUOTED_BEFORE = 70, /* characters of a long line, before the caret */
    QUOTED_WIDTH = 110
};

/* ---- Encodings ---- */

bool rn_source_is_text(const uint8_t *bytes, size_t size) {
    rn_encoding e = rn_encoding_of(bytes, size);
    size_t end = RN_MIN(size, SNIFFED_UNITS * e.unit_size);
    for (size_t at = e.mark_size; at + e.unit_size <= end; at += e.unit_size) {
        uint64_t unit = rn_unsigned_at(bytes + at, e.unit_size, e.order);
        if (unit < '\t' || (unit > '\r' && unit < RN_END_OF_FILE_MARK) || unit > 0x10ffff)
            return false;
    }
    return true;
}

rn_status rn_source_decode(rn_arena *arena, const char *name, const uint8_t *bytes, size_t size,
                           rn_source *out) {
    if (size > MAX_SOURCE_BYTES)
        return rn_fail(RN_LIMIT_EXCEEDED, "%s: the source passes the limit of %s", name,
                       rn_bytes_label(MAX_SOURCE_BYTES).text);
    *out = (rn_source){.name = name};
    rn_status status = rn_decode_lines(arena, bytes, size, &out->text, &out->length);
    return rn_annotate(status, "%s", name);
}

/* ---- Quoting ---- */

static const char *line_start(const rn_source *source, unsigned line) {
    const char *start = source->text, *end = start + source->length;
    for (; start < end && line > 1; start++)
        if (*start == '\n')
            line--;
    return start;
}

void rn_source_locate_error(const rn_source *source, rn_location location) {
    char quote[4 * QUOTED_WIDTH + 1];
    size_t used = 0;
    unsigned first = location.column > QUOTED_BEFORE ? location.column - QUOTED_BEFORE : 1;
    const char *at = line_start(source, location.line), *end = source->text + source->length;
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
    rn_set_error("%s:%u:%u: %s\n  %s%s%s\n  %*s^", source->name, location.line, location.column,
                 rn_error_message(), before, quote, after,
                 (int)(strlen(before) + location.column - first), "");
}
