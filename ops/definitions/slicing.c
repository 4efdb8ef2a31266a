/* slice and strided_slice, lowered to strided views, and their adjoints. */
#include "ops/slicing.h"

#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/view.h"

enum { INPUT, BEGIN, SIZE, END = SIZE, STRIDES };
enum { BEGIN_MASK = STRIDES + 1, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_AXIS_MASK, AXES };

static rn_status slice_length(const rn_call *call, int axis, int64_t *out) {
    int64_t dim = rn_call_shape(call, INPUT)->dims[axis], begin;
    RN_TRY(rn_check_dim(call, BEGIN, axis, &begin));
    bool to_end = !rn_arg_is_symbolic(&call->args[SIZE], axis) && call->args[SIZE].ints[axis] == -1;
    if (!to_end)
        RN_TRY(rn_check_dim(call, SIZE, axis, out));
    else if (begin == 0)
        *out = dim;
    else
        *out = dim < 0 || begin < 0 ? RN_UNKNOWN : RN_MAX(dim - begin, 0);
    int64_t end = rn_dim_add(RN_MAX(begin, 0), RN_MAX(*out, 0));
    if (dim < 0 || end <= dim)
        return RN_OK;
    return rn_refuse("the slice ends at %" PRId64 " on axis %d, whose size is %" PRId64, end, axis,
                     dim);
}

static rn_status infer_slice(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, INPUT);
    RN_TRY(rn_check_count(call, BEGIN, out->rank));
    RN_TRY(rn_check_count(call, SIZE, out->rank));
    for (int axis = 0; axis < out->rank; axis++)
        RN_TRY(slice_length(call, axis, &out->dims[axis]));
    return RN_OK;
}

static void lower_slice(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    rn_shape shape;
    rn_view view;
    if (rn_builder_check(b, rn_slice_view(call, &shape, &view)))
        *out = rn_emit_move(b, rn_call_tensor(call, INPUT), &view, &types->shape);
}

/* Pads a block with zeros, so that it starts at `begin` in the result. */
static const rn_value *pad_with_zeros(rn_builder *b, const rn_value *block, const int64_t *begin,
                                      const rn_shape *whole) {
    int64_t pads[RN_MAX_RANK][2] = {{0}};
    for (int axis = 0; block && axis < whole->rank; axis++) {
        pads[axis][0] = begin[axis];
        pads[axis][1] = whole->dims[axis] - block->shape.dims[axis] - begin[axis];
    }
    return RN_CALL(b, pad, RN_VAL(block), RN_INTS((const int64_t *)pads, 2 * whole->rank));
}

static const rn_value *unslice(rn_builder *b, const rn_call *call, const rn_value *dy,
                               const rn_type *type) {
    return pad_with_zeros(b, dy, call->args[BEGIN].ints, &type->shape);
}

const rn_op_def rn_op_slice = {
    .name = "slice",
    .summary = "The block that starts at begin. A size of -1 reaches the end of its axis.",
    .params = RN_PARAMS(RN_ANY_TENSOR("input_"), RN_SIZES("begin"), RN_SIZES("size")),
    .flags = RN_MOVES_DATA,
    .infer = infer_slice,
    .lower = lower_slice,
    RN_LINEAR(slice, unslice, RN_SIZES("begin"), RN_SIZES("size")),
};

/* The state of resolving a strided slice, one entry at a time. The view is valid only if all sizes
 * and bounds are known. */
typedef struct slice_plan {
    const rn_call *call;
    const rn_shape *input;
    rn_view dense, view;
    rn_shape shape;
    int axis; /* the next axis of the input */
    /* For each axis of the input: how many elements are taken, from where, and how far apart. */
    rn_shape taken;
    int64_t firsts[RN_MAX_RANK], steps[RN_MAX_RANK];
} slice_plan;

static bool is_masked(const slice_plan *plan, int mask, int entry) {
    return ((uint64_t)plan->call->args[mask].integer >> entry & 1) != 0;
}

static void note_taken(slice_plan *plan, int axis, int64_t length, int64_t first, int64_t step) {
    plan->taken.rank = axis + 1;
    plan->taken.dims[axis] = length;
    plan->firsts[axis] = first;
    plan->steps[axis] = length > 1 ? step : 1;
}

static rn_status keep_axis(slice_plan *plan, int64_t length, int64_t first, int64_t step) {
    RN_TRY(rn_shape_append(&plan->shape, length));
    note_taken(plan, plan->axis, length, first, step);
    int64_t stride = plan->dense.strides[plan->axis++];
    if (length > 0)
        plan->view.offset += first * stride;
    if (length > 1)
        plan->view.strides[plan->shape.rank - 1] = step * stride;
    return RN_OK;
}

static rn_status keep_whole_axes(slice_plan *plan, int count) {
    for (int i = 0; i < count; i++)
        RN_TRY(keep_axis(plan, plan->input->dims[plan->axis], 0, 1));
    return RN_OK;
}

