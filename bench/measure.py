"""Measures every engine on one workload, in turns, and checks that their answers agree."""

from __future__ import annotations

import statistics
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from formats.net import Array, Model
from workers import ENGINES, BenchError, Worker
from workloads import Workload

STARTS = 3  # launches, where the start is reported
TOLERANCE = 1e-4  # of the largest value
HOPELESS = 1.5  # a setting that takes this many times its engine's best is timed no further
CHANCES = 3  # turns that it has first, as one or two may fall in a slow spell of the machine


@dataclass(frozen=True)
class Method:
    build: Path
    rounds: int
    seconds: float
    engines: list[str]


@dataclass
class Trial:
    """One engine with one of its settings."""

    engine: str
    command: list[str]
    settings: dict[str, str]
    answer: Path
    version: str = ""
    samples: dict[str, list[float]] = field(
        default_factory=lambda: {"run": [], "start": [], "memory": []}
    )

    def launch(self) -> Worker:
        worker = Worker(self.command, self.settings, self.answer.with_suffix(".log"))
        self.version = worker.version
        self.samples["start"].append(worker.start_seconds)
        return worker

    def median(self, cost: str) -> float:
        return statistics.median(self.samples[cost])


def job_arguments(model: Model, files: Path) -> list[str]:
    """Writes the feeds, with names that start as `files`."""
    arguments = []
    for index, (name, array) in enumerate(model.feeds.items()):
        path = files.with_name(f"{files.name} {index}.feed")
        array.tofile(path)
        arguments += [name, array.dtype.name, " ".join(map(str, array.shape)), str(path)]
    return [*arguments, "--", *model.fetches]


def plan_trials(method: Method, workload: Workload, threads: int) -> list[Trial]:
    trials = []
    for name in method.engines:
        engine = ENGINES[name]
        model = workload.models.get(engine.reads)
        if not model or (engine.only and workload.name not in engine.only):
            continue
        arguments = job_arguments(model, workload.folder / name)
        for index, settings in enumerate(engine.settings):
            answer = workload.folder / f"{name} {index}.answer"
            job = [method.build / "bin" / engine.program, model.path, threads, answer, *arguments]
            environment = {key: value.format(threads) for key, value in settings.items()}
            trials.append(Trial(name, list(map(str, job)), environment, answer))
    return trials


def read_answers(path: Path) -> list[Array]:
    answers = []
    with path.open("rb") as file:
        while heading := file.readline().decode():
            dtype, size = heading.split()
            answers.append(np.frombuffer(file.read(int(size)), dtype).astype(np.float64))
    return answers


def check_answers(trials: list[Trial]) -> None:
    first, *others = [read_answers(trial.answer) for trial in trials]
    if not any(answer.any() for answer in first):
        raise BenchError(f"{trials[0].answer} is all zeros, which shows nothing")
    for trial, answers in zip(trials[1:], others):
        for ours, theirs in zip(first, answers):
            limit = TOLERANCE * np.abs(ours).max(initial=0)
            if ours.shape != theirs.shape or not (np.abs(theirs - ours) <= limit).all():
                raise BenchError(f"{trials[0].answer} does not agree with {trial.answer}")


def is_hopeless(trial: Trial, trials: list[Trial]) -> bool:
    best = min(other.median("run") for other in trials if other.engine == trial.engine)
    times = trial.samples["run"]
    return len(times) >= CHANCES and min(times) > HOPELESS * best


def sample(method: Method, trials: list[Trial]) -> None:
    """Launches each trial once more, and adds to its samples."""
    with ExitStack() as stack:
        workers = [(trial, stack.enter_context(trial.launch())) for trial in trials]
        for _, worker in workers:
            worker.warm_up(method.seconds / 2)
        turns = workers
        for _ in range(method.rounds):
            for trial, worker in turns:
                trial.samples["run"].append(worker.seconds_a_run(method.seconds))
            turns = [turn for turn in turns[::-1] if not is_hopeless(turn[0], trials)]
        for trial, worker in workers:
            trial.samples["memory"].append(worker.peak_bytes())


def take_turns(method: Method, trials: list[Trial]) -> None:
    sample(method, trials)
    check_answers(trials)


def can_run(trial: Trial) -> bool:
    if not ENGINES[trial.engine].may_refuse:
        return True
    try:
        with trial.launch():
            return True
    except BenchError as error:
        print(f"Left out: {error}", file=sys.stderr)
        return False


def measure(method: Method, workload: Workload, threads: int, starts: int = STARTS) -> list[Trial]:
    trials = list(filter(can_run, plan_trials(method, workload, threads)))
    for trial in trials * (starts - 1):
        with trial.launch():
            pass
    take_turns(method, trials)
    return trials


def peak_flops(build: Path, threads: int, dtype: str = "f32") -> float:
    """What that many processors can multiply and add in a second, all at once."""
    command = [str(build / "bin/bench_peak"), dtype]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(threads)]
    return sum(float(process.communicate()[0]) for process in processes)
