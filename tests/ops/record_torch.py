#!/usr/bin/env python3
"""Rewrites recorded_torch.txt with what PyTorch gives for the composite ops and their gradients.

As in record.py, both sides evaluate the same text. PyTorch computes in f64, and its result is then
rounded. Needs `pip install torch`; the tests need only the file that it writes.
"""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")

DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}

# name: (dtype, shape). Floats are multiples of 1/16, exact in every dtype.
INPUTS = {
    "q": ("f32", [2, 4, 3, 2]),
    "k": ("f32", [2, 2, 5, 2]),
    "v": ("f32", [2, 2, 5, 3]),
    "s": ("f32", [1, 3, 2]),
    "wide": ("f32", [1, 3, 70]),
    "keep": ("bool", [3, 5]),
    "padding": ("bool", [2, 1, 1, 5]),
    "bias": ("f32", [4, 3, 5]),
    "dy": ("f32", [2, 4, 3, 3]),
    "d": ("f64", [2, 3, 2]),
    "h": ("f16", [2, 3, 4]),
    "g": ("bf16", [2, 3, 4]),
    "gain": ("f32", [3]),
}

# Each line is the dtype of the result, and an expression.
CASES = """
f32 attention(q, q, q)
f32 attention(q, k, v)
f32 attention(q, k, v, scale=0.25)
f32 attention(q, k, v, causal=true)
f32 attention(q, k, v, keep)
f32 attention(q, k, v, padding)
f32 attention(q, k, v, padding, causal=true)
f32 attention(q, k, v, keep[:, :1])
f32 attention(q, k, v, bias)
f32 attention(q, k, v, bias, 2.0, true)
f32 attention(q, k, v, where(keep, bias, -inf))
f32 attention(q[:, :, :1], k, v, causal=true)
f32 attention(q, k[:, :, :2], v[:, :, :2], causal=true)
f32 attention(q, s, s)
f32 attention(q[0], k, v)
f32 attention(q[0], k[0], v, padding)
f32 attention(s, s, wide)
f64 attention(d, d, d, causal=true)
f16 attention(h, h[:1], h[1:], causal=true)
f16 attention(h * 256, h * 256, h, scale=2**-16)
f16 attention(h, h, h, bias[0, :, :3])
f16 attention(h, h, h, h[:, :, :3])
bf16 attention(g * 4, g, g, keep[:, :3])
f32 gradients(attention(q, k, v, causal=true), q, dy)
f32 gradients(attention(q, k, v, keep), q, dy)
f32 gradients(attention(q, k, v, keep), k, dy)
f32 gradients(attention(q, k, v, keep), v, dy)
f32 gradients(attention(q, k, v, where(keep, bias, -inf)), bias, dy)
f32 gradients(attention(q, k[:, :, :2], v[:, :, :2], causal=true), k, dy)
f32 rms_norm(v)
f32 rms_norm(v, gain, epsilon=0.5)
f32 rms_norm(q, axis=[2, 3])
f32 rms_norm(q, gain, axis=2)
f32 rms_norm(q, axis=[0, 2])
f64 rms_norm(d)
f16 rms_norm(h * 4096)
bf16 rms_norm(g, g[0, 0])
f32 gradients(rms_norm(dy, gain), dy, dy * dy)
f32 gradients(rms_norm(dy, gain), gain, dy)
"""


def attention(
    query: Any, key: Any, value: Any, mask: Any = None, scale: Any = None, causal: bool = False
) -> Any:
    """PyTorch's is_causal lines up the first query with the first key, so a mask stands for it."""
    if causal:
        queries, keys = query.shape[-2], key.shape[-2]
        seen = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)
        if mask is None or mask.dtype == torch.bool:
            mask = seen if mask is None else mask & seen
        else:
            mask = torch.where(seen, mask, -torch.inf)
    batch = torch.broadcast_shapes(*(x.shape[:-3] for x in (query, key, value)))
    operands = [x.expand(*batch, *x.shape[-3:]) for x in (query, key, value)]
    return torch.nn.functional.scaled_dot_product_attention(
        *operands, mask, scale=scale, enable_gqa=True
    )


def rms_norm(x: Any, gain: Any = None, axis: Any = -1, epsilon: float = 1e-5) -> Any:
    axes = axis if isinstance(axis, list) else [axis]
    last = list(range(-len(axes), 0))
    moved = x.movedim(axes, last)
    normalised = torch.nn.functional.rms_norm(moved, moved.shape[last[0] :], gain, epsilon)
    return normalised.movedim(last, axes)


def gradients(y: Any, x: Any, dy: Any) -> Any:
    return torch.autograd.grad(y, x, dy)[0]


def make_input(dtype: str, shape: list[int]) -> Any:
    numbers = torch.randint(-24, 25, shape).double() / 16
    return numbers > -0.5 if dtype == "bool" else numbers.requires_grad_()


def describe(dtype: str, tensor: Any) -> str:
    rounded = tensor.detach().to(DTYPES.get(dtype, torch.bool)).double()
    digits = ".15g" if dtype == "f64" else ".8g"
    numbers = (format(x, digits) for x in rounded.flatten().tolist())
    return " ".join([f"{dtype}{list(tensor.shape)}", *numbers])


def main() -> None:
    torch.manual_seed(1)
    names = {name: make_input(*description) for name, description in INPUTS.items()}
    names["keep"][1] = False  # a query that sees no key
    lines = [f"# Written by record_torch.py, from PyTorch {torch.__version__}."]
    lines += [f"input {name}: {describe(INPUTS[name][0], names[name])}" for name in INPUTS]
    names.update(attention=attention, rms_norm=rms_norm, gradients=gradients)
    names.update(where=torch.where, inf=torch.inf, true=True)
    for case in CASES.strip().splitlines():
        dtype, _, text = case.partition(" ")
        lines.append(f"{text} => {describe(dtype, eval(text, names))}")
    Path(__file__).with_name("recorded_torch.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
