"""Trains the network of examples/lstm.rnl or examples/transformer.rnl in PyTorch.

The data stays in a tensor, and Adam is fused. PACKED=1 in the environment packs the sequences.
Usage: training_text.py lstm|transformer TABLE BATCH EPOCHS THREADS
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")
nn, functional = torch.nn, torch.nn.functional
Loss = Callable[[Any], Any]


def lstm() -> tuple[Loss, Any, Any]:
    layers = nn.ModuleList(
        [nn.Embedding(27, 32), nn.LSTM(32, 128, batch_first=True), nn.Linear(128, 27)]
    )
    embed, recur, score = layers
    is_packed = os.environ.get("PACKED") == "1"

    def loss(words: Any) -> Any:
        letters = (words - 96).clamp(min=0)
        given, wanted = letters[:, :-1], letters[:, 1:]
        if not is_packed:
            logits = score(recur(embed(given))[0]).flatten(0, 1)
            return functional.cross_entropy(logits, wanted.masked_fill(given == 0, -100).flatten())
        lengths, pack = (given > 0).sum(1), nn.utils.rnn.pack_padded_sequence
        states = recur(pack(embed(given), lengths, True, False))[0]
        return functional.cross_entropy(score(states.data), pack(wanted, lengths, True, False).data)

    return loss, layers, torch.optim.Adam(layers.parameters(), 0.01, fused=True)


def transformer() -> tuple[Loss, Any, Any]:
    width, heads, context = 64, 4, 32
    sizes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    blocks = [
        nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width), *(nn.Linear(*s) for s in sizes)])
        for _ in range(2)
    ]
    ends = [
        nn.Embedding(256, width),
        nn.Embedding(context, width),
        nn.LayerNorm(width),
        nn.Linear(width, 256),
    ]
    layers = nn.ModuleList(blocks + ends)
    embed, positions, last, score = ends

    def loss(text: Any) -> Any:
        h = embed(text[:, :-1]) + positions.weight
        for first_norm, second_norm, project, mix, up, down in blocks:
            parts = project(first_norm(h)).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(*parts, is_causal=True)
            h = h + functional.dropout(mix(attended.transpose(1, 2).flatten(2)), 0.1)
            h = h + functional.dropout(down(functional.gelu(up(second_norm(h)))), 0.1)
        return functional.cross_entropy(score(last(h)).flatten(0, 1), text[:, 1:].flatten())

    return loss, layers, torch.optim.AdamW(layers.parameters(), 0.003, fused=True)


def main() -> None:
    batch, epochs, threads = map(int, sys.argv[3:])
    torch.set_num_threads(threads)
    lines = Path(sys.argv[2]).read_text(encoding="ascii").splitlines()
    data = torch.tensor([list(map(int, line.split())) for line in lines])
    loss_of, layers, optimizer = {"lstm": lstm, "transformer": transformer}[sys.argv[1]]()
    parameters = list(layers.parameters())
    for number in range(1, epochs + 1):
        batches, total = torch.randperm(len(data)).split(batch), 0.0
        for rows in batches:
            loss = loss_of(data[rows])
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 1, foreach=True)
            optimizer.step()
            total += loss.item()
        print(f"epoch {number}/{epochs}  loss {total / len(batches):g}", flush=True)


if __name__ == "__main__":
    main()
