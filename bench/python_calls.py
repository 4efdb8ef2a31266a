"""Times a call from Python beside the same run from C, and beside ONNX Runtime's Python.

pip install . onnxruntime && python bench/python_calls.py
"""

from __future__ import annotations

import re
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import runnel

from workloads import GENERATED, make

ROUNDS = 9
ROUND_SECONDS = 0.05


def median_seconds(calls: list[Callable[[], object]]) -> list[float]:
    """The calls take turns, so that a busy moment slows them alike."""
    counts = [max(int(ROUND_SECONDS * 20 / timeit.timeit(call, number=20)), 1) for call in calls]
    rounds = [
        [timeit.timeit(call, number=count) / count for call, count in zip(calls, counts)]
        for _ in range(ROUNDS)
    ]
    return [statistics.median(times) for times in zip(*rounds)]


def seconds_from_c(path: Path) -> float:
    """The command makes up the inputs, and reuses its fetches as a C program would."""
    command = [str(Path(sys.executable).with_name("runnel")), "bench", str(path)]
    command += ["--threads", "1", "--disable", "cuda", "--log", "off"]
    rate = re.findall(
        r"median .*\(([\d.]+) runs a second", subprocess.check_output(command, text=True)
    )
    return 1 / float(rate[0])


def compare(name: str, folder: Path) -> None:
    model = make(GENERATED[name], name, folder).models[".onnx"]
    ours = runnel.Session(runnel.load(model.path), threads=1, disable="cuda")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(model.path, options, providers=["CPUExecutionProvider"])
    fetches, feeds = model.fetches, model.feeds
    np.testing.assert_allclose(ours.run(fetches, feeds), peer.run(fetches, feeds), 1e-3, 1e-5)
    python, theirs = median_seconds(
        [lambda: ours.run(fetches, feeds), lambda: peer.run(fetches, feeds)]
    )
    c = seconds_from_c(model.path)
    microseconds = "".join(f"{seconds * 1e6:14.2f}" for seconds in (c, python, python - c, theirs))
    print(f"{name:10}{microseconds}{theirs / python:14.1f}")


def main() -> None:
    headings = ["C, us", "Python, us", "added, us", "ORT, us", "times faster"]
    print(" " * 10 + "".join(f"{heading:>14}" for heading in headings))
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or ["tiny", "mlp_1"]:
            compare(name, Path(folder))


if __name__ == "__main__":
    main()
