"""The pretrained models that are checked: how each becomes an ONNX file, and what it is fed."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

Feeds = dict[str, Any]


@dataclass
class Model:
    """A model's name, what writes it to a path, and the feeds of each run.

    `shared` names an output that runnel is fed with, as ONNX Runtime computed it.
    """

    name: str
    write: Callable[[Path], None]
    runs: Callable[[], Iterator[Feeds]]
    shared: str | None = None
    tolerance: float = 1e-4  # of the largest expected value

    def obtain(self, folder: Path) -> Path:
        """Its file. An export that was cut short leaves none, and so is made again."""
        path = folder / f"{self.name}.onnx"
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=folder) as draft:
                self.write(Path(draft) / path.name)
                for part in sorted(Path(draft).iterdir(), reverse=True):
                    part.replace(folder / part.name)
        return path


def download(repository: str, name: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    path.write_bytes(Path(hf_hub_download(repository, name)).read_bytes())


download_minilm = partial(download, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
download_whisper = partial(download, "Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
download_piper = partial(
    download, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
)


def optimize_minilm(path: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    download_minilm(path)
    optimize_model(str(path), "bert", opt_level=0).save_model_to_file(str(path))


# Kokoro takes the phases of a spectrum, many of which are those of rounding errors. So no two
# runtimes agree on what follows, unless both start from the same phases.
KOKORO_PHASES = "/decoder/decoder/generator/Concat_3_output_0"
KOKORO_PITCH = "/encoder/F0_proj/Conv_output_0"


def download_kokoro(path: Path) -> None:
    import onnx

    download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", path)
    model = onnx.load(path)
    for name in (KOKORO_PITCH, KOKORO_PHASES):
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
    onnx.save(model, path)


def kokoro_phonemes() -> Iterator[Feeds]:
    """The words "hello world", once and twice. The voice is made up."""
    words = [50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 5]
    style = np.random.default_rng(4).standard_normal((1, 256), np.float32) * 0.15
    for phonemes in (words, [*words, 16, *words]):
        ids = np.array([[0, *phonemes, 0]], np.int64)
        yield {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}


def piper_phonemes() -> Iterator[Feeds]:
    """The same words, with a 0 between phonemes. Two of the scales turn its noise off."""
    words = [20, 59, 24, 120, 27, 100, 3, 35, 120, 62, 122, 24, 17, 4]
    scales = np.array([0, 1, 0], np.float32)
    for phonemes in (words, [*words, 3, *words]):
        ids = np.zeros((1, 2 * len(phonemes) + 3), np.int64)
        ids[0, ::2] = [1, *phonemes, 2]
        yield {"input": ids, "input_lengths": np.array([ids.size], np.int64), "scales": scales}


def whisper_steps() -> Iterator[Feeds]:
    """A prompt, and then a token with the cache, which take the two branches of its If."""
    random = np.random.default_rng(5)
    for length, past, heard in ((4, 0, 0), (1, 4, 1500)):
        feeds = {
            "input_ids": random.integers(0, 5000, (1, length), np.int64),
            "encoder_hidden_states": random.standard_normal((1, 1500, 384), np.float32),
            "use_cache_branch": np.array([past > 0]),
        }
        sides = ("decoder", past), ("encoder", heard)
        for layer, (side, rows), part in product(range(4), sides, ("key", "value")):
            cache = random.standard_normal((1, 6, rows, 64), np.float32)
            feeds[f"past_key_values.{layer}.{side}.{part}"] = cache
        yield feeds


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
    Model("minilm-optimized", optimize_minilm, partial(tokens, 30522, with_types=True)),
    Model("whisper-decoder", download_whisper, whisper_steps),
    # ONNX Runtime's own levels of optimisation were seen to differ by 1.9e-4 on this one.
    Model("piper", download_piper, piper_phonemes, tolerance=4e-4),
    Model("kokoro", download_kokoro, kokoro_phonemes, shared=KOKORO_PHASES),
    Model("resnet18-torchscript", partial(export_resnet, dynamo=False), pictures),
    Model("resnet18-dynamo", partial(export_resnet, dynamo=True), pictures),
    Model("distilgpt2-torchscript", partial(export_gpt2, dynamo=False), gpt2_tokens),
    Model("distilgpt2-dynamo", partial(export_gpt2, dynamo=True), gpt2_tokens),
]
