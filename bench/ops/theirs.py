"""Runs a case in eager PyTorch, or in NumPy, on the memory that runnel is fed."""

from __future__ import annotations

import ctypes
import importlib
import re
from typing import Any, Callable

import numpy as np

import inputs
from cases import Case

torch: Any = importlib.import_module("torch")
F = torch.nn.functional
DTYPES = {name: getattr(torch, storage) for name, storage in inputs.STORAGE.items()}
DTYPES["bf16"] = torch.bfloat16
FILTERS = {"w", "dw", "w1", "w3"}
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def start(threads: int) -> None:
    """PyTorch allocates each result, so malloc is told to keep its pages, as runnel does."""
    torch.set_num_threads(threads)
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 30)
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 1 << 25)


def channels_first(name: str, tensor: Any) -> Any:
    """An image is only viewed in PyTorch's order of axes, and a filter is copied into it."""
    if name not in FILTERS:
        return tensor.movedim(-1, 1)
    outputs_first = tensor.movedim(-2 if name == "dw" else -1, 0)
    return outputs_first.contiguous().movedim(-1, 1)


def compile_case(case: Case) -> Callable[[], Any]:
    scope: dict[str, Any] = {"torch": torch, "F": F, "np": np, **DTYPES}
    if "vision" in case.theirs:
        scope["vision"] = importlib.import_module("torchvision.ops")
    for i, name in enumerate(case.input_names()):
        dtype = inputs.dtype_of(name, case.dtype)
        array = inputs.tensor(name, case.size, dtype)
        tensor = torch.from_numpy(array).view(DTYPES[dtype])
        if re.search(rf"\b{name.upper()}\b", case.theirs):
            name, tensor = name.upper(), channels_first(name, tensor)
        if i == 0 and "gradient" in case.marks:
            scope["first"] = tensor.requires_grad_()
        scope[name] = array if "numpy" in case.marks else tensor
    *statements, expression = case.theirs.split("; ")
    exec("\n".join(statements), scope)
    if "gradient" in case.marks:
        expression = f"torch.autograd.grad(result := {expression}, first, result)[0]"
    function: Callable[[], Any] = eval(f"lambda: {expression}", scope)
    return function


def answer(case: Case, result: Any) -> inputs.Array:
    if "numpy" in case.marks:
        return np.asarray(result)
    if re.search(r"\b(IMG|RGB|WAVE|VOL)\b", case.theirs):
        result = result.movedim(1, -1)
    return (result.float() if result.dtype == torch.bfloat16 else result).detach().numpy()
