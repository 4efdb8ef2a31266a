/* Convolution and pooling, which runnel does on NHWC images, and the ops that undo them. */
#include "formats/onnx/expansion.h"

enum { MOST_SPATIAL_AXES = RN_MAX_RANK - 2 };

/* Gives a list that was left out `count` times the number, and checks the length of any other. */
static void complete(rn_onnx_call *n, const char *name, int count, int64_t number) {
    rn_term list = rn_onnx_get(n, name);
    if (list.kind == RN_TERM_LIST && list.count == (size_t)count)
        return;
    if (rn_onnx_length(n, name))
        rn_onnx_refuse(n, "'%s' must list %d numbers", name, count);
    rn_term *items = RN_NEW(&n->node->arena, rn_term, count);
    rn_builder_check(n->b, items ? RN_OK : RN_OUT_OF_MEMORY);
    for (int i = 0; items && i < count; i++)
        items[i] = RN_INT(number);
    rn_onnx_let(n, name, RN_ITEMS(items, count));
}

/* Binds `spatial` to the number of those axes, and fills in the lists with a number for each. */
static int complete_window(rn_onnx_call *n, int64_t spatial) {
    if (spatial < 1 || spatial > MOST_SPATIAL_AXES) {
        rn_onnx_refuse(n, "a window needs 1 to %d axes, known at load", MOST_SPATIAL_AXES);
        return 0;
    }
    rn_onnx_let(n, "spatial", RN_INT(spatial));
    complete(n, "strides", (int)spatial, 1);
    complete(n, "dilations", (int)spatial, 1);
    complete(n, "pads", 2 * (int)spatial, 0);
    return (int)spatial;
}

/* Binds `padding` to runnel's word for auto_pad, or else to the expression. */
static void choose_padding(rn_onnx_call *n, const char *listed) {
    static const char *const words[] = {"VALID", "VALID", "SAME", "SAME_LOWER"};
    rn_term given = rn_onnx_get(n, "auto_pad"), pads = rn_onnx_get(n, "pads");
    bool is_blank = given.kind == RN_TERM_STRING && !*given.string, is_padded = false;
    int index = is_blank ? 0 : rn_onnx_choice(n, "auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER");
    for (size_t i = 0; rn_term_is_list(&pads) && i < pads.count; i++) {
        rn_term amount = rn_term_item(&pads, i);
        is_padded |= amount.kind != RN_TERM_INT || amount.number.i;
    }
    rn_onnx_let(n, "padding",
                index || !is_padded ? RN_STRING(words[index]) : rn_onnx_get(n, listed));
}

/* Makes x an NHWC image. With one spatial axis, it is an image of one row. */
static void to_image(rn_onnx_call *n, int spatial) {
    if (spatial == 1)
        rn_onnx_do(n,
                   "x = expand_dims(transpose(x, [0, 2, 1]), 1); pads = [0, pads[0], 0, pads[1]];"
                   "strides = [1, strides[0]]; dilations = [1, dilations[0]]");
    else
        rn_onnx_do(n, "x = transpose(x, [0, 2, 3, 1])");
    choose_padding(n, "[[0, 0], [pads[0], pads[2]], [pads[1], pads[3]], [0, 0]]");
}

static void from_image(rn_onnx_call *n, int spatial) {
    rn_onnx_do(n, spatial == 1 ? "y = transpose(squeeze(y, 1), [0, 2, 1])"
                               : "y = transpose(y, [0, 3, 1, 2])");
}

/* ---- Convolution ---- */

static int start_convolution(rn_onnx_call *n) {
    int64_t listed = rn_onnx_length(n, "kernel_shape");
    bool filter_tells = rn_onnx_rank(n, "x") == RN_UNKNOWN;
    int spatial = complete_window(n, listed ? listed : rn_onnx_input_rank(n, filter_tells) - 2);
    if (spatial > 2)
        rn_onnx_lack(n, "3-D convolution");
    to_image(n, spatial);
    rn_onnx_do(n, spatial == 1 ? "w = expand_dims(transpose(w, [2, 1, 0]), 0)"
                               : "w = transpose(w, [2, 3, 1, 0])");
    return spatial;
}

static void finish_convolution(rn_onnx_call *n, int spatial) {
    if (rn_onnx_has(n, "b"))
        rn_onnx_do(n, "y = bias_add(y, b)");
    from_image(n, spatial);
}

/* The number of groups follows from the shapes. */
static void convolve(rn_onnx_call *n) {
    int spatial = start_convolution(n);
    rn_onnx_do(n, "y = conv2d(x, w, strides, padding, dilations=dilations)");
    finish_convolution(n, spatial);
}

