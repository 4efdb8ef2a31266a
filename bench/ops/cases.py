"""Reads cases.txt, and expands each of its lines over its choices, dtypes and sizes."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Iterator, NamedTuple

import inputs

DTYPE_GROUPS = {"floats": "f32 f64 f16 bf16", "ints": "i32 i64 u8"}


class Case(NamedTuple):
    ours: str
    theirs: str
    dtype: str
    size: str
    marks: frozenset[str]

    @property
    def name(self) -> str:
        expression = self.ours.split("; ")[-1]
        return f"{'gradient of ' * ('gradient' in self.marks)}{expression} {self.dtype} {self.size}"

    def input_names(self) -> list[str]:
        """In the order of their first use."""
        words = re.findall(r"(?<![\w\"])\w+(?![\w\"=(])", self.ours)
        return [word for word in dict.fromkeys(words) if word in inputs.INPUTS]


def expand(line: str) -> Iterator[Case]:
    ours, theirs, words, *choices = (field.strip() for field in line.split(" | "))
    listed = " ".join(DTYPE_GROUPS.get(word, word) for word in words.split()).split()
    dtypes = [word for word in listed if word in inputs.STORAGE]
    keys = [choice.split()[0].rstrip(":") for choice in choices]
    for chosen in itertools.product(*(choice.split()[1:] for choice in choices)):
        left = {key: value.split("/")[0] for key, value in zip(keys, chosen)}
        right = {key: value.split("/")[-1] for key, value in zip(keys, chosen)}
        # A small case times the cost of a call, which is much the same in every dtype.
        for dtype, size in [(dtypes[0], "small"), *((dtype, "large") for dtype in dtypes)]:
            numbers = {key: str(value) for key, value in inputs.SIZES[size].items()}
            numbers["H"] = str(inputs.SIZES[size]["N"] // 2)
            yield Case(
                ours.format(**left, **numbers, T=dtype),
                theirs.format(**right, **numbers, T=dtype),
                dtype,
                size,
                frozenset(listed) - frozenset(dtypes),
            )


def read() -> tuple[list[Case], set[str]]:
    """Gives the cases, and the ops that have a reason for having none."""
    cases: list[Case] = []
    excused: set[str] = set()
    for line in Path(__file__).with_name("cases.txt").read_text().replace("\n  ", " ").splitlines():
        if line.startswith("untimed "):
            excused.update(line.split(":")[0].split()[1:])
        elif line and not line.startswith("#"):
            cases.extend(expand(line))
    return cases, excused
