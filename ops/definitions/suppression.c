/* Non-max suppression: keeping the best of boxes that overlap. */
#include <math.h>

#include "ops/emit.h"
#include "ops/gradient.h"

enum { BOXES, SCORES, MOST, IOU_THRESHOLD, SCORE_THRESHOLD, RANK };

static rn_status infer_suppress(const rn_call *call, rn_shape *out) {
    int rank = (int)call->args[RANK].integer;
    double overlap = call->args[IOU_THRESHOLD].real;
    *out = *rn_call_shape(call, SCORES);
    RN_TRY(rn_check_rank(call, SCORES, rank, rank));
    int64_t *count = &out->dims[rank - 1];
    rn_shape boxes =
        rank == 1 ? (rn_shape){2, {*count, 4}} : (rn_shape){3, {out->dims[0], *count, 4}};
    if (rn_shape_merge(&boxes, rn_call_shape(call, BOXES)))
        return rn_refuse("these scores need boxes of shape %s", rn_shape_label(&boxes).text);
    if (!call->args[IOU_THRESHOLD].symbols && !(overlap >= 0 && overlap <= 1))
        return rn_refuse("'iou_threshold' must be from 0 to 1, not %s",
                         rn_number_label(overlap).text);
    if (*count > INT32_MAX)
        return rn_fail(RN_LIMIT_EXCEEDED, "there are more boxes than the limit of %d", INT32_MAX);
    if (*count < 0 || call->args[MOST].symbols)
        *count = RN_UNKNOWN;
    else
        *count = RN_MIN(*count, RN_MAX(call->args[MOST].integer, 0));
    return RN_OK;
}

static void lower_suppress(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    const rn_arg *least = &call->args[SCORE_THRESHOLD];
    const rn_shape *shape = rn_call_shape(call, SCORES);
    int last = shape->rank - 1;
    rn_kernel_desc desc = {.family = RN_SUPPRESS,
                           .input_count = 2,
                           .suppress = {.batch = last ? shape->dims[0] : 1,
                                        .classes = last ? shape->dims[1] : 1,
                                        .count = shape->dims[last],
                                        .most = types->shape.dims[last],
                                        .overlap = (float)call->args[IOU_THRESHOLD].real,
                                        .score = least->given ? (float)least->real : -INFINITY}};
    const rn_value *inputs[] = {rn_cast(b, rn_call_tensor(call, BOXES), RN_F32),
                                rn_cast(b, rn_call_tensor(call, SCORES), RN_F32)};
    const rn_value *kept = rn_emit_one(b, desc, inputs, &(rn_type){RN_I32, *shape});
    *out = rn_emit_move(
        b, kept, &(rn_view){.strides = {desc.suppress.count, 1}},
        &(rn_shape){2, {desc.suppress.batch * desc.suppress.classes, desc.suppress.most}});
    *out = rn_alias(b, *out, &types->shape);
}

#define NUMBER(keyword, param_kind, usual) \
    { .name = keyword, .kind = param_kind, .default_value = (usual), .flags = RN_MAY_BE_SYMBOLIC }
#define SUPPRESSION_PARAMS                                                \
    {.name = "boxes", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS},      \
        {.name = "scores", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS}, \
        NUMBER("max_output_size", RN_PARAM_INT, NULL),                    \
        NUMBER("iou_threshold", RN_PARAM_REAL, "0.5"),                    \
        NUMBER("score_threshold", RN_PARAM_REAL, "none")

/* Pads each list of indices with -1, so that its shape does not depend on the data. `rank` is the
 * rank of the scores. */
const rn_op_def rn_op_suppress = {
    .name = "non_max_suppression",
    .params = RN_PARAMS(SUPPRESSION_PARAMS, {.name = "rank", .kind = RN_PARAM_INT}),
    .flags = RN_INTERNAL_OP,
    .result_dtype = rn_gives_i32,
    .infer = infer_suppress,
    .lower = lower_suppress,
};

static void build_suppression(rn_builder *b, const rn_call *call, const rn_value **out) {
    rn_arguments arguments = rn_arguments_of(call);
    arguments.terms[RANK] = RN_INT(call->op->variant);
    const rn_value *lists = rn_apply_to(b, &rn_op_suppress, &arguments);
    const rn_value *places =
        RN_UNARY(b, where, RN_CALL(b, greater_equal, RN_VAL(lists), RN_INT(0)));
    *out = RN_BINARY(b, gather_nd, lists, places);
    if (call->op->variant == 1)
        return;
    const rn_value *columns[] = {
        RN_CALL(b, slice, RN_VAL(places), RN_INTS(((int64_t[]){0, 0}), 2),
                RN_INTS(((int64_t[]){-1, 2}), 2)),
        RN_CALL(b, expand_dims, RN_VAL(rn_cast(b, *out, RN_I64)), RN_INT(1))};
    *out = RN_CALL(b, concat, RN_VALS(columns, 2), RN_INT(1));
}

static const rn_param suppression_params[] = {SUPPRESSION_PARAMS, {0}};

const rn_op_def rn_op_non_max_suppression = {
    .name = "non_max_suppression",
    .summary = "The i32 indices of the best boxes, best first. It skips a box that overlaps a "
               "chosen one by more than iou_threshold, or does not score above score_threshold. "
               "A box is two opposite corners. Runs on the CPU.",
    .params = suppression_params,
    .variant = 1,
    .build = build_suppression,
};

const rn_op_def rn_op_batched_non_max_suppression = {
    .name = "batched_non_max_suppression",
    .summary =
        "The same for each image and class, of boxes [batch, n, 4] and scores [batch, classes, n]. "
        "Gives an i64 row [image, class, box] for each choice.",
    .params = suppression_params,
    .variant = 3,
    .build = build_suppression,
};
