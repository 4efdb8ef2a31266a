"""Times epochs of the examples that train, and prints Markdown. bench/train runs it."""

from __future__ import annotations

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

BENCH = Path(__file__).resolve().parent
DATA = Path("/usr/share/datasets/fashion-mnist")
IMAGES, LABELS = DATA / "train-images-idx3-ubyte.gz", DATA / "train-labels-idx1-ubyte.gz"
BATCH = 100
WORST_FIRST_LOSS = 0.7  # an engine that learns ends its first epoch well below this
WORST_FIRST_TEXT_LOSS = 3.6

# The feed, the batch, and the settings of PyTorch to try.
TEXT_MODELS = {
    "lstm": ("words", 32, ["PACKED=0", "PACKED=1"]),
    "transformer": ("text", 16, ["PACKED=0"]),
}

PEERS = {
    "TensorFlow, oneDNN on": ("tensorflow", "TF_ENABLE_ONEDNN_OPTS=1"),
    "TensorFlow, oneDNN off": ("tensorflow", "TF_ENABLE_ONEDNN_OPTS=0"),
    "PyTorch, channels first": ("torch", "CHANNELS_LAST=0"),
    "PyTorch, channels last": ("torch", "CHANNELS_LAST=1"),
}

ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


@dataclass
class Run:
    seconds: float
    peak_mib: float
    epoch_ends: list[float]

    @property
    def epoch(self) -> float:
        """The median of the epochs after the first, which holds the start-up."""
        return statistics.median(b - a for a, b in zip(self.epoch_ends, self.epoch_ends[1:]))


def run(command: list[str], worst_first_loss: float = WORST_FIRST_LOSS) -> Run:
    """Runs a command that prints a line as each epoch ends."""
    print(" ".join(command), file=sys.stderr)
    ends, losses = [], []
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | ENVIRONMENT
        ) as process:
            for line in process.stdout or []:
                if found := re.match(r"epoch \S+  loss (\S+)", line):
                    ends.append(time.perf_counter())
                    losses.append(float(found[1]))
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        if status or not losses or not losses[0] < worst_first_loss:
            log.seek(0)
            sys.exit(f"{log.read()}it failed, or did not learn: losses {losses}")
    return Run(seconds, usage.ru_maxrss / 1024, ends)


def runnel(program: str, batch: int, epochs: int, threads: int) -> list[str]:
    model = BENCH.parent / "examples/fashion/train.rnl"
    feeds = [f"--feed=images={IMAGES}", f"--feed=labels={LABELS}"]
    flags = ["--step=step", f"--batch={batch}", f"--epochs={epochs}", f"--threads={threads}"]
    return [program, "train", str(model), *feeds, *flags]


def peer(framework: str, setting: str, epochs: int, threads: int) -> list[str]:
    script = [sys.executable, str(BENCH / f"training_{framework}.py"), str(IMAGES), str(LABELS)]
    return ["env", setting, *script, str(BATCH), str(epochs), str(threads)]


def print_table(headings: str, rows: list[str]) -> None:
    print(f"| {headings} |\n|---|{'---:|' * headings.count('|')}")
    print("".join(f"| {row} |\n" for row in rows))


def processor() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    return found[1] if found else os.uname().machine


def version_of(module: str) -> str:
    return metadata.version(metadata.packages_distributions()[module][0])


def compare(program: str, epochs: int) -> None:
    threads = len(os.sched_getaffinity(0))
    tensorflow, torch = version_of("tensorflow"), version_of("torch")
    runs = {"runnel": [run(runnel(program, BATCH, n, threads)) for n in (1, epochs)]}
    for name, (framework, setting) in PEERS.items():
        runs[name] = [run(peer(framework, setting, n, threads)) for n in (1, epochs)]
    figures = {name: (b.epoch, a.seconds, a.peak_mib) for name, (a, b) in runs.items()}
    rows = [f"{name} | {e:.2f} s | {s:.2f} s | {m:.0f} MiB" for name, (e, s, m) in figures.items()]
    ratios = (f"{min(theirs) / ours:.2f}" for ours, *theirs in zip(*figures.values()))
    rows.append(" | ".join(["The peers' best ÷ runnel", *ratios]))
    print(f"{processor()}, {threads} threads, TensorFlow {tensorflow}, PyTorch {torch}:\n")
    print_table("Engine | Epoch alone | Whole process | Peak memory", rows)


def text_rows() -> dict[str, list[bytes]]:
    """The manual's words, padded, and its text in pieces: 200 and 100 batches."""
    pages = sorted((BENCH.parent / "docs").glob("*.md"))
    text = b"".join(page.read_bytes() for page in pages)
    words = [word[:16].ljust(17) for word in re.findall(rb"[a-z]+", text)]
    return {"lstm": words[: 200 * 32], "transformer": re.findall(rb"(?s).{33}", text)[: 100 * 16]}


def compare_text(program: str, epochs: int) -> None:
    threads, rows = len(os.sched_getaffinity(0)), []
    for name, data in text_rows().items():
        feed, batch, settings = TEXT_MODELS[name]
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as table:
            table.writelines(" ".join(map(str, row)) + "\n" for row in data)
            table.flush()
            command = [program, "train", str(BENCH.parent / f"examples/{name}.rnl"), "--step=step"]
            command += [f"--feed={feed}={table.name}", f"--batch={batch}", f"--epochs={epochs}"]
            ours = run([*command, f"--threads={threads}"], WORST_FIRST_TEXT_LOSS).epoch
            script = [sys.executable, str(BENCH / "training_text.py"), name, table.name]
            script += map(str, (batch, epochs, threads))
            theirs = min(run(["env", s, *script], WORST_FIRST_TEXT_LOSS).epoch for s in settings)
        rows.append(f"{name} | {ours * 1e3:.0f} ms | {theirs * 1e3:.0f} ms | {theirs / ours:.2f}")
    print(f"{processor()}, {threads} threads, PyTorch {version_of('torch')}:\n")
    print_table("Example | runnel | PyTorch's best | Times faster", rows)


def scale(program: str, epochs: int) -> None:
    seconds = {}
    for ranks, threads, batch in [(1, 1, BATCH), (2, 1, BATCH), (2, 1, 2 * BATCH), (1, 2, BATCH)]:
        launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] if ranks > 1 else []
        command = launcher + runnel(program, batch, epochs, threads)
        seconds[f"{ranks} | {threads} | {batch}"] = run(command).epoch
    alone = next(iter(seconds.values()))
    rows = [f"{case} | {epoch:.2f} s | {alone / epoch:.2f}" for case, epoch in seconds.items()]
    print(f"{processor()}, {len(os.sched_getaffinity(0))} processors, over shared memory:\n")
    print_table("Ranks | Threads each | Global batch | Epoch | Speed-up", rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/train", description=__doc__)
    parser.add_argument("what", choices=["epoch", "text", "scaling"])
    parser.add_argument("--runnel", required=True)
    parser.add_argument("--epochs", type=int, default=2, help="to time, after one to warm up")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs is at least 1")
    benchmarks = {"epoch": compare, "text": compare_text, "scaling": scale}
    benchmarks[options.what](options.runnel, options.epochs + 1)


if __name__ == "__main__":
    main()
