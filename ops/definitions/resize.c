/* The op resize: which axes it changes, and to what sizes. */
#include <math.h>

#include "ops/definitions/resampling.h"
#include "ops/gradient.h"

enum { IMAGES, SIZE, METHOD, ANTIALIAS, AXES, SCALES, COORDINATES, ROUNDING };
enum { CUBIC_COEFFICIENT = ROUNDING + 1, EXCLUDE_OUTSIDE, ASPECT, ROI, EXTRAPOLATION, DY };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

static int64_t length_of(const rn_call *call, int param) {
    return call->args[param].given ? rn_shape_count(rn_call_shape(call, param)) : 0;
}

static double number_at(const rn_value *x, int index) {
    return rn_scalar_load(x->dtype, x->data, index).f;
}

static rn_status choose_axes(const rn_call *call, rn_resizing *r) {
    const rn_arg *axes = &call->args[AXES];
    int64_t sizes = call->args[SIZE].count, scales = length_of(call, SCALES);
    int rank = rn_call_shape(call, IMAGES)->rank;
    unsigned listed;
    if (sizes ? scales > 0 : scales == 0)
        return rn_refuse("give one of 'size' and 'scales'");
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
    if (cells > (double)RN_MAX_BYTES)
        return rn_refuse("the result would be too large");
    s->output = s->scale == 1 ? s->input : s->input < 0 ? RN_UNKNOWN : (int64_t)cells;
    return RN_OK;
}

static rn_status read_output(const rn_call *call, int i, rn_sampling *s) {
    if (call->args[SIZE].count) {
        RN_TRY(rn_check_dim(call, SIZE, i, &s->output));
        if (s->input == 0 && s->output > 0)
            return rn_refuse("an empty axis cannot be enlarged");
        s->scale = s->input > 0 ? (double)s->output / (double)s->input : 1;
        return RN_OK;
    }
    const rn_value *scales = rn_call_tensor(call, SCALES);
    s->output = RN_UNKNOWN;
    if (!scales->data)
        return RN_OK;
    s->scale = number_at(scales, i);
    if (!(s->scale > 0 && s->scale < (double)RN_MAX_BYTES))
        return rn_refuse("a scale must be positive and finite, not %s",
                         rn_number_label(s->scale).text);
    /* With an f32 scale, 10 * 0.7 is just under 7 in f64. Rounding it to f32 gives 7. */
    double cells = (double)s->input * s->scale;
    return set_output(s, cells < 1 << 24 ? (double)(float)cells : cells);
}

static rn_status keep_aspect(int64_t aspect, rn_resizing *r) {
    double scale = r->samplings[0].scale;
    bool is_known = true;
    for (const rn_sampling *s = r->samplings; s < r->samplings + r->count; s++) {
        scale = aspect == NOT_LARGER ? fmin(scale, s->scale) : fmax(scale, s->scale);
        is_known &= s->input >= 0 && s->output >= 0;
    }
    for (rn_sampling *s = r->samplings; s < r->samplings + r->count; s++) {
        s->scale = scale;
        if (is_known)
            RN_TRY(set_output(s, (double)s->input * scale + 0.5));
        else
            s->output = RN_UNKNOWN;
    }
    return RN_OK;
}

static rn_status read_regions(const rn_call *call, rn_resizing *r) {
    const rn_value *roi = rn_call_tensor(call, ROI);
    int64_t length = length_of(call, ROI);
    if (length > 0 && length != 2 * (int64_t)r->count)
        return rn_refuse("'roi' must have %d numbers, not %" PRId64, 2 * r->count, length);
    for (int i = 0; length > 0 && roi->data && i < 2 * r->count; i++)
        r->samplings[i % r->count].region[i / r->count] = number_at(roi, i);
    return RN_OK;
}

static rn_status describe(const rn_call *call, rn_resizing *r) {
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
        /* TensorFlow resizes with these filters by scale_and_translate. */
        if (args[METHOD].integer > RN_CUBIC_BLEND && args[METHOD].integer != RN_AREA &&
            args[COORDINATES].integer == RN_HALF_PIXEL)
            r->samplings[i].coordinates = RN_TRANSLATED;
    }
    if (args[SIZE].count && args[ASPECT].integer != STRETCH)
        RN_TRY(keep_aspect(args[ASPECT].integer, r));
    return args[COORDINATES].integer == RN_CROP && r->count > 0 ? read_regions(call, r) : RN_OK;
}

