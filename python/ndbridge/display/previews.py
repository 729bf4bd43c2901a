"""A first look at a dataset. Both results are dicts that show as tables."""

import re
from typing import Any

import numpy as np

from ..arrays.dtypes import FLOATS, is_time
from ..arrays.nodes import Dense, List, Node, Sparse
from ..arrays.nulls import without_nulls
from ..arrays.statistics import Moments
from ..arrays.to_python import to_python
from ..arrays.types import ColumnType, nulls_within
from ..check.rows import excerpt, show_row
from ..check.tables import Table
from ..read.rows import Rows
from ..read.view import View

_SHOWN_ROWS = 50
_SHOWN_ITEMS = 4
_LONG_FLOAT = re.compile(r"\d+\.\d{7,}(e[-+]\d+)?")
_FIGURES = ("mean", "std", "min", "max")


class Preview(dict[str, Any]):
    def __init__(self, content: dict[str, Any], table: Table) -> None:
        super().__init__(content)
        self._table = table

    def __repr__(self) -> str:
        return self._table.text()

    def _repr_html_(self) -> str:
        return self._table.html()


def head(source: Rows, view: View, count: int) -> Preview:
    types, count = source.schema.fields, min(count, source.rows)
    view = view.masking(n for n, c in types.items() if nulls_within(c))
    nodes = view.apply_to_table(source.read(0, count, list(types)), source.schema).fields
    cells = [
        [row, *(_cell(node, row, types[name]) for name, node in nodes.items())]
        for row in range(min(count, _SHOWN_ROWS))
    ]
    table = Table(f"The first {len(cells)} of {source.rows:,} rows", ["", *nodes], cells)
    return Preview({name: to_python(node) for name, node in nodes.items()}, table)


def _cell(node: Node, row: int, column: ColumnType) -> str:
    """A report needs every digit of a float, but here they would crowd out the next item."""
    text = show_row(node, row, _SHOWN_ITEMS)
    while column.item:
        column = column.item
    if column.dtype in FLOATS:
        text = _LONG_FLOAT.sub(lambda number: f"{float(number[0]):.6g}", text)
    return excerpt(text, 0)


def describe(source: Rows, view: View) -> Preview:
    """Of a vector or a list, the figures are over all its elements."""
    types = source.schema.fields
    nulls, moments = dict.fromkeys(types, 0), {name: Moments(1) for name in types}
    for table in source.stream(list(types)):
        for name, node in table.fields.items():
            present = without_nulls(view.values(name, node))
            nulls[name] += node.rows - present.rows
            _add_elements(moments[name], present)
    found = {}
    for name, column in types.items():
        figures = moments[name].result(())
        found[name] = {"type": str(column), "rows": source.rows, "nulls": nulls[name]}
        found[name] |= {k: float(getattr(figures, k)) if figures.count else None for k in _FIGURES}
    cells = [
        [name, *(f"{v:.6g}" if isinstance(v, float) else v for v in facts.values())]
        for name, facts in found.items()
    ]
    headings = ["column", "type", "rows", "nulls", *_FIGURES]
    return Preview(found, Table(f"{len(types):,} columns", headings, cells))


def _add_elements(moments: Moments, node: Node) -> None:
    if isinstance(node, List):
        _add_elements(moments, without_nulls(node.item))
    elif isinstance(node, Dense | Sparse) and not is_time(node.dtype):
        moments.add(Dense(node.values.reshape(-1), node.dtype))
        if isinstance(node, Sparse):
            absent = node.rows * (node.width or 0) - len(node.values)
            moments.add_zeros(min(absent, np.iinfo(np.int64).max >> 16))