static void convolve_backwards(rn_onnx_call *n) {
    int spatial = start_convolution(n);
    complete(n, "output_padding", spatial, 0);
    if (spatial == 1)
        rn_onnx_do(n, "output_padding = [0, output_padding[0]]");
    if (rn_onnx_length(n, "output_shape")) {
        rn_onnx_do(n, spatial == 1 ? "output_shape = [1, output_shape[-1]]"
                                   : "output_shape = output_shape[-2:]");
        rn_term padding = rn_onnx_get(n, "padding");
        if (padding.kind != RN_TERM_STRING || !rn_equal_ignoring_case(padding.string, "SAME"))
            rn_onnx_do(n, "padding = 'SAME_LOWER'");
    } else {
        rn_onnx_do(n, "output_shape = none");
    }
    rn_onnx_do(n, "y = conv2d_transpose(x, w, output_shape, strides, padding, dilations=dilations,"
                  "output_padding=output_padding, groups=group)");
    finish_convolution(n, spatial);
}

static void convolve_causally(rn_onnx_call *n) {
    rn_onnx_do(n, "kept = (shape(w, i64)[2] - 1) * dilation");
    rn_onnx_do(n, rn_onnx_has(n, "past") ? "all = concat([past, x], 2)"
                                         : "all = pad(x, [[0, 0], [0, 0], [kept, 0]])");
    /* One more step is worked out and dropped, so that a window fits even if x is empty. */
    rn_onnx_do(n, "y = conv2d(transpose(all, [0, 2, 1])[:, none], transpose(w, [2, 1, 0])[none],"
                  "padding=[[0, 0], [0, 0], [0, 1], [0, 0]], dilations=[1, dilation])[:, :, :-1]");
    finish_convolution(n, 1);
    if (rn_onnx_choice(n, "activation", "none|silu|swish"))
        rn_onnx_do(n, "y = silu(y)");
    rn_onnx_do(n, "y = [y, all[:, :, shape(x)[2]:]]");
}

/* ---- Pooling. A formula pools the image x into y. ---- */

/* Pools one axis at a time, which takes any number of them. Going from the last, the first of
 * equal maxima is the first in its window too. */
static void pool_each_axis(rn_onnx_call *n, int spatial, const char *formula, bool has_places) {
    rn_onnx_do(n, "y = x; all_sizes = kernel_shape; all_strides = strides;"
                  "all_dilations = dilations");
    for (int axis = spatial - 1; axis >= 0; axis--) {
        rn_onnx_let(n, "i", RN_INT(axis));
        rn_onnx_do(n, "sizes = shape(y, i64); before = sizes[:i + 2]; after = sizes[i + 3:];"
                      "x = reshape(y, [reduce_prod(before), sizes[i + 2], 1, reduce_prod(after)]);"
                      "kernel_shape = [all_sizes[i], 1]; strides = [all_strides[i], 1];"
                      "dilations = [all_dilations[i], 1]");
        choose_padding(n, "[pads[i], pads[spatial + i], 0, 0]");
        rn_onnx_do(n, formula);
        rn_onnx_do(n, "y = reshape(y, concat([before, shape(y, i64)[1:2], after]))");
        if (has_places)
            rn_onnx_do(n, "places = reshape(places, shape(y, i64))");
    }
}

static void pool(rn_onnx_call *n, const char *formula) {
    int spatial = complete_window(n, rn_onnx_length(n, "kernel_shape"));
    if (spatial > 2) {
        pool_each_axis(n, spatial, formula, false);
        return;
    }
    if (spatial == 1)
        rn_onnx_do(n, "kernel_shape = [1, kernel_shape[0]]");
    to_image(n, spatial);
    rn_onnx_do(n, formula);
    from_image(n, spatial);
}

#define WINDOW_ARGUMENTS \
    "(x, kernel_shape, strides, padding, dilations=dilations, ceil_mode=ceil_mode"

static void average_pool(rn_onnx_call *n) {
    pool(n, "y = avg_pool" WINDOW_ARGUMENTS ", count_include_pad=count_include_pad)");
}

static void max_pool(rn_onnx_call *n) {
    if (!rn_onnx_wants(n, 1)) {
        pool(n, "y = max_pool" WINDOW_ARGUMENTS ")");
        return;
    }
    int spatial = complete_window(n, rn_onnx_length(n, "kernel_shape"));
    rn_onnx_do(n, "places = range(size(x, i64))");
    if (rn_onnx_int(n, "storage_order"))
        rn_onnx_do(n, "order = concat([[0, 1], range(spatial + 1, 1, -1)]);"
                      "places = transpose(reshape(places, gather(shape(x, i64), order)), order)");
    pool_each_axis(n, spatial,
                   "y, found = max_pool_with_argmax" WINDOW_ARGUMENTS
                   ", include_batch_in_index=true); places = gather(reshape(places, [-1]), found)",
                   true);
    rn_onnx_do(n, "y = [y, places]");
}

