/* ONNX's sequences and optional values. Each is a tensor list, and a table says what the list
 * stands for. containers.rnl describes the kinds, and has the defs of their ops. */
#include <string.h>

#include "formats/onnx/expansion.h"

enum { KIND, DTYPE, PARTS, FIELD_COUNT };

static const rn_term *fields_of(const rn_onnx_model *model, const rn_value *value) {
    return value ? rn_map_get(&model->containers, &rn_port_of(value)->id,
                              sizeof rn_port_of(value)->id)
                 : NULL;
}

bool rn_onnx_is_container(const rn_onnx_model *model, const rn_value *value) {
    return fields_of(model, value) != NULL;
}

/* `parts` is `none` or a flat list. A list that has a description already keeps it. */
static rn_term describe(rn_onnx_call *n, const rn_value *list, rn_term kind, rn_term dtype,
                        rn_term parts) {
    rn_onnx_model *model = n->node->scope->model;
    if (n->b->status || fields_of(model, list))
        return RN_VAL(list);
    size_t count = rn_term_is_list(&parts) ? parts.count : 0;
    rn_term *fields = RN_NEW(&model->arena, rn_term, FIELD_COUNT + count);
    if (!rn_builder_check(n->b, fields ? RN_OK : RN_OUT_OF_MEMORY) || !fields)
        return RN_NONE;
    for (size_t i = 0; i < count; i++)
        fields[FIELD_COUNT + i] = rn_term_item(&parts, i);
    fields[KIND] = kind;
    fields[DTYPE] = dtype;
    fields[PARTS] = rn_term_is_list(&parts) ? RN_ITEMS(fields + FIELD_COUNT, count) : RN_NONE;
    const rn_port *port = rn_port_of(list);
    n->b->status = rn_map_put(&model->containers, &port->id, sizeof port->id, fields);
    return RN_VAL(list);
}

/* container(list, kind, dtype, parts=none) */
rn_term rn_onnx_container(const rn_builtin_call *c) {
    return describe(c->scope->node, rn_eval_tensor(c->scope, c->args[0].term), c->args[1].term,
                    c->args[2].term, c->args[3].term);
}

/* contents(x) */
rn_term rn_onnx_contents(const rn_builtin_call *c) {
    static const rn_term of_tensor[FIELD_COUNT] = {{.kind = RN_TERM_STRING, .string = "tensor"}};
    const rn_onnx_call *n = c->scope->node;
    rn_term x = c->args[0].term;
    const rn_term *fields =
        fields_of(n->node->scope->model, x.kind == RN_TERM_VALUE ? x.value : NULL);
    return RN_ITEMS(fields ? fields : of_tensor, FIELD_COUNT);
}

const rn_value *rn_onnx_sequence(rn_onnx_call *n, const rn_value *list, rn_dtype dtype) {
    return describe(n, list, RN_STRING("sequence"), RN_TYPE(dtype), RN_NONE).value;
}

/* ---- Through If and Loop ---- */

const rn_value *rn_onnx_to_list(rn_onnx_call *n, const rn_value *x, const rn_value *like) {
    const rn_onnx_model *model = n->node->scope->model;
    if (!fields_of(model, x) && !fields_of(model, like))
        return x;
    return rn_eval_def(&n->scope, "packed_like", RN_TERMS(RN_VAL(x), RN_VAL(like))).value;
}

const rn_value *rn_onnx_from_list(rn_onnx_call *n, const rn_value *packed, const rn_value *x,
                                  const rn_value *like) {
    const rn_onnx_model *model = n->node->scope->model;
    if (!fields_of(model, x) && !fields_of(model, like))
        return packed;
    return rn_eval_def(&n->scope, "unpacked_like",
                       RN_TERMS(RN_VAL(packed), RN_VAL(x), RN_VAL(like)))
        .value;
}

/* ---- The model's outputs ---- */

rn_status rn_onnx_container_output(rn_onnx_model *model, rn_message name, const rn_value **value) {
    const rn_term *fields = fields_of(model, *value);
    const char *text = rn_message_text(&model->arena, name);
    if (!text)
        return RN_OUT_OF_MEMORY;
    rn_builder *b = &model->graph->builder;
    rn_import_node output = rn_import_begin(model->graph, text, "output");
    if (strcmp(fields[KIND].string, "optional") != 0) {
        b->status = rn_fail(RN_UNSUPPORTED, "it is a sequence, and only tensors can be fetched");
        rn_type type = {(rn_dtype)fields[DTYPE].number.i, {.rank = RN_UNKNOWN}};
        RN_TRY(rn_import_stand_ins(model->graph, &output, (rn_values){0}, &type, 1, value));
    } else if (fields[PARTS].count) {
        *value = fields[PARTS].items->value;
    } else {
        *value = RN_CALL(b, tensor_list_get_item, RN_VAL(*value), RN_INT(0), fields[DTYPE]);
    }
    *value = rn_import_name(model->graph, &output, *value, text);
    return b->status;
}

/* ---- The ops ---- */

/* An empty optional value has only its attribute to say what it would hold. */
static rn_term optional(rn_onnx_call *n) {
    enum { ATTRIBUTE_TYPE_PROTO = 14, TYPE_SEQUENCE = 4, SEQUENCE_ITEM = 1 };
    if (rn_onnx_input(n->node, 0))
        return rn_eval(&n->scope, "optional_of(x)");
    rn_message type =
        rn_message_body(rn_onnx_find_attribute(n->node, "type").proto, ATTRIBUTE_TYPE_PROTO);
    if (!type.at)
        rn_onnx_refuse(n, "it needs an input or a 'type'");
    rn_message sequence = rn_message_body(type, TYPE_SEQUENCE);
    rn_type item;
    if (n->b->status ||
        !rn_builder_check(
            n->b, rn_onnx_tensor_type(sequence.at ? rn_message_body(sequence, SEQUENCE_ITEM) : type,
                                      NULL, &item)))
        return RN_NONE;
    return describe(n, RN_CALL(n->b, tensor_list, RN_INT(0)),
                    RN_STRING(sequence.at ? "optional sequence" : "optional"), RN_TYPE(item.dtype),
                    RN_ITEMS(NULL, 0));
}

const rn_onnx_op rn_onnx_container_ops[] = {
    {.signature = "SequenceEmpty"},
    {.signature = "SequenceConstruct"},
    {.signature = "SplitToSequence"},
    {.signature = "SequenceLength", .containers = 1},
    {.signature = "SequenceAt", .containers = 1},
    {.signature = "ConcatFromSequence", .containers = 1},
    {.signature = "SequenceInsert", .containers = 1},
    {.signature = "SequenceErase", .containers = 1},
    {.signature = "Optional(x=none, type=none)", .build = optional, .containers = 1},
    {.signature = "OptionalHasElement", .containers = 1},
    {.signature = "OptionalGetElement", .containers = 1},
    {0}};
