/* Scaled dot-product attention, as a composite op: softmax(query @ key' * scale + mask) @ value.
 *
 * One formula serves as the lowering and, differentiated, as the gradient. A device that has an
 * RN_ATTENTION kernel runs that in its place, and never stores the scores. */
#include <math.h>

#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/view.h"

enum { QUERY, KEY, VALUE, MASK, SCALE, CAUSAL };

/* The last three axes of an operand, counted from the end. */
enum { HEADS = -3, TOKENS = -2, SIZE = -1 };

static int64_t dim_at(const rn_shape *shape, int axis) {
    return shape->rank < -axis ? RN_UNKNOWN : shape->dims[shape->rank + axis];
}

static int64_t dim_of(const rn_call *call, int param, int axis) {
    return dim_at(rn_call_shape(call, param), axis);
}

static rn_shape batch_of(const rn_shape *shape) {
    return rn_shape_reduce(shape, 7U << (shape->rank + HEADS), false);
}

static rn_shape with_last_axes(rn_shape batch, int64_t heads, int64_t tokens, int64_t size) {
    batch.dims[batch.rank++] = heads;
    batch.dims[batch.rank++] = tokens;
    batch.dims[batch.rank++] = size;
    return batch;
}

/* ---- Shapes ---- */

/* Gives the size that two operands must share along an axis. */
static rn_status merge_axis(const rn_call *call, int first, int second, int axis, int64_t *out) {
    static const char *const units[] = {"heads", "tokens", "elements in a head"};
    *out = dim_of(call, first, axis);
    if (rn_dim_merge(out, dim_of(call, second, axis)))
        return RN_OK;
    return rn_refuse("'%s' has %" PRId64 " %s, and '%s' has %" PRId64, call->op->params[first].name,
                     *out, units[axis - HEADS], call->op->params[second].name,
                     dim_of(call, second, axis));
}

static bool may_form_groups(int64_t heads, int64_t key_heads) {
    if (heads < 0 || key_heads < 0 || heads == key_heads)
        return true;
    return key_heads && heads > key_heads && heads % key_heads == 0;
}

static rn_status refuse_groups(int64_t heads, int64_t key_heads) {
    return rn_refuse("the %" PRId64 " heads of 'query' do not divide evenly among the %" PRId64
                     " of 'key'; the axes are [..., heads, tokens, size]",
                     heads, key_heads);
}

static rn_status infer_attention(const rn_call *call, rn_shape *out) {
    rn_shape batch = {0};
    for (int param = QUERY; param <= VALUE; param++) {
        rn_status status = rn_check_rank(call, param, 3, RN_MAX_RANK);
        RN_TRY(rn_annotate(status, "the axes are [..., heads, tokens, size]"));
        rn_shape own = batch_of(rn_call_shape(call, param));
        status = rn_shape_broadcast(&batch, &own);
        RN_TRY(rn_annotate(status, "in the batch axes"));
    }
    int64_t heads = dim_of(call, QUERY, HEADS), queries = dim_of(call, QUERY, TOKENS);
    int64_t size, key_heads, keys;
    RN_TRY(merge_axis(call, QUERY, KEY, SIZE, &size));
    RN_TRY(merge_axis(call, KEY, VALUE, HEADS, &key_heads));
    RN_TRY(merge_axis(call, KEY, VALUE, TOKENS, &keys));
    if (!may_form_groups(heads, key_heads))
        return refuse_groups(heads, key_heads);
    rn_shape scores = with_last_axes(batch, heads, queries, keys);
    *out = with_last_axes(batch, heads, queries, dim_of(call, VALUE, SIZE));
    return rn_check_fits(call, MASK, &scores);
}

/* ---- Grouped heads ----
 *
 * The heads of queries that share a head of keys lie next to each other in memory. So they can be
 * read as one head with more tokens, which makes one taller product and repeats no key. */

static rn_status infer_regroup_heads(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, 0, 3, RN_MAX_RANK));
    RN_TRY(rn_check_rank(call, 1, 3, RN_MAX_RANK));
    int64_t heads = dim_of(call, 0, HEADS), wanted = dim_of(call, 1, HEADS);
    *out = *rn_call_shape(call, 0);
    if (heads == wanted && heads != RN_UNKNOWN)
        return RN_OK;
    int64_t rows = rn_dim_multiply(heads, dim_of(call, 0, TOKENS));
    bool is_known = rows >= 0 && wanted >= 0;
    if (is_known && (!wanted || rows % wanted))
        return refuse_groups(heads, wanted);
    out->dims[out->rank + HEADS] = wanted;
    out->dims[out->rank + TOKENS] = is_known ? rows / wanted : RN_UNKNOWN;
    return RN_OK;
}

