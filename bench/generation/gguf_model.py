"""Gives llama.cpp the same weights in its own format, and times it with its own llama-bench."""

import json
import subprocess
from pathlib import Path

import gguf
import numpy as np

from decoder import POSITIONS, read_weights


def write_f16(published: Path, path: Path) -> None:
    """The file is only for timing: it has no vocabulary, and its rotary pairs are not reordered."""
    config = json.loads((published / "config.json").read_text())
    layers = config["num_hidden_layers"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(POSITIONS)
    writer.add_block_count(layers)
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, weights in read_weights(published).items():
        narrow = weights.astype(np.float16) if weights.ndim == 2 else weights
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), narrow)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def model_file(programs: Path, published: Path, folder: Path, kind: str) -> Path:
    """`kind` is F16, Q8_0 or Q4_0. Makes the file if it is missing."""
    path = folder / f"smollm2-{kind}.gguf"
    if path.exists():
        return path
    unfinished = path.with_suffix(".part")
    if kind == "F16":
        write_f16(published, unfinished)
    else:
        source = model_file(programs, published, folder, "F16")
        command = [programs / "llama-quantize", "--pure", source, unfinished, kind]
        subprocess.run([str(part) for part in command], check=True, capture_output=True)
    return unfinished.rename(path)


def measure(programs: Path, model: Path, threads: int, prompt: int, steps: int) -> dict[str, float]:
    def speed(*flags: object) -> float:
        command = [programs / "llama-bench", "-m", model, "-t", threads, "-r", 2, "-o", "json"]
        output = subprocess.run(
            [str(part) for part in (*command, *flags)], check=True, capture_output=True
        ).stdout
        return float(max(json.loads(output)[0]["samples_ts"]))

    return {
        "prompt": speed("-p", prompt, "-n", 0),
        "generation": speed("-p", 0, "-n", steps, "-d", prompt),
    }
