/* Writing small protobuf messages, to make the files that the importers are tested on. */
#ifndef RN_TESTS_SUPPORT_WIRE_H
#define RN_TESTS_SUPPORT_WIRE_H

#include "tests/support/check.h"

/* Encoded fields. Their memory lasts until the program ends, so they can be reused freely. */
typedef struct wire {
    const uint8_t *bytes;
    size_t size;
} wire;

wire wire_raw(const void *bytes, size_t size);
wire wire_varint(uint64_t number);
wire wire_join(const wire *parts, size_t count);
#define WIRE(...) \
    wire_join((const wire[]){__VA_ARGS__}, sizeof((const wire[]){__VA_ARGS__}) / sizeof(wire))

/* One field each. */
wire wire_int(int field, int64_t number);
wire wire_float(int field, float number);
wire wire_bytes(int field, const void *bytes, size_t size);
wire wire_string(int field, const char *text);
wire wire_nested(int field, wire body);
#define WIRE_MESSAGE(field, ...) wire_nested(field, WIRE(__VA_ARGS__))

/* Writes a temporary file, and gives its path. The next call replaces it. */
const char *wire_file(wire contents);

#endif
