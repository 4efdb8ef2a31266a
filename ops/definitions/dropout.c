/* Dropout, built from random_uniform. */
#include "ops/formula.h"
#include "ops/rules.h"

#define RATE_RULE "'rate' must be at least 0, and below 1"

/* The check costs a run nothing if the rate turns out to be a constant. */
static const rn_value *checked(rn_builder *b, const rn_value *rate) {
    const rn_value *is_valid =
        RN_BINARY(b, logical_and, RN_BINARY(b, greater_equal, rate, rn_like(b, rate, 0)),
                  RN_BINARY(b, less, rate, rn_like(b, rate, 1)));
    const rn_value *check =
        RN_CALL(b, assert, RN_VAL(is_valid), RN_STRING("dropout's " RATE_RULE), RN_VAL(rate));
    return RN_CALL(b, with_dependencies, RN_VAL(rate), RN_VAL(check));
}

/* The mask is a value in the graph, so the gradient uses the same mask as the forward pass. */
static void build_dropout(rn_builder *b, const rn_call *call, const rn_value **out) {
    enum { X, RATE, NOISE_SHAPE, SEED, TRAINING };
    const rn_arg *given = &call->args[RATE];
    if (!given->symbols && !(given->real >= 0 && given->real < 1))
        b->status = rn_refuse(RATE_RULE);
    const rn_value *x = *out = rn_call_tensor(call, X);
    const rn_value *training = rn_call_tensor(call, TRAINING);
    if ((!given->tensor_count && given->real == 0) || (!training && !call->args[TRAINING].integer))
        return;
    rn_term shape = RN_VAL(RN_CALL(b, shape, RN_VAL(x), RN_TYPE(RN_I64)));
    bool is_shared = call->args[NOISE_SHAPE].given;
    const rn_value *u =
        RN_CALL(b, random_uniform, is_shared ? rn_arg_term(call, NOISE_SHAPE) : shape, RN_NONE,
                RN_NONE, RN_NONE, rn_arg_term(call, SEED));
    const rn_value *rate = rn_real_arg(b, call, RATE, RN_F64), *wide = rn_widen(b, x);
    if (given->tensor_count)
        rate = checked(b, rate);
    if (training)
        rate = rn_only_where(b, RN_UNARY(b, reduce_all, training), rate);
    const rn_value *kept = RN_BINARY(b, greater_equal, u, rn_cast(b, rate, RN_F32));
    if (is_shared)
        kept = RN_CALL(b, broadcast_to, RN_VAL(kept), shape);
    if (!wide)
        return;
    const rn_value *gain = rn_cast(b, RN_UNARY(b, reciprocal, rn_one_minus(b, rate)), wide->dtype);
    *out = rn_cast(b, rn_only_where(b, kept, rn_mul(b, wide, gain)), call->dtype);
}

const rn_op_def rn_op_dropout = {
    .name = "dropout",
    .summary = "Zeroes each element with probability rate, and divides the others by 1 - rate. The "
               "mask is broadcast from noise_shape. Out of training it changes nothing.",
    .params = RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "rate", .kind = RN_PARAM_REAL},
                        {.name = "noise_shape", .kind = RN_PARAM_INTS, .default_value = "none"},
                        {.name = "seed", .kind = RN_PARAM_INT, .default_value = "none"},
                        {.name = "training", .kind = RN_PARAM_FLAG, .default_value = "true"}),
    .build = build_dropout,
};
