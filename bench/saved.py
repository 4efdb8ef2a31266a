"""Times SavedModels from a program's start to its first answer."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

import numpy as np

import targets
from formats.net import Model
from measure import Method, measure
from report import Result, ratio_cell, table
from workers import DROP_IN
from workloads import Workload

SHAPES = {"cnn": (1, 28, 28, 1), "resnet50": (1, 224, 224, 3)}
SUBJECTS = ["SavedModel", DROP_IN]
STARTS = 7


def workload(name: str, folder: Path) -> Workload:
    images = np.random.default_rng(0).random(SHAPES[name], np.float32)
    by_keys = Model(folder / name, ["output_0"], {"images": images})
    by_nodes = Model(
        folder / name, ["StatefulPartitionedCall_1"], {"serving_default_images": images}
    )
    return Workload(name, folder, {"keys": by_keys, ".pb": by_nodes})


def report_saved(method: Method) -> str:
    """`$PYTHON` must have TensorFlow."""
    folder = method.build / "saved"
    if not (folder / "resnet50" / "saved_model.pb").exists():
        script = Path(__file__).with_name("saved_export.py")
        subprocess.run([os.environ["PYTHON"], script, folder], check=True, capture_output=True)
    method = Method(method.build, method.rounds, method.seconds, [*SUBJECTS, "libtensorflow"])
    rows = []
    for name, target in targets.SAVED_MODEL_START.items():
        trials = measure(method, workload(name, folder), targets.THREADS, STARTS)
        result = Result(name, None, targets.THREADS, trials)
        starts = [result.cell([engine], "start") for engine in method.engines]
        ratios = [ratio_cell(result.ratio(["libtensorflow"], s, "start"), target) for s in SUBJECTS]
        runs = ratio_cell(result.ratio(["libtensorflow"], DROP_IN))
        rows.append([name, *starts, f"{target}", *ratios, runs])
    head = ["Model", "`runnel.h`, ms", "Drop-in", "libtensorflow", "Target"]
    head += ["Ratio of `runnel.h`", "Of the drop-in", "Of its later runs"]
    return "### From start to first answer, at two threads\n\n" + table(head, rows)