static rn_status infer_resize(const rn_call *call, rn_shape *out) {
    rn_resizing r = {0};
    *out = *rn_call_shape(call, IMAGES);
    RN_TRY(rn_check_rank(call, EXTRAPOLATION, 0, 0));
    RN_TRY(describe(call, &r));
    for (int axis = 0; r.count == RN_UNKNOWN && axis < out->rank; axis++)
        out->dims[axis] = RN_UNKNOWN;
    for (int i = 0; i < r.count; i++)
        out->dims[r.axes[i]] = r.samplings[i].output;
    return RN_OK;
}

static void lower_resize(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    const rn_value *x = rn_call_tensor(call, IMAGES);
    rn_resizing r = {0};
    if (!rn_builder_check(b, describe(call, &r)))
        return;
    bool is_blend = call->args[METHOD].integer != RN_NEAREST;
    if (is_blend)
        x = rn_cast(b, x,
                    call->dtype == RN_F32 || rn_dtype_size(call->dtype) < 4 ? RN_F32 : RN_F64);
    x = rn_resize_axes(b, x, &r, false);
    if (is_blend && rn_dtype_in(call->dtype, RN_INTEGERS))
        x = RN_UNARY(b, round, x);
    const rn_value *filling = rn_cast(b, rn_call_tensor(call, EXTRAPOLATION), types->dtype);
    *out = rn_fill_outside(b, rn_cast(b, x, types->dtype), &r, filling);
}

static const rn_value *unresize(rn_builder *b, const rn_call *call, const rn_value *dy,
                                const rn_type *type) {
    rn_resizing r = {0};
    if (!rn_builder_check(b, describe(call, &r)))
        return NULL;
    dy = rn_widen(b, rn_fill_outside(b, dy, &r, rn_like(b, dy, 0)));
    return rn_cast(b, rn_resize_axes(b, dy, &r, true), type->dtype);
}

/* The adjoint gets only the arguments of the linear part: it has no extrapolation value, and treats
 * the scales and the region as constants. */
static const rn_value *grad_resize(rn_builder *b, const rn_grad *g) {
    rn_arguments arguments = rn_arguments_of(g->call);
    if (g->param == SCALES || g->param == ROI)
        return NULL;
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

#define NUMBERS(keyword)                                                                        \
    {                                                                                           \
        .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .default_value = "none", \
        .flags = RN_OWN_DTYPE | RN_NEEDS_DATA | RN_MAY_BE_SYMBOLIC                              \
    }
#define CHOICE(keyword, usual, all) \
    { .name = keyword, .kind = RN_PARAM_CHOICE, .default_value = (usual), .choices = (all) }
#define RESIZE_PARAMS                                                                              \
    {.name = "size", .kind = RN_PARAM_INTS, .default_value = "none", .flags = RN_MAY_BE_SYMBOLIC}, \
        CHOICE("method", "bilinear", RN_METHOD_CHOICES), RN_OPTION("antialias"),                   \
        {.name = "axes", .kind = RN_PARAM_INTS, .default_value = "none"}, NUMBERS("scales"),       \
        CHOICE("coordinates", "half_pixel", RN_COORDINATE_CHOICES),                                \
        CHOICE("rounding", "none", RN_ROUNDING_CHOICES),                                           \
        {.name = "cubic_coefficient", .kind = RN_PARAM_REAL, .default_value = "-0.5"},             \
        {.name = "exclude_outside", .kind = RN_PARAM_FLAG, .default_value = "true"},               \
        CHOICE("aspect", "stretch", "stretch|not_larger|not_smaller"), NUMBERS("roi"), {           \
        .name = "extrapolation_value", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE,            \
        .default_value = "0.0", .flags = RN_OWN_DTYPE                                              \
    }

const rn_op_def rn_op_resize = {
    .name = "resize",
    .summary =
        "Resamples the axes, by default those just before the last, to a size or by scales. The "
        "method is \"nearest\", \"bilinear\", \"bicubic\", \"area\", \"lanczos1\", \"lanczos3\", "
        "\"lanczos5\", \"gaussian\", \"mitchellcubic\" or \"box\". The defaults are TensorFlow's, "
        "and "
        "the other choices are those of ONNX's Resize. The dtype is kept.",
    .params = RN_PARAMS(RN_ANY_TENSOR("images"), RESIZE_PARAMS),
    .infer = infer_resize,
    .lower = lower_resize,
    .grad = grad_resize,
    .adjoints = (const rn_adjoint[]){RN_ADJOINT(resize, "_grad", IMAGES, unresize,
                                                RN_SHAPE_OF("images"), RESIZE_PARAMS)},
};
