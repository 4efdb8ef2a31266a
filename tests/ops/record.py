#!/usr/bin/env python3
"""Rewrites recorded.txt with what TensorFlow, NumPy or ONNX Runtime gives for each expression.

The graph language is close enough to Python that both sides evaluate the very same text. Needs
`pip install tensorflow onnx onnxruntime`; the tests need only the file that it writes.
"""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any

import record_onnx

np: Any = importlib.import_module("numpy")
tf: Any = importlib.import_module("tensorflow")

DTYPES = {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "bf16": "bfloat16",
    "bool": "bool",
}

# name: (dtype, shape, lowest, highest). Floats are multiples of 1/16, exact in every dtype.
INPUTS: dict[str, tuple[str, list[int], float, float]] = {
    "x": ("f32", [2, 3], -3, 3),
    "y": ("f32", [3], -3, 3),
    "p": ("f32", [2, 3], 0.25, 3),
    "q": ("f32", [3], 0.25, 3),
    "u": ("f32", [2, 3], -0.9, 0.9),
    "d": ("f64", [2, 3], -3, 3),
    "h": ("f16", [2, 3, 2], -3, 3),
    "g": ("bf16", [2, 3], -3, 3),
    "cube": ("f32", [2, 3, 4], -3, 3),
    "n": ("i32", [2, 3], -20, 20),
    "m": ("i32", [3], 2, 5),
    "block": ("i32", [2, 3, 4], 0, 99),
    "bytes": ("u8", [2, 3], 100, 255),
    "i": ("i32", [2, 2], 0, 1),
    "j": ("i64", [2, 3], 0, 2),
    "c": ("bool", [2, 3], 0, 1),
    "e": ("bool", [3], 0, 1),
    "images": ("f32", [1, 5, 4, 2], -3, 3),
    "pair": ("f32", [2, 3, 3, 4], -3, 3),
    "w": ("f32", [3, 2, 2, 2], -1, 1),
    "boxes": ("f32", [2, 12, 4], -0.1, 1.1),
}

FLOAT_FUNCTIONS = """negative abs sign square reciprocal floor ceil round rint exp expm1 sin cos tan
    atan sinh cosh tanh asinh erf erfc relu leaky_relu elu selu gelu silu swish sigmoid log_sigmoid
    softplus softsign softmax log_softmax l2_normalize identity transpose zeros_like ones_like"""
ARITHMETIC = """add subtract multiply divide truediv floordiv floormod mod truncatediv truncatemod
    maximum minimum squared_difference bias_add"""
COMPARISONS = "equal not_equal less less_equal greater greater_equal"
REDUCTIONS = "reduce_sum reduce_mean reduce_prod reduce_max reduce_min"
FLOAT_REDUCTIONS = "reduce_logsumexp reduce_variance reduce_std"

FAMILIES = [
    (FLOAT_FUNCTIONS, ["(x)"]),
    ("sqrt rsqrt log log1p", ["(p)"]),
    ("asin acos atanh", ["(u)"]),
    ("exp tanh softplus softmax", ["(d)", "(h)", "(g)"]),
    ("negative abs sign square round relu relu6 invert", ["(n)"]),
    (ARITHMETIC, ["(x, q)", "(n, -m)"]),
    (COMPARISONS, ["(j, 1)"]),
    ("is_nan is_inf is_finite", ["(log(round(x)))"]),
    ("logical_and logical_or logical_xor", ["(c, e)"]),
    ("bitwise_and bitwise_or bitwise_xor left_shift right_shift pow", ["(n, m)"]),
    (REDUCTIONS, ["(n)", "(cube, axis=[0, 2], keepdims=true)", "(x, axis=[])"]),
    (FLOAT_REDUCTIONS, ["(x)", "(cube, axis=-2)"]),
    ("reduce_all reduce_any count_nonzero", ["(c)", "(c, axis=0, keepdims=true)"]),
    ("argmax argmin", ["(x)", "(block, axis=1, output_type=i32)", "(c, -1)"]),
    ("cumsum cumprod", ["(x)", "(n, 1, exclusive=true)", "(x, -1, true, true)"]),
    ("max_pool avg_pool", ["(images, 2, 2, 'VALID')", "(images, [3, 2], [2, 3], 'SAME')"]),
    ("max_pool2d avg_pool2d", ["(pair, [1, 2, 3, 1], [1, 1, 2, 1], 'VALID')"]),
    ("shape size rank", ["(cube)"]),
]

