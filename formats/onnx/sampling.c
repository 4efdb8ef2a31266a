/* Ops that read an image between its pixels: resizing, grids, regions and deformed filters. */
#include "formats/onnx/expansion.h"

enum { NEAREST, LINEAR, CUBIC };
enum { ZEROS, BORDER, REFLECTION };

static int interpolation(rn_onnx_call *n) {
    return rn_onnx_choice(n, "mode", "nearest|linear|cubic|nearest|bilinear|bicubic") % 3;
}

/* ---- Resizing ---- */

/* Images are resized as NHWC, which their convolutions use and in which pixels move whole. */
static void resize_by(rn_onnx_call *n, const char *formula) {
    static const char *const methods[] = {"nearest", "bilinear", "bicubic"};
    rn_onnx_let(n, "method", RN_STRING(methods[interpolation(n)]));
    bool is_image = rn_onnx_rank(n, "x") == 4;
    if (is_image)
        rn_onnx_do(n, rn_onnx_has(n, "axes")
                          ? "x = transpose(x, [0, 2, 3, 1]); axes = constant([0, 3, 1, 2])[axes]"
                          : "x = transpose(x, [0, 2, 3, 1]); axes = [0, 3, 1, 2]");
    rn_onnx_do(n, formula);
    if (is_image)
        rn_onnx_do(n, "y = transpose(y, [0, 3, 1, 2])");
}

static void resize(rn_onnx_call *n) {
    resize_by(n, "y = resize(x, sizes, method, antialias, axes, scales,"
                 "coordinate_transformation_mode, nearest_mode, cubic_coeff_a, exclude_outside,"
                 "keep_aspect_ratio_policy, roi, extrapolation_value)");
}

static bool may_shrink(const rn_value *scales) {
    if (!scales || !scales->data || scales->dtype != RN_F32)
        return true;
    for (int64_t i = 0; i < rn_shape_count(&scales->shape); i++)
        if (rn_scalar_load(RN_F32, scales->data, i).f < 1)
            return true;
    return false;
}

#define ASYMMETRIC "resize(x, none, method, axes=axes, coordinates='asymmetric', rounding="

/* Before opset 11 the nearest pixel is the one before, but on an axis that shrinks the one after.
 */
static void resize_asymmetrically(rn_onnx_call *n) {
    const rn_value *scales = rn_onnx_value_of(n, "scales");
    rn_onnx_let(n, "scales", RN_VAL(scales));
    rn_onnx_let(n, "axes", RN_NONE);
    resize_by(n, interpolation(n) == NEAREST && may_shrink(scales)
                     ? "x = " ASYMMETRIC "'ceil', scales=minimum(scales, 1));"
                       "y = " ASYMMETRIC "'floor', scales=maximum(scales, 1))"
                     : "y = " ASYMMETRIC "'floor', scales=scales)");
}

static void upsample(rn_onnx_call *n) {
    if (!rn_onnx_has(n, "scales"))
        rn_onnx_do(n, "scales = [1, 1, height_scale, width_scale]");
    resize_asymmetrically(n);
}

/* ---- Sampling at points ---- */

/* Starts with one tap of weight 1. Then add_taps takes the axes in turn. */
static void start_taps(rn_onnx_call *n) {
    rn_onnx_do(n, "places = zeros([1], i64); weights = ones([1], T)");
}

/* For each point, pairs the `places` and `weights` so far with the `taps` and `shares` of one more
 * axis, of that `length`. */
static void add_taps(rn_onnx_call *n) {
    rn_onnx_do(n, "places = places[..., none] * length + taps[..., none, :];"
                  "weights = weights[..., none] * shares[..., none, :];"
                  "merged = concat([shape(places)[:-2], [reduce_prod(shape(places)[-2:])]]);"
                  "places = reshape(places, merged); weights = reshape(weights, merged)");
}

