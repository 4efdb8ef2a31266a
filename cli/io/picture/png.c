/* What the decoder must be spared of a PNG file. */
#include <string.h>

#include "base/bytes.h"
#include "cli/io/picture/picture.h"

/* A chunk is its data's length, its type, the data and a checksum. */
enum { FIRST_CHUNK = 8, CHUNK_HEAD = 8, CHUNK_FRAME = 12 };

void cli_png_drop_empty_data(rn_text *file) {
    size_t kept = FIRST_CHUNK, at = FIRST_CHUNK;
    if (file->length < FIRST_CHUNK)
        return;
    while (file->length - at >= CHUNK_HEAD) {
        const uint8_t *chunk = (const uint8_t *)file->chars + at;
        uint64_t length = rn_unsigned_at(chunk, 4, RN_BIG_ENDIAN);
        size_t size = (size_t)RN_MIN(CHUNK_FRAME + length, file->length - at);
        if (length || memcmp(chunk + 4, "IDAT", 4) != 0) {
            memmove(file->chars + kept, chunk, size);
            kept += size;
        }
        at += size;
    }
    file->length = kept;
    file->chars[kept] = '\0';
}
