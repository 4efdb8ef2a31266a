/* ONNX's reductions, products and losses. Their defs are in reductions.rnl. */
#include "formats/onnx/expansion.h"

/* reduced_axes(x, axes, noop_with_empty_axes). To ONNX an empty list means all the axes, unless the
 * node says otherwise. To runnel only `none` does. */
rn_term rn_onnx_reduced_axes(const rn_builtin_call *c) {
    rn_term axes = c->args[1].term;
    int64_t count = rn_term_count(axes);
    if (rn_eval_int(c->scope, c->args[2].term, "noop_with_empty_axes"))
        return count ? axes : RN_ITEMS(rn_eval_new_terms(c->scope, 0), 0);
    if (count == RN_UNKNOWN)
        return rn_eval_def(c->scope, "all_axes_if_empty", RN_TERMS(c->args[0].term, axes));
    return count ? axes : RN_NONE;
}

static bool is_literal(rn_term term, double number) {
    return term.kind == RN_TERM_REAL ? term.number.f == number
                                     : term.kind == RN_TERM_INT && (double)term.number.i == number;
}

/* Exporters write a dense layer as a Gemm with no factors, which needs no def. */
static rn_term gemm(rn_onnx_call *n) {
    bool has_factors =
        !is_literal(rn_onnx_argument(n, "alpha"), 1) || !is_literal(rn_onnx_argument(n, "beta"), 1);
    if (has_factors)
        return rn_eval(&n->scope, "scaled_sum(matmul(a, b, transA, transB), alpha, c, beta)");
    return rn_eval(&n->scope, rn_onnx_argument(n, "c").kind == RN_TERM_NONE
                                  ? "matmul(a, b, transA, transB)"
                                  : "matmul(a, b, transA, transB) + c");
}

#define REDUCE(name) "Reduce" #name "(x, axes=none, keepdims=true, noop_with_empty_axes=false)"
#define OVER_AXES ", reduced_axes(x, axes, noop_with_empty_axes), keepdims)"

const rn_onnx_op rn_onnx_reduction_ops[] = {
    {.signature = "MatMul(a, b)", .formula = "a @ b"},
    {.signature = "Gemm(a, b, c=none, alpha=1.0, beta=1.0, transA=false, transB=false)",
     .build = gemm},
    {.signature = "GroupedMatMul", .widens = true},
    {.signature = "Einsum(inputs, equation)", .formula = "einsum(equation, inputs)"},
    {.signature = "Det", .widens = true},

    {.signature = REDUCE(Sum), .formula = "reduce_sum(x" OVER_AXES},
    {.signature = REDUCE(Mean), .formula = "reduce_mean(x" OVER_AXES},
    {.signature = REDUCE(Prod), .formula = "reduce_prod(x" OVER_AXES},
    {.signature = REDUCE(Max),
     .formula = "when(is_bool(x), reduce_any(x" OVER_AXES ", reduce_max(x" OVER_AXES ")"},
    {.signature = REDUCE(Min),
     .formula = "when(is_bool(x), reduce_all(x" OVER_AXES ", reduce_min(x" OVER_AXES ")"},
    {.signature = REDUCE(L1), .formula = "reduce_sum(abs(x)" OVER_AXES},
    {.signature = REDUCE(SumSquare), .formula = "reduce_sum(square(x)" OVER_AXES},
    {.signature = REDUCE(L2), .formula = "sqrt(reduce_sum(square(x)" OVER_AXES ")", .widens = true},
    {.signature = REDUCE(LogSum), .formula = "log(reduce_sum(x" OVER_AXES ")", .widens = true},
    {.signature = REDUCE(LogSumExp), .formula = "reduce_logsumexp(x" OVER_AXES, .widens = true},
    {.signature = "CumSum(x, axis, exclusive=false, reverse=false)",
     .formula = "cumsum(x, axis, exclusive, reverse)"},
    {.signature = "CumProd(x, axis, exclusive=false, reverse=false)",
     .formula = "cumprod(x, axis, exclusive, reverse)"},
    {.signature = "LogCumSumExp", .widens = true},
    {.signature = "GlobalAveragePool(x)", .formula = "reduce_mean(x, axes_from(x, 2), true)"},
    {.signature = "GlobalMaxPool(x)", .formula = "reduce_max(x, axes_from(x, 2), true)"},
    {.signature = "GlobalLpPool(x, p=2)",
     .formula = "reduce_sum(abs(x) ** p, axes_from(x, 2), true) ** (1 / p)",
     .widens = true},

    {.signature = "NegativeLogLikelihoodLoss", .widens = true},
    {.signature = "SoftmaxCrossEntropyLoss", .widens = true},
    {0}};
