/* The largest or the smallest elements along an axis. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { TOP_INPUT, TOP_K, TOP_SORTED, TOP_INDEX_TYPE, TOP_AXIS, TOP_LARGEST };

static rn_dtype top_k_dtype(const rn_call *call, int index) {
    return index == 0 ? call->dtype : (rn_dtype)call->args[TOP_INDEX_TYPE].integer;
}

static rn_status infer_top_k(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, TOP_INPUT, 1, RN_MAX_RANK));
    out[0] = *rn_call_shape(call, TOP_INPUT);
    int axis;
    RN_TRY(rn_check_axis(call->args[TOP_AXIS].integer, out[0].rank, &axis));
    int64_t *k = &out[0].dims[axis], length = *k;
    RN_TRY(rn_check_dim(call, TOP_K, 0, k));
    if (length >= 0 && *k > length)
        return rn_refuse("k is %" PRId64 ", and axis %d has size %" PRId64, *k, axis, length);
    if (length > INT32_MAX)
        return rn_fail(RN_LIMIT_EXCEEDED, "axis %d is longer than the limit of %d", axis,
                       INT32_MAX);
    out[1] = out[0];
    return RN_OK;
}

/* Reverses the ordering if the smallest elements are wanted. Integers are inverted bitwise, because
 * negating one could overflow. */
static const rn_value *ranked(rn_builder *b, const rn_call *call, const rn_value *x) {
    if (call->args[TOP_LARGEST].integer)
        return x;
    return rn_dtype_in(call->dtype, RN_FLOATS) ? rn_neg(b, x) : RN_UNARY(b, invert, x);
}

static void lower_top_k(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    int last = types->shape.rank - 1, axis = rn_axis_of(call->args[TOP_AXIS].integer, last + 1);
    const rn_value *x =
        rn_emit_swap(b, ranked(b, call, rn_call_tensor(call, TOP_INPUT)), axis, last);
    if (!x)
        return;
    rn_shape shape = x->shape;
    shape.dims[last] = call->args[TOP_K].integer;
    rn_kernel_desc desc = {
        .family = RN_TOP_K,
        .input_count = 1,
        .output_count = 2,
        .top_k = {rn_shape_product(&shape, 0, last), x->shape.dims[last], shape.dims[last]}};
    rn_emit(b, &desc, &x, (rn_type[]){{x->dtype, shape}, {RN_I32, shape}}, out);
    out[0] = ranked(b, call, rn_emit_swap(b, out[0], axis, last));
    out[1] = rn_cast(b, rn_emit_swap(b, out[1], axis, last), types[1].dtype);
}

static const rn_value *grad_top_k(rn_builder *b, const rn_grad *g) {
    return RN_CALL_ADJOINT(b, gather_elements, RN_VAL(rn_grad_tensor(g)), RN_VAL(g->y[1]),
                           rn_arg_term(g->call, TOP_AXIS), RN_VAL(g->dy[0]));
}

const rn_op_def rn_op_top_k = {
    .name = "top_k",
    .summary =
        "The k largest or smallest along an axis, always in that order, and their indices. NaN "
        "comes before all numbers, and of equals the earlier comes first.",
    .params = RN_PARAMS(
        {.name = "input", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .alias = "x"},
        {.name = "k", .kind = RN_PARAM_INT, .default_value = "1", .flags = RN_MAY_BE_SYMBOLIC},
        {.name = "sorted", .kind = RN_PARAM_FLAG, .default_value = "true"},
        {.name = "index_type",
         .kind = RN_PARAM_DTYPE,
         .dtypes = RN_INDEX_DTYPES,
         .default_value = "i32"},
        {.name = "axis", .kind = RN_PARAM_INT, .default_value = "-1"},
        {.name = "largest", .kind = RN_PARAM_FLAG, .default_value = "true"}),
    .results = "values, indices",
    .result_dtype = top_k_dtype,
    .infer = infer_top_k,
    .lower = lower_top_k,
    .grad = grad_top_k,
};