static rn_status take_index(slice_plan *plan, int entry) {
    const rn_arg *begin = &plan->call->args[BEGIN];
    int axis = plan->axis++;
    int64_t dim = plan->input->dims[axis], index = begin->ints[entry];
    if (dim < 0 || rn_arg_is_symbolic(begin, entry))
        return RN_OK;
    if (index < -dim || index >= dim)
        return rn_refuse("index %" PRId64 " is out of range for axis %d, whose size is %" PRId64,
                         index, axis, dim);
    note_taken(plan, axis, 1, index < 0 ? index + dim : index, 1);
    plan->view.offset += plan->firsts[axis] * plan->dense.strides[axis];
    return RN_OK;
}

/* Clamps a bound by Python's rule. With a negative stride, a result of -1 means "before the first
 * element". */
static int64_t clamp_bound(int64_t bound, int64_t dim, bool forward) {
    int64_t from_start = bound < 0 ? bound + dim : bound;
    return forward ? RN_MAX(0, RN_MIN(from_start, dim)) : RN_MAX(-1, RN_MIN(from_start, dim - 1));
}

static rn_status take_range(slice_plan *plan, int entry) {
    const rn_arg *args = plan->call->args;
    int64_t dim = plan->input->dims[plan->axis],
            step = args[STRIDES].given ? args[STRIDES].ints[entry] : 1;
    if (step == 0)
        return rn_refuse("the stride for axis %d is 0", plan->axis);
    bool forward = step > 0, open_begin = is_masked(plan, BEGIN_MASK, entry),
         open_end = is_masked(plan, END_MASK, entry);
    if ((!open_begin && rn_arg_is_symbolic(&args[BEGIN], entry)) ||
        (!open_end && rn_arg_is_symbolic(&args[END], entry)))
        return keep_axis(plan, RN_UNKNOWN, 0, 0);
    int64_t begin = open_begin ? (forward ? 0 : -1) : args[BEGIN].ints[entry];
    int64_t end = open_end ? (forward ? INT64_MAX : INT64_MIN) : args[END].ints[entry];
    if (dim < 0) {
        bool whole = (step == 1 && begin == 0 && end == INT64_MAX) ||
                     (step == -1 && begin == -1 && end == INT64_MIN);
        return keep_axis(plan, whole ? dim : RN_UNKNOWN, 0, 0);
    }
    begin = clamp_bound(begin, dim, forward);
    if (args[AXES].given && dim > 0)
        begin = RN_MAX(begin, 0);
    int64_t distance = clamp_bound(end, dim, forward) - begin;
    bool is_empty = forward ? distance <= 0 : distance >= 0;
    return keep_axis(plan, is_empty ? 0 : (distance + (forward ? -1 : 1)) / step + 1, begin, step);
}

/* Counts the input's axes that no entry refers to, which an ellipsis stands for. */
static rn_status count_spare_axes(const slice_plan *plan, int *out_spare) {
    int ellipses = 0, named = 0;
    for (int entry = 0; entry < plan->call->args[BEGIN].count; entry++) {
        if (is_masked(plan, ELLIPSIS_MASK, entry))
            ellipses++;
        else
            named += !is_masked(plan, NEW_AXIS_MASK, entry);
    }
    if (ellipses > 1)
        return rn_refuse("there can be only one ellipsis");
    if (named > plan->input->rank)
        return rn_refuse("there are too many indices: %d, for rank %d", named, plan->input->rank);
    *out_spare = plan->input->rank - named;
    return RN_OK;
}

static rn_status take_listed_axes(slice_plan *plan) {
    const rn_arg *args = plan->call->args;
    int rank = plan->input->rank, entries[RN_MAX_RANK] = {0};
    unsigned listed;
    if (args[ELLIPSIS_MASK].integer || args[NEW_AXIS_MASK].integer ||
        args[SHRINK_AXIS_MASK].integer)
        return rn_refuse("with 'axes', every entry must be a range");
    RN_TRY(rn_check_count(plan->call, AXES, args[BEGIN].count));
    RN_TRY(rn_check_axes(&args[AXES], rank, &listed));
    for (int entry = 0; entry < args[AXES].count; entry++)
        entries[rn_axis_of(args[AXES].ints[entry], rank)] = entry;
    for (int axis = 0; axis < rank; axis++)
        RN_TRY(rn_has_axis(listed, axis) ? take_range(plan, entries[axis])
                                         : keep_whole_axes(plan, 1));
    return RN_OK;
}

static rn_status plan_slice(const rn_call *call, slice_plan *plan) {
    *plan = (slice_plan){.call = call, .input = rn_call_shape(call, INPUT)};
    if (rn_shape_is_known(plan->input))
        plan->dense = rn_view_dense(plan->input);
    int entries = call->args[BEGIN].count, spare;
    if (entries > RN_MOST_SLICE_ENTRIES)
        return rn_refuse("there are too many indices: %d", entries);
    RN_TRY(rn_check_count(call, END, entries));
    if (call->args[STRIDES].given)
        RN_TRY(rn_check_count(call, STRIDES, entries));
    if (call->args[AXES].given)
        return take_listed_axes(plan);
    RN_TRY(count_spare_axes(plan, &spare));
    for (int entry = 0; entry < entries; entry++) {
        if (is_masked(plan, ELLIPSIS_MASK, entry))
            RN_TRY(keep_whole_axes(plan, spare));
        else if (is_masked(plan, NEW_AXIS_MASK, entry))
            RN_TRY(rn_shape_append(&plan->shape, 1));
        else if (is_masked(plan, SHRINK_AXIS_MASK, entry))
            RN_TRY(take_index(plan, entry));
        else
            RN_TRY(take_range(plan, entry));
    }
    return keep_whole_axes(plan, plan->input->rank - plan->axis);
}

