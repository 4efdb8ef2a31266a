/* The op bitcast. A gather moves bits between dtypes of one size, and shifts split or join them. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { INPUT, TYPE };

static rn_status infer_bitcast(const rn_call *call, rn_shape *out) {
    size_t from = rn_dtype_size(call->dtype),
           to = rn_dtype_size((rn_dtype)call->args[TYPE].integer);
    *out = *rn_call_shape(call, INPUT);
    if (from >= to)
        return from == to ? RN_OK : rn_shape_append(out, (int64_t)(from / to));
    if (out->rank == 0 || !rn_dim_merge(&out->dims[--out->rank], (int64_t)(to / from)))
        return rn_refuse("the last axis must have size %zu, to make one wider element", to / from);
    return RN_OK;
}

static const rn_value *reinterpreted(rn_builder *b, const rn_value *x, rn_dtype dtype) {
    if (!x || x->dtype == dtype)
        return x;
    rn_kernel_desc desc = {.family = RN_GATHER,
                           .input_count = 2,
                           .gather = {.batch = 1,
                                      .outer = 1,
                                      .count = 1,
                                      .inner = rn_shape_count(&x->shape),
                                      .lengths = {1},
                                      .depth = 1}};
    const rn_value *inputs[] = {x, rn_integer(b, RN_I32, 0)};
    return rn_emit_one(b, desc, inputs, &(rn_type){dtype, x->shape});
}

static rn_dtype unsigned_of(size_t size) {
    static const uint8_t dtypes[] = {[1] = RN_U8, [2] = RN_U16, [4] = RN_U32, [8] = RN_U64};
    return (rn_dtype)dtypes[size];
}

/* The bit at which each narrow part of a wide element starts, the lowest first. */
static const rn_value *part_shifts(rn_builder *b, size_t narrow, size_t wide) {
    return RN_CALL(b, range, RN_INT(0), RN_INT(8 * (int64_t)wide), RN_INT(8 * (int64_t)narrow),
                   RN_TYPE(unsigned_of(wide)));
}

static void lower_bitcast(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    size_t from = rn_dtype_size(call->dtype), to = rn_dtype_size(types->dtype);
    const rn_value *x = rn_call_tensor(call, INPUT);
    if (from != to)
        x = reinterpreted(b, x, unsigned_of(from));
    if (from > to) {
        x = RN_CALL(b, expand_dims, RN_VAL(x), RN_INT(-1));
        x = rn_cast(b, RN_BINARY(b, right_shift, x, part_shifts(b, to, from)), unsigned_of(to));
    } else if (from < to) {
        x = RN_BINARY(b, left_shift, rn_cast(b, x, unsigned_of(to)), part_shifts(b, from, to));
        x = RN_CALL(b, reduce_sum, RN_VAL(x), RN_INT(-1));
    }
    *out = reinterpreted(b, x, types->dtype);
}

const rn_op_def rn_op_bitcast = {
    .name = "bitcast",
    .summary = "The same bits as another dtype. A narrower one adds a last axis for the parts of "
               "each element, the lowest first, and a wider one takes that axis away.",
    .params =
        RN_PARAMS({.name = "input", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .alias = "x"},
                  {.name = "type", .kind = RN_PARAM_DTYPE, .dtypes = RN_NUMBERS}),
    .infer = infer_bitcast,
    .lower = lower_bitcast,
    .grad = rn_grad_none,
};
