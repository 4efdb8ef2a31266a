/* The cases of the rewriting rules. */
#include "tests/support/rewrite_cases.h"

#include <math.h>

#include "tensor/tensor.h"

/* `image` is x with its channels first, and `rows` x as a batch of sequences. */
static const char prelude[] =
    "input x: f32[2, 6, 5, 8]; rows = reshape(x, [2, 30, 8]); image = reshape(x, [2, 8, 6, 5])\n"
    "def w(dims) { return reshape(sin(cast(range(reduce_prod(dims)), f32)), dims) }\n"
    "def last(t) { return transpose(t, [0, 2, 3, 1]) }\n"
    "def first(t) { return transpose(t, [0, 3, 1, 2]) }\n"
    "def conv(t) { return conv2d(t, w([3, 3, shape(t)[3], 8]), 1, 'SAME') }\n"
    "def nchw(t) { return first(conv(last(t))) }\n"
    "def mean(t) { return reduce_mean(t, -1, true) }\n"
    "def heads(t) { return transpose(reshape(t, [2, 30, 2, 4]), [0, 2, 1, 3]) }\n"
    "gain = w([8]) + 2; shift = w([8]) * 3; each = reshape(gain, [8, 1, 1])\n";

static const char exact[] = "map+mul+erf+add+mul+mul";
static const char approximate[] = "map+mul+mul+add+mul+mul+sigmoid+mul";

#define FEATURES "c = conv2d(x, w([3, 3, 8, 16]), 1, 'SAME'); b = w([16]); "

