"""Times the op `attention` on the CPU beside PyTorch's scaled_dot_product_attention.

    attention.py RUNNEL [THREADS]

RUNNEL is the command-line program. Each figure is the fastest of some runs, in microseconds.
"""

import re
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import NamedTuple

import torch


class Case(NamedTuple):
    name: str
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    size: int
    seen: int = 0  # by a mask, which keeps the first so many keys
    causal: bool = False
    dtype: str = "f32"


CASES = [
    Case("16 tokens", 1, 12, 12, 16, 16, 32, seen=13),
    Case("8 padded texts of 128 tokens", 8, 12, 12, 128, 128, 64, seen=111),
    Case("512 tokens", 1, 12, 12, 512, 512, 64),
    Case("1,024 tokens, causal", 1, 9, 3, 1024, 1024, 64, causal=True),
    Case("256 tokens in f16", 1, 12, 12, 256, 256, 64, dtype="f16"),
    Case("One head of 512", 1, 1, 1, 1024, 1024, 512),
    Case("One query, 8,192 keys", 1, 32, 8, 1, 8192, 128),
    Case("One query, a tenth of 2,048 keys seen", 1, 9, 3, 1, 2048, 64, seen=204),
]
RUNS = 20
MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}


def shapes(c: Case) -> dict[str, list[int]]:
    shared = [c.batch, c.key_heads, c.keys, c.size]
    return {"q": [c.batch, c.heads, c.queries, c.size], "k": shared, "v": shared}


def time_runnel(c: Case, program: str, threads: int) -> float:
    lines = [f"input {name}: {c.dtype}{shape}" for name, shape in shapes(c).items()]
    mask = f"range({c.keys}) < {c.seen}" if c.seen else "none"
    lines += [f"y = attention(q, k, v, {mask}, causal={str(c.causal).lower()})", "output y"]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "attention.rnl")
        model.write_text("\n".join(lines))
        command = [program, "bench", str(model), f"--runs={RUNS}", f"--threads={threads}"]
        printed = subprocess.check_output([*command, "--disable=cuda", "--log=error"], text=True)
    number, unit = re.findall(r"fastest +([\d.]+) (\w+)", printed)[0]
    return float(number) * MICROSECONDS[unit]


def time_torch(c: Case) -> float:
    dtype = torch.float16 if c.dtype == "f16" else torch.float32
    q, k, v = (torch.rand(shape).to(dtype) for shape in shapes(c).values())
    mask = (torch.arange(c.keys) < c.seen)[None] if c.seen else None

    def attend() -> None:
        torch.nn.functional.scaled_dot_product_attention(
            q, k, v, mask, is_causal=c.causal, enable_gqa=c.heads != c.key_heads
        )

    return min(timeit.repeat(attend, number=1, repeat=RUNS)) * 1e6


def main() -> None:
    threads = int(sys.argv[2]) if len(sys.argv) > 2 else 2
    # PyTorch's threads spin after its calls, so it goes last.
    ours = [time_runnel(c, sys.argv[1], threads) for c in CASES]
    torch.set_num_threads(threads)
    print(
        "| Case | Heads of queries, of keys, and their size | runnel | PyTorch |\n|---|---|---|---|"
    )
    for c, time in zip(CASES, ours):
        heads = f"{c.heads}, {c.key_heads}, {c.size}"
        print(f"| {c.name} | {heads} | {time:,.0f} | {time_torch(c):,.0f} |")


if __name__ == "__main__":
    main()
