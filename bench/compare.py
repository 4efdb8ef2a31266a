"""Times runnel and its peers through their C APIs, and prints the results as Markdown."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from baseline import compare_builds, report_builds
from growth import largest, report_growth
from measure import STARTS, Method, measure, peak_flops
from quantized import RECIPES as QUANTIZED
from quantized import report_quantized
from report import Result, report
from saved import report_saved
from targets import is_start_reported
from workers import ENGINES, BenchError
from workloads import GENERATED, make, real_models


def processors() -> list[int]:
    """Those that this process may use, a whole core each before any core's second thread."""
    allowed = sorted(os.sched_getaffinity(0))
    cores: dict[str, int] = {}
    for cpu in allowed:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return sorted(allowed, key=lambda cpu: cpu not in cores.values())


def parse_arguments(workloads: list[str], cpus: list[int]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(workloads)} (all)")
    parser.add_argument("--threads", type=int, action="append", help="may be repeated (1 and 2)")
    parser.add_argument("--without", choices=ENGINES, action="append", help="an engine to omit")
    parser.add_argument("--avx2", action="store_true", help="hide AVX-512 from every engine")
    parser.add_argument("--growth", action="store_true", help="measure how costs grow instead")
    parser.add_argument(
        "--quantized", nargs="*", choices=QUANTIZED, help="time these int8 models instead (all)"
    )
    parser.add_argument("--saved", action="store_true", help="time SavedModels' starts instead")
    parser.add_argument(
        "--against", type=Path, metavar="BUILD", help="compare with another checkout's build-bench"
    )
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine (5)")
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of a turn (0.1)")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.threads = arguments.threads or [1, 2][: len(cpus)]
    if unknown := set(arguments.workloads) - set(workloads):
        parser.error(f"no workload {min(unknown)}; there are {', '.join(workloads)}")
    if not all(1 <= threads <= len(cpus) for threads in arguments.threads):
        parser.error(f"--threads must be from 1 to {len(cpus)} on this machine")
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    return arguments


def main() -> int:
    cpus, recipes = processors(), GENERATED | real_models()
    arguments = parse_arguments(list(recipes), cpus)
    if arguments.avx2:
        os.environ["BENCH_HIDE_AVX512"] = "1"
    engines = [engine for engine in ENGINES if engine not in (arguments.without or [])]
    method = Method(arguments.build, arguments.rounds, arguments.seconds, engines)
    if arguments.growth and arguments.against:
        rows = [compare_builds(method, arguments.against, large, 1) for large in largest(method)]
        print(report_builds(arguments.against, rows))
        return 0
    if arguments.growth:
        print(report_growth(method))
        return 0
    if arguments.quantized is not None:
        print(report_quantized(method, arguments.quantized, cpus[: max(arguments.threads)]))
        return 0
    if arguments.saved:
        print(report_saved(method))
        return 0
    results, comparisons, failed = [], [], False
    peaks = dict.fromkeys(arguments.threads, 0.0)
    for name in arguments.workloads or recipes:
        workload = make(recipes[name], name, method.build)
        for threads in arguments.threads:
            print(f"Timing {name} with threads={threads}", file=sys.stderr)
            os.sched_setaffinity(0, cpus[:threads])  # the workers inherit it
            if arguments.against:
                comparisons.append(compare_builds(method, arguments.against, workload, threads))
                continue
            peaks[threads] = max(peaks[threads], peak_flops(method.build, threads))
            try:
                trials = measure(
                    method, workload, threads, STARTS if is_start_reported(name, threads) else 1
                )
                results.append(Result(name, workload.flops, threads, trials))
            except BenchError as error:
                print(f"error: {error}", file=sys.stderr)
                failed = True
    if arguments.against:
        print(report_builds(arguments.against, comparisons))
    else:
        print(report(method, results, peaks))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
