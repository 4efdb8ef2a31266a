"""Reports, which show as a table in a terminal, and as the picture in a notebook."""

from __future__ import annotations

import html
import json
import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from runnel._graph import Graph, PathLike


def scaled(amount: float, step: int, units: Sequence[str]) -> str:
    for unit in units[:-1]:
        if amount < 999.5:
            return f"{amount:.3g} {unit}"
        amount /= step
    return f"{amount:.3g} {units[-1]}"


def time_text(seconds: float) -> str:
    return scaled(seconds * 1e9, 1000, ["ns", "us", "ms", "s"]) if seconds else ""


def size_text(size: int) -> str:
    return scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB"])


def table(heading: str, rows: Sequence[Sequence[str]]) -> str:
    # A model's names may hold control characters, which must not reach a terminal.
    cells = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return "\n".join([heading, *lines])


class Report:
    """Where each op of a run goes, why, and what it costs.

    `data` is what `runnel place --json` prints; `nodes`, `copies` and `totals` are parts of it.
    """

    def __init__(self, graph: Graph, text: bytes, results: list[Any]) -> None:
        self._graph = graph
        self.data: dict[str, Any] = json.loads(text)
        self.nodes: list[dict[str, Any]] = self.data["nodes"]
        self.copies: list[dict[str, Any]] = self.data["copies"]
        self.totals: dict[str, Any] = self.data["totals"]
        self.results = results

    def _node_tables(self) -> list[str]:
        numbers: dict[str, int] = {}
        rows = [["node", "op", "device", "why", "time", "kernel"]]
        for node in self.nodes:
            why = f"[{numbers.setdefault(node['reason'], len(numbers) + 1)}]"
            time = time_text(node["seconds"])
            rows.append([node["name"], node["op"], node["device"], why, time, node["kernel"]])
        reasons = [[f"[{number}]", reason] for reason, number in numbers.items()]
        return [table("Nodes", rows), table("Why", reasons)]

    def _copy_tables(self) -> list[str]:
        rows = [
            [c["tensor"], c["from"], c["to"], size_text(c["bytes"]), time_text(c["seconds"])]
            for c in self.copies
        ]
        return [table("Copies", [["tensor", "from", "to", "size", "time"], *rows])] if rows else []

    def _totals_table(self) -> str:
        totals = self.totals
        rows = [["time", time_text(totals["seconds"])]]
        rows += [[key, str(totals[key])] for key in ("launches", "waits")]
        for memory in totals["memory"]:
            note = "" if memory["fits"] else f"; needs {size_text(memory['needed_bytes'])}"
            rows.append([f"memory on {memory['device']}", size_text(memory["bytes"]) + note])
        return table(f"Totals ({'modelled' if totals['modelled'] else 'measured'})", rows)

    def __repr__(self) -> str:
        return "\n\n".join([*self._node_tables(), *self._copy_tables(), self._totals_table()])

    def html(self, versus: Report | None = None) -> str:
        """The page of `runnel place --html`, with a second placement beside it if one is given."""
        reports = [self, versus] if versus else [self]
        placements = [{"label": report._label(), "report": report.data} for report in reports]
        scene = {"title": self._graph.title, "source": self._graph.source, "placements": placements}
        page = resources.files("runnel").joinpath("picture.html").read_text("utf-8")
        return page.replace("{{scene}}", json.dumps(scene).replace("<", "\\u003c"))

    def save_html(self, path: PathLike, versus: Report | None = None) -> None:
        Path(os.fsdecode(path)).write_text(self.html(versus), "utf-8")

    def _label(self) -> str:
        gpus = [device["description"] for device in self.data["devices"][1:]]
        return ", ".join(gpus) or "CPU"

    def _repr_html_(self) -> str:
        """A frame keeps the picture's script and styles apart from the notebook's."""
        page = html.escape(self.html())
        return f'<iframe srcdoc="{page}" style="width:100%;height:600px;border:0"></iframe>'
