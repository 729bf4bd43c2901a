"""Finds the type of rows, joins types, and gives rows the form that a type promises."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import DamagedError, SchemaError, UnsupportedError, a_few, about
from .clocks import check_same_clock, has_clock
from .concat import in_full
from .dtypes import storage
from .layouts import densify, is_vector
from .nodes import (
    Dense,
    List,
    Node,
    Nullable,
    Sequence,
    Sparse,
    Struct,
    Text,
    as_column,
    split_nulls,
    valid_rows,
)
from .types import (
    UNKNOWN,
    ColumnType,
    Counts,
    DenseOf,
    ListOf,
    Logical,
    StructOf,
    TextOf,
    Unknown,
    VectorOf,
    with_fields,
)


def type_of(node: Node) -> ColumnType:
    if isinstance(node, Sequence):
        raise UnsupportedError("a list of unlike items cannot be a column")
    counts = Counts(node.rows)
    match node := as_column(node):
        case Nullable(inner, valid):
            found = type_of(inner)
            nulls = len(valid) - int(np.count_nonzero(valid))
            return replace(found, counts=replace(found.counts, nulls=nulls))
        case Sparse():
            counts = Counts(node.rows, entries=node.values.size)
            layout = "dense" if node.all_dense else "sparse"
            return ColumnType(VectorOf(node.dtype, node.width), counts, layout)
        case Dense(values, dtype) if is_vector(node):
            counts = Counts(node.rows, entries=values.size)
            return ColumnType(VectorOf(dtype, values.shape[1]), counts, "dense")
        case Dense(values, dtype):
            clock = node.clock if node.clock and has_clock(dtype) else ""
            return ColumnType(DenseOf(dtype, values.shape[1:]), counts, clock=clock)
        case Text():
            return ColumnType(TextOf(node.kind), counts)
        case List():
            return ColumnType(ListOf(type_of(node.item)), counts)
        case Struct(fields):
            return ColumnType(StructOf({name: type_of(f) for name, f in fields.items()}), counts)


def merge(old: ColumnType, new: ColumnType, *, keep_layout: bool = False) -> ColumnType:
    """Gives the type of the old rows followed by the new. Raises if they do not go together."""
    if not (old and new):
        return old or new
    if (old.kind, old.dtype, old.shape) != (new.kind, new.dtype, new.shape):
        raise SchemaError(f"expected {old}, found {new}; convert the column first")
    logical: Logical = old.logical
    match logical:
        case VectorOf(_, width):
            if None not in (width, new.width) and width != new.width:
                raise unequal_widths(width, new.width)
            logical = new.logical if width is None else logical
        case ListOf(item):
            logical = ListOf(merge(item, new.item or item, keep_layout=keep_layout))
        case StructOf(fields):
            check_same_columns(fields, new.fields)
            merged = {}
            for name, child in fields.items():
                with about(f"column {name!r}"):
                    merged[name] = merge(child, new.fields[name], keep_layout=keep_layout)
            logical = StructOf(merged)
        case DenseOf() | TextOf() | Unknown():
            pass
    layout = old.layout if keep_layout else _common_layout(old, new)
    check_same_clock(old.clock, new.clock)
    # Times that were stored with no clock get none later, since that would change what they mean.
    clock = old.clock if old.clock or (keep_layout and old.nulls < old.rows) else new.clock
    return ColumnType(logical, old.counts + new.counts, layout, old.spark, old.extras, clock)


def check_same_columns(
    old: Mapping[str, Any], new: Mapping[str, Any], advice: str = "give all rows the same ones"
) -> None:
    if old.keys() != new.keys():
        sides = {"lack": [n for n in old if n not in new], "add": [n for n in new if n not in old]}
        told = (f"{verb} the columns {a_few(names)}" for verb, names in sides.items() if names)
        raise SchemaError(f"the new rows {' and '.join(told)}; {advice}")


def unequal_widths(expected: int | None, found: int | None) -> SchemaError:
    return SchemaError(
        f"vectors must be equally wide, found widths {expected} and {found}; "
        'the layout "ragged" stores such a column as lists'
    )


def _common_layout(old: ColumnType, new: ColumnType) -> str:
    """Dense only if all rows are. A side that has no vector has no say."""
    sized = [column for column in (old, new) if column.width is not None] or [old]
    telling = [column for column in sized if column.nulls < column.rows] or sized[:1]
    return "sparse" if any(column.layout == "sparse" for column in telling) else telling[0].layout


def with_layouts_of(column: ColumnType, other: ColumnType) -> ColumnType:
    """Gives each vector the layout of the one in `other` that has the same name and width."""
    if column.kind == other.kind == "vector":
        is_alike = other.width is not None and column.width in (other.width, None)
        return replace(column, layout=other.layout) if is_alike else column
    if column.item and other.item:
        return replace(column, logical=ListOf(with_layouts_of(column.item, other.item)))
    fields = {n: with_layouts_of(c, other.fields.get(n, UNKNOWN)) for n, c in column.fields.items()}
    return with_fields(column, fields) if fields else column


def empty(column: ColumnType) -> Node:
    """Makes a column of this type with no rows."""
    offsets = np.zeros(1, np.int64)
    match column.logical:
        case VectorOf(dtype, width):
            return Sparse(offsets, np.zeros(0, np.int32), np.zeros(0, storage(dtype)), dtype, width)
        case DenseOf(dtype, shape):
            return Dense(np.zeros((0, *shape), storage(dtype)), dtype, column.clock)
        case TextOf(kind):
            return Text(offsets, np.zeros(0, np.uint8), kind)
        case ListOf(item):
            return List(offsets, empty(item))
        case StructOf() | Unknown():
            return empty_table(column)


def empty_table(table: ColumnType) -> Struct:
    return Struct({name: empty(column) for name, column in table.fields.items()}, 0)


def conform(node: Node, column: ColumnType, *, keep_layout: bool = False) -> Node:
    """Gives stored rows the form that the type promises, whichever shards they came from."""
    inner, valid = split_nulls(node)
    if valid is not None and not column.nulls and not valid.all():
        raise DamagedError("a shard holds nulls that the manifest does not count")
    match inner := as_column(inner):
        case Sparse():
            inner = replace(inner, width=column.width, all_dense=column.layout == "dense")
            inner = densify(inner) if column.layout == "dense" and not keep_layout else inner
        case Dense() if column.layout == "sparse" and not keep_layout:
            inner = in_full(inner)
        case Dense() if column.clock:
            inner = replace(inner, clock=column.clock)
        case List(offsets, item) if column.item:
            inner = List(offsets, conform(item, column.item, keep_layout=keep_layout))
        case Struct():
            inner = conform_table(inner, column, keep_layout=keep_layout)
        case Dense() | Text() | List() | Nullable():
            pass
    return Nullable(inner, valid_rows(node)) if column.nulls else inner


def conform_table(table: Struct, schema: ColumnType, *, keep_layout: bool = False) -> Struct:
    fields = {
        name: conform(table.fields[name], column, keep_layout=keep_layout)
        for name, column in schema.fields.items()
    }
    return Struct(fields, table.rows)
