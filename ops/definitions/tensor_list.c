/* Tensor lists. A list is a value: a write gives a new one, and leaves the old as it was. */
#include "ops/tensor_list.h"

#include "ops/gradient.h"

rn_status rn_element_shape(const rn_arg *arg, rn_shape *out) {
    *out = (rn_shape){.rank = RN_UNKNOWN};
    if (!arg->given || arg->count == RN_UNKNOWN)
        return RN_OK;
    if (!arg->is_list && rn_arg_dim(arg, 0) < 0)
        return RN_OK;
    out->rank = 0;
    for (int i = 0; i < arg->count; i++) {
        int64_t dim = rn_arg_dim(arg, i);
        RN_TRY(rn_shape_append(out, rn_arg_is_symbolic(arg, i) ? dim : RN_MAX(dim, RN_UNKNOWN)));
    }
    return RN_OK;
}

static rn_status check_rank(const rn_call *call, int param, int least, int most) {
    if (rn_call_shape(call, param)->rank == RN_UNKNOWN)
        return RN_OK;
    return rn_check_rank(call, param, least, most);
}

/* Checks the tensors of any of these ops, by the names of their parameters. */
static rn_status infer_scalar(const rn_call *call, rn_shape *out) {
    static const struct {
        const char *name;
        int least, most;
    } ranks[] = {{"list", 0, 0}, {"indices", 1, 1}, {"tensor", 1, RN_MAX_RANK}};
    *out = (rn_shape){.rank = 0};
    for (int p = 0; call->op->params[p].name; p++)
        for (size_t i = 0; i < RN_COUNT(ranks); i++)
            if (rn_equal_ignoring_case(call->op->params[p].name, ranks[i].name))
                RN_TRY(check_rank(call, p, ranks[i].least, ranks[i].most));
    return RN_OK;
}

static rn_status infer_indices(const rn_call *call, rn_shape *out) {
    (void)call;
    *out = (rn_shape){1, {RN_UNKNOWN}};
    return RN_OK;
}

static rn_status infer_item(const rn_call *call, rn_shape *out) {
    RN_TRY(infer_scalar(call, out));
    return rn_element_shape(&call->args[rn_op_param_count(call->op) - 1], out);
}

static rn_status infer_stack(const rn_call *call, rn_shape *out) {
    RN_TRY(infer_item(call, out));
    return out->rank == RN_UNKNOWN ? RN_OK : rn_shape_insert(out, 0, RN_UNKNOWN);
}

static rn_status infer_gather(const rn_call *call, rn_shape *out) {
    RN_TRY(infer_stack(call, out));
    const rn_shape *indices = rn_call_shape(call, 1);
    if (out->rank != RN_UNKNOWN && indices->rank == 1)
        out->dims[0] = indices->dims[0];
    return RN_OK;
}

static rn_status infer_concat(const rn_call *call, rn_shape *out) {
    RN_TRY(infer_item(call, out));
    if (!out->rank)
        return rn_refuse("scalars cannot be concatenated; use tensor_list_stack");
    if (out->rank != RN_UNKNOWN)
        out->dims[0] = RN_UNKNOWN;
    return RN_OK;
}

#define LIST \
    { .name = "list", .kind = RN_PARAM_TENSOR, .dtypes = RN_ONLY(RN_I64), .flags = RN_OWN_DTYPE }
#define INDEX \
    { .name = "index", .kind = RN_PARAM_INT }
#define GROW \
    { .name = "grow", .kind = RN_PARAM_FLAG, .default_value = "true" }

#define LIST_OP(op, text, more_flags, rule, dtype_rule, ...)                          \
    const rn_op_def rn_op_##op = {.name = #op,                                        \
                                  .summary = (text),                                  \
                                  .params = RN_PARAMS(__VA_ARGS__),                   \
                                  .flags = RN_ACTS | RN_ALWAYS_INFERS | (more_flags), \
                                  .result_dtype = (dtype_rule),                       \
                                  .infer = (rule)}
#define WRITER(op, text, ...) \
    LIST_OP(op, text, RN_GIVES_LIST, infer_scalar, rn_gives_i64, __VA_ARGS__)
#define READER(op, text, rule, ...)                                            \
    LIST_OP(op, text, 0, rule, NULL, __VA_ARGS__,                              \
            {.name = "dtype", .kind = RN_PARAM_DTYPE, .dtypes = RN_ANY_DTYPE}, \
            {.name = "element_shape", .kind = RN_PARAM_INTS, .default_value = "none"})

WRITER(tensor_list,
       "A list of `size` items, none of them written yet. Until one is, they have the "
       "`element_shape`.",
       {.name = "size", .kind = RN_PARAM_INT, .default_value = "0"},
       {.name = "element_shape", .kind = RN_PARAM_INTS, .default_value = "none"});
WRITER(tensor_list_from_tensor, "A list of the tensor's rows.", RN_ANY_TENSOR("tensor"));
WRITER(tensor_list_set_item,
       "The list with the item at the index, or with none written there. A write past the end "
       "grows it, or fails if `grow` is false.",
       LIST, INDEX,
       {.name = "item", .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE, .default_value = "none"},
       GROW);
WRITER(tensor_list_scatter, "The list with each row of the tensor at its index.", LIST,
       RN_INDICES("indices"), RN_ANY_TENSOR("tensor"), GROW);
LIST_OP(tensor_list_length, "The number of items, as an i32.", 0, infer_scalar, rn_gives_i32, LIST);
READER(tensor_list_get_item,
       "The item at the index, or zeros if it was never written. In `element_shape`, -1 is an "
       "unknown size.",
       infer_item, LIST, INDEX);
READER(tensor_list_gather, "The items at the indices, stacked.", infer_gather, LIST,
       RN_INDICES("indices"));
READER(tensor_list_stack, "All the items, stacked.", infer_stack, LIST);
READER(tensor_list_concat, "All the items, joined along their first axis.", infer_concat, LIST);

/* The indices below `end` of the items that have been written. */
const rn_op_def rn_op_tensor_list_written = {
    .name = "tensor_list_written",
    .params = RN_PARAMS(LIST, {.name = "end", .kind = RN_PARAM_INT}),
    .flags = RN_INTERNAL_OP | RN_ACTS | RN_ALWAYS_INFERS,
    .result_dtype = rn_gives_i64,
    .infer = infer_indices,
    .grad = rn_grad_none,
};
