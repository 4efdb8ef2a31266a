"""The cases of record.py for sequences and optional values, in ONNX's text syntax."""

from __future__ import annotations

from collections.abc import Iterator

from record_case import Case, floats, i32, i64, np, program

KNOWN_ITEMS = """
    one = Constant<value_int = 1>()
    back = Constant<value_int = -2>()
    pair = SequenceConstruct(a, b)
    three = SequenceInsert(pair, c, one)
    four = SequenceInsert(three, a)
    fewer = SequenceErase(four, back)
    last = SequenceErase(fewer)
    y_joined = ConcatFromSequence<axis = 1>(four)
    y_at = SequenceAt(fewer, back)
    y_length = SequenceLength(last)
"""

FED_POSITIONS = """
    pair = SequenceConstruct(a, b)
    three = SequenceInsert(pair, c, at)
    two = SequenceErase(three, gone)
    y_three = ConcatFromSequence<axis = -1>(three)
    y_two = ConcatFromSequence<axis = 1>(two)
    y_at = SequenceAt(three, gone)
"""

SPLITS = """
    last = Constant<value_int = -1>()
    parts = SplitToSequence<axis = -1>(x, sizes)
    rows = SplitToSequence<axis = 1, keepdims = 0>(x)
    fewer = SequenceErase(parts, at)
    y_last = SequenceAt(parts, last)
    y_at = SequenceAt(parts, at)
    y_row = SequenceAt(rows, at)
    y_length = SequenceLength(parts)
    y_stacked = ConcatFromSequence<axis = -1, new_axis = 1>(rows)
    y_fewer = ConcatFromSequence<axis = 2>(fewer)
"""

LOOP = """
    empty = SequenceEmpty<dtype = 6>()
    parts = SplitToSequence(x, sizes)
    count = SequenceLength(parts)
    all, rest = Loop<body = step (int64 i, bool go, gathered, left) => (bool goes, more, fewer) {
        goes = Identity(go)
        zero = Constant<value_int = 0>()
        first = SequenceAt(left, zero)
        fewer = SequenceErase(left, zero)
        same = SequenceAt(parts, i)
        sum = Add(first, same)
        is_first = Equal(i, zero)
        more = If(is_first) <
            then_branch = once () => (a) { a = SequenceInsert(gathered, sum) },
            else_branch = later () => (b) { b = SequenceInsert(gathered, sum, zero) }>
    }>(count, go, empty, parts)
    y = ConcatFromSequence<axis = 0>(all)
    y_length = SequenceLength(rest)
"""

MAP = """
    parts = SplitToSequence(x, sizes)
    sums, shapes = SequenceMap<body = each (float[] part, float[] b)
        => (float[] sum, int64[] size) {
        sum = Add(part, b)
        size = Shape(part)
    }>(parts, bias)
    y_sums = ConcatFromSequence<axis = 0>(sums)
    y_shapes = ConcatFromSequence<axis = 0, new_axis = 1>(shapes)
"""

OPTIONAL = """
    maybe, items = If(has) <
        then_branch = some () => (a, s) {
            a = Optional(x)
            pair = SequenceConstruct(x, x)
            s = Optional(pair)
        },
        else_branch = nothing () => (b, t) {
            b = Optional<type = float[]>()
            t = Optional<type = seq(float[])>()
        }>
    y_has = OptionalHasElement(maybe)
    has_items = OptionalHasElement(items)
    y = If(has_items) <
        then_branch = joined () => (sum) {
            got = OptionalGetElement(items)
            all = ConcatFromSequence<axis = 0, new_axis = 1>(got)
            one = OptionalGetElement(maybe)
            sum = Add(all, one)
        },
        else_branch = negated () => (minus) { minus = Neg(x) }>
"""


def cases() -> Iterator[Case]:
    items = {"a": floats(2, 1), "b": floats(2, 3), "c": floats(2, 2)}
    yield program("SequenceConstruct", KNOWN_ITEMS, **items)
    for at, gone in ((2, 0), (-2, -1)):
        yield program("SequenceInsert", FED_POSITIONS, at=i64(at), gone=i32(gone), **items)
    for sizes in (i64(2), i32([1, 0, 4])):
        yield program("SplitToSequence", SPLITS, x=floats(2, 3, 5), sizes=sizes, at=i64(-2))
    yield program("Loop", LOOP, x=i32(floats(6, 2) * 9), sizes=i64([1, 3, 2]), go=np.array(True))
    yield program("SequenceMap", MAP, x=floats(5, 2), sizes=i64(2), bias=floats(2))
    for has in (True, False):
        yield program("Optional", OPTIONAL, has=np.array(has), x=floats(2))
