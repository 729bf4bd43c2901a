"""The first rows of a dataset, as a dict that shows as a table."""

import re
from collections.abc import Mapping
from typing import Any

from ..arrays.dtypes import FLOATS
from ..arrays.nodes import Dense, Node, Sparse
from ..arrays.nulls import without_nulls
from ..arrays.to_python import to_python
from ..arrays.types import ColumnType, nulls_within
from ..check.rows import excerpt, listed, show_row
from ..check.tables import Table
from ..read.rows import Rows
from ..read.view import View
from ..table.spark_fields import feature_names

SHOWN_ROWS = 50
_SHOWN_ITEMS = 4
_LONG_FLOAT = re.compile(r"\d+\.\d{7,}(e[-+]\d+)?")


class Preview(dict[Any, Any]):
    def __init__(self, content: dict[Any, Any], *tables: Table) -> None:
        super().__init__(content)
        self._tables = tables

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._tables)

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables)


def head(source: Rows, view: View, count: int) -> Preview:
    types, count = source.described_schema.fields, min(count, source.rows)
    view = view.masking(n for n, c in types.items() if nulls_within(c))
    nodes = view.apply_to_table(source.read(0, count, list(types)), source.schema).fields
    names = {name: feature_names(column) for name, column in types.items()}
    cells = [
        [
            row,
            *(_as_cell(node.slice(row, row + 1), types[n], names[n]) for n, node in nodes.items()),
        ]
        for row in range(min(count, SHOWN_ROWS))
    ]
    table = Table(f"The first {len(cells)} of {source.rows:,} rows", ["", *nodes], cells)
    return Preview({name: to_python(node) for name, node in nodes.items()}, table)


def _as_cell(row: Node, column: ColumnType, names: Mapping[int, str]) -> str:
    vector = without_nulls(row)
    if names and vector.rows and isinstance(vector, Dense | Sparse):
        values = Dense(vector.values.reshape(-1), vector.dtype)
        places = vector.indices if isinstance(vector, Sparse) else range(values.rows)
        items = [
            f"{excerpt(names.get(int(place), str(place)), 0)}: {_rounded(show_row(values, item))}"
            for item, place in enumerate(places[:_SHOWN_ITEMS])
        ]
        return listed(items, values.rows, "{}")
    text = show_row(row, 0, _SHOWN_ITEMS)
    while column.item:
        column = column.item
    return excerpt(_rounded(text) if column.dtype in FLOATS else text, 0)


def _rounded(text: str) -> str:
    """Rounds the long floats in a text, whose digits would crowd out the next item."""
    return _LONG_FLOAT.sub(lambda number: f"{float(number[0]):.6g}", text)
