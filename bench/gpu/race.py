"""Checks and times runnel beside eager, graphed and compiled PyTorch, for scripts/gpu-check.

torch.compile takes up to a minute for a network, so several processes prepare their cases side by
side. They then time them in turn, each with the GPU to itself. Every case gives one line: a
verdict, a tab, and what was found.
"""

from __future__ import annotations

import argparse
import contextlib
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

import torch

from binding import Library, Run, distance
from cases import COMPILED, DTYPES, EAGER, GRAPHED, Case, Tensors, all_cases

# How far a result may always be from that in f64. It may also be three times as far as PyTorch's.
LEAST_TOLERANCE = {"f32": 1e-5, "tf32": 5e-3, "f16": 5e-3}
COMPARED_ELEMENTS = 1 << 20
# Separate runs on an H100 agreed to within this share of the time, or this many seconds.
NOISE, LEAST_NOISE = 0.05, 3e-6
SECONDS_EACH = 0.15
PREPARING_SHARE = 0.6  # of the time; the rest is for timing
GPU_BYTES_EACH = 8 << 30  # the largest case takes about this much while it is checked in f64


class OutOfTime(BaseException):
    """No Exception, which torch.compile would catch and carry on from."""


@contextlib.contextmanager
def until(deadline: float) -> Iterator[None]:
    def interrupt(*_: Any) -> None:
        raise OutOfTime

    if time.time() >= deadline:
        raise OutOfTime
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, max(deadline - time.time(), 1e-3))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def sample(result: Any) -> Any:
    """The same elements of an array or of a tensor, however it lies in memory."""
    flat = torch.as_tensor(result).flatten()
    return flat[:: len(flat) // COMPARED_ELEMENTS | 1].double().cpu().numpy()


def median_seconds(call: Callable[[], Any], seconds: float) -> float:
    for _ in range(4):
        call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def judge(case: Case, ours: float, theirs: dict[str, float]) -> tuple[str, str]:
    text = f"runnel {ours * 1e6:.1f} us" + "".join(
        f", {k} {t * 1e6:.1f}" for k, t in theirs.items()
    )
    best = min(theirs[peer] for peer in case.peers if peer in theirs)
    text += f", ratio {best / ours:.2f}"
    if case.target is None:
        return "ok", text
    text += f" (target: {case.target:.2f} against {' or '.join(case.peers)})"
    allowed = best / case.target
    if ours > allowed + max(allowed * NOISE, LEAST_NOISE):
        return "MISSED", text
    lacking = [peer for peer in case.peers if peer not in theirs]
    return (
        ("not run", f"{text}, with no time of {lacking[0]} PyTorch") if lacking else ("met", text)
    )


@dataclass
class Entry:
    case: Case
    findings: str = ""  # of its check, once that has passed
    compiled: Any = None
    notes: list[str] = field(default_factory=list)


class Worker:
    """In a rehearsal runnel is on the CUDA doubles, PyTorch is on the CPU, and no time is given."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.rn = Library(arguments.library)
        self.folder: Path = arguments.folder
        self.rehearsal: bool = arguments.rehearse
        self.device = "cpu" if self.rehearsal else "cuda"
        torch.set_grad_enabled(False)
        torch.set_num_threads(2)
        # The cases share code, and each is a new shape of it.
        torch._dynamo.config.cache_size_limit = 256

    def start(self, case: Case) -> Tensors:
        torch.backends.cuda.matmul.allow_tf32 = case.mode == "tf32"
        torch.backends.cudnn.allow_tf32 = case.mode == "tf32"
        torch.manual_seed(0)
        return case.feeds(self.device)

    def runnel(self, case: Case, feeds: Tensors, **options: Any) -> contextlib.closing[Run]:
        arrays = {name: x.cpu().numpy() for name, x in feeds.items()}
        model = case.model(feeds, self.folder)
        return contextlib.closing(Run(self.rn, model, arrays, tf32=case.mode == "tf32", **options))

    def answer(self, case: Case, feeds: Tensors, **options: Any) -> Any:
        """That of a steady run. A warning means that a fast path has been turned off."""
        with self.runnel(case, feeds, **options) as run:
            for _ in range(0 if case.trains else 2):
                run()
            if run.warnings:
                raise RuntimeError(run.warnings[0])
            return sample(run.results()[0])

    def check(self, case: Case) -> str:
        feeds = self.start(case)
        fast = self.answer(case, feeds)
        plain = self.answer(case, feeds, gpu_plain_kernels=True, gpu_replay=False)
        tolerance = LEAST_TOLERANCE[case.mode]
        errors = {"the plain kernels": distance(fast, plain)}
        if not case.trains:
            wide = [x.double() if x.is_floating_point() else x for x in feeds.values()]
            exact = sample(case.function(torch.float64, self.device)(*wide))
            theirs = sample(case.function(DTYPES[case.mode], self.device)(*feeds.values()))
            tolerance = max(tolerance, 3 * distance(theirs, exact))
            errors["f64"] = distance(fast, exact)
        findings = " and ".join(f"{error:.0e} from {what}" for what, error in errors.items())
        if not all(error <= tolerance for error in errors.values()):
            raise RuntimeError(f"its answer is {findings}, where {tolerance:.0e} is allowed")
        return findings

    def compile(self, case: Case) -> Any:
        feeds = self.start(case)
        function = case.function(DTYPES[case.mode], self.device)
        backend = "eager" if self.rehearsal else "inductor"
        compiled = torch.compile(function, dynamic=False, backend=backend)
        compiled(*feeds.values())
        return compiled

    def waited(self, call: Callable[[], Any]) -> Callable[[], Any]:
        return call if self.rehearsal else lambda: (call(), torch.cuda.synchronize())

    def graphed(self, call: Callable[[], Any]) -> Callable[[], Any]:
        if self.rehearsal:
            return call
        # PyTorch wants its warm-up on another stream than the default.
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                call()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            call()
        return self.waited(graph.replay)

    def contenders(self, entry: Entry, feeds: Tensors) -> Iterator[tuple[str, Any, Any]]:
        """Each is a peer, what wraps its call, and the call. Images are tried in both layouts."""
        case, inputs = entry.case, list(feeds.values())
        function = case.function(DTYPES[case.mode], self.device)
        yield EAGER, self.waited, lambda: function(*inputs)
        yield GRAPHED, self.graphed, lambda: function(*inputs)
        if entry.compiled:
            yield COMPILED, self.graphed, lambda: entry.compiled(*inputs)
        if isinstance(function, torch.nn.Module) and inputs[0].dim() == 4:
            function = function.to(memory_format=torch.channels_last)
            inputs = [inputs[0].contiguous(memory_format=torch.channels_last)]
            yield EAGER, self.waited, lambda: function(*inputs)
            yield GRAPHED, self.graphed, lambda: function(*inputs)

    def time(self, entry: Entry) -> tuple[str, str]:
        seconds = 0 if self.rehearsal else SECONDS_EACH
        feeds = self.start(entry.case)
        with self.runnel(entry.case, feeds) as run:
            ours = median_seconds(run, seconds)
        theirs: dict[str, float] = {}
        for peer, wrap, call in self.contenders(entry, feeds):
            try:
                taken = median_seconds(wrap(call), seconds)
                theirs[peer] = min(taken, theirs.get(peer, taken))
            except RuntimeError as error:
                entry.notes.append(f"{peer} PyTorch failed: {first_line(error)}")
        verdict, text = judge(entry.case, ours, theirs)
        return ("ok", "no verdict on speed") if self.rehearsal else (verdict, text)


def first_line(error: BaseException) -> str:
    return f"{error}\n".splitlines()[0][:200] or type(error).__name__


def report(verdict: str, case: Case, *parts: str) -> None:
    print(f"{verdict}\t{case.name}: {'; '.join(filter(None, parts))}", flush=True)


@contextlib.contextmanager
def reporting(entry: Entry) -> Iterator[None]:
    """Whatever stops a case becomes its line, and the next case goes on."""
    try:
        yield
    except OutOfTime:
        report("not run", entry.case, "out of time", entry.findings)
    except (ImportError, torch.cuda.OutOfMemoryError) as error:
        report("not run", entry.case, first_line(error), entry.findings)
    except Exception as error:
        report("FAILED", entry.case, first_line(error))
    finally:
        torch.cuda.empty_cache()


def prepare(worker: Worker, cases: list[Case], deadline: float) -> list[Entry]:
    """Checks come first, and torch.compile gets the time that they leave."""
    entries = [Entry(case) for case in cases]
    for entry in entries:
        with reporting(entry), until(deadline):
            entry.findings = worker.check(entry.case)
    entries = [entry for entry in entries if entry.findings]
    for entry in sorted(entries, key=lambda entry: COMPILED not in entry.case.peers):
        try:
            with until(deadline):
                entry.compiled = None if entry.case.trains else worker.compile(entry.case)
        except OutOfTime:
            break
        except Exception as error:
            entry.notes.append(f"torch.compile failed: {first_line(error)}")
        finally:
            torch.cuda.empty_cache()
    return entries


def chosen_cases(arguments: argparse.Namespace) -> list[Case]:
    starts = tuple(arguments.cases.split(","))
    return [case for case in all_cases(arguments.rehearse) if case.name.startswith(starts)]


def work(arguments: argparse.Namespace, number: int, ready: Any, gpu: Any) -> None:
    end = arguments.start + arguments.seconds
    worker = Worker(arguments)
    # cuDNN's autotuner must choose nothing while the GPU is shared.
    torch.backends.cudnn.deterministic = True
    cases = chosen_cases(arguments)[number :: arguments.jobs]
    try:
        entries = prepare(worker, cases, arguments.start + arguments.seconds * PREPARING_SHARE)
    finally:
        ready.release()
    torch.backends.cudnn.deterministic = False
    torch.backends.cudnn.benchmark = True
    for entry in entries:
        with reporting(entry), until(end), gpu:
            verdict, text = worker.time(entry)
            report(verdict, entry.case, text, entry.findings, *entry.notes)


def count_jobs(rehearsal: bool) -> int:
    if rehearsal:
        return 2
    room = torch.cuda.get_device_properties(0).total_memory // GPU_BYTES_EACH
    return int(max(1, min(len(os.sched_getaffinity(0)) // 2, room)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("folder", type=Path, help="for the exported networks")
    parser.add_argument("seconds", type=float)
    parser.add_argument(
        "--cases", default="", help="only those whose names start with one of these"
    )
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args(namespace=argparse.Namespace(start=time.time()))
    if not chosen_cases(arguments):
        parser.error(f"no case starts with '{arguments.cases}'")
    arguments.jobs = min(count_jobs(arguments.rehearse), len(chosen_cases(arguments)))
    os.environ.update(TORCHINDUCTOR_FREEZING="1", TORCHINDUCTOR_COMPILE_THREADS="1")

    context = multiprocessing.get_context("spawn")
    ready, gpu = context.Semaphore(0), context.Lock()
    workers = [
        context.Process(target=work, args=(arguments, number, ready, gpu))
        for number in range(arguments.jobs)
    ]
    with gpu:
        for worker in workers:
            worker.start()
        # One that has crashed never says that it is ready.
        prepared = 0
        while prepared + sum(bool(worker.exitcode) for worker in workers) < len(workers):
            prepared += ready.acquire(timeout=0.2)
    for worker in workers:
        worker.join()
    return int(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    raise SystemExit(main())