# "ours | theirs" where TensorFlow lacks the case, or computes it in less precision: it divides u8
# in f32, and rounds the constant of an f64 gelu to f32.
CASES = """
acosh(p + 1)
relu6(4 * x)
leaky_relu(x, alpha=1.5)
gelu(x, approximate=true)
gelu(h)
gelu(d) | d * erfc(-d / 2**0.5) / 2
silu(x, beta=2.0)
atan2(x, y)
pow(p, y)
x ** 2 + x ** 3
divide_no_nan(x, round(x))
add_n([x, p, u])
clip_by_value(x, -1, y)
clip(n, -3, 5)
logical_not(c)
bytes + bytes * bytes
bytes / 7 | cast(bytes, f64) / 7
reduce_mean(bytes, axis=1)
reduce_sum(h, axis=[0, 2])
reduce_mean(h, axis=[0, 2])
moments(cube, [0, 1])[0]
moments(cube, [0, 1], keepdims=true)[1]
matmul(x, p, transpose_b=true)
matmul(x, p, transpose_a=true)
matmul(x, cube)
matmul(cube, cube, transpose_a=true)[1]
matmul(cube, x, transpose_a=true, transpose_b=true)
matmul(pair[:, :1], cube, transpose_b=true)
matmul(block, block[0], transpose_b=true)
matmul(d, d, transpose_b=true)
matmul(y, cube) | np.matmul(y, cube)
matmul(x, y) | np.matmul(x, y)
matmul(y, q) | np.matmul(y, q)
conv2d(images, w, 1, 'VALID')
conv2d(images, w, 2, 'SAME')
conv2d(images, w, [1, 3, 1, 1], 'SAME')
conv2d(images, w, 1, 'VALID', dilations=[2, 3])
conv2d(images, w, [2, 3], [[0, 0], [2, 1], [0, 3], [0, 0]])
conv2d(pair, w, 1, 'VALID')
depthwise_conv2d(images, w, [1, 2, 2, 1], 'SAME')
depthwise_conv2d(images, w, [1, 1, 1, 1], 'VALID', dilations=[2, 2])
max_pool(images, 3, 2, [[0, 0], [2, 0], [1, 1], [0, 0]])
softmax(cube, axis=1)
log_softmax(x, axis=0)
l2_normalize(x, axis=1, epsilon=9.0)
layer_norm(x, q, y)
layer_norm(cube, axis=[1, 2], epsilon=0.5)
layer_norm(cube, q, y, axis=1)
layer_norm(cube, cube[:, 0], axis=[0, 2])
batch_normalization(x, y, q, y, q, 0.001)
batch_norm(x, y, q, none, none, 0.5)
shape(x, out_type=i64)
cast(x, i32)
cast(n, u8)
cast(n, f16)
cast(round(x), bool)
cast(c, f64)
cast(x / 3, f16)
cast(x / 3, bf16)
reshape(block, [4, -1])
reshape(block, [shape(block)[0], -1])
squeeze(images)
squeeze(images[:, :1, :2], axis=[1])
expand_dims(n, -2)
transpose(block, [2, 0, 1])
reverse(block, [0, -1])
broadcast_to(m, [2, 1, 3])
tile(n, [2, 2])
slice(block, [1, 0, 1], [1, -1, 2])
strided_slice(block, [1, 0], [2, 3], [1, 2])
strided_slice(block, [0, 0, 2], [0, 0, 0], [1, 1, -1], 1, 4, 2, 0, 0)
block[::-1, 1:, -1:0:-2]
block[-1, None, ..., 2]
block[:, -100:100, 3:1]
block[1, 2, 3]
split(block, 2, axis=2)[1]
split(block, [1, -1, 1], axis=-1)[1]
unstack(block, 3, axis=1)[2]
concat([n, i, n[:, :0]], axis=1)
concat([x, p], 0)
stack([n, n * 2], axis=1)
stack([m, m, m], axis=-1)
pad(n, [[1, 0], [2, 1]], constant_values=7)
pad(n, [[1, 1], [2, 1]], 'REFLECT')
pad(n, [[2, 0], [1, 3]], 'SYMMETRIC')
where(c, x, y)
where(c)
where(block % 3)
boolean_mask(block, c)
boolean_mask(block, e, axis=1)
gather(block, 1)
gather(block, i, axis=-1)
gather(block, j, batch_dims=1)
gather(block, i, axis=2, batch_dims=1)
gather(m, j - 2, negative_indices=true) | np.take(m, j - 2)
gather_nd(block, i)
gather_nd(block, j[:, :2], batch_dims=1)
gather_nd(n, j[:, :0])
scatter_nd(j[:, :0], n, [3]) | reduce_sum(n, 0)
one_hot(j[0], 3)
one_hot(j - 1, 2, 5, -5, axis=1)
one_hot(i, 2, dtype=f64, axis=0)
top_k(x, 2)[0]
top_k(block % 3, k=3)[1]
top_k(x, index_type=i64)[1]
constant([1, 2, 3, 4], f64, [2, 2])
constant(7, shape=[2])
zeros([2, 1])
ones([2], bool)
ones_like(x, dtype=u8)
fill([2, 2], y[0])
eye(2)
eye(2, 3, [2], i32)
range(4)
range(10, 0, -3)
range(0, 1, 0.3)
range(0, 0.3, 0.1)
range(1, m[0], dtype=f64)
linspace(y[0], y[1], 5)
linspace(2.0, 3.0, 1)
conv2d_transpose(images, w, [1, 9, 8, 2], 2)
conv2d_transpose(images, w, [1, 12, 5, 2], [2, 1], 'VALID')
softmax_cross_entropy_with_logits(softmax(p), x)
softmax_cross_entropy_with_logits(softmax(p, 0), 1000 * x, axis=0)
sparse_softmax_cross_entropy_with_logits(j, cube)
sparse_softmax_cross_entropy_with_logits(j, 1000 * cube)
sigmoid_cross_entropy_with_logits(p / 3, x)
sigmoid_cross_entropy_with_logits(cast(c, f32), 1000 * x)
embedding_lookup(x, i)
scatter_nd(j[:, :2], x, [3, 3, 3])
scatter_nd(i[:, :1], n, [2, 3])
unsorted_segment_sum(cube, j - 1, 3)
unsorted_segment_sum(n, i[0], 2)
stop_gradient(x)
global_norm([x, y])
clip_by_global_norm([x, y], 2.0)[0][1]
clip_by_global_norm([x, y], 20.0)[0][0]
clip_by_global_norm([x, y], 2.0)[1]
gradients(x * stop_gradient(x), x)
gradients(x * y, [x, y], p)[1]
gradients([x * x, sin(x)], x)
gradients(gradients(x ** 3, x), x)
gradients(relu(x - x[0]), x)
gradients(relu6(x - x[0] + 6), x)
gradients(leaky_relu(x - x[0]), x)
gradients(elu(x - x[0]) + selu(x - x[0]) + abs(x - x[0]), x, p)
gradients(maximum(x, stop_gradient(x[0])), x)
gradients(minimum(x, stop_gradient(x[0])), x)
gradients(clip_by_value(x, stop_gradient(x[0]), 9.0), x)
gradients(reduce_max(x - stop_gradient(x - round(x / 2)), axis=1), x)
gradients(reduce_prod(x - stop_gradient(x * cast(c, f32)), axis=0), x)
gradients(pow(x, q), q)
gradients(divide_no_nan(x, y - y[0]), y)
gradients(max_pool(images - stop_gradient(images - sign(images)), 3, 2, 'SAME'), images)
gradients(avg_pool(images, 3, 2, 'SAME'), images)
gradients(conv2d(images, w, 2, 'SAME'), [images, w])[0]
gradients(conv2d(images, w, 2, 'SAME'), [images, w])[1]
gradients(sparse_softmax_cross_entropy_with_logits(j, 1000 * cube), cube)
gradients(tanh(h) * h, h)
tensor_list_length(tensor_list(3)) | array(3).size()
tensor_list_get_item(tensor_list_from_tensor(cube), 1, f32) | array(0).unstack(cube).read(1)
tensor_list_gather(tensor_list_from_tensor(x), [1, 1, 0], f32) | gather(x, [1, 1, 0])
tensor_list_stack(tensor_list_set_item(tensor_list(), 2, y), f32) | array(0).write(2, y).stack()
tensor_list_concat(tensor_list_scatter(tensor_list(), [1, 0], x), f32) | concat([x[1], x[0]], 0)
with_dependencies(x, y) | x
check_numerics(x, 'x') | debugging.check_numerics(x, 'x')
einsum('ij,kj->ki', [x, p])
einsum('...ij,...kj->...ik', [cube, cube])
einsum('abc,ab,b->ca', [cube, x, y])
einsum('biic->cb', [pair])
einsum('ij,ij->i', [n, n])
einsum('Ba, c', [x, y]) | np.einsum('Ba,c', x, y)
einsum('ij,ij->j', [x[:1], p]) | np.einsum('ij,ij->j', x[:1], p)
max_pool_with_argmax(images, 3, 2, 'SAME')[0]
max_pool_with_argmax(sign(pair), 2, 2, 'SAME')[1]
max_pool_with_argmax(pair, 2, 1, 'VALID', include_batch_in_index=true)[1]
resize(images, [3, 7])
resize(images, [7, 3], 'nearest')
resize(images[0], [10, 8], 'nearest')
resize(images, [2, 3], antialias=true)
resize(images, [3, 2], 'bicubic', antialias=true)
resize(images, [7, 3], 'bicubic')
resize(images, [3, 7], 'area')
resize(images, [3, 7], 'lanczos3', antialias=true)
resize(images, [3, 2], 'lanczos5')
resize(images, [5, 3], 'gaussian', antialias=true)
resize(images, [5, 7], 'mitchellcubic')
scale_and_translate(images, [4, 3], [0.6, 1.5], [1.0, -2.0])
conv1d(images[0], w[:, 0], 2, 'SAME')
conv3d(pair[None], reshape(w, [2, 1, 1, 4, 3]), [1, 1, 2, 1, 1], 'SAME')
conv3d_transpose(images[None], reshape(w, [3, 2, 1, 2, 2]), [1, 2, 5, 4, 2], [1, 2, 1, 1, 1])
max_pool3d(pair[None], 2, 2, 'SAME')
avg_pool3d(pair[None], 2, [1, 2, 1], 'SAME')
fft(h[0], 4) | as_(parts(np.fft.fft(joined(h[0]), 4)), f16)
ifft(images[0], axis=0) | parts(np.fft.ifft(joined(images[0]), axis=0))
rfft(cube, 5) | parts(np.fft.rfft(cube, 5))
irfft(images[0]) | as_(np.fft.irfft(joined(images[0])), f32)
sort(cube, 1)
sort(n, direction='DESCENDING')
argsort(j, stable=true)
argsort(j, 0, 'DESCENDING', true)
searchsorted(sort(reshape(block, [1, 24])), reshape(block, [1, 24]) + 1)
searchsorted(sort(j), j, 'right', i64)
bitcast(x, i32)
bitcast(d, u16)
bitcast(bytes[:, :2], i16)
resize(images, [3, 7], coordinates='asymmetric') | v1.resize_bilinear(images, [3, 7])
resize(images, [7, 3], coordinates='align_corners') | v1.resize_bilinear(images, [7, 3], True)
resize(images, [3, 7], 'nearest', coordinates='asymmetric') | v1.resize(images, [3, 7], 1)
resize(images, [3, 7], 'nearest', coordinates='align_corners') | v1.resize(images, [3, 7], 1, True)
crop_and_resize(pair[..., :2], boxes[0, :3], [1, 0, 1], [2, 3], extrapolation_value=9)
crop_and_resize(cast(images, i32), boxes[1, :3], [0, 0, 0], [1, 4], 'nearest')
gradients(crop_and_resize(images, boxes[0], zeros([12], i32), [2, 3]), boxes)[0]
non_max_suppression(boxes[0], reshape(cube, [-1])[:12], 20, 0.1)
non_max_suppression(boxes[1], sign(reshape(cube, [-1])[:12]), 4, 0.2)
non_max_suppression(boxes[0], reshape(cube, [-1])[12:], 20, 0.0, 0.5)
local_response_normalization(pair, 1, 2.0, 0.5, 0.75)
lrn(images)
broadcast_dynamic_shape([2, 1, 3], [4, 1])
pad(n, [[0, 1], [2, 3]], 'EDGE') | np.pad(n, [[0, 1], [2, 3]], 'edge')
pad(y, [[8, 13]], 'WRAP') | np.tile(y, 9)[1:25]
pad(y, [[7, 12]], 'REFLECT') | np.tile(np.take(y, [0, 1, 2, 1]), 6)[1:23]
pad(y, [[7, 12]], 'SYMMETRIC') | np.tile(np.take(y, [0, 1, 2, 2, 1, 0]), 5)[5:27]
pad(n, [[-1, 2]], 'WRAP', axes=-1) | np.pad(n[:, 1:], [[0, 0], [0, 2]], 'wrap')
reshape(block, [0, -1], copy_zeros=true) | reshape(block, [2, -1])
expand_dims(n, [-1, 1]) | np.expand_dims(n, [-1, 1])
broadcast_to(n[:, :1], [2, 1, 3], mutual=true) | n[:, :1] * ones([2, 1, 3], i32)
strided_slice(block, [-1, 1], [-99, 9], [-2, 1], axes=[-1, 0]) | block[1:, :, ::-2]
split(y, 2, uneven=true)[1] | y[2:]
roll(block, [1, -6, 1], [1, 2, -2])
reverse_sequence(block, [3, 2], 2)
reverse_sequence(block, [1, 0, 3, 2], 1, 2)
reverse_sequence(block, [2, 0, 1], 0, 1)
space_to_batch(block, [2, 3], [[0, 1], [2, 0]])
batch_to_space(reshape(block, [6, 2, 2]), [3, 2], [[1, 0], [0, 2]])
space_to_depth(images[:, 1:], 2)
depth_to_space(concat([pair, -pair], 3)[:1, :2], 2)
tensor_scatter_nd_update(x, [[1], [0], [1]], cube[0, :, :3])
tensor_scatter_nd_add(n, i, m[:2])
tensor_scatter_nd_mul(y, [[-1], [2]], q[:2], true) | y * [1, 1, q[0] * q[1]]
tensor_scatter_nd_min(x, [[1], [1]], p)
tensor_scatter_nd_max(x, [[0], [0]], u)
gather_elements(block, j[..., None] - 1, 2) | gather(block, (j[..., None] - 1) % 4, batch_dims=2)
band_part(block, 1, 0)
band_part(c, -1, 1)
triu(block, -1) | np.triu(block, -1)
tril(block, -1) | np.tril(block, -1)
"""

