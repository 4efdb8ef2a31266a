/* Reading the orientation of a JPEG file from its Exif data, which libjpeg does not parse. */
#include <string.h>

#include "base/bytes.h"
#include "cli/io/picture/picture.h"

enum { FIRST_SEGMENT = 2, MARK = 0xff, APP1 = 0xe1 };

/* Returns 0 if no whole segment starts at `at`. */
static size_t segment_size(const rn_text *file, size_t at) {
    const uint8_t *bytes = (const uint8_t *)file->chars + at;
    if (file->length - at < 4 || bytes[0] != MARK || bytes[1] == MARK)
        return 0;
    size_t size = 2 + (size_t)rn_unsigned_at(bytes + 2, 2, RN_BIG_ENDIAN);
    return size <= file->length - at ? size : 0;
}

/* Exif data is a small TIFF file. */
typedef struct tiff {
    const uint8_t *bytes;
    size_t size;
} tiff;

/* Returns 0 past the end, so that callers need no bounds checks. */
static size_t tiff_number(tiff t, size_t at, size_t length) {
    if (at >= t.size || length > t.size - at)
        return 0;
    rn_byte_order order = *t.bytes == 'M' ? RN_BIG_ENDIAN : RN_LITTLE_ENDIAN;
    return (size_t)rn_unsigned_at(t.bytes + at, length, order);
}

static tiff find_exif(const rn_text *file) {
    enum { HEADER = 10 };
    const uint8_t *bytes = (const uint8_t *)file->chars;
    for (size_t at = FIRST_SEGMENT, size; (size = segment_size(file, at)); at += size)
        if (bytes[at + 1] == APP1 && size > HEADER && !memcmp(bytes + at + 4, "Exif\0", 6))
            return (tiff){bytes + at + HEADER, size - HEADER};
    return (tiff){0};
}

size_t cli_jpeg_orientation(const rn_text *file) {
    enum { ORIENTATION = 0x112, ENTRY = 12 };
    tiff t = find_exif(file);
    size_t directory = tiff_number(t, 4, 4);
    for (size_t i = 0; i < tiff_number(t, directory, 2); i++)
        if (tiff_number(t, directory + 2 + i * ENTRY, 2) == ORIENTATION)
            return tiff_number(t, directory + 2 + i * ENTRY + 8, 2);
    return 1;
}
