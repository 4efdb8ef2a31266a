/* Ops that make a tensor from a description of it. */
#include <math.h>

#include "ops/emit.h"
#include "ops/gradient.h"

#define MADE_AS(default_dtype)                                           \
    {                                                                    \
        .name = "dtype", .kind = RN_PARAM_DTYPE, .dtypes = RN_ANY_DTYPE, \
        .default_value = (default_dtype)                                 \
    }

static void build_constant(rn_builder *b, const rn_call *call, const rn_value **out) {
    const rn_value *value = rn_call_tensor(call, 0);
    if (!call->args[2].given)
        *out = value;
    else if (value->shape.rank == 0)
        *out = RN_CALL(b, fill, rn_arg_term(call, 2), RN_VAL(value));
    else
        *out = RN_CALL(b, reshape, RN_VAL(value), rn_arg_term(call, 2));
}

const rn_op_def rn_op_constant = {
    .name = "constant",
    .summary =
        "A literal in a chosen dtype. One number fills the shape, and a list is reshaped to it.",
    .params = RN_PARAMS({.name = "value", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE},
                        {.name = "dtype",
                         .kind = RN_PARAM_DTYPE,
                         .dtypes = RN_ANY_DTYPE,
                         .default_value = "none",
                         .flags = RN_SETS_DTYPE},
                        {.name = "shape", .kind = RN_PARAM_INTS, .default_value = "none"}),
    .build = build_constant,
};

static void build_load(rn_builder *b, const rn_call *call, const rn_value **out) {
    rn_builder_check(b, b->vtable->graph->load(b, call->args[0].string, call->args[1].string, out));
}

const rn_op_def rn_op_load = {
    .name = "load",
    .summary =
        "A constant from a .npy, safetensors or TensorProto file, read when the graph is built.",
    .params = RN_PARAMS({.name = "path", .kind = RN_PARAM_STRING},
                        {.name = "name", .kind = RN_PARAM_STRING, .default_value = "none"}),
    .build = build_load,
};

static void lower_filled(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    *out = rn_emit_fill(b, types, call->op->variant);
}

#define FILLED(op, number, text)                                                             \
    const rn_op_def rn_op_##op = {.name = #op,                                               \
                                  .summary = "A tensor of " text ".",                        \
                                  .params = RN_PARAMS(RN_SIZES("shape"), MADE_AS("f32")),    \
                                  .variant = (number),                                       \
                                  .infer = rn_infer_listed,                                  \
                                  .lower = lower_filled};                                    \
    const rn_op_def rn_op_##op##_like = {                                                    \
        .name = #op "_like",                                                                 \
        .summary = "A tensor of " text " with the input's shape, and by default its dtype.", \
        .params = RN_PARAMS(RN_SHAPE_OF("input"), MADE_AS("none")),                          \
        .variant = (number),                                                                 \
        .infer = rn_infer_broadcast,                                                         \
        .lower = lower_filled}

FILLED(zeros, 0, "zeros");
FILLED(ones, 1, "ones");

static rn_status infer_fill(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, 1, 0, 0));
    return rn_infer_listed(call, out);
}

static void lower_fill(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    *out = rn_emit_broadcast(b, rn_call_tensor(call, 1), &types->shape);
}

const rn_op_def rn_op_fill = {
    .name = "fill",
    .summary = "A tensor full of one value.",
    .params = RN_PARAMS(
        {.name = "dims", .kind = RN_PARAM_INTS, .flags = RN_MAY_BE_SYMBOLIC, .alias = "shape"},
        {.name = "value", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE},
        {.name = "dtype",
         .kind = RN_PARAM_DTYPE,
         .dtypes = RN_ANY_DTYPE,
         .default_value = "none",
         .flags = RN_SETS_DTYPE}),
    .infer = infer_fill,
    .lower = lower_fill,
    .grad = rn_grad_summed,
};

static rn_status infer_eye(const rn_call *call, rn_shape *out) {
    int64_t rows, columns;
    RN_TRY(rn_check_dim(call, 0, 0, &rows));
    RN_TRY(rn_check_dim(call, call->args[1].given ? 1 : 0, 0, &columns));
    RN_TRY(rn_shape_from_arg(call, 2, out));
    RN_TRY(rn_shape_append(out, rows));
    return rn_shape_append(out, columns);
}

