/* The square of 256 overflows f16, so `x / sqrt(reduce_mean(x * x) + epsilon)` would give zeros for
 * the activations of an ordinary language model. However a norm is spelled, it sums squares, does a
 * little arithmetic on the sum, and takes a root, which is small again. That stretch is lowered in
 * f32. Each op still gives its f16 result, which is dead code unless something else reads it. Tools
 * that convert a model to f16 leave some ops in f32, so the stretch also passes through casts. */
#include "runtime/compiler/passes/half_norms.h"

#include "ops/formula.h"

typedef enum role { NO_ROLE, SUMS, CARRIES, TAKES_ROOT } role;

static role role_of(const rn_op_def *op) {
    static const struct {
        const rn_op_def *op;
        role role;
    } roles[] = {
        {&rn_op_reduce_sum, SUMS},  {&rn_op_reduce_mean, SUMS},   {&rn_op_add, CARRIES},
        {&rn_op_subtract, CARRIES}, {&rn_op_multiply, CARRIES},   {&rn_op_divide, CARRIES},
        {&rn_op_maximum, CARRIES},  {&rn_op_minimum, CARRIES},    {&rn_op_clip_by_value, CARRIES},
        {&rn_op_relu, CARRIES},     {&rn_op_reciprocal, CARRIES}, {&rn_op_sqrt, TAKES_ROOT},
        {&rn_op_rsqrt, TAKES_ROOT}, {&rn_op_pow, TAKES_ROOT}};
    for (size_t i = 0; i < RN_COUNT(roles); i++)
        if (roles[i].op == op)
            return roles[i].role;
    return NO_ROLE;
}

/* Gives x if the call is x squared, and otherwise NULL. */
static const rn_value *base_of_square(rn_builder *b, const rn_call *call) {
    const rn_op_def *op = call->op;
    if (op != &rn_op_square && op != &rn_op_multiply && op != &rn_op_pow &&
        op != &rn_op_squared_difference)
        return NULL;
    const rn_value *x = rn_call_tensor(call, 0);
    if (op == &rn_op_square)
        return x;
    const rn_value *y = rn_call_tensor(call, 1);
    if (op == &rn_op_squared_difference)
        return rn_sub(b, x, y);
    if (op == &rn_op_multiply)
        return x == y ? x : NULL;
    return rn_is_number(y, 2) ? x : NULL;
}

static bool is_f16_or_f32(rn_dtype dtype) {
    return dtype == RN_F16 || dtype == RN_F32;
}

typedef struct widening {
    rn_builder *b;
    rn_unrounded_lookup *look_up;
} widening;

static const rn_value *widen_argument(void *context, const rn_value *value, const rn_param *param) {
    const widening *w = context;
    if (!is_f16_or_f32(value->dtype) || !rn_param_is_tensor(param))
        return value;
    rn_unrounded known = w->look_up(w->b, value);
    if (known.wide)
        return known.wide;
    if (!known.base)
        return rn_widen(w->b, value);
    const rn_value *base = rn_widen(w->b, known.base);
    return rn_mul(w->b, base, base);
}

/* The size of an argument that puts the call on the stretch, or else RN_UNKNOWN. */
static int64_t size_of_wide_argument(const widening *w, const rn_call *call, role part) {
    for (int i = 0; part != NO_ROLE && call->op->params[i].name; i++) {
        const rn_value *value = rn_call_tensor(call, i);
        rn_unrounded known = value ? w->look_up(w->b, value) : (rn_unrounded){0};
        if (known.wide || (known.base && part == SUMS))
            return rn_shape_count(&value->shape);
    }
    return RN_UNKNOWN;
}

rn_status rn_lower_half_call(rn_builder *b, const rn_call *call, rn_unrounded_lookup *look_up,
                             const rn_value **out, rn_unrounded *unrounded) {
    widening w = {b, look_up};
    role part = role_of(call->op);
    int64_t size = size_of_wide_argument(&w, call, part);
    *unrounded = (rn_unrounded){0};
    if (size == RN_UNKNOWN) {
        RN_TRY(rn_call_lower(b, call, out));
        if (call->op == &rn_op_cast && is_f16_or_f32(out[0]->dtype))
            *unrounded = look_up(b, rn_call_tensor(call, 0));
        else if (call->dtype == RN_F16)
            unrounded->base = base_of_square(b, call);
        return b->status;
    }
    rn_call wide_call;
    const rn_value *wide = NULL;
    RN_TRY(rn_call_substitute(b, call, widen_argument, &w, &wide_call));
    wide_call.dtype = RN_F32;
    RN_TRY(rn_call_lower(b, &wide_call, &wide));
    *out = rn_cast(b, wide, call->dtype);
    /* A sum that is broadcast over a larger tensor has been used, and the stretch ends. */
    if (part != TAKES_ROOT && rn_shape_count(&wide->shape) <= size)
        unrounded->wide = wide;
    return b->status;
}
