"""Gives llama.cpp the same weights in its own format."""

import json
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np

from decoder import POSITIONS, read_weights


def pair_rows(weights: Any, head_size: int) -> Any:
    """llama.cpp rotates neighbours, where the published model rotates the two halves of a head."""
    halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def write_f16(published: Path, path: Path) -> None:
    """The file has no vocabulary, since the benchmark feeds token numbers."""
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
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, weights in read_weights(published).items():
        narrow = weights.astype(np.float16) if weights.ndim == 2 else weights
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            narrow = pair_rows(narrow, config["hidden_size"] // config["num_attention_heads"])
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), narrow)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def model_file(published: Path, folder: Path, kind: str) -> Path:
    """`kind` is F16, Q8_0 or Q4_0. Makes the file if it is missing."""
    path = folder / f"smollm2-{kind}.gguf"
    if path.exists():
        return path
    unfinished = path.with_suffix(".part")
    if kind == "F16":
        write_f16(published, unfinished)
    else:
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype, settings.pure = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}"), True
        source = model_file(published, folder, "F16")
        if llama_cpp.llama_model_quantize(bytes(source), bytes(unfinished), settings):
            raise RuntimeError(f"llama.cpp could not write {path}")
    return unfinished.rename(path)
