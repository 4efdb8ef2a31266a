"""Checks that includes point the right way. Run it at the top of the tree, on the files given."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each top-level folder may include, besides itself and the public header.
MAY_INCLUDE = {
    "include": [],
    "base": [],
    "tensor": ["base"],
    "ops": ["base", "tensor"],
    "graph": ["base", "tensor", "ops"],
    "devices": ["base", "tensor", "ops"],
    "runtime": ["base", "tensor", "ops", "graph", "devices"],
    "formats": ["base", "tensor", "ops", "graph"],
    "bindings": [],
    "cli": ["base"],
    "examples": [],
    "bench": [],
    "tests": ["base", "tensor", "ops", "graph", "devices", "runtime", "formats", "bindings", "cli"],
}

# Within runtime/, each row may include only itself and the rows below it. What no row names is the
# session and its public calls, at the top.
RUNTIME_LAYERS = [
    ["executor"],
    ["compiler", "reports"],
    ["plan.h", "plan.c"],
    ["program"],
    ["resources"],
]

# The table of loaders is all that knows of the optional formats.
EXCEPTIONS = {("graph/load.c", "formats")}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def runtime_depth(part: str) -> int:
    return next((depth for depth, row in enumerate(RUNTIME_LAYERS) if part in row), -1)


def may_include_within_runtime(part: str, target: str) -> bool:
    """Two folders of one row stand side by side, and do not see each other."""
    if runtime_depth(part) != runtime_depth(target):
        return runtime_depth(part) < runtime_depth(target)
    return runtime_depth(part) < 0 or Path(part).stem == Path(target).stem


def may_include(path: Path, header: str) -> bool:
    folder, target = path.parts[0], header.split("/")[0]
    if target not in MAY_INCLUDE or (path.as_posix(), target) in EXCEPTIONS:
        return True
    if folder == target == "runtime":
        return may_include_within_runtime(path.parts[1], header.split("/")[1])
    return target in [folder, "include", *MAY_INCLUDE[folder]]


def faults_in(path: Path) -> Iterator[str]:
    if path.parts[0] not in MAY_INCLUDE:
        yield f"{path}: {path.parts[0]} has no row in the table of layers"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if not (found := INCLUDE.match(line)):
            continue
        header = posixpath.normpath(found[1])
        if header.startswith("../"):
            yield f"{path}:{number}: write {header} from the top of the tree"
        elif not may_include(path, header):
            yield f"{path}:{number}: {path.parent} may not include {header}"


def main() -> int:
    faults = [fault for name in sys.argv[1:] for fault in faults_in(Path(name))]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
