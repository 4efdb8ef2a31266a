"""The layers that a workload is described in. Each format writes them in its own best way."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
EPSILON = 1e-5


@dataclass(frozen=True)
class Model:
    path: Path
    fetches: list[str]
    feeds: dict[str, Array]


class Net(ABC):
    """Values are passed by name. Images are NHWC and filters HWIO."""

    def __init__(self) -> None:
        self.feeds: dict[str, Array] = {}
        self.names_made = 0

    def new_name(self) -> str:
        self.names_made += 1
        return f"v{self.names_made}"

    def input(self, name: str, example: Array) -> str:
        """An input with the dtype and shape of the array that it will be fed."""
        self.feeds[name] = example
        self.declare(name, example)
        return name

    def image(self, name: str, example: Array) -> str:
        """An input that a format may lay out in its own way."""
        return self.input(name, example)

    @abstractmethod
    def declare(self, name: str, example: Array) -> None: ...

    @abstractmethod
    def constant(self, array: Array) -> str: ...

    @abstractmethod
    def to_float(self, x: str) -> str: ...

    @abstractmethod
    def apply(self, function: str, *inputs: str) -> str:
        """An elementwise function, softmax or matmul, by its name in runnel."""

    @abstractmethod
    def reshape(self, x: str, shape: Sequence[int]) -> str: ...

    @abstractmethod
    def transpose(self, x: str, order: Sequence[int]) -> str: ...

    @abstractmethod
    def dense(self, x: str, kernel: Array, bias: Array) -> str: ...

    @abstractmethod
    def conv(self, x: str, kernel: Array, bias: Array, stride: int = 1) -> str:
        """With SAME padding."""

    @abstractmethod
    def depthwise(self, x: str, kernel: Array, bias: Array, stride: int) -> str:
        """Likewise, with a kernel of [height, width, channels, 1]."""

    @abstractmethod
    def max_pool(self, x: str, size: int, stride: int) -> str:
        """With SAME padding."""

    @abstractmethod
    def image_mean(self, x: str) -> str:
        """Gives [batch, channels]."""

    @abstractmethod
    def layer_norm(self, x: str, scale: Array, offset: Array) -> str:
        """Along the last axis, with EPSILON."""

    def scalar(self, number: float) -> str:
        return self.constant(np.array(number, np.float32))

    def spelled_gelu(self, x: str) -> str:
        """As exporters write it, for the formats that lack the op."""
        erf = self.apply("erf", self.apply("divide", x, self.scalar(2**0.5)))
        product = self.apply("multiply", x, self.apply("add", erf, self.scalar(1)))
        return self.apply("multiply", product, self.scalar(0.5))


class Writer(Net):
    @abstractmethod
    def save(self, folder: Path, output: str) -> Model: ...