/* Adds the taps around the coordinates `at`. */
static void interpolate_axis(rn_onnx_call *n, int method, int outside, bool aligns_corners) {
    static const char *const kernels[] = {
        [NEAREST] = "taps = round(at)[..., none]; shares = ones_like(taps)",
        [LINEAR] = "taps = floor(at)[..., none] + [0, 1]; shares = 1 - abs(taps - at[..., none])",
        [CUBIC] = "taps = floor(at)[..., none] + [-1, 0, 1, 2]; d = abs(taps - at[..., none]);"
                  "shares = where(d <= 1, (1.25 * d - 2.25) * d * d + 1,"
                  "               ((3.75 - 0.75 * d) * d - 6) * d + 3)"};
    rn_onnx_do(n, kernels[method]);
    rn_onnx_do(n, "taps = cast(taps, i64)");
    if (outside == ZEROS)
        rn_onnx_do(n, "shares = where((taps >= 0) & (taps < length), shares, 0)");
    if (outside != REFLECTION)
        rn_onnx_do(n, "taps = clip(taps, 0, length - 1)");
    else if (aligns_corners)
        rn_onnx_do(n, "period = maximum(2 * length - 2, 1);"
                      "taps = minimum(taps % period, -taps % period)");
    else
        rn_onnx_do(n, "taps = taps % (2 * length); taps = minimum(taps, 2 * length - 1 - taps)");
    add_taps(n);
}

/* From `pixels`, [batch, channels, places], at the points of each image of the batch. */
#define SAMPLED "reduce_sum(gather(pixels, places, 2, 1) * weights[:, none], -1)"

static void sample_grid(rn_onnx_call *n) {
    bool grid_tells = rn_onnx_rank(n, "x") == RN_UNKNOWN;
    int spatial = n->opset < 20 ? 2 : rn_onnx_input_rank(n, grid_tells) - 2;
    int method = interpolation(n);
    int outside = rn_onnx_choice(n, "padding_mode", "zeros|border|reflection");
    bool aligns_corners = rn_onnx_int(n, "align_corners");
    start_taps(n);
    for (int axis = 0; axis < spatial; axis++) {
        rn_onnx_let(n, "i", RN_INT(axis));
        rn_onnx_do(n, "length = shape(x, i64)[2 + i]; at = cast(grid[..., -1 - i], T) + 1");
        rn_onnx_do(n, aligns_corners ? "at = at / 2 * cast(length - 1, T)"
                                     : "at = (at * cast(length, T) - 1) / 2");
        interpolate_axis(n, method, outside, aligns_corners);
    }
    rn_onnx_do(n, "pixels = reshape(x, [0, 0, -1], true); y = " SAMPLED);
}

static void affine_grid(rn_onnx_call *n) {
    const rn_value *theta = rn_onnx_value_of(n, "theta");
    int64_t spatial = theta && theta->shape.rank == 3 ? theta->shape.dims[1] : RN_UNKNOWN;
    if (spatial < 0)
        spatial = rn_onnx_length(n, "sizes") - 2;
    if (spatial != 2 && spatial != 3)
        rn_onnx_refuse(n, "a grid needs 2 or 3 axes, known at load");
    rn_onnx_do(n, "y = theta[..., -1]");
    for (int64_t axis = 0; !n->b->status && axis < spatial; axis++) {
        rn_onnx_let(n, "i", RN_INT(axis));
        rn_onnx_do(n, "count = cast(sizes[2 + i], T); steps = range(count)");
        rn_onnx_do(n, rn_onnx_int(n, "align_corners")
                          ? "steps = 2 * steps / maximum(count - 1, 1) - 1"
                          : "steps = (2 * steps + 1) / count - 1");
        rn_onnx_do(n, "theta = theta[:, none];"
                      "y = y[..., none, :] + steps[:, none] * theta[..., -2 - i]");
    }
}

