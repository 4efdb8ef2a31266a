/* The libFuzzer program. FUZZ_TARGET names its target, and scripts/fuzz runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensor/files/protobuf.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

enum { DEEPEST = 24, HEAD_ROOM = 32 };

static const fuzz_target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    const char *name = getenv("FUZZ_TARGET");
    for (target = fuzz_targets; target->name; target++)
        if (name && !strcmp(name, target->name))
            return 0;
    for (target = fuzz_targets; target->name; target++)
        puts(target->name);
    exit(name != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    target->run((rn_bytes){data, size});
    return 0;
}

/* ---- Changing one field of a protobuf, so that the lengths around it stay right ---- */

static uint64_t choice;

static size_t choose(size_t count) {
    choice = choice * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(choice >> 33) % count;
}

static size_t write_varint(uint8_t *to, uint64_t number) {
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        to[size++] = (uint8_t)(number | 0x80);
    to[size++] = (uint8_t)number;
    return size;
}

static uint64_t other_number(uint64_t number) {
    static const int64_t edges[] = {INT32_MAX,        INT32_MIN, INT64_MAX, INT64_MIN,
                                    INT64_C(1) << 32, 1 << 20,   255,       -1};
    if (!choose(4))
        return (uint64_t)edges[choose(RN_COUNT(edges))];
    return choose(2) ? choose(26) : number + choose(5) - 2;
}

/* Each of these works in place, has `most` bytes of room, and gives the new size. */

static size_t mutate_message(uint8_t *data, size_t size, size_t most, int depth);

static size_t mutate_value(const rn_field *field, uint8_t *data, size_t most, int depth) {
    size_t size = rn_message_size(field->body);
    size_t head = write_varint(data, (uint64_t)field->number << 3 | field->type);
    if (field->type == RN_WIRE_VARINT)
        return head + write_varint(data + head, other_number(field->bits));
    uint8_t *body = memcpy(data + HEAD_ROOM, field->body.at, size);
    if (field->type == RN_WIRE_BYTES) {
        size = mutate_message(body, size, most - HEAD_ROOM, depth + 1);
        head += write_varint(data + head, size);
    } else {
        LLVMFuzzerMutate(body, size, size);
    }
    memmove(data + head, body, size);
    return head + size;
}

/* Drops, repeats or changes a field. What is not a message is changed as plain bytes. */
static size_t mutate_message(uint8_t *data, size_t size, size_t most, int depth) {
    rn_proto file = {.start = data};
    rn_message message = rn_proto_root(&file, size);
    rn_field chosen = {0}, field;
    size_t start = 0, count = 0;
    for (size_t at = 0; rn_message_next(&message, &field); at = (size_t)(message.at - data))
        if (!choose(++count)) {
            chosen = field;
            start = at;
        }
    if (file.damage || !count || depth == DEEPEST || most < size + 2 * (size_t)HEAD_ROOM)
        return LLVMFuzzerMutate(data, size, choose(2) && size ? size : most);
    size_t end = (size_t)(chosen.body.end - data), room = most - size + end - start, made = 0;
    size_t action = choose(16);
    uint8_t *replacement = malloc(room);
    if (!replacement)
        return size;
    if (action)
        made = mutate_value(&chosen, replacement, room, depth);
    if (action == 1 && size + made <= most)
        start = end;
    memmove(data + start + made, data + end, size - end);
    memcpy(data + start, replacement, made);
    free(replacement);
    return size - (end - start) + made;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    choice = seed;
    if (!target->is_protobuf || !choose(8))
        return LLVMFuzzerMutate(data, size, most);
    return mutate_message(data, size, most, 0);
}
