/* The functions of formulas that are not ops, since they depend on the node or on a dtype. */
#include <string.h>

#include "formats/graphdef/table.h"
#include "ops/formula.h"
#include "tensor/dtype.h"

/* default(x, y) is for an attribute whose default is not that of the parameter it is passed to. */
static rn_term or_default(void *context, const rn_term *arguments) {
    (void)context;
    return arguments[arguments[0].kind == RN_TERM_NONE];
}

/* as(x, y) is x in the dtype that y is or has. Unlike cast it adds nothing where they agree. */
static rn_term as(void *context, const rn_term *arguments) {
    rn_tf_call *c = context;
    const rn_term *like = &arguments[1];
    if (like->kind != RN_TERM_VALUE && like->kind != RN_TERM_DTYPE)
        return arguments[0];
    rn_dtype dtype = like->kind == RN_TERM_VALUE ? like->value->dtype : (rn_dtype)like->number.i;
    return RN_VAL(rn_cast(c->b, arguments[0].value, dtype));
}

/* number(x) makes bools countable, and real(x) holds integers exactly in floats. */
static rn_term number(void *context, const rn_term *arguments) {
    rn_tf_call *c = context;
    const rn_value *x = arguments[0].value;
    return RN_VAL(x->dtype == RN_BOOL ? rn_cast(c->b, x, RN_I32) : x);
}

static rn_term real(void *context, const rn_term *arguments) {
    rn_tf_call *c = context;
    const rn_value *x = arguments[0].value;
    return RN_VAL(rn_dtype_in(x->dtype, RN_INTEGERS) ? rn_cast(c->b, x, RN_F64) : x);
}

/* quotient(x, y) divides as C does. */
static rn_term quotient(void *context, const rn_term *arguments) {
    rn_tf_call *c = context;
    bool is_float = rn_dtype_in(arguments[1].value->dtype, RN_FLOATS);
    return RN_VAL(
        rn_apply_first(c->b, is_float ? &rn_op_divide : &rn_op_truncatediv, arguments, 2));
}

/* TensorFlow draws afresh only if both of its seeds are 0. */
static rn_term seed(void *context, const rn_term *arguments) {
    rn_tf_call *c = context;
    (void)arguments;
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

/* nhwc(x) takes images from the node's data_format, and formatted(x) takes them back. */
static rn_term nhwc(void *context, const rn_term *arguments) {
    return permuted(context, arguments[0], to_nhwc);
}

static rn_term formatted(void *context, const rn_term *arguments) {
    return permuted(context, arguments[0], to_nchw);
}

/* reordered(x) puts a number or a pair for each axis in the order of NHWC. */
static rn_term reordered(void *context, const rn_term *arguments) {
    rn_tf_call *c = context;
    rn_term list = arguments[0];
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

static rn_term padding(void *context, const rn_term *arguments) {
    rn_tf_call *c = context;
    (void)arguments;
    if (!rn_message_equals(rn_tf_field(c, "padding", RN_TF_STRING), "EXPLICIT"))
        return rn_tf_term(c, "padding");
    rn_term amounts = rn_tf_term(c, "explicit_paddings");
    return reordered(c, &amounts);
}

rn_term rn_tf_column(int rank) {
    static const int64_t column[RN_MAX_RANK] = {-1, 1, 1, 1, 1, 1, 1, 1};
    return RN_INTS(column, rank);
}

/* by_channel(v, x) shapes a vector to broadcast along the channels of x. */
static rn_term by_channel(void *context, const rn_term *arguments) {
    rn_tf_call *c = context;
    int rank = arguments[1].value->shape.rank;
    if (!rn_tf_is_channels_first(c) || (rank != RN_UNKNOWN && rank <= 2))
        return arguments[0];
    rn_tf_let(c, "z", arguments[1]);
    rn_term shape =
        rank != RN_UNKNOWN
            ? rn_tf_column(rank - 1)
            : RN_VAL(rn_tf_compute(c, "concat([[-1], ones([maximum(rank(z) - 2, 0)], i32)])"));
    return RN_VAL(RN_CALL(c->b, reshape, arguments[0], shape));
}

rn_helper *rn_tf_find_helper(const char *name) {
    static const struct {
        char name[16];
        rn_helper *helper;
    } helpers[] = {{"default", or_default},
                   {"as", as},
                   {"number", number},
                   {"real", real},
                   {"quotient", quotient},
                   {"seed", seed},
                   {"nhwc", nhwc},
                   {"formatted", formatted},
                   {"reordered", reordered},
                   {"padding", padding},
                   {"by_channel", by_channel}};
    for (size_t i = 0; i < RN_COUNT(helpers); i++)
        if (*helpers[i].name == *name && !strcmp(helpers[i].name, name))
            return helpers[i].helper;
    return NULL;
}
