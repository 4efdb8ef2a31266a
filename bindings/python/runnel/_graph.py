"""Loading graphs, and what they declare."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar, Union

import numpy as np

from runnel import _native

PathLike = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]
Entry = TypeVar("Entry")
INPUTS, OUTPUTS, VARIABLES = range(3)  # as in rn_graph_list


def listed(entry_at: Callable[[int], Entry | None]) -> Iterator[Entry]:
    """The entries of one of the library's lists, which gives None past the last."""
    for index in itertools.count():
        entry = entry_at(index)
        if entry is None:
            return
        yield entry


class Value(NamedTuple):
    """A value of a graph. An open size is its name or None, and so is a shape of open rank."""

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None

    def __repr__(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if n is None else n for n in self.shape]
        return f"{self.name}: {self.dtype}[{', '.join(map(str, sizes))}]"


class Graph:
    """A model, from `load`, `parse` or `decode`. `source` is its text, if it is in the language."""

    def __init__(self, handle: _native.GraphHandle, title: str, source: str | None) -> None:
        self._handle = handle
        self.title = title
        self.source = source

    def _values(self, kind: int) -> dict[str, Value]:
        entries = listed(lambda index: _native.value_at(self._handle, kind, index))
        return {entry[0]: Value(*entry) for entry in entries}

    @cached_property
    def inputs(self) -> dict[str, Value]:
        return self._values(INPUTS)

    @cached_property
    def outputs(self) -> dict[str, Value]:
        return self._values(OUTPUTS)

    @cached_property
    def variables(self) -> dict[str, Value]:
        return self._values(VARIABLES)

    @cached_property
    def metadata(self) -> dict[str, bytes]:
        """What the model carries, such as "producer_name". Some of it is binary."""
        return dict(listed(lambda index: _native.metadata_at(self._handle, index)))

    def find(self, name: str) -> Value:
        """Any value that can be fed or fetched."""
        return Value(*_native.find(self._handle, name))

    def save(self, path: PathLike) -> None:
        """Writes the graph as source, with its weights in a safetensors file beside it."""
        _native.save(self._handle, os.fsencode(path))

    def __repr__(self) -> str:
        inputs, outputs = list(self.inputs.values()), list(self.outputs.values())
        return f"<runnel.Graph {self.title}: {inputs} -> {outputs}>"


def literal(value: object) -> str:
    """The text of a const's value. A str is the language's own text, as it is for --define."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (list, tuple)):
        items = (repr(item) if isinstance(item, str) else literal(item) for item in value)
        return f"[{', '.join(items)}]"
    return str(value)


def load(
    path: PathLike,
    *,
    signature: str | None = None,
    tags: str | Sequence[str] | None = None,
    define: Mapping[str, object] | None = None,
    lazy_weights: bool = False,
) -> Graph:
    """Reads a .rnl, ONNX or GraphDef file, or a SavedModel's folder.

    `signature` and `tags` choose within a SavedModel, and `define` replaces consts of source.
    `lazy_weights` reads no large weights yet, which is quicker if the graph is only explained.
    """
    joined = tags if tags is None or isinstance(tags, str) else ",".join(tags)
    settings = [("signature", signature), ("tags", joined)]
    settings.append(("weights", "lazy" if lazy_weights else None))
    settings += [("define", f"{key}={literal(value)}") for key, value in (define or {}).items()]
    handle = _native.load(os.fsencode(path), tuple(settings))
    file = Path(os.fsdecode(path))
    is_source = file.suffix == ".rnl" and file.is_file()
    return Graph(handle, file.name, file.read_text("utf-8-sig", "replace") if is_source else None)


def parse(source: str) -> Graph:
    """Reads source in the language. Paths in it start at the current directory."""
    return Graph(_native.parse(source), "<source>", source)


def decode(data: bytes | bytearray | memoryview) -> Graph:
    """Reads a model that is one file from its bytes, and opens no file."""
    return Graph(_native.decode(data), "<bytes>", None)
