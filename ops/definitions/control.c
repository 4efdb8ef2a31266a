/* Ops that decide what runs: conditionals, loops, dependencies and checks. */
#include "ops/gradient.h"

#include "ops/emit.h"

#define ANY_TENSORS(keyword, ...) \
    { .name = keyword, .kind = RN_PARAM_TENSORS, .dtypes = RN_ANY_DTYPE, __VA_ARGS__ }

enum { LOOSE = RN_OWN_DTYPE | RN_LOOSE_LIST };

/* graph/control.c creates the nodes of cond and while_loop, and gives them regions and types. */
const rn_op_def rn_op_cond = {
    .name = "cond",
    .params = RN_PARAMS({.name = "pred", .kind = RN_PARAM_TENSOR, .dtypes = RN_BOOLS},
                        ANY_TENSORS("captures", "none", .flags = LOOSE)),
    .flags = RN_INTERNAL_OP | RN_ACTS,
};

const rn_op_def rn_op_while_loop = {
    .name = "while_loop",
    .params = RN_PARAMS(ANY_TENSORS("loop_vars", .flags = LOOSE),
                        ANY_TENSORS("captures", "none", .flags = LOOSE)),
    .flags = RN_INTERNAL_OP | RN_ACTS,
};

static rn_status infer_first(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, 0);
    return RN_OK;
}

const rn_op_def rn_op_with_dependencies = {
    .name = "with_dependencies",
    .summary = "The value, but a run that needs it also makes the updates and the checks that the "
               "dependencies need.",
    .params = RN_PARAMS(RN_ANY_TENSOR("value"),
                        ANY_TENSORS("dependencies", .flags = LOOSE | RN_SHAPE_ONLY)),
    .flags = RN_MOVES_DATA | RN_ALWAYS_INFERS,
    .infer = infer_first,
    .lower = rn_lower_alias,
    .grad = rn_grad_same,
};

const rn_op_def rn_op_assert = {
    .name = "assert",
    .summary = "Gives true, or if any element of the condition is false fails the run with the "
               "message and the first elements of each tensor of `data`.",
    .params = RN_PARAMS({.name = "condition", .kind = RN_PARAM_TENSOR, .dtypes = RN_BOOLS},
                        {.name = "message", .kind = RN_PARAM_STRING, .default_value = "none"},
                        ANY_TENSORS("data", "none", .flags = LOOSE)),
    .flags = RN_ACTS | RN_ALWAYS_INFERS,
    .infer = rn_infer_scalar,
};

const rn_op_def rn_op_check_numerics = {
    .name = "check_numerics",
    .summary = "The tensor, or if it holds a NaN or an infinity a failed run with the message.",
    .params =
        RN_PARAMS({.name = "tensor", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .alias = "x"},
                  {.name = "message", .kind = RN_PARAM_STRING}),
    .flags = RN_ACTS,
    .infer = infer_first,
    .grad = rn_grad_same,
};

const rn_op_def rn_op_print = {
    .name = "print",
    .summary =
        "The tensor. Each time that it is computed, a line goes to the log at the level info, "
        "with the message or else its name, its type, and its first `summarize` elements.",
    .params = RN_PARAMS(RN_ANY_TENSOR("x"),
                        {.name = "message", .kind = RN_PARAM_STRING, .default_value = "none"},
                        {.name = "summarize", .kind = RN_PARAM_INT, .default_value = "6"}),
    .flags = RN_ACTS | RN_ALWAYS_INFERS,
    .infer = infer_first,
    .grad = rn_grad_same,
};
