"""Rows as text."""

import operator
from itertools import takewhile

from ..arrays.cast import cast_values
from ..arrays.dtypes import FLOATS
from ..arrays.layouts import to_list
from ..arrays.nodes import Dense, List, Node, Nullable, Sparse, Struct, Text, as_column
from ..arrays.to_python import to_python

_SEARCHED_ITEMS = 100_000
_SHOWN_CHARACTERS = 70


def show_row(node: Node, row: int, most: int = 8) -> str:
    """Formats a row as text, with at most `most` items of each list."""
    match one := as_column(node.slice(row, row + 1)):
        case Nullable(inner, valid):
            return show_row(inner, 0, most) if valid[0] else "null"
        case Struct(fields):
            cells = [f"{name}: {show_row(field, 0, most)}" for name, field in fields.items()]
            return listed(cells, len(cells), "{}")
        case Text():
            return repr(to_python(one)[0])
        case Sparse():
            values = _elements(Dense(one.values[:most], one.dtype))
            cells = [f"{i}: {value}" for i, value in zip(one.indices[:most], values, strict=True)]
            return listed(cells, len(one.values), "{}")
        case Dense() if one.values.ndim == 1:
            return _elements(one)[0]
        case Dense() | List():
            return _show_items(to_list(one).item, most)


def _show_items(items: Node, most: int) -> str:
    shown = items.slice(0, min(most, items.rows))
    if isinstance(shown, Dense) and shown.values.ndim == 1:
        return listed(_elements(shown), items.rows)
    return listed([show_row(shown, item, most) for item in range(shown.rows)], items.rows)


def show_difference(a: Node | None, b: Node | None, row: int) -> tuple[str, str]:
    """Formats a row of each side. Long ones are shown from just before where they part."""
    left, right = (show_row(n, row, _SEARCHED_ITEMS) if n else "no such row" for n in (a, b))
    if left == right:
        return excerpt(left, 0), f"{excerpt(right, 0)} (other bits)"
    same = sum(takewhile(bool, map(operator.eq, left, right)))
    start = 0 if same < 40 else max(left.rfind(" ", 0, same - 10) + 1, same - 40)
    return excerpt(left, start), excerpt(right, start)


def excerpt(text: str, start: int) -> str:
    stop = start + _SHOWN_CHARACTERS
    return "…" * (start > 0) + text[start:stop] + "…" * (len(text) > stop)


def listed(items: list[str], total: int, brackets: str = "[]") -> str:
    return brackets[0] + ", ".join(items + ["…"] * (total > len(items))) + brackets[1]


def _elements(node: Dense) -> list[str]:
    """Formats each element. Floats get all the digits of a float64, so that a narrowing shows."""
    if node.dtype in FLOATS:
        return list(map(repr, cast_values(node.values, node.dtype, "float64").tolist()))
    return list(map(str, to_python(node)))
