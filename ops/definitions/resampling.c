/* Resizes one axis at a time, by gathers and weighted sums whose tables are computed from the
 * shapes. The tensor is seen as [outer, length, inner], and the middle axis is resized. */
#include "ops/definitions/resampling.h"

#include "ops/emit.h"
#include "ops/formula.h"
#include "ops/rules.h"

/* Up to this many taps are summed in one elementwise kernel. */
enum { MOST_FUSED_TAPS = 6 };
/* The whole kernel adds its taps in the dtype, which for many more would be inaccurate. */
enum { MOST_WHOLE_TAPS = 64 };
/* A cell with fewer inner elements than this is gathered and weighted element by element. */
enum { SHORTEST_RUN = 8 };

/* The source indices are [taps, output]. The weights are [taps, output, 1], or NULL if cells are
 * only copied. */
typedef struct tables {
    const rn_value *sources, *weights;
    /* `repeats` is n if the output only repeats each input cell n times, and otherwise 0. */
    int64_t taps, repeats;
} tables;

static tables make_tables(rn_builder *b, const rn_sampling *s, rn_dtype dtype) {
    tables t = {.taps = rn_sampling_taps(s)};
    bool is_blend = s->method != RN_NEAREST;
    rn_tensor *sources = rn_new_table(b, RN_I64, &(rn_shape){2, {t.taps, s->output}});
    rn_tensor *weights =
        is_blend ? rn_new_table(b, dtype, &(rn_shape){3, {t.taps, s->output, 1}}) : NULL;
    if (!is_blend && s->output % s->input == 0)
        t.repeats = s->output / s->input;
    for (int64_t cell = 0; !b->status && sources && cell < s->output; cell++) {
        int64_t *own = (int64_t *)sources->data + cell;
        double weight, total = 0;
        for (int64_t tap = 0; tap < t.taps; tap++) {
            own[tap * s->output] = rn_sampling_tap(s, cell, tap, &weight);
            total += weight;
        }
        for (int64_t tap = 0; weights && tap < t.taps; tap++) {
            rn_sampling_tap(s, cell, tap, &weight);
            rn_table_set(weights, tap * s->output + cell, total != 0 ? weight / total : 0);
        }
        if (t.repeats && *own != cell / t.repeats)
            t.repeats = 0;
    }
    t.sources = rn_adopt_tensor(b, sources);
    t.weights = is_blend ? rn_adopt_tensor(b, weights) : NULL;
    return t;
}

/* Expands the tables so that each of a cell's `run` elements has its own entries. */
static void split_runs(rn_builder *b, tables *t, int64_t cells, int64_t run) {
    const rn_value *sources = rn_alias(b, t->sources, &(rn_shape){3, {t->taps, cells, 1}});
    sources = rn_add(b, rn_times(b, sources, (double)run), rn_emit_iota(b, run, 1));
    t->sources = rn_alias(b, sources, &(rn_shape){2, {t->taps, cells * run}});
    if (!t->weights || b->status)
        return;
    const rn_value *ones = rn_emit_fill(b, &(rn_type){t->weights->dtype, {1, {run}}}, 1);
    t->weights =
        rn_alias(b, rn_mul(b, t->weights, ones), &(rn_shape){3, {t->taps, cells * run, 1}});
}

static const rn_value *row_of(rn_builder *b, const rn_value *table, int64_t row) {
    return RN_CALL(b, gather, RN_VAL(table), RN_INT(row));
}

static const rn_value *resample(rn_builder *b, const rn_value *x, const tables *t) {
    const int64_t *dims = x->shape.dims;
    if (t->repeats)
        return rn_emit_move(b, x, &(rn_view){.strides = {dims[2], 0, 1}},
                            &(rn_shape){3, {dims[0] * dims[1], t->repeats, dims[2]}});
    if (!t->weights)
        return rn_emit_take(b, x, t->sources, 1);
    if (t->taps > MOST_FUSED_TAPS)
        return RN_CALL(b, reduce_sum,
                       RN_VAL(rn_mul(b, rn_emit_take(b, x, t->sources, 1), t->weights)), RN_INT(1));
    const rn_value *sum = NULL;
    for (int64_t tap = 0; tap < t->taps; tap++) {
        const rn_value *cells = rn_emit_take(b, x, row_of(b, t->sources, tap), 1);
        const rn_value *weighted = rn_mul(b, cells, row_of(b, t->weights, tap));
        sum = tap ? rn_add(b, sum, weighted) : weighted;
    }
    return sum;
}

static const rn_value *resample_adjoint(rn_builder *b, const rn_value *dy, const tables *t,
                                        int64_t input) {
    const int64_t *dims = dy->shape.dims;
    if (t->weights) {
        const rn_value *spread = rn_alias(b, dy, &(rn_shape){4, {dims[0], 1, dims[1], dims[2]}});
        dy = rn_alias(b, rn_mul(b, spread, t->weights),
                      &(rn_shape){3, {dims[0], t->taps * dims[1], dims[2]}});
    }
    return rn_emit_scatter_along(b, dy, 1, t->sources, input);
}

