"""What is timed: generated networks in every format, and real models in their own."""

from __future__ import annotations

import importlib
import json
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Callable

import numpy as np

import networks
from formats.arithmetic import Arithmetic
from formats.graphdef import GraphDef
from formats.net import Model, Net, Writer
from formats.onnx import Onnx
from formats.rnl import Rnl

HERE = Path(__file__).resolve().parent
WRITERS: dict[str, type[Writer]] = {".rnl": Rnl, ".pb": GraphDef, ".onnx": Onnx}


@dataclass(frozen=True)
class Workload:
    name: str
    folder: Path
    models: dict[str, Model]  # by the file's suffix
    flops: int | None = None  # of a generated one


# Makes a workload, given its name and a folder for its files.
Recipe = Callable[[str, Path], Workload]


def generated(describe: Callable[[Net, networks.Random], str], name: str, folder: Path) -> Workload:
    models = {}
    for suffix, writer in WRITERS.items():
        net = writer()
        models[suffix] = net.save(folder, describe(net, np.random.default_rng(1)))
    describe(counter := Arithmetic(), np.random.default_rng(1))
    return Workload(name, folder, models, counter.flops)


def fashion(batch: int, name: str, folder: Path) -> Workload:
    """Its GraphDef is the one that TensorFlow itself froze."""
    workload = generated(partial(networks.fashion_cnn, batch), name, folder)
    frozen = replace(workload.models[".pb"], path=HERE / "fashion_frozen.pb", fetches=["logits"])
    return replace(workload, models=workload.models | {".pb": frozen})


def recorded(case: Path, name: str, folder: Path) -> Workload:
    """A folder with a model, case.json, which names its feeds and fetches, and feed_K.npy."""
    names = json.loads((case / "case.json").read_text())
    feeds = {feed: np.load(case / f"feed_{k}.npy") for k, feed in enumerate(names["feeds"])}
    path = next(case.glob("model.*"))
    return Workload(name, folder, {path.suffix: Model(path, names["fetches"], feeds)})


def minilm(name: str, folder: Path) -> Workload:
    hub = importlib.import_module("huggingface_hub")
    path = Path(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    ids = np.random.default_rng(1).integers(1000, 30000, (1, 128))
    feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return Workload(name, folder, {".onnx": Model(path, ["last_hidden_state"], feeds)})


GENERATED: dict[str, Recipe] = {
    "tiny": partial(generated, networks.tiny),
    "chain100": partial(generated, partial(networks.chain, 100)),
    "elementwise": partial(generated, networks.elementwise),
    "matmul1000": partial(generated, partial(networks.matmul, 1000)),
    "mlp_1": partial(generated, partial(networks.mlp, 1)),
    "mlp_256": partial(generated, partial(networks.mlp, 256)),
    "cnn_1": partial(fashion, 1),
    "cnn_256": partial(fashion, 256),
    "resnet50": partial(generated, networks.resnet50),
    "mobilenet2": partial(generated, networks.mobilenet2),
    "encoder": partial(generated, networks.encoder),
}


def real_models() -> dict[str, Recipe]:
    recipes: dict[str, Recipe] = {"minilm": minilm}
    if shared := os.environ.get("RUNNEL_SHARED"):
        for pattern in ("cases/graphdef/model_*/case.json", "cases/onnx/*/case.json"):
            for case in sorted(path.parent for path in Path(shared).glob(pattern)):
                recipes[case.name.removeprefix("model_")] = partial(recorded, case)
    return recipes


def make(recipe: Recipe, name: str, build: Path) -> Workload:
    folder = build / "workloads" / name
    folder.mkdir(parents=True, exist_ok=True)
    return recipe(name, folder)
