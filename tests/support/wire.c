/* Writing small protobuf messages, to make the files that the importers are tested on. */
#include "tests/support/wire.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform/system.h"
#include "base/text.h"
#include "tensor/files/protobuf.h"

static rn_arena arena;

wire wire_raw(const void *bytes, size_t size) {
    return wire_join(&(wire){bytes, size}, 1);
}

wire wire_varint(uint64_t number) {
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    return wire_raw(bytes, size);
}

wire wire_join(const wire *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    uint8_t *bytes = rn_arena_alloc(&arena, size, 1), *at = bytes;
    require(bytes);
    for (size_t i = 0; i < count; at += parts[i++].size)
        if (parts[i].size)
            memcpy(at, parts[i].bytes, parts[i].size);
    return (wire){bytes, size};
}

static wire tag(int field, rn_wire_type type) {
    return wire_varint((uint64_t)field << 3 | type);
}

wire wire_int(int field, int64_t number) {
    return WIRE(tag(field, RN_WIRE_VARINT), wire_varint((uint64_t)number));
}

wire wire_float(int field, float number) {
    return WIRE(tag(field, RN_WIRE_FIXED32), wire_raw(&number, sizeof number));
}

wire wire_nested(int field, wire body) {
    return WIRE(tag(field, RN_WIRE_BYTES), wire_varint(body.size), body);
}

wire wire_bytes(int field, const void *bytes, size_t size) {
    return wire_nested(field, (wire){bytes, size});
}

wire wire_string(int field, const char *text) {
    return wire_bytes(field, text, strlen(text));
}

static rn_label path;

static void remove_file(void) {
    remove(path.text);
}

const char *wire_file(wire contents) {
    if (!*path.text) {
        path = rn_label_printf("wire-%d.pb", (int)rn_system_process_id());
        atexit(remove_file);
    }
    FILE *file = fopen(path.text, "wb");
    require(file && fwrite(contents.bytes, 1, contents.size, file) == contents.size);
    require(fclose(file) == 0);
    return path.text;
}
