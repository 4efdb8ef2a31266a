/* What TensorFlow adds to the language of formulas: a node's inputs and attributes as names, its
 * prelude, and builtins that depend on the node. */
#include <float.h>
#include <string.h>

#include "formats/graphdef/table.h"
#include "ops/formula.h"

static rn_term read_name(void *node, const char *name) {
    rn_tf_call *c = node;
    if (name[0] == 'x' && name[1] >= '0' && name[1] <= '9')
        return RN_VAL(rn_tf_input(c, name[1] - '0'));
    if (strcmp(name, "inputs") != 0)
        return rn_tf_term(c, name);
    rn_values inputs = rn_tf_inputs(c, 0, RN_MAX(c->node->data_count, 1));
    return RN_VALS(inputs.items, inputs.count);
}

void rn_tf_give_term(rn_tf_call *c, rn_term outputs) {
    rn_term list = rn_term_is_list(&outputs) ? outputs : RN_ITEMS(&outputs, 1);
    for (size_t i = 0; !c->b->status && i < list.count; i++) {
        rn_term item = rn_term_item(&list, i);
        rn_tf_give(c, rn_term_to_value(c->b, &item, RN_NO_DTYPE));
    }
}

void rn_tf_evaluate(rn_tf_call *c, const char *formula) {
    rn_tf_give_term(c, rn_eval(&c->scope, formula));
}

void rn_tf_apply_rule(rn_tf_call *c, const rn_tf_rule *rule) {
    if (c->b->status)
        return;
    if (rule->build)
        rule->build(c);
    else
        rn_tf_evaluate(c, rule->formula);
}

/* ---- Dtypes and seeds ---- */

/* number(x) converts bools to integers, and real(x) converts integers to floats that hold them
 * exactly. */
static rn_term number(const rn_builtin_call *call) {
    rn_tf_call *c = call->scope->node;
    const rn_value *x = call->args[0].term.value;
    return RN_VAL(x->dtype == RN_BOOL ? rn_cast(c->b, x, RN_I32) : x);
}

static rn_term real(const rn_builtin_call *call) {
    rn_tf_call *c = call->scope->node;
    const rn_value *x = call->args[0].term.value;
    return RN_VAL(rn_dtype_in(x->dtype, RN_INTEGERS) ? rn_cast(c->b, x, RN_F64) : x);
}

/* The dtype that a builtin's argument is or has. */
static rn_dtype dtype_argument(const rn_builtin_call *call) {
    rn_term x = call->args[0].term;
    if (x.kind == RN_TERM_DTYPE)
        return (rn_dtype)x.number.i;
    if (x.kind == RN_TERM_VALUE)
        return x.value->dtype;
    rn_eval_refuse(call->scope, "expected a dtype, not %s", rn_term_description(&x));
    return RN_F32;
}

/* byte_size(x) is the size of an element, and fraction_bits(x) how many bits follow a float's
 * point. */
static rn_term byte_size(const rn_builtin_call *call) {
    return RN_INT((int64_t)rn_dtype_size(dtype_argument(call)));
}

static rn_term fraction_bits(const rn_builtin_call *call) {
    static const uint8_t bits[RN_BOOL + 1] = {
        [RN_F16] = 10, [RN_BF16] = 7, [RN_F32] = 23, [RN_F64] = 52};
    return RN_INT(bits[dtype_argument(call)]);
}

/* lowest(x) and highest(x) are the finite ends of a dtype. Converting to an integer saturates. */
static rn_term finite_end(const rn_builtin_call *call) {
    rn_dtype dtype = dtype_argument(call);
    static const double narrow[RN_BOOL + 1] = {
        [RN_F16] = 65504, [RN_BF16] = 0x1.fep127, [RN_F32] = FLT_MAX};
    return RN_VAL(
        rn_real(call->b, dtype, call->variant * (narrow[dtype] > 0 ? narrow[dtype] : DBL_MAX)));
}

/* seed() mixes the node's two seeds. If both are 0 it is `none`, and each session draws afresh. */
static rn_term seed(const rn_builtin_call *call) {
    rn_tf_call *c = call->scope->node;
    rn_fingerprint mixed = {0};
    int64_t first = rn_tf_number(c, "seed", 0), second = rn_tf_number(c, "seed2", 0);
    rn_fingerprint_add_int(&mixed, first);
    rn_fingerprint_add_int(&mixed, second);
    return first || second ? RN_INT((int64_t)(mixed.low >> 33)) : RN_NONE;
}

/* ---- Layouts ---- */

bool rn_tf_is_channels_first(const rn_tf_call *c) {
    rn_message format = rn_tf_field(c, "data_format", RN_TF_STRING);
    return rn_message_equals(format, "NCHW") || rn_message_equals(format, "NCDHW");
}

