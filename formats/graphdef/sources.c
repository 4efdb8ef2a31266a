/* Where tensors come from: constants in each of their encodings, and placeholders. */
#include <string.h>

#include "formats/graphdef/table.h"
#include "tensor/dtype.h"

enum { DTYPE = 1, SHAPE = 2, CONTENT = 4 }; /* the fields of a TensorProto */
enum { MOST_REPEATS_STORED = 64 };
/* Before this version of the format, a placeholder's empty shape meant any shape, not a scalar. */
enum { FIRST_WITH_SCALAR_PLACEHOLDERS = 22 };

/* The field that lists a dtype's elements. Floats of 16 bits are listed as their bits. */
static rn_numbers listed_elements(rn_message tensor, rn_dtype dtype) {
    static const uint8_t fields[] = {
        [RN_F32] = 5,   [RN_F64] = 6,  [RN_I8] = 7,   [RN_I16] = 7,   [RN_I32] = 7,
        [RN_U8] = 7,    [RN_U16] = 7,  [RN_I64] = 10, [RN_BOOL] = 11, [RN_F16] = 13,
        [RN_BF16] = 13, [RN_U32] = 16, [RN_U64] = 17};
    rn_wire_type type = dtype == RN_F32   ? RN_WIRE_FIXED32
                        : dtype == RN_F64 ? RN_WIRE_FIXED64
                                          : RN_WIRE_VARINT;
    return (rn_numbers){.message = tensor, .number = fields[dtype], .type = type};
}

/* Takes the next elements of the list. Past its end they repeat `*last`. */
static const rn_value *take_elements(rn_builder *b, rn_numbers *list, uint64_t *last,
                                     const rn_type *type) {
    rn_tensor *tensor = NULL;
    if (b->status || !rn_builder_check(b, rn_tensor_alloc(type->dtype, &type->shape, &tensor)))
        return NULL;
    size_t size = rn_dtype_size(type->dtype), count = rn_tensor_count(tensor);
    rn_dtype as_bits = size == 1 ? RN_U8 : size == 2 ? RN_U16 : size == 4 ? RN_U32 : RN_U64;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        if (rn_numbers_next(list, &bits))
            *last = type->dtype == RN_BOOL ? bits != 0 : bits;
        rn_scalar_store(as_bits, tensor->data, (int64_t)i, (rn_scalar){.u = *last});
    }
    return rn_adopt_tensor(b, tensor);
}

/* A few bytes can describe a huge tensor, so a long run of repeats becomes a fill and not a
 * constant. */
static const rn_value *from_list(rn_tf_call *c, rn_numbers list, const rn_type *type) {
    int64_t listed = (int64_t)rn_numbers_count(list), count = rn_shape_count(&type->shape);
    uint64_t last = 0;
    if (count - listed <= MOST_REPEATS_STORED)
        return take_elements(c->b, &list, &last, type);
    rn_term head = RN_NONE;
    if (listed > 1)
        head = RN_VAL(take_elements(c->b, &list, &last, &(rn_type){type->dtype, {1, {listed}}}));
    rn_term repeated = RN_VAL(take_elements(c->b, &list, &last, &(rn_type){.dtype = type->dtype}));
    rn_term whole =
        rn_eval_def(&c->scope, "repeated_constant",
                    RN_TERMS(head, repeated, RN_INT(count - listed), RN_DIMS(&type->shape)));
    return rn_eval_tensor(&c->scope, whole);
}

/* Gives the elements' raw bytes, if the file stores them that way. */
static rn_message raw_elements(rn_message tensor, const rn_type *type) {
    rn_message content = rn_message_body(tensor, CONTENT);
    rn_numbers list = listed_elements(tensor, type->dtype);
    rn_field packed;
    if (rn_message_size(content) || list.type == RN_WIRE_VARINT)
        return content;
    bool is_whole = rn_message_count(tensor, list.number) == 1 &&
                    rn_message_seek(&tensor, list.number, &packed) &&
                    rn_message_size(packed.body) == rn_shape_bytes(type->dtype, &type->shape);
    return is_whole && packed.type == RN_WIRE_BYTES ? packed.body : content;
}

