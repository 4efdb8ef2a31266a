/* Cross-entropy losses, computed from logits so that no probability underflows. */
#include "ops/gradient.h"

enum { LABELS, LOGITS, AXIS };

#define FLOATS(keyword) \
    { .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS }

/* Labels do not broadcast, since [n] against [n, 1] would quietly give a wrong loss. */
static rn_status infer_like_labels(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, LABELS);
    return rn_shape_merge(out, rn_call_shape(call, LOGITS));
}

static const rn_value *wide(rn_builder *b, const rn_call *call, int param) {
    return rn_widen(b, rn_call_tensor(call, param));
}

static rn_status infer_softmax_loss(const rn_call *call, rn_shape *out) {
    int axis;
    RN_TRY(infer_like_labels(call, out));
    RN_TRY(rn_check_axis(call->args[AXIS].integer, out->rank, &axis));
    *out = rn_shape_reduce(out, 1U << axis, false);
    return RN_OK;
}

static const rn_value *negative_log_softmax(rn_builder *b, const rn_call *call, rn_term axis) {
    return rn_neg(b, RN_CALL(b, log_softmax, RN_VAL(wide(b, call, LOGITS)), axis));
}

/* A class with a logit of -inf and a label of 0 adds 0 to the loss, rather than NaN. */
static void lower_softmax_loss(rn_builder *b, const rn_call *call, const rn_type *types,
                               const rn_value **out) {
    rn_term axis = rn_arg_term(call, AXIS);
    const rn_value *labels = wide(b, call, LABELS), *costs = negative_log_softmax(b, call, axis);
    const rn_value *counts = RN_CALL(b, not_equal, RN_VAL(labels), RN_INT(0));
    costs = rn_only_where(b, counts, rn_mul(b, labels, costs));
    *out = rn_cast(b, RN_CALL(b, reduce_sum, RN_VAL(costs), axis), types->dtype);
}

static const rn_value *grad_softmax_loss(rn_builder *b, const rn_grad *g) {
    rn_term axis = rn_arg_term(g->call, AXIS);
    const rn_value *dy = RN_CALL(b, expand_dims, RN_VAL(rn_widen(b, g->dy[0])), axis);
    if (g->param == LABELS)
        return rn_mul(b, dy, negative_log_softmax(b, g->call, axis));
    const rn_value *labels = wide(b, g->call, LABELS);
    const rn_value *total = RN_CALL(b, reduce_sum, RN_VAL(labels), axis, RN_FLAG(true));
    const rn_value *probabilities = RN_CALL(b, softmax, RN_VAL(wide(b, g->call, LOGITS)), axis);
    return rn_mul(b, dy, rn_sub(b, rn_mul(b, probabilities, total), labels));
}

const rn_op_def rn_op_softmax_cross_entropy_with_logits = {
    .name = "softmax_cross_entropy_with_logits",
    .summary = "The sum along the axis of -labels * log_softmax(logits). The two have one shape.",
    .params = RN_PARAMS(FLOATS("labels"), FLOATS("logits"),
                        {.name = "axis", .kind = RN_PARAM_INT, .default_value = "-1"}),
    .infer = infer_softmax_loss,
    .lower = lower_softmax_loss,
    .grad = grad_softmax_loss,
};

static rn_status infer_sparse_loss(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, LOGITS, 1, RN_MAX_RANK));
    *out = *rn_call_shape(call, LOGITS);
    out->rank--;
    if (!rn_shape_merge(out, rn_call_shape(call, LABELS)))
        return RN_OK;
    return rn_refuse("'labels' must have the shape of 'logits' without its last axis, %s",
                     rn_shape_label(out).text);
}

static const rn_value *as_column(rn_builder *b, const rn_value *x) {
    return RN_CALL(b, expand_dims, RN_VAL(x), RN_INT(-1));
}

static void lower_sparse_loss(rn_builder *b, const rn_call *call, const rn_type *types,
                              const rn_value **out) {
    const rn_value *logs = RN_UNARY(b, log_softmax, wide(b, call, LOGITS));
    const rn_value *picked = RN_CALL(b, gather, RN_VAL(logs), rn_arg_term(call, LABELS), RN_INT(-1),
                                     RN_INT(types->shape.rank));
    *out = rn_cast(b, rn_sub(b, rn_like(b, picked, 0), picked), types->dtype);
}

/* This uses a scatter rather than one_hot, so that a label out of range is an error even if the
 * loss itself is not fetched. */
static const rn_value *grad_sparse_loss(rn_builder *b, const rn_grad *g) {
    const rn_value *logits = wide(b, g->call, LOGITS), *dy = as_column(b, rn_widen(b, g->dy[0]));
    const rn_value *labels = as_column(b, rn_call_tensor(g->call, LABELS));
    const rn_value *wanted = RN_CALL_ADJOINT(b, gather, RN_VAL(logits), RN_VAL(labels), RN_INT(-1),
                                             RN_INT(-1), RN_FLAG(false), RN_VAL(dy));
    return rn_sub(b, rn_mul(b, dy, RN_UNARY(b, softmax, logits)), wanted);
}

const rn_op_def rn_op_sparse_softmax_cross_entropy_with_logits = {
    .name = "sparse_softmax_cross_entropy_with_logits",
    .summary = "-log_softmax(logits) at each label, a class along the last axis. A label out of "
               "range is an error.",
    .params = RN_PARAMS(RN_INDICES("labels"), FLOATS("logits")),
    .infer = infer_sparse_loss,
    .lower = lower_sparse_loss,
    .grad = grad_sparse_loss,
};

/* max(x, 0) - x * label + log(1 + exp(-|x|)), in an order in which the large terms cancel first. */
static void lower_sigmoid_loss(rn_builder *b, const rn_call *call, const rn_type *types,
                               const rn_value **out) {
    const rn_value *x = wide(b, call, LOGITS);
    const rn_value *hinge = rn_sub(b, RN_UNARY(b, relu, x), rn_mul(b, x, wide(b, call, LABELS)));
    *out =
        rn_cast(b, rn_sub(b, hinge, RN_UNARY(b, log_sigmoid, RN_UNARY(b, abs, x))), types->dtype);
}

static const rn_value *grad_sigmoid_loss(rn_builder *b, const rn_grad *g) {
    const rn_value *x = wide(b, g->call, LOGITS), *dy = rn_widen(b, g->dy[0]);
    if (g->param == LABELS)
        return rn_neg(b, rn_mul(b, dy, x));
    return rn_mul(b, dy, rn_sub(b, RN_UNARY(b, sigmoid, x), wide(b, g->call, LABELS)));
}

const rn_op_def rn_op_sigmoid_cross_entropy_with_logits = {
    .name = "sigmoid_cross_entropy_with_logits",
    .summary = "For each element, -labels * log_sigmoid(logits) - (1 - labels) * "
               "log_sigmoid(-logits). The two have one shape.",
    .params = RN_PARAMS(FLOATS("labels"), FLOATS("logits")),
    .infer = infer_like_labels,
    .lower = lower_sigmoid_loss,
    .grad = grad_sigmoid_loss,
};
