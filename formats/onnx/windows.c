/* ONNX's convolution and pooling, which runnel does on NHWC images, and the ops that undo them. */
#include <string.h>

#include "formats/onnx/expansion.h"
#include "ops/rules.h"

enum { MOST_SPATIAL_AXES = RN_MAX_RANK - 2 };

/* ---- Windows ---- */

/* A node's attributes, with an entry for each spatial axis. */
typedef struct window {
    int rank;
    int64_t sizes[MOST_SPATIAL_AXES], strides[MOST_SPATIAL_AXES], dilations[MOST_SPATIAL_AXES];
    int64_t pads[2 * MOST_SPATIAL_AXES]; /* before each axis, and then after each */
    /* runnel's padding mode, or NULL if `pads` gives the amounts */
    const char *padding;
    bool has_auto_pad;
} window;

/* A list that is left out or is empty gives `otherwise` for each entry. */
static void read_list(rn_onnx_call *n, const char *name, int count, int64_t otherwise,
                      int64_t *out) {
    rn_term list = rn_onnx_argument(n, name);
    bool is_listed = rn_term_is_list(&list) && list.count == (size_t)count;
    if (!is_listed && rn_term_count(list))
        rn_onnx_refuse(n, "'%s' must list %d numbers", name, count);
    for (int i = 0; i < count; i++)
        out[i] =
            is_listed ? rn_eval_int(&n->scope, rn_term_item(&list, (size_t)i), name) : otherwise;
}

static void choose_padding(rn_onnx_call *n, window *w) {
    static const char *const words[] = {NULL, "VALID", "SAME", "SAME_LOWER"};
    rn_term auto_pad = rn_onnx_argument(n, "auto_pad");
    bool is_blank =
        auto_pad.kind == RN_TERM_NONE || (auto_pad.kind == RN_TERM_STRING && !*auto_pad.string);
    w->padding = is_blank ? NULL
                          : words[rn_eval_choice(&n->scope, auto_pad, "auto_pad",
                                                 "NOTSET|VALID|SAME_UPPER|SAME_LOWER")];
    w->has_auto_pad = w->padding != NULL;
    bool has_pads = false;
    for (int i = 0; i < 2 * w->rank; i++)
        has_pads |= w->pads[i] != 0;
    if (!w->has_auto_pad && !has_pads)
        w->padding = "VALID";
}

/* After a failure its rank may be 0. */
static window read_window(rn_onnx_call *n, int64_t rank) {
    window w = {0};
    if (rank < 1 || rank > MOST_SPATIAL_AXES) {
        rn_onnx_refuse(n, "a window needs 1 to %d axes, known at load", MOST_SPATIAL_AXES);
        return w;
    }
    w.rank = (int)rank;
    read_list(n, "kernel_shape", w.rank, 1, w.sizes);
    read_list(n, "strides", w.rank, 1, w.strides);
    read_list(n, "dilations", w.rank, 1, w.dilations);
    read_list(n, "pads", 2 * w.rank, 0, w.pads);
    choose_padding(n, &w);
    return w;
}

static window read_pool_window(rn_onnx_call *n) {
    return read_window(n, rn_term_count(rn_onnx_argument(n, "kernel_shape")));
}

/* The rows and the columns of an NHWC image, as runnel's ops take them. */
typedef struct image_window {
    int64_t sizes[2], strides[2], dilations[2], pads[4][2];
    const char *padding;
} image_window;

enum { NO_AXIS = -1 };

/* Takes two of the window's axes. NO_AXIS stands for one of size 1. */
static image_window on_image(const window *w, int rows, int columns) {
    image_window image = {
        .sizes = {1, 1}, .strides = {1, 1}, .dilations = {1, 1}, .padding = w->padding};
    for (int i = 0; i < 2; i++) {
        int axis = i ? columns : rows;
        if (axis < 0)
            continue;
        image.sizes[i] = w->sizes[axis];
        image.strides[i] = w->strides[axis];
        image.dilations[i] = w->dilations[axis];
        image.pads[1 + i][0] = w->pads[axis];
        image.pads[1 + i][1] = w->pads[w->rank + axis];
    }
    return image;
}

