/* What gradient rules are told, and the rules and pieces that many ops share.
 *
 * A rule builds graph ops, and must work whatever is unknown at load. Where it needs sizes, it uses
 * an internal op, whose `lower` sees those of the run. */
#ifndef RN_OPS_GRADIENT_H
#define RN_OPS_GRADIENT_H

#include "ops/formula.h"
#include "ops/rules.h"

struct rn_grad {
    const rn_call *call;
    const rn_value *const *y;  /* its results */
    const rn_value *const *dy; /* their gradients; NULL for those that are not floats */
    int param, item;           /* the tensor whose gradient is wanted */
    /* caches work that is shared by the call's tensors; empty at first */
    rn_results *kept;
};

static inline const rn_value *rn_grad_tensor(const rn_grad *g) {
    return g->call->args[g->param].tensors[g->item];
}

/* The error for a parameter that the op cannot be differentiated by. */
rn_status rn_refuse_gradient(const rn_op_def *op, const rn_param *param);

/* ---- Whole rules ---- */

/* For an op that is flat wherever it is smooth, such as floor. */
const rn_value *rn_grad_none(rn_builder *b, const rn_grad *g);
/* The gradient is dy itself. */
const rn_value *rn_grad_same(rn_builder *b, const rn_grad *g);
/* The gradient is dy in the tensor's shape. The first sums over the axes that were broadcast, and
 * the second only reshapes. */
const rn_value *rn_grad_summed(rn_builder *b, const rn_grad *g);
const rn_value *rn_grad_reshaped(rn_builder *b, const rn_grad *g);

/* For an op that is its own adjoint, such as reverse: applies the same call to dy. */
const rn_value *rn_grad_itself(rn_builder *b, const rn_grad *g);
/* For an op whose `lower` is a formula that can also be built in a graph: differentiates that
 * formula. */
typedef const rn_value *rn_op_formula(rn_builder *b, const rn_call *call);
const rn_value *rn_grad_of_formula(rn_builder *b, const rn_grad *g, rn_op_formula *formula);

/* For an op that broadcasts its tensors together: sums a gradient of the result's shape down to the
 * shape of the wanted tensor. It adds nothing where the shapes are known to be equal. */
const rn_value *rn_unbroadcast(rn_builder *b, const rn_grad *g, const rn_value *gradient);

/* ---- Linear ops ----
 *
 * The gradient of an op that is linear in a tensor is another linear op, its adjoint, which takes
 * the same arguments and then dy. Its own gradients are the op and the op's other adjoints, so one
 * rule gives derivatives of every order. */

/* Lowers an adjoint to a tensor of `type`. `call` is that of the op itself, and no tensor that the
 * adjoint reads is empty. */
typedef const rn_value *rn_adjoint_rule(rn_builder *b, const rn_call *call, const rn_value *dy,
                                        const rn_type *type);

struct rn_adjoint {
    rn_op_def op; /* its `variant` is the index of the parameter that it differentiates */
    const rn_op_def *forward;
    rn_adjoint_rule *rule;
};

const rn_value *rn_grad_linear(rn_builder *b, const rn_grad *g);

rn_status rn_infer_adjoint(const rn_call *call, rn_shape *out);
void rn_lower_adjoint(rn_builder *b, const rn_call *call, const rn_type *types,
                      const rn_value **out);
const rn_value *rn_grad_adjoint(rn_builder *b, const rn_grad *g);

/* `...` is the parameters of op `of`, with RN_SHAPE_ONLY on number `param`. */
#define RN_ADJOINT(of, suffix, param, lowering, ...)                                         \
    {                                                                                        \
        {.name = #of suffix,                                                                 \
         .params = RN_PARAMS(__VA_ARGS__,                                                    \
                             {.name = "dy", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS}), \
         .flags = RN_INTERNAL_OP,                                                            \
         .variant = (param),                                                                 \
         .infer = rn_infer_adjoint,                                                          \
         .lower = rn_lower_adjoint,                                                          \
         .grad = rn_grad_adjoint},                                                           \
            &rn_op_##of, lowering                                                            \
    }

/* The fields of an op that is linear in its first parameter; `...` is its others. */
#define RN_LINEAR(op, lowering, ...)                                            \
    .grad = rn_grad_linear, .adjoints = (const rn_adjoint[]) {                  \
        RN_ADJOINT(op, "_grad", 0, lowering, RN_SHAPE_OF("input"), __VA_ARGS__) \
    }

/* Calls the first adjoint of an op. `...` is all of the op's arguments, and then dy. */
#define RN_CALL_ADJOINT(b, of, ...) \
    rn_apply_first(b, &rn_op_##of.adjoints->op, RN_TERMS(__VA_ARGS__))

/* A call's arguments as terms, so that a rule can change some and pass them on. */
typedef struct rn_arguments {
    rn_term terms[RN_MAX_PARAMS];
} rn_arguments;

rn_arguments rn_arguments_of(const rn_call *call);
/* Applies an op to the leading arguments, as many as it has parameters. */
const rn_value *rn_apply_to(rn_builder *b, const rn_op_def *op, const rn_arguments *arguments);

/* Applies an op to the arguments of g's call, with dy in place of the first. */
const rn_value *rn_apply_to_gradient(rn_builder *b, const rn_op_def *op, const rn_grad *g);

/* For the shape rule of an op that stands for the gradient of `forward`, and starts with the same
 * parameters: refuses tensor `param` unless it has the shape of what `forward` would give. */
rn_status rn_check_like_result(const rn_call *call, const rn_op_def *forward, int param);

/* A parameter that takes a list of float tensors, each of its own dtype. */
#define RN_FLOAT_LIST(keyword, text, more_flags)                                               \
    {                                                                                          \
        .name = keyword, .kind = RN_PARAM_TENSORS, .dtypes = RN_FLOATS, .default_value = text, \
        .flags = RN_OWN_DTYPE | RN_LOOSE_LIST | (more_flags)                                   \
    }

#endif
