#!/usr/bin/env python3
"""Runs the code blocks of Markdown pages and checks their relative links.

  ```rnl      a whole graph, which must load
  ```c        a whole program, which must compile as C99 with no warning, run and exit 0
  ```console  lines that start with "$ " are run by bash, one shell a block, and must exit 0.
              A final backslash continues one. The other lines are its output, stdout and stderr
              together, where a line "..." stands for any lines and "..." in a line for any text
  ```pycon    a Python session, which tests/python runs where the package is installed
  ```sh       commands that are only checked for syntax
  ```text     not code

A file name after the language (```rnl model.rnl) saves the block for the later ones. Each page
runs in an empty folder with links to examples and scripts, as if runnel were installed: `runnel`,
`cc x.c -lrunnel` and `pkg-config runnel` work.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown import Block, Page, PageError, parse

ROOT = Path(__file__).resolve().parents[2]
SECONDS_A_BLOCK = 500
SEPARATOR = "\x1e"


def cache_entry(build: Path, key: str) -> str:
    found = re.search(f"^{key}:\\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    return found[1] if found else ""


class Sandbox:
    """The folder that a page runs in, and the environment that makes a build look installed."""

    def __init__(self, build: Path, scratch: Path) -> None:
        self.folder = scratch / "page"
        self.private = scratch
        self.folder.mkdir()
        for name in ("examples", "scripts"):
            (self.folder / name).symlink_to(ROOT / name)

        compiler = [cache_entry(build, "CMAKE_C_COMPILER")]
        if sanitizers := cache_entry(build, "RUNNEL_SANITIZE"):
            compiler.append(f"-fsanitize={sanitizers}")
        tools = scratch / "tools"
        tools.mkdir()
        (tools / "runnel").symlink_to(build / "bin" / "runnel")
        (tools / "cc").write_text(
            f'#!/bin/sh\nPATH=${{PATH#*:}} exec {shlex.join(compiler)} "$@"\n'
        )
        (tools / "cc").chmod(0o755)
        (tools / "runnel.pc").write_text("Name: runnel\nDescription:\nVersion: 0\nLibs: -lrunnel\n")

        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("RUNNEL_")}
        for key, first in {
            "PATH": tools,
            "PKG_CONFIG_PATH": tools,
            "CPATH": ROOT / "include",
            "LIBRARY_PATH": build,
            "LD_LIBRARY_PATH": build,
        }.items():
            self.environment[key] = os.pathsep.join(filter(None, [str(first), os.getenv(key)]))

    def run(self, block: Block, *command: str | Path) -> str:
        """Gives all that the command printed. It must succeed."""
        try:
            result = subprocess.run(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                timeout=SECONDS_A_BLOCK,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise PageError(block.line, str(error)) from error
        if result.returncode:
            name = Path(command[0]).name
            raise PageError(block.line, f"{name} exited {result.returncode}:\n{result.stdout}")
        return result.stdout

    def save(self, block: Block) -> Path:
        """Writes the block under its own name, or under one that no later block will use."""
        name = block.info[1] if len(block.info) > 1 else f".line{block.line}.{block.info[0]}"
        if len(block.info) > 2 or not re.fullmatch(r"[\w.-]+", name):
            raise PageError(block.line, "only a plain file name may follow the language")
        path = self.folder / name
        path.write_text(block.text, encoding="utf-8")
        return path


@dataclass
class Step:
    line: int
    command: str
    output: list[str] = field(default_factory=list)


def steps_of(block: Block) -> list[Step]:
    steps: list[Step] = []
    for number, line in enumerate(block.lines, start=block.line + 1):
        if steps and steps[-1].command.endswith("\\"):
            steps[-1].command += f"\n{line}"
        elif line.startswith("$ "):
            steps.append(Step(number, line[2:]))
        elif steps:
            steps[-1].output.append(line)
        else:
            raise PageError(number, 'a console block starts with "$ "')
    return steps


def trimmed(lines: list[str]) -> list[str]:
    """Without the spaces and final blank lines that a reader cannot see."""
    return [line.rstrip() for line in "\n".join(lines).rstrip().splitlines()]


def output_matches(shown: list[str], printed: list[str]) -> bool:
    printed = trimmed(printed)
    reached = {0}  # how many printed lines the shown lines so far can stand for
    for line in trimmed(shown):
        if line.strip() == "..." and reached:
            reached = set(range(min(reached), len(printed) + 1))
        else:
            pattern = re.compile(".*".join(map(re.escape, line.split("..."))))
            reached = {n + 1 for n in reached if n < len(printed) and pattern.fullmatch(printed[n])}
    return len(printed) in reached


def check_console(sandbox: Sandbox, block: Block, _path: Path) -> None:
    steps = steps_of(block)
    report = f"printf '{SEPARATOR}%d{SEPARATOR}' $?"
    script = "".join(f"eval {shlex.quote(step.command)}\n{report}\n" for step in steps)
    parts = sandbox.run(block, "bash", "-c", script).split(SEPARATOR)
    if len(parts) != 2 * len(steps) + 1:
        raise PageError(block.line, "the shell ended before the last command")
    for step, printed, status in zip(steps, parts[::2], parts[1::2]):
        if status != "0":
            raise PageError(step.line, f"`{step.command}` exited {status}:\n{printed}")
        if not output_matches(step.output, printed.splitlines()):
            shown = "\n".join(step.output)
            raise PageError(step.line, f"the page shows\n{shown}\nbut the output is\n{printed}")


def check_program(sandbox: Sandbox, block: Block, path: Path) -> None:
    program = sandbox.private / "program"
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    sandbox.run(block, "cc", *flags, path, "-o", program, "-lrunnel", "-lm", "-pthread")
    sandbox.run(block, program)


def check_graph(sandbox: Sandbox, block: Block, path: Path) -> None:
    sandbox.run(block, "runnel", "show", path)


def check_syntax(sandbox: Sandbox, block: Block, path: Path) -> None:
    sandbox.run(block, "bash", "-n", path)


CHECKS = {
    "c": check_program,
    "console": check_console,
    "pycon": None,
    "rnl": check_graph,
    "sh": check_syntax,
    "text": None,
}


def check_block(sandbox: Sandbox, block: Block) -> None:
    if not block.info or block.info[0] not in CHECKS:
        raise PageError(block.line, f"a block's language must be one of {', '.join(CHECKS)}")
    path = sandbox.save(block)
    if check := CHECKS[block.info[0]]:
        check(sandbox, block, path)


def read_page(path: Path) -> Page:
    return parse(path.read_text(encoding="utf-8"))


def check_link(page: Path, line: int, link: str) -> None:
    url = urlsplit(link)
    if url.scheme:
        return
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        raise PageError(line, f"the link {link} leads to no file")
    if url.fragment and target.suffix == ".md" and url.fragment not in read_page(target).anchors:
        raise PageError(line, f"the link {link} leads to no heading")


def check_page(build: Path, path: Path) -> list[str]:
    """Gives the page's faults, each as LINE: MESSAGE."""
    try:
        page = read_page(path)
    except PageError as error:
        return [str(error)]
    faults = []
    with tempfile.TemporaryDirectory() as scratch:
        sandbox = Sandbox(build, Path(scratch))
        for block in page.blocks:
            try:
                check_block(sandbox, block)
            except PageError as error:
                faults.append(str(error))
    for line, link in page.links:
        try:
            check_link(path, line, link)
        except PageError as error:
            faults.append(str(error))
    print(f"{path}: {len(page.blocks)} blocks, {len(page.links)} links, {len(faults)} faults")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("build", type=Path, help="a folder with runnel and runnel_cli built")
    parser.add_argument("pages", type=Path, nargs="+")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    faults = [f"{page}:{fault}" for page in arguments.pages for fault in check_page(build, page)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
