"""The networks that are timed, each described once for all formats, with seeded weights."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from formats.net import Array, Net
from formats.safetensors import read_weights

Random = np.random.Generator
FASHION_WEIGHTS = Path(__file__).resolve().parent.parent / "examples/fashion/weights.safetensors"


def normal(random: Random, *shape: int) -> Array:
    return random.standard_normal(shape, dtype=np.float32)


def layer(random: Random, *shape: int, gain: float = 2) -> tuple[Array, Array]:
    """A kernel and a bias that keep the size of what passes through, so that nothing dies out."""
    kernel = normal(random, *shape) * np.float32(math.sqrt(gain / math.prod(shape[:-1])))
    return kernel, normal(random, shape[-1]) * np.float32(0.1)


def tiny(net: Net, random: Random) -> str:
    x = net.input("x", normal(random, 1, 4))
    return net.apply("relu", net.dense(x, normal(random, 4, 4), normal(random, 4)))


def chain(nodes: int, net: Net, random: Random) -> str:
    x = net.input("x", normal(random, 1, 16))
    for _ in range(nodes // 3):
        x = net.apply("tanh", net.dense(x, *layer(random, 16, 16, gain=1)))
    return x


def matmul(size: int, net: Net, random: Random) -> str:
    return net.apply("matmul", *(net.input(name, normal(random, size, size)) for name in "ab"))


def elementwise(net: Net, random: Random) -> str:
    a, b = (net.input(name, normal(random, 2048, 2048)) for name in "ab")
    gated = net.apply("multiply", net.apply("sigmoid", a), net.apply("tanh", b))
    return net.apply("add", gated, net.apply("multiply", net.apply("relu", a), b))


def mlp(batch: int, net: Net, random: Random) -> str:
    x = net.input("x", normal(random, batch, 784))
    for width in (784, 512):
        x = net.apply("relu", net.dense(x, *layer(random, width, 512)))
    return net.apply("softmax", net.dense(x, *layer(random, 512, 10)))


def fashion_cnn(batch: int, net: Net, random: Random) -> str:
    weights = read_weights(FASHION_WEIGHTS)

    def trained(name: str) -> tuple[Array, Array]:
        return weights[f"{name}/kernel"], weights[f"{name}/bias"]

    images = net.input("images", random.integers(0, 256, (batch, 28, 28), dtype=np.uint8))
    x = net.apply("divide", net.to_float(images), net.scalar(255))
    x = net.reshape(x, [batch, 28, 28, 1])
    for name in ("conv1", "conv2"):
        x = net.max_pool(net.apply("relu", net.conv(x, *trained(name))), 2, 2)
    x = net.apply("relu", net.dense(net.reshape(x, [batch, 1568]), *trained("dense1")))
    return net.dense(x, *trained("dense2"))


def resnet50(net: Net, random: Random) -> str:
    """Version 1.5, which strides in the 3 by 3 convolutions, with its batch norms folded."""
    x = net.image("image", normal(random, 1, 224, 224, 3))
    x = net.max_pool(net.apply("relu", net.conv(x, *layer(random, 7, 7, 3, 64), 2)), 3, 2)
    channels = 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = net.apply("relu", net.conv(x, *layer(random, 1, 1, channels, width)))
            y = net.apply("relu", net.conv(y, *layer(random, 3, 3, width, width), stride))
            y = net.conv(y, *layer(random, 1, 1, width, 4 * width, gain=0.2))
            if block == 0:
                x = net.conv(x, *layer(random, 1, 1, channels, 4 * width, gain=1), stride)
            x, channels = net.apply("relu", net.apply("add", y, x)), 4 * width
    return net.dense(net.image_mean(x), *layer(random, channels, 1000))


def mobilenet2(net: Net, random: Random) -> str:
    x = net.image("image", normal(random, 1, 224, 224, 3))
    x = net.apply("relu6", net.conv(x, *layer(random, 3, 3, 3, 32), 2))
    channels = 32
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for width, blocks, first_stride in stages:
        for block in range(blocks):
            y, wide = x, channels
            if width > 16:
                wide *= 6
                y = net.apply("relu6", net.conv(y, *layer(random, 1, 1, channels, wide)))
            kernel, bias = layer(random, 3, 3, wide)
            y = net.depthwise(y, kernel[..., None], bias, 1 if block else first_stride)
            y = net.conv(net.apply("relu6", y), *layer(random, 1, 1, wide, width, gain=1))
            x, channels = net.apply("add", y, x) if block else y, width
    x = net.apply("relu6", net.conv(x, *layer(random, 1, 1, channels, 1280)))
    return net.dense(net.image_mean(x), *layer(random, 1280, 1000))


def encoder(net: Net, random: Random) -> str:
    tokens, width, heads = 128, 384, 12

    def project(x: str, inputs: int = width, outputs: int = width) -> str:
        return net.dense(x, *layer(random, inputs, outputs, gain=1))

    def split_heads(x: str, order: list[int]) -> str:
        return net.transpose(net.reshape(project(x), [1, tokens, heads, width // heads]), order)

    def add_and_norm(x: str, y: str) -> str:
        scale, offset = normal(random, 2, width) * np.float32(0.1)
        return net.layer_norm(net.apply("add", x, y), scale + 1, offset)

    x = net.input("x", normal(random, tokens, width))
    for _ in range(6):
        scores = net.apply("matmul", split_heads(x, [0, 2, 1, 3]), split_heads(x, [0, 2, 3, 1]))
        scores = net.apply("multiply", scores, net.scalar((width / heads) ** -0.5))
        mixed = net.apply("matmul", net.apply("softmax", scores), split_heads(x, [0, 2, 1, 3]))
        merged = net.reshape(net.transpose(mixed, [0, 2, 1, 3]), [tokens, width])
        x = add_and_norm(x, project(merged))
        hidden = net.apply("gelu", project(x, outputs=4 * width))
        x = add_and_norm(x, project(hidden, inputs=4 * width))
    return x
