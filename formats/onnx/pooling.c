/* ONNX's pools, and the ops that undo windows. Their defs are in windows.rnl. */
#include <string.h>

#include "formats/onnx/windows.h"
#include "ops/rules.h"

static rn_onnx_window read_pool_window(rn_onnx_call *n) {
    return rn_onnx_read_window(n, rn_term_count(rn_onnx_argument(n, "kernel_shape")));
}

static int first_axis(const rn_onnx_window *w) {
    return w->channels_last ? 1 : 2;
}

typedef struct pooling {
    const rn_op_def *op;
    rn_onnx_window window;
    bool ceil_mode;
    rn_term option; /* one more keyword argument, or `none` */
} pooling;

/* With auto_pad, the specification's formulas give the same sizes whatever ceil_mode is. */
static pooling read_pooling(rn_onnx_call *n, const rn_op_def *op, rn_term option) {
    rn_onnx_window w = read_pool_window(n);
    return (pooling){op, w, !w.has_auto_pad && rn_onnx_int(n, "ceil_mode"), option};
}

/* With a stride above the window, ONNX's SAME padding may be negative, so that the first window
 * starts inside the image. runnel's stops at 0, as TensorFlow's does, so those cells are cut off.
 */
static rn_term without_skipped_cells(rn_onnx_call *n, const rn_onnx_window *w, rn_term x) {
    for (int axis = 0; w->has_auto_pad && axis < w->rank; axis++) {
        int64_t span = rn_dim_add(rn_dim_multiply(w->sizes[axis] - 1, w->dilations[axis]), 1);
        if (strcmp(w->padding, "VALID") != 0 && span > 0 && w->strides[axis] - 1 > span)
            x = rn_eval_def(
                &n->scope, "from_first_window",
                RN_TERMS(x, RN_INT(first_axis(w) + axis), RN_INT(span), RN_INT(w->strides[axis])));
    }
    return x;
}

static rn_results pool_images(rn_onnx_call *n, const pooling *p, rn_term images,
                              rn_onnx_steps image) {
    const rn_term terms[] = {images, RN_INTS(image.sizes, image.rank), RN_ONNX_STEPS_OF(&image),
                             rn_onnx_keyword("ceil_mode", RN_FLAG(p->ceil_mode)), p->option};
    const rn_op_def *op = p->op;
    if (image.rank == 3)
        op = op == &rn_op_avg_pool ? &rn_op_avg_pool3d : &rn_op_max_pool3d;
    return rn_apply(n->b, op, terms, RN_COUNT(terms) - (p->option.kind == RN_TERM_NONE));
}

/* Pools one axis at a time, which works for any number of axes. Starting from the last axis makes
 * ties go to the first maximum in row-major order. `indices`, unless NULL, tracks the maxima. */
static rn_term pool_each_axis(rn_onnx_call *n, const pooling *p, rn_term x, rn_term *indices) {
    for (int axis = p->window.rank - 1; axis >= 0; axis--) {
        rn_term at = RN_INT(first_axis(&p->window) + axis);
        rn_term images = rn_eval_def(&n->scope, "axis_as_image", RN_TERMS(x, at));
        rn_results pooled = pool_images(n, p, images, rn_onnx_steps_along(&p->window, axis));
        if (!pooled.values)
            return RN_NONE;
        x = rn_eval_def(&n->scope, "image_as_axis", RN_TERMS(RN_VAL(pooled.values[0]), x, at));
        if (indices)
            *indices = rn_eval_def(&n->scope, "indices_of_maxima",
                                   RN_TERMS(*indices, RN_VAL(pooled.values[1]), x));
    }
    return x;
}

static rn_term pool(rn_onnx_call *n, const pooling *p, rn_term x) {
    x = without_skipped_cells(n, &p->window, x);
    if (p->window.rank > 3)
        return pool_each_axis(n, p, x, NULL);
    rn_results pooled =
        pool_images(n, p, rn_onnx_to_images(n, x, &p->window), rn_onnx_whole_steps(&p->window));
    return pooled.values ? rn_onnx_from_images(n, RN_VAL(pooled.values[0]), &p->window) : RN_NONE;
}

rn_term rn_onnx_average_pool(rn_onnx_call *n, rn_term x) {
    rn_term counts_padding =
        rn_onnx_keyword("count_include_pad", rn_onnx_argument(n, "count_include_pad"));
    pooling p = read_pooling(n, &rn_op_avg_pool, counts_padding);
    return pool(n, &p, x);
}

static rn_term average_pool(rn_onnx_call *n) {
    return rn_onnx_average_pool(n, rn_onnx_argument(n, "x"));
}

