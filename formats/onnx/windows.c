/* Reads the windows of ONNX's convolutions and pools, and changes their tensors' layouts. */
#include "formats/onnx/windows.h"

void rn_onnx_read_list(rn_onnx_call *n, const char *name, int count, int64_t otherwise,
                       int64_t *out) {
    rn_term list = rn_onnx_argument(n, name);
    bool is_listed = rn_term_is_list(&list) && list.count == (size_t)count;
    if (!is_listed && rn_term_count(list))
        rn_onnx_refuse(n, "'%s' must list %d numbers", name, count);
    for (int i = 0; i < count; i++)
        out[i] =
            is_listed ? rn_eval_int(&n->scope, rn_term_item(&list, (size_t)i), name) : otherwise;
}

void rn_onnx_choose_padding(rn_onnx_call *n, rn_onnx_window *w) {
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

rn_onnx_window rn_onnx_read_window(rn_onnx_call *n, int64_t rank) {
    rn_onnx_window w = {0};
    if (rank < 1 || rank > RN_ONNX_MOST_SPATIAL_AXES) {
        rn_onnx_refuse(n, "a window needs 1 to %d axes, known at load", RN_ONNX_MOST_SPATIAL_AXES);
        return w;
    }
    w.rank = (int)rank;
    rn_term channels_last = rn_onnx_argument(n, "channels_last");
    w.channels_last = channels_last.kind != RN_TERM_NONE && rn_onnx_int(n, "channels_last");
    rn_onnx_read_list(n, "kernel_shape", w.rank, 1, w.sizes);
    rn_onnx_read_list(n, "strides", w.rank, 1, w.strides);
    rn_onnx_read_list(n, "dilations", w.rank, 1, w.dilations);
    rn_onnx_read_list(n, "pads", 2 * w.rank, 0, w.pads);
    rn_onnx_choose_padding(n, &w);
    return w;
}

/* A negative axis stands for one of size 1. */
static rn_onnx_steps steps_on(const rn_onnx_window *w, const int *axes, int rank) {
    rn_onnx_steps steps = {.rank = rank, .padding = w->padding};
    for (int i = 0; i < rank; i++) {
        int axis = axes[i];
        steps.sizes[i] = steps.strides[i] = steps.dilations[i] = 1;
        if (axis < 0)
            continue;
        steps.sizes[i] = w->sizes[axis];
        steps.strides[i] = w->strides[axis];
        steps.dilations[i] = w->dilations[axis];
        steps.pads[1 + i][0] = w->pads[axis];
        steps.pads[1 + i][1] = w->pads[w->rank + axis];
    }
    return steps;
}

rn_onnx_steps rn_onnx_whole_steps(const rn_onnx_window *w) {
    const int last[] = {w->rank - 3, w->rank - 2, w->rank - 1};
    return w->rank < 3 ? steps_on(w, last + 1, 2) : steps_on(w, last, 3);
}

rn_onnx_steps rn_onnx_steps_along(const rn_onnx_window *w, int axis) {
    return steps_on(w, (const int[]){axis, -1}, 2);
}

/* ---- Layouts ---- */

static rn_term with_channels_moved(rn_onnx_call *n, rn_term x, const rn_onnx_window *w,
                                   bool to_last) {
    if (w->channels_last)
        return x;
    int64_t order[RN_MAX_RANK] = {0};
    int count = w->rank + 1; /* the axes that turn round, after the batch */
    for (int i = 0; i < count; i++)
        order[1 + i] = 1 + (i + (to_last ? 1 : count - 1)) % count;
    return RN_VAL(RN_CALL(n->b, transpose, x, RN_INTS(order, 1 + count)));
}

rn_term rn_onnx_to_images(rn_onnx_call *n, rn_term x, const rn_onnx_window *w) {
    x = with_channels_moved(n, x, w, true);
    return w->rank == 1 ? RN_VAL(RN_CALL(n->b, expand_dims, x, RN_INT(1))) : x;
}

rn_term rn_onnx_from_images(rn_onnx_call *n, rn_term y, const rn_onnx_window *w) {
    if (w->rank == 1)
        y = RN_VAL(RN_CALL(n->b, squeeze, y, RN_INT(1)));
    return with_channels_moved(n, y, w, false);
}
