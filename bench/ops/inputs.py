"""The seeded tensors that the cases of cases.txt refer to by name, in a small and a large size."""

from __future__ import annotations

import functools
import zlib
from typing import Any, Callable

import numpy as np

Array = Any
Shape = Callable[[int, int, int], "tuple[int, ...]"]
Maker = Callable[[Any, "tuple[int, ...]"], Array]

# N is the side of a matrix, S that of an image, and C its channels.
SIZES = {"small": {"N": 32, "S": 8, "C": 8}, "large": {"N": 1024, "S": 64, "C": 64}}

# NumPy has no bf16, so such a tensor is held as its bits.
STORAGE = {"f16": "float16", "bf16": "uint16", "f32": "float32", "f64": "float64", "bool": "bool"}
STORAGE.update({f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)})
STORAGE.update({f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)})


def normal(random: Any, shape: tuple[int, ...]) -> Array:
    return random.standard_normal(shape)


def uniform(low: float, high: float) -> Maker:
    return lambda random, shape: random.uniform(low, high, shape)


def indices(random: Any, shape: tuple[int, ...]) -> Array:
    return random.integers(0, shape[0], shape)


def boxes(random: Any, shape: tuple[int, ...]) -> Array:
    corner = random.uniform(0, 0.7, (shape[0], 2))
    return np.hstack([corner, corner + random.uniform(0.1, 0.3, corner.shape)])


def matrix(n: int, s: int, c: int) -> tuple[int, ...]:
    return n, n


def vector(n: int, s: int, c: int) -> tuple[int, ...]:
    return (n,)


def weights(random: Any, shape: tuple[int, ...]) -> Array:
    return random.uniform(-0.1, 0.1, shape)


# Each has its values, its shape, and its dtype unless that is the case's.
INPUTS: dict[str, tuple[Maker, Shape, str]] = {
    "x": (normal, matrix, ""),
    "y": (normal, matrix, ""),
    "p": (uniform(0.5, 4), matrix, ""),
    "unit": (uniform(-0.95, 0.95), matrix, ""),
    "near1": (uniform(0.98, 1.02), matrix, ""),
    "v": (normal, vector, ""),
    "pv": (uniform(0.5, 4), vector, ""),
    "column": (normal, lambda n, s, c: (n, 1), ""),
    "flat": (normal, lambda n, s, c: (n * n,), ""),
    "tall": (normal, lambda n, s, c: (n * n // 4, 4), ""),
    "cube": (normal, lambda n, s, c: (n // 16, n // 4, 64), ""),
    "pairs": (normal, lambda n, s, c: (n // 2, n, 2), ""),
    "ascending": (lambda random, shape: np.sort(normal(random, shape)), vector, ""),
    "m": (lambda random, shape: normal(random, shape) > 0, matrix, "bool"),
    "m2": (lambda random, shape: normal(random, shape) > 0, matrix, "bool"),
    "ids": (indices, vector, "i64"),
    "places": (indices, matrix, "i64"),
    "order": (lambda random, shape: random.permutation(shape[0]), vector, "i64"),
    "rows": (lambda random, shape: random.permutation(shape[0]), lambda n, s, c: (n, 1), "i64"),
    "points": (
        lambda random, shape: random.integers(0, shape[0] // 16, shape),
        lambda n, s, c: (16 * n, 2),
        "i64",
    ),
    "segments": (
        lambda random, shape: random.integers(0, 32, shape),
        lambda n, s, c: (n * n,),
        "i64",
    ),
    "boxes": (boxes, lambda n, s, c: (n, 4), ""),
    "a": (normal, lambda n, s, c: (n // 4, n // 4), ""),
    "b": (normal, lambda n, s, c: (n // 4, n // 4), ""),
    "tiny": (normal, lambda n, s, c: (n * n // 256, 4, 4), ""),
    "batch": (normal, lambda n, s, c: (n // 2, 16, 16), ""),
    "heads": (normal, lambda n, s, c: (1, 4, n // 4, c), ""),
    "img": (normal, lambda n, s, c: (s // 16 or 1, s, s, c), ""),
    "rgb": (normal, lambda n, s, c: (1, n // 2, n // 2, 3), ""),
    "planes": (normal, lambda n, s, c: (1, c, 2 * s, 2 * s), ""),
    "wave": (normal, lambda n, s, c: (1, n, c), ""),
    "vol": (normal, lambda n, s, c: (1, s // 2, s // 2, s // 2, c // 4), ""),
    "w": (weights, lambda n, s, c: (3, 3, c, c), ""),
    "dw": (weights, lambda n, s, c: (3, 3, c, 1), ""),
    "w1": (weights, lambda n, s, c: (3, c, c), ""),
    "w3": (weights, lambda n, s, c: (3, 3, 3, c // 4, c // 4), ""),
    "steps": (normal, lambda n, s, c: (c // 8, 4 * s, c), ""),
    "gate": (weights, lambda n, s, c: (c, c), ""),
}


def to_dtype(values: Array, dtype: str) -> Array:
    """Integers are scaled up, so that they differ, and are never 0, so that they can divide."""
    if dtype == "bf16":
        return values.astype("float32").view("uint32") >> 16
    if dtype[0] in "iu" and values.dtype.kind == "f":
        values = np.trunc(np.clip(values, -4, 4) * 25)
        values = np.where(values == 0, 1, np.abs(values) if dtype[0] == "u" else values)
    return values


def dtype_of(name: str, dtype: str) -> str:
    return INPUTS[name][2] or dtype


@functools.lru_cache(maxsize=None)
def tensor(name: str, size: str, dtype: str) -> Array:
    """Both libraries read this memory, which starts on a cache line as their own does."""
    make, shape_of, _ = INPUTS[name]
    shape = shape_of(*SIZES[size].values())
    values = to_dtype(make(np.random.default_rng(zlib.crc32(name.encode())), shape), dtype)
    size_in_bytes = values.size * np.dtype(STORAGE[dtype]).itemsize
    memory = np.empty(size_in_bytes + 64, "uint8")
    aligned = memory[-memory.ctypes.data % 64 :][:size_in_bytes].view(STORAGE[dtype])
    aligned[:] = values.ravel()
    return aligned.reshape(shape)
