/* What TensorFlow adds to the language of formulas: a node's inputs and attributes as names, its
 * prelude, and builtins that depend on the node. */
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

static const int64_t to_nhwc[] = {0, 2, 3, 1}, to_nchw[] = {0, 3, 1, 2};

static rn_term permuted(rn_tf_call *c, rn_term images, const int64_t *perm) {
    if (!rn_tf_is_channels_first(c))
        return images;
    return RN_VAL(RN_CALL(c->b, transpose, images, RN_INTS(perm, 4)));
}

/* nhwc(x) transposes images from the node's data_format to NHWC, and formatted(x) transposes them
 * back. */
static rn_term nhwc(const rn_builtin_call *call) {
    return permuted(call->scope->node, call->args[0].term, to_nhwc);
}

static rn_term formatted(const rn_builtin_call *call) {
    return permuted(call->scope->node, call->args[0].term, to_nchw);
}

static rn_term in_nhwc_order(rn_tf_call *c, rn_term list) {
    if (!rn_tf_is_channels_first(c))
        return list;
    if (list.kind == RN_TERM_VALUE)
        return RN_VAL(RN_CALL(c->b, gather, list, RN_INTS(to_nhwc, 4)));
    if (list.kind != RN_TERM_INTS || (list.count != 4 && list.count != 8))
        return list;
    size_t width = list.count / 4;
    int64_t *ints = rn_tf_allocate(c->instance, list.count, sizeof *ints);
    for (size_t i = 0; ints && i < list.count; i++)
        ints[i] = list.ints[(size_t)to_nhwc[i / width] * width + i % width];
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

static const rn_builtin builtins[] = {{.name = "number", .run = number},
                                      {.name = "real", .run = real},
                                      {.name = "seed", .run = seed},
                                      {.name = "nhwc", .run = nhwc},
                                      {.name = "formatted", .run = formatted},
                                      {.name = "reordered", .run = reordered},
                                      {.name = "padding", .run = padding},
                                      {.name = "by_channel", .run = by_channel},
                                      {.name = ""}};

/* The .rnl files of this folder, as formats/build.cmake embeds them. */
extern const char rn_formats_common_source[], rn_tf_general_source[], rn_tf_images_source[],
    rn_tf_lists_source[], rn_tf_special_source[];

static const char *const prelude[] = {rn_formats_common_source, rn_tf_general_source,
                                      rn_tf_images_source,      rn_tf_lists_source,
                                      rn_tf_special_source,     NULL};

const rn_format_dialect rn_tf_dialect = {
    .prelude = prelude, .builtins = builtins, .read_name = read_name};
