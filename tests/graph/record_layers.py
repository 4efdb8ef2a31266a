"""Records what PyTorch gives for each layer of graph/library/layers.rnl, for layers_test.c.

    python tests/graph/record_layers.py > tests/graph/layers.txt

Each line is source that binds y, and then y's elements. The inputs and the weights are sine waves,
which the test makes too: wave 0 for x, and wave k for the k-th variable.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F


def wave(number: int, *shape: int) -> Tensor:
    steps = torch.arange(math.prod(shape), dtype=torch.float64)
    return (0.5 * torch.sin(0.37 * steps * steps + number)).reshape(shape)


class Weights:
    """Gives the variables of one case in the order that they are made."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, *shape: int) -> Tensor:
        self.count += 1
        return wave(self.count, *shape)


def dense(w: Weights, x: Tensor, units: int) -> Tensor:
    return F.linear(x, w(x.shape[-1], units).T, w(units))


def conv(w: Weights, x: Tensor, size: list[int], groups: int = 1, **options: int) -> Tensor:
    op = [F.conv1d, F.conv2d, F.conv3d][len(size) - 1]
    kernel = w(*size, x.shape[-1] // groups, 2).movedim((-1, -2), (0, 1))
    return op(x.movedim(-1, 1), kernel, w(2), groups=groups, **options).movedim(1, -1)


def batch_norm(w: Weights, x: Tensor, training: bool) -> Tensor:
    gain, bias, mean, variance = w(4), w(4), w(4), w(4)
    return F.batch_norm(x.mT, mean, variance, gain, bias, training, eps=0.75).mT


def recurrent(w: Weights, x: Tensor, is_lstm: bool, lengths: list[int], start: bool) -> Tensor:
    layer = (torch.nn.LSTM if is_lstm else torch.nn.GRU)(4, 2, batch_first=True).double()
    width = 8 if is_lstm else 6
    weights = {"weight_ih_l0": w(4, width).T, "weight_hh_l0": w(2, width).T, "bias_ih_l0": w(width)}
    layer.load_state_dict(weights | {"bias_hh_l0": torch.zeros(width) if is_lstm else w(width)})
    packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
    h, c = x[None, :, 0, :2], x[None, :, 0, 2:]
    outputs, last = layer(packed, ((h, c) if is_lstm else h) if start else None)
    padded, _ = torch.nn.utils.rnn.pad_packed_sequence(outputs, True, total_length=3)
    return torch.cat([padded, (torch.cat(last) if is_lstm else last).transpose(0, 1)], 1)


def rotated(x: Tensor, base: float) -> Tensor:
    pairs = x.shape[-1] // 2
    angles = torch.arange(x.shape[-2])[:, None] * base ** (-torch.arange(pairs).double() / pairs)
    turned = torch.complex(*x.chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([turned.real, turned.imag], -1)


def grouped_attention(w: Weights, x: Tensor) -> Tensor:
    q, k, v = (dense(w, x, 4 * n).unflatten(-1, (n, 4)).transpose(1, 2) for n in (2, 1, 1))
    mixed = F.scaled_dot_product_attention(rotated(q, 50), rotated(k, 50), v, enable_gqa=True)
    return dense(w, mixed.transpose(1, 2).flatten(2), 8)


def encoder_layer(w: Weights, x: Tensor) -> Tensor:
    layer = torch.nn.TransformerEncoderLayer(
        4, 2, 16, dropout=0, activation="gelu", batch_first=True, norm_first=True
    ).double()
    state = {"norm1.weight": w(4), "norm1.bias": w(4)}
    kernels, biases = zip(*[(w(4, 4).T, w(4)) for _ in range(3)], strict=True)
    state["self_attn.in_proj_weight"] = torch.cat(kernels)
    state["self_attn.in_proj_bias"] = torch.cat(biases)
    for name, shape in [
        ("self_attn.out_proj", (4, 4)),
        ("norm2", (4,)),
        ("linear1", (4, 16)),
        ("linear2", (16, 4)),
    ]:
        state |= {f"{name}.weight": w(*shape).t(), f"{name}.bias": w(shape[-1])}
    layer.load_state_dict(state)
    return layer(x, src_mask=torch.ones(3, 3).triu(1).bool())


X = wave(0, 2, 3, 4)
LAST_H = "y = concat([o, h[:, newaxis]], 1)"
LAST_BOTH = "y = concat([o, stack([h, c], 1)], 1)"
CASES: dict[str, Callable[[Weights], Tensor]] = {
    "y = dense(x, 2, tanh, dtype=T)": lambda w: dense(w, X, 2).tanh(),
    "y = dense(x, 1, use_bias=false, dtype=T)": lambda w: X @ w(4, 1),
    "y = embedding([2, 0], 3, 2, dtype=T)": lambda w: F.embedding(torch.tensor([2, 0]), w(3, 2)),
    "y = conv(x, 2, groups=2, dtype=T)": lambda w: conv(w, X, [3], 2, padding=1),
    "y = conv(x[..., newaxis], 2, [1, 2], 2, 'VALID', relu, dtype=T)": lambda w: conv(
        w, X[..., None], [1, 2], stride=2
    ).relu(),
    "y = conv(x[newaxis, ..., newaxis], 2, 2, padding='VALID', dtype=T)": lambda w: conv(
        w, X[None, ..., None], [2, 2, 2]
    ),
    "y = layer_normalized(x, dtype=T)": lambda w: F.layer_norm(X, [4], w(4), w(4)),
    "y = rms_normalized(x, dtype=T)": lambda w: F.rms_norm(X, [4], w(4), 1e-5),
    "y = batch_normalized(x, true, epsilon=0.75, dtype=T)": lambda w: batch_norm(w, X, True),
    "y = batch_normalized(x, false, epsilon=0.75, dtype=T)": lambda w: batch_norm(w, X, False),
    "y = group_normalized(x, 2, dtype=T)": lambda w: F.group_norm(X.mT, 2, w(4), w(4)).mT,
    f"o, h, c = lstm(x, 2, dtype=T); {LAST_BOTH}": lambda w: recurrent(w, X, True, [3, 3], False),
    f"o, h, c = lstm(x, 2, [1, 3], x[:, 0, :2], x[:, 0, 2:], T); {LAST_BOTH}": lambda w: recurrent(
        w, X, True, [1, 3], True
    ),
    f"o, h = gru(x, 2, dtype=T); {LAST_H}": lambda w: recurrent(w, X, False, [3, 3], False),
    f"o, h = gru(x, 2, [2, 1], x[:, 0, :2], T); {LAST_H}": lambda w: recurrent(
        w, X, False, [2, 1], True
    ),
    "y = multi_head_attention(concat([x, x * x], 2), 2, rotary_base=50, key_heads=1, dtype=T)": (
        lambda w: grouped_attention(w, torch.cat([X, X * X], 2))
    ),
    "y = x; for i in range(2) { y = transformer_block(y, 2, causal=true, dtype=T) }": (
        lambda w: encoder_layer(w, encoder_layer(w, X))
    ),
}

for source, compute in CASES.items():
    print(source, "=>", *(f"{number:.11g}" for number in compute(Weights()).flatten().tolist()))
