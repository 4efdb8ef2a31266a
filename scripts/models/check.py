"""Checks each model, as it is and converted, at all its shapes in one session."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import runnel

from sources import MODELS, Model


def error_of(got: Any, expected: Any) -> float:
    if got.shape != expected.shape or got.dtype != expected.dtype:
        raise RuntimeError(f"got {got.dtype}{got.shape}, not {expected.dtype}{expected.shape}")
    if not expected.size:
        return 0
    return float(np.abs(got - expected).max() / np.abs(expected).max())


def check(model: Model, path: Path) -> bool:
    peer = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in peer.get_outputs()]
    runs = []
    for feeds in model.runs():
        # ONNX Runtime's optimiser turns inputs of i64 into i32.
        narrowed = [given.name for given in peer.get_inputs() if given.type == "tensor(int32)"]
        feeds.update({name: feeds[name].astype(np.int32) for name in narrowed})
        expected = peer.run(names, feeds)
        if model.shared:
            feeds[model.shared] = expected[names.index(model.shared)]
        runs.append((feeds, expected))
    errors: list[float] = []
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        converted = Path(folder) / "model.rnl"
        graph = runnel.load(path)
        graph.save(converted)
        for form in graph, runnel.load(converted):
            with runnel.Session(form) as session:
                for feeds, expected in runs:
                    errors += map(error_of, session.run(names, feeds), expected)
    worst = float(np.max(errors))
    passed = worst <= model.tolerance
    print(f"{'ok' if passed else 'FAILED':6} {model.name:24} {len(runs)} runs, error {worst:.1e}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-models", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help=argparse.SUPPRESS)
    known = [model.name for model in MODELS]
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(known):
        parser.error(f"there is no model '{name}'; there are {', '.join(known)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(f"Against ONNX Runtime {onnxruntime.__version__}; errors are of the largest value.")
    failures = 0
    for model in MODELS:
        if arguments.names and model.name not in arguments.names:
            continue
        try:
            failures += not check(model, model.obtain(arguments.folder))
        except (RuntimeError, runnel.Error) as error:
            print(f"FAILED {model.name}: {error}")
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
