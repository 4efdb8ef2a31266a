"""As much of runnel.h as running a model takes, through ctypes."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

DTYPES = {3: "float32", 7: "int32", 8: "int64", 13: "bool"}
CODES = {name: code for code, name in DTYPES.items()}


class Named(ctypes.Structure):
    """An rn_feed or an rn_fetch."""

    _fields_ = (("name", c_char_p), ("tensor", c_void_p))


class Runnel:
    def __init__(self, library: Path) -> None:
        self.c = ctypes.CDLL(str(library))
        self.c.rn_error_message.restype = c_char_p
        self.c.rn_tensor_data.restype = c_void_p
        self.c.rn_tensor_dims.restype = POINTER(c_int64)

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.c.rn_error_message().decode(errors="replace"))

    def open(self, model: Path, save_as: Path | None = None) -> c_void_p:
        """A session, which the caller closes."""
        graph, session = c_void_p(), c_void_p()
        self.check(self.c.rn_graph_load(bytes(model), byref(graph)))
        if save_as:
            self.check(self.c.rn_graph_save(graph, bytes(save_as)))
        self.check(self.c.rn_session_create(graph, None, byref(session)))
        self.c.rn_graph_free(graph)
        return session

    def close(self, session: c_void_p) -> None:
        self.c.rn_session_free(session)

    def wrap(self, array: Any) -> c_void_p:
        tensor, dims = c_void_p(), (c_int64 * array.ndim)(*array.shape)
        code, data = c_int(CODES[array.dtype.name]), c_void_p(array.ctypes.data)
        self.check(self.c.rn_tensor_wrap(code, array.ndim, dims, data, byref(tensor)))
        return tensor

    def to_array(self, tensor: c_void_p) -> Any:
        shape = self.c.rn_tensor_dims(tensor)[: self.c.rn_tensor_rank(tensor)]
        array = np.empty(shape, DTYPES[self.c.rn_tensor_dtype(tensor)])
        ctypes.memmove(array.ctypes.data, self.c.rn_tensor_data(tensor), array.nbytes)
        return array

    def run(self, session: c_void_p, feeds: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
        fed = (Named * len(feeds))(*(Named(n.encode(), self.wrap(a)) for n, a in feeds.items()))
        fetched = (Named * len(names))(*(Named(name.encode(), None) for name in names))
        try:
            counts = c_size_t(len(fed)), c_size_t(len(fetched))
            self.check(self.c.rn_session_run(session, fed, counts[0], fetched, counts[1]))
            return [self.to_array(c_void_p(fetch.tensor)) for fetch in fetched]
        finally:
            for named in (*fed, *fetched):
                self.c.rn_tensor_free(c_void_p(named.tensor))
