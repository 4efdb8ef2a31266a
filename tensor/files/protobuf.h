/* Protobuf's wire format, read in place.
 *
 * A file keeps the first damage that is met. After it every message is empty and every value zero,
 * so a reader needs no checks but rn_proto_status. Nothing here recurses: a reader that follows
 * messages into themselves must bound its own depth. */
#ifndef RN_TENSOR_FILES_PROTOBUF_H
#define RN_TENSOR_FILES_PROTOBUF_H

#include "base/memory.h"

/* Start it as {.start = bytes}. */
typedef struct rn_proto {
    const uint8_t *start;
    const char *damage; /* NULL while there is none */
    size_t offset;      /* of the damage */
} rn_proto;

/* The unread part of a message, or the bytes of a string. Zeroed, it is empty. */
typedef struct rn_message {
    rn_proto *file;
    const uint8_t *at, *end;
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
    uint64_t bits;   /* of a number */
    rn_message body; /* the bytes of its value */
} rn_field;

static inline rn_message rn_proto_root(rn_proto *file, size_t size) {
    return (rn_message){file, file->start, file->start + size};
}

static inline size_t rn_message_size(rn_message message) {
    return message.at ? (size_t)(message.end - message.at) : 0;
}

/* RN_BAD_FILE, with the offset and the cause, if there has been damage. */
rn_status rn_proto_status(const rn_proto *file);
/* Records damage at the start of `where`. `what` is a constant. */
void rn_proto_damage(rn_message where, const char *what);

/* for (rn_field field; rn_message_next(&message, &field);) */
bool rn_message_next(rn_message *message, rn_field *field);
/* The next with that number. */
bool rn_message_seek(rn_message *message, uint32_t number, rn_field *field);
size_t rn_message_count(rn_message message, uint32_t number);

/* A field of another wire type is damage. */
int64_t rn_field_int(const rn_field *field);
float rn_field_float(const rn_field *field);
rn_message rn_field_body(const rn_field *field);

/* A field that is not repeated: the last with that number counts, and a missing one is zero. */
int64_t rn_message_int(rn_message message, uint32_t number);
rn_message rn_message_body(rn_message message, uint32_t number);

bool rn_message_equals(rn_message string, const char *text);
/* A string as C text, cut at any zero byte. NULL when out of memory. */
const char *rn_message_text(rn_arena *arena, rn_message string);

/* Walks a repeated field of numbers, packed or not. Start it as {message, number, type}. */
typedef struct rn_numbers {
    rn_message message;
    uint32_t number;
    rn_wire_type type;
    rn_message packed;
} rn_numbers;

bool rn_numbers_next(rn_numbers *numbers, uint64_t *out_bits);
/* How many are left, which is never more than their bytes. */
size_t rn_numbers_count(rn_numbers numbers);
/* All of a repeated field of integers. NULL when out of memory. */
const int64_t *rn_message_ints(rn_arena *arena, rn_message message, uint32_t number,
                               size_t *out_count);

#endif
