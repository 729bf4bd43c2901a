"""A column of only missing values, or only empty lists, has no value to show its type."""

from dataclasses import replace

import numpy as np

from .dtypes import NUMERIC, is_time
from .inference import empty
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
    valid_rows,
    with_nulls,
)
from .nulls import spread
from .times import NOT_A_TIME
from .types import TEXTS, ColumnType, Counts, DenseOf, ListOf, TextOf, with_fields


def all_null(column: ColumnType, rows: int) -> Nullable:
    valid = np.zeros(rows, bool)
    return Nullable(spread(empty(column), valid), valid)


def typed(table: Struct, known: ColumnType) -> Struct:
    """Gives each column that has no value the type that is known for it."""
    return table.map_fields(
        lambda name, node: typed_column(node, known.fields[name]) if name in known.fields else node
    )


def typed_column(node: Node, known: ColumnType, if_empty: bool = False) -> Node:
    """Gives the known type to what has no value, and with `if_empty` to a column of no rows."""
    match node := as_column(node):
        case _ if if_empty and not node.rows:
            return empty(known)
        case _ if node.rows and _has_no_value(node, known):
            return all_null(known, node.rows)
        case Nullable():
            return with_nulls(typed_column(node.inner, known, if_empty), node.valid)
        case List() if known.item:
            return List(node.offsets, typed_column(node.item, known.item, True))
        case Struct():
            return node.map_fields(
                lambda n, f: typed_column(f, known.fields[n], if_empty) if n in known.fields else f
            )
        case Dense() | Sparse() | Text() | List():
            return node


def declared(node: Node, dtype: str) -> Node:
    """Gives a column, item or field that has no value the element type that `dtypes=` names."""
    inner = split_nulls(node)[0]
    if isinstance(inner, List | Struct):
        return node.map_children(lambda child: declared(child, dtype))
    is_other_kind = isinstance(inner, Dense) and inner.values.ndim == 1 and dtype not in NUMERIC
    if isinstance(inner, Text) or is_other_kind:
        logical = TextOf(dtype) if dtype in TEXTS else DenseOf(dtype, ())
        return typed_column(node, ColumnType(logical), True)
    return node


def _has_no_value(node: Node, known: ColumnType) -> bool:
    """Whether all rows are missing. NaN and NaT count if the known type cannot hold them."""
    inner, valid = split_nulls(node)
    if valid is not None and not valid.any():
        return True
    if not isinstance(inner, Dense) or inner.values.ndim > 1:
        return False
    own = known.dtype if known.kind == "dense" and not known.shape else ""
    if inner.values.dtype.kind == "f" and "float" not in own:
        return bool((np.isnan(inner.values) | ~valid_rows(node)).all())
    if is_time(inner.dtype) and own[:8] != inner.dtype[:8]:
        return bool(((inner.values == NOT_A_TIME) | ~valid_rows(node)).all())
    return False


def is_open(column: ColumnType) -> bool:
    """Whether neither a value nor Spark's schema has fixed the column's type."""
    return column.nulls >= column.rows and column.spark is None


def adopted(column: ColumnType, other: ColumnType) -> ColumnType:
    """Gives the column's type, with that of `other` wherever its own is still open."""
    if column.spark is not None:
        return column
    if column.item and other.item:
        return replace(column, logical=ListOf(adopted(column.item, other.item)))
    if column.fields and column.fields.keys() == other.fields.keys():
        return with_adopted_fields(column, other)
    is_alike = (column.kind, column.dtype, column.shape) == (other.kind, other.dtype, other.shape)
    if not is_open(column) or (is_alike and not column.fields):
        return column
    counts = Counts(column.rows, column.nulls)
    return replace(_with_zero_counts(other), counts=counts, extras=column.extras)


def with_adopted_fields(table: ColumnType, other: ColumnType) -> ColumnType:
    fields = {
        name: adopted(column, other.fields[name]) if name in other.fields else column
        for name, column in table.fields.items()
    }
    return with_fields(table, fields) if fields else table


def _with_zero_counts(column: ColumnType) -> ColumnType:
    if column.item:
        column = replace(column, logical=ListOf(_with_zero_counts(column.item)))
    elif column.fields:
        column = with_fields(column, {n: _with_zero_counts(c) for n, c in column.fields.items()})
    return replace(column, counts=Counts())
