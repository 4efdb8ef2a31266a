/* The gradient rules that many ops share. */
#include "ops/gradient.h"

#include "ops/emit.h"

rn_status rn_refuse_gradient(const rn_op_def *op, const rn_param *param) {
    return rn_fail(RN_UNSUPPORTED,
                   "the op %s has no gradient for its argument '%s'; stop_gradient makes a value "
                   "count as a constant",
                   op->name, param->name);
}

const rn_value *rn_grad_none(rn_builder *b, const rn_grad *g) {
    (void)b;
    (void)g;
    return NULL;
}

const rn_value *rn_grad_same(rn_builder *b, const rn_grad *g) {
    (void)b;
    return g->dy[0];
}

const rn_value *rn_grad_summed(rn_builder *b, const rn_grad *g) {
    return RN_BINARY(b, sum_like, g->dy[0], rn_grad_tensor(g));
}

const rn_value *rn_grad_reshaped(rn_builder *b, const rn_grad *g) {
    return RN_BINARY(b, reshape_like, g->dy[0], rn_grad_tensor(g));
}

const rn_value *rn_grad_itself(rn_builder *b, const rn_grad *g) {
    return rn_apply_to_gradient(b, g->call->op, g);
}

/* The formula is built on a copy of the tensor, so that only the paths through this parameter are
 * differentiated. */
const rn_value *rn_grad_of_formula(rn_builder *b, const rn_grad *g, rn_op_formula *formula) {
    const rn_value *x = RN_UNARY(b, identity, rn_grad_tensor(g)), *gradient = NULL;
    rn_arg args[RN_MAX_PARAMS];
    rn_call call = *g->call;
    for (int i = 0; call.op->params[i].name; i++)
        args[i] = call.args[i];
    args[g->param].tensors = &x;
    call.args = args;
    const rn_value *y = x ? formula(b, &call) : NULL;
    if (y)
        rn_builder_check(b, b->vtable->graph->differentiate(b, y, g->dy[0], x, &gradient));
    return gradient;
}

static bool may_enlarge(const rn_shape *other, const rn_shape *shape) {
    if (other->rank == RN_UNKNOWN || other->rank > RN_MAX(shape->rank, 0))
        return true;
    for (int back = 1; back <= other->rank; back++) {
        int64_t dim = shape->dims[shape->rank - back], theirs = other->dims[other->rank - back];
        bool may_be_one = dim == 1 || dim < 0, is_same = dim == theirs && dim != RN_UNKNOWN;
        if (may_be_one && theirs != 1 && !is_same)
            return true;
    }
    return false;
}

const rn_value *rn_unbroadcast(rn_builder *b, const rn_grad *g, const rn_value *gradient) {
    const rn_value *x = rn_grad_tensor(g);
    for (int i = 0; gradient && g->call->op->params[i].name; i++) {
        const rn_value *other = rn_call_tensor(g->call, i);
        if (g->call->op->params[i].kind != RN_PARAM_TENSOR || !other || other == x)
            continue;
        if (x->feeds_may_resize || other->feeds_may_resize || may_enlarge(&other->shape, &x->shape))
            return RN_BINARY(b, sum_like, gradient, x);
    }
    return gradient;
}

/* ---- Linear ops ---- */

rn_arguments rn_arguments_of(const rn_call *call) {
    rn_arguments arguments = {{{.kind = RN_TERM_NONE}}};
    for (int i = 0; call->op->params[i].name; i++)
        arguments.terms[i] = rn_arg_term(call, i);
    return arguments;
}

const rn_value *rn_apply_to(rn_builder *b, const rn_op_def *op, const rn_arguments *arguments) {
    return rn_apply_first(b, op, arguments->terms, (size_t)rn_op_param_count(op));
}

const rn_value *rn_apply_to_gradient(rn_builder *b, const rn_op_def *op, const rn_grad *g) {
    rn_arguments arguments = rn_arguments_of(g->call);
    arguments.terms[0] = RN_VAL(g->dy[0]);
    return rn_apply_to(b, op, &arguments);
}

const rn_value *rn_grad_linear(rn_builder *b, const rn_grad *g) {
    rn_arguments arguments = rn_arguments_of(g->call);
    arguments.terms[rn_op_param_count(g->call->op)] = RN_VAL(g->dy[0]);
    return rn_apply_to(b, &g->call->op->adjoints[g->param].op, &arguments);
}

static const rn_adjoint *adjoint_of(const rn_call *call) {
    return (const rn_adjoint *)call->op;
}

static rn_call as_call_of(const rn_call *call, const rn_op_def *forward) {
    return (rn_call){forward, call->args, call->dtype, 1};
}

const rn_value *rn_grad_adjoint(rn_builder *b, const rn_grad *g) {
    const rn_op_def *forward = adjoint_of(g->call)->forward;
    rn_arguments arguments = rn_arguments_of(g->call);
    arguments.terms[g->call->op->variant] = RN_VAL(g->dy[0]);
    bool is_for_dy = g->param == rn_op_param_count(forward);
    return rn_apply_to(b, is_for_dy ? forward : &forward->adjoints[g->param].op, &arguments);
}

rn_status rn_check_like_result(const rn_call *call, const rn_op_def *forward, int param) {
    rn_call same = as_call_of(call, forward);
    const rn_shape *given = rn_call_shape(call, param);
    rn_shape result;
    RN_TRY(forward->infer(&same, &result));
    if (result.rank == RN_UNKNOWN || !rn_shape_merge(&result, given))
        return RN_OK;
    return rn_refuse("this runs %s backwards, but that would turn %s into %s, not %s",
                     forward->name, rn_shape_label(rn_call_shape(call, 0)).text,
                     rn_shape_label(&result).text, rn_shape_label(given).text);
}

rn_status rn_infer_adjoint(const rn_call *call, rn_shape *out) {
    const rn_op_def *forward = adjoint_of(call)->forward;
    *out = *rn_call_shape(call, call->op->variant);
    return rn_check_like_result(call, forward, rn_op_param_count(forward));
}

/* Indices and settings do not count, since an empty index, of depth 0, still selects elements. */
static bool reads_an_empty_tensor(const rn_call *call) {
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_param *param = &call->op->params[i];
        if (param->kind == RN_PARAM_TENSOR && !(param->flags & RN_OWN_DTYPE) &&
            call->args[i].given && rn_shape_count(rn_call_shape(call, i)) == 0)
            return true;
    }
    return false;
}

void rn_lower_adjoint(rn_builder *b, const rn_call *call, const rn_type *types,
                      const rn_value **out) {
    const rn_adjoint *adjoint = adjoint_of(call);
    rn_call forward = as_call_of(call, adjoint->forward);
    const rn_value *dy = rn_call_tensor(call, rn_op_param_count(forward.op));
    *out = reads_an_empty_tensor(call) ? rn_emit_fill(b, types, 0)
                                       : adjoint->rule(b, &forward, dy, types);
}
