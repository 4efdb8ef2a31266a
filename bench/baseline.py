"""Times this build of runnel beside another, to see what a change has cost."""

from __future__ import annotations

import statistics
from dataclasses import replace
from pathlib import Path

from measure import Method, Trial, plan_trials, take_turns
from report import table
from workers import SUBJECTS
from workloads import Workload

# Where a process's memory happens to lie moves its speed by a few percent, for as long as it lives.
LAUNCHES = 3


def twin_in(build: Path, trial: Trial) -> Trial:
    program, model, threads, _, *arguments = trial.command
    answer = trial.answer.with_name(f"baseline {trial.answer.name}")
    command = [str(build / "bin" / Path(program).name), model, threads, str(answer), *arguments]
    return Trial(f"baseline {trial.engine}", command, trial.settings, answer)


def time_ratio(ours: Trial, theirs: Trial, cost: str) -> float:
    """The median over pairs of adjacent turns, which a slow spell of the machine hits alike."""
    return statistics.median(a / b for a, b in zip(ours.samples[cost], theirs.samples[cost]))


def compare_builds(method: Method, baseline: Path, workload: Workload, threads: int) -> list[str]:
    """One row of the table."""
    engines = [engine for engine in method.engines if engine in SUBJECTS]
    pairs = {
        trial.engine: (trial, twin_in(baseline, trial))
        for trial in plan_trials(replace(method, engines=engines), workload, threads)
    }
    for pair in pairs.values():
        for launch in range(LAUNCHES):
            take_turns(method, list(pair[:: -1 if launch % 2 else 1]))
    cells = [f"{time_ratio(*pairs[name], 'run'):.3f}" if name in pairs else "" for name in SUBJECTS]
    first = next(iter(pairs.values()))
    costs = [f"{time_ratio(*first, cost):.2f}" for cost in ("start", "memory")]
    return [workload.name, str(threads), *cells, *costs]


def report_builds(baseline: Path, rows: list[list[str]]) -> str:
    head = ["Workload", "Threads", *SUBJECTS, "Start", "Peak memory"]
    return f"This build's cost over that of {baseline}; below 1 is better.\n\n{table(head, rows)}"
