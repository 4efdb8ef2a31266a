/* How a window slides over NHWC images. */
#include "ops/definitions/windows.h"

enum { STRIDES, PADDING, DATA_FORMAT, DILATIONS };

static const char *const axis_names[] = {"height", "width"};

rn_status rn_spatial_number(const rn_call *call, int param, int axis, int least, int64_t *out) {
    const rn_arg *arg = &call->args[param];
    const char *name = call->op->params[param].name;
    if (arg->count != 1 && arg->count != 2 && arg->count != 4)
        return rn_refuse("'%s' must have 1, 2 or 4 numbers, not %d", name, arg->count);
    if (arg->count == 4 && (arg->ints[0] != least || arg->ints[3] != least))
        return rn_refuse("'%s' must be %d for the batch and the channels", name, least);
    *out = arg->ints[arg->count == 1 ? 0 : axis + arg->count / 4];
    if (*out >= least && *out <= INT32_MAX)
        return RN_OK;
    return rn_refuse("'%s' must be from %d to %d, not %" PRId64, name, least, INT32_MAX, *out);
}

static rn_status explicit_padding(const rn_arg *arg, int axis, int side, int64_t *out) {
    if (arg->count != 1 && arg->count != 4 && arg->count != 8)
        return rn_refuse("'padding' must be \"VALID\", \"SAME\", \"SAME_LOWER\", one number, or "
                         "[[0, 0], [top, bottom], [left, right], [0, 0]]");
    if (arg->count == 8 && (arg->ints[0] || arg->ints[1] || arg->ints[6] || arg->ints[7]))
        return rn_refuse("'padding' must be 0 for the batch and the channels");
    *out = arg->ints[arg->count == 1 ? 0 : 2 * (axis + arg->count / 8) + side];
    if (*out >= 0 && *out <= INT32_MAX)
        return RN_OK;
    return rn_refuse("'padding' must be from 0 to %d, not %" PRId64, INT32_MAX, *out);
}

rn_status rn_slide_read(const rn_call *call, int steps, int axis, int64_t size, rn_slide *out) {
    const rn_arg *padding = &call->args[steps + PADDING];
    rn_window *w = &out->window;
    *out = (rn_slide){.window.size = size, .axis = axis};
    if (size == 0 || size > INT32_MAX)
        return rn_refuse("the filter's %s must be from 1 to %d", axis_names[axis], INT32_MAX);
    RN_TRY(rn_spatial_number(call, steps + STRIDES, axis, 1, &w->stride));
    RN_TRY(rn_spatial_number(call, steps + DILATIONS, axis, 1, &w->dilation));
    out->span = size < 0 ? RN_UNKNOWN : (size - 1) * w->dilation + 1;
    if (padding->string) {
        out->padding = (rn_padding)padding->integer;
        return RN_OK;
    }
    RN_TRY(explicit_padding(padding, axis, 0, &w->pad_before));
    return explicit_padding(padding, axis, 1, &out->pad_after);
}

void rn_slide_pad(rn_slide *slide, int64_t total) {
    total = RN_MAX(total, 0);
    slide->window.pad_before = (total + (slide->padding == RN_SAME_LOWER)) / 2;
    slide->pad_after = total - slide->window.pad_before;
}

static void slide_same(rn_slide *slide) {
    rn_window *w = &slide->window;
    if (w->input < 0) {
        w->output = w->stride == 1 ? w->input : RN_UNKNOWN;
        return;
    }
    w->output = w->input / w->stride + (w->input % w->stride != 0);
    rn_slide_pad(slide, (w->output - 1) * w->stride - w->input + slide->span);
}

rn_status rn_slide_over(rn_slide *slide, int64_t input, bool round_up) {
    rn_window *w = &slide->window;
    w->input = input;
    if (slide->padding != RN_VALID) {
        slide_same(slide);
        return RN_OK;
    }
    int64_t pads = w->pad_before + slide->pad_after;
    if (input < 0 || slide->span < 0) {
        w->output = w->stride == 1 && slide->span == pads + 1 ? input : RN_UNKNOWN;
        return RN_OK;
    }
    int64_t room = input + pads - slide->span + (round_up ? w->stride - 1 : 0);
    if (room < 0)
        return rn_refuse("the window's %s of %" PRId64 " is more than the padded image's %" PRId64,
                         axis_names[slide->axis], slide->span, input + pads);
    w->output = room / w->stride + 1;
    if (round_up && (w->output - 1) * w->stride >= input + w->pad_before)
        w->output--;
    return RN_OK;
}