/* Reshapes [..., heads, tokens, size] to have as many heads as `like`. */
const rn_op_def rn_op_regroup_heads = {
    .name = "regroup_heads",
    .params = RN_PARAMS(RN_ANY_TENSOR("input"), {.name = "like",
                                                 .kind = RN_PARAM_TENSOR,
                                                 .dtypes = RN_FLOATS,
                                                 .flags = RN_OWN_DTYPE | RN_SHAPE_ONLY}),
    .flags = RN_INTERNAL_OP,
    .infer = infer_regroup_heads,
    .lower = rn_lower_alias,
    .grad = rn_grad_reshaped,
};

/* x, which has the query's heads, times the keys or the values. */
static const rn_value *grouped_product(rn_builder *b, const rn_call *call, const rn_value *x,
                                       int param) {
    const rn_value *shared = rn_widen(b, rn_call_tensor(call, param));
    const rn_value *product = RN_CALL(b, matmul, RN_VAL(RN_BINARY(b, regroup_heads, x, shared)),
                                      RN_VAL(shared), RN_FLAG(false), RN_FLAG(param == KEY));
    return RN_BINARY(b, regroup_heads, product, rn_call_tensor(call, QUERY));
}

/* ---- The formula. In a gradient, sizes and ranks may be unknown. ---- */

/* The size of an axis, as an i64 scalar. */
static const rn_value *size_of(rn_builder *b, const rn_call *call, int param, int axis) {
    if (dim_of(call, param, axis) >= 0)
        return rn_integer(b, RN_I64, dim_of(call, param, axis));
    const rn_value *sizes = RN_CALL(b, shape, rn_arg_term(call, param), RN_TYPE(RN_I64));
    return RN_CALL(b, gather, RN_VAL(RN_CALL(b, reverse, RN_VAL(sizes), RN_INT(0))),
                   RN_INT(-1 - axis));
}

static double known_scale(const rn_call *call) {
    if (call->args[SCALE].given)
        return call->args[SCALE].real;
    return 1 / sqrt((double)RN_MAX(dim_of(call, QUERY, SIZE), 1));
}

static const rn_value *scaled(rn_builder *b, const rn_call *call, const rn_value *scores) {
    if (!scores)
        return NULL;
    if (rn_call_tensor(call, SCALE))
        return rn_mul(b, scores, rn_real_arg(b, call, SCALE, scores->dtype));
    if (call->args[SCALE].given || dim_of(call, QUERY, SIZE) >= 0)
        return rn_times(b, scores, known_scale(call));
    const rn_value *size = RN_CALL(b, maximum, RN_VAL(size_of(b, call, QUERY, SIZE)), RN_INT(1));
    return rn_mul(b, scores, RN_UNARY(b, rsqrt, rn_cast(b, size, scores->dtype)));
}

/* A bool [queries, keys], or NULL if causality hides nothing, as from a lone query. */
static const rn_value *causal_mask(rn_builder *b, const rn_call *call) {
    const rn_value *flag = rn_call_tensor(call, CAUSAL);
    if ((!flag && !call->args[CAUSAL].integer) || dim_of(call, QUERY, TOKENS) == 1)
        return NULL;
    const rn_value *keys = size_of(b, call, KEY, TOKENS);
    const rn_value *first = rn_sub(b, keys, size_of(b, call, QUERY, TOKENS));
    const rn_value *positions = RN_BINARY(b, range, first, keys);
    const rn_value *visible = RN_BINARY(b, less_equal, RN_UNARY(b, range, keys),
                                        RN_CALL(b, expand_dims, RN_VAL(positions), RN_INT(1)));
    if (!flag)
        return visible;
    flag = RN_CALL(b, reshape, RN_VAL(flag), RN_INTS(flag->shape.dims, 0));
    return RN_BINARY(b, logical_or, visible, RN_UNARY(b, logical_not, flag));
}

/* Whether each query sees each key, with at least the axis of keys; NULL if all do. */
static const rn_value *visibility(rn_builder *b, const rn_call *call, const rn_value *mask) {
    const rn_value *causal = causal_mask(b, call);
    if (!mask)
        return causal;
    if (mask->dtype != RN_BOOL)
        mask = RN_BINARY(b, not_equal, mask, rn_like(b, mask, -INFINITY));
    if (causal)
        return RN_BINARY(b, logical_and, mask, causal);
    if (!mask || mask->shape.rank >= 1)
        return mask;
    return RN_CALL(b, logical_and, RN_VAL(mask), RN_ITEMS(&RN_FLAG(true), 1));
}

static bool may_hide_every_key(const rn_call *call) {
    int64_t queries = dim_of(call, QUERY, TOKENS), keys = dim_of(call, KEY, TOKENS);
    bool has_enough_keys = queries >= 0 ? queries <= keys : queries == keys && keys != RN_UNKNOWN;
    return call->args[MASK].given || !has_enough_keys;
}