/* One axis that has been resized. */
typedef struct stage {
    int axis;
    rn_resampled_axis sizes;
    tables tables;
} stage;

static const rn_value *resize_axis(rn_builder *b, const rn_value *x, int axis, const rn_sampling *s,
                                   bool backwards, stage *out_stage) {
    rn_shape shape = x->shape;
    rn_axis_desc along = rn_axis_kernel(RN_GATHER, &shape, axis, axis + 1).axis;
    tables t = make_tables(b, s, x->dtype);
    *out_stage = (stage){axis, {s->input, s->output, t.taps}, t};
    int64_t run = !t.repeats && along.inner < SHORTEST_RUN ? along.inner : 1;
    if (run > 1)
        split_runs(b, &t, s->output, run);
    x = rn_alias(b, x, &(rn_shape){3, {along.outer, along.length * run, along.inner / run}});
    if (!x)
        return NULL;
    shape.dims[axis] = backwards ? s->input : s->output;
    return rn_alias(b, backwards ? resample_adjoint(b, x, &t, s->input * run) : resample(b, x, &t),
                    &shape);
}

/* Stands for a second axis, of one cell, that lies just inside the only one. */
static stage idle_stage(rn_builder *b, const stage *only) {
    const rn_shape single = {1, {1}};
    stage idle = {.axis = only->axis, .sizes = {1, 1, 1}, .tables = {.taps = 1}};
    rn_tensor *sources = rn_new_table(b, RN_I64, &single);
    rn_tensor *weights = rn_new_table(b, only->tables.weights->dtype, &single);
    if (sources && weights) {
        rn_table_set(sources, 0, 0);
        rn_table_set(weights, 0, 1);
    }
    idle.tables.sources = rn_adopt_tensor(b, sources);
    idle.tables.weights = rn_adopt_tensor(b, weights);
    return idle;
}

/* Offers one kernel for two stages, if their axes are neighbours and their taps are few. Repeating
 * cells needs none, as that is a move which fuses with its readers. */
static void offer_whole(rn_builder *b, const rn_value *x, const stage *stages, const rn_value *y) {
    int first_axis = stages[0].axis > stages[1].axis;
    const stage *rows = &stages[first_axis];
    const stage *columns = &stages[!first_axis];
    if (b->status || columns->axis > rows->axis + 1 ||
        RN_MAX(rows->sizes.taps, columns->sizes.taps) > MOST_WHOLE_TAPS ||
        (rows->tables.repeats && columns->tables.repeats))
        return;
    rn_axis_desc around = rn_axis_kernel(RN_GATHER, &x->shape, rows->axis, columns->axis + 1).axis;
    bool blends = rows->tables.weights != NULL;
    rn_kernel_desc desc = {
        .family = RN_RESAMPLE,
        .input_count = blends ? 5 : 3,
        .output_count = 1,
        .resample = {
            around.outer, around.inner, {rows->sizes, columns->sizes}, first_axis, blends}};
    const rn_value *inputs[] = {x, rows->tables.sources, columns->tables.sources,
                                rows->tables.weights, columns->tables.weights};
    rn_emit_composite(b, &desc, inputs, y);
}

/* Gathering costs most along the inner axes, so those are resized while the tensor is smallest:
 * last among the axes that shrink, and first among those that grow. */
const rn_value *rn_resize_axes(rn_builder *b, const rn_value *x, const rn_resizing *r,
                               bool backwards) {
    const rn_value *y = x;
    stage stages[RN_MAX_RANK];
    int count = 0;
    for (int turn = 0; turn < 2 * RN_MAX_RANK; turn++) {
        bool is_for_growth = turn >= RN_MAX_RANK;
        int axis = is_for_growth ? 2 * RN_MAX_RANK - 1 - turn : turn;
        for (int i = 0; y && i < r->count; i++) {
            const rn_sampling *s = &r->samplings[i];
            bool is_due =
                r->axes[i] == axis && ((s->output > s->input) != backwards) == is_for_growth;
            if (is_due && !rn_sampling_is_identity(s))
                y = resize_axis(b, y, axis, s, backwards, &stages[count++]);
        }
    }
    if (!y || backwards)
        return y;
    if (count == 1 && stages[0].tables.weights)
        stages[count++] = idle_stage(b, stages);
    if (count == 2)
        offer_whole(b, x, stages, y);
    return y;
}

const rn_value *rn_fill_outside(rn_builder *b, const rn_value *y, const rn_resizing *r,
                                const rn_value *filling) {
    for (int i = 0; y && i < r->count && r->samplings[i].coordinates == RN_CROP; i++) {
        rn_shape shape = rn_shape_reduce(&y->shape, ~(1U << r->axes[i]), true);
        rn_tensor *is_outside = rn_new_table(b, RN_BOOL, &shape);
        for (int64_t cell = 0; is_outside && cell < r->samplings[i].output; cell++)
            rn_table_set(is_outside, cell, rn_sampling_is_outside(&r->samplings[i], cell));
        y = rn_select(b, rn_adopt_tensor(b, is_outside), filling, y);
    }
    return y;
}
