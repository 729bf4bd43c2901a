"""Compares two sides column by column."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.nodes import Node
from ..errors import InvalidError
from .differences import Comparer
from .matching import Matching
from .reports import ColumnReport, Report
from .rows import show_difference
from .schemas import schema_differences
from .sides import UNNAMED, Column, Side


def compare_sides(
    a: Side, b: Side, rtol: float = 0, atol: float = 0, key: str | None = None
) -> Report:
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if not (isinstance(tolerance, int | float | np.number) and tolerance >= 0):
            raise InvalidError(f"{name} must be a number of zero or more, found {tolerance!r}")
    if len(a) == len(b) == 1 and UNNAMED in a | b:  # a bare array goes with the only column
        name, (left,), (right,) = max(a | b), a.values(), b.values()
        a, b = {name: left}, {name: right}
    if key is not None and not isinstance(key, str):
        raise InvalidError(f"key must be the name of one column, found {key!r:.100}")
    reports, matching = {}, None if key is None else Matching.by(key, a, b)
    is_changed = np.zeros(len(matching.in_a) if matching else 0, bool)
    for name in a | b:
        if name not in a or name not in b:
            reports[name] = ColumnReport([f"only in {'a' if name in a else 'b'}"])
        elif matching is None:
            reports[name] = _compare_columns(a[name], b[name], rtol, atol)
        else:
            found = _compare_columns(*matching.paired(a[name], b[name]), rtol, atol, is_changed)
            if name == key:
                found = replace(matching.unmatched, schema_differences=found.schema_differences)
            elif found.first_row is not None:
                found = replace(found, first_row=int(matching.in_a[found.first_row]))
            reports[name] = found
    if matching is None:
        return Report(reports)
    reports.setdefault(str(key), matching.unmatched)  # if it is a field
    return Report(reports, matching.added, matching.removed, int(is_changed.sum()))


def _compare_columns(
    a: Column, b: Column, rtol: float, atol: float, is_changed: Array | None = None
) -> ColumnReport:
    """Compares two columns, and sets the flags of the rows that differ."""
    comparer = Comparer(rtol, atol)
    start = count = 0
    first = values = None
    for rows, x, y in _aligned_chunks(a.chunks(), b.chunks()):
        differing = np.flatnonzero(comparer.rows(x, y)) if x and y else np.arange(rows)
        if first is None and len(differing):
            row = int(differing[0])
            first, values = start + row, show_difference(x, y, row)
        if is_changed is not None:
            is_changed[start + differing] = True
        count += len(differing)
        start += rows
    schema = schema_differences(a, b, any_float=bool(rtol or atol))
    return ColumnReport(schema, count, first, values, comparer.largest_error)


def _aligned_chunks(
    a: Iterator[Node], b: Iterator[Node]
) -> Iterator[tuple[int, Node | None, Node | None]]:
    """A row count, and a chunk of that many from each side: None from one that has ended."""

    def rest(chunk: Node | None, used: int, more: Iterator[Node]) -> Node | None:
        return chunk.slice(used, chunk.rows) if chunk and used < chunk.rows else next(more, None)

    x, y = next(a, None), next(b, None)
    while x or y:
        rows = min(chunk.rows for chunk in (x, y) if chunk)
        yield rows, x and x.slice(0, rows), y and y.slice(0, rows)
        x, y = rest(x, rows, a), rest(y, rows, b)
