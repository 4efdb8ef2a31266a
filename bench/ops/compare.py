"""Times every op beside PyTorch or NumPy, checks that the answers agree, and lists the worst first.

The peer is timed on all the cases before runnel is on any, so that neither's spinning threads slow
the other. A time is that of the fastest batch of calls. It fails if an answer differs, or if an op
has neither a case nor a reason in cases.txt.
"""

from __future__ import annotations

import argparse
import importlib
import json
import re
import statistics
import sys
import timeit
from pathlib import Path
from typing import Any, Callable

import numpy as np
import ours

import cases
import inputs

TARGETS = {"large": 1.5, "small": 1.0}  # of the peer's time
TOLERANCES = {"f64": 1e-9, "f32": 2e-4, "f16": 2e-2, "bf16": 1e-1}
BATCH_SECONDS = 1e-4  # which makes the cost of reading the clock negligible


def measure(function: Callable[[], object], seconds: float) -> float:
    timer = timeit.Timer(function)
    once = min(timer.repeat(2, 1))
    calls = 1 + int(BATCH_SECONDS / once)
    batches = int(seconds / (once * calls))
    return min([once, *(time / calls for time in timer.repeat(batches, calls))])


def agree(case: cases.Case, got: inputs.Array, wanted: inputs.Array) -> bool:
    """Random results need only the same shape, and if they are many the same mean and spread."""
    if got.shape != wanted.shape:
        return False
    if "random" in case.marks:
        got, wanted = got.astype("float64"), wanted.astype("float64")
        error = max(abs(got.mean() - wanted.mean()), abs(got.std() - wanted.std()))
        return bool(got.size < 10000 or error <= 0.05 * wanted.std())
    if "unchecked" in case.marks or np.array_equal(got, wanted):
        return True
    if wanted.dtype.kind != "f" and "rounded" not in case.marks:
        return False
    got, wanted = got.astype("float64"), wanted.astype("float64")
    tolerance = TOLERANCES.get(case.dtype, TOLERANCES["f32"])
    error, scale = np.abs(got - wanted), np.abs(wanted)
    allowed = tolerance * (scale + scale.mean()) + ("rounded" in case.marks)
    return bool(np.all((error <= allowed) | (got == wanted)))


def check(library: ours.Library, theirs: Any, case: cases.Case) -> bool:
    with ours.Session(library, case) as session:
        return agree(case, session.answer(), theirs.answer(case, theirs.compile_case(case)()))


def time_ours(library: ours.Library, case: cases.Case, seconds: float) -> float:
    with ours.Session(library, case) as session:
        return measure(session.run, seconds)


def report(times: dict[cases.Case, float], peer: dict[str, float], most: int) -> None:
    ratios = {case: time / peer[case.name] for case, time in times.items()}
    print(f"{'ratio':>6} {'runnel us':>10} {'peer us':>10}  case")
    for case in sorted(ratios, key=lambda case: -ratios[case] / TARGETS[case.size])[:most]:
        microseconds = f"{1e6 * times[case]:10.1f} {1e6 * peer[case.name]:10.1f}"
        print(f"{ratios[case]:6.2f} {microseconds}  {case.name}")
    for size, target in TARGETS.items():
        own = [ratio for case, ratio in ratios.items() if case.size == size]
        if own:
            print(
                f"{size}: {len(own)} cases, {sum(ratio > target for ratio in own)} over {target} "
                f"times the peer's time; geometric mean {statistics.geometric_mean(own):.2f}, "
                f"worst {max(own):.2f}"
            )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the names")
    parser.add_argument("--library", required=True, help="the path of librunnel")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.02, help="for each timing")
    parser.add_argument("--rows", type=int, default=40, help="how many of the worst to list")
    parser.add_argument("--only", choices=["check", "time"])
    parser.add_argument("--keep", type=Path, help="a file that keeps the peer's times between runs")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    library = ours.Library(args.library, args.threads)
    every, excused = cases.read()
    called = {name for case in every for name in re.findall(r"(\w+)\(", case.ours)}
    if missing := library.op_names() - called - excused:
        sys.exit(f"cases.txt has no case and no reason for: {', '.join(sorted(missing))}")
    chosen = [case for case in every if re.search(args.filter, case.name)]
    peer = json.loads(args.keep.read_text()) if args.keep and args.keep.exists() else {}
    untimed = [case for case in chosen if case.name not in peer and args.only != "check"]
    wrong: list[str] = []
    if untimed or args.only != "time":
        theirs = importlib.import_module("theirs")  # PyTorch takes seconds to load.
        theirs.start(args.threads)
        try:
            for case in untimed:
                peer[case.name] = measure(theirs.compile_case(case), args.seconds)
        finally:
            if args.keep:
                args.keep.write_text(json.dumps(peer, indent=0))
        if args.only != "time":
            wrong = [case.name for case in chosen if not check(library, theirs, case)]
    if args.only != "check":
        report({case: time_ours(library, case, args.seconds) for case in chosen}, peer, args.rows)
    if wrong:
        sys.exit("The answers differ:\n  " + "\n  ".join(wrong))


if __name__ == "__main__":
    main()
