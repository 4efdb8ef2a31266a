"""Counts the launches and waits of a steady run of each network, with no GPU.

The counts are those of `runnel place --resident --json` for a simulated GPU. Where a network is
small enough, it is also run on the CUDA doubles, which must count one graph launch and one wait.
The exit status is 1 if a limit is passed.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from binding import Library, Run

HERE = Path(__file__).resolve().parent
CAPABILITIES = {"t4": 75, "rtx3050": 86, "rtx4090": 89, "h100": 90}
# A plan is launched plainly once, and then captured, twice if its variables alternate.
WARM_UP_RUNS = 4


@dataclass(frozen=True)
class Model:
    """`sizes` are those of its open dimensions after the batch. `on_doubles` are the batches at
    which the doubles, which check every access of every kernel, take only seconds."""

    name: str
    limit: int | None = None
    batches: tuple[int, ...] = (1, 2, 7, 32)
    on_doubles: tuple[int, ...] = ()
    sizes: tuple[int, ...] = ()
    path: Path | None = None


def both_dtypes(name: str, limit: int | None = None, **details: Any) -> list[Model]:
    return [Model(f"{name}-{dtype}", limit, **details) for dtype in ("f32", "f16")]


SMALL: dict[str, Any] = {"batches": (1, 2, 7, 32, 256), "on_doubles": (1, 7)}
MODELS = [
    *both_dtypes("tiny", **SMALL),
    *both_dtypes("chain100", **SMALL),
    *both_dtypes("elementwise", batches=(7, 8192), on_doubles=(7,)),
    *both_dtypes("matmul", batches=(7, 4096), on_doubles=(7,)),
    *both_dtypes("mlp", 4, **SMALL),
    *both_dtypes("cnn", **SMALL),
    Model("resnet50-f32", 90),
    Model("resnet50-f16", 70),
    *both_dtypes("mobilenet2", 62),
    *both_dtypes("bert", 100),
    *both_dtypes("decode", 130),
    *both_dtypes("lstm", 430, batches=(1, 2, 7, 64), on_doubles=(7,)),
    Model("training", 45, (1, 2, 7, 100, 2048), (2,), path=HERE / "train.rnl"),
    Model("minilm", sizes=(16,), on_doubles=(1,)),
    Model("distilgpt2", sizes=(16,)),
    Model("whisper", batches=(1, 2, 7), sizes=(80, 3000)),
]


@dataclass
class Counter:
    build: Path
    card: str
    rn: Library = field(init=False)

    def __post_init__(self) -> None:
        self.rn = Library(self.build / "librunnel.so")

    def feeds(self, model: Model, path: Path, batch: int) -> dict[str, Any]:
        """Ones, which are valid as tokens, masks and labels too. They take no memory yet."""
        feeds = {}
        for name, (dtype, shape) in self.rn.inputs_of(path).items():
            open_sizes = iter((batch, *model.sizes))
            sizes = [size if size >= 0 else next(open_sizes, batch) for size in shape]
            feeds[name] = np.broadcast_to(np.ones((), dtype), sizes)
        return feeds

    def planned(self, path: Path, feeds: dict[str, Any]) -> dict[str, Any]:
        command = [str(self.build / "bin/runnel"), "place", str(path), "--resident", "--json"]
        command += ["--sim-gpus", self.card, "--log", "error"]
        command += [f"--shape={name}={','.join(map(str, a.shape))}" for name, a in feeds.items()]
        totals: dict[str, Any] = json.loads(subprocess.check_output(command))["totals"]
        return totals

    def counted(self, path: Path, feeds: dict[str, Any]) -> dict[str, int]:
        """What the doubles see of one steady run."""
        folder = self.build / "doubles"
        header = (HERE.parents[1] / "tests/doubles/control.h").read_text()
        fields = [(name, ctypes.c_int64) for name in re.findall(r"^ +X\((\w+)\)", header, re.M)]
        doubles = ctypes.CDLL(str(folder / "libcuda-doubles.so"))
        doubles.doubles_count.restype = type("Counts", (ctypes.Structure,), {"_fields_": fields})
        doubles.doubles_set(b"CAPABILITY", b"%d" % CAPABILITIES[self.card])
        run = Run(self.rn, path, feeds, library_path=folder / "13", cache_dir="off")
        try:
            for _ in range(WARM_UP_RUNS):
                run()
            doubles.doubles_reset_counts()
            run()
            counts = doubles.doubles_count()
        finally:
            run.close()
        return {name: getattr(counts, name) for name, _ in fields}

    def check(self, model: Model, path: Path, batch: int, on_doubles: bool) -> bool:
        feeds = self.feeds(model, path, batch)
        totals = self.planned(path, feeds)
        passed = totals["waits"] == 1 and totals["launches"] <= (model.limit or totals["launches"])
        line = f"{model.name:22} {batch:5} {totals['launches']:8} {model.limit or '':>5}"
        line += f" {totals['waits']:5}"
        if on_doubles:
            counts = self.counted(path, feeds)
            unreplayed = counts["launches"] + counts["library_work"]
            passed &= (counts["graph_launches"], counts["waits"], unreplayed) == (1, 1, 0)
            line += f"  {counts['graph_launches']} graph launch of {counts['replayed_nodes']} nodes"
            line += f", {unreplayed} other launches, {counts['waits']} wait"
        print(f"{'ok' if passed else 'MISSED':6} {line}", flush=True)
        return bool(passed)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/gpu/launches", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--card", choices=list(CAPABILITIES), default="h100")
    parser.add_argument("--batch", type=int, action="append", help="in place of the usual ones")
    parser.add_argument("--dynamo", action="store_true", help="use PyTorch's newer exporter")
    parser.add_argument("--doubles", choices=("none", "small", "all"), default="small")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the models that start so")
    arguments = parser.parse_args()
    for name in arguments.names:
        if not any(model.name.startswith(name) for model in MODELS):
            parser.error(f"no model starts with '{name}'")
    return arguments


def obtain(model: Model, folder: Path, dynamo: bool) -> Path:
    """PyTorch works in a process of its own, so that it never meets the doubles."""
    name = model.name + "-dynamo" * dynamo
    path = model.path or folder / f"{name}.onnx"
    if not path.exists():
        command = [sys.executable, "-B", str(HERE / "export.py"), str(folder), name]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path


def main() -> int:
    arguments = parse_arguments()
    counter = Counter(arguments.build.resolve(), arguments.card)
    print(f"{'':6} {'Model':22} Batch Launches Limit Waits  On the doubles, which are not a GPU")
    misses = 0
    for model in MODELS:
        if not model.name.startswith(tuple(arguments.names) or ""):
            continue
        path = obtain(model, arguments.folder, arguments.dynamo)
        for batch in arguments.batch or model.batches:
            is_small = arguments.doubles == "small" and batch in model.on_doubles
            misses += not counter.check(model, path, batch, is_small or arguments.doubles == "all")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
