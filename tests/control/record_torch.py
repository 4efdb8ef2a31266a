"""Runs the programs of random_gradients_test.c in PyTorch, and prints their slopes.

control_random_gradients_test --print | python3 record_torch.py > torch_slopes.inc
"""

import sys
from collections.abc import Callable
from typing import Any

import torch


def while_loop(test: Callable[..., Any], body: Callable[..., Any], state: Any, **_: Any) -> Any:
    while test(*state):
        state = body(*state)
    return state


def set_item(items: list[Any], index: int, item: Any) -> list[Any]:
    result = items + [torch.zeros_like(item)] * (index + 1 - len(items))
    result[index] = item
    return result


def scatter(items: list[Any], indices: list[int], rows: Any) -> list[Any]:
    for index, row in zip(indices, rows):
        items = set_item(items, index, row)
    return items


OPS: dict[str, Any] = {
    **{name: getattr(torch, name) for name in ("sin", "cos", "tanh", "stack", "concat", "reshape")},
    "f64": torch.float64,
    "true": True,
    "range": torch.arange,
    "reduce_sum": torch.sum,
    "reduce_mean": torch.mean,
    "identity": lambda x: x,
    "matmul": lambda a, b, transpose_b: a @ b.T,
    "gather": lambda x, indices: x[indices],
    "cond": lambda flag, one, other: one() if flag else other(),
    "while_loop": while_loop,
    "tensor_list": list,
    "tensor_list_from_tensor": list,
    "tensor_list_set_item": set_item,
    "tensor_list_scatter": scatter,
    "tensor_list_get_item": lambda items, index, *_: items[index],
    "tensor_list_gather": lambda items, indices, *_: torch.stack([items[i] for i in indices]),
    "tensor_list_stack": lambda items, *_: torch.stack(items),
    "tensor_list_concat": lambda items, *_: torch.concat(items),
}


def as_python(source: str) -> str:
    lines, depth = [], 0
    for line in source.splitlines():
        depth -= line == "}"
        lines.append("    " * depth + line.replace(" {", ":").replace("}", ""))
        depth += line.endswith("{")
    return "\n".join(lines)


print("/* clang-format off */")
for program in sys.stdin.read().split("---\n")[:-1]:
    t = torch.zeros([], dtype=torch.float64, requires_grad=True)
    names = {**OPS, "t": t, "i0": 3, "i1": 0}
    exec(as_python(program), names)
    print(f"{torch.autograd.grad(names['y'], t)[0].item()!r},")