static rn_status infer_strided_slice(const rn_call *call, rn_shape *out) {
    slice_plan plan;
    RN_TRY(plan_slice(call, &plan));
    *out = plan.shape;
    return RN_OK;
}

rn_status rn_slice_view(const rn_call *call, rn_shape *out_shape, rn_view *out_view) {
    if (call->op == &rn_op_slice) {
        RN_TRY(infer_slice(call, out_shape));
        *out_view = rn_view_dense(rn_call_shape(call, INPUT));
        for (int axis = 0; axis < out_shape->rank; axis++)
            out_view->offset += call->args[BEGIN].ints[axis] * out_view->strides[axis];
        return RN_OK;
    }
    slice_plan plan;
    RN_TRY(plan_slice(call, &plan));
    *out_shape = plan.shape;
    *out_view = plan.view;
    return RN_OK;
}

static rn_status infer_moving_slice(const rn_call *call, rn_shape *out) {
    const rn_arg *layout = &call->args[1];
    *out = (rn_shape){.rank = layout->count / 2};
    for (int axis = 0; axis < out->rank; axis++)
        out->dims[axis] = layout->ints[1 + axis];
    return RN_OK;
}

static void lower_moving_slice(rn_builder *b, const rn_call *call, const rn_type *types,
                               const rn_value **out) {
    const int64_t *layout = call->args[1].ints;
    int rank = types->shape.rank;
    rn_view view = {.offset = layout[0]};
    for (int axis = 0; axis < rank; axis++)
        view.strides[axis] = layout[1 + rank + axis];
    *out = rn_emit_move(b, rn_call_tensor(call, INPUT), &view, &types->shape);
}

const rn_op_def rn_op_moving_slice = {
    .name = "moving_slice",
    .params = RN_PARAMS(RN_ANY_TENSOR("window"), RN_SIZES("layout")),
    .flags = RN_INTERNAL_OP,
    .infer = infer_moving_slice,
    .lower = lower_moving_slice,
};

/* The adjoint of strided_slice. Axes with a stride are scattered, and the others are padded. */
static const rn_value *strided_slice_grad(rn_builder *b, const rn_call *call, const rn_value *dy,
                                          const rn_type *type) {
    slice_plan plan;
    if (!rn_builder_check(b, plan_slice(call, &plan)))
        return NULL;
    const rn_value *block = rn_alias(b, dy, &plan.taken);
    for (int axis = 0; axis < plan.taken.rank; axis++) {
        if (plan.steps[axis] == 1)
            continue;
        const rn_value *offsets = rn_mul(b, rn_emit_iota(b, plan.taken.dims[axis], 1),
                                         rn_integer(b, RN_I64, plan.steps[axis]));
        const rn_value *places = rn_add(b, offsets, rn_integer(b, RN_I64, plan.firsts[axis]));
        block = rn_emit_scatter_along(b, block, axis, places, type->shape.dims[axis]);
        plan.firsts[axis] = 0;
    }
    return pad_with_zeros(b, block, plan.firsts, &type->shape);
}

#define MASK(keyword) \
    { .name = keyword, .kind = RN_PARAM_INT, .default_value = "0" }
#define STRIDED_SLICE_PARAMS                                                                      \
    RN_SIZES("begin"), RN_SIZES("end"),                                                           \
        {.name = "strides", .kind = RN_PARAM_INTS, .default_value = "none"}, MASK("begin_mask"),  \
        MASK("end_mask"), MASK("ellipsis_mask"), MASK("new_axis_mask"), MASK("shrink_axis_mask"), \
    {                                                                                             \
        .name = "axes", .kind = RN_PARAM_INTS, .default_value = "none"                            \
    }

const rn_op_def rn_op_strided_slice = {
    .name = "strided_slice",
    .summary =
        "What x[a:b:c, ...] becomes. Bit i of a mask makes entry i an open bound, an "
        "ellipsis, a new axis or a single index. With axes, entry i slices axes[i], and as in "
        "ONNX a start that lies before the axis is clamped to 0, even with a negative stride.",
    .params = RN_PARAMS(RN_ANY_TENSOR("input_"), STRIDED_SLICE_PARAMS),
    .flags = RN_MOVES_DATA,
    .infer = infer_strided_slice,
    .lower = lower_slice,
    RN_LINEAR(strided_slice, strided_slice_grad, STRIDED_SLICE_PARAMS),
};
