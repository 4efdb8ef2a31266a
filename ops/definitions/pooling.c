/* Pooling of NHWC images. */
#include "ops/definitions/windows.h"

enum { INPUT, KSIZE, STEPS, CEIL_MODE = STEPS + 4, OWN_PARAMS };
enum { COUNT_PADDING = OWN_PARAMS };
enum { INDEX_BATCH = OWN_PARAMS };
enum { POOLED = OWN_PARAMS, POOLED_GRADIENT };
enum { MAXIMUM, AVERAGE };

typedef struct pool {
    rn_image_desc image;
    rn_slide slides[2];
} pool;

static rn_status refuse_blind_window(void) {
    return rn_refuse("with this padding a window would hold no cell of the image");
}

static rn_status describe(const rn_call *call, pool *p) {
    RN_TRY(rn_check_rank(call, INPUT, 4, 4));
    const int64_t *dims = rn_call_shape(call, INPUT)->dims;
    for (int axis = 0; axis < 2; axis++) {
        rn_slide *slide = &p->slides[axis];
        int64_t size;
        RN_TRY(rn_spatial_number(call, KSIZE, axis, 1, &size));
        RN_TRY(rn_slide_read(call, STEPS, axis, size, slide));
        int64_t widest = RN_MAX(slide->window.pad_before, slide->pad_after);
        if (widest >= slide->span || (widest && dims[1 + axis] == 0))
            return refuse_blind_window();
        RN_TRY(rn_slide_over(slide, dims[1 + axis], call->args[CEIL_MODE].integer));
    }
    p->image = (rn_image_desc){.batch = dims[0],
                               .channels = dims[3],
                               .out_channels = dims[3],
                               .groups = 1,
                               .rows = p->slides[0].window,
                               .columns = p->slides[1].window,
                               .average = call->op->variant == AVERAGE};
    return RN_OK;
}

static rn_status infer_pool(const rn_call *call, rn_shape *out) {
    pool p = {0};
    RN_TRY(describe(call, &p));
    *out = (rn_shape){
        4, {p.image.batch, p.image.rows.output, p.image.columns.output, p.image.channels}};
    return RN_OK;
}

/* How many taps of a window lie before `cell`. */
static int64_t taps_before(const rn_window *w, int64_t output, int64_t cell) {
    int64_t distance = cell - (output * w->stride - w->pad_before);
    return distance <= 0 ? 0 : RN_MIN(w->size, (distance - 1) / w->dilation + 1);
}

static int64_t taps_inside(const rn_window *w, int64_t output) {
    return taps_before(w, output, w->input) - taps_before(w, output, 0);
}

/* Refuses a dilated window whose taps all step over a short image. The taps' alignment with the
 * image repeats after at most `input` windows, so only that many need checking. */
static rn_status check_gaps(const rn_window *w) {
    for (int64_t i = 0; w->dilation > w->input && i < w->output && i <= w->input; i++)
        if (!taps_inside(w, i))
            return refuse_blind_window();
    return RN_OK;
}

static bool plan_pool(rn_builder *b, const rn_call *call, pool *p) {
    return rn_builder_check(b, describe(call, p)) &&
           rn_builder_check(b, check_gaps(&p->image.rows)) &&
           rn_builder_check(b, check_gaps(&p->image.columns));
}

static const rn_value *emit(rn_builder *b, const pool *p, rn_family family, rn_values inputs,
                            const rn_shape *shape) {
    if (!inputs.items[0])
        return NULL;
    rn_kernel_desc desc = {.family = family, .input_count = inputs.count, .image = p->image};
    return rn_emit_one(b, desc, inputs.items, &(rn_type){inputs.items[0]->dtype, *shape});
}

/* ---- Averages ---- */

static bool counts_padding(const rn_call *call, const rn_slide *slide) {
    return call->args[COUNT_PADDING].integer && (slide->window.pad_before || slide->pad_after);
}

/* Rescales averages over the image's cells to averages that count the padding too. Taps beyond the
 * end of the padding are still not counted. */