/* Each group of offsets samples its channels as an image of its own, into columns for a product. */
static void deform(rn_onnx_call *n) {
    int rank = rn_onnx_rank(n, "x");
    if (rank != RN_UNKNOWN && rank != 4)
        rn_onnx_lack(n, "DeformConv on other than two axes");
    rn_onnx_do(n,
               "batch = shape(x)[0]; images = batch * offset_group; window = shape(w)[2:];"
               "sizes = shape(offset)[2:];"
               "offset = reshape(offset, [images, window[0], window[1], 2, sizes[0], sizes[1]])");
    start_taps(n);
    for (int axis = 0; axis < 2; axis++) {
        rn_onnx_let(n, "i", RN_INT(axis));
        rn_onnx_do(n, "length = shape(x, i64)[2 + i];"
                      "cells = reshape(range(window[i]) * dilations[i], [-1, 1, 1, 1][:4 - i]);"
                      "starts = reshape(range(sizes[i]) * strides[i] - pads[i], [-1, 1][:2 - i]);"
                      "at = offset[:, :, :, i] + cast(cells + starts, T)");
        interpolate_axis(n, LINEAR, ZEROS, false);
    }
    if (rn_onnx_has(n, "mask"))
        rn_onnx_do(n, "weights = weights * reshape(mask, shape(at))[..., none]");
    rn_onnx_do(n, "pixels = reshape(x, [images, -1, reduce_prod(shape(x)[2:])]);"
                  "columns = reshape(" SAMPLED ", [batch, group, -1, reduce_prod(sizes)]);"
                  "y = reshape(w, [group, shape(w)[0] // group, -1]) @ columns;"
                  "y = reshape(y, [batch, -1, sizes[0], sizes[1]])");
    if (rn_onnx_has(n, "b"))
        rn_onnx_do(n, "y = y + b[:, none, none]");
}

/* ---- Regions. Their points are [region, row, column], and the batch is one more axis. ---- */

static void start_regions(rn_onnx_call *n) {
    rn_onnx_do(n, "places = cast(images, i64)[:, none, none, none]; weights = ones([1], T);"
                  "pixels = reshape(transpose(x, [0, 2, 3, 1]), [-1, shape(x)[1]])");
}

/* From taps and shares of [region, bin, tap]. */
static void add_region_axis(rn_onnx_call *n) {
    rn_onnx_do(n, "taps = expand_dims(clip(cast(taps, i64), 0, length - 1), 2 - i);"
                  "shares = expand_dims(shares, 2 - i)");
    add_taps(n);
}

#define WEIGHED_TAPS "gather(pixels, places) * weights[..., none]"

/* All regions take as many samples as the largest. A smaller one repeats its last, to no effect. */
static void align_regions(rn_onnx_call *n) {
    if (!rn_onnx_has(n, "coordinate_transformation_mode"))
        rn_onnx_let(n, "coordinate_transformation_mode",
                    RN_STRING(n->opset < 16 ? "output_half_pixel" : "half_pixel"));
    bool is_legacy =
        rn_onnx_choice(n, "coordinate_transformation_mode", "half_pixel|output_half_pixel");
    bool takes_max = rn_onnx_choice(n, "mode", "avg|max");
    start_regions(n);
    rn_onnx_do(n, "corners = rois[..., none, none] * spatial_scale");
    for (int axis = 0; axis < 2; axis++) {
        rn_onnx_let(n, "i", RN_INT(axis));
        rn_onnx_do(n, "length = shape(x, i64)[2 + i]; bins = [output_height, output_width][i];"
                      "first = corners[:, 1 - i]; extent = corners[:, 3 - i] - first");
        rn_onnx_do(n, is_legacy ? "extent = maximum(extent, 1)" : "first = first - 0.5");
        rn_onnx_do(n, rn_onnx_int(n, "sampling_ratio > 0")
                          ? "samples = constant(sampling_ratio, T); slots = range(samples)"
                          : "samples = ceil(extent / bins);"
                            "slots = range(maximum(reduce_max(samples), 1))");
        rn_onnx_do(n, "within = (minimum(slots, samples - 1) + 0.5) / maximum(samples, 1);"
                      "at = first + (range(bins, dtype=T)[:, none] + within) * (extent / bins);"
                      "end = cast(length, T);"
                      "shares = cast((at >= -1) & (at <= end) & (samples > 0), T);"
                      "at = clip(at, 0, end - 1); low = floor(at)");
        if (!takes_max)
            rn_onnx_do(n, "shares = where(slots < samples, shares / samples, 0)");
        rn_onnx_do(n, "taps = concat([low, low + 1], 2);"
                      "shares = concat([shares * (low + 1 - at), shares * (at - low)], 2)");
        add_region_axis(n);
    }
    rn_onnx_do(n, takes_max ? "y = reduce_max(" WEIGHED_TAPS ", 3)"
                            : "y = reduce_sum(" WEIGHED_TAPS ", 3)");
}

