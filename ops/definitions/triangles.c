/* Ops that keep a band of diagonals of each matrix, and zero the rest. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { BAND, UPPER, LOWER };

static rn_status infer_band(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, 0);
    return rn_check_rank(call, 0, 2, RN_MAX_RANK);
}

/* Diagonal 0 is the main one, and those above it are positive. */
static void lower_band(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    int64_t lowest = INT64_MIN, highest = INT64_MAX, first = call->args[1].integer;
    if (call->op->variant == UPPER)
        lowest = first;
    if (call->op->variant == LOWER)
        highest = first;
    if (call->op->variant == BAND && first >= 0)
        lowest = -first;
    if (call->op->variant == BAND && call->args[2].integer >= 0)
        highest = call->args[2].integer;
    const int64_t *sizes = types->shape.dims + types->shape.rank - 2;
    const rn_value *rows = rn_emit_iota(b, sizes[0], 2);
    const rn_value *diagonals = rn_sub(b, rn_emit_iota(b, sizes[1], 1), rows);
    const rn_value *from = RN_CALL(b, greater_equal, RN_VAL(diagonals), RN_INT(lowest));
    const rn_value *to = RN_CALL(b, less_equal, RN_VAL(diagonals), RN_INT(highest));
    *out = rn_only_where(b, RN_BINARY(b, logical_and, from, to), rn_call_tensor(call, 0));
}

#define DIAGONAL(keyword, usual) \
    { .name = keyword, .kind = RN_PARAM_INT, .default_value = (usual), .flags = RN_MAY_BE_SYMBOLIC }
#define BAND_RULES .infer = infer_band, .lower = lower_band, .grad = rn_grad_itself

static const rn_param triangle_params[] = {RN_ANY_TENSOR("m"), DIAGONAL("k", "0"), {0}};

const rn_op_def rn_op_band_part = {
    .name = "band_part",
    .summary = "Zeroes all of each matrix but its main diagonal, num_lower below it and num_upper "
               "above it. A negative number keeps that whole side.",
    .params =
        RN_PARAMS(RN_ANY_TENSOR("input"), DIAGONAL("num_lower", NULL), DIAGONAL("num_upper", NULL)),
    .variant = BAND,
    BAND_RULES,
};

const rn_op_def rn_op_triu = {
    .name = "triu",
    .summary = "Zeroes each matrix below diagonal k, where 0 is the main one and 1 is above it.",
    .params = triangle_params,
    .variant = UPPER,
    BAND_RULES,
};

const rn_op_def rn_op_tril = {
    .name = "tril",
    .summary = "Zeroes each matrix above diagonal k.",
    .params = triangle_params,
    .variant = LOWER,
    BAND_RULES,
};
