/* Convolution of NHWC images: ordinary, depthwise and transposed, with their gradients. */
#include "ops/definitions/windows.h"

enum { INPUT, FILTER, STEPS };
enum { OUTPUT_SHAPE = FILTER + 1, TRANSPOSED_STEPS, OUTPUT_PADDING = TRANSPOSED_STEPS + 4, GROUPS };
enum { CONVOLUTION, DEPTHWISE, TRANSPOSED };

static rn_status describe_channels(const rn_call *call, rn_image_desc *image) {
    int64_t depth = rn_call_shape(call, FILTER)->dims[2];
    image->out_channels = rn_call_shape(call, FILTER)->dims[3];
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

static rn_status describe_forwards(const rn_call *call, const rn_shape *images,
                                   rn_image_desc *image) {
    *image = (rn_image_desc){.batch = images->dims[0], .channels = images->dims[3]};
    RN_TRY(describe_channels(call, image));
    for (int axis = 0; axis < 2; axis++) {
        rn_slide slide;
        RN_TRY(read_slide(call, axis, &slide));
        RN_TRY(rn_slide_over(&slide, images->dims[1 + axis], false));
        rn_window *window = axis ? &image->columns : &image->rows;
        *window = slide.window;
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

static rn_status describe_spread(const rn_call *call, rn_image_desc *image) {
    const rn_arg *sizes = &call->args[OUTPUT_SHAPE];
    int64_t groups = call->args[GROUPS].integer;
    if (sizes->given && sizes->count != 2)
        return rn_refuse("'output_shape' must have 2 or 4 numbers, not %d", sizes->count);
    if (groups < 1)
        return rn_refuse("'groups' must be at least 1, not %" PRId64, groups);
    *image =
        (rn_image_desc){.batch = rn_call_shape(call, INPUT)->dims[0],
                        .channels = rn_dim_multiply(rn_call_shape(call, FILTER)->dims[2], groups)};
    RN_TRY(describe_channels(call, image));
    RN_TRY(spread_window(call, 0, &image->rows));
    return spread_window(call, 1, &image->columns);
}

static rn_shape images_of(const rn_image_desc *image) {
    return (rn_shape){4, {image->batch, image->rows.input, image->columns.input, image->channels}};
}

static rn_status describe_backwards(const rn_call *call, rn_image_desc *image) {
    const rn_shape *given = rn_call_shape(call, INPUT);
    rn_shape shape;
    if (call->args[OUTPUT_SHAPE].count == 4) {
        RN_TRY(rn_shape_from_arg(call, OUTPUT_SHAPE, &shape));
        RN_TRY(rn_shape_check_size(call->dtype, &shape));
        RN_TRY(describe_forwards(call, &shape, image));
    } else {
        RN_TRY(describe_spread(call, image));
    }
    shape = images_of(image);
    rn_shape result = rn_image_result(image);
    if (!rn_shape_merge(&result, given))
        return RN_OK;
    return rn_refuse("this runs conv2d backwards, but that would turn %s into %s, not %s",
                     rn_shape_label(&shape).text, rn_shape_label(&result).text,
                     rn_shape_label(given).text);
}

/* Fills in the descriptor. For a transposed convolution it describes the ordinary convolution whose
 * input gradient that is. */
static rn_status describe(const rn_call *call, rn_image_desc *image) {
    RN_TRY(rn_check_rank(call, INPUT, 4, 4));
    RN_TRY(rn_check_rank(call, FILTER, 4, 4));
    if (call->op->variant == TRANSPOSED)
        return describe_backwards(call, image);
    return describe_forwards(call, rn_call_shape(call, INPUT), image);
}

static rn_status infer_convolution(const rn_call *call, rn_shape *out) {
    rn_image_desc image;
    RN_TRY(describe(call, &image));
    *out = call->op->variant == TRANSPOSED ? images_of(&image) : rn_image_result(&image);
    return RN_OK;
}

/* A depthwise filter, [height, width, channels, multiplier], already has the memory layout of a
 * grouped one. */
static const rn_value *emit(rn_builder *b, const rn_call *call, rn_family family,
                            const rn_value *first, const rn_value *second, const rn_type *type) {
    if (rn_shape_count(&first->shape) == 0)
        return rn_emit_fill(b, type, 0);
    rn_kernel_desc desc = {.family = family, .input_count = 2};
    rn_builder_check(b, describe(call, &desc.image));
    return rn_emit_one(b, desc, (const rn_value *[]){first, second}, type);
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

const rn_op_def rn_op_conv2d = {
    .summary = "Correlates NHWC images with HWIO filters, in groups if I is less than C. Strides "
               "and dilations are 1, 2 or 4 numbers. Padding is \"VALID\", \"SAME\", "
               "\"SAME_LOWER\", one number, or [[0, 0], [top, bottom], [left, right], [0, 0]].",
    CONVOLUTION_OP(conv2d, CONVOLUTION, "filters", "filter", RN_STEPS("1", "VALID")),
};

const rn_op_def rn_op_depthwise_conv2d = {
    .summary = "conv2d on each channel apart; the filter is [height, width, channels, multiplier].",
    CONVOLUTION_OP(depthwise_conv2d, DEPTHWISE, "filter", "filters", RN_STEPS("1", "VALID")),
};

const rn_op_def rn_op_conv2d_transpose = {
    .summary = "Runs backwards the conv2d that would turn output_shape into the input's shape. The "
               "filters are [height, width, output channels / groups, input channels]. If "
               "output_shape is just [height, width] or is left out, the windows are spread out, "
               "output_padding is added at the end, and the padding is cut off.",
    CONVOLUTION_OP(conv2d_transpose, TRANSPOSED, "filters", "filter",
                   {.name = "output_shape",
                    .kind = RN_PARAM_INTS,
                    .default_value = "none",
                    .flags = RN_MAY_BE_SYMBOLIC},
                   RN_STEPS("1", "SAME"),
                   {.name = "output_padding", .kind = RN_PARAM_INTS, .default_value = "0"},
                   {.name = "groups", .kind = RN_PARAM_INT, .default_value = "1"}),
};
