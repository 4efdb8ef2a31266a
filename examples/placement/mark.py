#!/usr/bin/env python3
"""Prints a lesson's exercise, or marks the output of `runnel place --json` against it."""

from __future__ import annotations

import argparse
import json
import operator
import re
import sys
from pathlib import Path
from typing import Any, Callable

EXERCISES = json.loads((Path(__file__).parent / "exercises.json").read_text("utf-8"))
TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "is": operator.eq,
    "at_most": operator.le,
    "at_least": operator.ge,
    "contains": lambda value, text: text in str(value),
    "lacks": lambda value, text: text not in str(value),
}


def values_at(report: Any, path: str) -> list[Any]:
    values = [report]
    for key, field, sign, text in re.findall(r"(\w+)|\[(\w+)([=~])([^]]*)]", path):
        if key == "length":
            values = [len(values)]
        elif key:
            found = [value[key] for value in values]
            values = [item for v in found for item in (v if isinstance(v, list) else [v])]
        else:
            test = TESTS["is" if sign == "=" else "contains"]
            values = [value for value in values if test(str(value[field]), text)]
    return values


def passes(check: dict[str, Any], report: Any) -> bool:
    values = values_at(report, check["of"])
    tests = [(TESTS[name], wanted) for name, wanted in check.items() if name in TESTS]
    return bool(values) and all(test(value, wanted) for test, wanted in tests for value in values)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lesson", type=int, choices=range(1, len(EXERCISES) + 1))
    parser.add_argument("report", nargs="?", type=argparse.FileType("rb"), help="a file, or -")
    arguments = parser.parse_args()
    exercise = EXERCISES[arguments.lesson - 1]
    if not arguments.report:
        print(exercise["task"])
        print(f"Start from: runnel place examples/placement/{exercise['file']} {exercise['flags']}")
        return 0
    try:
        report = json.load(arguments.report)
        marks = [passes(check, report) for check in exercise["checks"]]
    except (ValueError, KeyError, TypeError):
        parser.error("that is not the output of `runnel place --json`")
    for check, mark in zip(exercise["checks"], marks):
        print("met:    " if mark else "not met:", check["text"])
    return 0 if all(marks) else 1


if __name__ == "__main__":
    sys.exit(main())