STEP_COUNT = 5
STEPPED_GRAPH = """
var v = [0.5, 1.0, 2.0]
var other = ones([3])
var t = constant(0, i64)
loss = reduce_sum(v * v * v + sin(4 * v))
data = [[1.0, -2, 3], [0.5, 4, 3], [0, 1, -7]]
"""

# What v is after STEP_COUNT steps of ours, by the Keras optimiser or layer that does the same.
STEPS = """
sgd(loss) | descend(SGD())
sgd(loss, 0.05, 0.9) | descend(SGD(0.05, 0.9))
sgd(loss, 0.05, 0.5, nesterov=true) | descend(SGD(0.05, 0.5, nesterov=True))
sgd(loss, 0.1, global_clipnorm=2) | descend(SGD(0.1, global_clipnorm=2))
sgd(loss, 0.04 * 0.5 ** cast(t, f32), 0.9, global_step=t) | descend(SGD(halving, 0.9))
adam(loss) | descend(Adam(epsilon=1e-8))
adam(loss, 0.1, 0.5, 0.75, 0.25) | descend(Adam(0.1, 0.5, 0.75, 0.25))
adamw(loss) | descend(AdamW(epsilon=1e-8))
adamw(loss, 0.1, 0.5, 0.5, 0.75, 0.25) | descend(AdamW(0.1, 0.5, 0.5, 0.75, 0.25))
moving_batch_norm(data, v, other) | track("moving_mean", 0.99)
moving_batch_norm(data, other, v, momentum=0.75) | track("moving_variance", 0.75)
"""


