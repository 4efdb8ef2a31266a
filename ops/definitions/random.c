/* Random tensors. docs/numerics.md says which words of the stream each dtype takes. */
#include <math.h>

#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/view.h"

enum { SHAPE, MINVAL, MAXVAL, MEAN = MINVAL, STDDEV = MAXVAL };

static const rn_value *draw(rn_builder *b, rn_distribution distribution, const rn_shape *shape) {
    int64_t count = rn_shape_count(shape);
    /* Normal numbers are generated in pairs, so an even count is reserved. */
    const rn_value *stream =
        rn_random_stream(b, distribution == RN_RANDOM_NORMAL ? count + count % 2 : count);
    rn_kernel_desc desc = {.family = RN_RANDOM, .input_count = 1, .distribution = distribution};
    rn_type type = {distribution == RN_RANDOM_BITS ? RN_U32 : RN_F32, *shape};
    return rn_emit_one(b, desc, &stream, &type);
}

/* Each element takes two words of the stream, the high word first. */
static const rn_value *draw_u64(rn_builder *b, const rn_shape *shape) {
    const rn_value *words = draw(b, RN_RANDOM_BITS, &(rn_shape){1, {2 * rn_shape_count(shape)}});
    rn_view view = rn_view_dense(shape);
    for (int axis = 0; axis < shape->rank; axis++)
        view.strides[axis] *= 2;
    const rn_value *high = rn_cast(b, rn_emit_move(b, words, &view, shape), RN_U64);
    view.offset = 1;
    const rn_value *low = rn_cast(b, rn_emit_move(b, words, &view, shape), RN_U64);
    return rn_add(b, RN_BINARY(b, left_shift, high, rn_integer(b, RN_U64, 32)), low);
}

/* Draws from [0, 1) with no more bits than the dtype holds, so that no number rounds up to 1. For
 * f16 and bf16 the result is f32. */
static const rn_value *draw_fraction(rn_builder *b, const rn_type *type) {
    if (type->dtype == RN_F64) {
        const rn_value *bits =
            RN_BINARY(b, right_shift, draw_u64(b, &type->shape), rn_integer(b, RN_U64, 11));
        return rn_mul(b, rn_cast(b, bits, RN_F64), rn_real(b, RN_F64, 0x1p-53));
    }
    const rn_value *fraction = draw(b, RN_RANDOM_UNIFORM, &type->shape);
    if (type->dtype == RN_F32)
        return fraction;
    const rn_value *steps = rn_real(b, RN_F32, type->dtype == RN_F16 ? 0x1p11 : 0x1p8);
    return rn_div(b, RN_UNARY(b, floor, rn_mul(b, fraction, steps)), steps);
}

static const rn_value *uniform_reals(rn_builder *b, const rn_value *low, const rn_value *high,
                                     const rn_type *type) {
    const rn_value *x = draw_fraction(b, type);
    if (rn_is_number(low, 0) && (!high || rn_is_number(high, 1)))
        return rn_cast(b, x, type->dtype);
    if (!high)
        high = rn_real(b, type->dtype, 1);
    const rn_value *start = rn_widen(b, low), *width = rn_sub(b, rn_widen(b, high), start);
    x = rn_cast(b, rn_add(b, rn_mul(b, x, width), start), type->dtype);
    /* Rounding may give the upper bound itself, which the range excludes. */
    return rn_select(b, RN_BINARY(b, equal, x, high), low, x);
}

/* If the range turns out to be empty at run time, the remainder fails as a division by zero. */
static const rn_value *uniform_integers(rn_builder *b, const rn_value *low, const rn_value *high,
                                        const rn_type *type) {
    const rn_value *start = rn_cast(b, low, RN_U64);
    const rn_value *width = rn_sub(b, rn_cast(b, RN_BINARY(b, maximum, low, high), RN_U64), start);
    const rn_value *offset = RN_BINARY(b, truncatemod, draw_u64(b, &type->shape), width);
    return rn_cast(b, rn_add(b, start, offset), type->dtype);
}

