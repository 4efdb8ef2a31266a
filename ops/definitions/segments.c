/* Sums of the slices that share an id. */
#include "ops/definitions/lookup.h"

enum { DATA, SEGMENT_IDS, NUM_SEGMENTS };

static rn_status infer_segments(const rn_call *call, rn_shape *out) {
    const rn_shape *data = rn_call_shape(call, DATA), *ids = rn_call_shape(call, SEGMENT_IDS);
    rn_shape leading = *data;
    leading.rank = RN_MIN(data->rank, ids->rank);
    if (rn_shape_merge(&leading, ids))
        return rn_refuse("the shape of 'segment_ids' must be the start of that of 'data'");
    *out = (rn_shape){.rank = 1};
    RN_TRY(rn_check_dim(call, NUM_SEGMENTS, 0, &out->dims[0]));
    return rn_shape_extend(out, data, ids->rank, data->rank);
}

/* The ids as a vector, with 0 for those that are negative. */
static const rn_value *kept_ids(rn_builder *b, const rn_call *call) {
    const rn_value *ids = rn_call_tensor(call, SEGMENT_IDS);
    return rn_kernel_indices(
        b, RN_UNARY(b, relu, rn_alias(b, ids, &(rn_shape){1, {rn_shape_count(&ids->shape)}})));
}

/* Reshapes a tensor of the data's size to one row for each id, and zeroes the rows of negative
 * ids. */
static const rn_value *kept_rows(rn_builder *b, const rn_call *call, const rn_value *x) {
    const rn_value *ids = rn_call_tensor(call, SEGMENT_IDS);
    int64_t count = rn_shape_count(&ids->shape);
    rn_shape rows = {2, {count, rn_shape_count(rn_call_shape(call, DATA)) / count}};
    ids = rn_alias(b, ids, &(rn_shape){2, {count, 1}});
    return rn_only_where(b, RN_CALL(b, greater_equal, RN_VAL(ids), RN_INT(0)),
                         rn_alias(b, x, &rows));
}

static void lower_segments(rn_builder *b, const rn_call *call, const rn_type *types,
                           const rn_value **out) {
    const rn_value *data = rn_call_tensor(call, DATA);
    if (rn_shape_count(&data->shape) == 0) {
        *out = rn_emit_fill(b, types, 0);
        return;
    }
    const rn_value *ids = rn_call_tensor(call, SEGMENT_IDS), *inputs[] = {rn_widen(b, data), ids};
    int64_t segments = types->shape.dims[0], count = rn_shape_count(&ids->shape);
    const rn_value *sums =
        rn_emit_scatter_along(b, kept_rows(b, call, inputs[0]), 0, kept_ids(b, call), segments);
    /* A device that can skip negative ids needs no masked copy of the data. */
    rn_kernel_desc whole = {.family = RN_SCATTER,
                            .input_count = 2,
                            .output_count = 1,
                            .gather = {.batch = 1,
                                       .outer = 1,
                                       .count = count,
                                       .inner = rn_shape_count(&data->shape) / count,
                                       .lengths = {segments},
                                       .depth = 1,
                                       .combine = RN_EW_ADD,
                                       .skips_negative = true}};
    if (rn_dtype_in(ids->dtype, RN_INDEX_DTYPES))
        rn_emit_composite(b, &whole, inputs, sums);
    *out = rn_alias(b, rn_cast(b, sums, types->dtype), &types->shape);
}

static const rn_value *unsegment(rn_builder *b, const rn_call *call, const rn_value *dy,
                                 const rn_type *type) {
    return rn_alias(b, kept_rows(b, call, RN_BINARY(b, gather, dy, kept_ids(b, call))),
                    &type->shape);
}

#define SEGMENT_PARAMS                                                            \
    RN_INDICES("segment_ids"), {                                                  \
        .name = "num_segments", .kind = RN_PARAM_INT, .flags = RN_MAY_BE_SYMBOLIC \
    }

const rn_op_def rn_op_unsorted_segment_sum = {
    .name = "unsorted_segment_sum",
    .summary = "Row i is the sum of the slices of data whose id is i. Negative ids are left out.",
    .params =
        RN_PARAMS({.name = "data", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .alias = "x"},
                  SEGMENT_PARAMS),
    .infer = infer_segments,
    .lower = lower_segments,
    RN_LINEAR(unsorted_segment_sum, unsegment, SEGMENT_PARAMS),
};
