/* Transpose sinking. A kernel whose input is a permutation of another buffer works in that buffer's
 * order, and a move after it restores the order of its result. The next kernel looks through that
 * move in turn, so the move sinks down the graph until it meets its inverse. */
#include <stdlib.h>

#include "runtime/compiler/passes/rewrite/rewrite.h"

/* The axes of a tensor, split into sub-axes, called legs, as finely as a permutation needs. */
typedef struct order {
    rn_shape legs;           /* as the graph has them */
    int axes[RN_MAX_RANK];   /* of the kernel: the one that each leg is part of */
    int stored[RN_MAX_RANK]; /* the legs as they lie in memory, outermost first */
} order;

static order order_by_strides(const rn_shape *legs, const rn_view *view) {
    order o = {.legs = *legs};
    for (int leg = 0; leg < legs->rank; leg++) {
        int at = leg;
        for (; at && llabs(view->strides[o.stored[at - 1]]) < llabs(view->strides[leg]); at--)
            o.stored[at] = o.stored[at - 1];
        o.stored[at] = leg;
    }
    return o;
}

/* Where each point is, in a dense array that is stored in this order. */
static rn_view places_in(const order *o) {
    rn_view view = {0};
    int64_t stride = 1;
    for (int i = o->legs.rank; i-- > 0; stride *= o->legs.dims[o->stored[i]])
        view.strides[o->stored[i]] = stride;
    return view;
}

static void walk_in(const order *o, rn_view_set *walk) {
    const rn_view_set old = *walk;
    for (int i = 0; i < o->legs.rank; i++) {
        walk->shape.dims[i] = old.shape.dims[o->stored[i]];
        for (int v = 0; v < walk->view_count; v++)
            walk->views[v].strides[i] = old.views[v].strides[o->stored[i]];
    }
}

/* Replaces the step by a kernel that gives its result in this order. */
static bool replace_in_order(rn_rewriter *r, const rn_kernel_desc *desc, rn_buffer *const *inputs,
                             const order *o) {
    rn_view places = places_in(o);
    rn_buffer *result = rn_add_kernel(r, desc, inputs, rn_step_output(r->step)->operand);
    if (!rn_view_is_dense(&places, &o->legs)) {
        result = rn_add_move(r, result, o->legs, places);
        if (result)
            result->producer->restores_order = true;
    }
    return rn_replace_step(r, result);
}

/* A kernel with several inputs takes the order in which most of its elements come. A tie goes to a
 * permuted order, which is likely to be wanted again. Broadcasts and constants do not count. */
static int64_t vote(const rn_buffer *input, const rn_shape *shape, const rn_view *view) {
    bool is_permuted = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!view->strides[axis] || input->is_constant)
            return 0;
        is_permuted |= axis && llabs(view->strides[axis]) > llabs(view->strides[axis - 1]);
    }
    return is_permuted ? 2 * rn_shape_count(shape) + !!input->producer : -2 * rn_shape_count(shape);
}

typedef struct election {
    int64_t total, best;
    int winner;
} election;

static void count_vote(election *e, int voter, int64_t votes) {
    e->total += votes;
    if (votes > e->best) {
        e->best = votes;
        e->winner = voter;
    }
}

bool rn_reorder_map(rn_rewriter *r) {
    rn_kernel_desc desc = r->step->desc;
    rn_view_set walk = rn_view_set_of_map(&desc);
    rn_buffer *inputs[RN_MAX_MAP_INPUTS];
    bool has_changed = false;
    for (int i = 0; i < desc.input_count; i++) {
        inputs[i] = r->step->operands[i];
        has_changed |= rn_look_through_move(r, &walk, i, &inputs[i]);
    }
    if (!has_changed)
        return false;
    rn_views_simplify(&walk.shape, walk.views, walk.view_count);
    election e = {0};
    for (int i = 0; i < desc.input_count && !rn_kernel_is_move(&desc); i++)
        count_vote(&e, i, vote(inputs[i], &walk.shape, &walk.views[i]));
    rn_view dense = rn_view_dense(&walk.shape);
    order o = order_by_strides(&walk.shape, e.total > 0 ? &walk.views[e.winner] : &dense);
    walk_in(&o, &walk);
    desc.map = walk.shape;
    desc.views = walk.views;
    return replace_in_order(r, &desc, inputs, &o);
}

enum { FROM, TO };