static rn_status infer_random(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_infer_listed(call, out));
    RN_TRY(rn_check_fits(call, MINVAL, out));
    return rn_check_fits(call, MAXVAL, out);
}

static rn_status infer_uniform(const rn_call *call, rn_shape *out) {
    RN_TRY(infer_random(call, out));
    if (rn_dtype_in(call->dtype, RN_FLOATS))
        return RN_OK;
    const rn_value *low = rn_call_tensor(call, MINVAL), *high = rn_call_tensor(call, MAXVAL);
    if (!high)
        return rn_refuse("integers need a 'maxval'");
    if (!rn_is_known_number(low) || !rn_is_known_number(high))
        return RN_OK;
    rn_scalar from = rn_scalar_load(call->dtype, low->data, 0);
    rn_scalar to = rn_scalar_load(call->dtype, high->data, 0);
    if (rn_dtype_in(call->dtype, RN_SIGNED) ? from.i < to.i : from.u < to.u)
        return RN_OK;
    return rn_refuse("'minval' must be less than 'maxval'");
}

static void lower_uniform(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    const rn_value *low = rn_call_tensor(call, MINVAL), *high = rn_call_tensor(call, MAXVAL);
    *out = rn_dtype_in(call->dtype, RN_FLOATS) ? uniform_reals(b, low, high, types)
                                               : uniform_integers(b, low, high, types);
}

/* y = low + (high - low) * u, so u can be recovered from y. */
static const rn_value *grad_uniform(rn_builder *b, const rn_grad *g) {
    const rn_value *low = rn_call_tensor(g->call, MINVAL), *high = rn_call_tensor(g->call, MAXVAL);
    const rn_value *width = high ? rn_sub(b, high, low) : rn_one_minus(b, low);
    const rn_value *u = RN_BINARY(b, divide_no_nan, rn_sub(b, g->y[0], low), width);
    const rn_value *slope = g->param == MINVAL ? rn_one_minus(b, u) : u;
    return RN_BINARY(b, sum_like, rn_mul(b, g->dy[0], slope), rn_grad_tensor(g));
}

#define SEED \
    { .name = "seed", .kind = RN_PARAM_INT, .default_value = "none" }

const rn_op_def rn_op_random_uniform = {
    .name = "random_uniform",
    .summary = "Uniform numbers from minval up to but not including maxval, which for floats is 1 "
               "by default. Each run draws new ones.",
    .params = RN_PARAMS(
        RN_SIZES("shape"),
        {.name = "minval", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .default_value = "0"},
        {.name = "maxval", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .default_value = "none"},
        {.name = "dtype",
         .kind = RN_PARAM_DTYPE,
         .dtypes = RN_NUMBERS,
         .default_value = "f32",
         .flags = RN_SETS_DTYPE},
        SEED),
    .flags = RN_DRAWS,
    .infer = infer_uniform,
    .lower = lower_uniform,
    .grad = grad_uniform,
};

static const rn_value *draw_normal(rn_builder *b, const rn_type *type) {
    const rn_value *x = draw(b, RN_RANDOM_NORMAL, &type->shape);
    return type->dtype == RN_F64 ? rn_cast(b, x, RN_F64) : x;
}

/* Samples by the inverse distribution function: Halley's method solves erf(z) = u, for u uniform
 * between erf's values at two standard deviations. Rejection sampling would use an unknown amount
 * of the stream. */
