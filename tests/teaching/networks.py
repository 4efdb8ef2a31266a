"""The networks of bench/gpu as source, over a sparse file of weights that is never read."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from pathlib import Path


class Model:
    """Collects statements, and the weights that they load."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.lines: list[str] = []
        self.shapes: list[tuple[int, ...]] = []

    def input(self, *shape: int, dtype: str = "") -> str:
        name = f"x{len(self.lines)}"
        self.lines.append(f"input {name}: {dtype or self.dtype}{list(shape)}")
        return name

    def let(self, expression: str) -> str:
        name = f"v{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def weight(self, *shape: int) -> str:
        self.shapes.append(shape)
        return f'load("weights.safetensors", "w{len(self.shapes)}")'

    def dense(self, x: str, inputs: int, outputs: int, then: str = "{}") -> str:
        return self.let(
            then.format(f"{x} @ {self.weight(inputs, outputs)} + {self.weight(outputs)}")
        )

    def conv(self, x: str, shape: tuple[int, int, int], stride: int = 1, then: str = "{}") -> str:
        """`shape` is the window's side and the channels in and out, of which 0 is depthwise."""
        side, inputs, outputs = shape
        op = "conv2d" if outputs else "depthwise_conv2d"
        edges = [[0, 0], [side // 2] * 2, [side // 2] * 2, [0, 0]]
        taps = self.weight(side, side, inputs, outputs or 1)
        call = f"{op}({x}, {taps}, strides={stride}, padding={edges})"
        return self.let(then.format(f"{call} + {self.weight(outputs or inputs)}"))

    def save(self, folder: Path, *outputs: str) -> str:
        header, end = {}, 0
        for index, shape in enumerate(self.shapes, 1):
            start, end = end, end + math.prod(shape) * int(self.dtype[1:]) // 8
            header[f"w{index}"] = {
                "dtype": self.dtype.upper(),
                "shape": shape,
                "data_offsets": [start, end],
            }
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        with (folder / "weights.safetensors").open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            file.truncate(8 + len(text) + end)
        (folder / "model.rnl").write_text("\n".join([*self.lines, f"output {', '.join(outputs)}"]))
        return "model.rnl"


RELU, RELU6 = "relu({})", "relu6({})"
POOLED = "max_pool(relu({}), ksize=2, strides=2, padding='VALID')"


def chain(batch: int, m: Model) -> str:
    x = m.input(batch, 16)
    for _ in range(33):
        x = m.dense(x, 16, 16, "tanh({})")
    return x


def mlp(batch: int, m: Model) -> str:
    x = m.dense(m.dense(m.input(batch, 784), 784, 512, RELU), 512, 512, RELU)
    return m.dense(x, 512, 10, "softmax({})")


def cnn(batch: int, m: Model) -> str:
    x = m.conv(m.conv(m.input(batch, 28, 28, 1), (3, 1, 16), then=POOLED), (3, 16, 32), then=POOLED)
    return m.dense(m.dense(f"reshape({x}, [-1, 1568])", 1568, 64, RELU), 64, 10)


def picture(m: Model, batch: int) -> str:
    return m.let(f"transpose({m.input(batch, 3, 224, 224)}, [0, 2, 3, 1])")


def resnet50(batch: int, m: Model) -> str:
    x = m.conv(picture(m, batch), (7, 3, 64), 2, RELU)
    x, channels = m.let(f"max_pool({x}, ksize=3, strides=2, padding='SAME')"), 64
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            shortcut = x if block else m.conv(x, (1, channels, 4 * width), stride)
            x = m.conv(m.conv(x, (1, channels, width), then=RELU), (3, width, width), stride, RELU)
            channels = 4 * width
            x = m.conv(x, (1, width, channels), then=f"relu({{}} + {shortcut})")
    return m.dense(f"reduce_mean({x}, axis=[1, 2])", channels, 1000)


def mobilenet2(batch: int, m: Model) -> str:
    x, channels = m.conv(picture(m, batch), (3, 3, 32), 2, RELU6), 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for outputs, blocks, stride in stages:
        for block in range(blocks):
            wide = channels if outputs == 16 else 6 * channels
            h = x if wide == channels else m.conv(x, (1, channels, wide), then=RELU6)
            h = m.conv(h, (3, wide, 0), 1 if block else stride, RELU6)
            x = m.conv(h, (1, wide, outputs), then=f"{{}} + {x}" if block else "{}")
            channels = outputs
    x = m.conv(x, (1, channels, 1280), then=RELU6)
    return m.dense(f"reduce_mean({x}, axis=[1, 2])", 1280, 1000)


def transformer(m: Model, batch: int, tokens: int, width: int = 768, depth: int = 12) -> str:
    """With one token, it comes after 255 others."""
    x = m.input(batch, tokens, width)
    past = m.input(depth, 2, batch, width // 64, 255, 64) if tokens == 1 else None
    in_heads = f"transpose(reshape({{}}, [{batch}, {tokens}, -1, 64]), [0, 2, 1, 3])"

    def normed(residual: str) -> str:
        return f"layer_norm({{}} + {residual}, {m.weight(width)}, {m.weight(width)})"

    for layer in range(depth):
        q, k, v = (m.dense(x, width, width, in_heads) for _ in range(3))
        if past:
            k, v = (
                f"concat([{past}[{layer}, {i}], {new}], axis=2)" for i, new in enumerate((k, v))
            )
        mixed = f"reshape(transpose(attention({q}, {k}, {v}), [0, 2, 1, 3]), shape({x}))"
        x = m.dense(mixed, width, width, normed(x))
        x = m.dense(m.dense(x, width, 4 * width, "gelu({})"), 4 * width, width, normed(x))
    return m.let(f"{x} @ {m.weight(width, 50257)}") if past else x


def lstm(batch: int, m: Model) -> str:
    x = m.input(100, batch, 128)
    for inputs in 128, 256:
        projected, weights = m.dense(x, inputs, 1024), m.let(m.weight(256, 1024))
        h = c = m.input(batch, 256)
        steps = []
        for step in range(100):
            gates = m.let(f"{h} @ {weights} + {projected}[{step}]")
            i, f, g, o = (f"{gates}[:, {at}:{at + 256}]" for at in range(0, 1024, 256))
            c = m.let(f"sigmoid({f}) * {c} + sigmoid({i}) * tanh({g})")
            h = m.let(f"sigmoid({o}) * tanh({c})")
            steps.append(h)
        x = m.let(f"stack([{', '.join(steps)}])")
    return x


NETWORKS: dict[str, Callable[[int, Model], str]] = {
    "tiny": lambda batch, m: m.dense(m.input(batch, 4), 4, 4, RELU),
    "chain100": chain,
    "mlp": mlp,
    "cnn": cnn,
    "resnet50": resnet50,
    "mobilenet2": mobilenet2,
    "bert": lambda batch, m: transformer(m, batch, 128),
    "decode": lambda batch, m: transformer(m, batch, 1),
    "lstm": lstm,
}
