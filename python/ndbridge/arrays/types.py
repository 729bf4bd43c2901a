"""The type of a dataset's column, with the counts that a manifest keeps."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import DamagedError, InvalidError, UnsupportedError, about
from .concat import in_full
from .dtypes import storage
from .layouts import densify, is_vector
from .nodes import Dense, List, Node, Nullable, Sparse, Struct, Text, split_nulls, valid_rows


@dataclass(frozen=True, repr=False)
class ColumnType:
    """See "type" in FORMAT.md. Two types are equal if they differ only in their counts."""

    kind: str
    dtype: str = ""
    shape: tuple[int, ...] = ()
    width: int | None = None
    layout: str = ""
    item: "ColumnType | None" = None
    fields: Mapping[str, "ColumnType"] = field(default_factory=dict)
    rows: int = field(default=0, compare=False)
    nulls: int = field(default=0, compare=False)
    entries: int = field(default=0, compare=False)
    # The other keys of its JSON: Spark's field, and those of later releases.
    extras: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        if self.kind == "vector":
            return f"{self.layout} {self.dtype}[{'?' if self.width is None else self.width}]"
        if self.kind == "dense":
            return f"{self.dtype}{list(self.shape) if self.shape else ''}"
        if self.kind == "struct":
            return f"struct<{', '.join(f'{n}: {t}' for n, t in self.fields.items())}>"
        return f"list<{self.item}>" if self.item else self.kind


def nulls_within(column: ColumnType) -> int:
    children = [column.item] if column.item else column.fields.values()
    return column.nulls + sum(map(nulls_within, children))


def type_of(node: Node) -> ColumnType:
    rows = node.rows
    if isinstance(node, Nullable):
        return replace(type_of(node.inner), nulls=rows - int(np.count_nonzero(node.valid)))
    if isinstance(node, Dense | Sparse) and is_vector(node):
        dense = isinstance(node, Dense) or node.had_dense
        width = node.values.shape[1] if isinstance(node, Dense) else node.width
        layout, entries = "dense" if dense else "sparse", node.values.size
        return ColumnType("vector", node.dtype, (), width, layout, rows=rows, entries=entries)
    if isinstance(node, Dense):
        return ColumnType("dense", node.dtype, node.values.shape[1:], rows=rows)
    if isinstance(node, Text):
        return ColumnType(node.kind, rows=rows)
    if isinstance(node, List):
        return ColumnType("list", item=type_of(node.item), rows=rows)
    if isinstance(node, Struct):
        fields = {name: type_of(child) for name, child in node.fields.items()}
        return ColumnType("struct", fields=fields, rows=rows)
    raise UnsupportedError("a list of unlike items cannot be a column")


def merge(old: ColumnType, new: ColumnType, *, keep_layout: bool = False) -> ColumnType:
    """The type of the old rows followed by the new. Raises if they do not go together."""
    if (old.kind, old.dtype, old.shape) != (new.kind, new.dtype, new.shape):
        raise InvalidError(f"expected {old}, found {new}; dtypes= and shapes= can convert it")
    if None not in (old.width, new.width) and old.width != new.width:
        raise unequal_widths(old.width, new.width)
    check_same_columns(old.fields, new.fields)
    fields = {}
    for name, child in old.fields.items():
        with about(f"column {name!r}"):
            fields[name] = merge(child, new.fields[name], keep_layout=keep_layout)
    return replace(
        old,
        width=new.width if old.width is None else old.width,
        layout=old.layout if keep_layout or old.layout == "dense" else new.layout,
        item=old.item and new.item and merge(old.item, new.item, keep_layout=keep_layout),
        fields=fields,
        rows=old.rows + new.rows,
        nulls=old.nulls + new.nulls,
        entries=old.entries + new.entries,
    )


def check_same_columns(old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    if old.keys() != new.keys():
        raise InvalidError(f"expected the columns {list(old)}, found {list(new)}")


def unequal_widths(expected: int | None, found: int | None) -> InvalidError:
    return InvalidError(
        f"vectors must be equally wide, found widths {expected} and {found}; "
        'the layout "ragged" stores such a column as lists'
    )


def settle_layouts(column: ColumnType) -> ColumnType:
    """Fixes the default view, once all the rows of the first commit are counted."""
    thin = column.kind == "vector" and 2 * column.entries < column.rows * (column.width or 0)
    return replace(
        column,
        layout="sparse" if thin else column.layout,
        item=column.item and settle_layouts(column.item),
        fields={name: settle_layouts(child) for name, child in column.fields.items()},
    )


def empty(column: ColumnType) -> Node:
    offsets = np.zeros(1, np.int64)
    if column.item:
        return List(offsets, empty(column.item))
    if column.kind == "struct":
        return Struct({name: empty(child) for name, child in column.fields.items()}, 0)
    if column.kind in ("text", "bytes"):
        return Text(offsets, np.zeros(0, np.uint8), column.kind)
    values = np.zeros((0, *column.shape), storage(column.dtype))
    if column.kind == "dense":
        return Dense(values, column.dtype)
    return Sparse(offsets, np.zeros(0, np.int32), values, column.dtype, column.width)


def conform(node: Node, column: ColumnType, *, keep_layout: bool = False) -> Node:
    """Gives stored rows the form that the type promises, whichever shards they came from."""
    inner, valid = split_nulls(node)
    if valid is not None and not column.nulls and not valid.all():
        raise DamagedError("a shard holds nulls that the manifest does not count")
    if isinstance(inner, Sparse):
        inner = replace(inner, width=column.width, had_dense=column.layout == "dense")
        if column.layout == "dense" and not keep_layout:
            inner = densify(inner)
    elif isinstance(inner, Dense) and column.layout == "sparse" and not keep_layout:
        inner = in_full(inner)
    elif isinstance(inner, List) and column.item:
        inner = List(inner.offsets, conform(inner.item, column.item, keep_layout=keep_layout))
    elif isinstance(inner, Struct):
        fields = {
            name: conform(inner.fields[name], child, keep_layout=keep_layout)
            for name, child in column.fields.items()
        }
        inner = Struct(fields, inner.rows)
    return Nullable(inner, valid_rows(node)) if column.nulls else inner
