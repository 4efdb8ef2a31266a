/* Random numbers and dropout. */
#include "formats/onnx/expansion.h"

/* A seed is a float, in all but Dropout. */
static void draw(rn_onnx_call *n) {
    rn_onnx_as_dtype(n, "dtype");
    rn_term seed = rn_onnx_get(n, "seed");
    if (seed.kind == RN_TERM_REAL)
        rn_onnx_let(n, "seed", RN_INT(rn_scalar_cast(seed.number, RN_F64, RN_I64).i));
}

/* Before opset 12 it has no training_mode, and runtimes leave it out. */
static void dropout(rn_onnx_call *n) {
    const rn_value *training = rn_onnx_value_of(n, "training_mode");
    if (training && !rn_is_number(training, 0))
        rn_onnx_do(n, "rate = where(training_mode, cast(ratio, f32), 0);"
                      "kept = random_uniform(shape(x), seed=seed) >= rate;"
                      "y = [where(kept, x / cast(1 - rate, T), 0), kept]");
    else if (!rn_onnx_wants(n, 1))
        rn_onnx_do(n, "y = x");
    else
        rn_onnx_do(n, n->opset < 10 ? "y = [x, ones_like(x)]" : "y = [x, ones_like(x, bool)]");
}

const rn_onnx_op rn_onnx_random_ops[] = {
    {.signature = "Dropout(x, ratio=0.5, training_mode=none, seed=none)", .rule = dropout},
    {.signature = "RandomUniform(shape, low=0.0, high=1.0, dtype=1, seed=none)",
     .rule = draw,
     .formula = "y = random_uniform(shape, low, high, dtype, seed)"},
    {.signature = "RandomUniformLike(x, low=0.0, high=1.0, dtype=none, seed=none)",
     .rule = draw,
     .formula = "y = random_uniform(shape(x), low, high, dtype, seed)"},
    {.signature = "RandomNormal(shape, mean=0.0, scale=1.0, dtype=1, seed=none)",
     .rule = draw,
     .formula = "y = random_normal(shape, mean, scale, dtype, seed)"},
    {.signature = "RandomNormalLike(x, mean=0.0, scale=1.0, dtype=none, seed=none)",
     .rule = draw,
     .formula = "y = random_normal(shape(x), mean, scale, dtype, seed)"},
    {.signature = "Bernoulli(x, dtype=none, seed=none)",
     .rule = draw,
     .formula = "y = cast(random_uniform(shape(x), seed=seed) < cast(x, f32), dtype)"},
    /* The largest logit after Gumbel noise is a draw from their softmax. */
    {.signature = "Multinomial(x, sample_size=1, dtype=6, seed=none)",
     .rule = draw,
     .formula = "noise = random_uniform([shape(x)[0], sample_size, shape(x)[1]], seed=seed);"
                "y = argmax(cast(x, f32)[:, none] - log(-log(noise)), 2, dtype)"},
    {0}};
