"""Safetensors files of f32 tensors."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from formats.net import Array


def read_weights(path: Path) -> dict[str, Array]:
    content = path.read_bytes()
    data_start = 8 + int.from_bytes(content[:8], "little")
    data = content[data_start:]
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], "<f4").reshape(entry["shape"])
        for name, entry in json.loads(content[8:data_start]).items()
        if name != "__metadata__"
    }


def write_weights(path: Path, weights: dict[str, Array]) -> None:
    entries, end = {}, 0
    for name, array in weights.items():
        offsets = [end, end := end + array.nbytes]
        entries[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": offsets}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.writelines(array.tobytes() for array in weights.values())
