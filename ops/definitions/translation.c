/* The op scale_and_translate: resizing by a scale and a shift that need not match the new size. */
#include <math.h>

#include "ops/definitions/resampling.h"
#include "ops/gradient.h"

enum { IMAGES, SIZE, SCALE, TRANSLATION, KERNEL_TYPE, ANTIALIAS };

/* Gives `unknown` at load, for a pair that a run computes. */
static rn_status read_pair(const rn_call *call, int param, int index, double unknown, double *out) {
    const rn_value *pair = rn_call_tensor(call, param);
    int64_t count = rn_shape_count(&pair->shape);
    if (count != 2 && count >= 0)
        return rn_refuse("'%s' must have 2 numbers, not %" PRId64, call->op->params[param].name,
                         count);
    *out = pair->data ? rn_scalar_load(pair->dtype, pair->data, index).f : unknown;
    return RN_OK;
}

static rn_status describe(const rn_call *call, rn_resizing *r) {
    RN_TRY(rn_check_rank(call, IMAGES, 4, 4));
    RN_TRY(rn_check_count(call, SIZE, 2));
    *r = (rn_resizing){.count = 2, .axes = {1, 2}};
    for (int i = 0; i < 2; i++) {
        rn_sampling *s = &r->samplings[i];
        *s = (rn_sampling){
            .input = rn_call_shape(call, IMAGES)->dims[1 + i],
            .method = (rn_interpolation)(RN_LINEAR_BLEND + call->args[KERNEL_TYPE].integer),
            .coordinates = RN_TRANSLATED,
            .cubic_coefficient = -0.5,
            .antialias = call->args[ANTIALIAS].integer,
            .exclude_outside = true};
        RN_TRY(rn_check_dim(call, SIZE, i, &s->output));
        RN_TRY(read_pair(call, SCALE, i, 1, &s->scale));
        RN_TRY(read_pair(call, TRANSLATION, i, 0, &s->translation));
        if (s->input == 0)
            return rn_refuse("the images are empty");
        if (!(s->scale > 0 && isfinite(s->scale)))
            return rn_refuse("a scale must be positive and finite, not %s",
                             rn_number_label(s->scale).text);
    }
    return RN_OK;
}

static rn_status infer_translated(const rn_call *call, rn_shape *out) {
    rn_resizing r = {0};
    RN_TRY(describe(call, &r));
    *out = *rn_call_shape(call, IMAGES);
    out->dims[1] = r.samplings[0].output;
    out->dims[2] = r.samplings[1].output;
    return RN_OK;
}

static const rn_value *resample(rn_builder *b, const rn_call *call, const rn_value *x,
                                bool backwards) {
    rn_resizing r = {0};
    rn_builder_check(b, describe(call, &r));
    return rn_cast(b, rn_resize_axes(b, rn_widen(b, x), &r, backwards), x->dtype);
}

static void lower_translated(rn_builder *b, const rn_call *call, const rn_type *types,
                             const rn_value **out) {
    (void)types;
    *out = resample(b, call, rn_call_tensor(call, IMAGES), false);
}

static const rn_value *untranslate(rn_builder *b, const rn_call *call, const rn_value *dy,
                                   const rn_type *type) {
    (void)type;
    return resample(b, call, dy, true);
}

/* The scale and the translation count as constants, as they do in TensorFlow. */
static const rn_value *grad_translated(rn_builder *b, const rn_grad *g) {
    if (g->param != IMAGES)
        return NULL;
    rn_arguments arguments = rn_arguments_of(g->call);
    for (int param = SCALE; param <= TRANSLATION; param++)
        arguments.terms[param] = RN_VAL(RN_CALL(b, stop_gradient, arguments.terms[param]));
    arguments.terms[ANTIALIAS + 1] = RN_VAL(g->dy[0]);
    return rn_apply_to(b, &rn_op_scale_and_translate.adjoints->op, &arguments);
}

#define PAIR(keyword)                                                  \
    {                                                                  \
        .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, \
        .flags = RN_OWN_DTYPE | RN_NEEDS_DATA | RN_MAY_BE_SYMBOLIC     \
    }
#define TRANSLATION_PARAMS                                                  \
    RN_SIZES("size"), PAIR("scale"), PAIR("translation"),                   \
        {.name = "kernel_type",                                             \
         .kind = RN_PARAM_CHOICE,                                           \
         .default_value = "lanczos3",                                       \
         .choices = RN_FILTER_CHOICES},                                     \
    {                                                                       \
        .name = "antialias", .kind = RN_PARAM_FLAG, .default_value = "true" \
    }

const rn_op_def rn_op_scale_and_translate = {
    .name = "scale_and_translate",
    .summary = "Resamples NHWC images to a size, so that the point p moves to p * scale + "
               "translation, with any filter of resize. Cells outside the image are 0.",
    .params =
        RN_PARAMS({.name = "images", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .alias = "x"},
                  TRANSLATION_PARAMS),
    .infer = infer_translated,
    .lower = lower_translated,
    .grad = grad_translated,
    .adjoints = (const rn_adjoint[]){RN_ADJOINT(scale_and_translate, "_grad", IMAGES, untranslate,
                                                RN_SHAPE_OF("images"), TRANSLATION_PARAMS)},
};