static const rn_value *include_padding(rn_builder *b, const rn_call *call, const pool *p,
                                       const rn_value *means) {
    for (int axis = 0; means && axis < 2; axis++) {
        const rn_slide *slide = &p->slides[axis];
        const rn_window *w = &slide->window;
        if (!counts_padding(call, slide))
            continue;
        rn_tensor *fractions =
            rn_new_table(b, means->dtype, &(rn_shape){3 - axis, {w->output, 1, 1}});
        for (int64_t i = 0; fractions && i < w->output; i++) {
            double counted = (double)taps_before(w, i, w->input + slide->pad_after);
            rn_table_set(fractions, i, (double)taps_inside(w, i) / counted);
        }
        means = rn_mul(b, means, rn_adopt_tensor(b, fractions));
    }
    return means;
}

static void lower_avg_pool(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    pool p = {0};
    if (!plan_pool(b, call, &p))
        return;
    const rn_value *x = rn_call_tensor(call, INPUT);
    if (counts_padding(call, &p.slides[0]) || counts_padding(call, &p.slides[1]))
        x = rn_widen(b, x);
    const rn_value *means = emit(b, &p, RN_POOL, (rn_values){&x, 1}, &types->shape);
    *out = rn_cast(b, include_padding(b, call, &p, means), types->dtype);
}

static const rn_value *average_gradient(rn_builder *b, const rn_call *call, const rn_value *dy,
                                        const rn_type *type) {
    pool p = {0};
    if (!plan_pool(b, call, &p))
        return NULL;
    dy = include_padding(b, call, &p, dy);
    return emit(b, &p, RN_POOL_GRAD, (rn_values){&dy, 1}, &type->shape);
}

/* ---- Maxima ---- */

static void lower_max_pool(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    pool p = {0};
    if (plan_pool(b, call, &p))
        *out = emit(b, &p, RN_POOL, rn_call_values(call, INPUT), &types->shape);
}

static rn_status infer_max_pool_grad(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, INPUT);
    RN_TRY(rn_check_like_result(call, &rn_op_max_pool, POOLED));
    return rn_check_like_result(call, &rn_op_max_pool, POOLED_GRADIENT);
}

static void lower_max_pool_grad(rn_builder *b, const rn_call *call, const rn_type *types,
                                const rn_value **out) {
    const rn_value *inputs[] = {rn_call_tensor(call, POOLED_GRADIENT), rn_call_tensor(call, INPUT),
                                rn_call_tensor(call, POOLED)};
    pool p = {0};
    if (plan_pool(b, call, &p))
        *out = emit(b, &p, RN_POOL_GRAD, (rn_values){inputs, 3}, &types->shape);
}

static const rn_value *grad_max_pool(rn_builder *b, const rn_grad *g) {
    rn_arguments arguments = rn_arguments_of(g->call);
    arguments.terms[POOLED] = RN_VAL(g->y[0]);
    arguments.terms[POOLED_GRADIENT] = RN_VAL(g->dy[0]);
    return rn_apply_to(b, &rn_op_max_pool_grad, &arguments);
}

static rn_status infer_with_argmax(const rn_call *call, rn_shape *out) {
    RN_TRY(infer_pool(call, out));
    out[1] = out[0];
    return RN_OK;
}

static rn_dtype with_argmax_dtype(const rn_call *call, int index) {
    return index ? RN_I64 : call->dtype;
}

/* Gives the cells that each window reads along one axis, times `scale`, in a shape that broadcasts
 * to [rows, columns, row taps, column taps]. A window with fewer cells repeats its last one. */
static const rn_value *tap_cells(rn_builder *b, const rn_slide *slide, int64_t scale) {
    const rn_window *w = &slide->window;
    int64_t taps = RN_MIN(w->size, (w->input - 1) / w->dilation + 1);
    rn_tensor *cells =
        rn_new_table(b, RN_I64, &(rn_shape){4 - slide->axis, {w->output, 1, taps, 1}});
    for (int64_t i = 0; cells && i < w->output * taps; i++) {
        int64_t output = i / taps;
        int64_t tap = taps_before(w, output, 0) + RN_MIN(i % taps, taps_inside(w, output) - 1);
        int64_t cell = output * w->stride - w->pad_before + tap * w->dilation;
        ((int64_t *)cells->data)[i] = cell * scale;
    }
    return rn_adopt_tensor(b, cells);
}

