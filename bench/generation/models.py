"""Makes the benchmark's model files, with ONNX Runtime's own quantisers."""

import logging
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
from huggingface_hub import snapshot_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from decoder import Decoder

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def quantize_blocks(source: Path, path: Path, bits: int, accuracy_level: int | None) -> None:
    quantizer = MatMulNBitsQuantizer(
        onnx.load(source), bits, block_size=32, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def quantize_activations(source: Path, path: Path) -> None:
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(source, path, weight_type=QuantType.QInt8, extra_options=options)


# "a8" lets the products round their activations to 8 bits, as accuracy_level 4 says.
QUANTIZERS: dict[str, Callable[[Path, Path], None]] = {
    "int4-a8": partial(quantize_blocks, bits=4, accuracy_level=4),
    "int4": partial(quantize_blocks, bits=4, accuracy_level=None),
    "int8-a8": partial(quantize_blocks, bits=8, accuracy_level=4),
    "int8": partial(quantize_blocks, bits=8, accuracy_level=None),
    "dynamic": quantize_activations,
}
FORMATS = ["f32", "f16", *QUANTIZERS]


def published() -> Path:
    return Path(snapshot_download(REPOSITORY, allow_patterns=["*.json", "*.txt", "*.safetensors"]))


def model_file(folder: Path, spelling: str, weights: str) -> Path:
    """Makes the file if it is missing. `spelling` is "plain" or "fused"."""
    path = folder / f"smollm2-{spelling}-{weights}.onnx"
    if path.exists():
        return path
    logging.disable(logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    if weights in QUANTIZERS:
        QUANTIZERS[weights](model_file(folder, spelling, "f32"), unfinished)
    else:
        decoder = Decoder(published(), fused=spelling == "fused", narrow=weights == "f16")
        onnx.save(decoder.model(), unfinished)
    return unfinished.rename(path)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        print(model_file(Path(sys.argv[1]), *name.split("-", 1)), flush=True)
