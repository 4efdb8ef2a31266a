"""Tensors that NumPy cannot hold, and turning Python's objects into tensors."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from runnel import _native
from runnel._error import Error

DLPACK_CPU = 1
# runnel's streams wait for CUDA's default stream, which DLPack numbers 1.
DEFAULT_STREAM = 1
WIDE_INTEGERS = {"i64": "int64", "u64": "uint64"}  # an f64 cannot hold all of these


class Tensor:
    """A result that is on a GPU, or is bf16. It can be fed again, or shared through DLPack."""

    def __init__(self, handle: _native.TensorHandle) -> None:
        self._handle = handle
        self.dtype, self.shape, gpu = _native.describe(handle)
        self.device = "/device:CPU:0" if gpu < 0 else f"/device:GPU:{gpu}"

    def numpy(self) -> NDArray[Any]:
        """A copy on the host, in which bf16 becomes f32."""
        return np.asarray(_native.convert(self._handle, self.dtype.replace("bf16", "f32")))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("NumPy can hold only a copy of this tensor")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _native.dlpack_device(self._handle)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The run that made the tensor has finished, so no stream has to wait."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a runnel.Tensor is shared only as it is; numpy() makes a copy")
        return _native.lend(self._handle, max_version is not None and max_version[0] >= 1)

    def __repr__(self) -> str:
        return f"<runnel.Tensor {self.dtype}{list(self.shape)} on {self.device}>"


def wrap(array: NDArray[Any]) -> _native.TensorHandle:
    """Shares the array's memory if it is dense, aligned and in this machine's byte order."""
    if isinstance(array, np.ma.MaskedArray) and np.any(array.mask):
        raise Error("a masked array has no values where it is masked; fill it first")
    is_bf16 = array.dtype.name == "bfloat16"  # of the package ml_dtypes
    if is_bf16:
        array = array.view(np.uint16)
    if array.dtype.kind not in "fiub" or array.dtype.itemsize > 8:
        raise Error(f"runnel has no dtype for NumPy's {array.dtype}")
    return _native.wrap(np.require(array, array.dtype.newbyteorder("="), ["C", "A", "E"]), is_bf16)


def unrounded(numbers: object, floats: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """NumPy makes floats of a list such as [2**63 + 1, 1]. Gives the integers, if all are such."""
    given = np.asarray(numbers, object)
    with contextlib.suppress(OverflowError, ValueError):
        integers = given.astype(dtype)
        if np.array_equal(integers.astype(object), given):
            return integers
    return floats


def from_numbers(numbers: object, dtype: str) -> _native.TensorHandle:
    """Python's numbers and lists have no dtype, so they take that one, if it can hold them."""
    try:
        array = np.asarray(numbers)
    except ValueError as error:
        raise Error(str(error)) from None
    if array.dtype.kind == "f" and dtype in WIDE_INTEGERS:
        array = unrounded(numbers, array, WIDE_INTEGERS[dtype])
    converted = _native.convert(wrap(array), dtype)
    return wrap(converted) if isinstance(converted, np.ndarray) else converted


def from_dlpack(session: _native.Session, value: Any) -> _native.TensorHandle:
    """Shares the memory of another library's tensor, or copies a CPU's that is not dense."""
    is_on_cpu = value.__dlpack_device__()[0] == DLPACK_CPU
    stream = None if is_on_cpu else DEFAULT_STREAM
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1
        capsule = value.__dlpack__(stream=stream)
    try:
        return session._take_dlpack(capsule)
    except Error:
        with contextlib.suppress(RuntimeError, BufferError):  # NumPy takes no bf16 and no GPU's
            return wrap(np.from_dlpack(value))
        raise
