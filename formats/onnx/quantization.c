/* ONNX's quantised ops, and those that ONNX Runtime's tools write. Their defs are in
 * quantization.rnl. An integer of under 8 bits is a u8 or an i8 in the graph, and a constant of
 * them stays packed behind the ops that unpack it. */
#include "formats/onnx/quantization.h"

#include "formats/onnx/windows.h"

/* ---- Integers of under 8 bits ---- */

const rn_value *rn_onnx_unpack(rn_builder *b, const rn_value *bytes, int bits) {
    if (bits == 8)
        return bytes;
    if (bits == 4)
        return RN_UNARY(b, unpack_int4, bytes);
    /* Each pair of bits moves to the top, and then down again with its sign. */
    const rn_value *tops =
        RN_CALL(b, left_shift, RN_VAL(RN_CALL(b, expand_dims, RN_VAL(bytes), RN_INT(-1))),
                RN_INTS(((const int64_t[]){6, 4, 2, 0}), 4));
    const rn_value *parts = RN_CALL(b, right_shift, RN_VAL(tops), RN_INT(6));
    if (parts && bytes->shape.rank < 1)
        b->status =
            rn_fail(RN_UNSUPPORTED, "runnel lacks integers of 2 bits whose rank is unknown");
    if (!parts || b->status)
        return NULL;
    int64_t kept[RN_MAX_RANK] = {0};
    int rank = bytes->shape.rank;
    kept[rank - 1] = -1;
    return RN_CALL(b, reshape, RN_VAL(parts), RN_INTS(kept, rank), RN_FLAG(true));
}

/* unpack_bits(bytes, bits) */
rn_term rn_onnx_unpack_bits(const rn_builtin_call *c) {
    int64_t bits = rn_eval_int(c->scope, c->args[1].term, "bits");
    if (bits != 2 && bits != 4 && bits != 8)
        rn_eval_refuse(c->scope, "'bits' must be 2, 4 or 8");
    return RN_VAL(rn_onnx_unpack(c->b, rn_eval_tensor(c->scope, c->args[0].term), (int)bits));
}

int64_t rn_onnx_packed_input(const rn_onnx_node *node, const rn_value *value) {
    int64_t code = rn_onnx_packed_code(node->scope->model, value);
    for (int i = 0; !code && i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->value == value)
            code = rn_onnx_declared_code(node->inputs[i]->info);
    return rn_tensor_proto_packed_bits(code) ? code : 0;
}

/* quantized_type(like, code) is [dtype, low, high] for that input of the node, or if it is `none`
 * for that number of a dtype, where 0 is u8. The bounds are `none` unless it has under 8 bits. */
rn_term rn_onnx_quantized_type(const rn_builtin_call *c) {
    const rn_onnx_call *n = c->scope->node;
    const rn_value *like = rn_eval_tensor(c->scope, c->args[0].term);
    int64_t code = like ? rn_onnx_packed_input(n->node, like)
                        : rn_eval_int(c->scope, c->args[1].term, "output_dtype");
    rn_dtype dtype = like ? like->dtype : RN_U8;
    if (code && !like)
        rn_builder_check(c->b, rn_tensor_proto_dtype(code, &dtype));
    rn_term *items = rn_eval_new_terms(c->scope, 3);
    if (!items)
        return RN_NONE;
    int bits = rn_tensor_proto_packed_bits(code);
    int64_t low = bits && dtype == RN_I8 ? -(1 << (bits - 1)) : 0;
    items[0] = RN_TYPE(dtype);
    items[1] = bits ? RN_INT(low) : RN_NONE;
    items[2] = bits ? RN_INT(low + (1 << bits) - 1) : RN_NONE;
    return RN_ITEMS(items, 3);
}

/* is_single(x) is whether x is known to be a tensor of one element. */
rn_term rn_onnx_is_single(const rn_builtin_call *c) {
    rn_term x = c->args[0].term;
    return RN_FLAG(x.kind == RN_TERM_VALUE && rn_term_count(x) == 1);
}

/* ---- Windows ---- */

static rn_term sum_windows(rn_onnx_call *n) {
    rn_onnx_window w = rn_onnx_read_convolution(n);
    rn_onnx_steps steps = rn_onnx_whole_steps(&w);
    rn_term x = rn_onnx_to_images(n, rn_onnx_argument(n, "x"), &w);
    rn_term filter = rn_onnx_filter(n, rn_onnx_argument(n, "w"), &w);
    rn_term x_zero = rn_eval(&n->scope, "scalar(x_zero)");
    rn_term w_zero = rn_eval(&n->scope, "per_column(w_zero)");
    if (w.rank < 3)
        return rn_onnx_from_images(n,
                                   RN_VAL(RN_CALL(n->b, conv2d_integer, x, filter, x_zero, w_zero,
                                                  RN_ONNX_STEPS_OF(&steps))),
                                   &w);
    x = rn_eval_def(&n->scope, "centred", RN_TERMS(x, x_zero));
    filter = rn_eval_def(&n->scope, "centred", RN_TERMS(filter, w_zero));
    const rn_value *sums = RN_CALL(n->b, conv3d, x, filter, RN_ONNX_STEPS_OF(&steps));
    return rn_onnx_from_images(n, RN_VAL(rn_cast(n->b, rn_cast(n->b, sums, RN_I64), RN_I32)), &w);
}

