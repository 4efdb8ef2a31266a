"""Times int8 models beside the peers, on the files that ONNX Runtime's own tools make."""

from __future__ import annotations

import importlib
import logging
import os
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable

import numpy as np

import networks
import targets
from formats.arithmetic import Arithmetic
from formats.net import Model
from formats.onnx import Onnx
from measure import Method, Trial, peak_flops, plan_trials, read_answers, sample
from report import Result, conditions, ratio_cell, table
from workers import OPENVINO
from workloads import Workload, minilm

OURS, PEER = "ONNX", "ONNX Runtime"
ENGINES = [OURS, PEER, OPENVINO]

# Writes the int8 form of a model to a path.
Quantizer = Callable[[Model, Path], None]


def quantization() -> Any:
    logging.disable(logging.WARNING)  # it advises pre-processing, which these models do not need
    return importlib.import_module("onnxruntime.quantization")


def published(_: Model, path: Path) -> None:
    hub = importlib.import_module("huggingface_hub")
    file = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    path.write_bytes(Path(file).read_bytes())


def dynamic(model: Model, path: Path) -> None:
    quantization().quantize_dynamic(model.path, path)


def qdq(activations: str = "QInt8", per_channel: bool = False) -> Quantizer:
    """Calibrated on the feeds. The defaults are the tool's own."""

    def quantize(model: Model, path: Path) -> None:
        tools, batches = quantization(), iter([model.feeds])
        methods = {"get_next": lambda _: next(batches, None)}
        reader = type("Reader", (tools.CalibrationDataReader,), methods)()
        dtype = tools.QuantType[activations]
        tools.quantize_static(
            model.path, path, reader, activation_type=dtype, per_channel=per_channel
        )

    return quantize


@dataclass(frozen=True)
class Recipe:
    network: str
    quantize: Quantizer


RECIPES = {
    "minilm_int8": Recipe("minilm", published),
    "encoder_dynamic": Recipe("encoder", dynamic),
    "resnet50_qdq": Recipe("resnet50", qdq()),
    "mobilenet2_qdq": Recipe("mobilenet2", qdq()),
    "resnet50_qdq_u8": Recipe("resnet50", qdq("QUInt8")),
    "mobilenet2_qdq_u8": Recipe("mobilenet2", qdq("QUInt8")),
    "resnet50_qdq_u8_per_channel": Recipe("resnet50", qdq("QUInt8", per_channel=True)),
    "mobilenet2_qdq_u8_per_channel": Recipe("mobilenet2", qdq("QUInt8", per_channel=True)),
}


def original(network: str, folder: Path) -> Workload:
    """The f32 model. MiniLM has the layers of `encoder`, and so its arithmetic."""
    describe = getattr(networks, "encoder" if network == "minilm" else network)
    describe(counter := Arithmetic(), np.random.default_rng(1))
    if network == "minilm":
        return replace(minilm(network, folder), flops=counter.flops)
    net = Onnx()
    model = net.save(folder, describe(net, np.random.default_rng(1)))
    return Workload(network, folder, {".onnx": model}, counter.flops)


def error(trial: Trial, exact: Trial) -> float:
    """The root mean square of the error, over that of the f32 answer."""
    ours, theirs = (np.concatenate(read_answers(t.answer)) for t in (trial, exact))
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def measure_quantized(method: Method, name: str, threads: int) -> tuple[Result, Trial]:
    """Also gives the peer's trial of the f32 model, for its answer."""
    folder = method.build / "workloads" / name
    (folder / "f32").mkdir(parents=True, exist_ok=True)
    f32 = original(RECIPES[name].network, folder / "f32")
    # Quantising takes longer than timing, so its result is kept for as long as its source is.
    source = f32.models[".onnx"]
    model = replace(source, path=folder / f"{zlib.crc32(source.path.read_bytes()):08x}.onnx")
    if not model.path.exists():
        RECIPES[name].quantize(source, unfinished := folder / "unfinished.onnx")
        unfinished.rename(model.path)
    exact = plan_trials(replace(method, engines=[PEER]), f32, threads)
    sample(replace(method, rounds=0), exact)
    trials = plan_trials(method, Workload(name, folder, {".onnx": model}), threads)
    sample(method, trials)
    return Result(name, f32.flops, threads, trials), exact[0]


def row(result: Result, exact: Trial, peak: float) -> list[str]:
    target = targets.QUANTIZED_SPEED[RECIPES[result.workload].network]
    speed = (result.flops or 0) / result.ours().median("run")
    errors = {trial.engine: error(trial, exact) for trial in result.trials}
    error_cells = [f"{errors[e]:.2%}" if e in errors else "" for e in ENGINES]
    if errors[OURS] > targets.QUANTIZED_ERROR * errors.get(PEER, errors[OURS]):
        error_cells[0] = f"**{error_cells[0]}**"
    return [
        result.workload,
        result.time_with_spread(),
        *(result.cell([peer]) for peer in (PEER, OPENVINO)),
        f"{target}",
        ratio_cell(result.ratio([PEER], OURS), target),
        ratio_cell(result.ratio([OPENVINO], OURS)),
        f"{speed / peak:.0%}" if peak else "",
        " / ".join(result.cell([engine], "memory") for engine in ENGINES),
        " / ".join(error_cells),
    ]


def report_quantized(method: Method, names: list[str], cpus: list[int]) -> str:
    method = replace(method, engines=[e for e in ENGINES if e == OURS or e in method.engines])
    os.sched_setaffinity(0, cpus)  # the workers inherit it
    peak = peak_flops(method.build, len(cpus), "int8")
    measured = [measure_quantized(method, name, len(cpus)) for name in names or RECIPES]
    head = ["Model", "runnel, µs", PEER, OPENVINO, "Target", f"Ratio to {PEER}"]
    head += [f"To {OPENVINO}", "Share of peak", "Peak memory, MiB", "Error against f32"]
    parts = [
        conditions(method, [result for result, _ in measured], {}),
        f"At threads={len(cpus)} the peak is {peak / 1e9:.0f} billion 8-bit operations a second."
        f" The last two columns are runnel's, {PEER}'s and {OPENVINO}'s.",
        table(head, [row(result, exact, peak) for result, exact in measured]),
    ]
    return "\n\n".join(parts)
