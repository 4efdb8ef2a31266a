/* Reading and writing protobuf's wire format. */
#include "bindings/tensorflow/wire.h"

#include <stdlib.h>
#include <string.h>

enum { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5, TYPE_BITS = 3 };
/* A message's length is written in this many bytes, so that it can be filled in afterwards. */
enum { LENGTH_BYTES = 5 };

static bool read_varint(rn_libtf_reader *from, uint64_t *out) {
    *out = 0;
    for (int shift = 0; shift < 64 && from->size; shift += 7) {
        uint8_t byte = *from->at++;
        from->size--;
        *out |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool rn_libtf_read_field(rn_libtf_reader *message, rn_libtf_field *field) {
    rn_libtf_reader rest = *message;
    uint64_t tag, size = 0;
    if (!read_varint(&rest, &tag))
        return false;
    *field = (rn_libtf_field){.number = tag >> TYPE_BITS};
    uint64_t type = tag & ((1 << TYPE_BITS) - 1);
    if (type == FIXED64 || type == FIXED32)
        size = type == FIXED64 ? 8 : 4;
    else if ((type != VARINT && type != BYTES) ||
             !read_varint(&rest, type == BYTES ? &size : &field->value))
        return false;
    if (!field->number || size > rest.size)
        return false;
    field->body = (rn_libtf_reader){rest.at, size};
    *message = (rn_libtf_reader){rest.at + size, rest.size - size};
    return true;
}

bool rn_libtf_reader_equals(rn_libtf_reader string, const char *text) {
    return string.size == strlen(text) && !memcmp(string.at, text, string.size);
}

void rn_libtf_write_raw(rn_libtf_writer *writer, const void *bytes, size_t size) {
    if (writer->is_out_of_memory || !size)
        return;
    if (size > writer->capacity - writer->size) {
        size_t capacity = 2 * (writer->size + size) + 256;
        uint8_t *grown = realloc(writer->bytes, capacity);
        writer->is_out_of_memory = !grown;
        if (!grown)
            return;
        writer->bytes = grown;
        writer->capacity = capacity;
    }
    memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

/* Returns its size, which is at least `least`. */
static size_t encode_varint(uint8_t *to, uint64_t value, size_t least) {
    size_t size = 0;
    for (; value > 0x7f || size + 1 < least; value >>= 7)
        to[size++] = (uint8_t)(value | 0x80);
    to[size++] = (uint8_t)value;
    return size;
}

static void write_varint(rn_libtf_writer *writer, uint64_t value, size_t least) {
    uint8_t bytes[10];
    rn_libtf_write_raw(writer, bytes, encode_varint(bytes, value, least));
}

static void write_tag(rn_libtf_writer *writer, int number, unsigned type) {
    write_varint(writer, (unsigned)number << TYPE_BITS | type, 1);
}

void rn_libtf_write_int(rn_libtf_writer *writer, int number, int64_t value) {
    write_tag(writer, number, VARINT);
    write_varint(writer, (uint64_t)value, 1);
}

/* runnel runs only on little-endian machines. */
void rn_libtf_write_float(rn_libtf_writer *writer, int number, float value) {
    write_tag(writer, number, FIXED32);
    rn_libtf_write_raw(writer, &value, sizeof value);
}

void rn_libtf_write_bytes(rn_libtf_writer *writer, int number, const void *bytes, size_t size) {
    write_tag(writer, number, BYTES);
    write_varint(writer, size, 1);
    rn_libtf_write_raw(writer, bytes, size);
}

void rn_libtf_write_string(rn_libtf_writer *writer, int number, const char *text) {
    rn_libtf_write_bytes(writer, number, text, strlen(text));
}

size_t rn_libtf_begin_message(rn_libtf_writer *writer, int number) {
    write_tag(writer, number, BYTES);
    write_varint(writer, 0, LENGTH_BYTES);
    return writer->size;
}

void rn_libtf_end_message(rn_libtf_writer *writer, size_t start) {
    if (!writer->is_out_of_memory)
        encode_varint(writer->bytes + start - LENGTH_BYTES, (uint32_t)(writer->size - start),
                      LENGTH_BYTES);
}
