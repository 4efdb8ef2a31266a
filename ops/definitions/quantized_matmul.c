/* The composite op quantized_matmul: floats by weights of 2, 4 or 8 bits, with a scale and a zero
 * point for each block of them. This is known as weight-only quantisation.
 *
 * Its lowering unpacks and dequantises the weights, and calls matmul. A device that takes the whole
 * op, as RN_NARROW_MATMUL, reads the codes themselves, and the wide weights then never exist. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { X, CODES, SCALES, ZERO_POINTS, BITS, ROUND_INPUT };

static rn_status check_blocks(const rn_call *call, int param, rn_shape *blocks) {
    RN_TRY(rn_check_rank(call, param, 2, 2));
    if (!call->args[param].given)
        return RN_OK;
    rn_status status = rn_shape_merge(blocks, rn_call_shape(call, param));
    return rn_annotate(status, "'%s' must have a number for each block",
                       call->op->params[param].name);
}

static rn_status infer_quantized_matmul(const rn_call *call, rn_shape *out) {
    int64_t bits = call->args[BITS].integer;
    if (bits != 2 && bits != 4 && bits != 8)
        return rn_refuse("'bits' must be 2, 4 or 8, not %" PRId64, bits);
    RN_TRY(rn_check_rank(call, X, 1, RN_MAX_RANK));
    RN_TRY(rn_check_rank(call, CODES, 3, 3));
    const int64_t *codes = rn_call_shape(call, CODES)->dims;
    rn_shape blocks = {2, {codes[0], codes[1]}};
    RN_TRY(check_blocks(call, SCALES, &blocks));
    RN_TRY(check_blocks(call, ZERO_POINTS, &blocks));
    *out = *rn_call_shape(call, X);
    int64_t k = out->dims[out->rank - 1];
    out->dims[out->rank - 1] = blocks.dims[0];
    if (k < 0 || blocks.dims[1] < 0 || codes[2] < 0)
        return RN_OK;
    int64_t size = rn_dim_multiply(codes[2], 8 / bits);
    if (!size || k / size + (k % size > 0) != blocks.dims[1])
        return rn_refuse("%" PRId64 " columns do not make %" PRId64 " blocks of %" PRId64, k,
                         blocks.dims[1], size);
    return RN_OK;
}

/* The size of an axis: a number if it is known, and otherwise a tensor. */
static rn_term size_of(rn_builder *b, const rn_value *x, int axis) {
    int rank = x->shape.rank;
    if (rank > 0 && x->shape.dims[rn_axis_of(axis, rank)] >= 0)
        return RN_INT(x->shape.dims[rn_axis_of(axis, rank)]);
    const rn_value *sizes = RN_UNARY(b, shape, x);
    return RN_VAL(RN_CALL(b, gather, RN_VAL(sizes), RN_INT(axis), RN_NONE, RN_NONE, RN_FLAG(true)));
}

/* Scales and zero points are applied in at least f32. */
static rn_dtype working_dtype(const rn_call *call) {
    return call->dtype == RN_F64 ? RN_F64 : RN_F32;
}

static const rn_value *with_last_axis(rn_builder *b, const rn_value *x) {
    return RN_CALL(b, expand_dims, RN_VAL(x), RN_INT(-1));
}

static const rn_value *per_block(rn_builder *b, const rn_call *call, int param) {
    const rn_value *x = rn_cast(b, rn_call_tensor(call, param), working_dtype(call));
    return with_last_axis(b, with_last_axis(b, x));
}

/* Gives [n, blocks, bytes, codes in a byte]. */
static const rn_value *unpack(rn_builder *b, const rn_value *codes, int bits) {
    const uint8_t shifts[] = {0, (uint8_t)bits, 4, 6};
    codes = with_last_axis(b, codes);
    if (bits == 8)
        return codes;
    const rn_value *amounts = rn_constant_value(b, RN_U8, &(rn_shape){1, {8 / bits}}, shifts);
    return RN_BINARY(b, bitwise_and, RN_BINARY(b, right_shift, codes, amounts),
                     rn_integer(b, RN_U8, (1 << bits) - 1));
}

