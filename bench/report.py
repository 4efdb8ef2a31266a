"""The results as Markdown."""

from __future__ import annotations

import math
import os
import re
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable

import targets
from measure import Method, Trial
from workers import DROP_IN, OPENVINO, PEERS, SUBJECTS

# What each cost is called, its unit, and how many of those are in a second or a byte.
COSTS = {
    "run": ("Time of a run", "µs", 1e6),
    "start": ("Start to first answer", "ms", 1e3),
    "memory": ("Peak memory", "MiB", 2**-20),
}
FORMATS = [".rnl", "GraphDef", "ONNX"]


@dataclass(frozen=True)
class Result:
    workload: str
    flops: int | None  # None for a real model
    threads: int
    trials: list[Trial]

    def best(self, engines: Iterable[str], cost: str = "run") -> Trial | None:
        trials = [trial for trial in self.trials if trial.engine in engines]
        return min(trials, key=lambda trial: trial.median(cost), default=None)

    def ours(self) -> Trial:
        """From the first of the formats that the workload has."""
        return self.trials[0]

    def cell(self, engines: Iterable[str], cost: str = "run") -> str:
        trial = self.best(engines, cost)
        return figure(trial.median(cost) * COSTS[cost][2]) if trial else ""

    def ratio(self, peers: Iterable[str], subject: str, cost: str = "run") -> float | None:
        theirs, ours = self.best(peers, cost), self.best([subject], cost)
        return theirs.median(cost) / ours.median(cost) if theirs and ours else None

    def time_with_spread(self) -> str:
        low, middle, high = statistics.quantiles(self.ours().samples["run"], method="inclusive")
        return f"{figure(middle * 1e6)} ±{(high - low) / 2 / middle:.0%}"


def figure(number: float) -> str:
    """With at least three significant digits, and no exponent."""
    return f"{number:.{max(0, 2 - math.floor(math.log10(number)))}f}"


def table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def ratio_cell(ratio: float | None, target: float | None = None) -> str:
    if ratio is None:
        return ""
    return f"**{figure(ratio)}**" if target and ratio < target else figure(ratio)


def conditions(method: Method, results: list[Result], peaks: dict[int, float]) -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    trials = [trial for result in results for trial in result.trials]
    versions = {"runnel" if t.engine in SUBJECTS else t.engine: t.version for t in trials}
    lines = [f"Processor: {names[0] if names else os.uname().machine}"]
    lines += [f"Peak at threads={n}: {figure(peak / 1e9)} GFLOP/s" for n, peak in peaks.items()]
    lines += [f"{engine}: {version}" for engine, version in versions.items()]
    lines.append(f"Rounds: {method.rounds} of {method.seconds} s")
    settings = ("RUNNEL_", "OPENBLAS_", "BENCH_")
    variables = {key: value for key, value in os.environ.items() if key != "RUNNEL_SHARED"}
    lines += [f"`{key}={value}`" for key, value in variables.items() if key.startswith(settings)]
    return "\n".join(f"- {line}" for line in lines)


def generated_table(results: list[Result], peaks: dict[int, float]) -> str:
    rows = []
    for r in results:
        target = targets.SPEED[r.workload] if r.threads == targets.THREADS else None
        share = f"{r.flops / r.ours().median('run') / peaks[r.threads]:.0%}" if r.flops else ""
        times = [r.time_with_spread(), *(r.cell([peer]) for peer in PEERS)]
        ratios = [ratio_cell(r.ratio(PEERS, s), target if s in FORMATS else None) for s in SUBJECTS]
        rows.append([r.workload, str(r.threads), *times, share, f"{target or ''}", *ratios])
    head = ["Workload", "Threads", "runnel, µs", *PEERS, "Share of peak", "Target", *SUBJECTS]
    return "### Generated networks\n\n" + table(head, rows)


def openvino_table(results: list[Result]) -> str:
    rows = []
    for r in results:
        if ratio := r.ratio([OPENVINO], "ONNX"):
            times = [r.cell([engine]) for engine in ("ONNX", OPENVINO)]
            rows.append([r.workload, str(r.threads), *times, ratio_cell(ratio)])
    head = ["Workload", "Threads", "runnel, µs", OPENVINO, "Ratio"]
    return "### OpenVINO, on the same ONNX file\n\n" + table(head, rows) if rows else ""


def drop_in_table(results: list[Result]) -> str:
    rows = []
    for r in results:
        if not r.best([DROP_IN]):
            continue
        is_network = r.workload not in ("tiny", "chain100", "elementwise", "matmul1000")
        theirs = targets.DROP_IN_TINY if r.workload == "tiny" else None
        ours = targets.DROP_IN_NETWORKS if is_network else None
        ratios = [
            ratio_cell(r.ratio(["libtensorflow"], DROP_IN), theirs),
            ratio_cell(r.ratio(["GraphDef"], DROP_IN), ours),
        ]
        rows.append([r.workload, str(r.threads), r.cell([DROP_IN]), *ratios])
    head = ["Workload", "Threads", "Drop-in, µs", "Against libtensorflow", "Against `runnel.h`"]
    return "### The drop-in libtensorflow\n\n" + table(head, rows) if rows else ""


def real_table(results: list[Result]) -> str:
    rows: dict[str, list[str]] = {}
    for r in results:
        subject = r.ours().engine
        ratio = ratio_cell(r.ratio(PEERS, subject), targets.REAL_MODEL_SPEED)
        row = rows.setdefault(r.workload, [r.workload, subject])
        row += [r.time_with_spread(), r.cell(PEERS), ratio]
    head = ["Model", "Format"]
    for threads in dict.fromkeys(result.threads for result in results):
        head += [f"runnel at threads={threads}, µs", "Its peer", "Ratio"]
    return "### Real models\n\n" + table(head, list(rows.values()))


def other_costs_table(results: list[Result]) -> str:
    rows = []
    for target in targets.OTHERS:
        title, unit, _ = COSTS[target.cost]
        for r in results:
            if r.workload == target.workload and r.threads == targets.THREADS:
                costs = [r.cell([engine], target.cost) for engine in (".rnl", target.peer)]
                ratios = [r.ratio([target.peer], subject, target.cost) for subject in FORMATS]
                what = [r.workload, f"{title}, {unit}", costs[0], f"{costs[1]} ({target.peer})"]
                rows.append(
                    [*what, f"{target.ratio:g}", *(ratio_cell(x, target.ratio) for x in ratios)]
                )
    head = ["Workload", "Cost", "runnel", "Peer", "Target", *FORMATS]
    return "### Start-up and memory, at two threads\n\n" + table(head, rows) if rows else ""


def report(method: Method, results: list[Result], peaks: dict[int, float]) -> str:
    generated = [result for result in results if result.flops is not None]
    real = [result for result in results if result.flops is None]
    parts = [
        conditions(method, results, peaks),
        "A ratio is the faster peer's cost over runnel's. One in bold misses its target.",
        generated_table(generated, peaks) if generated else "",
        drop_in_table(generated),
        real_table(real) if real else "",
        openvino_table(results),
        other_costs_table(generated),
    ]
    return "\n\n".join(part for part in parts if part)