static rn_term convolve_and_requantize(rn_onnx_call *n) {
    rn_term sums = sum_windows(n);
    return rn_eval_def(&n->scope, "requantized_images",
                       RN_TERMS(sums, rn_onnx_argument(n, "b"), rn_onnx_argument(n, "x_scale"),
                                rn_onnx_argument(n, "w_scale"), rn_onnx_argument(n, "y_scale"),
                                rn_onnx_argument(n, "y_zero"),
                                rn_onnx_argument(n, "channels_last")));
}

#define FLOATS "dequantized(x, x_scale, x_zero)"

static rn_term average_pool(rn_onnx_call *n) {
    rn_term means = rn_onnx_average_pool(n, rn_eval(&n->scope, FLOATS));
    return rn_eval_def(&n->scope, "quantized",
                       RN_TERMS(means, rn_eval(&n->scope, "required(y_scale)"),
                                rn_onnx_argument(n, "y_zero"), rn_onnx_argument(n, "x")));
}

static rn_term max_pool(rn_onnx_call *n) {
    return rn_onnx_max_pool(n, rn_onnx_argument(n, "x"));
}

/* ---- Tables ---- */

#define QLINEAR_CONV                                                                        \
    {                                                                                       \
        .signature =                                                                        \
            "QLinearConv(x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, b=none, " \
            "channels_last=false, " RN_ONNX_WINDOW ")",                                     \
        .build = convolve_and_requantize                                                    \
    }

const rn_onnx_op rn_onnx_quantization_ops[] = {
    {.signature = "QuantizeLinear"},
    {.signature = "DequantizeLinear"},
    {.signature = "DynamicQuantizeLinear"},
    {.signature = "MatMulInteger"},
    {.signature = "QLinearMatMul"},
    {.signature = "ConvInteger(x, w, x_zero=none, w_zero=none, " RN_ONNX_WINDOW ")",
     .build = sum_windows},
    QLINEAR_CONV,
    {0}};

/* An op that quantises `result`, which is a formula in the floats that x stands for. */
#define OF_FLOATS(name, attributes, result)                                                      \
    {                                                                                            \
        .signature = #name "(x, x_scale, x_zero=none, y_scale=none, y_zero=none" attributes ")", \
        .formula = "quantized(" result ", required(y_scale), y_zero, x)"                         \
    }

const rn_onnx_op rn_onnx_contrib_quantization_ops[] = {
    {.signature = "QuantizeLinear(x, scale, zero=none, axis=1)",
     .formula = "QuantizeLinear(x, scale, zero, axis)"},
    {.signature = "DequantizeLinear(x, scale, zero=none, axis=1)",
     .formula = "DequantizeLinear(x, scale, zero, axis)"},
    {.signature = "QGemm"},
    {.signature = "MatMulIntegerToFloat"},
    {.signature = "DynamicQuantizeMatMul"},
    {.signature = "MatMulInteger16(a, b)",
     .formula = "when(is_signed(a) | is_signed(b), cast(a, i32) @ cast(b, i32),"
                "cast(a, u32) @ cast(b, u32))"},
    {.signature = "QLinearAdd"},
    {.signature = "QLinearMul"},
    {.signature = "QLinearWhere"},
    {.signature = "QLinearConcat"},
    OF_FLOATS(QLinearSigmoid, "", "sigmoid(" FLOATS ")"),
    OF_FLOATS(QLinearLeakyRelu, ", alpha=0.01", "leaky_relu(" FLOATS ", alpha)"),
    OF_FLOATS(QLinearSoftmax, ", axis=-1, opset=13",
              "when(opset < 13, over_trailing_axes(softmax, " FLOATS ", axis), softmax(" FLOATS
              ", axis))"),
    OF_FLOATS(QLinearReduceMean, ", axes=none, keepdims=true",
              "reduce_mean(" FLOATS ", axes, keepdims)"),
    OF_FLOATS(QLinearGlobalAveragePool, ", channels_last=false",
              "reduce_mean(" FLOATS ", when(channels_last, range(1, rank(x) - 1), axes_from(x, 2)),"
              "true)"),
    {.signature =
         "QLinearAveragePool(x, x_scale, x_zero=none, y_scale=none, y_zero=none, "
         "ceil_mode=false, count_include_pad=false, channels_last=false, " RN_ONNX_WINDOW ")",
     .build = average_pool},
    {.signature = "NhwcMaxPool(x, ceil_mode=false, channels_last=true, " RN_ONNX_WINDOW ")",
     .build = max_pool},
    QLINEAR_CONV,
    {.signature = "DynamicQuantizeLSTM"},
    {.signature = "QAttention"},
    {.signature = "QEmbedLayerNormalization"},
    {.signature = "GatherBlockQuantized"},
    {0}};
