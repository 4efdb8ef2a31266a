"""Times SmolLM2-135M's generation on runnel and its peers, and prints the tables as Markdown."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import gguf_model
import models
from engines import PROMPT

Figures = dict[str, float]
HERE = Path(__file__).parent
STEPS = 64
WEIGHTS = 134_479_872  # of the products, each of which a step reads once
SOURCE = "source"  # in place of a spelling: examples/smollm2.rnl on the published file


@dataclass(frozen=True)
class Row:
    bits: float  # that runnel reads for each weight, with its share of a scale
    llama: str = ""  # the nearest of llama.cpp's formats


ROWS = {
    "f32": Row(32),
    "f16": Row(16, "F16"),
    "dynamic": Row(8, "Q8_0"),
    "int8": Row(9),
    "int8-a8": Row(9, "Q8_0"),
    "int4": Row(4.5),
    "int4-a8": Row(4.5, "Q4_0"),
}


def memory_bandwidth(threads: int) -> float:
    """The most bytes a second that so many threads read, in OpenBLAS's matrix by vector."""
    vector = np.ones(1 << 12, np.float32)
    parts = np.array_split(np.ones((1 << 15, len(vector)), np.float32), threads)
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(8):
            began = time.perf_counter()
            list(pool.map(lambda part: part @ vector, parts))
            seconds.append(time.perf_counter() - began)
    return float(sum(part.nbytes for part in parts) / min(seconds))


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.published = options, models.published()
        self.tokens, self.logits = scratch / "tokens.npy", scratch / "logits.npy"
        tokenizer = Tokenizer.from_file(str(self.published / "tokenizer.json"))
        ids = tokenizer.encode((HERE.parents[1] / "LICENSE").read_text()).ids
        np.save(self.tokens, np.array(ids[: PROMPT + STEPS], np.int64))
        self.run("ONNX Runtime", self.file("fused", "f32"))
        self.exact = np.load(self.logits)
        self.bandwidth = memory_bandwidth(options.threads)

    def file(self, spelling: str, weights: str) -> Path:
        if spelling == SOURCE:
            return self.published / "model.safetensors"
        return models.model_file(self.options.models, spelling, weights)

    def run(self, engine: str, model: Path) -> Figures:
        """Gives no figures if a peer cannot run the file."""
        words = [
            engine,
            model,
            self.tokens,
            self.logits,
            self.options.threads,
            self.options.library,
        ]
        done = subprocess.run(
            [sys.executable, HERE / "engines.py", *map(str, words)],
            check=engine == "runnel",
            stdout=subprocess.PIPE,
            stderr=None if engine == "runnel" else subprocess.DEVNULL,
        )
        return {} if done.returncode else dict(json.loads(done.stdout))

    def measure(self, engine: str, model: Path) -> Figures:
        rounds = [self.run(engine, model) for _ in range(self.options.rounds)]
        if not all(rounds):
            return {}
        error = np.linalg.norm(np.load(self.logits) - self.exact) / np.linalg.norm(self.exact)
        return max(rounds, key=lambda figures: figures["generation"]) | {"error": float(error)}

    def measure_llama(self, kind: str) -> Figures:
        if not kind:
            return {}
        model = gguf_model.model_file(self.published, self.options.models, kind)
        return self.measure("llama.cpp", model)

    def print_row(self, spelling: str, weights: str) -> None:
        model, row = self.file(spelling, weights), ROWS[weights]
        own = self.measure("runnel", model)
        peer = {} if spelling == SOURCE else self.measure("ONNX Runtime", model)
        is_wanted = self.options.openvino and spelling == "plain"
        openvino = self.measure("OpenVINO", model) if is_wanted else {}
        llama = self.measure_llama(row.llama if spelling == "fused" else "")

        def cell(name: str, form: str, *engines: Figures) -> str:
            return " / ".join(format(x[name], form) if name in x else "-" for x in engines)

        cells = [
            f"{spelling} {weights}",
            *(cell("generation", ".0f", x) for x in (own, peer, openvino, llama)),
            f"{own['generation'] / peer['generation']:.2f}" if peer else "-",
            f"{own['generation'] * WEIGHTS * row.bits / 8 / self.bandwidth:.0%}",
            cell("prompt", ".0f", own, peer, llama),
            cell("peak", ".0f", own, peer, llama),
            cell("error", ".2g", own, peer, llama),
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    usual = [f"{spelling}-{weights}" for spelling in ("fused", "plain") for weights in ROWS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[*usual, f"{SOURCE}-f16"], help="as fused-int4")
    parser.add_argument("--library", type=Path, required=True, help="librunnel.so")
    parser.add_argument("--models", type=Path, required=True, help="a folder for 5 GB of them")
    parser.add_argument("--openvino", action="store_true", help="also time it, on the plain files")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1, help="of which the fastest counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        print(f"Tokens a second at {options.threads} threads, after a prompt of {PROMPT}. Memory")
        print(f"reads at {bench.bandwidth / 1e9:.1f} GB/s. The last three columns give")
        print("runnel / ONNX Runtime / llama.cpp.\n")
        print(
            "| File | runnel | ONNX Runtime | OpenVINO | llama.cpp | Times ONNX Runtime "
            "| Of bandwidth | Prompt, tokens a second | Peak MiB | Error of the logits |"
        )
        print("|---" * 10 + "|")
        for name in options.rows:
            bench.print_row(*name.split("-", 1))


if __name__ == "__main__":
    main()
