"""A run of runnel to repeat, with its feeds and fetches on the GPU, through ctypes."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

# In the order of rn_dtype. NumPy has no bf16.
DTYPES = ["", "f2", "", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
INPUTS, OUTPUTS = 0, 1
Log = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)


class Binding(ctypes.Structure):
    """An rn_feed or an rn_fetch."""

    _fields_ = (("name", c_char_p), ("tensor", c_void_p))


class Library:
    def __init__(self, path: Path) -> None:
        self.c = ctypes.CDLL(str(path))
        self.c.rn_error_message.restype = self.c.rn_value_name.restype = c_char_p
        self.c.rn_graph_at.restype = c_void_p
        self.c.rn_value_dim.restype = c_int64
        self.c.rn_tensor_dims.restype = POINTER(c_int64)

    def call(self, name: str, *arguments: Any) -> None:
        if getattr(self.c, name)(*arguments):
            raise RuntimeError(self.c.rn_error_message().decode(errors="replace"))

    def create(self, name: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle

    def values(self, graph: c_void_p, kind: int) -> dict[str, c_void_p]:
        found: dict[str, c_void_p] = {}
        while value := c_void_p(self.c.rn_graph_at(graph, kind, c_size_t(len(found)))):
            found[self.c.rn_value_name(value).decode()] = value
        return found

    def inputs_of(self, model: Path) -> dict[str, tuple[str, list[int]]]:
        """The dtype and the shape of each input. An open size is negative."""
        graph = self.create("rn_graph_load", bytes(model))
        inputs = {
            name: (
                DTYPES[self.c.rn_value_dtype(value)],
                [self.c.rn_value_dim(value, axis) for axis in range(self.c.rn_value_rank(value))],
            )
            for name, value in self.values(graph, INPUTS).items()
        }
        self.c.rn_graph_free(graph)
        return inputs


def type_of(array: Any) -> tuple[int, int, Any]:
    return DTYPES.index(array.dtype.str[1:]), array.ndim, (c_int64 * array.ndim)(*array.shape)


class Run:
    """Fetches all of a model's outputs. The model is a file, or else source in the language."""

    def __init__(self, rn: Library, model: Path | str, feeds: dict[str, Any], **options: Any):
        self.rn = rn
        self.warnings: list[str] = []
        self.log = Log(lambda _, __, line: self.warnings.append(line.decode(errors="replace")))
        self.session = c_void_p()
        self.feeds = (Binding * len(feeds))(*(Binding(name.encode()) for name in feeds))
        self.fetches = (Binding * 0)()
        try:
            self.open(model, {"soft_placement": False, "threads": 1, "log": "warning", **options})
            for feed, array in zip(self.feeds, feeds.values()):
                feed.tensor = self.upload(array)
            self()
            # The first run has told the shapes of the results, and from now on they stay there.
            for fetch, result in zip(self.fetches, self.results()):
                rn.c.rn_tensor_free(c_void_p(fetch.tensor))
                fetch.tensor = None
                fetch.tensor = self.upload(result)
        except RuntimeError:
            self.close()
            raise

    def open(self, model: Path | str, options: dict[str, Any]) -> None:
        rn = self.rn
        if isinstance(model, Path):
            graph = rn.create("rn_graph_load", bytes(model))
        else:
            graph = rn.create("rn_graph_parse", model.encode())
        outputs = rn.values(graph, OUTPUTS)
        self.fetches = (Binding * len(outputs))(*(Binding(name.encode()) for name in outputs))
        chosen = rn.create("rn_options_create")
        try:
            rn.call("rn_options_set_log_callback", chosen, self.log, None)
            for key, value in options.items():
                text = str(value).lower() if isinstance(value, bool) else str(value)
                rn.call("rn_options_set", chosen, key.encode(), text.encode())
            self.session = rn.create("rn_session_create", graph, chosen)
        finally:
            rn.c.rn_options_free(chosen)
            rn.c.rn_graph_free(graph)
        counts = c_size_t(len(self.feeds)), c_size_t(len(self.fetches))
        self.arguments = (self.session, self.feeds, counts[0], self.fetches, counts[1])

    def copy(self, tensor: c_void_p, array: Any, *, to_tensor: bool) -> None:
        host = self.rn.create("rn_tensor_wrap", *type_of(array), c_void_p(array.ctypes.data))
        try:
            self.rn.call("rn_tensor_copy", *((tensor, host) if to_tensor else (host, tensor)))
        finally:
            self.rn.c.rn_tensor_free(host)

    def upload(self, array: Any) -> c_void_p:
        tensor = self.rn.create("rn_tensor_create_on", self.session, b"/GPU:0", *type_of(array))
        self.copy(tensor, np.asarray(array, order="C"), to_tensor=True)
        return tensor

    def __call__(self) -> None:
        """One run, which ends with a wait for the GPU."""
        self.rn.call("rn_session_run", *self.arguments)

    def results(self) -> list[Any]:
        c = self.rn.c
        arrays = []
        for tensor in (c_void_p(fetch.tensor) for fetch in self.fetches):
            shape = c.rn_tensor_dims(tensor)[: c.rn_tensor_rank(tensor)]
            arrays.append(np.empty(shape, DTYPES[c.rn_tensor_dtype(tensor)]))
            self.copy(tensor, arrays[-1], to_tensor=False)
        return arrays

    def close(self) -> None:
        for binding in (*self.feeds, *self.fetches):
            self.rn.c.rn_tensor_free(c_void_p(binding.tensor))
        self.rn.c.rn_session_free(self.session)


def distance(got: Any, wanted: Any) -> float:
    """The norm of the difference over that of what is wanted. It is NaN if either has a NaN."""
    got, wanted = np.asarray(got, np.float64), np.asarray(wanted, np.float64)
    return float(np.linalg.norm(got - wanted) / (np.linalg.norm(wanted) or 1))
