/* Batch normalisation, by given statistics or by running ones. */
#include "ops/gradient.h"

enum { BATCH_X, BATCH_MEAN, BATCH_VARIANCE, BATCH_OFFSET, BATCH_SCALE, BATCH_EPSILON };

/* Lowers to x * gain + shift, so that constant statistics are folded into the gain and the
 * shift. */
static void lower_batch_normalization(rn_builder *b, const rn_call *call, const rn_type *types,
                                      const rn_value **out) {
    const rn_value *in[BATCH_EPSILON];
    for (int i = 0; i < BATCH_EPSILON; i++)
        in[i] = rn_widen(b, rn_call_tensor(call, i));
    const rn_value *epsilon = rn_like(b, in[BATCH_X], call->args[BATCH_EPSILON].real);
    const rn_value *gain = RN_UNARY(b, rsqrt, rn_add(b, in[BATCH_VARIANCE], epsilon));
    if (in[BATCH_SCALE])
        gain = rn_mul(b, gain, in[BATCH_SCALE]);
    const rn_value *centre = rn_mul(b, in[BATCH_MEAN], gain);
    const rn_value *shift =
        in[BATCH_OFFSET] ? rn_sub(b, in[BATCH_OFFSET], centre) : RN_UNARY(b, negative, centre);
    *out = rn_cast(b, rn_add(b, rn_mul(b, in[BATCH_X], gain), shift), types->dtype);
}

static const rn_value *grad_batch_normalization(rn_builder *b, const rn_grad *g) {
    const rn_value *in[BATCH_EPSILON], *d = rn_widen(b, g->dy[0]);
    if (!d || g->param == BATCH_OFFSET)
        return rn_unbroadcast(b, g, d);
    for (int i = 0; i < BATCH_EPSILON; i++)
        in[i] = rn_widen(b, rn_call_tensor(g->call, i));
    const rn_value *variance =
        rn_add(b, in[BATCH_VARIANCE], rn_real_arg(b, g->call, BATCH_EPSILON, d->dtype));
    const rn_value *gain = RN_UNARY(b, rsqrt, variance);
    if (g->param != BATCH_SCALE && in[BATCH_SCALE])
        gain = rn_mul(b, gain, in[BATCH_SCALE]);
    if (g->param == BATCH_MEAN)
        gain = rn_neg(b, gain);
    if (g->param == BATCH_VARIANCE)
        gain = rn_div(b, rn_times(b, gain, -0.5), variance);
    if (g->param == BATCH_VARIANCE || g->param == BATCH_SCALE)
        d = rn_mul(b, d, rn_sub(b, in[BATCH_X], in[BATCH_MEAN]));
    return rn_unbroadcast(b, g, rn_mul(b, d, gain));
}

#define OFFSET_AND_SCALE                                                                        \
    {.name = "offset",                                                                          \
     .kind = RN_PARAM_TENSOR,                                                                   \
     .dtypes = RN_FLOATS,                                                                       \
     .default_value = "none",                                                                   \
     .alias = "beta"},                                                                          \
    {                                                                                           \
        .name = "scale", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .default_value = "none", \
        .alias = "gamma"                                                                        \
    }

const rn_op_def rn_op_batch_normalization = {
    .name = "batch_normalization",
    .summary = "(x - mean) / sqrt(variance + variance_epsilon) * scale + offset. Also called "
               "batch_norm.",
    .params = RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "mean", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "variance", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        OFFSET_AND_SCALE,
                        {.name = "variance_epsilon",
                         .kind = RN_PARAM_REAL,
                         .default_value = "0.001",
                         .alias = "epsilon"}),
    .infer = rn_infer_broadcast,
    .lower = lower_batch_normalization,
    .grad = grad_batch_normalization,
};

enum { TRAINING = BATCH_EPSILON + 1, MOMENTUM };