/* With one spatial axis, an image has one row. */
static image_window on_whole_image(const window *w) {
    return on_image(w, w->rank - 2, w->rank - 1);
}

static rn_term keyword(const char *name, rn_term term) {
    term.keyword = name;
    return term;
}

/* The three arguments that every op on windows takes. */
#define STEPS_OF(image)                                                \
    RN_INTS((image)->strides, 2),                                      \
        (image)->padding ? RN_STRING((image)->padding)                 \
                         : RN_INTS((const int64_t *)(image)->pads, 8), \
        keyword("dilations", RN_INTS((image)->dilations, 2))

/* ---- Layouts ---- */

static rn_term transposed(rn_onnx_call *n, rn_term x, const int64_t *order, int rank) {
    return RN_VAL(RN_CALL(n->b, transpose, x, RN_INTS(order, rank)));
}

static const int64_t swap_last_two[] = {0, 2, 1};

static rn_term to_nhwc(rn_onnx_call *n, rn_term x, const window *w) {
    if (w->rank != 1)
        return transposed(n, x, (const int64_t[]){0, 2, 3, 1}, 4);
    return RN_VAL(RN_CALL(n->b, expand_dims, transposed(n, x, swap_last_two, 3), RN_INT(1)));
}

static rn_term from_nhwc(rn_onnx_call *n, rn_term y, const window *w) {
    if (w->rank != 1)
        return transposed(n, y, (const int64_t[]){0, 3, 1, 2}, 4);
    return transposed(n, RN_VAL(RN_CALL(n->b, squeeze, y, RN_INT(1))), swap_last_two, 3);
}

/* ---- Convolution ---- */

static window read_convolution_window(rn_onnx_call *n) {
    int64_t listed = rn_term_count(rn_onnx_argument(n, "kernel_shape"));
    window w = read_window(n, listed ? listed : rn_onnx_spatial_rank(n));
    if (w.rank > 2)
        rn_onnx_lack(n, "3-D convolution");
    return w;
}

/* The filter, with its spatial axes first. */
static rn_term filter_of(rn_onnx_call *n, const window *w) {
    rn_term filter = rn_onnx_argument(n, "w");
    if (w->rank != 1)
        return transposed(n, filter, (const int64_t[]){2, 3, 1, 0}, 4);
    filter = transposed(n, filter, (const int64_t[]){2, 1, 0}, 3);
    return RN_VAL(RN_CALL(n->b, expand_dims, filter, RN_INT(0)));
}

static rn_term finish_convolution(rn_onnx_call *n, const rn_value *y, const window *w) {
    rn_term bias = rn_onnx_argument(n, "b");
    if (bias.kind != RN_TERM_NONE)
        y = RN_CALL(n->b, bias_add, RN_VAL(y), bias);
    return from_nhwc(n, RN_VAL(y), w);
}

/* The number of groups follows from the shapes. */
static rn_term convolve(rn_onnx_call *n) {
    window w = read_convolution_window(n);
    image_window image = on_whole_image(&w);
    rn_term x = to_nhwc(n, rn_onnx_argument(n, "x"), &w);
    return finish_convolution(n, RN_CALL(n->b, conv2d, x, filter_of(n, &w), STEPS_OF(&image)), &w);
}

