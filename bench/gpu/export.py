"""Writes the networks of the GPU benchmarks as ONNX files, whose dimension `batch` is open.

A model is NAME-f32 or NAME-f16 for a network of networks.py, or one of those that are published on
Hugging Face. With -dynamo after it, PyTorch's newer exporter writes it. A file that exists is kept.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from networks import BATCH, NETWORKS

DTYPES = {"f32": torch.float32, "f16": torch.float16}
PUBLISHED_AS_ONNX = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "whisper": ("Xenova/whisper-tiny", "onnx/encoder_model.onnx"),
}
MODELS = [f"{name}-{dtype}" for name in NETWORKS for dtype in DTYPES]
MODELS += [*PUBLISHED_AS_ONNX, "distilgpt2"]

OpenAxes = dict[str, dict[int, str]]


def export(module: Any, feeds: dict[str, Any], axes: OpenAxes, path: Path, dynamo: bool) -> None:
    how: dict[str, Any] = {"dynamic_axes": axes, "opset_version": 17}
    if dynamo:
        how = {"dynamic_shapes": tuple(axes.values()), "verbose": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(feeds.values()),
            str(path),
            input_names=list(feeds),
            output_names=["y"],
            dynamo=dynamo,
            **how,
        )


def export_network(name: str, dtype: Any, path: Path, dynamo: bool) -> None:
    network = NETWORKS[name]
    axes = {
        feed: {axis: BATCH for axis, size in enumerate(shape) if size == BATCH}
        for feed, shape in network.inputs.items()
    }
    # The newer exporter would take a size of 1 to be fixed.
    export(network.module(dtype), network.feeds(1 + dynamo, dtype), axes, path, dynamo)


class LanguageModel(torch.nn.Module):  # type: ignore[misc]
    """From tokens to logits, with the published weights and the code of `transformers`."""

    def __init__(self, repository: str) -> None:
        from transformers import AutoModelForCausalLM

        super().__init__()
        self.published = AutoModelForCausalLM.from_pretrained(repository)

    def forward(self, tokens: Any, mask: Any) -> Any:
        return self.published(tokens, attention_mask=mask, use_cache=False).logits


def export_distilgpt2(path: Path, dynamo: bool) -> None:
    tokens = torch.arange(18).view(2, 9)
    feeds = {"input_ids": tokens, "attention_mask": (tokens < 17).long()}
    axes = {feed: {0: BATCH, 1: "length"} for feed in feeds}
    export(LanguageModel("distilbert/distilgpt2").eval(), feeds, axes, path, dynamo)


def write(model: str, path: Path) -> None:
    name, *details = model.split("-")
    dynamo = "dynamo" in details
    if name in PUBLISHED_AS_ONNX:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(*PUBLISHED_AS_ONNX[name]), path)
    elif name == "distilgpt2":
        export_distilgpt2(path, dynamo)
    else:
        export_network(name, DTYPES[details[0]], path, dynamo)


def obtain(model: str, folder: Path) -> Path:
    """The model's file. It appears last, after any file of weights, so it is never half made."""
    path = folder / f"{model}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            write(model, Path(draft, path.name))
            for part in sorted(Path(draft).iterdir(), key=lambda part: part.name == path.name):
                part.replace(folder / part.name)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    arguments = parser.parse_args()
    for model in arguments.models:
        if model not in MODELS and model[: -len("-dynamo")] not in MODELS:
            parser.error(f"there is no model '{model}'")
    for model in arguments.models or MODELS:
        print(obtain(model, arguments.folder), flush=True)


if __name__ == "__main__":
    main()
