"""Sessions. The base class has `run`, and calls back here for all but lists of NumPy arrays."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from runnel import _native, _tensor
from runnel._error import Error
from runnel._graph import Graph, PathLike, Value, listed
from runnel._report import Report
from runnel._tensor import Tensor


class Device(NamedTuple):
    name: str
    description: str
    memory_bytes: int
    simulated: bool


def option_text(key: str, value: object) -> bytes:
    if isinstance(value, (list, tuple)):
        separator = os.pathsep if key == "library_path" else ","
        return separator.encode().join(option_text(key, item) for item in value)
    if isinstance(value, (bytes, os.PathLike)):
        return os.fsencode(value)
    return os.fsencode(str(value).lower() if isinstance(value, bool) else str(value))


def feed_dict(feeds: object) -> dict[str, object]:
    if feeds is None:
        return {}
    if not isinstance(feeds, Mapping):
        kind = type(feeds).__name__
        raise TypeError(f"the feeds must be a dict of the inputs' names and values, not {kind}")
    return dict(feeds)


class Session(_native.Session):
    """Runs a graph, and holds its variables. Any number of threads may use it at once.

    The keywords are runnel's options, such as `threads=2` or `sim_gpus="h100"`.
    """

    def __init__(self, graph: Graph, **options: object) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"expected a Graph, as runnel.load gives, not {type(graph).__name__}")
        self.graph = graph
        given = ((key, value) for key, value in options.items() if value is not None)
        self._open(graph._handle, tuple((key, option_text(key, value)) for key, value in given))

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def devices(self) -> list[Device]:
        return [Device(*entry) for entry in listed(self._device_at)]

    def explain(
        self,
        fetches: str | Iterable[str] | None = None,
        feeds: Mapping[str, object] | None = None,
        *,
        shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> Report:
        """Plans a run without making it. `shapes` stands in for feeds, and takes no memory."""
        given = feed_dict(feeds)
        for name, shape in (shapes or {}).items():
            given[name] = Tensor(_native.meta(self.graph.find(name).dtype, shape))
        return Report(self.graph, *self._report(self._names(fetches), given, False))

    def profile(
        self, fetches: str | Iterable[str] | None = None, feeds: Mapping[str, object] | None = None
    ) -> Report:
        """Makes a run, and times each op. The report's `results` are the fetches."""
        return Report(self.graph, *self._report(self._names(fetches), feed_dict(feeds), True))

    def to_device(self, value: object, device: str) -> Any:
        """Copies an array to a device such as "/GPU:0", to feed with no trip through the host."""
        tensor = self._tensor_for(None, value)
        return self._result_for(self._call("copy", device.encode(), None, tensor))

    def get_variable(self, name: str) -> Any:
        """A copy of its value."""
        return self._result_for(self._call("get_variable", name.encode()))

    def set_variable(self, name: str, value: object) -> None:
        self._call("set_variable", name.encode(), None, self._tensor_for(name, value))

    def save(self, path: PathLike, position: str | None = None) -> None:
        """Writes a checkpoint. `position` is any text, such as the caller's place in its data."""
        self._call("save", os.fsencode(path), position)

    def restore(self, path: PathLike) -> str | None:
        """Reads a checkpoint or a plain safetensors file, and gives the position that was saved."""
        position: str | None = self._call("restore", os.fsencode(path))
        return position

    def restore_weights(self, path: PathLike) -> None:
        """The same without the optimiser's variables and the random state, to train afresh."""
        self._call("restore_weights", os.fsencode(path))

    def _names(self, fetches: str | Iterable[str] | None) -> list[str]:
        if fetches is None:
            return list(self.graph.outputs)
        return [fetches] if isinstance(fetches, str) else list(fetches)

    def _run_any(
        self,
        fetches: str | Iterable[str] | None,
        feeds: Mapping[str, object] | None,
        timeout: float | None,
        device: str | None,
    ) -> Any:
        # A dict of Values, such as graph.outputs, names fetches. Any other is the feeds.
        if isinstance(fetches, Mapping) and not all(isinstance(v, Value) for v in fetches.values()):
            raise TypeError("run() takes the fetches first, and then the feeds")
        results = self.run(self._names(fetches), feed_dict(feeds), timeout=timeout, device=device)
        return results[0] if isinstance(fetches, str) else results

    def _tensor_for(self, name: str | None, value: object) -> _native.TensorHandle:
        if isinstance(value, Tensor):
            return value._handle
        try:
            if isinstance(value, np.ndarray):
                return _tensor.wrap(value)
            if hasattr(value, "__dlpack__"):
                return _tensor.from_dlpack(self, value)
            if name is None:
                return _tensor.wrap(np.asarray(value))
            return _tensor.from_numbers(value, self.graph.find(name).dtype)
        except Error as error:
            raise Error(f"'{name}': {error}" if name else str(error), error.status) from None

    @staticmethod
    def _result_for(result: Any) -> Any:
        return result if isinstance(result, np.ndarray) else Tensor(result)
