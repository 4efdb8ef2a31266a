/* Resizing, one axis at a time: gathers by tables that are worked out from the shapes. */
#include <math.h>

#include "ops/definitions/sampling.h"
#include "ops/emit.h"
#include "ops/gradient.h"

enum { IMAGES, SIZE, METHOD, ANTIALIAS, AXES, SCALES, COORDINATES, ROUNDING };
enum { CUBIC_COEFFICIENT = ROUNDING + 1, EXCLUDE_OUTSIDE, ASPECT, ROI, EXTRAPOLATION, DY };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

/* Up to this many taps are summed in one elementwise kernel. */
enum { MOST_FUSED_TAPS = 6 };
/* Fewer elements than this are not worth moving and weighting as one. */
enum { SHORTEST_RUN = 8 };

typedef struct resizing {
    int count; /* RN_UNKNOWN if it is not even known which axes change */
    int axes[RN_MAX_RANK];
    rn_sampling samplings[RN_MAX_RANK];
} resizing;

static int64_t length_of(const rn_call *call, int param) {
    return call->args[param].given ? rn_shape_count(rn_call_shape(call, param)) : 0;
}

static double number_at(const rn_value *x, int index) {
    return rn_scalar_load(x->dtype, x->data, index).f;
}

static rn_status choose_axes(const rn_call *call, resizing *r) {
    const rn_arg *axes = &call->args[AXES];
    int64_t sizes = call->args[SIZE].count, scales = length_of(call, SCALES);
    int rank = rn_call_shape(call, IMAGES)->rank;
    unsigned listed;
    if (sizes ? scales > 0 : scales == 0) return rn_refuse("give one of 'size' and 'scales'");
    int64_t count = sizes ? sizes : scales;
    RN_TRY(rn_check_axes(axes, rank, &listed));
    if (count > rank || (axes->given && count >= 0 && count != axes->count))
        return rn_refuse("there are %" PRId64 " sizes or scales for %d axes", count,
                         axes->given ? axes->count : rank);
    r->count = axes->given ? axes->count : (int)count;
    for (int i = 0; i < r->count; i++)
        r->axes[i] =
            axes->given ? rn_axis_of(axes->ints[i], rank) : RN_MAX(rank - 1 - r->count, 0) + i;
    return RN_OK;
}

static rn_status set_output(rn_sampling *s, double cells) {
    if (cells > (double)RN_MAX_BYTES) return rn_refuse("the result would be too large");
    s->output = s->scale == 1 ? s->input : s->input < 0 ? RN_UNKNOWN : (int64_t)cells;
    return RN_OK;
}

static rn_status read_output(const rn_call *call, int i, rn_sampling *s) {
    if (call->args[SIZE].count) {
        RN_TRY(rn_check_dim(call, SIZE, i, &s->output));
        if (s->input == 0 && s->output > 0) return rn_refuse("an empty axis cannot be enlarged");
        s->scale = s->input > 0 ? (double)s->output / (double)s->input : 1;
        return RN_OK;
    }
    const rn_value *scales = rn_call_tensor(call, SCALES);
    s->output = RN_UNKNOWN;
    if (!scales->data) return RN_OK;
    s->scale = number_at(scales, i);
    if (!(s->scale > 0 && s->scale < (double)RN_MAX_BYTES))
        return rn_refuse("a scale must be positive and finite, not %g", s->scale);
    /* In f32, 10 * 0.7 is the 7 that was meant. */
    double cells = (double)s->input * s->scale;
    return set_output(s, cells < 1 << 24 ? (double)(float)cells : cells);
}

static rn_status keep_aspect(int64_t aspect, resizing *r) {
    double scale = r->samplings[0].scale;
    bool is_known = true;
    for (const rn_sampling *s = r->samplings; s < r->samplings + r->count; s++) {
        scale = aspect == NOT_LARGER ? fmin(scale, s->scale) : fmax(scale, s->scale);
        is_known &= s->input >= 0 && s->output >= 0;
    }
    for (rn_sampling *s = r->samplings; s < r->samplings + r->count; s++) {
        s->scale = scale;
        if (is_known) RN_TRY(set_output(s, (double)s->input * scale + 0.5));
        else s->output = RN_UNKNOWN;
    }
    return RN_OK;
}