static void lower_eye(rn_builder *b, const rn_call *call, const rn_type *types,
                      const rn_value **out) {
    const rn_value *rows = rn_emit_iota(b, call->args[0].integer, 2);
    const rn_value *columns = rn_emit_iota(b, types->shape.dims[types->shape.rank - 1], 1);
    const rn_value *diagonal = rn_cast(b, RN_BINARY(b, equal, rows, columns), types->dtype);
    *out = rn_emit_broadcast(b, diagonal, &types->shape);
}

const rn_op_def rn_op_eye = {
    .name = "eye",
    .summary = "Matrices with ones on the diagonal and zeros elsewhere.",
    .params = RN_PARAMS({.name = "num_rows", .kind = RN_PARAM_INT, .flags = RN_MAY_BE_SYMBOLIC},
                        {.name = "num_columns",
                         .kind = RN_PARAM_INT,
                         .default_value = "none",
                         .flags = RN_MAY_BE_SYMBOLIC},
                        {.name = "batch_shape",
                         .kind = RN_PARAM_INTS,
                         .default_value = "none",
                         .flags = RN_MAY_BE_SYMBOLIC},
                        MADE_AS("f32")),
    .infer = infer_eye,
    .lower = lower_eye,
};

enum { START, LIMIT, DELTA };

static rn_scalar range_number(const rn_call *call, int param) {
    return rn_scalar_load(call->dtype, rn_call_tensor(call, param)->data, 0);
}

/* Counts the elements of a range. The count is negative if the steps lead away from the limit. */
static int64_t count_real_steps(rn_dtype dtype, double start, double limit, double delta) {
    /* The division is in the operands' precision. In f64, an f32 range(0, 0.3, 0.1) would get a
     * fourth element. */
    double steps = dtype == RN_F64 ? (limit - start) / delta
                                   : (double)(((float)limit - (float)start) / (float)delta);
    if (!(steps >= 0))
        return -1;
    return rn_scalar_cast((rn_scalar){.f = ceil(steps)}, RN_F64, RN_I64).i;
}

static int64_t count_integer_steps(rn_dtype dtype, rn_scalar start, rn_scalar limit,
                                   rn_scalar delta) {
    bool is_signed = rn_dtype_in(dtype, RN_SIGNED), backward = is_signed && delta.i < 0;
    if (start.u == limit.u)
        return 0;
    if (backward != (is_signed ? limit.i < start.i : limit.u < start.u))
        return -1;
    uint64_t distance = backward ? start.u - limit.u : limit.u - start.u;
    uint64_t steps = (distance - 1) / (backward ? 0 - delta.u : delta.u) + 1;
    return (int64_t)RN_MIN(steps, (uint64_t)INT64_MAX);
}

/* The length of range(n) is the named dimension n, if n has a name. */
static int64_t unknown_range_length(const rn_call *call) {
    bool has_start = call->args[LIMIT].given;
    const rn_value *limit = rn_call_tensor(call, has_start ? LIMIT : START);
    bool counts_up = rn_is_number(rn_call_tensor(call, DELTA), 1) &&
                     (!has_start || rn_is_number(rn_call_tensor(call, START), 0));
    return counts_up && limit->symbols ? limit->symbols[0] : RN_UNKNOWN;
}

static rn_status infer_range(const rn_call *call, rn_shape *out) {
    bool known = true, has_start = call->args[LIMIT].given;
    for (int param = START; param <= DELTA; param++) {
        const rn_value *number = rn_call_tensor(call, param);
        RN_TRY(rn_check_rank(call, param, 0, 0));
        known &= !number || rn_is_known_number(number);
    }
    if (rn_is_number(rn_call_tensor(call, DELTA), 0))
        return rn_refuse("'delta' cannot be 0");
    *out = (rn_shape){1, {unknown_range_length(call)}};
    if (!known)
        return RN_OK;
    rn_scalar start = has_start ? range_number(call, START) : (rn_scalar){0};
    rn_scalar limit = range_number(call, has_start ? LIMIT : START),
              delta = range_number(call, DELTA);
    out->dims[0] = rn_dtype_in(call->dtype, RN_FLOATS)
                       ? count_real_steps(call->dtype, start.f, limit.f, delta.f)
                       : count_integer_steps(call->dtype, start, limit, delta);
    return out->dims[0] >= 0 ? RN_OK : rn_refuse("steps of 'delta' never reach the limit");
}