static const rn_value *draw_truncated(rn_builder *b, const rn_type *type) {
    /* Each step triples the correct digits. At the bounds the errors are 0.1, 1e-3 and 1e-9. */
    int steps = type->dtype == RN_F64 ? 4 : 3;
    const double erf_limit = 0.9544997361036416, half_root_pi = 0.886226925452758,
                 root_2 = 1.4142135623730951;
    const rn_type fractions = {type->dtype == RN_F64 ? RN_F64 : RN_F32, type->shape};
    const rn_value *u =
        rn_plus(b, rn_times(b, draw_fraction(b, &fractions), 2 * erf_limit), -erf_limit);
    const rn_value *z = rn_times(b, u, half_root_pi);
    for (int i = 0; i < steps; i++) {
        const rn_value *run = rn_times(b, RN_UNARY(b, exp, rn_mul(b, z, z)), half_root_pi);
        const rn_value *newton = rn_mul(b, rn_sub(b, u, RN_UNARY(b, erf, z)), run);
        z = rn_add(b, z, RN_BINARY(b, divide, newton, rn_one_minus(b, rn_mul(b, z, newton))));
    }
    return RN_CALL(b, clip_by_value, RN_VAL(rn_times(b, z, root_2)), RN_INT(-2), RN_INT(2));
}

enum { WHOLE, TRUNCATED };

static void lower_normal(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    const rn_value *mean = rn_call_tensor(call, MEAN), *stddev = rn_call_tensor(call, STDDEV);
    const rn_value *x =
        call->op->variant == WHOLE ? draw_normal(b, types) : draw_truncated(b, types);
    if (!rn_is_number(stddev, 1))
        x = rn_mul(b, x, rn_widen(b, stddev));
    if (!rn_is_number(mean, 0))
        x = rn_add(b, x, rn_widen(b, mean));
    *out = rn_cast(b, x, types->dtype);
}

/* y = mean + stddev * z, so z can be recovered from y. */
static const rn_value *grad_normal(rn_builder *b, const rn_grad *g) {
    if (g->param == MEAN)
        return rn_grad_summed(b, g);
    const rn_value *stddev = rn_grad_tensor(g);
    const rn_value *z =
        RN_BINARY(b, divide_no_nan, rn_sub(b, g->y[0], rn_call_tensor(g->call, MEAN)), stddev);
    return RN_BINARY(b, sum_like, rn_mul(b, g->dy[0], z), stddev);
}

#define FLOAT_DTYPE                                                                           \
    {                                                                                         \
        .name = "dtype", .kind = RN_PARAM_DTYPE, .dtypes = RN_FLOATS, .default_value = "f32", \
        .flags = RN_SETS_DTYPE                                                                \
    }
#define NORMAL(op, which, text)                                                 \
    const rn_op_def rn_op_##op = {.name = #op,                                  \
                                  .summary = text,                              \
                                  .params = RN_PARAMS(RN_SIZES("shape"),        \
                                                      {.name = "mean",          \
                                                       .kind = RN_PARAM_TENSOR, \
                                                       .dtypes = RN_FLOATS,     \
                                                       .default_value = "0.0"}, \
                                                      {.name = "stddev",        \
                                                       .kind = RN_PARAM_TENSOR, \
                                                       .dtypes = RN_FLOATS,     \
                                                       .default_value = "1.0"}, \
                                                      FLOAT_DTYPE, SEED),       \
                                  .flags = RN_DRAWS,                            \
                                  .variant = (which),                           \
                                  .infer = infer_random,                        \
                                  .lower = lower_normal,                        \
                                  .grad = grad_normal}

NORMAL(random_normal, WHOLE, "Normally distributed numbers. Each run draws new ones.");
NORMAL(truncated_normal, TRUNCATED,
       "random_normal, without the numbers that are over two deviations from the mean.");

/* ---- Classes ---- */

enum { LOGITS, NUM_SAMPLES };

static rn_status infer_categorical(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, LOGITS, 2, 2));
    *out = *rn_call_shape(call, LOGITS);
    if (out->dims[1] == 0)
        return rn_refuse("there is no class to draw");
    return rn_check_dim(call, NUM_SAMPLES, 0, &out->dims[1]);
}

/* Samples by the inverse distribution function. The running sum is in f64, so that a rare class
 * keeps its share beside the others. */