static rn_status read_regions(const rn_call *call, resizing *r) {
    const rn_value *roi = rn_call_tensor(call, ROI);
    int64_t length = length_of(call, ROI);
    if (length > 0 && length != 2 * (int64_t)r->count)
        return rn_refuse("'roi' must have %d numbers, not %" PRId64, 2 * r->count, length);
    for (int i = 0; length > 0 && roi->data && i < 2 * r->count; i++)
        r->samplings[i % r->count].region[i / r->count] = number_at(roi, i);
    return RN_OK;
}

static rn_status describe(const rn_call *call, resizing *r) {
    const rn_arg *args = call->args;
    if (call->dtype == RN_BOOL && args[METHOD].integer != RN_NEAREST)
        return rn_refuse("bools can only be resized by \"nearest\"");
    RN_TRY(choose_axes(call, r));
    for (int i = 0; i < r->count; i++) {
        r->samplings[i] =
            (rn_sampling){.input = rn_call_shape(call, IMAGES)->dims[r->axes[i]],
                          .region = {0, 1},
                          .method = (rn_interpolation)args[METHOD].integer,
                          .coordinates = (rn_coordinates)args[COORDINATES].integer,
                          .rounding = args[ROUNDING].given ? (rn_rounding)args[ROUNDING].integer
                                                           : RN_AS_TENSORFLOW,
                          .cubic_coefficient = args[CUBIC_COEFFICIENT].real,
                          .antialias = args[ANTIALIAS].integer,
                          .exclude_outside = args[EXCLUDE_OUTSIDE].integer};
        RN_TRY(read_output(call, i, &r->samplings[i]));
    }
    if (args[SIZE].count && args[ASPECT].integer != STRETCH)
        RN_TRY(keep_aspect(args[ASPECT].integer, r));
    return args[COORDINATES].integer == RN_CROP && r->count > 0 ? read_regions(call, r) : RN_OK;
}

static rn_status infer_resize(const rn_call *call, rn_shape *out) {
    resizing r = {0};
    *out = *rn_call_shape(call, IMAGES);
    RN_TRY(rn_check_rank(call, EXTRAPOLATION, 0, 0));
    RN_TRY(describe(call, &r));
    for (int axis = 0; r.count == RN_UNKNOWN && axis < out->rank; axis++)
        out->dims[axis] = RN_UNKNOWN;
    for (int i = 0; i < r.count; i++) out->dims[r.axes[i]] = r.samplings[i].output;
    return RN_OK;
}

/* ---- Lowering. An axis is the middle one of [outer, length, inner]. ---- */

/* Sources are [taps, output], and weights [taps, output, 1] or NULL where there is no blending. */
typedef struct tables {
    const rn_value *sources, *weights;
    int64_t taps, repeats; /* how often each cell just comes in turn; 0 if it is not that simple */
} tables;

static tables make_tables(rn_builder *b, const rn_sampling *s, rn_dtype dtype) {
    tables t = {.taps = rn_sampling_taps(s)};
    bool is_blend = s->method != RN_NEAREST;
    rn_tensor *sources = rn_new_table(b, RN_I64, &(rn_shape){2, {t.taps, s->output}});
    rn_tensor *weights =
        is_blend ? rn_new_table(b, dtype, &(rn_shape){3, {t.taps, s->output, 1}}) : NULL;
    if (!is_blend && s->output % s->input == 0) t.repeats = s->output / s->input;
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
        if (t.repeats && *own != cell / t.repeats) t.repeats = 0;
    }
    t.sources = rn_adopt_tensor(b, sources);
    t.weights = is_blend ? rn_adopt_tensor(b, weights) : NULL;
    return t;
}

