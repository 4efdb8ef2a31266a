/* How ops that work element by element are defined: as one opcode, or as a formula. */
#ifndef RN_OPS_DEFINITIONS_ELEMENTWISE_H
#define RN_OPS_DEFINITIONS_ELEMENTWISE_H

#include "ops/emit.h"
#include "ops/gradient.h"

#define RN_X(set) RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = (set)})
#define RN_X_Y(set)                                                    \
    RN_PARAMS({.name = "x", .kind = RN_PARAM_TENSOR, .dtypes = (set)}, \
              {.name = "y", .kind = RN_PARAM_TENSOR, .dtypes = (set)})

/* In these macros, `...` is the op's parameters followed by any other fields of its definition. The
 * op's tensors are broadcast together. */
#define RN_ELEMENTWISE_OP(op, lowering, text, ...) \
    const rn_op_def rn_op_##op = {                 \
        .name = #op, .summary = text, __VA_ARGS__, .infer = rn_infer_broadcast, .lower = lowering}

#define RN_OPCODE_OP(op, opcode, text, ...) \
    RN_ELEMENTWISE_OP(op, rn_lower_opcode, text, __VA_ARGS__, .variant = RN_EW_##opcode)

/* The result is `formula`, an expression in the builder b, the first tensor x and the call, cast to
 * the result's dtype. */
#define RN_FORMULA_OP(op, formula, text, ...)                                        \
    static void lower_##op(rn_builder *b, const rn_call *call, const rn_type *types, \
                           const rn_value **out) {                                   \
        const rn_value *x = rn_call_tensor(call, 0);                                 \
        *out = rn_cast(b, formula, types->dtype);                                    \
    }                                                                                \
    RN_ELEMENTWISE_OP(op, lower_##op, text, __VA_ARGS__)

/* Defines the rule grad_<op>. `formula` is an expression in the builder b, the call, its first
 * tensor x, the result y and the result's gradient dy. f16 and bf16 are widened to f32. */
#define RN_DERIVATIVE(op, formula)                                                           \
    static const rn_value *grad_##op(rn_builder *b, const rn_grad *g) {                      \
        const rn_call *call = g->call;                                                       \
        const rn_value *x = rn_widen(b, rn_call_tensor(call, 0)), *y = rn_widen(b, g->y[0]); \
        const rn_value *dy = rn_widen(b, g->dy[0]);                                          \
        (void)x;                                                                             \
        (void)y;                                                                             \
        return dy ? (formula) : NULL;                                                        \
    }

/* Defines grad_<op> for z = op(x, y), from one formula in x, y, z and dz for each of x and y. */
#define RN_PARTIALS(op, for_x, for_y)                                          \
    static const rn_value *grad_##op(rn_builder *b, const rn_grad *g) {        \
        const rn_value *x = rn_widen(b, rn_call_tensor(g->call, 0));           \
        const rn_value *y = rn_widen(b, rn_call_tensor(g->call, 1));           \
        const rn_value *z = rn_widen(b, g->y[0]), *dz = rn_widen(b, g->dy[0]); \
        (void)x;                                                               \
        (void)y;                                                               \
        (void)z;                                                               \
        if (g->param == 0)                                                     \
            return rn_unbroadcast(b, g, for_x);                                \
        return rn_unbroadcast(b, g, for_y);                                    \
    }

/* Applies the opcode that is the op's variant to its tensors. */
void rn_lower_opcode(rn_builder *b, const rn_call *call, const rn_type *types,
                     const rn_value **out);

#endif
