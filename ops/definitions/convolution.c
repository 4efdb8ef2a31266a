/* Convolution of sequences, images and volumes: ordinary, depthwise and transposed, with their
 * gradients. This file finds the windows, and convolving.c emits the kernels. */
#include "ops/definitions/convolving.h"
#include "ops/definitions/windows.h"

enum { INPUT, FILTER, STEPS };
enum { OUTPUT_SHAPE = FILTER + 1, TRANSPOSED_STEPS, OUTPUT_PADDING = TRANSPOSED_STEPS + 4, GROUPS };
enum { CONVOLUTION, DEPTHWISE, TRANSPOSED };

static rn_convolution without_windows(int64_t batch, int64_t channels) {
    const rn_window one_cell = {.input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1};
    return (rn_convolution){
        .image = {.batch = batch, .channels = channels, .rows = one_cell, .columns = one_cell},
        .depth = one_cell};
}

static rn_window *window_of(const rn_call *call, rn_convolution *c, int axis) {
    rn_window *windows[] = {&c->depth, &c->image.rows, &c->image.columns};
    return windows[3 - rn_spatial_rank(call) + axis];
}

/* The shape of what the convolution gives, or else of what it reads. */
static rn_shape shape_of(const rn_call *call, rn_convolution *c, bool is_result) {
    rn_shape shape = {1, {c->image.batch}};
    for (int axis = 0; axis < rn_spatial_rank(call); axis++) {
        const rn_window *w = window_of(call, c, axis);
        shape.dims[shape.rank++] = is_result ? w->output : w->input;
    }
    shape.dims[shape.rank++] = is_result ? c->image.out_channels : c->image.channels;
    return shape;
}

static rn_status describe_channels(const rn_call *call, rn_image_desc *image) {
    const int64_t *filter = rn_call_shape(call, FILTER)->dims + rn_spatial_rank(call);
    int64_t depth = filter[0];
    image->out_channels = filter[1];
    image->groups = 1;
    bool known = depth >= 0 && image->channels >= 0, fits = !known || depth == image->channels;
    if (call->op->variant == DEPTHWISE) {
        fits = rn_dim_merge(&image->channels, depth);
        image->groups = image->channels;
        image->out_channels = rn_dim_multiply(image->channels, image->out_channels);
    } else if (!fits && depth > 0 && image->channels > 0) {
        fits = image->channels % depth == 0;
        image->groups = image->channels / depth;
    }
    if (!fits)
        return rn_refuse("the images have %" PRId64 " channels, and the filter takes %" PRId64,
                         image->channels, depth);
    if (image->groups > 1 && image->out_channels > 0 && image->out_channels % image->groups)
        return rn_refuse("%" PRId64 " output channels do not divide into %" PRId64 " groups",
                         image->out_channels, image->groups);
    return RN_OK;
}

static rn_status read_slide(const rn_call *call, int axis, rn_slide *out) {
    int steps = call->op->variant == TRANSPOSED ? TRANSPOSED_STEPS : STEPS;
    return rn_slide_read(call, steps, axis, rn_call_shape(call, FILTER)->dims[axis], out);
}

static rn_status describe_forwards(const rn_call *call, const rn_shape *images, rn_convolution *c) {
    *c = without_windows(images->dims[0], images->dims[images->rank - 1]);
    RN_TRY(describe_channels(call, &c->image));
    for (int axis = 0; axis < rn_spatial_rank(call); axis++) {
        rn_slide slide;
        RN_TRY(read_slide(call, axis, &slide));
        RN_TRY(rn_slide_over(&slide, images->dims[1 + axis], false));
        *window_of(call, c, axis) = slide.window;
    }
    return RN_OK;
}

/* A transposed convolution is the input gradient of an ordinary one. This finds the window of that
 * ordinary convolution, given the size of its output. */
