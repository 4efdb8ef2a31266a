/* Lowers every convolution to the kernels for images. A volume is unfolded along its depth: each
 * output slice becomes an image, whose channels are those of all the slices that its window reads.
 * That is the same arithmetic, in as many times the input's memory as the filter is deep. */
#include "ops/definitions/convolving.h"

#include "ops/emit.h"
#include "ops/formula.h"

static int64_t pixels_of(const rn_convolution *c) {
    return c->image.rows.input * c->image.columns.input;
}

/* The slices from the start of the first window to the end of the last. */
static int64_t slices_read(const rn_window *w) {
    return (w->output - 1) * w->stride + (w->size - 1) * w->dilation + 1;
}

/* Pads [batch, depth, rest] to the slices that are read, or with a sign of -1 undoes that. */
static const rn_value *padded(rn_builder *b, const rn_window *w, const rn_value *x, int sign) {
    int64_t amounts[] = {sign * w->pad_before, sign * (slices_read(w) - w->pad_before - w->input)};
    return RN_CALL(b, pad, RN_VAL(x), RN_INTS(amounts, 2), RN_NONE, RN_NONE, RN_INT(1));
}

/* A group's channels stay together, so the unfolded ones are [group, tap, channel]. */
static rn_shape unfolded_shape(const rn_convolution *c) {
    const rn_image_desc *image = &c->image;
    return (rn_shape){5,
                      {image->batch, c->depth.output, pixels_of(c) * image->groups, c->depth.size,
                       image->channels / image->groups}};
}

static const rn_value *unfold(rn_builder *b, const rn_convolution *c, const rn_value *x) {
    const rn_window *w = &c->depth;
    rn_shape shape = unfolded_shape(c);
    int64_t slice = shape.dims[2] * shape.dims[4];
    x = padded(b, w, rn_alias(b, x, &(rn_shape){3, {c->image.batch, w->input, slice}}), 1);
    if (!x)
        return NULL;
    /* A step that is never taken may be too large to multiply. */
    int64_t read = slices_read(w);
    rn_view view = {.strides = {read * slice, RN_MIN(w->stride, read) * slice, shape.dims[4],
                                RN_MIN(w->dilation, read) * slice, 1}};
    return rn_emit_move(b, x, &view, &shape);
}

/* The adjoint of unfold adds each tap's slices to where they came from. */
static const rn_value *fold(rn_builder *b, const rn_convolution *c, const rn_value *unfolded) {
    const rn_window *w = &c->depth;
    const rn_value *starts =
        rn_mul(b, rn_emit_iota(b, w->output, 2), rn_integer(b, RN_I64, w->stride));
    const rn_value *taps =
        rn_mul(b, rn_emit_iota(b, w->size, 1), rn_integer(b, RN_I64, w->dilation));
    rn_shape slices = {3, {c->image.batch, w->output * w->size, pixels_of(c) * c->image.channels}};
    const rn_value *x = rn_alias(b, rn_emit_swap(b, unfolded, 2, 3), &slices);
    return padded(b, w, rn_emit_scatter_along(b, x, 1, rn_add(b, starts, taps), slices_read(w)),
                  -1);
}

/* The filter as [depth, height * width, channels * out_channels]. The kernels take it with the
 * first two exchanged. */
static rn_shape filter_shape(const rn_convolution *c) {
    const rn_image_desc *image = &c->image;
    return (rn_shape){3,
                      {c->depth.size, image->rows.size * image->columns.size,
                       image->channels / image->groups * image->out_channels}};
}

static const rn_value *emit_volume(rn_builder *b, const rn_convolution *c, rn_family family,
                                   const rn_value **inputs, const rn_type *type) {
    rn_type unfolded = {type->dtype, unfolded_shape(c)};
    rn_shape filter = filter_shape(c);
    if (!rn_builder_check(b, rn_shape_check_size(type->dtype, &unfolded.shape)))
        return NULL;
    rn_kernel_desc desc = {.family = family, .input_count = 2, .image = c->image};
    desc.image.batch *= c->depth.output;
    desc.image.channels *= c->depth.size;
    if (family != RN_CONV_INPUT_GRAD)
        inputs[0] = unfold(b, c, inputs[0]);
    if (family == RN_CONV_FILTER_GRAD) {
        rn_type exchanged = {type->dtype, {3, {filter.dims[1], filter.dims[0], filter.dims[2]}}};
        return rn_emit_swap(b, rn_emit_one(b, desc, inputs, &exchanged), 0, 1);
    }
    inputs[1] = rn_emit_swap(b, rn_alias(b, inputs[1], &filter), 0, 1);
    if (family == RN_CONV)
        return rn_emit_one(b, desc, inputs, type);
    return fold(b, c, rn_emit_one(b, desc, inputs, &unfolded));
}

const rn_value *rn_emit_convolution(rn_builder *b, const rn_convolution *c, rn_family family,
                                    const rn_value *first, const rn_value *second,
                                    const rn_type *type) {
    const rn_value *inputs[] = {first, second};
    const rn_window *w = &c->depth;
    if (w->input > 1 || w->output > 1 || w->size > 1 || w->pad_before)
        return rn_alias(b, emit_volume(b, c, family, inputs, type), &type->shape);
    rn_kernel_desc desc = {.family = family, .input_count = 2, .image = c->image};
    return rn_emit_one(b, desc, inputs, type);
}
