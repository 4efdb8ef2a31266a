/* ONNX's convolutions of one to three axes, and ONNX Runtime's fusions of them. */
#include "formats/onnx/windows.h"

rn_onnx_window rn_onnx_read_convolution(rn_onnx_call *n) {
    int64_t listed = rn_term_count(rn_onnx_argument(n, "kernel_shape"));
    rn_onnx_window w = rn_onnx_read_window(n, listed ? listed : rn_onnx_spatial_rank(n));
    if (w.rank > 3)
        rn_onnx_lack(n, "convolution along more than 3 axes");
    return w;
}

/* The filter's inputs lie along that axis, and its outputs along the first. */
static rn_term arranged_filter(rn_onnx_call *n, rn_term filter, const rn_onnx_window *w,
                               int inputs_axis) {
    int64_t order[RN_MAX_RANK] = {0};
    for (int i = 0; i < w->rank; i++)
        order[i] = 1 + i + (inputs_axis == 1);
    order[w->rank] = inputs_axis;
    filter = RN_VAL(RN_CALL(n->b, transpose, filter, RN_INTS(order, w->rank + 2)));
    return w->rank == 1 ? RN_VAL(RN_CALL(n->b, expand_dims, filter, RN_INT(0))) : filter;
}

rn_term rn_onnx_filter(rn_onnx_call *n, rn_term filter, const rn_onnx_window *w) {
    return arranged_filter(n, filter, w, 1);
}

static rn_term finish(rn_onnx_call *n, const rn_value *y, const rn_onnx_window *w) {
    rn_term bias = rn_onnx_argument(n, "b");
    if (bias.kind != RN_TERM_NONE)
        y = RN_CALL(n->b, bias_add, RN_VAL(y), bias);
    return rn_onnx_from_images(n, RN_VAL(y), w);
}

/* The number of groups follows from the shapes. */
static rn_term convolve_by(rn_onnx_call *n, bool inputs_last) {
    rn_onnx_window w = rn_onnx_read_convolution(n);
    rn_onnx_steps steps = rn_onnx_whole_steps(&w);
    rn_term x = rn_onnx_to_images(n, rn_onnx_argument(n, "x"), &w);
    rn_term filter = arranged_filter(n, rn_onnx_argument(n, "w"), &w, inputs_last ? w.rank + 1 : 1);
    const rn_op_def *op = w.rank == 3 ? &rn_op_conv3d : &rn_op_conv2d;
    return finish(n, rn_apply_first(n->b, op, RN_TERMS(x, filter, RN_ONNX_STEPS_OF(&steps))), &w);
}

static rn_term convolve(rn_onnx_call *n) {
    return convolve_by(n, false);
}

static rn_term convolve_with_inputs_last(rn_onnx_call *n) {
    return convolve_by(n, true);
}

static rn_term convolve_and_activate(rn_onnx_call *n) {
    rn_term y = convolve(n);
    return rn_eval_def(&n->scope, "summed_and_activated",
                       RN_TERMS(y, rn_onnx_argument(n, "z"), rn_onnx_argument(n, "activation"),
                                rn_onnx_argument(n, "activation_params")));
}

static rn_term convolve_backwards(rn_onnx_call *n) {
    static const char *const spatial_sizes[] = {"[1, output_shape[-1]]", "output_shape[-2:]",
                                                "output_shape[-3:]"};
    rn_onnx_window w = rn_onnx_read_convolution(n);
    if (n->b->status)
        return RN_NONE;
    rn_term output_shape = RN_NONE;
    /* The padding then follows from that shape. If it is odd, the extra cell goes first by
     * default. */
    if (rn_term_count(rn_onnx_argument(n, "output_shape"))) {
        output_shape = rn_eval(&n->scope, spatial_sizes[w.rank - 1]);
        if (!w.padding || !rn_equal_ignoring_case(w.padding, "SAME"))
            w.padding = "SAME_LOWER";
    }
    rn_onnx_steps steps = rn_onnx_whole_steps(&w);
    int64_t output_padding[3] = {0};
    rn_onnx_read_list(n, "output_padding", w.rank, 0, output_padding + steps.rank - w.rank);
    rn_term x = rn_onnx_to_images(n, rn_onnx_argument(n, "x"), &w);
    const rn_value *y = rn_apply_first(
        n->b, w.rank == 3 ? &rn_op_conv3d_transpose : &rn_op_conv2d_transpose,
        RN_TERMS(x, rn_onnx_filter(n, rn_onnx_argument(n, "w"), &w), output_shape,
                 RN_ONNX_STEPS_OF(&steps),
                 rn_onnx_keyword("output_padding", RN_INTS(output_padding, steps.rank)),
                 rn_onnx_keyword("groups", rn_onnx_argument(n, "group"))));
    return finish(n, y, &w);
}

#define PLAIN "(x, w, b=none, " RN_ONNX_WINDOW
#define FUSED "(x, w, b=none, z=none, activation='', activation_params=none, " RN_ONNX_WINDOW

const rn_onnx_op rn_onnx_convolution_ops[] = {
    {.signature = "Conv" PLAIN ")", .build = convolve},
    {.signature = "ConvTranspose" PLAIN ", group=1, output_padding=none, output_shape=none)",
     .build = convolve_backwards},
    {.signature = "CausalConvWithState", .widens = true},
    {0}};

const rn_onnx_op rn_onnx_contrib_convolution_ops[] = {
    {.signature = "FusedConv" FUSED ")", .build = convolve_and_activate},
    {.signature = "NhwcFusedConv" FUSED ", channels_last=true)", .build = convolve_and_activate},
    {.signature = "NhwcConv" PLAIN ", channels_last=true)", .build = convolve_with_inputs_last},
    {0}};
