"""Writes the models of recorded/, with what ONNX Runtime gives for them.

Run it with a Python that has onnx and onnxruntime 1.32. A model carries its own feeds and results,
as initialisers that no node reads: "feed:x" and "expected:y".
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import record_attention
import record_fusions
import record_narrow
import record_quantized
import record_sequences
from record_case import Case, onnx


def named_cases() -> Iterator[tuple[str, Case]]:
    counts: Counter[str] = Counter()
    modules = record_attention, record_fusions, record_sequences, record_narrow, record_quantized
    for module in modules:
        for case in module.cases():
            counts[case.name] += 1
            yield f"{case.name}-{counts[case.name]}", case


def main() -> None:
    folder = Path(__file__).with_name("recorded")
    folder.mkdir(exist_ok=True)
    for old in folder.glob("*.onnx"):
        old.unlink()
    for name, case in named_cases():
        model = case.model()
        for kind, arrays in (("feed", case.feeds), ("expected", case.results())):
            for key, array in arrays.items():
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, f"{kind}:{key}"))
        onnx.save(model, folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