static void pool_regions(rn_onnx_call *n) {
    rn_onnx_do(n, "images = rois[:, 0]; corners = rois[..., none, none] * spatial_scale;"
                  "corners = sign(corners) * floor(abs(corners) + 0.5)");
    start_regions(n);
    for (int axis = 0; axis < 2; axis++) {
        rn_onnx_let(n, "i", RN_INT(axis));
        rn_onnx_do(n, "length = shape(x, i64)[2 + i]; end = cast(length, T);"
                      "first = corners[:, 2 - i]; bins = range(pooled_shape[i], dtype=T)[:, none];"
                      "step = maximum(corners[:, 4 - i] - first + 1, 1) / pooled_shape[i];"
                      "low = clip(floor(bins * step) + first, 0, end);"
                      "high = clip(ceil((bins + 1) * step) + first, 0, end);"
                      "taps = minimum(low + range(maximum(reduce_max(high - low), 1)), high - 1);"
                      "shares = where(high > low, ones_like(taps), 0)");
        add_region_axis(n);
    }
    rn_onnx_do(n, "y = reduce_max(" WEIGHED_TAPS ", 3)");
}

const rn_onnx_op rn_onnx_sampling_ops[] = {
    {.signature = "Upsample(x, scales=none, mode='nearest', height_scale=none, width_scale=none)",
     .rule = upsample},
    {.signature = "Resize(x, scales, mode='nearest')", .rule = resize_asymmetrically, .before = 11},
    {.signature =
         "Resize(x, roi=none, scales=none, sizes=none, mode='nearest', antialias=false, axes=none,"
         "coordinate_transformation_mode='half_pixel', nearest_mode='round_prefer_floor',"
         "cubic_coeff_a=-0.75, exclude_outside=false, keep_aspect_ratio_policy='stretch',"
         "extrapolation_value=0.0)",
     .rule = resize},
    {.signature = "GridSample(x, grid, mode='linear', padding_mode='zeros', align_corners=false)",
     .rule = sample_grid,
     .widens = true},
    {.signature = "AffineGrid(theta, sizes, align_corners=false)",
     .rule = affine_grid,
     .widens = true},
    {.signature =
         "DeformConv(x, w, offset, b=none, mask=none, group=1, offset_group=1, strides=[1, 1],"
         "dilations=[1, 1], pads=[0, 0])",
     .rule = deform,
     .widens = true},
    {.signature =
         "RoiAlign(x, rois, images, mode='avg', output_height=1, output_width=1, sampling_ratio=0,"
         "spatial_scale=1.0, coordinate_transformation_mode=none)",
     .rule = align_regions,
     .formula = "y = transpose(y, [0, 3, 1, 2])",
     .widens = true},
    {.signature = "MaxRoiPool(x, rois, pooled_shape, spatial_scale=1.0)",
     .rule = pool_regions,
     .formula = "y = transpose(y, [0, 3, 1, 2])",
     .widens = true},
    {0}};
