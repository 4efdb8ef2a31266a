/* Local response normalisation, built on a sliding sum over neighbouring elements. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { INPUT, RADIUS, BIAS, ALPHA, BETA, AXIS };
enum { SUM_AXIS = RADIUS + 1 };

static rn_status check_neighbours(const rn_call *call, int axis_param, rn_shape *out) {
    const rn_arg *radius = &call->args[RADIUS];
    int64_t cells;
    int axis;
    *out = *rn_call_shape(call, INPUT);
    if (radius->count != 1 && radius->count != 2)
        return rn_refuse("'depth_radius' must have 1 or 2 numbers, not %d", radius->count);
    for (int i = 0; i < radius->count; i++)
        RN_TRY(rn_check_dim(call, RADIUS, i, &cells));
    return rn_check_axis(call->args[axis_param].integer, out->rank, &axis);
}

static rn_status infer_neighbour_sum(const rn_call *call, rn_shape *out) {
    return check_neighbours(call, SUM_AXIS, out);
}

/* The sliding sum is a pool along the axis. Pools are vectorised across channels, so if there are
 * no inner axes the batch is transposed to serve as the channels. */
static const rn_value *sum_neighbours(rn_builder *b, const rn_call *call, const rn_value *x,
                                      bool mirrored) {
    const rn_arg *radius = &call->args[RADIUS];
    int axis = rn_axis_of(call->args[SUM_AXIS].integer, x->shape.rank);
    rn_axis_desc along = rn_axis_kernel(RN_POOL, &x->shape, axis, axis + 1).axis;
    int64_t pads[4] = {0};
    for (int side = 0; side < 2; side++)
        pads[side != mirrored] = RN_MIN(radius->ints[side % radius->count], along.length - 1);
    int64_t window[] = {pads[0] + 1 + pads[1], 1};
    int other = along.inner == 1 ? 0 : 3;
    const rn_value *lines =
        rn_alias(b, x, &(rn_shape){4, {along.outer, along.length, 1, along.inner}});
    const rn_value *means =
        RN_CALL(b, avg_pool, RN_VAL(rn_emit_swap(b, lines, 3, other)), RN_INTS(window, 2),
                RN_INT(1), RN_INTS(pads, 4), RN_NONE, RN_NONE, RN_NONE, RN_FLAG(true));
    return rn_alias(b, rn_emit_swap(b, rn_times(b, means, (double)window[0]), 3, other), &x->shape);
}

static void lower_neighbour_sum(rn_builder *b, const rn_call *call, const rn_type *types,
                                const rn_value **out) {
    (void)types;
    *out = sum_neighbours(b, call, rn_call_tensor(call, INPUT), false);
}

static const rn_value *sum_mirrored(rn_builder *b, const rn_call *call, const rn_value *dy,
                                    const rn_type *type) {
    (void)type;
    return sum_neighbours(b, call, dy, true);
}

#define NEIGHBOURS                                     \
    {.name = "depth_radius", .kind = RN_PARAM_INTS}, { \
        .name = "axis", .kind = RN_PARAM_INT           \
    }

const rn_op_def rn_op_neighbour_sum = {
    .name = "neighbour_sum",
    .params =
        RN_PARAMS({.name = "input", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS}, NEIGHBOURS),
    .flags = RN_INTERNAL_OP,
    .infer = infer_neighbour_sum,
    .lower = lower_neighbour_sum,
    RN_LINEAR(neighbour_sum, sum_mirrored, NEIGHBOURS),
};

static rn_status infer_local_response(const rn_call *call, rn_shape *out) {
    return check_neighbours(call, AXIS, out);
}

static const rn_value *local_response(rn_builder *b, const rn_call *call) {
    const rn_value *x = rn_widen(b, rn_call_tensor(call, INPUT));
    if (!x)
        return NULL;
    const rn_value *sums = RN_CALL(b, neighbour_sum, RN_VAL(rn_mul(b, x, x)),
                                   rn_arg_term(call, RADIUS), rn_arg_term(call, AXIS));
    const rn_value *base = rn_add(b, rn_real_arg(b, call, BIAS, x->dtype),
                                  rn_mul(b, sums, rn_real_arg(b, call, ALPHA, x->dtype)));
    const rn_value *divisor = RN_BINARY(b, pow, base, rn_real_arg(b, call, BETA, x->dtype));
    return rn_cast(b, rn_div(b, x, divisor), call->dtype);
}

static void lower_local_response(rn_builder *b, const rn_call *call, const rn_type *types,
                                 const rn_value **out) {
    (void)types;
    *out = local_response(b, call);
}

static const rn_value *grad_local_response(rn_builder *b, const rn_grad *g) {
    return rn_grad_of_formula(b, g, local_response);
}

const rn_op_def rn_op_local_response_normalization = {
    .name = "local_response_normalization",
    .summary = "x / (bias + alpha * s) ** beta, where s sums the squares within depth_radius, or "
               "[before, after], along the axis. Also called lrn.",
    .params =
        RN_PARAMS({.name = "input", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .alias = "x"},
                  {.name = "depth_radius", .kind = RN_PARAM_INTS, .default_value = "5"},
                  {.name = "bias", .kind = RN_PARAM_REAL, .default_value = "1.0"},
                  {.name = "alpha", .kind = RN_PARAM_REAL, .default_value = "1.0"},
                  {.name = "beta", .kind = RN_PARAM_REAL, .default_value = "0.5"},
                  {.name = "axis", .kind = RN_PARAM_INT, .default_value = "-1"}),
    .infer = infer_local_response,
    .lower = lower_local_response,
    .grad = grad_local_response,
};