static rn_term max_pool_with_indices(rn_onnx_call *n) {
    pooling p = read_pooling(n, &rn_op_max_pool_with_argmax,
                             rn_onnx_keyword("include_batch_in_index", RN_FLAG(true)));
    rn_term x = rn_onnx_argument(n, "x"), *outputs = rn_eval_new_terms(&n->scope, 2);
    if (!outputs)
        return RN_NONE;
    outputs[1] =
        rn_eval_def(&n->scope, "element_indices",
                    RN_TERMS(x, RN_INT(p.window.rank), rn_onnx_argument(n, "storage_order")));
    rn_term kept = without_skipped_cells(n, &p.window, x);
    if (kept.value != x.value) {
        outputs[1] =
            RN_VAL(RN_CALL(n->b, reshape, outputs[1], rn_eval(&n->scope, "shape(x, i64)")));
        outputs[1] = without_skipped_cells(n, &p.window, outputs[1]);
    }
    outputs[0] = pool_each_axis(n, &p, kept, &outputs[1]);
    return RN_ITEMS(outputs, 2);
}

rn_term rn_onnx_max_pool(rn_onnx_call *n, rn_term x) {
    pooling p = read_pooling(n, &rn_op_max_pool, RN_NONE);
    return pool(n, &p, x);
}

static rn_term max_pool(rn_onnx_call *n) {
    if (rn_onnx_wants(n, 1))
        return max_pool_with_indices(n);
    return rn_onnx_max_pool(n, rn_onnx_argument(n, "x"));
}

/* The sum is the mean times the window's size, so the partial windows that ceil_mode adds are first
 * padded to full size. */
static rn_term lp_pool(rn_onnx_call *n) {
    pooling p =
        read_pooling(n, &rn_op_avg_pool, rn_onnx_keyword("count_include_pad", RN_FLAG(true)));
    rn_onnx_window *w = &p.window;
    double cells = 1;
    for (int axis = 0; axis < w->rank; axis++) {
        int64_t *after = &w->pads[w->rank + axis];
        int64_t added = p.ceil_mode ? RN_MAX(w->strides[axis], 1) - 1 : 0;
        int64_t most = rn_dim_multiply(RN_MAX(w->sizes[axis], 1) - 1, w->dilations[axis]);
        *after = RN_MIN(rn_dim_add(*after, added), most);
        cells *= (double)w->sizes[axis];
    }
    rn_onnx_choose_padding(n, w);
    p.ceil_mode = false;
    rn_term means = pool(n, &p, rn_eval(&n->scope, "abs(x) ** p"));
    const rn_value *sums = RN_CALL(n->b, multiply, means, RN_REAL(cells));
    return RN_VAL(RN_CALL(n->b, pow, RN_VAL(sums), rn_eval(&n->scope, "1 / p")));
}

/* ---- Undoing ---- */

#define PADS_OF(w) RN_INTS((w).pads, (w).rank), RN_INTS((w).pads + (w).rank, (w).rank)

static rn_term unpool(rn_onnx_call *n) {
    rn_onnx_window w = read_pool_window(n);
    return rn_eval_def(&n->scope, "unpooled",
                       RN_TERMS(rn_onnx_argument(n, "x"), rn_onnx_argument(n, "indices"),
                                rn_onnx_argument(n, "sizes"), RN_INTS(w.sizes, w.rank),
                                RN_INTS(w.strides, w.rank), PADS_OF(w)));
}

static rn_term columns_to_image(rn_onnx_call *n) {
    rn_term sizes = rn_onnx_argument(n, "sizes");
    rn_onnx_window w = rn_onnx_read_window(n, rn_term_count(sizes));
    return rn_eval_def(&n->scope, "columns_to_image",
                       RN_TERMS(rn_onnx_argument(n, "x"), sizes, rn_onnx_argument(n, "block"),
                                RN_INTS(w.strides, w.rank), RN_INTS(w.dilations, w.rank),
                                PADS_OF(w)));
}

#define POOL "(x, kernel_shape, auto_pad='NOTSET', ceil_mode=false, " RN_ONNX_STEPS

const rn_onnx_op rn_onnx_pooling_ops[] = {
    {.signature = "MaxPool" POOL ", storage_order=false)", .build = max_pool},
    {.signature = "AveragePool" POOL ", count_include_pad=false)", .build = average_pool},
    {.signature = "LpPool" POOL ", p=2)", .build = lp_pool, .widens = true},
    {.signature = "MaxUnpool(x, indices, sizes=none, kernel_shape=none, strides=none, pads=none)",
     .build = unpool},
    {.signature = "Col2Im(x, sizes, block, " RN_ONNX_STEPS ")", .build = columns_to_image},
    {0}};