static rn_view_set walk_of_piece(const rn_piece *piece) {
    return (rn_view_set){piece->shape, {piece->from, piece->to}, 2};
}

static rn_piece piece_of_walk(int input, const rn_view_set *walk) {
    return (rn_piece){input, walk->shape, walk->views[FROM], walk->views[TO]};
}

/* The strides with which a piece is written cut the whole result into legs. */
static bool order_of_piece(const rn_piece *piece, int64_t count, order *out) {
    rn_shape legs = {.rank = piece->shape.rank};
    for (int axis = 0; axis < legs.rank; count = piece->to.strides[axis++]) {
        if (piece->to.strides[axis] <= 0 || count % piece->to.strides[axis])
            return false;
        legs.dims[axis] = count / piece->to.strides[axis];
    }
    if (count > 1 && legs.rank == RN_MAX_RANK)
        return false;
    if (count > 1)
        legs.dims[legs.rank++] = count;
    *out = order_by_strides(&legs, &piece->from);
    return true;
}

static bool write_pieces_in(const order *o, const rn_piece *pieces, int count, rn_piece *out) {
    for (int i = 0; i < count; i++) {
        rn_view_set walk = walk_of_piece(&pieces[i]), places = {o->legs, {places_in(o)}, 1};
        if (!rn_view_set_compose(&walk, TO, &places))
            return false;
        walk.views[TO] = places.views[0];
        order written = order_by_strides(&walk.shape, &walk.views[TO]);
        walk_in(&written, &walk);
        out[i] = piece_of_walk(i, &walk);
    }
    return true;
}

bool rn_reorder_assembly(rn_rewriter *r) {
    rn_kernel_desc desc = r->step->desc;
    int count = desc.input_count = desc.piece_count;
    rn_piece *pieces = RN_NEW(&r->ir->arena, rn_piece, 2 * count);
    rn_buffer **inputs = RN_NEW(&r->ir->arena, rn_buffer *, count);
    if (!pieces || !inputs) {
        r->status = RN_OUT_OF_MEMORY;
        return false;
    }
    bool has_changed = false;
    election e = {0};
    for (int i = 0; i < count; i++) {
        rn_view_set walk = walk_of_piece(&desc.pieces[i]);
        inputs[i] = r->step->operands[desc.pieces[i].input];
        has_changed |= rn_look_through_move(r, &walk, FROM, &inputs[i]);
        rn_views_simplify(&walk.shape, walk.views, walk.view_count);
        pieces[i] = piece_of_walk(i, &walk);
        count_vote(&e, i, vote(inputs[i], &walk.shape, &walk.views[FROM]));
    }
    if (!has_changed)
        return false;
    order o;
    bool reorders = e.total > 0 &&
                    order_of_piece(&pieces[e.winner], rn_step_output(r->step)->operand.count, &o) &&
                    write_pieces_in(&o, pieces, count, pieces + count);
    desc.pieces = reorders ? pieces + count : pieces;
    return reorders ? replace_in_order(r, &desc, inputs, &o) : rn_replace_kernel(r, &desc, inputs);
}

/* Whether *input, which the step sees as `shape`, is a permutation; it then becomes the source.
 * An axis of size 1 may grow, so all but the first get a leg, just outside the next one. */
static bool find_order(const rn_rewriter *r, const rn_shape *shape, rn_buffer **input, order *out) {
    rn_view_set walk = {*shape, {rn_view_dense(shape)}, 1};
    if (!rn_look_through_move(r, &walk, 0, input))
        return false;
    order found = {.legs.rank = walk.shape.rank};
    for (int axis = 1; axis < shape->rank; axis++)
        found.legs.rank += shape->dims[axis] == 1;
    if (found.legs.rank > RN_MAX_RANK || rn_shape_count(shape) == 1)
        return false;
    rn_view view = {0};
    int leg = found.legs.rank, split = walk.shape.rank;
    for (int axis = shape->rank - 1; leg; axis--) {
        int64_t left = shape->dims[axis];
        do {
            bool is_last = leg-- == found.legs.rank;
            int64_t outside = is_last ? 1 : view.strides[leg + 1] * found.legs.dims[leg + 1];
            view.strides[leg] = left == 1 ? outside : walk.views[0].strides[--split];
            found.legs.dims[leg] = left == 1 ? 1 : walk.shape.dims[split];
            found.axes[leg] = axis;
        } while ((left /= found.legs.dims[leg]) > 1);
    }
    *out = order_by_strides(&found.legs, &view);
    for (leg = 0; leg < RN_MAX_RANK; leg++)
        out->axes[leg] = found.axes[leg];
    view = places_in(out);
    return (*input)->operand.count == rn_shape_count(shape) &&
           rn_views_agree(&view, &out->legs, &walk.views[0], &walk.shape);
}

