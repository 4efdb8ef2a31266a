/* How a window slides over sequences, images or volumes. */
#include "ops/definitions/windows.h"

int rn_spatial_rank(const rn_call *call) {
    const rn_param *param = call->op->params;
    while (param->kind != RN_PARAM_CHOICE)
        param++;
    /* The layout is "NWC", "NHWC" or "NDHWC". */
    char outermost = param->choices[1];
    return outermost == 'W' ? 1 : outermost == 'H' ? 2 : 3;
}

rn_status rn_spatial_number(const rn_call *call, int param, int axis, int least, int64_t *out) {
    static const char *const counts[] = {"1 or 3", "1, 2 or 4", "1, 3 or 5"};
    const rn_arg *arg = &call->args[param];
    const char *name = call->op->params[param].name;
    int rank = rn_spatial_rank(call);
    bool lists_all = arg->count == rank + 2;
    if (arg->count != 1 && arg->count != rank && !lists_all)
        return rn_refuse("'%s' must have %s numbers, not %d", name, counts[rank - 1], arg->count);
    if (lists_all && (arg->ints[0] != least || arg->ints[rank + 1] != least))
        return rn_refuse("'%s' must be %d for the batch and the channels", name, least);
    *out = arg->ints[arg->count == 1 ? 0 : axis + lists_all];
    if (*out >= least && *out <= INT32_MAX)
        return RN_OK;
    return rn_refuse("'%s' must be from %d to %d, not %" PRId64, name, least, INT32_MAX, *out);
}

static rn_status explicit_padding(const rn_arg *arg, int rank, int index, int64_t *out) {
    static const char *const pairs[] = {"[left, right]", "[top, bottom], [left, right]",
                                        "[front, back], [top, bottom], [left, right]"};
    bool lists_all = arg->count == 2 * rank + 4;
    if (arg->count != 1 && arg->count != 2 * rank && !lists_all)
        return rn_refuse("'padding' must be \"VALID\", \"SAME\", \"SAME_LOWER\", one number, or "
                         "[[0, 0], %s, [0, 0]]",
                         pairs[rank - 1]);
    if (lists_all &&
        (arg->ints[0] || arg->ints[1] || arg->ints[arg->count - 2] || arg->ints[arg->count - 1]))
        return rn_refuse("'padding' must be 0 for the batch and the channels");
    *out = arg->ints[arg->count == 1 ? 0 : index + 2 * lists_all];
    if (*out >= 0 && *out <= INT32_MAX)
        return RN_OK;
    return rn_refuse("'padding' must be from 0 to %d, not %" PRId64, INT32_MAX, *out);
}

rn_status rn_slide_read(const rn_call *call, int steps, int axis, int64_t size, rn_slide *out) {
    static const char *const axis_names[] = {"depth", "height", "width"};
    const rn_arg *padding = &call->args[steps + RN_PADDING];
    int rank = rn_spatial_rank(call);
    rn_window *w = &out->window;
    *out = (rn_slide){.window.size = size, .axis = axis, .axis_name = axis_names[3 - rank + axis]};
    if (size == 0 || size > INT32_MAX)
        return rn_refuse("the filter's %s must be from 1 to %d", out->axis_name, INT32_MAX);
    RN_TRY(rn_spatial_number(call, steps + RN_STRIDES, axis, 1, &w->stride));
    RN_TRY(rn_spatial_number(call, steps + RN_DILATIONS, axis, 1, &w->dilation));
    out->span = size < 0 ? RN_UNKNOWN : (size - 1) * w->dilation + 1;
    if (padding->string) {
        out->padding = (rn_padding)padding->integer;
        return RN_OK;
    }
    RN_TRY(explicit_padding(padding, rank, 2 * axis, &w->pad_before));
    return explicit_padding(padding, rank, 2 * axis + 1, &out->pad_after);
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
                         slide->axis_name, slide->span, input + pads);
    w->output = room / w->stride + 1;
    if (round_up && (w->output - 1) * w->stride >= input + w->pad_before)
        w->output--;
    return RN_OK;
}