static rn_term convolve_backwards(rn_onnx_call *n) {
    window w = read_convolution_window(n);
    if (n->b->status)
        return RN_NONE;
    int64_t output_padding[2] = {0, 0};
    read_list(n, "output_padding", w.rank, 0, output_padding + 2 - w.rank);
    rn_term output_shape = RN_NONE;
    /* The padding then follows from that shape. If it is odd, the extra cell goes first by
     * default. */
    if (rn_term_count(rn_onnx_argument(n, "output_shape"))) {
        output_shape =
            rn_eval(&n->scope, w.rank == 1 ? "[1, output_shape[-1]]" : "output_shape[-2:]");
        if (!w.padding || !rn_equal_ignoring_case(w.padding, "SAME"))
            w.padding = "SAME_LOWER";
    }
    image_window image = on_whole_image(&w);
    rn_term x = to_nhwc(n, rn_onnx_argument(n, "x"), &w);
    const rn_value *y =
        RN_CALL(n->b, conv2d_transpose, x, filter_of(n, &w), output_shape, STEPS_OF(&image),
                keyword("output_padding", RN_INTS(output_padding, 2)),
                keyword("groups", rn_onnx_argument(n, "group")));
    return finish_convolution(n, y, &w);
}

/* ---- Pooling ---- */

typedef struct pooling {
    const rn_op_def *op;
    window window;
    bool ceil_mode;
    rn_term option; /* one more keyword argument, or `none` */
} pooling;

/* With auto_pad, the specification's formulas give the same sizes whatever ceil_mode is. */
static pooling read_pooling(rn_onnx_call *n, const rn_op_def *op, rn_term option) {
    window w = read_pool_window(n);
    return (pooling){op, w, !w.has_auto_pad && rn_onnx_int(n, "ceil_mode"), option};
}

/* With a stride above the window, ONNX's SAME padding may be negative, so that the first window
 * starts inside the image. runnel's stops at 0, as TensorFlow's does, so those cells are cut off.
 */
static rn_term without_skipped_cells(rn_onnx_call *n, const window *w, rn_term x) {
    for (int axis = 0; w->has_auto_pad && axis < w->rank; axis++) {
        int64_t span = rn_dim_add(rn_dim_multiply(w->sizes[axis] - 1, w->dilations[axis]), 1);
        if (strcmp(w->padding, "VALID") != 0 && span > 0 && w->strides[axis] - 1 > span)
            x = rn_eval_def(&n->scope, "from_first_window",
                            RN_TERMS(x, RN_INT(2 + axis), RN_INT(span), RN_INT(w->strides[axis])));
    }
    return x;
}

static rn_results pool_images(rn_onnx_call *n, const pooling *p, rn_term images,
                              image_window image) {
    const rn_term terms[] = {images, RN_INTS(image.sizes, 2), STEPS_OF(&image),
                             keyword("ceil_mode", RN_FLAG(p->ceil_mode)), p->option};
    return rn_apply(n->b, p->op, terms, RN_COUNT(terms) - (p->option.kind == RN_TERM_NONE));
}

/* Pools one axis at a time, which works for any number of axes. Starting from the last axis makes
 * ties go to the first maximum in row-major order. `indices`, unless NULL, tracks the maxima. */