/* A sum is a mean over whole windows, so the ones that ceil_mode adds are padded out. */
static void lp_pool(rn_onnx_call *n) {
    int spatial = complete_window(n, rn_onnx_length(n, "kernel_shape"));
    rn_term *pads = RN_NEW(&n->node->arena, rn_term, 2 * spatial);
    rn_builder_check(n->b, pads ? RN_OK : RN_OUT_OF_MEMORY);
    rn_onnx_do(n, "x = abs(x) ** p; cells = 1");
    for (int axis = 0; pads && axis < spatial; axis++) {
        rn_onnx_let(n, "i", RN_INT(axis));
        rn_onnx_do(n, "cells = cells * kernel_shape[i]");
        int64_t most = rn_onnx_int(n, "(kernel_shape[i] - 1) * dilations[i]");
        int64_t after = rn_onnx_int(n, "pads[spatial + i] + ceil_mode * (strides[i] - 1)");
        pads[axis] = rn_onnx_get(n, "pads[i]");
        pads[spatial + axis] = RN_INT(RN_MIN(after, most));
    }
    rn_onnx_let(n, "pads", RN_ITEMS(pads, 2 * spatial));
    rn_onnx_do(n, "ceil_mode = false; count_include_pad = true");
    average_pool(n);
}

/* ---- Undoing ---- */

static void unpool(rn_onnx_call *n) {
    rn_onnx_do(n, "dilations = none");
    complete_window(n, rn_onnx_length(n, "kernel_shape"));
    if (!rn_onnx_has(n, "sizes"))
        rn_onnx_do(n,
                   "sizes = shape(x, i64); gained = kernel_shape - pads[:spatial] - pads[spatial:];"
                   "sizes = concat([sizes[:2], (sizes[2:] - 1) * strides + gained])");
}

/* `places` becomes the pixel, or -1, of each cell of a block (rows) in each block (columns). */
static void columns_to_image(rn_onnx_call *n) {
    int spatial = complete_window(n, rn_onnx_length(n, "sizes"));
    rn_onnx_do(n, "places = zeros([1, 1], i64)");
    for (int axis = 0; axis < spatial; axis++) {
        rn_onnx_let(n, "i", RN_INT(axis));
        rn_onnx_do(n,
                   "span = (block[i] - 1) * dilations[i] + 1;"
                   "blocks = (sizes[i] + (pads[i] + pads[spatial + i]) - span) // strides[i] + 1;"
                   "at = range(block[i])[:, none, none] * dilations[i]"
                   " + (range(blocks) * strides[i] - pads[i]);"
                   "old = places[:, none, :, none];"
                   "inside = (old >= 0) & (at >= 0) & (at < sizes[i]);"
                   "places = reshape(where(inside, old * sizes[i] + at, -1),"
                   "                 [shape(places, i64)[0] * block[i], -1])");
    }
    rn_onnx_do(n, "cells = transpose(reshape(x, [0, -1, size(places)], true), [2, 0, 1]);"
                  "y = unsorted_segment_sum(cells, reshape(places, [-1]), reduce_prod(sizes));"
                  "y = reshape(transpose(y, [1, 2, 0]), concat([shape(cells, i64)[1:], sizes]))");
}

#define STEPS "strides=none, dilations=none, pads=none"
#define CONVOLUTION "(x, w, b=none, kernel_shape=none, auto_pad='NOTSET'," STEPS
#define POOL "(x, kernel_shape, auto_pad='NOTSET', ceil_mode=false," STEPS

const rn_onnx_op rn_onnx_window_ops[] = {
    {.signature = "Conv" CONVOLUTION ")", .rule = convolve},
    {.signature = "ConvTranspose" CONVOLUTION ", group=1, output_padding=none, output_shape=none)",
     .rule = convolve_backwards},
    {.signature = "CausalConvWithState(x, w, b=none, past=none, activation='none', dilation=1)",
     .rule = convolve_causally,
     .widens = true},
    {.signature = "MaxPool" POOL ", storage_order=false)", .rule = max_pool},
    {.signature = "AveragePool" POOL ", count_include_pad=false)", .rule = average_pool},
    {.signature = "LpPool" POOL ", p=2)",
     .rule = lp_pool,
     .formula = "y = (y * cells) ** (1 / p)",
     .widens = true},
    {.signature = "MaxUnpool(x, indices, sizes=none, kernel_shape=none, strides=none, pads=none)",
     .rule = unpool,
     .formula = "y = scatter_elements(zeros([reduce_prod(sizes)], T), reshape(indices, [-1]),"
                "                     reshape(x, [-1])); y = reshape(y, sizes)"},
    {.signature = "Col2Im(x, sizes, block," STEPS ")", .rule = columns_to_image},
    {0}};