def layer_norm(
    x: Any, gamma: Any = None, beta: Any = None, axis: Any = -1, epsilon: float = 1e-5
) -> Any:
    layer = tf.keras.layers.LayerNormalization(
        axis, epsilon, center=beta is not None, scale=gamma is not None
    )
    layer.build(x.shape)
    layer.set_weights([weights for weights in (gamma, beta) if weights is not None])
    return layer(x)


def descend(optimizer: Any) -> Any:
    v = tf.keras.Variable([0.5, 1.0, 2.0], dtype="float32")
    for _ in range(STEP_COUNT):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(v * v * v + tf.sin(4 * v))
        optimizer.apply([tape.gradient(loss, v)], [v])
    return v


def track(statistic: str, momentum: float) -> Any:
    layer = tf.keras.layers.BatchNormalization(momentum=momentum)
    layer.build([3, 3])
    getattr(layer, statistic).assign([0.5, 1.0, 2.0])
    for _ in range(STEP_COUNT):
        layer(tf.constant([[1.0, -2, 3], [0.5, 4, 3], [0, 1, -7]]), training=True)
    return getattr(layer, statistic)


def evaluate(text: str, names: dict[str, Any]) -> Any:
    """With a tape that watches the inputs, and stands in for `gradients`."""
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([names[name] for name in INPUTS if names[name].dtype.is_floating])
        return eval(text, {**names, "gradients": tape.gradient})


