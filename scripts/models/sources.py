"""The pretrained models that are checked: how each becomes an ONNX file, and what it is fed."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Feeds = dict[str, Any]


@dataclass
class Model:
    """A model's name, what writes it to a path, and the feeds of each run."""

    name: str
    write: Callable[[Path], None]
    runs: Callable[[], Iterator[Feeds]]

    def obtain(self, folder: Path) -> Path:
        """Its file. An export that was cut short leaves none, and so is made again."""
        path = folder / f"{self.name}.onnx"
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=folder) as draft:
                self.write(Path(draft) / path.name)
                for part in sorted(Path(draft).iterdir(), reverse=True):
                    part.replace(folder / part.name)
        return path


def download_minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    path.write_bytes(
        Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).read_bytes()
    )


def export(module: Any, path: Path, dynamo: bool, feeds: Feeds, open_axes: dict[int, str]) -> None:
    import torch

    shapes: dict[str, Any]
    if dynamo:
        shapes = {"dynamic_shapes": tuple(open_axes for _ in feeds), "verbose": False}
    else:
        shapes = {"dynamic_axes": dict.fromkeys(feeds, open_axes), "opset_version": 17}
    torch.onnx.export(
        module.eval(),
        tuple(torch.from_numpy(feed) for feed in feeds.values()),
        str(path),
        input_names=list(feeds),
        output_names=["logits"],
        dynamo=dynamo,
        **shapes,
    )


def pictures() -> Iterator[Feeds]:
    random = np.random.default_rng(1)
    for batch in (2, 1, 3):
        yield {"image": random.standard_normal((batch, 3, 224, 224), np.float32)}


def export_resnet(path: Path, dynamo: bool) -> None:
    import timm

    module = timm.create_model("resnet18.a1_in1k", pretrained=True)
    export(module, path, dynamo, next(pictures()), {0: "batch"})


def tokens(vocabulary: int, *, with_types: bool) -> Iterator[Feeds]:
    """Batches whose rows end in more and more padding. The first shape comes again at the end."""
    random = np.random.default_rng(2)
    for batch, length in ((2, 9), (1, 1), (1, 16), (3, 40), (8, 23), (1, 128), (2, 9)):
        ids = random.integers(0, vocabulary, (batch, length), np.int64)
        mask = np.arange(length) < length - np.arange(batch)[:, None]
        types = {"token_type_ids": ids % 2} if with_types else {}
        yield {"input_ids": ids, "attention_mask": mask.astype(np.int64), **types}


def gpt2_tokens() -> Iterator[Feeds]:
    return tokens(50257, with_types=False)


def export_gpt2(path: Path, dynamo: bool) -> None:
    import torch
    from transformers import AutoModelForCausalLM

    class Logits(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

        def forward(self, input_ids: Any, attention_mask: Any) -> Any:
            return self.model(input_ids, attention_mask=attention_mask, use_cache=False).logits

    export(Logits(), path, dynamo, next(gpt2_tokens()), {0: "batch", 1: "length"})


MODELS = [
    Model("minilm", download_minilm, partial(tokens, 30522, with_types=True)),
    Model("resnet18-torchscript", partial(export_resnet, dynamo=False), pictures),
    Model("resnet18-dynamo", partial(export_resnet, dynamo=True), pictures),
    Model("distilgpt2-torchscript", partial(export_gpt2, dynamo=False), gpt2_tokens),
    Model("distilgpt2-dynamo", partial(export_gpt2, dynamo=True), gpt2_tokens),
]