static rn_status spread_window(const rn_call *call, int axis, rn_window *out) {
    rn_slide slide;
    rn_window *w = &slide.window;
    int64_t full, sources = rn_call_shape(call, INPUT)->dims[1 + axis];
    RN_TRY(read_slide(call, axis, &slide));
    RN_TRY(rn_spatial_number(call, OUTPUT_PADDING, axis, 0, &full));
    full = rn_dim_add(full,
                      rn_dim_add(rn_dim_multiply(RN_MAX(sources - 1, 0), w->stride), slide.span));
    if (sources <= 0)
        full = sources ? RN_UNKNOWN : 0;
    if (full > RN_MAX_BYTES)
        return rn_refuse("the result would be too large");
    int64_t pads = w->pad_before + slide.pad_after;
    if (call->args[OUTPUT_SHAPE].given)
        RN_TRY(rn_check_dim(call, OUTPUT_SHAPE, axis, &w->input));
    else if (slide.padding != RN_VALID)
        w->input = rn_dim_multiply(sources, w->stride);
    else if (full < 0)
        w->input = RN_UNKNOWN;
    else if (full >= pads)
        w->input = full - pads;
    else
        return rn_refuse("the padding takes %" PRId64 " cells from %" PRId64, pads, full);
    if (slide.padding != RN_VALID && full >= 0 && w->input >= 0)
        rn_slide_pad(&slide, full - w->input);
    w->output = sources;
    *out = *w;
    return RN_OK;
}

static rn_status describe_spread(const rn_call *call, rn_convolution *c) {
    const rn_arg *sizes = &call->args[OUTPUT_SHAPE];
    int64_t groups = call->args[GROUPS].integer;
    int rank = rn_spatial_rank(call);
    if (sizes->given && sizes->count != rank)
        return rn_refuse("'output_shape' must have %d or %d numbers, not %d", rank, rank + 2,
                         sizes->count);
    if (groups < 1)
        return rn_refuse("'groups' must be at least 1, not %" PRId64, groups);
    *c = without_windows(rn_call_shape(call, INPUT)->dims[0],
                         rn_dim_multiply(rn_call_shape(call, FILTER)->dims[rank], groups));
    RN_TRY(describe_channels(call, &c->image));
    for (int axis = 0; axis < rank; axis++)
        RN_TRY(spread_window(call, axis, window_of(call, c, axis)));
    return RN_OK;
}

static rn_status describe_backwards(const rn_call *call, rn_convolution *c) {
    const rn_shape *given = rn_call_shape(call, INPUT);
    rn_shape shape;
    if (call->args[OUTPUT_SHAPE].count == given->rank) {
        RN_TRY(rn_shape_from_arg(call, OUTPUT_SHAPE, &shape));
        RN_TRY(rn_shape_check_size(call->dtype, &shape));
        RN_TRY(describe_forwards(call, &shape, c));
    } else {
        RN_TRY(describe_spread(call, c));
    }
    shape = shape_of(call, c, false);
    rn_shape result = shape_of(call, c, true);
    if (!rn_shape_merge(&result, given))
        return RN_OK;
    return rn_refuse("this runs conv%dd backwards, but that would turn %s into %s, not %s",
                     rn_spatial_rank(call), rn_shape_label(&shape).text,
                     rn_shape_label(&result).text, rn_shape_label(given).text);
}

rn_status rn_describe_convolution(const rn_call *call, rn_convolution *c) {
    int rank = rn_spatial_rank(call) + 2;
    RN_TRY(rn_check_rank(call, INPUT, rank, rank));
    RN_TRY(rn_check_rank(call, FILTER, rank, rank));
    if (call->op->variant == TRANSPOSED)
        return describe_backwards(call, c);
    return describe_forwards(call, rn_call_shape(call, INPUT), c);
}

static rn_status infer_convolution(const rn_call *call, rn_shape *out) {
    rn_convolution c = {0};
    RN_TRY(rn_describe_convolution(call, &c));
    *out = shape_of(call, &c, call->op->variant != TRANSPOSED);
    return RN_OK;
}

/* A depthwise filter, [height, width, channels, multiplier], already has the memory layout of a
 * grouped one. */
static const rn_value *emit(rn_builder *b, const rn_call *call, rn_family family,
                            const rn_value *first, const rn_value *second, const rn_type *type) {
    if (rn_shape_count(&first->shape) == 0)
        return rn_emit_fill(b, type, 0);
    rn_convolution c = {0};
    if (!rn_builder_check(b, rn_describe_convolution(call, &c)))
        return NULL;
    return rn_emit_convolution(b, &c, family, first, second, type);
}

static void lower_convolution(rn_builder *b, const rn_call *call, const rn_type *types,
                              const rn_value **out) {
    rn_family family = call->op->variant == TRANSPOSED ? RN_CONV_INPUT_GRAD : RN_CONV;
    *out = emit(b, call, family, rn_call_tensor(call, INPUT), rn_call_tensor(call, FILTER), types);
}

static const rn_value *input_gradient(rn_builder *b, const rn_call *call, const rn_value *dy,
                                      const rn_type *type) {
    rn_family family = call->op->variant == TRANSPOSED ? RN_CONV : RN_CONV_INPUT_GRAD;
    return emit(b, call, family, dy, rn_call_tensor(call, FILTER), type);
}