def make_input(dtype: str, shape: list[int], low: float, high: float, generator: Any) -> Any:
    unit = 16 if "f" in dtype else 1
    numbers = generator.randint(int(low * unit), int(high * unit) + 1, shape) / unit
    return tf.cast(numbers, DTYPES[dtype])


def joined(pairs: Any) -> Any:
    """The complex numbers whose parts lie along the last axis."""
    return pairs.numpy().astype(np.float64) @ [1, 1j]


def parts(numbers: Any) -> Any:
    return np.stack([numbers.real, numbers.imag], -1).astype(np.float32)


def namespace() -> dict[str, Any]:
    names: dict[str, Any] = {}
    for module in (tf.image, tf.bitwise, tf.nn, tf.math, tf):
        names.update(vars(module))
    names.update({ours: tf.as_dtype(theirs) for ours, theirs in DTYPES.items()})
    names.update(true=True, false=False, none=None, np=np, layer_norm=layer_norm)
    names.update(clip=tf.clip_by_value, batch_norm=tf.nn.batch_normalization)
    names.update(vars(tf.keras.optimizers), descend=descend, track=track)
    names.update(halving=tf.keras.optimizers.schedules.ExponentialDecay(0.04, 1, 0.5))
    names.update(array=lambda size: tf.TensorArray(tf.float32, size, dynamic_size=True))
    names.update(global_norm=tf.linalg.global_norm)
    names.update(einsum=lambda equation, inputs: tf.einsum(equation, *inputs))
    names.update(band_part=tf.linalg.band_part, v1=tf.compat.v1.image, **record_onnx.NAMES)
    names.update(joined=joined, parts=parts, as_=tf.cast)
    raw = importlib.import_module("tensorflow.python.ops.gen_image_ops")
    names.update(scale_and_translate=raw.scale_and_translate)
    return names


