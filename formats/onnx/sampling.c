/* ONNX's ops that read an image between its pixels. Their defs are in sampling.rnl. */
#include "formats/onnx/expansion.h"

static bool may_shrink(rn_onnx_call *n, const rn_value *scales) {
    if (!scales || !scales->data || scales->dtype != RN_F32)
        return true;
    for (int64_t i = 0; i < rn_shape_count(&scales->shape); i++)
        if (rn_scalar_load(RN_F32, scales->data, i).f < 1)
            return true;
    rn_graph_assume_contents(rn_graph_of(n->b), scales, "chosen how a resize rounds");
    return false;
}

/* Upsample, and Resize before opset 11. The first Upsample has a scale for each axis. */
static rn_term resize_asymmetrically(rn_onnx_call *n) {
    const rn_value *scales = rn_onnx_tensor_argument(n, "scales");
    if (!scales)
        scales = rn_eval_tensor(&n->scope, rn_eval(&n->scope, "[1, 1, height_scale, width_scale]"));
    return rn_eval_def(&n->scope, "resize_asymmetrically",
                       RN_TERMS(rn_onnx_argument(n, "x"), RN_VAL(scales),
                                rn_onnx_argument(n, "mode"), RN_FLAG(may_shrink(n, scales))));
}

const rn_onnx_op rn_onnx_sampling_ops[] = {
    {.signature = "Upsample(x, scales=none, mode='nearest', height_scale=none, width_scale=none)",
     .build = resize_asymmetrically},
    {.signature = "Resize(x, scales, mode='nearest')",
     .build = resize_asymmetrically,
     .before = 11},
    {.signature = "Resize"},
    {.signature = "GridSample", .widens = true},
    {.signature = "AffineGrid", .widens = true},
    {.signature = "DeformConv", .widens = true},
    {.signature = "RoiAlign", .widens = true},
    {.signature = "MaxRoiPool", .widens = true},
    {0}};