const rewrite_case rewrite_cases[] = {
    /* ---- Transposes cancel ---- */
    {"y = last(first(x))", "copy"},
    {"a = relu(nchw(image) + each); b = relu(nchw(a) + each + a)\n"
     "y = reduce_mean(first(max_pool(last(b), 2, 2)), [2, 3]) @ w([8, 3])",
     "move conv+add+max conv+add+add+max pool reduce map+div matmul"},
    {"a = first(conv(x)); y = last(nchw(concat([a, -a], 1)))", "conv map+neg assemble conv"},
    {"a = first(conv(x)); y = last(concat([a, a], 2))", "conv assemble"},
    {"y = last(nchw(first(conv(x))[:, 2:, ::2]))", "conv move conv"},
    {"y = last(pad(first(conv(x)), [[0, 0], [0, 0], [1, 1], [2, 0]], 'REFLECT'))", "conv assemble"},
    {"y = last(softmax(first(conv(x)), 1))", "conv norm"},
    {"y = last(gather(first(conv(x)), [0, 0, 4], axis=3))", "conv gather"},
    {"a = first(conv(x)); y = last(a * sigmoid(reduce_max(a, [2, 3], true)))",
     "conv reduce map+sigmoid map+mul"},
    {"a = reshape(first(conv(x)), [2, 2, 4, 6, 5])\n"
     "y = last(nchw(relu(reshape(transpose(a, [0, 2, 1, 3, 4]), [2, 8, 6, 5]))))",
     "conv+max move conv"},
    {"y = relu(first(conv(x)))", "conv+max move"},

    /* ---- Work moves before a pool's gradient ---- */
    {"p = max_pool(relu(x), 3, 2, 'SAME'); y = gradients(p * p, x)",
     "map+max pool map+mul+add+less+select pool"},
    {"p = max_pool(relu(x), 2, 2); y = reduce_sum(gradients(p * p, x), [0, 1, 2])",
     "map+max pool map+mul+add+less+select reduce"},
    {"p = avg_pool(relu(x), 3, 2, 'SAME'); y = gradients(p * p, x)",
     "map+max pool map+mul+add pool map+less+select"},
    {"p = avg_pool(x, 3, 2, 'SAME'); y = reduce_sum(gradients(p * p, x), [0, 1, 2])",
     "pool map+mul+add reduce"},

    /* ---- Products take strides ---- */
    {"y = heads(rows) @ transpose(heads(rows), [0, 1, 3, 2])", "matmul"},
    {"p = rows @ w([8, 24]); q, k, v = split(p, 3, -1)\n"
     "y = softmax(matmul(heads(q), heads(k), transpose_b=true) / 2 + w([30])) @ heads(v)",
     "matmul attention"},
    {"k = transpose(heads(rows @ w([8, 8]) + shift), [0, 1, 3, 2]); y = heads(rows) @ (k * "
     "0.5)",
     "matmul+add matmul"},
    {"y = transpose(relu(transpose(rows, [1, 0, 2]) @ w([8, 4])), [1, 0, 2])", "matmul+max"},
    {"y = rows @ broadcast_to(w([8, 4]), [2, 8, 4]) * 3", "matmul"},
    {"y = transpose(w([4, 8]) @ transpose(rows, [0, 2, 1]) * w([4, 1]), [0, 2, 1])", "matmul"},
    {"y = rows[..., ::2] @ w([4, 4])", "move matmul"},

    /* ---- Scales and shifts fold into weights ---- */
    {"y = relu(batch_normalization(conv(x) + shift, shift, gain, shift, gain))", "conv+add+max"},
    {"y = (conv(x) - shift) / sqrt(gain + 1e-3) * gain + shift", "conv+add"},
    {"y = last(each * first(conv(x)) - each)", "conv+add"},
    {"y = depthwise_conv2d(x, w([2, 2, 8, 1])) * gain", "conv"},
    {"y = (matmul(rows, w([8, 8]), transpose_b=true) + shift) * gain * 2 - 1", "matmul+add"},
    {"y = rows @ w([8, 8]) / gain", "matmul"},
    /* These must stay as they are. */
    {"y = conv(x) * w([5, 1])", "conv map+mul"},
    {"y = conv(x) / [1.0, 1, 1, 0, 1, 1, 1, 1]", "conv+div"},
    {"y = conv(x) + 12582912 - 12582912", "conv+add+sub"},
    {"c = conv(x); y = c * gain + c", "conv+mul+add"},

    /* ---- Borders fold into windows ---- */
    {"y = conv2d(pad(x, [[0, 0], [0, 1], [2, 1], [0, 0]]), w([3, 3, 8, 4]), 2)", "conv"},
    {"p = pad(first(conv(x)), [[0, 0], [0, 0], [1, 1], [1, 1]])\n"
     "y = conv2d(last(p), w([3, 3, 8, 4]))",
     "conv conv"},
    {"y = max_pool(pad(relu(conv(x)), [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2)", "conv+max pool"},
    {"c = conv2d(space_to_batch(x, [2, 2], [[2, 2], [2, 3]]), w([3, 3, 8, 4]))\n"
     "y = batch_to_space(c, [2, 2], [[0, 0], [0, 1]]) * w([4])",
     "conv"},
    {"y = relu(conv(x)[:, 1:4, :-2])", "conv+max"},
    {"p = reshape(pad(x, [[0, 0], [2, 2], [2, 3], [0, 0]]), [2, 5, 2, 5, 2, 8])\n"
     "c = conv2d(reshape(transpose(p, [2, 4, 0, 1, 3, 5]), [8, 5, 5, 8]), w([3, 3, 8, 4]))\n"
     "b = transpose(reshape(c, [2, 2, 2, 3, 3, 4]), [2, 3, 0, 4, 1, 5])\n"
     "y = relu(reshape(b, [2, 6, 6, 4])[:, :, :5] + w([4]))",
     "conv+add+max"},
    /* These must stay as they are. */
    {"y = max_pool(pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2)", "assemble pool"},
    {"y = max_pool(pad(relu(x), [[0, 0], [7, 7], [0, 0], [0, 0]]), [2, 1], 1, dilations=[8, 1])",
     "map+max assemble pool"},
    {"y = conv(pad(x, [[0, 0], [1, 0], [0, 0], [0, 0]], constant_values=1))", "assemble conv"},
    {"y = conv(pad(x, [[0, 0], [1, 0], [0, 0], [0, 1]]))", "assemble conv"},

    /* ---- Normalisations are recognised ---- */
    {"d = x - mean(x); y = d / sqrt(mean(d ** 2) + 1e-3) * gain + shift", "norm map+mul+add"},
    {"m = mean(x); s = rsqrt(mean(squared_difference(x, m)) + 1e-3) * gain\n"
     "y = x * s + (shift - m * s)",
     "norm map+mul+add"},
    {"m, v = moments(x, [1, 2], true); y = batch_normalization(x, m, v, shift, gain)",
     "norm map+mul+add"},
    {"m, v = moments(x, -1, true); y = batch_normalization(x, m, v)", "norm"},
    {"m = mean(x); v = maximum(0.0, mean(x * x) - m * m); y = (x - m) * (gain * rsqrt(v + "
     "0.1))",
     "norm map+mul"},
    {"y = x * (mean(square(x)) + 0.1) ** -0.5", "norm"},
    {"y = gain * (x / sqrt(mean(x ** 2) + 0.1))", "norm map+mul"},
    {"e = exp(x - reduce_max(x, 1, true)); y = e / reduce_sum(e, 1, true)", "norm"},
    {"s = x - reduce_max(x, 2, true); y = s - log(reduce_sum(exp(s), 2, true))", "norm"},
    /* A gain on only one side. */
    {"m, v = moments(x, -1, true); s = rsqrt(v + 0.1); y = x * s + (shift - m * (s * gain))",
     "reduce map+div map+sub+mul reduce map+div+add+sqrt+div map+mul+mul+sub+mul+add"},
    {"m, v = moments(x, -1, true); s = rsqrt(v + 0.1); y = x * (s * gain) + (shift - m * s)",
     "reduce map+div map+sub+mul reduce map+div+add+sqrt+div map+mul map+sub+mul+mul+add"},
    /* Another axis, another count, and a part that is read again. */
    {"e = exp(x - reduce_max(x, 1, true)); y = e / reduce_sum(e, 2, true)",
     "reduce map+sub+exp reduce map+div"},
    {"y = x / sqrt(reduce_sum(x * x, -1, true) / 7 + 0.1)",
     "map+mul reduce map+div+add+sqrt map+div"},
    {"r = sqrt(mean(x * x) + 0.1); y = x / r + r", "map+mul reduce map+div+add+sqrt map+div+add"},

    /* ---- Each spelling of GELU becomes the op ---- */
    {"y = x * (erf(x / 1.4142135) + 1) * 0.5", exact},
    {"y = x * (0.5 * (1 + erf(x * 0.70710677)))", exact},
    {"y = 0.5 * x * erfc(-x * 0.70710677)", exact},
    {"y = x * (0.5 + 0.5 * erf(x / sqrt(2.0)))", exact},
    {"y = 0.5 * x * (1 + tanh(0.7978846 * (x + 0.044715 * x ** 3)))", approximate},
    {"y = 0.5 * x * (1 + tanh(x * 0.7978845608 * (1 + 0.044715 * x * x)))", approximate},
    {"y = x * (erf(x / 1.41) + 1) * 0.5", "map+div+erf+add+mul+mul"},

    /* ---- Convolutions pool their results ---- */
    {FEATURES "y = max_pool(relu(c + b), 2, 2)", "(conv+add+max pool)"},
    {FEATURES "y = -max_pool(c, 2, 2)", "(conv pool map+neg)"},
    {FEATURES "y = max_pool(max_pool(c, 2, 2), 2, 2)", "(conv pool) pool"},
    {FEATURES "y = max_pool(abs(c), 2, 2)", "conv+abs pool"},
    {FEATURES "y = max_pool(c + w([2, 6, 5, 16]), 2, 2)", "conv+add pool"},
    {FEATURES "y = max_pool(c, 2, 2, \"SAME\")", "conv pool"},
    {FEATURES "y = max_pool(reshape(c, [2, 5, 6, 16]), 2, 2)", "conv pool"},
    {FEATURES "y = avg_pool(c, 2, 2)", "conv pool"},

    {NULL, NULL},
};

