"""Runs a case in librunnel, through ctypes, into fetch tensors that are reused."""

from __future__ import annotations

import ctypes
import functools
import importlib
import itertools
from ctypes import byref, c_char_p, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

import inputs
from cases import Case

DTYPES = ["", "f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
DTYPES.append("bool")
RN_OUTPUTS = 1


class Named(ctypes.Structure):
    """An rn_feed or an rn_fetch."""

    _fields_ = (("name", c_char_p), ("tensor", c_void_p))


class Library:
    def __init__(self, path: str, threads: int) -> None:
        self.c: Any = ctypes.CDLL(path)
        for name in "rn_error_message", "rn_op_name", "rn_value_name":
            getattr(self.c, name).restype = c_char_p
        self.c.rn_graph_at.restype = self.c.rn_tensor_data.restype = c_void_p
        self.c.rn_tensor_dims.restype = ctypes.POINTER(c_int64)
        self.options = self.make("rn_options_create")
        for key, value in ("threads", str(threads)), ("disable", "cuda"), ("log", "error"):
            self.check(self.c.rn_options_set(self.options, key.encode(), value.encode()))

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.c.rn_error_message().decode())

    def make(self, function: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self.check(getattr(self.c, function)(*arguments, byref(handle)))
        return handle

    def op_names(self) -> set[str]:
        names = (self.c.rn_op_name(c_size_t(i)) for i in itertools.count())
        return {name.decode() for name in itertools.takewhile(bool, names)}


def source_of(case: Case, arrays: dict[str, inputs.Array]) -> str:
    lines = ['import "layers.rnl"'] * ("layers" in case.marks)
    for name, array in arrays.items():
        lines.append(f"input {name}: {inputs.dtype_of(name, case.dtype)}{list(array.shape)}")
    *statements, expression = case.ours.split("; ")
    lines += [*statements, f"result = {expression}", "output result"]
    if "gradient" in case.marks:
        lines += [f"slope = gradients(result, {next(iter(arrays))}, result)", "output slope"]
    return "\n".join(lines)


def recurrent_model(op: str, name: str, shape: tuple[int, ...], square: inputs.Array) -> bytes:
    """An ONNX file as PyTorch exports it for batch_first, with constant weights."""
    onnx: Any = importlib.import_module("onnx")
    make, dims = onnx.helper.make_node, onnx.helper.make_tensor_value_info
    weights = np.tile(square, (1, {"LSTM": 4, "GRU": 3, "RNN": 1}[op], 1))
    reset = {"linear_before_reset": 1} if op == "GRU" else {}
    nodes = [
        make("Transpose", [name], ["by_step"], perm=[1, 0, 2]),
        make(op, ["by_step", "w", "w"], ["all"], hidden_size=len(square), **reset),
        make("Squeeze", ["all", "direction"], ["squeezed"]),
        make("Transpose", ["squeezed"], ["result"], perm=[1, 0, 2]),
    ]
    constants = [
        onnx.numpy_helper.from_array(weights, "w"),
        onnx.numpy_helper.from_array(np.array([1], "int64"), "direction"),
    ]
    ends = ([dims(end, onnx.TensorProto.FLOAT, shape)] for end in (name, "result"))
    graph = onnx.helper.make_graph(nodes, op, *ends, constants)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


def make_graph(library: Library, case: Case, arrays: dict[str, inputs.Array]) -> c_void_p:
    """Takes out of `arrays` what becomes a constant."""
    if "onnx" not in case.marks:
        return library.make("rn_graph_parse", source_of(case, arrays).encode())
    square = arrays.popitem()[1]
    ((name, array),) = arrays.items()
    model = recurrent_model(case.ours.split("(")[0], name, array.shape, square)
    return library.make("rn_graph_decode", model, c_size_t(len(model)))


class Session:
    """`run` is the bare call of rn_session_run. Use it in a `with` block."""

    def __init__(self, library: Library, case: Case) -> None:
        self.c = c = library.c
        arrays = {
            name: inputs.tensor(name, case.size, inputs.dtype_of(name, case.dtype))
            for name in case.input_names()
        }
        graph = make_graph(library, case, arrays)
        self.session = library.make("rn_session_create", graph, library.options)
        self.fetches = (Named * c.rn_graph_count(graph, RN_OUTPUTS))()
        for i, fetch in enumerate(self.fetches):
            fetch.name = c.rn_value_name(c_void_p(c.rn_graph_at(graph, RN_OUTPUTS, c_size_t(i))))
        c.rn_graph_free(graph)
        self.feeds = (Named * len(arrays))()
        for feed, (name, array) in zip(self.feeds, arrays.items()):
            dtype = DTYPES.index(inputs.dtype_of(name, case.dtype))
            dims, data = (c_int64 * array.ndim)(*array.shape), c_void_p(array.ctypes.data)
            feed.name = name.encode()
            feed.tensor = library.make("rn_tensor_wrap", dtype, array.ndim, dims, data)
        feeds, fetches = ((both, c_size_t(len(both))) for both in (self.feeds, self.fetches))
        self.run = functools.partial(c.rn_session_run, self.session, *feeds, *fetches)
        library.check(self.run())

    def answer(self) -> inputs.Array:
        """The last output."""
        tensor = c_void_p(self.fetches[-1].tensor)
        dtype = DTYPES[self.c.rn_tensor_dtype(tensor)]
        shape = self.c.rn_tensor_dims(tensor)[: self.c.rn_tensor_rank(tensor)]
        array: inputs.Array = np.empty(shape, inputs.STORAGE[dtype])
        ctypes.memmove(array.ctypes.data, self.c.rn_tensor_data(tensor), array.nbytes)
        return (array.astype("uint32") << 16).view("float32") if dtype == "bf16" else array

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *unused: object) -> None:
        for named in (*self.feeds, *self.fetches):
            self.c.rn_tensor_free(c_void_p(named.tensor))
        self.c.rn_session_free(self.session)
