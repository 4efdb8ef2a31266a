/* A node's attributes as the arguments of runnel's ops. */
#include <string.h>

#include "formats/graphdef/importer.h"
#include "tensor/half.h"

rn_message rn_tf_attribute_of(const rn_tf_instance *instance, const rn_tf_node *node,
                              const char *name) {
    rn_message value = rn_tf_find_attribute(node->attributes, name, strlen(name));
    for (; instance->caller; instance = instance->caller) {
        rn_message placeholder = rn_message_body(value, RN_TF_PLACEHOLDER);
        if (!placeholder.at)
            break;
        value = rn_tf_find_attribute(instance->bindings, (const char *)placeholder.at,
                                     rn_message_size(placeholder));
    }
    return value;
}

rn_message rn_tf_field(const rn_tf_call *c, const char *name, uint32_t number) {
    return rn_message_body(rn_tf_attribute_of(c->instance, c->node, name), number);
}

/* Gives the one field that an AttrValue holds. The field's number is 0 if there is none. */
static rn_field only_field(const rn_tf_call *c, const char *name) {
    rn_message value = rn_tf_attribute_of(c->instance, c->node, name);
    rn_field last = {0};
    for (rn_field field; rn_message_next(&value, &field);)
        last = field;
    return last;
}

int64_t rn_tf_number(const rn_tf_call *c, const char *name, int64_t default_value) {
    rn_field field = only_field(c, name);
    return field.number && field.type == RN_WIRE_VARINT ? rn_field_int(&field) : default_value;
}

static rn_status read_shape(rn_arena *arena, rn_message message, rn_term *out) {
    rn_shape *shape = RN_NEW(arena, rn_shape, 1);
    if (!shape)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_tf_read_shape(message, shape));
    if (shape->rank != RN_UNKNOWN)
        *out = RN_DIMS(shape);
    return RN_OK;
}

static rn_status read_floats_and_strings(rn_arena *arena, rn_message list, rn_term *out) {
    rn_numbers floats = {.message = list, .number = RN_TF_FLOAT, .type = RN_WIRE_FIXED32};
    size_t count = rn_numbers_count(floats) + rn_message_count(list, RN_TF_STRING), filled = 0;
    rn_term *items = RN_NEW(arena, rn_term, count);
    if (!items)
        return RN_OUT_OF_MEMORY;
    for (uint64_t bits; filled < count && rn_numbers_next(&floats, &bits);)
        items[filled++] = RN_REAL(rn_f32_from_bits((uint32_t)bits));
    for (rn_field field; filled < count && rn_message_seek(&list, RN_TF_STRING, &field);) {
        items[filled] = RN_STRING(rn_message_text(arena, rn_field_body(&field)));
        if (!items[filled++].string)
            return RN_OUT_OF_MEMORY;
    }
    if (filled)
        *out = RN_ITEMS(items, filled);
    return RN_OK;
}

static rn_status read_list(rn_arena *arena, rn_message list, rn_term *out) {
    size_t count = 0;
    const int64_t *ints = rn_message_ints(arena, list, RN_TF_INT, &count);
    if (!ints)
        return RN_OUT_OF_MEMORY;
    if (!count)
        return read_floats_and_strings(arena, list, out);
    *out = RN_INTS(ints, count);
    return RN_OK;
}

static rn_status read_term(rn_arena *arena, const rn_field *field, rn_term *out) {
    rn_dtype dtype = RN_NO_DTYPE;
    switch (field->number) {
    case RN_TF_LIST:
        return read_list(arena, rn_field_body(field), out);
    case RN_TF_STRING:
        *out = RN_STRING(rn_message_text(arena, rn_field_body(field)));
        return out->string ? RN_OK : RN_OUT_OF_MEMORY;
    case RN_TF_INT:
        *out = RN_INT(rn_field_int(field));
        break;
    case RN_TF_FLOAT:
        *out = RN_REAL(rn_field_float(field));
        break;
    case RN_TF_FLAG:
        *out = RN_FLAG(rn_field_int(field));
        break;
    case RN_TF_TYPE:
        RN_TRY(rn_tf_check_dtype(rn_field_int(field), &dtype));
        *out = RN_TYPE(dtype);
        break;
    case RN_TF_SHAPE:
        return read_shape(arena, rn_field_body(field), out);
    default:
        break;
    }
    return RN_OK;
}

rn_term rn_tf_term(rn_tf_call *c, const char *name) {
    rn_term term = RN_NONE;
    rn_field field = only_field(c, name);
    if (!c->b->status)
        rn_builder_check(c->b, read_term(&c->instance->importer->file.arena, &field, &term));
    return c->b->status ? RN_NONE : term;
}
