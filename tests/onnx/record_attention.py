"""The cases of record.py for ONNX Runtime's attention and position embeddings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from record_case import Case, contrib, floats, i32, i64, np, program


def grouped(tokens: int, room: int | None, ends: list[int], *more: Any, **keywords: Any) -> Case:
    """Four heads of 16 features share two. `room` is the length of the past."""
    batch = len(ends)
    operands = [floats(batch, tokens, width) for width in (64, 32, 32)]
    if keywords.pop("packed", False):
        operands = [np.concatenate(operands, 2), None, None]
    past = [None if room is None else floats(batch, 2, room, 16) for _ in "kv"]
    lengths = i32(ends) - 1, i32(max(ends))
    keywords = {"outputs": "y keys values", "num_heads": 4, "kv_num_heads": 2, **keywords}
    return contrib("GroupQueryAttention", *operands, *past, *lengths, *more, **keywords)


def grouped_cases() -> Iterator[Case]:
    tables = floats(8, 8), floats(8, 8)
    unrotated = None, None, None
    yield grouped(3, None, [3])
    yield grouped(3, 0, [3, 3], *tables, do_rotary=1, scale=0.3)
    yield grouped(1, 3, [4, 2], *tables, do_rotary=1, rotary_interleaved=1, packed=True)
    yield grouped(2, 2, [4], *tables, i64([[6, 1]]), do_rotary=1)
    yield grouped(2, 4, [2], *tables, i64([[3, 4]]), do_rotary=1)
    yield grouped(1, 5, [2, 3], local_window_size=2)
    yield grouped(4, 0, [4], local_window_size=2, softcap=1.5)
    yield grouped(2, 1, [3], *unrotated, floats(1, 4, 2, 3), softcap=2.0)
    yield grouped(2, 1, [3], *unrotated, floats(1, 1, 2, 3), floats(4))
    yield grouped(2, 0, [2], smooth_softmax=1)
    yield grouped(1, 2, [3], outputs="y keys values scores", qk_output=1)
    yield grouped(2, 1, [3], outputs="y keys values scores", qk_output=2)
    yield grouped(3, 0, [3], causal=0)
    sliding: dict[str, Any] = {"local_window_size": 2, "sliding_window_cache": 1, "do_rotary": 1}
    yield grouped(1, 4, [7, 4], *tables, **sliding)
    yield grouped(5, 2, [5], *tables, **sliding)
    yield grouped(3, 2, [6], *tables, **sliding)
    # Its CPU kernel takes no gains, so they are applied beforehand.
    normed, gains = grouped(2, 1, [3], *tables, do_rotary=1), floats(2, 16)
    fed = dict(normed.feeds)
    for name, gain in zip(("x0", "x1"), gains, strict=True):
        heads = fed[name].reshape(-1, 16)
        heads = heads / np.sqrt((heads * heads).mean(1, keepdims=True) + 1e-6) * gain
        normed.feeds[name] = heads.reshape(fed[name].shape)
    inputs = *fed.values(), *[None] * 5, *gains
    heads_of: dict[str, Any] = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    yield contrib("GroupQueryAttention", *inputs, defined=[normed.results()["y"]], **heads_of)
    # What it gives for padding is unspecified, so the second query is cut off.
    padded = grouped(
        2, 4, [3, 1], *tables, *[None] * 7, i32([1, 1]), do_rotary=1, outputs="all k v"
    )
    padded.nodes += program(
        "", "zero = Constant<value_int = 0>() y = Gather<axis = 1>(all, zero)"
    ).nodes
    padded.outputs = ["y"]
    yield padded


def rotary_cases() -> Iterator[Case]:
    tables, places = (floats(6, 2), floats(6, 2)), i64([[0, 1, 2], [5, 3, 3]])
    op = "RotaryEmbedding"
    yield contrib(op, floats(2, 3, 8), places, *tables)
    yield contrib(op, floats(2, 2, 3, 4), i64([2]), *tables, interleaved=1)
    yield contrib(op, floats(2, 3, 12), i64([1]), *tables, num_heads=2, rotary_embedding_dim=4)
    yield contrib(op, floats(2, 2, 3, 6), places, *tables, num_heads=2, rotary_embedding_dim=4)

    several = floats(1, 2, 24), i64([[[0, 1]], [[5, 3]], [[2, 4]]]), floats(6, 6), floats(6, 6)
    yield contrib("MRotaryEmbedding", *several, num_heads=2, mrope_section=[1, 2, 3], scale=0.5)
    yield contrib(
        "MRotaryEmbedding", *several, num_heads=2, mrope_section=[3, 2, 1], mrope_layout=1
    )

    angles, (q, q_turned, k, k_turned) = floats(1, 3, 4), floats(4, 1, 2, 3, 4)
    cos, sin = np.cos(angles), np.sin(angles)
    defined = [q * cos + q_turned * sin, k * cos + k_turned * sin]
    operands = angles, q, q_turned, k, k_turned
    yield contrib("GemmaRotaryEmbedding", *operands, outputs="q k", defined=defined)


def projecting_cases() -> Iterator[Case]:
    def case(*more: Any, **keywords: Any) -> Case:
        width = sum(keywords.get("qkv_hidden_sizes", [12]))
        operands = floats(2, 3, 5), floats(5, width), floats(width)
        return contrib("Attention", *operands, *more, num_heads=2, **keywords)

    yield case(scale=0.2, qkv_hidden_sizes=[4, 4, 6])
    yield case(i32([3, 1]))
    yield case(i32([3, 2, 1, 0]), mask_filter_value=-2.0)
    yield case(i32([[1, 0, 1], [0, 0, 0]]), None, floats(1, 2, 3, 3))
    yield case(i32(floats(2, 3, 3) > 0), mask_filter_value=-3.0)
    yield case(unidirectional=1, outputs="y present")
    mask = i32([[0, 1, 1, 1, 1], [1, 1, 1, 0, 1]])
    yield case(mask, floats(2, 2, 2, 2, 2), unidirectional=1, outputs="y present")


def multi_head_cases() -> Iterator[Case]:
    def case(*inputs: Any, **keywords: Any) -> Case:
        return contrib("MultiHeadAttention", *inputs, num_heads=2, **keywords)

    q, k, v = floats(3, 2, 3, 4)
    past = floats(2, 2, 2, 2, 2)
    yield case(q, floats(2, 5, 4), floats(2, 5, 6), floats(14), i32([5, 2]), scale=0.4)
    yield case(q, k, v, None, i32([[1, 1, 0], [0, 1, 1]]), floats(2, 1, 3, 3))
    yield case(q, k, v, floats(12), None, None, *past, unidirectional=1, outputs="y keys values")
    yield case(q, *floats(2, 2, 2, 5, 2), floats(12))
    scored = case(q, k, v, None, None, floats(1, 2, 3, 3), outputs="y keys values scores")
    scored.float_outputs = ["scores"]
    yield scored

    # Only its GPU kernels take packed operands.
    defined = list(case(q, k, v).results().values())
    packed = np.stack([x.reshape(2, 3, 2, 2) for x in (q, k, v)], 3)
    yield case(packed, defined=defined)
    yield case(q, packed[:, :, :, 1:], defined=defined)


def relative_bias_cases() -> Iterator[Case]:
    """The buckets are those of T5's own code, for keys from 9 behind a query to 9 ahead of it."""
    by_head = floats(2, 8)
    ahead = np.arange(10) - np.arange(10)[:, None]
    one_way = [6, 6, 5, 5, 4, 4, 3, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    two_ways = [3, 3, 3, 3, 2, 2, 2, 2, 1, 0, 5, 6, 6, 6, 6, 7, 7, 7, 7]
    for ways, buckets in enumerate((one_way, two_ways)):
        defined = [by_head[None, :, i64(buckets)[ahead + 9]]]
        inputs = by_head.reshape(8, 2), i64(10), i64(10)
        yield contrib(
            "RelativePositionBias", *inputs, max_distance=15, is_bidirectional=ways, defined=defined
        )


def linear_cases() -> Iterator[Case]:
    state, gates = floats(1, 2, 3, 2), (-abs(floats(1, 3, 2)), abs(floats(1, 3, 2)))
    for heads, key_heads in ((4, 2), (1, 1)):
        inputs = floats(1, 3, 3 * heads), floats(1, 3, 3 * key_heads), floats(1, 3, 4), state
        yield contrib(
            "LinearAttention", *inputs, *gates, q_num_heads=heads, kv_num_heads=2, outputs="y state"
        )
    a, b = floats(2, 1, 3, 4)
    yield contrib("LinearAttentionGate", a, *floats(2, 4), b, outputs="decay beta")
    yield contrib("GatedRMSNorm", a, floats(2), b)
    yield contrib("GatedAdd", a, b, floats(1, 3, 1))
    weights = floats(3, 1, 3), floats(3), floats(1, 3, 2)
    yield contrib("CausalConvWithState", a, *weights, activation="silu", outputs="y state")


def cases() -> Iterator[Case]:
    yield from grouped_cases()
    yield from rotary_cases()
    yield from linear_cases()
    yield from projecting_cases()
    yield from multi_head_cases()
    yield from relative_bias_cases()