static rn_status check_moving(const rn_call *call) {
    const rn_arg *momentum = &call->args[MOMENTUM];
    if (rn_call_shape(call, BATCH_X)->rank != RN_UNKNOWN)
        RN_TRY(rn_check_rank(call, BATCH_X, 2, RN_MAX_RANK));
    RN_TRY(rn_check_rank(call, BATCH_MEAN, 1, 1));
    RN_TRY(rn_check_rank(call, BATCH_VARIANCE, 1, 1));
    if (momentum->symbols || (momentum->real >= 0 && momentum->real <= 1))
        return RN_OK;
    return rn_refuse("'momentum' must be from 0 to 1");
}

/* Moves a running statistic towards that of the batch, and gives the one to normalise by. */
static const rn_value *track(rn_builder *b, const rn_call *call, int param,
                             const rn_value *of_batch, const rn_value **out_update) {
    const rn_value *variable = rn_call_tensor(call, param),
                   *training = rn_call_tensor(call, TRAINING);
    const rn_value *old = RN_UNARY(b, stop_gradient, variable), *wide = rn_widen(b, old);
    if (!wide)
        return NULL;
    const rn_value *rate =
        rn_cast(b, rn_one_minus(b, rn_real_arg(b, call, MOMENTUM, RN_F64)), wide->dtype);
    const rn_value *move = rn_mul(b, rn_sub(b, rn_widen(b, of_batch), wide), rate);
    if (training) {
        training = RN_UNARY(b, reduce_all, training);
        move = rn_only_where(b, training, move);
        of_batch = rn_select(b, training, of_batch, old);
    }
    *out_update = RN_BINARY(b, assign_add, variable, rn_cast(b, move, call->dtype));
    return of_batch;
}

static rn_term all_but_last_axis(rn_builder *b, const rn_value *x) {
    static const int64_t axes[RN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (x->shape.rank != RN_UNKNOWN)
        return RN_INTS(axes, x->shape.rank - 1);
    return RN_VAL(RN_UNARY(b, range, rn_plus(b, RN_UNARY(b, rank, x), -1)));
}

static void build_moving_batch_norm(rn_builder *b, const rn_call *call, const rn_value **out) {
    if (!rn_builder_check(b, check_moving(call)))
        return;
    rn_arguments arguments = rn_arguments_of(call);
    rn_term *statistics = &arguments.terms[BATCH_MEAN];
    if (!call->args[TRAINING].tensor_count && !call->args[TRAINING].integer) {
        for (int i = 0; i < 2; i++)
            statistics[i] = RN_VAL(RN_CALL(b, stop_gradient, statistics[i]));
        *out = rn_apply_to(b, &rn_op_batch_normalization, &arguments);
        return;
    }
    const rn_value *updates[2] = {NULL};
    rn_term axes = all_but_last_axis(b, rn_call_tensor(call, BATCH_X));
    rn_results moments = rn_apply(b, &rn_op_moments, RN_TERMS(arguments.terms[BATCH_X], axes));
    for (int i = 0; moments.values && i < 2; i++)
        statistics[i] = RN_VAL(track(b, call, BATCH_MEAN + i, moments.values[i], &updates[i]));
    const rn_value *y = rn_apply_to(b, &rn_op_batch_normalization, &arguments);
    *out = RN_CALL(b, with_dependencies, RN_VAL(y), RN_VALS(updates, 2));
}

const rn_op_def rn_op_moving_batch_norm = {
    .name = "moving_batch_norm",
    .summary =
        "batch_normalization of the last axis. In training it uses the batch's own mean and "
        "variance, and moves the two variables towards them; otherwise it uses the variables.",
    .params = RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "moving_mean", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "moving_variance", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        OFFSET_AND_SCALE,
                        {.name = "epsilon", .kind = RN_PARAM_REAL, .default_value = "0.001"},
                        {.name = "training", .kind = RN_PARAM_FLAG, .default_value = "true"},
                        {.name = "momentum", .kind = RN_PARAM_REAL, .default_value = "0.99"}),
    .build = build_moving_batch_norm,
};
