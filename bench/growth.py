"""How runnel's costs grow with the size of the work, and what a server would see."""

from __future__ import annotations

import os
import statistics
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

import numpy as np

import networks
import workloads
from formats.net import Model
from measure import Method, measure
from report import COSTS, FORMATS, figure, table
from workloads import Recipe, Workload

RECURRENCE = """
input x: f32[steps, 1, 64]
w = reshape(sin(range(4096, dtype=f32)), [64, 64]) / 8
def more(i, h, states) { return i < shape(x)[0] }
def step(i, h, states) {
  next = tanh(x[i] + h @ w)
  return i + 1, next, tensor_list_set_item(states, i, next)
}
count, last, states = while_loop(more, step, [0, zeros([1, 64]), tensor_list()])
y = tensor_list_stack(states, f32)
"""


def recurrence(steps: int, name: str, folder: Path) -> Workload:
    path = folder / "model.rnl"
    path.write_text(RECURRENCE)
    feeds = {"x": networks.normal(np.random.default_rng(1), steps, 1, 64)}
    return Workload(name, folder, {".rnl": Model(path, ["y"], feeds)})


def chain(nodes: int, name: str, folder: Path) -> Workload:
    return workloads.generated(partial(networks.chain, nodes), name, folder)


SERIES: dict[str, tuple[Callable[[int, str, Path], Workload], list[int]]] = {
    "Ops in a chain": (chain, [1_000, 10_000, 100_000]),
    "Batch of the CNN": (workloads.fashion, [100, 1_000, 10_000]),
    "Steps of a loop": (recurrence, [1_000, 10_000, 100_000]),
}


def scaling_table(method: Method) -> str:
    rows = []
    for title, (recipe, sizes) in SERIES.items():
        engines = FORMATS if recipe is chain else FORMATS[:1]
        series = [
            measure(replace(method, engines=engines), made(partial(recipe, size), method), 1)
            for size in sizes
        ]
        for trials in zip(*series):
            cells = [
                ", ".join(figure(trial.median(cost) * scale) for trial in trials)
                for cost, (_, _, scale) in COSTS.items()
            ]
            rows.append([f"{title}, {trials[0].engine}", ", ".join(map(str, sizes)), *cells])
    return table(
        ["What grows", "Sizes", *(f"{name}, {unit}" for name, unit, _ in COSTS.values())], rows
    )


def made(recipe: Recipe, method: Method) -> Workload:
    return workloads.make(recipe, "growth", method.build)


def largest(method: Method) -> Iterator[Workload]:
    """The last of each series. They share a folder, so each lasts until the next is made."""
    for title, (recipe, sizes) in SERIES.items():
        yield replace(made(partial(recipe, sizes[-1]), method), name=f"{title}, {sizes[-1]}")


def serve(method: Method, mode: str, recipe: Recipe, threads: int) -> list[list[float]]:
    model = next(iter(made(recipe, method).models.values()))
    command = [str(method.build / "bin/bench_serving"), mode, str(model.path)]
    settings = {"RUNNEL_THREADS": str(threads), "RUNNEL_DISABLE": "cuda"}
    output = subprocess.check_output(command, env=os.environ | settings, text=True)
    return [[float(word) for word in line.split()] for line in output.splitlines()]


def serving_table(method: Method) -> str:
    fresh, repeated, memory = zip(*serve(method, "lengths", workloads.minilm, 2))
    rows = [
        [
            "minilm: a run at a new length, over one that repeats it",
            figure(sum(fresh) / sum(repeated)),
        ],
        [
            "Its memory after each pass over 121 lengths, MiB",
            ", ".join(figure(m / 2**20) for m in memory),
        ],
    ]
    for name in ("tiny", "cnn_1", "encoder"):
        rounds = serve(method, "callers", workloads.GENERATED[name], 1)
        gain = statistics.median(together / alone for alone, together in rounds)
        rows.append(
            [f"{name}: two callers of one session with `threads=1`, over one", figure(gain)]
        )
    return table(["What", "Measured"], rows)


def report_growth(method: Method) -> str:
    return f"{scaling_table(method)}\n\n{serving_table(method)}"
