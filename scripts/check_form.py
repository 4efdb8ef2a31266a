"""Checks rules of form that no compiler does. Run it at the top of the tree, on the files given.

An initialiser names all of its fields or none, and a type that starts with rn_ is defined once.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
CONDITIONAL = re.compile(r"^#(?:if|elif|else|endif).*", re.M)
DESIGNATOR = re.compile(r"\.[A-Za-z_]")
TOKEN = re.compile(r"\.?\w+|[^\s\\]")
TYPE_DEFINITION = re.compile(
    r"\b(?:struct|union|enum)\s+(rn_\w+)\s*\{"  # a tag
    r"|^typedef\s+(?!struct\b|union\b|enum\b)[^;(]*?\b(rn_\w+)\s*[(;]",  # any other
    re.M,
)
FUNCTION_DEFINITION = re.compile(r"^(?!typedef\b)\w[^;(){}=]*?\b(rn_\w+)\([^;{}]*\)\s*\{", re.M)
MACRO_OF_NAMED_FIELDS = re.compile(r"#define (\w+)(?:\([^)]*\))?[\s\\]+\.\w")
INCLUDE = re.compile(r'#include "([^"]+)"')
# Each build compiles one of these folders, so each may define the same type.
PLATFORMS = {"posix", "windows"}


@dataclass
class Bracket:
    """An open bracket, and the first token of each item that commas part within it."""

    start: int
    is_initialiser: bool
    items: list[str] = field(default_factory=list)
    expects_item: bool = True

    def is_mixed(self, macros: frozenset[str]) -> bool:
        items = [item for item in self.items if item != "__VA_ARGS__"]
        are_named = {bool(DESIGNATOR.match(item)) or item in macros for item in items}
        return self.is_initialiser and len(are_named) == 2


def code_of(path: Path) -> str:
    """The file without its comments, #ifs and the insides of its literals. Offsets are kept."""

    def blank(found: re.Match[str]) -> str:
        spaces = re.sub(r"[^\n]", " ", found[0])
        return spaces if found[0].startswith("/") else "0" + spaces[1:]

    code = COMMENT_OR_LITERAL.sub(blank, path.read_text(encoding="utf-8"))
    return CONDITIONAL.sub(lambda found: " " * len(found[0]), code)


@cache
def macros_of_named_fields(path: Path) -> frozenset[str]:
    """Those that the file or its headers define, which stand for some fields by name."""
    text = path.read_text(encoding="utf-8")
    headers = [Path(name) for name in INCLUDE.findall(text) if Path(name).is_file()]
    own = frozenset(MACRO_OF_NAMED_FIELDS.findall(text))
    return own.union(*map(macros_of_named_fields, headers))


def mixed_initialisers(code: str, macros: frozenset[str]) -> Iterator[int]:
    """The offset of each list in braces that has fields both by position and by name."""
    brackets = [Bracket(0, is_initialiser=False)]
    for token in TOKEN.finditer(code):
        inner = brackets[-1]
        if token[0] in ")]}":
            if len(brackets) > 1 and brackets.pop().is_mixed(macros):
                yield inner.start
            continue
        if inner.expects_item:
            inner.items.append(token[0])
        inner.expects_item = token[0] == ","
        if token[0] == ";":
            inner.is_initialiser = False
        elif token[0] in "([{":
            brackets.append(Bracket(token.start(), is_initialiser=token[0] == "{"))


def place(path: Path, code: str, offset: int) -> str:
    line = code.count("\n", 0, offset) + 1
    return f"{path}:{line}"


def faults_in(paths: list[Path]) -> Iterator[str]:
    types: dict[str, str] = {}
    functions: dict[str, str] = {}
    for path in paths:
        code = code_of(path)
        for offset in mixed_initialisers(code, macros_of_named_fields(path)):
            yield f"{place(path, code, offset)}: this initialiser mixes position and name"
        for found in FUNCTION_DEFINITION.finditer(code):
            functions[found[1]] = place(path, code, found.start())
        # Within one file, the compiler allows a second definition only under another #if.
        own = {found[1] or found[2]: found.start() for found in TYPE_DEFINITION.finditer(code)}
        for name, offset in own.items():
            if name in types and PLATFORMS.isdisjoint(path.parts):
                yield f"{place(path, code, offset)}: {name} is already a type, at {types[name]}"
            types[name] = place(path, code, offset)
    for name in sorted(types.keys() & functions.keys()):
        yield f"{functions[name]}: {name} is already a type, at {types[name]}"


def main() -> int:
    faults = list(faults_in([Path(name) for name in sys.argv[1:]]))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