/* Gives each of the `run` elements of a cell its own entries. */
static void split_runs(rn_builder *b, tables *t, int64_t cells, int64_t run) {
    const rn_value *sources = rn_alias(b, t->sources, &(rn_shape){3, {t->taps, cells, 1}});
    sources = rn_add(b, rn_times(b, sources, (double)run), rn_emit_iota(b, run, 1));
    t->sources = rn_alias(b, sources, &(rn_shape){2, {t->taps, cells * run}});
    if (!t->weights || b->status) return;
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
    if (!t->weights) return rn_emit_take(b, x, t->sources, 1);
    if (t->taps > MOST_FUSED_TAPS)
        return RN_CALL(b, reduce_sum,
                       RN_VAL(rn_mul(b, rn_emit_take(b, x, t->sources, 1), t->weights)), RN_INT(1));
    const rn_value *sum = NULL;
    for (int64_t tap = 0; tap < t->taps; tap++) {
        const rn_value *cells = rn_emit_take(b, x, row_of(b, t->sources, tap), 1);
        const rn_value *share = rn_mul(b, cells, row_of(b, t->weights, tap));
        sum = tap ? rn_add(b, sum, share) : share;
    }
    return sum;
}

static const rn_value *send_back(rn_builder *b, const rn_value *dy, const tables *t,
                                 int64_t input) {
    const int64_t *dims = dy->shape.dims;
    if (t->weights) {
        const rn_value *spread = rn_alias(b, dy, &(rn_shape){4, {dims[0], 1, dims[1], dims[2]}});
        dy = rn_alias(b, rn_mul(b, spread, t->weights),
                      &(rn_shape){3, {dims[0], t->taps * dims[1], dims[2]}});
    }
    return rn_emit_scatter_along(b, dy, 1, t->sources, input);
}

static const rn_value *resize_axis(rn_builder *b, const rn_value *x, int axis, const rn_sampling *s,
                                   bool backwards) {
    if (!x || rn_sampling_is_identity(s)) return x;
    rn_shape shape = x->shape;
    rn_axis_desc along = rn_axis_kernel(RN_GATHER, &shape, axis, axis + 1).axis;
    tables t = make_tables(b, s, x->dtype);
    int64_t run = !t.repeats && along.inner < SHORTEST_RUN ? along.inner : 1;
    if (run > 1) split_runs(b, &t, s->output, run);
    x = rn_alias(b, x, &(rn_shape){3, {along.outer, along.length * run, along.inner / run}});
    if (!x) return NULL;
    shape.dims[axis] = backwards ? s->input : s->output;
    return rn_alias(b, backwards ? send_back(b, x, &t, s->input * run) : resample(b, x, &t),
                    &shape);
}

/* Gathering is dearest along the inner axes, so those go while the tensor is smallest: last of the
 * axes that shrink, and first of those that grow. */
static const rn_value *resize_axes(rn_builder *b, const rn_value *x, const resizing *r,
                                   bool backwards) {
    for (int turn = 0; turn < 2 * RN_MAX_RANK; turn++) {
        bool is_for_growth = turn >= RN_MAX_RANK;
        int axis = is_for_growth ? 2 * RN_MAX_RANK - 1 - turn : turn;
        for (int i = 0; i < r->count; i++) {
            const rn_sampling *s = &r->samplings[i];
            if (r->axes[i] == axis && ((s->output > s->input) != backwards) == is_for_growth)
                x = resize_axis(b, x, axis, s, backwards);
        }
    }
    return x;
}

static const rn_value *fill_misses(rn_builder *b, const rn_value *y, const resizing *r,
                                   const rn_value *filling) {
    for (int i = 0; y && i < r->count && r->samplings[i].coordinates == RN_CROP; i++) {
        rn_shape shape = rn_shape_reduce(&y->shape, ~(1U << r->axes[i]), true);
        rn_tensor *misses = rn_new_table(b, RN_BOOL, &shape);
        for (int64_t cell = 0; misses && cell < r->samplings[i].output; cell++)
            rn_table_set(misses, cell, rn_sampling_misses(&r->samplings[i], cell));
        y = rn_select(b, rn_adopt_tensor(b, misses), filling, y);
    }
    return y;
}

static void lower_resize(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, IMAGES);
    resizing r = {0};
    if (!rn_builder_check(b, describe(call, &r))) return;
    bool is_blend = call->args[METHOD].integer != RN_NEAREST;
    if (is_blend)
        x = rn_cast(b, x,
                    call->dtype == RN_F32 || rn_dtype_size(call->dtype) < 4 ? RN_F32 : RN_F64);
    x = resize_axes(b, x, &r, false);
    if (is_blend && rn_dtype_in(call->dtype, RN_INTEGERS)) x = RN_UNARY(b, round, x);
    const rn_value *filling = rn_cast(b, rn_call_tensor(call, EXTRAPOLATION), types->dtype);
    *out = fill_misses(b, rn_cast(b, x, types->dtype), &r, filling);
}

