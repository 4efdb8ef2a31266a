/* Affine quantisation, in which the integer q stands for (q - zero_point) * scale, and the
 * unpacking of 4-bit integers. TensorFlow's ops work with ranges, so these have ONNX's names and
 * meanings. */
#include "ops/quantization.h"

#include "ops/definitions/elementwise.h"

#define QUANTIZED (RN_ONLY(RN_U8) | RN_ONLY(RN_I8) | RN_ONLY(RN_U16) | RN_ONLY(RN_I16))

enum { X, SCALE, ZERO_POINT, DTYPE };
enum { MAX_STEPS = 4 };

/* Each conversion loads its inputs, takes these steps, and stores. */
static const struct {
    uint8_t input_count, step_count;
    struct {
        uint8_t opcode, first, second;
    } steps[MAX_STEPS];
} conversions[] = {
    [RN_QUANTIZE] =
        {3, 4, {{RN_EW_DIV, 0, 1}, {RN_EW_ROUND, 3, 0}, {RN_EW_ADD, 4, 2}, {RN_EW_CAST, 5, 0}}},
    [RN_DEQUANTIZE] = {3, 3, {{RN_EW_CAST, 0, 0}, {RN_EW_SUB, 3, 2}, {RN_EW_MUL, 4, 1}}},
    [RN_UNPACK_INT4] = {2,
                        3,
                        {{RN_EW_SHIFT_LEFT, 0, 1}, {RN_EW_CONST, 0, 0}, {RN_EW_SHIFT_RIGHT, 2, 3}}},
};

bool rn_kernel_converts(const rn_kernel_desc *desc, rn_conversion conversion) {
    int inputs = conversions[conversion].input_count;
    int steps = conversions[conversion].step_count;
    bool matches = desc->family == RN_MAP && desc->input_count == inputs &&
                   desc->code_length == inputs + steps + 1;
    for (int i = 0; matches && i < steps; i++)
        matches = desc->code[inputs + i].opcode == conversions[conversion].steps[i].opcode;
    return matches;
}

/* The last step has the result's dtype, and the others that of the second input. */
static const rn_value *convert(rn_builder *b, rn_conversion conversion,
                               const rn_value *const *inputs, const rn_type *type) {
    if (b->status)
        return NULL;
    rn_instr steps[MAX_STEPS];
    int count = conversions[conversion].step_count;
    for (int i = 0; i < count; i++) {
        uint8_t opcode = conversions[conversion].steps[i].opcode;
        steps[i] = (rn_instr){.opcode = opcode,
                              .dtype = (uint8_t)(i + 1 < count ? inputs[1]->dtype : type->dtype),
                              .args = {conversions[conversion].steps[i].first,
                                       conversions[conversion].steps[i].second},
                              .constant.u = opcode == RN_EW_CONST ? 4 : 0};
    }
    return rn_emit_map(b, steps, count, inputs, conversions[conversion].input_count, type);
}

/* Halves are computed as f32. */
static rn_dtype working_dtype(const rn_call *call) {
    return rn_call_tensor(call, SCALE)->dtype == RN_F64 ? RN_F64 : RN_F32;
}

static const rn_value *zero_point_of(rn_builder *b, const rn_call *call) {
    const rn_value *zero = rn_call_tensor(call, ZERO_POINT);
    return zero ? rn_cast(b, zero, working_dtype(call)) : rn_real(b, working_dtype(call), 0);
}

static void lower_quantize(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    const rn_value *inputs[] = {rn_widen(b, rn_call_tensor(call, X)),
                                rn_widen(b, rn_call_tensor(call, SCALE)), zero_point_of(b, call)};
    *out = convert(b, RN_QUANTIZE, inputs, types);
}

static rn_dtype quantized_dtype(const rn_call *call, int index) {
    (void)index;
    const rn_value *zero = rn_call_tensor(call, ZERO_POINT);
    if (call->args[DTYPE].given)
        return (rn_dtype)call->args[DTYPE].integer;
    return zero && rn_dtype_in(zero->dtype, QUANTIZED) ? zero->dtype : RN_U8;
}

RN_ELEMENTWISE_OP(quantize_linear, lower_quantize,
                  "round(x / scale) + zero_point, with halves to even, saturated to the dtype. "
                  "That is by default the zero point's if it has 8 or 16 bits, and otherwise u8.",
                  RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                            {.name = "scale", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                            {.name = "zero_point",
                             .kind = RN_PARAM_TENSOR,
                             .dtypes = RN_INTEGERS,
                             .flags = RN_OWN_DTYPE,
                             .default_value = "none"},
                            {.name = "dtype",
                             .kind = RN_PARAM_DTYPE,
                             .dtypes = QUANTIZED,
                             .default_value = "none"}),
                  .result_dtype = quantized_dtype);

static void lower_dequantize(rn_builder *b, const rn_call *call, const rn_type *types,
                             const rn_value **out) {
    const rn_value *inputs[] = {rn_call_tensor(call, X), rn_widen(b, rn_call_tensor(call, SCALE)),
                                zero_point_of(b, call)};
    *out =
        rn_cast(b, convert(b, RN_DEQUANTIZE, inputs, &(rn_type){working_dtype(call), types->shape}),
                types->dtype);
}

static rn_dtype dequantized_dtype(const rn_call *call, int index) {
    (void)index;
    return rn_call_tensor(call, SCALE)->dtype;
}

/* The scale is the only float. */
static const rn_value *grad_dequantize(rn_builder *b, const rn_grad *g) {
    const rn_value *steps =
        rn_sub(b, rn_cast(b, rn_call_tensor(g->call, X), working_dtype(g->call)),
               zero_point_of(b, g->call));
    return rn_unbroadcast(b, g, rn_mul(b, rn_widen(b, g->dy[0]), steps));
}

RN_ELEMENTWISE_OP(
    dequantize_linear, lower_dequantize,
    "(x - zero_point) * scale, in the scale's dtype. A product of two such tensors of 8 bits "
    "runs on the integers.",
    RN_PARAMS(
        {.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = QUANTIZED | RN_ONLY(RN_I32)},
        {.name = "scale", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .flags = RN_OWN_DTYPE},
        {.name = "zero_point",
         .kind = RN_PARAM_TENSOR,
         .dtypes = QUANTIZED | RN_ONLY(RN_I32),
         .default_value = "none"}),
    .result_dtype = dequantized_dtype, .grad = grad_dequantize);

static rn_status infer_unpacked(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, X, 1, RN_MAX_RANK));
    *out = *rn_call_shape(call, X);
    out->dims[out->rank - 1] = rn_dim_multiply(out->dims[out->rank - 1], 2);
    return RN_OK;
}

static void lower_unpack(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    int64_t bytes = rn_shape_count(rn_call_shape(call, X));
    const rn_value *inputs[] = {
        rn_alias(b, rn_call_tensor(call, X), &(rn_shape){2, {bytes, 1}}),
        rn_constant_value(b, types->dtype, &(rn_shape){1, {2}}, (const uint8_t[]){4, 0})};
    const rn_value *pairs =
        convert(b, RN_UNPACK_INT4, inputs, &(rn_type){types->dtype, {2, {bytes, 2}}});
    *out = rn_alias(b, pairs, &types->shape);
}

const rn_op_def rn_op_unpack_int4 = {
    .name = "unpack_int4",
    .summary = "The two 4-bit integers in each byte, the low one first, so the last axis doubles. "
               "Those of an i8 are signed.",
    .params = RN_PARAMS(
        {.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = RN_ONLY(RN_U8) | RN_ONLY(RN_I8)}),
    .infer = infer_unpacked,
    .lower = lower_unpack,
};