static rn_session *run_case(const rewrite_case *c, const char *settings, rn_fetch *y) {
    rn_text source = {0};
    rn_text_printf(&source, "%s%s", prelude, c->source);
    rn_session *session = session_for(rn_text_chars(&source), settings);
    rn_tensor *x;
    uint64_t seed = 1;
    assert_ok(rn_tensor_alloc(RN_F32, &(rn_shape){4, {2, 6, 5, 8}}, &x));
    for (size_t i = 0; i < rn_tensor_count(x); i++)
        ((float *)x->data)[i] = (float)random_real(&seed, -2, 2);
    assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, y, 1));
    rn_tensor_free(x);
    rn_text_release(&source);
    return session;
}

rn_session *check_rewrite_case(const rewrite_case *c, const char *settings) {
    rn_fetch got = {"y", NULL}, wanted = {"y", NULL};
    rn_session_free(run_case(c, "optimize=false cpu_kernels=reference disable=cuda", &wanted));
    rn_session *session = run_case(c, settings, &got);
    const float *a = got.tensor->data, *b = wanted.tensor->data;
    float largest = 0;
    for (size_t i = 0; i < rn_tensor_count(got.tensor); i++)
        if (isfinite(b[i]))
            largest = fmaxf(largest, fabsf(b[i]));
    for (size_t i = 0; i < rn_tensor_count(got.tensor); i++)
        if (a[i] != b[i] && !(fabsf(a[i] - b[i]) <= 1e-5F * largest))
            fail_test("%s\ngives %g at %zu, not %g", c->source, a[i], i, b[i]);
    rn_tensor_free(got.tensor);
    rn_tensor_free(wanted.tensor);
    return session;
}
