"""The `fill=` option: nulls become a value of the caller's."""

from typing import Any

import numpy as np

from ..errors import InvalidError
from .cast import cast_values
from .concat import concat
from .dtypes import Array, bits
from .from_python import to_column
from .layouts import check_dense_size
from .nodes import Dense, Node, Nullable, Sparse, Struct, Text
from .nulls import blank


def fill_nulls(node: Node, value: Any) -> Node:
    """Fills at every depth. A null list becomes empty; a null vector holds the value throughout."""
    if isinstance(node, Nullable):
        node = node.inner if node.valid.all() else _fill(node.inner, node.valid, value)
        return fill_nulls(node, value)
    if isinstance(node, Struct):
        return node.map_fields(lambda name, field: fill_nulls(field, _for_field(value, name)))
    return node.map_children(lambda child: fill_nulls(child, value))


def _for_field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else value


def _fill(node: Node, valid: Array, value: Any) -> Node:
    if isinstance(node, Nullable):
        return Nullable(node.inner, node.valid & valid)
    if isinstance(node, Struct):
        return node.map_fields(lambda name, field: _fill(field, valid, _for_field(value, name)))
    if not isinstance(node, Dense | Sparse | Text):
        return blank(node, valid)
    row = None if value is None else to_column([value])
    if isinstance(node, Text) and isinstance(row, Text) and row.kind == node.kind:
        return _substitute(node, valid, row)
    if isinstance(node, Text) or not isinstance(row, Dense):
        wanted = node.kind if isinstance(node, Text) else node.dtype
        raise InvalidError(f"cannot fill {wanted} with {value!r}")
    element = cast_values(row.values, row.dtype, node.dtype)
    if isinstance(node, Dense):
        values = node.values.copy()
        values[~valid] = element
        return Dense(values, node.dtype)
    if not bits(element).any():
        return blank(node, valid)
    check_dense_size((int(np.count_nonzero(~valid)), node.width or 0), element.itemsize)
    return _substitute(node, valid, Dense(np.tile(element, (1, node.width or 0)), node.dtype))


def _substitute(node: Node, valid: Array, row: Node) -> Node:
    return concat([node, row]).take(np.where(valid, np.arange(node.rows), node.rows))
