/* ONNX's random numbers and dropout. */
#include "formats/onnx/expansion.h"

/* Before opset 12 Dropout has no training_mode, and runtimes treat it as the identity. */
static rn_term dropout(rn_onnx_call *n) {
    const rn_value *training = rn_onnx_tensor_argument(n, "training_mode");
    if (training && !rn_is_number(training, 0))
        return rn_eval(&n->scope, "training_dropout(x, ratio, training_mode, seed)");
    if (training)
        rn_graph_assume_contents(rn_graph_of(n->b), training, "turned a Dropout off");
    if (!rn_onnx_wants(n, 1))
        return rn_onnx_argument(n, "x");
    return rn_eval(&n->scope, n->opset < 10 ? "[x, ones_like(x)]" : "[x, ones_like(x, bool)]");
}

const rn_onnx_op rn_onnx_random_ops[] = {
    {.signature = "Dropout(x, ratio=0.5, training_mode=none, seed=none)", .build = dropout},
    {.signature = "RandomUniform(shape, low=0.0, high=1.0, dtype=1, seed=none)",
     .formula = "random_uniform(shape, low, high, onnx_dtype(dtype), integer_seed(seed))"},
    {.signature = "RandomUniformLike(x, low=0.0, high=1.0, dtype=none, seed=none)",
     .formula = "random_uniform(shape(x), low, high, onnx_dtype(dtype, x), integer_seed(seed))"},
    {.signature = "RandomNormal(shape, mean=0.0, scale=1.0, dtype=1, seed=none)",
     .formula = "random_normal(shape, mean, scale, onnx_dtype(dtype), integer_seed(seed))"},
    {.signature = "RandomNormalLike(x, mean=0.0, scale=1.0, dtype=none, seed=none)",
     .formula = "random_normal(shape(x), mean, scale, onnx_dtype(dtype, x), integer_seed(seed))"},
    {.signature = "Bernoulli(x, dtype=none, seed=none)",
     .formula = "cast(random_uniform(shape(x), seed=integer_seed(seed)) < cast(x, f32),"
                "     onnx_dtype(dtype, x))"},
    {.signature = "Multinomial"},
    {0}};