static const rn_value *formula(rn_builder *b, const rn_call *call) {
    const rn_value *x = rn_call_tensor(call, X), *codes = rn_call_tensor(call, CODES);
    int bits = (int)call->args[BITS].integer;
    if (!bits) {
        rn_builder_check(b, rn_refuse("a gradient needs 'bits' to be known at load"));
        return NULL;
    }
    rn_dtype dtype = working_dtype(call);
    const rn_value *zero = call->args[ZERO_POINTS].given ? per_block(b, call, ZERO_POINTS)
                                                         : rn_real(b, dtype, 1 << (bits - 1));
    const rn_value *w = rn_sub(b, rn_cast(b, unpack(b, codes, bits), dtype), zero);
    w = rn_mul(b, w, per_block(b, call, SCALES));
    const rn_term rows[] = {size_of(b, codes, 0), RN_INT(-1)};
    const rn_term origin[] = {RN_INT(0), RN_INT(0)}, used[] = {RN_INT(-1), size_of(b, x, -1)};
    w = RN_CALL(b, reshape, RN_VAL(w), RN_ITEMS(rows, 2));
    w = RN_CALL(b, slice, RN_VAL(w), RN_ITEMS(origin, 2), RN_ITEMS(used, 2));
    const rn_value *y =
        RN_CALL(b, matmul, RN_VAL(rn_widen(b, x)), RN_VAL(w), RN_FLAG(false), RN_FLAG(true));
    return rn_cast(b, y, call->dtype);
}

static void lower_quantized_matmul(rn_builder *b, const rn_call *call, const rn_type *types,
                                   const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, X), *codes = rn_call_tensor(call, CODES);
    int64_t n = codes->shape.dims[0], k = x->shape.dims[x->shape.rank - 1];
    *out = k ? formula(b, call) : rn_emit_fill(b, types, 0);
    if (!k || call->dtype == RN_F64)
        return;
    int bits = (int)call->args[BITS].integer;
    bool has_zero_points = call->args[ZERO_POINTS].given;
    rn_kernel_desc desc =
        rn_narrow_product(rn_shape_count(&x->shape) / k, n, k,
                          (rn_narrow_desc){.bits = bits,
                                           .block_size = codes->shape.dims[2] * (8 / bits),
                                           .has_zero_points = has_zero_points,
                                           .may_round_input = call->args[ROUND_INPUT].integer});
    const rn_value *inputs[] = {x, codes, per_block(b, call, SCALES),
                                has_zero_points ? per_block(b, call, ZERO_POINTS) : NULL};
    rn_emit_composite(b, &desc, inputs, *out);
}

static const rn_value *grad_quantized_matmul(rn_builder *b, const rn_grad *g) {
    return rn_grad_of_formula(b, g, formula);
}

const rn_op_def rn_op_quantized_matmul = {
    .name = "quantized_matmul",
    .summary = "x @ w', where w = (codes - zero_points) * scales. The codes are u8[outputs, "
               "blocks, bytes], with 8 / bits to a byte, lowest first, and the last block may be "
               "partly unused. The other two are [outputs, blocks], and a zero point is by "
               "default 2 ** (bits - 1). With round_input, a device may round each block of x to "
               "8 bits.",
    .params = RN_PARAMS(
        {.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
        {.name = "codes", .kind = RN_PARAM_TENSOR, .dtypes = RN_ONLY(RN_U8), .flags = RN_OWN_DTYPE},
        {.name = "scales", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .flags = RN_OWN_DTYPE},
        {.name = "zero_points",
         .kind = RN_PARAM_TENSOR,
         .dtypes = RN_NUMBERS,
         .default_value = "none",
         .flags = RN_OWN_DTYPE},
        {.name = "bits", .kind = RN_PARAM_INT, .default_value = "4"}, RN_OPTION("round_input")),
    .infer = infer_quantized_matmul,
    .lower = lower_quantized_matmul,
    .grad = grad_quantized_matmul,
};
