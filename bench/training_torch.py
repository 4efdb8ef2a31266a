"""Trains the network of examples/fashion/train.rnl in PyTorch, as fast as it goes on a CPU.

The data stays in tensors, and Adam is fused. CHANNELS_LAST=1 in the environment picks that layout.
Usage: training_torch.py IMAGES LABELS BATCH EPOCHS THREADS
"""

from __future__ import annotations

import gzip
import importlib
import os
import sys
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")


def read_idx(path: str, header_bytes: int) -> Any:
    content = bytearray(gzip.decompress(Path(path).read_bytes()))
    return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)


def network() -> Any:
    nn = torch.nn
    layers = []
    for channels in [(1, 16), (16, 32)]:
        layers += [nn.Conv2d(*channels, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    layers += [nn.Flatten(), nn.Linear(1568, 64), nn.ReLU(inplace=True), nn.Linear(64, 10)]
    last = os.environ.get("CHANNELS_LAST") == "1"
    layout = torch.channels_last if last else torch.contiguous_format
    return nn.Sequential(*layers).to(memory_format=layout)


def main() -> None:
    batch, epochs, threads = map(int, sys.argv[3:])
    torch.set_num_threads(threads)
    images = read_idx(sys.argv[1], 16).reshape(-1, 1, 28, 28)
    labels = read_idx(sys.argv[2], 8).long()
    model = network()
    optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=True)
    for number in range(1, epochs + 1):
        batches, total = torch.randperm(len(labels)).split(batch), 0.0
        for rows in batches:
            loss = torch.nn.functional.cross_entropy(model(images[rows] / 255), labels[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {number}/{epochs}  loss {total / len(batches):g}", flush=True)


if __name__ == "__main__":
    main()
