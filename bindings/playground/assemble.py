"""Assembles the playground's static files: assemble.py BUILD_FOLDER SITE_FOLDER.

The lessons are those of docs/course.md, with the exercises of examples/placement/exercises.json.
"""

from __future__ import annotations

import base64
import gzip
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
EXAMPLES = ROOT / "examples" / "placement"
CODEMIRROR = Path("/usr/share/javascript/codemirror/lib")
SCRIPTS = ["runner", "flags", "marking", "drafts", "editor", "results", "playground"]

LESSON = re.compile(
    r"^## (?P<title>(?P<id>\d+)\. [^\n]+)\n(?P<lead>.*?)"
    r"```console\n\$ cat examples/placement/(?P<file>\S+)\n.*?```"
    r"(?P<question>.*?)<details><summary>.*?</summary>(?P<answer>.*?)</details>",
    re.MULTILINE | re.DOTALL,
)

OWN_GRAPH: dict[str, object] = {
    "id": "own",
    "title": "Your own graph",
    "start": {"source": (HERE / "own.rnl").read_text("utf-8"), "flags": "--sim-gpus h100"},
    "question": "<p>Write any graph here. Its inputs are made up, and the flag "
    "<code>--dim NAME=N</code> sizes an open dimension.</p>",
    "asked": "",
    "answer": "",
    "task": "",
    "checks": [],
    "solution": None,
}


def read(*paths: Path) -> str:
    return "\n".join(path.read_text("utf-8") for path in paths)


def as_html(markdown: str) -> str:
    """The manual's other pages are not here, so pictures go, and links become their words."""
    text = re.sub(
        r"(?<![\w\]])\[([^]]+)\]\([^)]*\)", r"\1", re.sub(r"!\[.*?\]\(.*?\)", "", markdown)
    )
    command = ["cmark-gfm", "--extension", "table"]
    return subprocess.run(
        command, input=text.encode(), capture_output=True, check=True
    ).stdout.decode()


def make_lesson(found: re.Match[str], exercise: dict[str, Any]) -> dict[str, Any]:
    def work(given: dict[str, Any]) -> dict[str, str]:
        return {"source": read(EXAMPLES / given["file"]), "flags": given["flags"]}

    command = rf"^\$ runnel place examples/placement/{re.escape(found['file'])} ([^|\n]+)"
    first = re.search(command, found["answer"].replace("\\\n", ""), re.MULTILINE)
    asked = " ".join(first[1].split()) if first else ""
    return {
        "id": found["id"],
        "title": found["title"],
        "start": work(exercise),
        "asked": asked if asked != exercise["flags"] else "",
        "question": as_html(found["lead"] + found["question"]),
        "answer": as_html(found["answer"]),
        "task": as_html(exercise["task"]),
        "checks": exercise["checks"],
        "solution": work({**exercise, **exercise["solution"]}),
    }


def make_course() -> dict[str, Any]:
    lessons = list(LESSON.finditer(read(ROOT / "docs" / "course.md")))
    exercises = json.loads(read(EXAMPLES / "exercises.json"))
    if [found["file"] for found in lessons] != [exercise["file"] for exercise in exercises]:
        sys.exit("error: exercises.json does not list the files of the course's lessons, in order")
    manual = read(ROOT / "docs" / "placement.md").partition("## The cards")[2]
    cards = re.findall(r"^\| `(\w+)` \| ([^|]+) \|", manual.partition("\n#")[0], re.MULTILINE)
    return {
        "lessons": [*map(make_lesson, lessons, exercises), OWN_GRAPH],
        "cards": [{"name": name, "description": description} for name, description in cards],
    }


def main(build: Path, site: Path) -> None:
    wasm = (build / "bin" / "runnel.wasm").read_bytes()
    runtime = {
        "script": read(build / "bin" / "runnel.js", HERE / "worker.js"),
        "wasm": base64.b64encode(gzip.compress(wasm, mtime=0)).decode(),
    }
    scripts = read(build / "picture.js", *(HERE / f"{name}.js" for name in SCRIPTS))
    styles = [CODEMIRROR / "codemirror.css", build / "picture.css"]
    files = {
        "runtime.js": f"const RUNTIME = {json.dumps(runtime)};\n",
        "playground.js": f'"use strict";\nconst COURSE = {json.dumps(make_course())};\n{scripts}',
        "playground.css": read(*styles, HERE / "playground.css"),
    }
    site.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (site / name).write_text(text, "utf-8")
    for path in HERE / "index.html", CODEMIRROR / "codemirror.js":
        shutil.copyfile(path, site / path.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