static const rn_value *filter_gradient(rn_builder *b, const rn_call *call, const rn_value *dy,
                                       const rn_type *type) {
    const rn_value *x = rn_call_tensor(call, INPUT);
    if (call->op->variant == TRANSPOSED)
        return emit(b, call, RN_CONV_FILTER_GRAD, dy, x, type);
    return emit(b, call, RN_CONV_FILTER_GRAD, x, dy, type);
}

#define WEIGHTS(keyword, other_name, how)                                              \
    {                                                                                  \
        .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .flags = (how), \
        .alias = (other_name)                                                          \
    }
/* `...` is the parameters after the images and the filter. */
#define CONVOLUTION_OP(op, kind, filter, other_name, ...)                                         \
    .name = #op,                                                                                  \
    .params = RN_PARAMS(RN_IMAGES(RN_FLOATS, 0), WEIGHTS(filter, other_name, 0), __VA_ARGS__),    \
    .variant = (kind), .infer = infer_convolution, .lower = lower_convolution,                    \
    .grad = rn_grad_linear, .adjoints = (const rn_adjoint[]) {                                    \
        RN_ADJOINT(op, "_input_grad", INPUT, input_gradient, RN_IMAGES(RN_FLOATS, RN_SHAPE_ONLY), \
                   WEIGHTS("filters", NULL, 0), __VA_ARGS__),                                     \
            RN_ADJOINT(op, "_filter_grad", FILTER, filter_gradient, RN_IMAGES(RN_FLOATS, 0),      \
                       WEIGHTS("filters", NULL, RN_SHAPE_ONLY), __VA_ARGS__)                      \
    }

#define TRANSPOSED_PARAMS(layout)                                                  \
    {.name = "output_shape",                                                       \
     .kind = RN_PARAM_INTS,                                                        \
     .default_value = "none",                                                      \
     .flags = RN_MAY_BE_SYMBOLIC},                                                 \
        RN_STEPS("1", "SAME", layout),                                             \
        {.name = "output_padding", .kind = RN_PARAM_INTS, .default_value = "0"}, { \
        .name = "groups", .kind = RN_PARAM_INT, .default_value = "1"               \
    }

const rn_op_def rn_op_conv2d = {
    .summary = "Correlates NHWC images with HWIO filters, in groups if I is less than C. Strides "
               "and dilations are 1, 2 or 4 numbers. Padding is \"VALID\", \"SAME\", "
               "\"SAME_LOWER\", one number, or [[0, 0], [top, bottom], [left, right], [0, 0]].",
    CONVOLUTION_OP(conv2d, CONVOLUTION, "filters", "filter", RN_STEPS("1", "VALID", "NHWC")),
};

const rn_op_def rn_op_depthwise_conv2d = {
    .summary =
        "conv2d on each channel separately. The filter is [height, width, channels, multiplier].",
    CONVOLUTION_OP(depthwise_conv2d, DEPTHWISE, "filter", "filters",
                   RN_STEPS("1", "VALID", "NHWC")),
};

const rn_op_def rn_op_conv2d_transpose = {
    .summary =
        "The transpose of the conv2d that would turn output_shape into the input's shape. The "
        "filters are [height, width, output channels / groups, input channels]. If "
        "output_shape is just [height, width] or is left out, the windows are spread out, "
        "output_padding is added at the end, and the padding is cut off.",
    CONVOLUTION_OP(conv2d_transpose, TRANSPOSED, "filters", "filter", TRANSPOSED_PARAMS("NHWC")),
};

const rn_op_def rn_op_conv1d = {
    .summary = "conv2d on NWC sequences, with filters [width, input channels, output channels]. "
               "TensorFlow's keyword stride works too.",
    CONVOLUTION_OP(conv1d, CONVOLUTION, "filters", "filter", RN_STEPS("1", "VALID", "NWC")),
};

const rn_op_def rn_op_conv3d = {
    .summary = "conv2d on NDHWC volumes, with DHWIO filters.",
    CONVOLUTION_OP(conv3d, CONVOLUTION, "filters", "filter", RN_STEPS("1", "VALID", "NDHWC")),
};

const rn_op_def rn_op_conv3d_transpose = {
    .summary = "conv2d_transpose on NDHWC volumes.",
    CONVOLUTION_OP(conv3d_transpose, TRANSPOSED, "filters", "filter", TRANSPOSED_PARAMS("NDHWC")),
};
