/* Reads a sorted string table whole. A footer points to the index block, whose values point to the
 * data blocks. Each block has a checksum, may be compressed by Snappy, and stores a key as what it
 * does not share with the one before. */
#include "formats/bundle/sorted_table.h"

#include <string.h>

#include "base/bytes.h"
#include "base/crc32.h"
#include "tensor/files/protobuf.h"

static const char magic[] = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

enum { MAGIC_SIZE = sizeof magic - 1, FOOTER_SIZE = 48, TRAILER_SIZE = 5 };
enum { UNCOMPRESSED = 0, SNAPPY = 1 };
/* Keys share prefixes, so without a limit a small file could hold very long ones. */
enum { LONGEST_KEY = 4096 };

typedef struct table {
    rn_bytes file;
    rn_arena *arena;
    rn_map *entries;
    uint64_t read_to; /* the end of the last data block */
} table;

uint32_t rn_masked_crc32c(rn_bytes bytes) {
    uint32_t crc = rn_crc32c(bytes);
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

/* ---- Taking from the front of some bytes ---- */

static bool take(rn_bytes *from, uint64_t size, rn_bytes *out) {
    if (size > from->size)
        return false;
    *out = (rn_bytes){from->data, (size_t)size};
    *from = (rn_bytes){(const uint8_t *)from->data + size, from->size - (size_t)size};
    return true;
}

static bool take_fixed(rn_bytes *from, size_t size, uint64_t *out) {
    rn_bytes bytes;
    if (!take(from, size, &bytes))
        return false;
    *out = rn_unsigned_at(bytes.data, size, RN_LITTLE_ENDIAN);
    return true;
}

static bool take_varint(rn_bytes *from, uint64_t *out) {
    rn_proto file = {.start = from->data};
    rn_numbers numbers = {.type = RN_WIRE_VARINT, .packed = rn_proto_root(&file, from->size)};
    rn_bytes bytes;
    return rn_numbers_next(&numbers, out) &&
           take(from, (uint64_t)(numbers.packed.at - file.start), &bytes);
}

/* ---- Snappy ---- */

/* Each element is either literal bytes, or a copy of earlier output. */
static bool expand_element(rn_bytes *from, uint8_t *to, size_t size, size_t *done) {
    enum { LITERAL, NEAR_COPY, COPY, LONGEST_IN_TAG = 59 };
    uint64_t tag = 0, distance = 0;
    take_fixed(from, 1, &tag);
    uint64_t kind = tag & 3, length = tag >> 2;
    if (kind == LITERAL) {
        rn_bytes literal;
        if ((length > LONGEST_IN_TAG && !take_fixed(from, length - LONGEST_IN_TAG, &length)) ||
            length >= size - *done || !take(from, length + 1, &literal))
            return false;
        memcpy(to + *done, literal.data, literal.size);
        *done += literal.size;
        return true;
    }
    if (!take_fixed(from, kind == NEAR_COPY ? 1 : kind == COPY ? 2 : 4, &distance))
        return false;
    distance |= kind == NEAR_COPY ? tag >> 5 << 8 : 0;
    length = kind == NEAR_COPY ? (length & 7) + 4 : length + 1;
    if (!distance || distance > *done || length > size - *done)
        return false;
    for (; length--; ++*done)
        to[*done] = to[*done - distance];
    return true;
}

static rn_status decompress(rn_arena *arena, rn_bytes from, rn_bytes *out) {
    enum { BEST_RATIO = 22 }; /* three bytes can copy 64 */
    uint64_t size = 0;
    bool is_valid = take_varint(&from, &size) && size / BEST_RATIO <= from.size;
    uint8_t *to = RN_NEW(arena, uint8_t, is_valid ? size : 0);
    if (!to)
        return RN_OUT_OF_MEMORY;
    *out = (rn_bytes){to, 0};
    while (is_valid && from.size)
        is_valid = expand_element(&from, to, (size_t)size, &out->size);
    if (is_valid && out->size == size)
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "a compressed block is damaged");
}

/* ---- Blocks ---- */

/* A handle is a block's offset and size. The block must not start before `*read_to`, so that none
 * is read twice. */
