/* Rotary position embeddings (RoPE), lowered to elementwise ops. Each pair of features is turned
 * through an angle that grows with the token's position, so that the product of a query and a key
 * depends only on how far apart their tokens are. */
#include <math.h>

#include "ops/emit.h"
#include "ops/gradient.h"

enum { X, POSITIONS, BASE, INTERLEAVED };

static rn_status infer_rotary(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, X);
    RN_TRY(rn_check_rank(call, X, 2, RN_MAX_RANK));
    int64_t size = out->dims[out->rank - 1];
    if (size > 0 && size % 2)
        return rn_refuse("features turn in pairs, so the last axis must be even, not %lld",
                         (long long)size);
    if (!(call->args[BASE].real > 0))
        return rn_refuse("'base' must be above 0");
    rn_shape tokens = *out;
    tokens.rank--;
    return rn_check_fits(call, POSITIONS, &tokens);
}

/* The angle of pair i is position * base ** (-i / pairs). The result broadcasts to x's pairs. */
static const rn_value *angles_of(rn_builder *b, const rn_call *call, const rn_shape *pairs,
                                 rn_dtype dtype) {
    int64_t count = pairs->dims[pairs->rank - 1];
    const rn_value *positions = call->args[POSITIONS].given
                                    ? rn_call_tensor(call, POSITIONS)
                                    : rn_emit_iota(b, pairs->dims[pairs->rank - 2], 1);
    positions = RN_CALL(b, expand_dims, RN_VAL(rn_cast(b, positions, dtype)), RN_INT(-1));
    const rn_value *exponents = rn_times(b, rn_cast(b, rn_emit_iota(b, count, 1), RN_F64),
                                         -log(call->args[BASE].real) / (double)count);
    return rn_mul(b, positions, rn_cast(b, RN_UNARY(b, exp, exponents), dtype));
}

/* x is viewed as [rows, 2, pairs], or as [rows, pairs, 2] if interleaved, and split at the 2. */
static void lower_rotary(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    rn_shape pairs = types->shape;
    int64_t count = pairs.dims[pairs.rank - 1] /= 2;
    int axis = call->args[INTERLEAVED].integer ? 2 : 1;
    rn_shape view = {3, {rn_shape_count(&pairs) / count, count, count}};
    view.dims[axis] = 2;
    const rn_value *x = rn_alias(b, rn_widen(b, rn_call_tensor(call, X)), &view);
    rn_results parts = rn_apply(b, &rn_op_split, RN_TERMS(RN_VAL(x), RN_INT(2), RN_INT(axis)));
    if (!parts.values)
        return;
    const rn_value *first = rn_alias(b, parts.values[0], &pairs);
    const rn_value *second = rn_alias(b, parts.values[1], &pairs);
    const rn_value *angles = angles_of(b, call, &pairs, x->dtype);
    const rn_value *cosine = RN_UNARY(b, cos, angles);
    const rn_value *sine = RN_UNARY(b, sin, angles);
    const rn_value *turned[] = {rn_sub(b, rn_mul(b, first, cosine), rn_mul(b, second, sine)),
                                rn_add(b, rn_mul(b, first, sine), rn_mul(b, second, cosine))};
    for (size_t i = 0; i < RN_COUNT(turned); i++)
        turned[i] = rn_alias(b, rn_cast(b, turned[i], call->dtype), &parts.values[i]->shape);
    *out = rn_alias(b, RN_CALL(b, concat, RN_VALS(turned, 2), RN_INT(axis)), &types->shape);
}

/* The transpose of a rotation is the rotation back. */
static const rn_value *grad_rotary(rn_builder *b, const rn_grad *g) {
    const rn_call *call = g->call;
    const rn_value *positions = rn_call_tensor(call, POSITIONS);
    if (!positions) {
        const rn_value *sizes = RN_CALL(b, shape, rn_arg_term(call, X));
        const rn_value *tokens = RN_CALL(b, strided_slice, RN_VAL(sizes), RN_INT(-2), RN_INT(-1));
        positions = RN_UNARY(b, range, RN_UNARY(b, squeeze, tokens));
    }
    return RN_CALL(b, rotary_embedding, RN_VAL(g->dy[0]), RN_VAL(rn_neg(b, positions)),
                   rn_arg_term(call, BASE), rn_arg_term(call, INTERLEAVED));
}

const rn_op_def rn_op_rotary_embedding = {
    .name = "rotary_embedding",
    .summary = "RoPE on [..., tokens, size]: turns pair i of each token's features through the "
               "angle position * base ** (-2i / size). A pair has one feature from each half, or "
               "if interleaved two neighbours. The positions are 0, 1, 2 and so on, or integers "
               "that broadcast to [..., tokens].",
    .params = RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "positions",
                         .kind = RN_PARAM_TENSOR,
                         .dtypes = RN_ONLY(RN_I32) | RN_ONLY(RN_I64),
                         .default_value = "none",
                         .flags = RN_OWN_DTYPE},
                        {.name = "base", .kind = RN_PARAM_REAL, .default_value = "10000"},
                        RN_OPTION("interleaved")),
    .infer = infer_rotary,
    .lower = lower_rotary,
    .grad = grad_rotary,
};
