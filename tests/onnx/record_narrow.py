"""The cases of record.py for MatMulNBits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from record_case import RANDOM, Case, contrib, floats, i32, np, onnx

K, N = 40, 5


def product(bits: int, block_size: int, *optional: Any, **attributes: Any) -> Case:
    blocks = -(-K // block_size)
    codes = RANDOM.integers(0, 256, (N, blocks, block_size * bits // 8), np.uint8)
    inputs = floats(2, 3, K), codes, floats(N * blocks) / 8, *optional
    return contrib("MatMulNBits", *inputs, K=K, N=N, bits=bits, block_size=block_size, **attributes)


def cases() -> Iterator[Case]:
    def packed(count: int) -> Any:
        return RANDOM.integers(0, 256, (N, count), np.uint8)

    yield product(4, 32)
    yield product(4, 16, packed(2), None, floats(N))
    yield product(4, 16, floats(N, 3) + 8)
    # With g_idx, ONNX Runtime ignores packed zero points, against its own definition.
    yield product(4, 16, floats(N, 3) + 8, i32(RANDOM.integers(0, 3, K)))
    yield product(8, 32, packed(2))
    yield product(2, 16, packed(1))

    # Only a constant g_idx can be seen to be an order.
    order = i32(RANDOM.permutation(K) // 16)
    reordered = product(4, 16, None, order)
    reordered.feeds.pop("x4")
    reordered.nodes.insert(0, constant("x4", order))
    yield reordered


def constant(name: str, value: Any) -> Any:
    return onnx.helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(value))