static void lower_categorical(rn_builder *b, const rn_call *call, const rn_type *types,
                              const rn_value **out) {
    const rn_value *logits = rn_widen(b, rn_call_tensor(call, LOGITS));
    logits = rn_select(b, RN_UNARY(b, is_finite, logits), logits, rn_like(b, logits, -INFINITY));
    const rn_value *weights = rn_cast(b, RN_UNARY(b, softmax, logits), RN_F64);
    const rn_value *sums = RN_CALL(b, cumsum, RN_VAL(weights), RN_INT(1));
    const rn_value *total = RN_CALL(b, reduce_max, RN_VAL(sums), RN_INT(1), RN_FLAG(true));
    const rn_value *points = rn_mul(b, draw_fraction(b, &(rn_type){RN_F64, types->shape}), total);
    *out = RN_CALL(b, searchsorted, RN_VAL(sums), RN_VAL(points), RN_STRING("right"),
                   RN_TYPE(types->dtype));
}

const rn_op_def rn_op_random_categorical = {
    .name = "random_categorical",
    .summary = "For each row of logits [batch, classes], num_samples classes drawn with the "
               "probabilities softmax(logits). A logit that is not finite is never drawn.",
    .params = RN_PARAMS({.name = "logits", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "num_samples", .kind = RN_PARAM_INT, .flags = RN_MAY_BE_SYMBOLIC},
                        {.name = "dtype",
                         .kind = RN_PARAM_DTYPE,
                         .dtypes = RN_INDEX_DTYPES,
                         .default_value = "i64"},
                        SEED),
    .flags = RN_DRAWS,
    .infer = infer_categorical,
    .lower = lower_categorical,
};

/* ---- Starting weights ---- */

enum { BY_BOTH_FANS = 1, IS_NORMAL = 2 };

/* As in Keras, the last two axes are the fan-in and the fan-out, and any others are the receptive
 * field. */
static double starting_variance(const rn_shape *shape, bool by_both_fans) {
    int rank = shape->rank;
    double count = (double)rn_shape_count(shape);
    double fan_in = rank < 2 ? count : count / (double)shape->dims[rank - 1];
    double fan_out = rank < 2 ? count : count / (double)shape->dims[rank - 2];
    return 2 / (by_both_fans ? fan_in + fan_out : fan_in);
}

static void lower_initializer(rn_builder *b, const rn_call *call, const rn_type *types,
                              const rn_value **out) {
    const double truncated_deviation = 0.8796256610342398;
    double variance = starting_variance(&types->shape, call->op->variant & BY_BOTH_FANS);
    rn_term shape = RN_DIMS(&types->shape), dtype = RN_TYPE(types->dtype);
    if (call->op->variant & IS_NORMAL)
        *out = RN_CALL(b, truncated_normal, shape, RN_INT(0),
                       RN_REAL(sqrt(variance) / truncated_deviation), dtype);
    else
        *out = RN_CALL(b, random_uniform, shape, RN_REAL(-sqrt(3 * variance)),
                       RN_REAL(sqrt(3 * variance)), dtype);
}

#define INITIALIZER(op, which, text)                                                         \
    const rn_op_def rn_op_##op = {.name = #op,                                               \
                                  .summary = text,                                           \
                                  .params = RN_PARAMS(RN_SIZES("shape"), FLOAT_DTYPE, SEED), \
                                  .flags = RN_DRAWS,                                         \
                                  .variant = (which),                                        \
                                  .infer = rn_infer_listed,                                  \
                                  .lower = lower_initializer}

INITIALIZER(glorot_uniform, BY_BOTH_FANS,
            "Uniform weights of variance 2 / (fan_in + fan_out). The last two axes are the inputs "
            "and the outputs, and any others a window.");
INITIALIZER(glorot_normal, BY_BOTH_FANS | IS_NORMAL, "Truncated normal weights of that variance.");
INITIALIZER(he_uniform, 0, "Uniform weights of variance 2 / fan_in, which suits relu.");
INITIALIZER(he_normal, IS_NORMAL, "Truncated normal weights of that variance.");
