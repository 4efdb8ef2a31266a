"""What race.py times: each case in runnel and in PyTorch, and the ratio that it aims for.

A target is PyTorch's time over that of a prototype of runnel's design, which was put together by
hand and timed on an H100. It is not a measurement of runnel.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Callable

import torch
from torch.nn import functional

from export import obtain
from networks import NETWORKS, clothing_classifier

Tensors = dict[str, Any]
EAGER, GRAPHED, COMPILED = "eager", "graphed", "compiled"
DTYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16}
NAMES = {torch.float32: "f32", torch.float16: "f16", torch.int32: "i32", torch.int64: "i64"}


@dataclass(frozen=True)
class Case:
    """`function` makes PyTorch's side for a dtype and a device, and `model` runnel's, given the
    feeds and a folder for files. The target is against the fastest of the `peers`."""

    name: str
    mode: str
    feeds: Callable[[str], Tensors]
    function: Callable[[Any, str], Any]
    model: Callable[[Tensors, Path], Path | str]
    target: float | None = None
    peers: tuple[str, ...] = (EAGER,)
    trains: bool = False


# ---- Networks ----

ALL, UNCOMPILED = (EAGER, GRAPHED, COMPILED), (EAGER, GRAPHED)
# The most telling come first, since time may run out. The prototype was not always timed beside
# torch.compile.
NETWORK_TARGETS = [
    ("resnet50", 1, "f16", 1.28, ALL),
    ("bert", 1, "f16", 1.07, ALL),
    ("decode", 1, "f16", 1.77, ALL),
    ("mobilenet2", 1, "f32", 1.90, ALL),
    ("lstm", 1, "f32", 1.20, UNCOMPILED),
    ("resnet50", 1, "f32", 2.81, ALL),
    ("bert", 1, "f32", 1.24, ALL),
    ("decode", 1, "f32", 2.78, UNCOMPILED),
    ("resnet50", 32, "f16", 1.24, ALL),
    ("bert", 32, "f16", 0.98, ALL),
    ("mobilenet2", 32, "f16", 1.27, ALL),
    ("resnet50", 32, "f32", 1.41, ALL),
    ("bert", 32, "f32", 0.97, ALL),
    ("mobilenet2", 32, "f32", 2.19, UNCOMPILED),
    ("lstm", 64, "f32", 0.62, UNCOMPILED),
    ("tiny", 1, "f32", 0.91, ALL),
    ("chain100", 1, "f32", 3.13, ALL),
    ("mlp", 1, "f32", 1.48, ALL),
    ("mlp", 256, "f32", 1.27, ALL),
    ("cnn", 1, "f32", 1.43, ALL),
    ("cnn", 256, "f32", 1.76, ALL),
    ("resnet50", 1, "tf32", 1.37, UNCOMPILED),
    ("resnet50", 32, "tf32", 2.04, UNCOMPILED),
    ("bert", 1, "tf32", 1.51, UNCOMPILED),
    ("bert", 32, "tf32", 1.11, UNCOMPILED),
]
REHEARSED_NETWORKS = [("tiny", 1, "tf32"), ("mlp", 5, "f16"), ("cnn", 1, "f32")]


def network(
    name: str, batch: int, mode: str, target: float | None = None, peers: tuple[str, ...] = ALL
) -> Case:
    definition, dtype = NETWORKS[name], DTYPES[mode]
    return Case(
        f"{name} at batch {batch} in {mode}",
        mode,
        lambda device: {n: x.to(device) for n, x in definition.feeds(batch, dtype).items()},
        lambda wanted, device: definition.module(dtype).to(device, wanted),
        lambda _, folder: obtain(f"{name}-{NAMES[dtype]}", folder),
        target,
        peers,
    )


def training_step(batch: int) -> Case:
    def feeds(device: str) -> Tensors:
        images = torch.randint(256, (batch, 28, 28), dtype=torch.uint8, device=device)
        return {"images": images, "labels": (images[:, 0, 0] % 10).int()}

    def function(_: Any, device: str) -> Any:
        model = clothing_classifier().to(device)
        adam = torch.optim.Adam(model.parameters(), fused=True, capturable=device == "cuda")

        def step(images: Any, labels: Any) -> None:
            adam.zero_grad()
            with torch.enable_grad():
                functional.cross_entropy(model(images[:, None] / 255), labels.long()).backward()
            adam.step()

        return step

    source = Path(__file__).with_name("train.rnl")
    name = f"training step of the cnn at batch {batch}"
    return Case(name, "f32", feeds, function, lambda *_: source, peers=UNCOMPILED, trains=True)


# ---- Single ops ----


@dataclass(frozen=True)
class Integers:
    """An input of whole numbers from 0 to below `end`. Any other is a shape of normal floats."""

    shape: tuple[int, ...]
    end: int
    dtype: Any = torch.int64


def op(
    name: str,
    formula: str,
    function: Any,
    *inputs: tuple[int, ...] | Integers,
    mode: str = "f32",
    target: float | None = None,
) -> Case:
    """The formula calls its inputs x, z and w."""

    def feed(kind: tuple[int, ...] | Integers, device: str) -> Any:
        if isinstance(kind, Integers):
            return torch.randint(kind.end, kind.shape, dtype=kind.dtype, device=device)
        return torch.randn(kind, device=device).to(DTYPES[mode])

    def source(feeds: Tensors, _: Path) -> str:
        lines = [f"input {n}: {NAMES[x.dtype]}{list(x.shape)}" for n, x in feeds.items()]
        results = "y, positions" if formula.startswith("top_k") else "y"
        return "\n".join([*lines, f"{results} = {formula}", "output y"])

    def feeds(device: str) -> Tensors:
        return {n: feed(kind, device) for n, kind in zip("xzw", inputs)}

    has_floats = any(isinstance(kind, tuple) for kind in inputs)
    return Case(
        f"{name} in {mode}" if has_floats else name,
        mode,
        feeds,
        lambda *_: function,
        source,
        target,
    )


def on_nhwc(function: Any) -> Any:
    """PyTorch sees the same memory as channels-last images."""
    return lambda x, *rest: function(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)


def filter_gradient(x: Any, z: Any, w: Any) -> Any:
    images, dy = x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2)
    shape = z.permute(3, 2, 0, 1).shape
    return torch.nn.grad.conv2d_weight(images, shape, dy, padding=1).permute(2, 3, 1, 0)


def prototyped_ops(n: int, batch: int, side: int) -> list[Case]:
    """Their targets are against eager PyTorch."""
    square, rows, images = (n, n), (8 * n, 768), (batch, side, side, 128)
    heads = [(batch // 2, 12, side * 16 // 7, 64)] * 3
    softmax = partial(op, "softmax of 128", "softmax(x)", partial(torch.softmax, dim=-1))
    norm = partial(
        op,
        "layer norm of 768",
        "layer_norm(x, z, w)",
        lambda x, z, w: functional.layer_norm(x, (768,), z, w),
        *(rows, (768,), (768,)),
    )
    attention = partial(
        op, "attention", "attention(x, z, w)", functional.scaled_dot_product_attention, *heads
    )
    return [
        op(
            "bias and relu",
            "relu(x + z)",
            lambda x, z: torch.relu(x + z),
            square,
            (n,),
            mode="f16",
            target=2.85,
        ),
        op(
            "five elementwise ops",
            "sigmoid(x) * tanh(z) + relu(x) * z",
            NETWORKS["elementwise"].make(),
            *(square, square),
            mode="f16",
            target=4.78,
        ),
        softmax((n * n // 128, 128), mode="f16", target=1.30),
        norm(target=1.38),
        norm(mode="f16", target=1.90),
        op(
            "depthwise 3 x 3",
            "depthwise_conv2d(x, z, strides=1, padding='SAME')",
            on_nhwc(
                lambda x, z: functional.conv2d(x, z.permute(2, 3, 0, 1), padding=1, groups=128)
            ),
            *(images, (3, 3, 128, 1)),
            target=1.05,
        ),
        op(
            "max pool 2 x 2",
            "max_pool(x, ksize=2, strides=2, padding='VALID')",
            on_nhwc(partial(functional.max_pool2d, kernel_size=2)),
            images,
            target=2.23,
        ),
        attention(target=0.88),
        attention(mode="f16", target=0.75),
        op(
            "filter gradient",
            "gradients(conv2d(x, z, strides=1, padding='SAME'), z, w)",
            filter_gradient,
            *((batch * 25 // 16, 14, 14, 16), (3, 3, 16, 32), (batch * 25 // 16, 14, 14, 32)),
            target=0.89,
        ),
    ]


def pool_gradient(x: Any, z: Any) -> Any:
    x = x.detach().requires_grad_()
    with torch.enable_grad():
        return torch.autograd.grad(on_nhwc(functional.max_pool2d)(x, 2), x, z)[0]


def other_ops(n: int, batch: int, side: int) -> list[Case]:
    """No prototype of these was timed, so they have no target."""
    square, images = (n, n), (batch, side, side, 128)
    segment_sum = (
        f"unsorted_segment_sum(x, z, {n})",
        lambda x, z: x.new_zeros(n, *x.shape[1:]).index_add_(0, z, x),
    )
    small_integers = Integers((n // 4, n // 4), 10, torch.int32)
    return [
        op("segment sum of scalars", *segment_sum, (128 * n,), Integers((128 * n,), n)),
        op("segment sum of rows", *segment_sum, (8 * n, 768), Integers((8 * n,), n)),
        op("sort", f"top_k(x, {512 * n})", lambda x: x.sort(descending=True)[0], (512 * n,)),
        op("top 10 of rows", "top_k(x, 10)", lambda x: x.topk(10)[0], square),
        op("long cumsum", "cumsum(x)", partial(torch.cumsum, dim=0), (n * n,)),
        op("mean", "reduce_mean(abs(x))", lambda x: x.abs().mean(), square, mode="f16"),
        # PyTorch has no product of integers on a GPU.
        op(
            "integer product",
            "x @ z",
            lambda x, z: (x.double() @ z.double()).int(),
            small_integers,
            small_integers,
        ),
        op(
            "resize",
            f"resize(x, [{2 * side}, {2 * side}], method='bilinear')",
            on_nhwc(partial(functional.interpolate, size=2 * side, mode="bilinear")),
            images,
        ),
        op(
            "max pool's gradient",
            "gradients(max_pool(x, ksize=2, strides=2, padding='VALID'), x, z)",
            pool_gradient,
            *(images, (batch, side // 2, side // 2, 128)),
        ),
    ]


def all_cases(rehearsal: bool) -> list[Case]:
    """A rehearsal has sizes that the CUDA doubles can run."""
    if rehearsal:
        networks = [network(*row) for row in REHEARSED_NETWORKS]
        return [*networks, training_step(2), *prototyped_ops(16, 2, 6), *other_ops(16, 2, 6)]
    networks = [network(*row) for row in NETWORK_TARGETS]
    return [*networks, training_step(100), *prototyped_ops(8192, 64, 56), *other_ops(8192, 64, 56)]
