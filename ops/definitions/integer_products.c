/* The products of quantised tensors, as composite ops. A device that has integer kernels multiplies
 * the bytes themselves. Any other takes off the zero points in a wider dtype, where the sums are
 * just as exact, and uses its ordinary kernels. */
#include "ops/definitions/convolving.h"
#include "ops/definitions/matmul.h"
#include "ops/definitions/windows.h"

enum { STEPS = RN_INTEGER_INPUTS, PLAIN_PARAMS = 6 };

static bool is_convolution(const rn_call *call) {
    return call->op->variant == RN_INTEGER_CONV;
}

/* The same call without its zero points, of matmul or conv2d. It points to `args`. */
static rn_call plain_call(const rn_call *call, rn_arg args[PLAIN_PARAMS]) {
    for (int i = 0; i < PLAIN_PARAMS; i++)
        args[i] = i < 2                  ? call->args[i]
                  : is_convolution(call) ? call->args[STEPS + i - 2]
                                         : (rn_arg){0};
    return (rn_call){is_convolution(call) ? &rn_op_conv2d : &rn_op_matmul, args, RN_I32, 1};
}

static rn_status infer_product(const rn_call *call, rn_shape *out) {
    rn_arg args[PLAIN_PARAMS];
    rn_call plain = plain_call(call, args);
    for (int side = RN_INTEGER_A; side <= RN_INTEGER_B; side++)
        RN_TRY(rn_check_fits(call, RN_INTEGER_A_ZERO + side, rn_call_shape(call, side)));
    return plain.op->infer(&plain, out);
}

/* The zero point of a factor, in that factor's dtype. */
static const rn_value *zero_point_of(rn_builder *b, const rn_call *call, int side) {
    const rn_value *zero = rn_call_tensor(call, RN_INTEGER_A_ZERO + side);
    rn_dtype dtype = rn_call_tensor(call, side)->dtype;
    return zero ? rn_cast(b, zero, dtype) : rn_integer(b, dtype, 0);
}

/* A convolution takes only floats. f64 holds any sum of products of bytes that fits in memory. */
static const rn_value *widened_product(rn_builder *b, const rn_call *plain,
                                       const rn_value *const *inputs) {
    rn_dtype wide = plain->op == &rn_op_conv2d ? RN_F64 : RN_I32;
    rn_arguments arguments = rn_arguments_of(plain);
    for (int side = RN_INTEGER_A; side <= RN_INTEGER_B; side++)
        arguments.terms[side] = RN_VAL(rn_sub(b, rn_cast(b, inputs[side], wide),
                                              rn_cast(b, inputs[RN_INTEGER_A_ZERO + side], wide)));
    const rn_value *sums = rn_apply_to(b, plain->op, &arguments);
    return wide == RN_I32 ? sums : rn_cast(b, rn_cast(b, sums, RN_I64), RN_I32);
}

/* The kernels take one zero point for `a`, and for `b` one for each column at most. */
static bool suits_kernels(const rn_value *const *inputs) {
    const rn_shape *zeros = &inputs[RN_INTEGER_B_ZERO]->shape;
    int64_t count = rn_shape_count(zeros);
    bool is_row = count == 1 ||
                  (inputs[RN_INTEGER_B]->shape.rank > 1 && zeros->dims[zeros->rank - 1] == count);
    return is_row && rn_shape_count(&inputs[RN_INTEGER_A_ZERO]->shape) == 1 &&
           rn_shape_count(&inputs[RN_INTEGER_A]->shape) > 0;
}

static void lower_product(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    (void)types;
    const rn_value *inputs[] = {
        rn_call_tensor(call, RN_INTEGER_A), rn_call_tensor(call, RN_INTEGER_B),
        zero_point_of(b, call, RN_INTEGER_A), zero_point_of(b, call, RN_INTEGER_B)};
    rn_arg args[PLAIN_PARAMS];
    rn_call plain = plain_call(call, args);
    *out = widened_product(b, &plain, inputs);
    if (b->status || !suits_kernels(inputs))
        return;
    rn_kernel_desc desc = {.family = (rn_family)call->op->variant,
                           .input_count = RN_INTEGER_INPUTS,
                           .output_count = 1};
    if (is_convolution(call)) {
        rn_convolution c = {0};
        rn_builder_check(b, rn_describe_convolution(&plain, &c));
        desc.image = c.image;
    } else {
        desc.matmul = rn_describe_matmul(b, &plain);
    }
    rn_emit_composite(b, &desc, inputs, *out);
}

#define BYTES(keyword)                                                                       \
    {                                                                                        \
        .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_ONLY(RN_U8) | RN_ONLY(RN_I8), \
        .flags = RN_OWN_DTYPE                                                                \
    }
#define ZERO_POINT(keyword)                                                                     \
    {                                                                                           \
        .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_INTEGERS, .flags = RN_OWN_DTYPE, \
        .default_value = "none"                                                                 \
    }

const rn_op_def rn_op_matmul_integer = {
    .name = "matmul_integer",
    .summary =
        "(a - a_zero_point) @ (b - b_zero_point) for u8 or i8, exactly, as i32. A zero point "
        "is cast to its factor's dtype, and broadcast to its shape.",
    .params =
        RN_PARAMS(BYTES("a"), BYTES("b"), ZERO_POINT("a_zero_point"), ZERO_POINT("b_zero_point")),
    .variant = RN_INTEGER_MATMUL,
    .result_dtype = rn_gives_i32,
    .infer = infer_product,
    .lower = lower_product,
};

const rn_op_def rn_op_conv2d_integer = {
    .name = "conv2d_integer",
    .summary = "The same for conv2d. Padding stands for zero, not for the integer 0.",
    .params = RN_PARAMS(BYTES("input"), BYTES("filters"), ZERO_POINT("input_zero_point"),
                        ZERO_POINT("filter_zero_point"), RN_STEPS("1", "VALID", "NHWC")),
    .variant = RN_INTEGER_CONV,
    .result_dtype = rn_gives_i32,
    .infer = infer_product,
    .lower = lower_product,
};