/* Each element is computed from its index in 64 bits, so rounding errors do not accumulate. */
static void lower_range(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    rn_dtype wide = rn_dtype_in(call->dtype, RN_FLOATS) ? RN_F64 : RN_I64;
    const rn_value *steps = rn_cast(b, rn_emit_iota(b, types->shape.dims[0], 1), wide);
    steps = rn_mul(b, steps, rn_cast(b, rn_call_tensor(call, DELTA), wide));
    if (call->args[LIMIT].given)
        steps = rn_add(b, steps, rn_cast(b, rn_call_tensor(call, START), wide));
    *out = rn_cast(b, steps, types->dtype);
}

/* The limit decides only how many elements there are. */
static const rn_value *grad_range(rn_builder *b, const rn_grad *g) {
    const rn_value *dy = rn_widen(b, g->dy[0]);
    if (g->param == (g->call->args[LIMIT].given ? LIMIT : START))
        return NULL;
    if (g->param == START)
        return RN_UNARY(b, reduce_sum, dy);
    const rn_value *index =
        RN_CALL(b, cumsum, RN_VAL(RN_UNARY(b, ones_like, dy)), RN_INT(0), RN_FLAG(true));
    return RN_UNARY(b, reduce_sum, rn_mul(b, dy, index));
}

#define RANGE_NUMBER(keyword, text)                                                            \
    {                                                                                          \
        .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .default_value = text, \
        .flags = RN_NEEDS_DATA | RN_MAY_BE_SYMBOLIC                                            \
    }

const rn_op_def rn_op_range = {
    .name = "range",
    .summary = "From start up to but not including limit, in steps of delta. range(n) starts at 0.",
    .params = RN_PARAMS(
        RANGE_NUMBER("start", NULL), RANGE_NUMBER("limit", "none"), RANGE_NUMBER("delta", "1"),
        {.name = "dtype", .kind = RN_PARAM_DTYPE, .dtypes = RN_NUMBERS, .default_value = "none"}),
    .infer = infer_range,
    .lower = lower_range,
    .grad = grad_range,
};

static rn_status infer_linspace(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, 0, 0, 0));
    RN_TRY(rn_check_rank(call, 1, 0, 0));
    *out = (rn_shape){.rank = 1};
    return rn_check_dim(call, 2, 0, &out->dims[0]);
}

static void lower_linspace(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    int64_t count = types->shape.dims[0];
    const rn_value *start = rn_cast(b, rn_call_tensor(call, 0), RN_F64);
    const rn_value *stop = rn_cast(b, rn_call_tensor(call, 1), RN_F64);
    const rn_value *index = rn_cast(b, rn_emit_iota(b, count, 1), RN_F64);
    const rn_value *gaps = rn_integer(b, RN_F64, RN_MAX(count - 1, 1));
    const rn_value *step = rn_div(b, rn_sub(b, stop, start), gaps);
    const rn_value *points = rn_add(b, start, rn_mul(b, index, step));
    *out = rn_cast(b, rn_select(b, RN_BINARY(b, equal, index, gaps), stop, points), types->dtype);
}

static const rn_value *grad_linspace(rn_builder *b, const rn_grad *g) {
    const rn_value *weights = RN_CALL(b, linspace, RN_REAL(g->param == 0), RN_REAL(g->param == 1),
                                      rn_arg_term(g->call, 2), RN_TYPE(g->call->dtype));
    return RN_UNARY(b, reduce_sum, rn_mul(b, g->dy[0], weights));
}

const rn_op_def rn_op_linspace = {
    .name = "linspace",
    .summary = "num evenly spaced numbers, from start to exactly stop.",
    .params = RN_PARAMS({.name = "start", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "stop", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "num", .kind = RN_PARAM_INT, .flags = RN_MAY_BE_SYMBOLIC},
                        {.name = "dtype",
                         .kind = RN_PARAM_DTYPE,
                         .dtypes = RN_FLOATS,
                         .default_value = "none",
                         .flags = RN_SETS_DTYPE}),
    .infer = infer_linspace,
    .lower = lower_linspace,
    .grad = grad_linspace,
};
