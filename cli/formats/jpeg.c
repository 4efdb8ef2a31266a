/* What the decoder does not tell of a JPEG file: whether it is sound, and which way is up. */
#include <string.h>

#include "cli/formats/picture.h"

enum { FIRST_SEGMENT = 2, MARK = 0xff };
enum { HUFFMAN_TABLES = 0xc4, END_OF_IMAGE = 0xd9, START_OF_SCAN = 0xda, APP1 = 0xe1 };

bool cli_is_jpeg(const cli_text *file) { return strncmp(file->chars, "\xff\xd8\xff", 3) == 0; }

/* 0 where the segments before the pixels end. */
static size_t segment_size(const cli_text *file, size_t at) {
    const uint8_t *bytes = (const uint8_t *)file->chars + at;
    if (file->length - at < 4 || bytes[0] != MARK || bytes[1] == MARK || bytes[1] == START_OF_SCAN)
        return 0;
    size_t size = 2 + (size_t)(bytes[2] << 8 | bytes[3]);
    return size <= file->length - at ? size : 0;
}

/* Each table is a byte, the number of codes of each of 16 lengths, and a byte for each code. */
static bool are_tables_sound(const uint8_t *segment, size_t size) {
    size_t at = 4;
    while (at + 17 <= size) {
        size_t codes = 0;
        for (size_t length = 1; length <= 16; length++) codes += segment[at + length];
        if (codes > 256) return false;
        at += 17 + codes;
    }
    return at == size;
}

const char *cli_jpeg_flaw(const cli_text *file) {
    const uint8_t *bytes = (const uint8_t *)file->chars;
    for (size_t at = FIRST_SEGMENT; at + 1 < file->length; at++) {
        /* Among the pixels a mark may be followed by 0, or stand alone as D0 to D8. */
        if (bytes[at] != MARK || !bytes[at + 1] ||
            (bytes[at + 1] >= 0xd0 && bytes[at + 1] < END_OF_IMAGE))
            continue;
        if (bytes[at + 1] == END_OF_IMAGE) return NULL;
        size_t size = segment_size(file, at);
        if (bytes[at + 1] == HUFFMAN_TABLES && !are_tables_sound(bytes + at, size))
            return size ? "has a damaged Huffman table" : "is cut short";
        if (size) at += size - 1; /* a thumbnail in it has an end of its own */
    }
    return "is cut short";
}

/* Exif data is a small TIFF file. */
typedef struct tiff {
    const uint8_t *bytes;
    size_t size;
} tiff;

/* 0 past the end. */
static size_t tiff_number(tiff t, size_t at, size_t length) {
    size_t number = 0;
    for (size_t i = 0; at < t.size && length <= t.size - at && i < length; i++)
        number = number << 8 | t.bytes[at + (*t.bytes == 'M' ? i : length - 1 - i)];
    return number;
}

static tiff find_exif(const cli_text *file) {
    enum { HEADER = 10 };
    const uint8_t *bytes = (const uint8_t *)file->chars;
    for (size_t at = FIRST_SEGMENT, size; (size = segment_size(file, at)); at += size)
        if (bytes[at + 1] == APP1 && size > HEADER && !memcmp(bytes + at + 4, "Exif\0", 6))
            return (tiff){bytes + at + HEADER, size - HEADER};
    return (tiff){0};
}

size_t cli_jpeg_orientation(const cli_text *file) {
    enum { ORIENTATION = 0x112, ENTRY = 12 };
    tiff t = find_exif(file);
    size_t directory = tiff_number(t, 4, 4);
    for (size_t i = 0; i < tiff_number(t, directory, 2); i++)
        if (tiff_number(t, directory + 2 + i * ENTRY, 2) == ORIENTATION)
            return tiff_number(t, directory + 2 + i * ENTRY + 8, 2);
    return 1;
}