/* The permutation of a node's axes that moves the channels to the end, or back. */
static rn_term channel_move(const rn_tf_call *c, bool is_back) {
    static const int64_t moves[2][2][5] = {{{0, 2, 3, 1}, {0, 3, 1, 2}},
                                           {{0, 2, 3, 4, 1}, {0, 4, 1, 2, 3}}};
    bool is_volume = rn_message_equals(rn_tf_field(c, "data_format", RN_TF_STRING), "NCDHW");
    return RN_INTS(moves[is_volume][is_back], 4 + is_volume);
}

/* nhwc(x) transposes images or volumes from the node's data_format so that the channels are last,
 * and formatted(x) transposes them back. */
static rn_term permuted(const rn_builtin_call *call) {
    rn_tf_call *c = call->scope->node;
    if (!rn_tf_is_channels_first(c))
        return call->args[0].term;
    return RN_VAL(RN_CALL(c->b, transpose, call->args[0].term, channel_move(c, call->variant)));
}

static rn_term in_nhwc_order(rn_tf_call *c, rn_term list) {
    if (!rn_tf_is_channels_first(c))
        return list;
    rn_term move = channel_move(c, false);
    if (list.kind == RN_TERM_VALUE)
        return RN_VAL(RN_CALL(c->b, gather, list, move));
    if (list.kind != RN_TERM_INTS || (list.count != move.count && list.count != 2 * move.count))
        return list;
    size_t width = list.count / move.count;
    int64_t *ints = rn_tf_allocate(c->instance, list.count, sizeof *ints);
    for (size_t i = 0; ints && i < list.count; i++)
        ints[i] = list.ints[(size_t)move.ints[i / width] * width + i % width];
    return RN_INTS(ints, list.count);
}

/* reordered(x) puts a number or a pair for each axis in the order of NHWC. */
static rn_term reordered(const rn_builtin_call *call) {
    return in_nhwc_order(call->scope->node, call->args[0].term);
}

/* padding() is the node's word for it, or its explicit amounts. */
static rn_term padding(const rn_builtin_call *call) {
    rn_tf_call *c = call->scope->node;
    if (!rn_message_equals(rn_tf_field(c, "padding", RN_TF_STRING), "EXPLICIT"))
        return rn_tf_term(c, "padding");
    return in_nhwc_order(c, rn_tf_term(c, "explicit_paddings"));
}

/* by_channel(vector, x) shapes a vector to broadcast along the channels of x. */
static rn_term by_channel(const rn_builtin_call *call) {
    if (!rn_tf_is_channels_first(call->scope->node))
        return call->args[0].term;
    return rn_eval_along_channels(call->scope, call->args[0].term, call->args[1].term);
}

/* is_dynamic() is whether the TensorArray that the node writes may grow. It may if its handle
 * cannot be traced. */
static rn_term is_dynamic(const rn_builtin_call *call) {
    const rn_tf_call *c = call->scope->node;
    const rn_tf_node *array = c->node->data_count ? rn_tf_origin(c->node->inputs[0]).node : c->node;
    return RN_FLAG(
        strcmp(array->op, "TensorArrayV3") != 0 ||
        rn_message_int(rn_tf_attribute_of(c->instance, array, "dynamic_size"), RN_TF_FLAG));
}

static const rn_builtin builtins[] = {{.name = "is_dynamic", .run = is_dynamic},
                                      {.name = "number", .run = number},
                                      {.name = "real", .run = real},
                                      {.name = "byte_size", .run = byte_size},
                                      {.name = "fraction_bits", .run = fraction_bits},
                                      {.name = "lowest", .run = finite_end, .variant = -1},
                                      {.name = "highest", .run = finite_end, .variant = 1},
                                      {.name = "seed", .run = seed},
                                      {.name = "nhwc", .run = permuted},
                                      {.name = "formatted", .run = permuted, .variant = true},
                                      {.name = "reordered", .run = reordered},
                                      {.name = "padding", .run = padding},
                                      {.name = "by_channel", .run = by_channel},
                                      {.name = ""}};

/* The .rnl files of this folder, as formats/build.cmake embeds them. */
extern const char rn_formats_common_source[], rn_tf_boxes_source[], rn_tf_casts_source[],
    rn_tf_general_source[], rn_tf_images_source[], rn_tf_layers_source[], rn_tf_lists_source[],
    rn_tf_matrices_source[], rn_tf_pixels_source[], rn_tf_resources_source[],
    rn_tf_segments_source[], rn_tf_signals_source[], rn_tf_special_source[],
    rn_tf_stateless_source[];

static const char *const prelude[] = {
    rn_formats_common_source, rn_tf_boxes_source,     rn_tf_casts_source,
    rn_tf_general_source,     rn_tf_images_source,    rn_tf_layers_source,
    rn_tf_lists_source,       rn_tf_matrices_source,  rn_tf_pixels_source,
    rn_tf_resources_source,   rn_tf_segments_source,  rn_tf_signals_source,
    rn_tf_special_source,     rn_tf_stateless_source, NULL};

const rn_format_dialect rn_tf_dialect = {
    .prelude = prelude, .builtins = builtins, .read_name = read_name};