static const rn_value *read_constant(rn_tf_call *c) {
    rn_tf_importer *importer = c->instance->importer;
    rn_message tensor = rn_tf_field(c, "value", RN_TF_TENSOR);
    rn_type type = {0};
    if (!tensor.at)
        rn_tf_reject(c->instance, c->node, rn_fail(RN_BAD_FILE, "it has no value"));
    if (c->b->status ||
        !rn_builder_check(c->b, rn_tf_check_dtype(rn_message_int(tensor, DTYPE), &type.dtype)) ||
        !rn_builder_check(c->b, rn_tf_read_shape(rn_message_body(tensor, SHAPE), &type.shape)))
        return NULL;
    rn_tf_reject(c->instance, c->node,
                 rn_shape_is_known(&type.shape)
                     ? rn_shape_check_size(type.dtype, &type.shape)
                     : rn_fail(RN_BAD_FILE, "a constant's shape must be known"));
    if (c->b->status)
        return NULL;
    rn_message raw = raw_elements(tensor, &type);
    if (!rn_message_size(raw) || !rn_shape_count(&type.shape))
        return from_list(c, listed_elements(tensor, type.dtype), &type);
    const rn_value *value = rn_import_constant(importer->graph, importer->blob,
                                               (rn_bytes){raw.at, rn_message_size(raw)}, &type);
    rn_tf_reject(c->instance, c->node, c->b->status);
    return value;
}

void rn_tf_build_const(rn_tf_call *c) {
    rn_tf_node *node = c->node;
    const rn_value *value = node->constant ? node->constant : read_constant(c);
    if (value && rn_port_of(value)->node->kind == RN_NODE_CONSTANT &&
        rn_tf_own_field(node, "value", RN_TF_TENSOR).at)
        node->constant = value;
    rn_tf_give(c, value);
}

static rn_status read_declared_shape(const rn_tf_call *c, rn_shape *out) {
    rn_message shape = rn_tf_field(c, "shape", RN_TF_SHAPE);
    *out = (rn_shape){.rank = RN_UNKNOWN};
    return shape.at ? rn_tf_read_shape(shape, out) : RN_OK;
}

/* The graph of a tf.function has a placeholder for each resource that the function captured. The op
 * that takes it tells which kind it is. */
static rn_status refuse_captured(const rn_tf_node *node) {
    const rn_tf_use *use = node->uses;
    for (int step = 0; use && use->reader->source.node && step < RN_TF_MAX_DEPTH; step++)
        use = use->reader->uses;
    const char *op = use ? use->reader->op : "";
    const char *what = strstr(op, "Table") ? "a lookup table"
                       : strstr(op, "Var") || strstr(op, "ResourceGather")
                           ? "a variable"
                           : "a variable or a table";
    return rn_fail(RN_UNSUPPORTED,
                   "it is %s, whose contents are not in the file. Load the model's SavedModel, "
                   "which has them",
                   what);
}

rn_status rn_tf_declared_type(const rn_tf_call *c, rn_type *out) {
    int64_t code = rn_tf_number(c, "dtype", 0);
    if (code == RN_TF_DT_RESOURCE)
        return refuse_captured(c->node);
    RN_TRY(rn_tf_check_dtype(code, &out->dtype));
    RN_TRY(read_declared_shape(c, &out->shape));
    if (!out->shape.rank && !strcmp(c->node->op, "Placeholder") &&
        c->instance->importer->file.producer < FIRST_WITH_SCALAR_PLACEHOLDERS)
        out->shape.rank = RN_UNKNOWN;
    return RN_OK;
}

void rn_tf_build_placeholder(rn_tf_call *c) {
    rn_type type = {0};
    if (c->instance->name)
        c->b->status = rn_fail(RN_UNSUPPORTED, "it cannot be fed inside a function or the init op");
    else if (rn_builder_check(c->b, rn_tf_declared_type(c, &type)))
        rn_tf_give(c, rn_graph_add_input(c->instance->importer->graph, &type));
}

/* A bool default, such as is_training, stays a known value, so that conditionals on it are resolved
 * at load. It cannot change any shape. */
void rn_tf_build_default(rn_tf_call *c) {
    rn_shape shape;
    const rn_value *value = rn_tf_input(c, 0);
    if (!value || !rn_builder_check(c->b, read_declared_shape(c, &shape)))
        return;
    bool is_flag = value->dtype == RN_BOOL && rn_shape_equal(&shape, &value->shape);
    rn_tf_evaluate(c, is_flag ? "identity(x0)" : "placeholder_with_default(x0, shape)");
}
