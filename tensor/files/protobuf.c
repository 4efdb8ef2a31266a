/* A zero-copy reader of protobuf's wire format. */
#include "tensor/files/protobuf.h"

#include <string.h>

#include "tensor/half.h"

enum { LONGEST_VARINT = 10, LAST_FIELD_NUMBER = (1 << 29) - 1 };

static const char no_memory[] = "out of memory";

rn_status rn_proto_status(const rn_proto *file) {
    if (!file->damage)
        return RN_OK;
    if (file->damage == no_memory)
        return rn_out_of_memory();
    return rn_fail(RN_BAD_FILE, "damaged at offset %zu: %s", file->offset, file->damage);
}

/* Records damage at the start of `where`. `what` is not copied, so it must be a string literal. */
static void record_damage(rn_message where, const char *what) {
    if (!where.file || where.file->damage)
        return;
    where.file->damage = what;
    /* Damage inside a merged message has no offset in the file. */
    size_t offset = (uintptr_t)where.at - (uintptr_t)where.file->start;
    where.file->offset = offset <= where.file->size ? offset : 0;
}

static bool refuse(rn_message where, const char *what) {
    record_damage(where, what);
    return false;
}

static bool has_more(const rn_message *message) {
    return message->at != message->end && !message->file->damage;
}

static bool read_varint(rn_message *from, uint64_t *out) {
    size_t size = rn_message_size(*from);
    *out = 0;
    for (size_t i = 0; i < size && i < LONGEST_VARINT; i++) {
        *out |= (uint64_t)(from->at[i] & 0x7f) << 7 * i;
        if (from->at[i] & 0x80)
            continue;
        from->at += i + 1;
        return true;
    }
    return refuse(*from, size < LONGEST_VARINT ? "a number is cut short" : "a number is too long");
}

static bool read_number(rn_message *from, rn_wire_type type, uint64_t *out) {
    if (type == RN_WIRE_VARINT)
        return read_varint(from, out);
    size_t size = type == RN_WIRE_FIXED32 ? 4 : 8;
    if (rn_message_size(*from) < size)
        return refuse(*from, "a number is cut short");
    *out = 0;
    for (size_t i = 0; i < size; i++)
        *out |= (uint64_t)*from->at++ << 8 * i;
    return true;
}

bool rn_message_next(rn_message *message, rn_field *field) {
    if (message->merged)
        *message = *message->merged;
    if (!has_more(message))
        return false;
    rn_message start = *message;
    uint64_t tag = 0, size = 0;
    if (!read_varint(message, &tag))
        return false;
    uint64_t number = tag >> 3, type = tag & 7;
    if (!number || number > LAST_FIELD_NUMBER || (type > RN_WIRE_BYTES && type != RN_WIRE_FIXED32))
        return refuse(start, "this is not the start of a field");
    *field = (rn_field){.number = (uint32_t)number, .type = (rn_wire_type)type, .body = *message};
    if (type == RN_WIRE_BYTES) {
        if (!read_varint(message, &size))
            return false;
        if (size > rn_message_size(*message))
            return refuse(start, "a field runs past the end of what holds it, as in a file that "
                                 "was cut short");
        field->body.at = message->at;
        message->at += size;
    } else if (!read_number(message, field->type, &field->bits)) {
        return false;
    }
    field->body.end = message->at;
    return true;
}

bool rn_message_seek(rn_message *message, uint32_t number, rn_field *field) {
    while (rn_message_next(message, field))
        if (field->number == number)
            return true;
    return false;
}

size_t rn_message_count(rn_message message, uint32_t number) {
    size_t count = 0;
    for (rn_field field; rn_message_seek(&message, number, &field);)
        count++;
    return count;
}

static bool has_type(const rn_field *field, rn_wire_type type) {
    return field->type == type || refuse(field->body, "a field holds the wrong kind of value");
}

int64_t rn_field_int(const rn_field *field) {
    return has_type(field, RN_WIRE_VARINT) ? (int64_t)field->bits : 0;
}

float rn_field_float(const rn_field *field) {
    return has_type(field, RN_WIRE_FIXED32) ? rn_f32_from_bits((uint32_t)field->bits) : 0;
}

rn_message rn_field_body(const rn_field *field) {
    return has_type(field, RN_WIRE_BYTES) ? field->body : (rn_message){0};
}

int64_t rn_message_int(rn_message message, uint32_t number) {
    int64_t last = 0;
    for (rn_field field; rn_message_seek(&message, number, &field);)
        last = rn_field_int(&field);
    return last;
}

/* Messages merge by joining their bytes. Nested ones are joined again at each level, so a limit
 * keeps a small file from taking much memory. */
static const rn_message *join_bodies(rn_message message, uint32_t number, size_t size) {
    enum { FREE_BYTES = 1 << 20, MOST_COPIES = 16 };
    rn_proto *file = message.file;
    file->joined += sizeof message + size;
    if (file->joined > FREE_BYTES + MOST_COPIES * file->size) {
        record_damage(message, "too many messages are split into parts");
        return NULL;
    }
    rn_message *joined = rn_arena_alloc(file->arena, 1, sizeof *joined + size);
    if (!joined) {
        record_damage(message, no_memory);
        return NULL;
    }
    uint8_t *to = (uint8_t *)(joined + 1);
    *joined = (rn_message){.file = file, .at = to, .end = to + size};
    for (rn_field field; rn_message_seek(&message, number, &field);) {
        memcpy(to, field.body.at, rn_message_size(field.body));
        to += rn_message_size(field.body);
    }
    return joined;
}

rn_message rn_message_body(rn_message message, uint32_t number) {
    rn_message last = {0}, rest = message;
    size_t size = 0;
    for (rn_field field; rn_message_seek(&rest, number, &field); size += rn_message_size(last))
        last = rn_field_body(&field);
    if (size > rn_message_size(last) && message.file->arena && !message.file->damage)
        last.merged = join_bodies(message, number, size);
    return last;
}

bool rn_message_equals(rn_message string, const char *text) {
    size_t size = rn_message_size(string);
    return strlen(text) == size && (!size || memcmp(string.at, text, size) == 0);
}

const char *rn_message_text(rn_arena *arena, rn_message string) {
    size_t size = rn_message_size(string);
    char *text = rn_arena_alloc(arena, size + 1, 1);
    if (text && size)
        memcpy(text, string.at, size);
    return text;
}

bool rn_numbers_next(rn_numbers *numbers, uint64_t *out_bits) {
    while (!has_more(&numbers->packed)) {
        rn_field field;
        if (!rn_message_seek(&numbers->message, numbers->number, &field))
            return false;
        /* An unpacked number is read as a packed run of one. */
        if (field.type == RN_WIRE_BYTES || has_type(&field, numbers->type))
            numbers->packed = field.body;
    }
    return read_number(&numbers->packed, numbers->type, out_bits);
}

size_t rn_numbers_count(rn_numbers numbers) {
    size_t count = 0;
    for (uint64_t bits; rn_numbers_next(&numbers, &bits);)
        count++;
    return count;
}

const int64_t *rn_message_ints(rn_arena *arena, rn_message message, uint32_t number,
                               size_t *out_count) {
    rn_numbers numbers = {.message = message, .number = number, .type = RN_WIRE_VARINT};
    *out_count = rn_numbers_count(numbers);
    int64_t *ints = RN_NEW(arena, int64_t, *out_count);
    uint64_t bits = 0;
    for (size_t i = 0; ints && i < *out_count && rn_numbers_next(&numbers, &bits); i++)
        ints[i] = (int64_t)bits;
    return ints;
}