/* `index` plus `step` times the position along the first of the last `rank` axes. */
static const rn_value *add_steps(rn_builder *b, const rn_value *index, int rank, int64_t step) {
    if (!index)
        return NULL;
    const rn_value *places = rn_emit_iota(b, index->shape.dims[index->shape.rank - rank], rank);
    return rn_add(b, index, rn_mul(b, places, rn_integer(b, RN_I64, step)));
}

static void lower_with_argmax(rn_builder *b, const rn_call *call, const rn_type *types,
                              const rn_value **out) {
    pool p = {0};
    if (!plan_pool(b, call, &p))
        return;
    const rn_image_desc *d = &p.image;
    int64_t pixels = d->rows.input * d->columns.input, windows = d->rows.output * d->columns.output;
    const rn_value *rows = tap_cells(b, &p.slides[0], d->columns.input);
    const rn_value *cells = rn_add(b, rows, tap_cells(b, &p.slides[1], 1));
    if (!cells)
        return;
    int64_t taps = rn_shape_count(&cells->shape) / windows;
    const rn_value *x =
        rn_alias(b, rn_call_tensor(call, INPUT), &(rn_shape){3, {d->batch, pixels, d->channels}});
    const rn_value *read =
        rn_emit_take(b, x, rn_alias(b, cells, &(rn_shape){2, {windows, taps}}), 1);
    const rn_value *tap = add_steps(b, RN_CALL(b, argmax, RN_VAL(read), RN_INT(2)), 2, taps);
    const rn_value *cell =
        rn_emit_take(b, rn_alias(b, cells, &(rn_shape){1, {windows * taps}}), tap, 0);
    if (call->args[INDEX_BATCH].integer)
        cell = add_steps(b, cell, 3, pixels);
    const rn_value *index = add_steps(b, rn_mul(b, cell, rn_integer(b, RN_I64, d->channels)), 1, 1);
    out[0] = emit(b, &p, RN_POOL, rn_call_values(call, INPUT), &types->shape);
    out[1] = rn_alias(b, index, &types->shape);
}

/* ---- The ops ---- */

#define WINDOWS                                                                \
    {.name = "ksize", .kind = RN_PARAM_INTS}, RN_STEPS(NULL, "VALID", "NHWC"), \
        RN_OPTION("ceil_mode")
#define AVERAGE_PARAMS WINDOWS, RN_OPTION("count_include_pad")

const rn_op_def rn_op_max_pool = {
    .name = "max_pool",
    .summary = "The largest cell of each window of NHWC images. With ceil_mode, a last window may "
               "hang over the end. Also called max_pool2d.",
    .params = RN_PARAMS(RN_IMAGES(RN_NUMBERS, 0), WINDOWS),
    .variant = MAXIMUM,
    .infer = infer_pool,
    .lower = lower_max_pool,
    .grad = grad_max_pool,
};

const rn_op_def rn_op_max_pool_grad = {
    .name = "max_pool_grad",
    .params = RN_PARAMS(RN_IMAGES(RN_FLOATS, 0), WINDOWS,
                        {.name = "y", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},
                        {.name = "dy", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS}),
    .flags = RN_INTERNAL_OP,
    .variant = MAXIMUM,
    .infer = infer_max_pool_grad,
    .lower = lower_max_pool_grad,
};

const rn_op_def rn_op_max_pool_with_argmax = {
    .name = "max_pool_with_argmax",
    .summary = "max_pool, and the i64 place of each window's first maximum in its flattened image, "
               "or in the flattened batch.",
    .params = RN_PARAMS(RN_IMAGES(RN_NUMBERS, 0), WINDOWS, RN_OPTION("include_batch_in_index")),
    .results = "output, argmax",
    .variant = MAXIMUM,
    .result_dtype = with_argmax_dtype,
    .infer = infer_with_argmax,
    .lower = lower_with_argmax,
    .grad = grad_max_pool,
};

const rn_op_def rn_op_avg_pool = {
    .name = "avg_pool",
    .summary = "The mean of each window, by default not counting padding. Also called avg_pool2d.",
    .params = RN_PARAMS(RN_IMAGES(RN_FLOATS, 0), AVERAGE_PARAMS),
    .variant = AVERAGE,
    .infer = infer_pool,
    .lower = lower_avg_pool,
    RN_LINEAR(avg_pool, average_gradient, AVERAGE_PARAMS),
};