/* Takes the stored legs from *at on for as long as they are, or are not, part of an axis. */
static int64_t take_legs(const order *o, int *at, int axis, bool are_part) {
    int64_t size = 1;
    for (; *at < o->legs.rank && (o->axes[o->stored[*at]] == axis) == are_part; ++*at)
        size *= o->legs.dims[o->stored[*at]];
    return size;
}

/* Gives an axis the size that it has in the result. False if it was split and `size` is not 1. */
static bool resize_axis(order *o, int axis, int64_t size) {
    int count = 0;
    for (int leg = 0; leg < o->legs.rank; leg++)
        if (o->axes[leg] == axis) {
            o->legs.dims[leg] = size;
            count++;
        }
    return count == 1;
}

enum { OUTER, LENGTH, INNER };

/* For the kernels that see their first input as [outer, length, inner]. */
bool rn_reorder_around_axis(rn_rewriter *r) {
    rn_kernel_desc desc = r->step->desc;
    rn_matmul_desc *product = &desc.matmul;
    int64_t one = 1, *outer = &desc.axis.outer, length = desc.axis.length;
    int64_t *inner = &desc.axis.inner;
    if (desc.family == RN_GATHER) {
        if (desc.gather.batch > 1 || desc.gather.depth != 1)
            return false;
        outer = &desc.gather.outer;
        length = desc.gather.lengths[0];
        inner = &desc.gather.inner;
    } else if (desc.family == RN_MATMUL) {
        if (product->batch.rank || product->a.transposed || product->a.leading != product->k ||
            product->a.batches.offset)
            return false;
        outer = &product->m;
        length = product->k;
        inner = &one;
    }
    rn_buffer *inputs[] = {r->step->operands[0], r->step->operands[desc.input_count - 1]};
    int64_t new_length = rn_step_output(r->step)->operand.count / (*outer * *inner);
    order o;
    if (!find_order(r, &(rn_shape){3, {*outer, length, *inner}}, &inputs[0], &o))
        return false;
    int at = 0;
    *outer = take_legs(&o, &at, LENGTH, false);
    if (take_legs(&o, &at, LENGTH, true) != length)
        return false;
    *inner = take_legs(&o, &at, LENGTH, false);
    /* Only these two take the elements along their axis in any order. */
    bool fits = desc.family == RN_NORMALIZE || resize_axis(&o, LENGTH, new_length) ||
                desc.family == RN_REDUCE;
    return fits && one == 1 && replace_in_order(r, &desc, inputs, &o);
}

enum { IMAGES, ROWS, COLUMNS, CHANNELS };

static bool spread_window(order *o, int *at, int axis, rn_window *w) {
    if (take_legs(o, at, axis, true) != w->input || !resize_axis(o, axis, w->output))
        return false;
    int64_t block = take_legs(o, at, IMAGES, true);
    *w = (rn_window){w->input * block, w->output * block,   w->size,
                     w->stride,        w->dilation * block, w->pad_before * block};
    return block == 1 || w->stride == 1;
}

/* TensorFlow dilates by space_to_batch, which moves the phases of each axis into the batch. */
bool rn_dilate_convolution(rn_rewriter *r) {
    rn_kernel_desc desc = r->step->desc;
    rn_image_desc *image = &desc.image;
    rn_shape shape = {4, {image->batch, image->rows.input, image->columns.input, image->channels}};
    rn_buffer *inputs[] = {r->step->operands[0], r->step->operands[1]};
    order o;
    if (!find_order(r, &shape, &inputs[0], &o))
        return false;
    int at = 0;
    image->batch = take_legs(&o, &at, IMAGES, true);
    return spread_window(&o, &at, ROWS, &image->rows) &&
           spread_window(&o, &at, COLUMNS, &image->columns) && at + 1 == o.legs.rank &&
           resize_axis(&o, CHANNELS, image->out_channels) && replace_in_order(r, &desc, inputs, &o);
}
