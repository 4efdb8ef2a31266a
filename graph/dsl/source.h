/* Source text: decoding it, and quoting it in error messages. */
#ifndef RN_GRAPH_DSL_SOURCE_H
#define RN_GRAPH_DSL_SOURCE_H

#include "base/memory.h"
#include "base/unicode.h"

typedef struct rn_source {
    const char *name; /* a path, or "<source>" */
    const char *text; /* with "\n" for every line end, no byte order mark, and a NUL at the end */
    size_t length;
} rn_source;

/* Both count from 1. A column counts characters. */
typedef struct rn_location {
    unsigned line, column;
} rn_location;

/* Whether a file starts like text, in UTF-8, UTF-16 or UTF-32. */
bool rn_source_is_text(const uint8_t *bytes, size_t size);
/* Decodes a file into `arena`. Bytes that are not UTF-8 are kept, since a comment may hold any. */
rn_status rn_source_decode(rn_arena *arena, const char *name, const uint8_t *bytes, size_t size,
                           rn_source *out);
/* Puts "file:line:column: " before this thread's error, and the line with a caret after it. */
void rn_source_locate_error(const rn_source *source, rn_location location);

#define rn_source_fail(source, location, status, ...) \
    (rn_set_error(__VA_ARGS__), rn_source_locate_error(source, location), (rn_status)(status))

#endif
