/* A zero-copy reader of protobuf's wire format.
 *
 * Errors are sticky: the file records the first damage, and from then on every message is empty and
 * every value is zero. So a reader checks only rn_proto_status, at the end. Nothing here recurses,
 * and a reader that descends into nested messages must limit its own depth. */
#ifndef RN_TENSOR_FILES_PROTOBUF_H
#define RN_TENSOR_FILES_PROTOBUF_H

#include "base/memory.h"

/* The state of reading one file. Initialise it as {.start = bytes, .arena = arena}. */
typedef struct rn_proto {
    const uint8_t *start;
    rn_arena *arena;     /* for rn_message_body; a reader that only sniffs a file needs none */
    size_t size, joined; /* in bytes: the file, and what that has put in the arena */
    const char *damage;  /* NULL while there is none */
    size_t offset;       /* of the damage */
} rn_proto;

/* The unread part of a message, or the bytes of a string. A zeroed one is empty. */
typedef struct rn_message {
    rn_proto *file;
    const uint8_t *at, *end;
    const struct rn_message *merged; /* if set, the fields to read in place of these bytes */
} rn_message;

typedef enum rn_wire_type {
    RN_WIRE_VARINT = 0,
    RN_WIRE_FIXED64 = 1,
    RN_WIRE_BYTES = 2,
    RN_WIRE_FIXED32 = 5
} rn_wire_type;

typedef struct rn_field {
    uint32_t number;
    rn_wire_type type;
    uint64_t bits;   /* the value of a numeric field */
    rn_message body; /* the bytes of its value */
} rn_field;

static inline rn_message rn_proto_root(rn_proto *file, size_t size) {
    file->size = size;
    return (rn_message){.file = file, .at = file->start, .end = file->start + size};
}

static inline size_t rn_message_size(rn_message message) {
    return message.at ? (size_t)(message.end - message.at) : 0;
}

/* Returns RN_BAD_FILE, with the offset and the cause in the message, if damage was found. */
rn_status rn_proto_status(const rn_proto *file);

/* Iterates over the fields: for (rn_field field; rn_message_next(&message, &field);) */
bool rn_message_next(rn_message *message, rn_field *field);
/* Advances to the next field that has that number. */
bool rn_message_seek(rn_message *message, uint32_t number, rn_field *field);
size_t rn_message_count(rn_message message, uint32_t number);

/* These read a field's value. A field of the wrong wire type is recorded as damage. */
int64_t rn_field_int(const rn_field *field);
float rn_field_float(const rn_field *field);
rn_message rn_field_body(const rn_field *field);

/* These read a field that is not repeated. A missing one is zero. Of several occurrences the last
 * wins, unless the body is then read as a message: that has the fields of them all, as protobuf
 * demands. */
int64_t rn_message_int(rn_message message, uint32_t number);
rn_message rn_message_body(rn_message message, uint32_t number);

bool rn_message_equals(rn_message string, const char *text);
/* Copies a string field as a C string. Returns NULL when out of memory. */
const char *rn_message_text(rn_arena *arena, rn_message string);

/* An iterator over a repeated numeric field, packed or not. Set the first three members. */
typedef struct rn_numbers {
    rn_message message;
    uint32_t number;
    rn_wire_type type;
    rn_message packed;
} rn_numbers;

bool rn_numbers_next(rn_numbers *numbers, uint64_t *out_bits);
/* Returns how many numbers are left. That is at most their size in bytes, so it is safe to
 * allocate. */
size_t rn_numbers_count(rn_numbers numbers);
/* Reads a whole repeated field of integers. Returns NULL when out of memory. */
const int64_t *rn_message_ints(rn_arena *arena, rn_message message, uint32_t number,
                               size_t *out_count);

#endif
