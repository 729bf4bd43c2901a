"""The figures of every column, as a dict that shows as tables."""

from datetime import timedelta
from itertools import islice
from typing import Any

import numpy as np

from ..arrays.dtypes import Array, is_time
from ..arrays.nodes import Dense, List, Node, Sparse, split_nulls
from ..arrays.nulls import without_nulls
from ..arrays.statistics import Moments
from ..arrays.to_python import to_python
from ..arrays.types import ColumnType
from ..check.tables import Table
from ..read.rows import Rows
from ..read.view import View
from ..table.spark_fields import feature_names
from .previews import SHOWN_ROWS, Preview

_FIGURES = ("mean", "std", "min", "max")
_MOST_FEATURES = 1 << 22  # each takes memory, whether it has a name or not


class _Figures:
    """The figures of one column, gathered a part of the rows at a time."""

    def __init__(self, column: ColumnType, member: ColumnType) -> None:
        """`member` is the column itself, or in groups the type of its items."""
        self._column, self._rows, self._nulls = column, 0, 0
        self._elements, self._lengths = Moments(1), Moments(1)
        self._times: list[Array] = []  # the first and the last of each part
        self._width = member.width or 0
        self._names = feature_names(member) if 0 < self._width <= _MOST_FEATURES else {}
        self._features = Moments(self._width)

    def add(self, node: Node) -> None:
        present = without_nulls(node)
        self._rows, self._nulls = self._rows + node.rows, self._nulls + node.rows - present.rows
        if isinstance(present, List):
            self._lengths.add(Dense(np.diff(present.offsets), "int64"))
        self._add_elements(present)

    def _add_elements(self, node: Node) -> None:
        if isinstance(node, List):
            self._add_elements(without_nulls(node.item))
        elif isinstance(node, Dense) and is_time(node.dtype):
            times = to_python(node)
            if len(known := times[~np.isnat(times)]):
                self._times += known.min(), known.max()
        elif isinstance(node, Dense | Sparse):
            if self._names:
                self._features.add(node)
            self._elements.add(Dense(node.values.reshape(-1), node.dtype))
            if isinstance(node, Sparse):
                absent = node.rows * (node.width or 0) - len(node.values)
                self._elements.add_zeros(min(absent, np.iinfo(np.int64).max >> 16))

    def result(self) -> dict[str, Any]:
        found = {"type": str(self._column), "rows": self._rows, "nulls": self._nulls}
        found |= _figures_by_feature(self._elements, 1)[0]
        if self._times:
            found |= {"min": min(self._times), "max": max(self._times)}
        if self._column.kind == "list":
            found["lengths"] = _figures_by_feature(self._lengths, 1)[0]
        if self._names:
            features = enumerate(_figures_by_feature(self._features, self._width))
            found["features"] = [{"name": self._names.get(at)} | own for at, own in features]
        return found


def describe(source: Rows, view: View) -> Preview:
    members = source.members.described_schema.fields
    columns = {name: _Figures(c, members[name]) for name, c in source.schema.fields.items()}
    for table in source.stream(list(columns)):
        for name, node in table.fields.items():
            node = view.values(name, node)
            columns[name].add(split_nulls(node)[0] if name in source.stacks else node)
    found = {name: column.result() for name, column in columns.items()}
    keys = ["type", "rows", "nulls", *_FIGURES]
    cells = [[name, *(_format_figure(facts[key]) for key in keys)] for name, facts in found.items()]
    tables = [Table(f"{len(found):,} column(s)", ["column", *keys], cells)]
    if lists := [
        [n, *_figure_cells(facts["lengths"])] for n, facts in found.items() if "lengths" in facts
    ]:
        tables.append(Table("The lengths of lists", ["column", *_FIGURES], lists))
    tables += [_table_of(n, facts["features"]) for n, facts in found.items() if "features" in facts]
    return Preview(found, *tables)


def _figures_by_feature(moments: Moments, width: int) -> list[dict[str, Any]]:
    found = moments.result((width,))
    rows = zip(found.count, *(getattr(found, key).tolist() for key in _FIGURES), strict=True)
    nothing = dict.fromkeys(_FIGURES)
    return [dict(zip(_FIGURES, row, strict=True)) if n else dict(nothing) for n, *row in rows]


def _table_of(column: str, features: list[dict[str, Any]]) -> Table:
    shown = islice(enumerate(features), SHOWN_ROWS)
    cells = [[at, feature["name"], *_figure_cells(feature)] for at, feature in shown]
    some = f"first {SHOWN_ROWS} of the " if len(features) > SHOWN_ROWS else ""
    return Table(
        f"The {some}{len(features):,} features in {column!r}", ["", "name", *_FIGURES], cells
    )


def _figure_cells(figures: dict[str, Any]) -> list[object]:
    return [_format_figure(figures[key]) for key in _FIGURES]


def _format_figure(value: object) -> object:
    if isinstance(value, np.datetime64):
        return np.datetime_as_string(value, unit="auto")
    if isinstance(value, np.timedelta64) and isinstance(value.item(), timedelta):
        return value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return f"{value:.6g}" if isinstance(value, float) else value
