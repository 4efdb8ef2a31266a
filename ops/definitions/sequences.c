/* Ops that reorder elements along an axis: roll and reverse_sequence. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { INPUT, SHIFT, AXIS };

static rn_status infer_roll(const rn_call *call, rn_shape *out) {
    const rn_arg *axes = &call->args[AXIS];
    *out = *rn_call_shape(call, INPUT);
    for (int i = 0, axis; i < axes->count; i++)
        RN_TRY(rn_check_axis(axes->ints[i], out->rank, &axis));
    return rn_check_count(call, SHIFT, axes->count);
}

static void lower_roll(rn_builder *b, const rn_call *call, const rn_type *types,
                       const rn_value **out) {
    const rn_shape *shape = &types->shape;
    int64_t shifts[RN_MAX_RANK] = {0};
    for (int i = 0; i < call->args[AXIS].count; i++) {
        int axis = rn_axis_of(call->args[AXIS].ints[i], shape->rank);
        int64_t dim = shape->dims[axis];
        shifts[axis] = (shifts[axis] + call->args[SHIFT].ints[i] % dim + dim) % dim;
    }
    *out = rn_call_tensor(call, INPUT);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!shifts[axis])
            continue;
        int64_t sizes[] = {shape->dims[axis] - shifts[axis], shifts[axis]};
        rn_results parts =
            rn_apply(b, &rn_op_split, RN_TERMS(RN_VAL(*out), RN_INTS(sizes, 2), RN_INT(axis)));
        if (!parts.values)
            return;
        const rn_value *swapped[] = {parts.values[1], parts.values[0]};
        *out = RN_CALL(b, concat, RN_VALS(swapped, 2), RN_INT(axis));
    }
}

static const rn_value *grad_roll(rn_builder *b, const rn_grad *g) {
    const rn_value *shift = RN_CALL(b, cast, rn_arg_term(g->call, SHIFT), RN_TYPE(RN_I64));
    return RN_CALL(b, roll, RN_VAL(g->dy[0]), RN_VAL(rn_neg(b, shift)), rn_arg_term(g->call, AXIS));
}

const rn_op_def rn_op_roll = {
    .name = "roll",
    .summary = "Moves the elements shift[i] places along axis[i]; those that leave at one end come "
               "back at the other.",
    .params = RN_PARAMS(RN_ANY_TENSOR("input"), RN_SIZES("shift"),
                        {.name = "axis", .kind = RN_PARAM_INTS}),
    .flags = RN_MOVES_DATA,
    .infer = infer_roll,
    .lower = lower_roll,
    .grad = grad_roll,
};

enum { LENGTHS = 1, SEQ_AXIS, BATCH_AXIS };

static rn_status infer_reverse_sequence(const rn_call *call, rn_shape *out) {
    int along, batch;
    *out = *rn_call_shape(call, INPUT);
    RN_TRY(rn_check_axis(call->args[SEQ_AXIS].integer, out->rank, &along));
    RN_TRY(rn_check_axis(call->args[BATCH_AXIS].integer, out->rank, &batch));
    RN_TRY(rn_check_rank(call, LENGTHS, 1, 1));
    if (along == batch)
        return rn_refuse("axis %d cannot be both the batch and the sequence", batch);
    int64_t count = rn_call_shape(call, LENGTHS)->dims[0];
    if (rn_dim_merge(&out->dims[batch], count))
        return RN_OK;
    return rn_refuse("there are %" PRId64 " sequences, and %" PRId64 " lengths", out->dims[batch],
                     count);
}

/* A length that is negative or too long gives an index out of range. */
static void lower_reverse_sequence(rn_builder *b, const rn_call *call, const rn_type *types,
                                   const rn_value **out) {
    const rn_shape *shape = &types->shape;
    int along = rn_axis_of(call->args[SEQ_AXIS].integer, shape->rank);
    int batch = rn_axis_of(call->args[BATCH_AXIS].integer, shape->rank);
    const rn_value *lengths = rn_alias(b, rn_cast(b, rn_call_tensor(call, LENGTHS), RN_I64),
                                       &(rn_shape){2, {shape->dims[batch], 1}});
    const rn_value *steps = rn_emit_iota(b, shape->dims[along], 1);
    const rn_value *is_reversed =
        RN_BINARY(b, less, rn_cast(b, steps, RN_U64), rn_cast(b, lengths, RN_U64));
    const rn_value *sources =
        rn_select(b, is_reversed, rn_sub(b, rn_plus(b, lengths, -1), steps), steps);
    const rn_value *rows = rn_emit_swap(b, rn_call_tensor(call, INPUT), 0, batch);
    rows =
        RN_CALL(b, gather, RN_VAL(rows), RN_VAL(sources), RN_INT(along ? along : batch), RN_INT(1));
    *out = rn_emit_swap(b, rows, 0, batch);
}

const rn_op_def rn_op_reverse_sequence = {
    .name = "reverse_sequence",
    .summary =
        "For each index i along batch_axis, reverses the first seq_lengths[i] elements along "
        "seq_axis.",
    .params = RN_PARAMS(RN_ANY_TENSOR("input"), RN_INDICES("seq_lengths"),
                        {.name = "seq_axis", .kind = RN_PARAM_INT},
                        {.name = "batch_axis", .kind = RN_PARAM_INT, .default_value = "0"}),
    .infer = infer_reverse_sequence,
    .lower = lower_reverse_sequence,
    .grad = rn_grad_itself,
};