static const rn_value *unresize(rn_builder *b, const rn_call *call, const rn_value *dy,
                                const rn_type *type) {
    resizing r = {0};
    if (!rn_builder_check(b, describe(call, &r))) return NULL;
    dy = rn_widen(b, fill_misses(b, dy, &r, rn_like(b, dy, 0)));
    return rn_cast(b, resize_axes(b, dy, &r, true), type->dtype);
}

/* The adjoint is told only of what the op is linear in: it has no extrapolated value, and takes the
 * scales and the region as constants. */
static const rn_value *grad_resize(rn_builder *b, const rn_grad *g) {
    rn_arguments arguments = rn_arguments_of(g->call);
    if (g->param == SCALES || g->param == ROI) return NULL;
    if (g->param == EXTRAPOLATION) {
        const rn_value *zeros = RN_CALL(b, zeros_like, arguments.terms[IMAGES]);
        arguments.terms[IMAGES] = RN_VAL(zeros);
        arguments.terms[EXTRAPOLATION] = RN_REAL(1);
        return RN_UNARY(b, reduce_sum,
                        rn_mul(b, rn_apply_to(b, &rn_op_resize, &arguments), g->dy[0]));
    }
    for (int param = SCALES; param <= ROI; param += ROI - SCALES)
        if (g->call->args[param].given)
            arguments.terms[param] = RN_VAL(RN_CALL(b, stop_gradient, arguments.terms[param]));
    arguments.terms[EXTRAPOLATION] = RN_NONE;
    arguments.terms[DY] = RN_VAL(g->dy[0]);
    return rn_apply_to(b, &rn_op_resize.adjoints->op, &arguments);
}

#define NUMBERS(name)                                                  \
    {                                                                  \
        name, RN_PARAM_TENSOR, RN_FLOATS, "none",                      \
            .flags = RN_OWN_DTYPE | RN_NEEDS_DATA | RN_MAY_BE_SYMBOLIC \
    }
#define CHOICE(name, usual, all) \
    { name, RN_PARAM_CHOICE, .fallback = (usual), .choices = (all) }
#define RESIZE_PARAMS                                                                      \
    {"size", RN_PARAM_INTS, .fallback = "none", .flags = RN_MAY_BE_SYMBOLIC},              \
        CHOICE("method", "bilinear", RN_METHOD_CHOICES), RN_OPTION("antialias"),           \
        {"axes", RN_PARAM_INTS, .fallback = "none"}, NUMBERS("scales"),                    \
        CHOICE("coordinates", "half_pixel", RN_COORDINATE_CHOICES),                        \
        CHOICE("rounding", "none", RN_ROUNDING_CHOICES),                                   \
        {"cubic_coefficient", RN_PARAM_REAL, .fallback = "-0.5"},                          \
        {"exclude_outside", RN_PARAM_FLAG, .fallback = "true"},                            \
        CHOICE("aspect", "stretch", "stretch|not_larger|not_smaller"), NUMBERS("roi"), {   \
        "extrapolation_value", RN_PARAM_TENSOR, RN_ANY_DTYPE, "0.0", .flags = RN_OWN_DTYPE \
    }

const rn_op_def rn_op_resize = {
    .name = "resize",
    .summary =
        "Resamples the axes, by default those just before the last, to a size or by scales. The "
        "method is \"nearest\", \"bilinear\" or \"bicubic\". The defaults are TensorFlow's, and "
        "the "
        "other choices are those of ONNX's Resize. The dtype is kept.",
    .params = RN_PARAMS(RN_ANY_TENSOR("images"), RESIZE_PARAMS),
    .infer = infer_resize,
    .lower = lower_resize,
    .grad = grad_resize,
    .adjoints = (const rn_adjoint[]){RN_ADJOINT(resize, "_grad", IMAGES, unresize,
                                                RN_SHAPE_OF("images"), RESIZE_PARAMS)},
};
