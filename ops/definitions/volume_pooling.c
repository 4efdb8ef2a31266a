/* Pooling of NDHWC volumes. A maximum or a mean over a box is separable, so each is two pools of
 * images: one over the height and the width, and one over the depth. */
#include "ops/definitions/windows.h"

enum { INPUT, KSIZE, STEPS, CEIL_MODE = STEPS + 4, COUNT_PADDING };
enum { DEPTH, HEIGHT, WIDTH };

static rn_status read_slides(const rn_call *call, rn_slide *slides) {
    for (int param = KSIZE; param < CEIL_MODE; param++)
        if (call->args[param].symbols || call->args[param].count == RN_UNKNOWN)
            return rn_refuse("'%s' must be known at load", call->op->params[param].name);
    if (rn_call_shape(call, INPUT)->rank != RN_UNKNOWN)
        RN_TRY(rn_check_rank(call, INPUT, 5, 5));
    for (int axis = DEPTH; axis <= WIDTH; axis++) {
        int64_t size;
        RN_TRY(rn_spatial_number(call, KSIZE, axis, 1, &size));
        RN_TRY(rn_slide_read(call, STEPS, axis, size, &slides[axis]));
    }
    return RN_OK;
}

static const rn_value *pool_images(rn_builder *b, const rn_call *call, const rn_value *images,
                                   const rn_slide *rows, const rn_slide *columns) {
    const rn_window *r = &rows->window, *c = &columns->window;
    int64_t sizes[] = {r->size, c->size}, strides[] = {r->stride, c->stride};
    int64_t dilations[] = {r->dilation, c->dilation};
    int64_t pads[] = {r->pad_before, rows->pad_after, c->pad_before, columns->pad_after};
    rn_arguments arguments = rn_arguments_of(call);
    arguments.terms[INPUT] = RN_VAL(images);
    arguments.terms[KSIZE] = RN_INTS(sizes, 2);
    arguments.terms[STEPS + RN_STRIDES] = RN_INTS(strides, 2);
    arguments.terms[STEPS + RN_DATA_FORMAT] = RN_NONE;
    arguments.terms[STEPS + RN_DILATIONS] = RN_INTS(dilations, 2);
    if (!call->args[STEPS + RN_PADDING].string)
        arguments.terms[STEPS + RN_PADDING] = RN_INTS(pads, 4);
    return rn_apply_to(b, call->op == &rn_op_max_pool3d ? &rn_op_max_pool : &rn_op_avg_pool,
                       &arguments);
}

static const rn_value *size_of(rn_builder *b, const rn_value *x, int axis) {
    return RN_CALL(b, gather, RN_VAL(RN_CALL(b, shape, RN_VAL(x), RN_TYPE(RN_I64))), RN_INT(axis));
}

static const rn_value *reshaped(rn_builder *b, const rn_value *x, const rn_value *const *sizes,
                                int rank) {
    return RN_CALL(b, reshape, RN_VAL(x), RN_VALS(sizes, rank));
}

static void build_pool(rn_builder *b, const rn_call *call, const rn_value **out) {
    static const rn_slide unpooled = {.window = {.size = 1, .stride = 1, .dilation = 1}};
    rn_slide slides[3];
    if (!rn_builder_check(b, read_slides(call, slides)))
        return;
    const rn_value *x = rn_call_tensor(call, INPUT);
    /* A mean of f16 or bf16 is rounded once, and not between the pools. */
    if (call->op == &rn_op_avg_pool3d)
        x = rn_widen(b, x);
    const rn_value *batch = size_of(b, x, 0), *depth = size_of(b, x, 1),
                   *channels = size_of(b, x, 4);
    const rn_value *slices[] = {rn_mul(b, batch, depth), size_of(b, x, 2), size_of(b, x, 3),
                                channels};
    x = pool_images(b, call, reshaped(b, x, slices, 4), &slides[HEIGHT], &slides[WIDTH]);

    const rn_value *height = size_of(b, x, 1), *width = size_of(b, x, 2);
    const rn_value *columns[] = {batch, depth, rn_mul(b, height, width), channels};
    x = pool_images(b, call, reshaped(b, x, columns, 4), &slides[DEPTH], &unpooled);
    *out =
        reshaped(b, x, (const rn_value *[]){batch, size_of(b, x, 1), height, width, channels}, 5);
    *out = rn_cast(b, *out, call->dtype);
}

#define WINDOWS                                                                 \
    {.name = "ksize", .kind = RN_PARAM_INTS}, RN_STEPS(NULL, "VALID", "NDHWC"), \
        RN_OPTION("ceil_mode")

const rn_op_def rn_op_max_pool3d = {
    .name = "max_pool3d",
    .summary = "max_pool on NDHWC volumes.",
    .params = RN_PARAMS(RN_IMAGES(RN_NUMBERS, 0), WINDOWS),
    .build = build_pool,
};

const rn_op_def rn_op_avg_pool3d = {
    .name = "avg_pool3d",
    .summary = "avg_pool on NDHWC volumes.",
    .params = RN_PARAMS(RN_IMAGES(RN_FLOATS, 0), WINDOWS, RN_OPTION("count_include_pad")),
    .build = build_pool,
};