def describe(value: Any) -> str:
    tensor = tf.convert_to_tensor(value)
    dtype = next(ours for ours, theirs in DTYPES.items() if theirs == tensor.dtype.name)
    digits = ".8g" if dtype in ("f16", "bf16", "f32") else ".15g"
    numbers = tensor.numpy().astype(np.float64).ravel()
    return " ".join([f"{dtype}{list(tensor.shape)}", *(format(x, digits) for x in numbers)])


def record(case: str, names: dict[str, Any]) -> str:
    ours, _, theirs = case.partition(" | ")
    return f"{ours} => {describe(evaluate(theirs or ours, names))}"


def main() -> None:
    names = namespace()
    sources = f"TensorFlow {tf.__version__}, NumPy {np.__version__}"
    sources += f" and ONNX Runtime {record_onnx.ort.__version__}"
    lines = [f"# Written by record.py, from {sources}."]
    generator = np.random.RandomState(2)
    for name, description in INPUTS.items():
        names[name] = make_input(*description, generator)
        lines.append(f"input {name}: {describe(names[name])}")
    cases = [op + call for ops, calls in FAMILIES for op in ops.split() for call in calls]
    cases += record_onnx.CASES.strip().replace("\n  ", " | ").splitlines()
    lines += [record(case, names) for case in cases + CASES.strip().splitlines()]
    lines += [f"graph {line}" for line in STEPPED_GRAPH.strip().splitlines()]
    lines += [record(case, names) for case in STEPS.strip().splitlines()]
    Path(__file__).with_name("recorded.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