/* The mask as a kernel takes it: a bool, or of the query's dtype, or of the dtype of the scores. */
static const rn_value *converted_mask(rn_builder *b, const rn_call *call) {
    const rn_value *mask = rn_call_tensor(call, MASK);
    if (!mask || mask->dtype == RN_BOOL || mask->dtype == call->dtype)
        return mask;
    return rn_cast(b, mask, call->dtype == RN_F64 ? RN_F64 : RN_F32);
}

/* A query that sees no key gets scores of 0 rather than -inf, and its result is then zeroed. That
 * keeps NaN out of its softmax, and so out of the gradients. */
static const rn_value *attend(rn_builder *b, const rn_call *call, const rn_value *mask) {
    const rn_value *query = rn_widen(b, rn_call_tensor(call, QUERY));
    const rn_value *scores = scaled(b, call, grouped_product(b, call, query, KEY));
    if (mask && mask->dtype != RN_BOOL)
        scores = rn_add(b, scores, rn_widen(b, mask));
    const rn_value *visible = visibility(b, call, mask), *sees_any = NULL;
    if (visible) {
        const rn_value *hidden = rn_like(b, scores, -INFINITY);
        if (may_hide_every_key(call)) {
            sees_any = RN_CALL(b, reduce_any, RN_VAL(visible), RN_INT(-1), RN_FLAG(true));
            hidden = rn_only_where(b, sees_any, hidden);
        }
        scores = rn_select(b, visible, scores, hidden);
    }
    const rn_value *result = grouped_product(b, call, RN_UNARY(b, softmax, scores), VALUE);
    return rn_cast(b, sees_any ? rn_only_where(b, sees_any, result) : result, call->dtype);
}

static const rn_value *attention_formula(rn_builder *b, const rn_call *call) {
    return attend(b, call, converted_mask(b, call));
}

static const rn_value *grad_attention(rn_builder *b, const rn_grad *g) {
    return rn_grad_of_formula(b, g, attention_formula);
}

/* ---- The whole kernel ---- */

static void lower_attention(rn_builder *b, const rn_call *call, const rn_type *types,
                            const rn_value **out) {
    const rn_value *inputs[] = {rn_call_tensor(call, QUERY), rn_call_tensor(call, KEY),
                                rn_call_tensor(call, VALUE), converted_mask(b, call)};
    *out = attend(b, call, inputs[MASK]);
    /* A kernel takes no empty operand. */
    if (b->status || !rn_shape_count(&inputs[KEY]->shape))
        return;
    rn_view views[RN_COUNT(inputs)];
    rn_kernel_desc desc = {.family = RN_ATTENTION,
                           .input_count = inputs[MASK] ? 4 : 3,
                           .output_count = 1,
                           .views = views,
                           .attention = {.batch = batch_of(&types->shape),
                                         .heads = dim_of(call, QUERY, HEADS),
                                         .key_heads = dim_of(call, KEY, HEADS),
                                         .queries = dim_of(call, QUERY, TOKENS),
                                         .keys = dim_of(call, KEY, TOKENS),
                                         .size = dim_of(call, QUERY, SIZE),
                                         .value_size = dim_of(call, VALUE, SIZE),
                                         .scale = known_scale(call),
                                         .causal = call->args[CAUSAL].integer != 0}};
    for (int i = 0; i < desc.input_count; i++)
        views[i] = rn_view_broadcast(&inputs[i]->shape, &types->shape);
    rn_emit_composite(b, &desc, inputs, *out);
}

#define HEADS_OF(keyword) \
    { .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS }

const rn_op_def rn_op_attention = {
    .name = "attention",
    .summary =
        "softmax(query @ key' * scale + mask) @ value, on [..., heads, tokens, size]; scale is "
        "1 / sqrt(size) unless given. Keys and values may have fewer heads, each shared by "
        "adjacent heads of queries. A bool mask keeps what is true, and a float mask is added. "
        "causal hides later keys, with the last query lined up with the last key. A query that "
        "sees no key gives zeros.",
    .params = RN_PARAMS(HEADS_OF("query"), HEADS_OF("key"), HEADS_OF("value"),
                        {.name = "mask",
                         .kind = RN_PARAM_TENSOR,
                         .dtypes = RN_FLOATS | RN_BOOLS,
                         .default_value = "none",
                         .flags = RN_OWN_DTYPE},
                        {.name = "scale",
                         .kind = RN_PARAM_REAL,
                         .default_value = "none",
                         .flags = RN_MAY_BE_SYMBOLIC},
                        {.name = "causal",
                         .kind = RN_PARAM_FLAG,
                         .default_value = "false",
                         .flags = RN_MAY_BE_SYMBOLIC}),
    .infer = infer_attention,
    .lower = lower_attention,
    .grad = grad_attention,
};
