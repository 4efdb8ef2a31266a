/* Makes a border of zeros before a window, or a crop after it, part of the window's padding. */
#include "runtime/compiler/passes/rewrite/rewrite.h"

enum { IMAGES, ROWS, COLUMNS, CHANNELS };

/* Some rows and columns of NHWC images. */
typedef struct box {
    int64_t top, left;
    rn_shape shape;
} box;

/* Whether the walk covers a box of all the images and channels, in order. */
static bool find_box(const rn_view *view, const rn_shape *shape, const rn_shape *images, box *out) {
    int64_t last = view->offset;
    for (int axis = 0; axis < shape->rank; axis++)
        last += (shape->dims[axis] - 1) * view->strides[axis];
    rn_view within = rn_view_dense(images);
    int64_t row = within.strides[ROWS], cell = within.strides[COLUMNS];
    *out = (box){view->offset % within.strides[IMAGES] / row, view->offset % row / cell, *images};
    out->shape.dims[ROWS] = last % within.strides[IMAGES] / row - out->top + 1;
    out->shape.dims[COLUMNS] = last % row / cell - out->left + 1;
    within.offset = out->top * row + out->left * cell;
    return out->shape.dims[ROWS] > 0 && out->shape.dims[COLUMNS] > 0 &&
           rn_views_agree(view, shape, &within, &out->shape);
}

static bool is_number_in(rn_rewriter *r, rn_buffer *buffer, double least, double most) {
    const void *number = buffer->operand.count == 1 ? rn_known_elements(r, buffer) : NULL;
    double value = number ? rn_scalar_load(buffer->operand.dtype, number, 0).f : 0;
    return number && value >= least && value <= most;
}

/* Zeros and padding are the same to a maximum of what relu gives. */
static bool is_rectified(rn_rewriter *r, const rn_buffer *buffer) {
    const rn_step *map = rn_producer_nearby(r, buffer, RN_MAP);
    return map && rn_kernel_lone_opcode(&map->desc) == RN_EW_MAX &&
           is_number_in(r, map->operands[1], 0, 0);
}

/* The one piece that is not zeros, or NULL. */
static const rn_piece *inside_of(rn_rewriter *r, const rn_step *assembly) {
    const rn_piece *inside = NULL;
    for (int i = 0; i < assembly->desc.piece_count; i++) {
        const rn_piece *piece = &assembly->desc.pieces[i];
        if (is_number_in(r, assembly->operands[piece->input], 0, 0))
            continue;
        if (inside)
            return NULL;
        inside = piece;
    }
    return inside;
}

/* False if the first or the last window would see nothing but padding. */
static bool shrink_input(rn_window *w, int64_t start, int64_t size) {
    w->input = size;
    w->pad_before += start;
    return w->pad_before <= (w->size - 1) * w->dilation &&
           (w->output - 1) * w->stride - w->pad_before < size;
}

/* Its taps might all miss the image, and a maximum of nothing is not zero. */
static bool steps_over_input(const rn_window *w) {
    return w->size > 1 && w->dilation > w->input;
}

static bool pools_alike(rn_rewriter *r, const rn_image_desc *image, const rn_buffer *input) {
    return !image->average && !steps_over_input(&image->rows) &&
           !steps_over_input(&image->columns) && is_rectified(r, input);
}

bool rn_fold_padding(rn_rewriter *r) {
    const rn_step *pad = rn_producer_nearby(r, r->step->operands[0], RN_ASSEMBLE);
    if (!pad || !rn_dtype_in(r->step->operands[0]->operand.dtype, RN_FLOATS))
        return false;
    rn_kernel_desc desc = r->step->desc;
    rn_image_desc *image = &desc.image;
    rn_shape padded = {4, {image->batch, image->rows.input, image->columns.input, image->channels}};
    const rn_piece *inside = inside_of(r, pad);
    box b;
    if (!inside || !find_box(&inside->to, &inside->shape, &padded, &b) ||
        !shrink_input(&image->rows, b.top, b.shape.dims[ROWS]) ||
        !shrink_input(&image->columns, b.left, b.shape.dims[COLUMNS]))
        return false;
    rn_buffer *inputs[] = {pad->operands[inside->input], r->step->operands[desc.input_count - 1]};
    if (desc.family == RN_POOL && !pools_alike(r, image, inputs[0]))
        return false;
    if (inputs[0]->operand.count != rn_shape_count(&b.shape) ||
        !rn_view_is_dense(&inside->from, &inside->shape))
        inputs[0] = rn_add_move(r, inputs[0], inside->shape, inside->from);
    return rn_replace_kernel(r, &desc, inputs);
}

static bool shrink_output(rn_window *w, int64_t start, int64_t size) {
    w->output = size;
    w->pad_before -= start * w->stride;
    return w->pad_before >= 0;
}

bool rn_fold_crop(rn_rewriter *r) {
    const rn_kernel_desc *crop = &r->step->desc;
    if (!rn_kernel_is_move(crop) || r->step->operands[0]->readers > 1)
        return false;
    const rn_step *convolution = rn_producer_nearby(r, r->step->operands[0], RN_CONV);
    if (!convolution)
        return false;
    rn_kernel_desc desc = convolution->desc;
    rn_image_desc *image = &desc.image;
    rn_shape whole = {
        4, {image->batch, image->rows.output, image->columns.output, image->out_channels}};
    box b;
    return find_box(&crop->views[0], &crop->map, &whole, &b) && !rn_shape_equal(&b.shape, &whole) &&
           shrink_output(&image->rows, b.top, b.shape.dims[ROWS]) &&
           shrink_output(&image->columns, b.left, b.shape.dims[COLUMNS]) &&
           rn_replace_kernel(r, &desc, convolution->operands);
}
