/* ONNX's ops that read or write at indices, or that find them. Their defs are in indexing.rnl. */
#include "formats/onnx/expansion.h"

#define ARG_REDUCE(name, op)                                                         \
    {                                                                                \
        .signature = #name "(x, axis=0, keepdims=true, select_last_index=false)",    \
        .formula = "index_of_extreme(" #op ", x, axis, keepdims, select_last_index)" \
    }

const rn_onnx_op rn_onnx_indexing_ops[] = {
    {.signature = "Gather(x, indices, axis=0)",
     .formula = "gather(x, indices, axis, negative_indices=true)"},
    {.signature = "GatherElements(x, indices, axis=0)",
     .formula = "gather_elements(x, indices, axis)"},
    {.signature = "GatherND(x, indices, batch_dims=0)",
     .formula = "gather_nd(x, indices, batch_dims, true)"},
    {.signature = "Scatter(x, indices, updates, axis=0)",
     .formula = "scatter_elements(x, indices, updates, axis)"},
    {.signature = "ScatterElements"},
    {.signature = "ScatterND"},
    {.signature = "TensorScatter"},
    {.signature = "Compress(x, condition, axis=none)",
     .formula = "gather(when(given(axis), x, reshape(x, [-1])), where(condition)[:, 0], axis)"},
    {.signature = "NonZero(x)", .formula = "transpose(where(when(known_rank(x), x, x[none])))"},
    {.signature = "OneHot"},
    ARG_REDUCE(ArgMax, argmax),
    ARG_REDUCE(ArgMin, argmin),
    {.signature = "TopK(x, k, axis=-1, largest=true)",
     .formula = "top_k(x, k, true, i64, axis, largest)"},
    {.signature = "Unique(x, axis=none, sorted=true)", .formula = "unique(x, axis, sorted)"},
    {.signature = "NonMaxSuppression"},
    {0}};
