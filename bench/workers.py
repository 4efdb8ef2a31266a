"""The table of engines, and the process that runs one of them."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence


@dataclass(frozen=True)
class Engine:
    program: str
    reads: str  # the suffix of its model, or "keys" for a SavedModel by its signature's
    # Environments to try, of which the best counts. "{}" is the number of threads.
    settings: list[dict[str, str]] = field(default_factory=lambda: [{}])
    # The workloads that it can run, if not all.
    only: tuple[str, ...] = ()
    # Whether it is left out of a workload that it cannot run, rather than failing the command.
    may_refuse: bool = False


TENSORFLOW_SETTINGS = [
    {
        "TF_ENABLE_ONEDNN_OPTS": onednn,
        "TF_NUM_INTEROP_THREADS": scheduler,  # -1 runs the ops on the caller's thread
        "TF_NUM_INTRAOP_THREADS": "{}",
    }
    for onednn in ("0", "1")
    for scheduler in ("-1", "{}")
]

SUBJECTS = {
    ".rnl": Engine("bench_runnel", ".rnl"),
    "GraphDef": Engine("bench_runnel", ".pb"),
    "ONNX": Engine("bench_runnel", ".onnx"),
    "blas=openblas": Engine("bench_runnel", ".rnl", [{"RUNNEL_BLAS": "openblas"}]),
}
PEERS = {
    "libtensorflow": Engine("bench_tensorflow", ".pb", TENSORFLOW_SETTINGS),
    "ONNX Runtime": Engine("bench_onnxruntime", ".onnx"),
}
# It is shown beside them, but the targets are against those two.
OPENVINO = "OpenVINO"
DROP_IN = "drop-in"
OTHERS = {
    # libtensorflow's engine, only relinked. Like that, it is kept off any GPU.
    DROP_IN: Engine(
        "bench_drop_in", ".pb", [{"TF_NUM_INTRAOP_THREADS": "{}", "RUNNEL_DISABLE": "cuda"}]
    ),
    OPENVINO: Engine("bench_openvino", ".onnx", may_refuse=True),
    "SavedModel": Engine("bench_runnel", "keys"),
    "cblas_sgemm": Engine("bench_cblas", ".rnl", only=("matmul1000",)),
}
ENGINES = SUBJECTS | PEERS | OTHERS


class BenchError(Exception):
    pass


class Worker:
    """A process that is stopped between its rounds, so that no spinning pool slows another."""

    def __init__(self, command: Sequence[str], settings: dict[str, str], log: Path) -> None:
        self.log = log
        with log.open("w") as errors:
            start = time.perf_counter()
            self.process = subprocess.Popen(
                command,
                env={**os.environ, **settings},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
            self.version = self.reply()
            self.start_seconds = time.perf_counter() - start

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def reply(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        if not line:
            status = self.process.wait()
            raise BenchError(f"{self.log.stem} ended with {status}:\n{self.log.read_text()}")
        self.process.send_signal(signal.SIGSTOP)
        return line.strip()

    def seconds_a_run(self, duration: float) -> float:
        print(duration, file=self.process.stdin, flush=True)
        self.process.send_signal(signal.SIGCONT)
        return float(self.reply())

    def warm_up(self, duration: float) -> None:
        """Moves each thread once, as Linux may leave it on its parent's processor for a second."""
        allowed = sorted(os.sched_getaffinity(0))
        threads = sorted(
            int(path.name) for path in Path(f"/proc/{self.process.pid}/task").iterdir()
        )
        for index, thread in enumerate(threads):
            os.sched_setaffinity(thread, [allowed[index % len(allowed)]])
        self.seconds_a_run(duration)
        for thread in threads:
            os.sched_setaffinity(thread, allowed)

    def peak_bytes(self) -> int:
        """Not from getrusage, whose figure starts at that of the parent."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024
