"""The `fill=` option: nulls become a value of the caller's."""

import math
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from ..errors import InvalidError, about
from . import from_python
from .cast import cast_values
from .concat import concat
from .dtypes import Array, bits
from .layouts import arrange, check_dense_size, stack
from .nodes import (
    Dense,
    List,
    Node,
    Nullable,
    Sparse,
    Struct,
    Text,
    as_column,
    split_nulls,
    with_nulls,
)
from .nulls import blank
from .runs import offsets_of


def fill_nulls(node: Node, value: Any) -> Node:
    """Replaces the nulls at every depth with `value`.

    A list fills the lists or vectors that have as many axes as it has, and a single value fills
    elements, and vectors throughout. Any other null list becomes empty.
    """
    node, valid = split_nulls(node)
    valid = None if valid is None or valid.all() else valid
    if isinstance(node, Struct):
        _check_fill_names_fields(node, value)
        return node.map_fields(
            lambda name, field: fill_nulls(with_nulls(field, valid), _fill_for_field(value, name))
        )
    row = None
    if _is_list(value) and (not isinstance(node, List) or _value_axes(value) >= _row_axes(node)):
        with about(f"cannot fill with {value!r:.60}"):
            row, value = _rows_like(node, [value]), None
    if isinstance(node, List):
        node = node if valid is None else blank(node, valid)
        node = node.map_children(lambda item: fill_nulls(item, value))
    elif isinstance(value, Mapping):
        raise InvalidError(f"only a struct can be filled with a dict, found {value!r:.60}")
    elif row is None and valid is not None:
        return _fill_elements(node, valid, value)
    return node if row is None or valid is None else _replace_null_rows(node, valid, row)


def _plain_values_to_column(values: list[Any]) -> Node:
    return from_python.to_column(lambda _: None, values)


def _check_fill_names_fields(node: Struct, value: Any) -> None:
    for name in value if isinstance(value, Mapping) else ():
        if name not in node.fields:
            raise InvalidError(f"fill= names no field {name!r}; the fields are {list(node.fields)}")


def _fill_for_field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else value


def _is_list(value: Any) -> bool:
    return value.ndim > 0 if isinstance(value, np.ndarray) else isinstance(value, list | tuple)


def _value_axes(value: Any) -> float:
    """Counts the axes of nested lists. An empty list could have any number, so it gives inf."""
    return 1 + min(map(_value_axes, value), default=math.inf) if _is_list(value) else 0


def _row_axes(node: Node) -> int:
    node = split_nulls(node)[0]
    if isinstance(node, List):
        return 1 + _row_axes(node.item)
    return node.values.ndim - 1 if isinstance(node, Dense) else int(isinstance(node, Sparse))


def _rows_like(node: Node, values: list[Any]) -> Node:
    """Converts the caller's values to rows of the node's type."""
    if any(value is None for value in values):
        raise InvalidError("it holds a null itself")
    match node := as_column(node):
        case List():
            if not all(map(_is_list, values)):
                raise InvalidError("expected lists in it")
            offsets = offsets_of(np.array(list(map(len, values)), np.int64))
            return List(offsets, _rows_like(node.item, list(chain.from_iterable(values))))
        case Struct(fields):
            if not all(isinstance(v, Mapping) and v.keys() == fields.keys() for v in values):
                raise InvalidError(f"expected dicts with the keys {list(fields)} in it")
            rows = {n: _rows_like(f, [v[n] for v in values]) for n, f in fields.items()}
            return Struct(rows, len(values))
        case Nullable(inner):
            return _rows_like(inner, values)
        case _ if not values:
            return node.slice(0, 0)
        case Dense() | Sparse():
            return _cast_rows_like(node, _plain_values_to_column(values))
        case Text():
            texts = _plain_values_to_column(values)
            if not (isinstance(texts, Text) and texts.kind == node.kind):
                raise InvalidError(f"expected {node.kind} here")
            return texts


def _cast_rows_like(node: Dense | Sparse, rows: Node) -> Node:
    dense = stack(rows)
    found = dense.values.shape[1:]
    shape = node.values.shape[1:] if isinstance(node, Dense) else (node.width,)
    if found != shape and (shape != (None,) or len(found) != 1):
        raise InvalidError(f"expected {node.dtype} of shape {shape}, found the shape {found}")
    dense = Dense(cast_values(dense.values, dense.dtype, node.dtype), node.dtype)
    return dense if isinstance(node, Dense) else arrange(dense, "sparse", None)


def _fill_elements(node: Node, valid: Array, value: Any) -> Node:
    assert isinstance(node, Dense | Sparse | Text)
    wanted = node.kind if isinstance(node, Text) else node.dtype
    if value is None:
        raise InvalidError(
            f"fill= has no value for its null {wanted} elements; give a single value for them"
        )
    row = _plain_values_to_column([value])
    if isinstance(node, Text) and isinstance(row, Text) and row.kind == node.kind:
        return _replace_null_rows(node, valid, row)
    if isinstance(node, Text) or not isinstance(row, Dense):
        raise InvalidError(f"cannot fill {wanted} with {value!r}")
    element = cast_values(row.values, row.dtype, node.dtype)
    if isinstance(node, Dense):
        values = node.values.copy()
        values[~valid] = element
        return Dense(values, node.dtype, node.clock)
    if not bits(element).any():
        return blank(node, valid)
    check_dense_size((int(np.count_nonzero(~valid)), node.width or 0), element.itemsize)
    return _replace_null_rows(
        node, valid, Dense(np.tile(element, (1, node.width or 0)), node.dtype)
    )


def _replace_null_rows(node: Node, valid: Array, row: Node) -> Node:
    if isinstance(row, Sparse):
        check_dense_size((int(np.count_nonzero(~valid)), len(row.values)), row.values.itemsize)
    return concat([node, row]).take(np.where(valid, np.arange(node.rows), node.rows))
