/* What the decoder does not tell of a JPEG file: whether it is sound, and which way is up. */
#include <string.h>

#include "base/bytes.h"
#include "cli/io/picture/picture.h"

enum { FIRST_SEGMENT = 2, MARK = 0xff };
enum { FIRST_FRAME = 0xc0, PROGRESSIVE_FRAME = 0xc2, HUFFMAN_TABLES = 0xc4, END_OF_IMAGE = 0xd9 };
enum { START_OF_SCAN = 0xda, QUANTISATION_TABLES = 0xdb, APP1 = 0xe1 };

bool cli_is_jpeg(const rn_text *file) {
    return strncmp(file->chars, "\xff\xd8\xff", 3) == 0;
}

/* 0 where no whole segment starts. */
static size_t segment_size(const rn_text *file, size_t at) {
    const uint8_t *bytes = (const uint8_t *)file->chars + at;
    if (file->length - at < 4 || bytes[0] != MARK || bytes[1] == MARK)
        return 0;
    size_t size = 2 + (size_t)rn_unsigned_at(bytes + 2, 2, RN_BIG_ENDIAN);
    return size <= file->length - at ? size : 0;
}

/* What the segments so far have defined and asked for, by the byte that names a table. */
typedef struct tables {
    bool has_huffman[256], has_quantiser[256], needs_quantiser[256];
    bool is_progressive, has_scan;
} tables;

/* Each table is its name, the number of codes of each of 16 lengths, and a byte for each code. */
static const char *read_huffman_tables(tables *t, const uint8_t *segment, size_t size) {
    size_t at = 4, codes = 0;
    for (; at + 17 <= size && codes <= 256; at += 17 + codes) {
        t->has_huffman[segment[at]] = true;
        codes = 0;
        for (size_t length = 1; length <= 16; length++)
            codes += segment[at + length];
    }
    return at == size && codes <= 256 ? NULL : "has a damaged Huffman table";
}

/* Each is a byte of its precision and its name, and then 64 numbers. */
static void read_quantisers(tables *t, const uint8_t *segment, size_t size) {
    for (size_t at = 4; at < size; at += segment[at] >> 4 ? 129 : 65)
        t->has_quantiser[segment[at] & 15] = true;
}

static void read_frame(tables *t, const uint8_t *segment, size_t size) {
    t->is_progressive = segment[1] == PROGRESSIVE_FRAME;
    for (size_t at = 12; at < size; at += 3)
        t->needs_quantiser[segment[at]] = true;
}

/* Each channel names a DC and an AC table. The last bytes give the coefficients and their bits. */
static const char *read_scan(tables *t, const uint8_t *segment, size_t size) {
    if (size < 10)
        return "has a damaged scan";
    bool starts_at_dc = segment[size - 3] == 0, refines = segment[size - 1] >> 4;
    bool needs_dc = starts_at_dc && !refines, needs_ac = !starts_at_dc || !t->is_progressive;
    for (size_t at = 6; at < size - 3; at += 2)
        if ((needs_dc && !t->has_huffman[segment[at] >> 4]) ||
            (needs_ac && !t->has_huffman[0x10 | (segment[at] & 15)]))
            return "lacks a Huffman table, as frames cut from a video do";
    t->has_scan = true;
    return NULL;
}

static const char *read_segment(tables *t, const uint8_t *segment, size_t size) {
    if (segment[1] == HUFFMAN_TABLES)
        return read_huffman_tables(t, segment, size);
    if (segment[1] == START_OF_SCAN)
        return read_scan(t, segment, size);
    if (segment[1] == QUANTISATION_TABLES)
        read_quantisers(t, segment, size);
    if (segment[1] >= FIRST_FRAME && segment[1] <= PROGRESSIVE_FRAME)
        read_frame(t, segment, size);
    return NULL;
}

static const char *flaw_at_the_end(const tables *t) {
    for (size_t name = 0; name < RN_COUNT(t->needs_quantiser); name++)
        if (t->needs_quantiser[name] && !t->has_quantiser[name])
            return "lacks a quantisation table";
    return t->has_scan ? NULL : "holds no pixels";
}

const char *cli_jpeg_flaw(const rn_text *file) {
    const uint8_t *bytes = (const uint8_t *)file->chars;
    tables t = {0};
    for (size_t at = FIRST_SEGMENT; at + 1 < file->length; at++) {
        /* Among the pixels a mark may be repeated, be followed by 0, or stand alone as D0 to D8. */
        if (bytes[at] != MARK || !bytes[at + 1] || bytes[at + 1] == MARK ||
            (bytes[at + 1] >= 0xd0 && bytes[at + 1] < END_OF_IMAGE))
            continue;
        if (bytes[at + 1] == END_OF_IMAGE)
            return flaw_at_the_end(&t);
        size_t size = segment_size(file, at);
        if (!size)
            break;
        const char *flaw = read_segment(&t, bytes + at, size);
        if (flaw)
            return flaw;
        at += size - 1; /* a thumbnail in it has an end of its own */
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