static rn_status read_block(const table *t, rn_bytes handle, uint64_t *read_to, rn_bytes *out) {
    uint64_t offset = 0, size = 0;
    rn_bytes rest = t->file, before, trailer;
    if (!take_varint(&handle, &offset) || !take_varint(&handle, &size) || offset < *read_to ||
        !take(&rest, offset, &before) || !take(&rest, size, out) ||
        !take(&rest, TRAILER_SIZE, &trailer))
        return rn_fail(RN_BAD_FILE, "a block lies outside the file");
    *read_to = offset + size;
    const uint8_t *compression = trailer.data;
    if (rn_masked_crc32c((rn_bytes){out->data, out->size + 1}) !=
        rn_unsigned_at(compression + 1, 4, RN_LITTLE_ENDIAN))
        return rn_fail(RN_BAD_FILE, "the block at offset %zu fails its checksum", before.size);
    if (*compression == SNAPPY)
        return decompress(t->arena, *out, out);
    if (*compression != UNCOMPRESSED)
        return rn_fail(RN_BAD_FILE, "the block at offset %zu has an unknown compression",
                       before.size);
    return RN_OK;
}

typedef rn_status entry_visitor(table *t, rn_bytes key, rn_bytes value);

/* A block ends with its restart points, for binary search, and their count. */
static rn_status visit_entries(table *t, rn_bytes block, entry_visitor *visit) {
    size_t words = block.size / 4;
    const uint8_t *end = (const uint8_t *)block.data + block.size;
    uint64_t restarts = words ? rn_unsigned_at(end - 4, 4, RN_LITTLE_ENDIAN) : 0;
    if (restarts >= words)
        return rn_fail(RN_BAD_FILE, "a block is too short");
    block.size -= 4 * ((size_t)restarts + 1);
    uint8_t key[LONGEST_KEY];
    for (size_t key_size = 0; block.size;) {
        uint64_t shared = 0, own_size = 0, value_size = 0;
        rn_bytes own, value;
        if (!take_varint(&block, &shared) || !take_varint(&block, &own_size) ||
            !take_varint(&block, &value_size) || !take(&block, own_size, &own) ||
            !take(&block, value_size, &value) || shared > key_size ||
            shared + own_size > LONGEST_KEY)
            return rn_fail(RN_BAD_FILE, "an entry of a block is damaged");
        memcpy(key + shared, own.data, own.size);
        key_size = (size_t)shared + own.size;
        RN_TRY(visit(t, (rn_bytes){key, key_size}, value));
    }
    return RN_OK;
}

static rn_status add_entry(table *t, rn_bytes key, rn_bytes value) {
    rn_bytes *entry = rn_arena_alloc(t->arena, 1, sizeof *entry + key.size);
    if (!entry)
        return RN_OUT_OF_MEMORY;
    *entry = value;
    return rn_map_put(t->entries, memcpy(entry + 1, key.data, key.size), key.size, entry);
}

static rn_status add_block(table *t, rn_bytes last_key, rn_bytes handle) {
    (void)last_key;
    rn_bytes block;
    RN_TRY(read_block(t, handle, &t->read_to, &block));
    return visit_entries(t, block, add_entry);
}

bool rn_sorted_table_recognises(const uint8_t *bytes, size_t size) {
    return size >= FOOTER_SIZE && !memcmp(bytes + size - MAGIC_SIZE, magic, MAGIC_SIZE);
}

rn_status rn_sorted_table_read(rn_bytes file, rn_arena *arena, rn_map *out) {
    if (!rn_sorted_table_recognises(file.data, file.size))
        return rn_fail(RN_BAD_FILE, "it does not end as an index does, so it may be cut short");
    table t = {.file = file, .arena = arena, .entries = out};
    rn_bytes footer = {(const uint8_t *)file.data + file.size - FOOTER_SIZE, FOOTER_SIZE}, index;
    /* The first handle is that of the metaindex block, which a bundle leaves empty. */
    uint64_t skipped = 0, start = 0;
    for (int i = 0; i < 2; i++)
        take_varint(&footer, &skipped);
    RN_TRY(read_block(&t, footer, &start, &index));
    return visit_entries(&t, index, add_block);
}