static rn_term pool_each_axis(rn_onnx_call *n, const pooling *p, rn_term x, rn_term *indices) {
    for (int axis = p->window.rank - 1; axis >= 0; axis--) {
        rn_term at = RN_INT(2 + axis);
        rn_term images = rn_eval_def(&n->scope, "axis_as_image", RN_TERMS(x, at));
        rn_results pooled = pool_images(n, p, images, on_image(&p->window, axis, NO_AXIS));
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
    if (p->window.rank > 2)
        return pool_each_axis(n, p, x, NULL);
    rn_results pooled = pool_images(n, p, to_nhwc(n, x, &p->window), on_whole_image(&p->window));
    return pooled.values ? from_nhwc(n, RN_VAL(pooled.values[0]), &p->window) : RN_NONE;
}

static rn_term average_pool(rn_onnx_call *n) {
    rn_term counts_padding = keyword("count_include_pad", rn_onnx_argument(n, "count_include_pad"));
    pooling p = read_pooling(n, &rn_op_avg_pool, counts_padding);
    return pool(n, &p, rn_onnx_argument(n, "x"));
}

static rn_term max_pool_with_indices(rn_onnx_call *n) {
    pooling p = read_pooling(n, &rn_op_max_pool_with_argmax,
                             keyword("include_batch_in_index", RN_FLAG(true)));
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

static rn_term max_pool(rn_onnx_call *n) {
    if (rn_onnx_wants(n, 1))
        return max_pool_with_indices(n);
    pooling p = read_pooling(n, &rn_op_max_pool, RN_NONE);
    return pool(n, &p, rn_onnx_argument(n, "x"));
}

/* The sum is the mean times the window's size, so the partial windows that ceil_mode adds are first
 * padded to full size. */
static rn_term lp_pool(rn_onnx_call *n) {
    pooling p = read_pooling(n, &rn_op_avg_pool, keyword("count_include_pad", RN_FLAG(true)));
    window *w = &p.window;
    double cells = 1;
    for (int axis = 0; axis < w->rank; axis++) {
        int64_t *after = &w->pads[w->rank + axis];
        int64_t added = p.ceil_mode ? RN_MAX(w->strides[axis], 1) - 1 : 0;
        int64_t most = rn_dim_multiply(RN_MAX(w->sizes[axis], 1) - 1, w->dilations[axis]);
        *after = RN_MIN(rn_dim_add(*after, added), most);
        cells *= (double)w->sizes[axis];
    }
    choose_padding(n, w);
    p.ceil_mode = false;
    rn_term means = pool(n, &p, rn_eval(&n->scope, "abs(x) ** p"));
    const rn_value *sums = RN_CALL(n->b, multiply, means, RN_REAL(cells));
    return RN_VAL(RN_CALL(n->b, pow, RN_VAL(sums), rn_eval(&n->scope, "1 / p")));
}

/* ---- Undoing ---- */

#define PADS_OF(w) RN_INTS((w).pads, (w).rank), RN_INTS((w).pads + (w).rank, (w).rank)

static rn_term unpool(rn_onnx_call *n) {
    window w = read_pool_window(n);
    return rn_eval_def(&n->scope, "unpooled",
                       RN_TERMS(rn_onnx_argument(n, "x"), rn_onnx_argument(n, "indices"),
                                rn_onnx_argument(n, "sizes"), RN_INTS(w.sizes, w.rank),
                                RN_INTS(w.strides, w.rank), PADS_OF(w)));
}

static rn_term columns_to_image(rn_onnx_call *n) {
    rn_term sizes = rn_onnx_argument(n, "sizes");
    window w = read_window(n, rn_term_count(sizes));
    return rn_eval_def(&n->scope, "columns_to_image",
                       RN_TERMS(rn_onnx_argument(n, "x"), sizes, rn_onnx_argument(n, "block"),
                                RN_INTS(w.strides, w.rank), RN_INTS(w.dilations, w.rank),
                                PADS_OF(w)));
}

#define STEPS "strides=none, dilations=none, pads=none"
#define CONVOLUTION "(x, w, b=none, kernel_shape=none, auto_pad='NOTSET'," STEPS
#define POOL "(x, kernel_shape, auto_pad='NOTSET', ceil_mode=false," STEPS

const rn_onnx_op rn_onnx_window_ops[] = {
    {.signature = "Conv" CONVOLUTION ")", .build = convolve},
    {.signature = "ConvTranspose" CONVOLUTION ", group=1, output_padding=none, output_shape=none)",
     .build = convolve_backwards},
    {.signature = "CausalConvWithState", .widens = true},
    {.signature = "MaxPool" POOL ", storage_order=false)", .build = max_pool},
    {.signature = "AveragePool" POOL ", count_include_pad=false)", .build = average_pool},
    {.signature = "LpPool" POOL ", p=2)", .build = lp_pool, .widens = true},
    {.signature = "MaxUnpool(x, indices, sizes=none, kernel_shape=none, strides=none, pads=none)",
     .build = unpool},
    {.signature = "Col2Im(x, sizes, block," STEPS ")", .build = columns_to_image},
    {0}};
