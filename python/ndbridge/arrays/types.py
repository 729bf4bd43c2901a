"""The type of a dataset's column: see "type" in FORMAT.md.

`Logical` is a closed union, so the type checker finds each `match` that misses a kind.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

TEXTS = ("text", "bytes")


@dataclass(frozen=True)
class VectorOf:
    """Numbers in one axis, which each shard may store dense or sparse."""

    kind: ClassVar = "vector"
    dtype: str
    width: int | None  # None until a row says


@dataclass(frozen=True)
class DenseOf:
    kind: ClassVar = "dense"
    dtype: str
    shape: tuple[int, ...]  # of one row


@dataclass(frozen=True)
class TextOf:
    kind: str  # "text" or "bytes"


@dataclass(frozen=True)
class ListOf:
    kind: ClassVar = "list"
    item: "ColumnType"


@dataclass(frozen=True)
class StructOf:
    kind: ClassVar = "struct"
    fields: Mapping[str, "ColumnType"]


@dataclass(frozen=True)
class Unknown:
    """The type of a table before any batch has shown it. No manifest holds this."""

    kind: ClassVar = "unknown"


Logical = VectorOf | DenseOf | TextOf | ListOf | StructOf | Unknown


@dataclass(frozen=True)
class Counts:
    rows: int = 0
    nulls: int = 0
    entries: int = 0  # the elements that a vector column stores

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.rows + other.rows, self.nulls + other.nulls, self.entries + other.entries
        )


@dataclass(frozen=True, repr=False)
class ColumnType:
    """The stored type of a column, as `Dataset.schema` gives it.

    Two of these are equal if their logical types and layouts are.

    Attributes:
        kind: `"dense"`, `"vector"`, `"text"`, `"bytes"`, `"list"` or `"struct"`.
        dtype: The element type of a dense column or a vector.
        shape: The shape of one row of a dense column.
        width: The number of features in a vector.
        layout: How a vector is shown by default: `"dense"` or `"sparse"`.
        clock: Whether times are `"instant"`s in UTC or `"wall"` times. It is empty if that is not
            known.
        rows: The number of rows.
        nulls: How many of them are null.
        item: The type of a list's items.
        fields: The types of a struct's fields, by name.
    """

    logical: Logical
    counts: Counts = field(default=Counts(), compare=False)
    layout: str = ""  # how a vector column is shown by default: "dense" or "sparse"
    spark: Any = field(default=None, compare=False)  # its StructField, in Spark's JSON
    extras: Mapping[str, Any] = field(default_factory=dict, compare=False)  # of later releases
    clock: str = field(default="", compare=False)

    # Users see a type through these, whatever its kind.
    kind = property(lambda self: self.logical.kind)
    dtype = property(lambda self: getattr(self.logical, "dtype", ""))
    shape = property(lambda self: getattr(self.logical, "shape", ()))
    width = property(lambda self: getattr(self.logical, "width", None))
    entries = property(lambda self: self.counts.entries)

    @property
    def rows(self) -> int:
        return self.counts.rows

    @property
    def nulls(self) -> int:
        return self.counts.nulls

    @property
    def item(self) -> "ColumnType | None":
        return self.logical.item if isinstance(self.logical, ListOf) else None

    @property
    def fields(self) -> Mapping[str, "ColumnType"]:
        return self.logical.fields if isinstance(self.logical, StructOf) else {}

    def __bool__(self) -> bool:
        return not isinstance(self.logical, Unknown)

    def __repr__(self) -> str:
        match self.logical:
            case VectorOf(dtype, width):
                return f"{self.layout} {dtype}[{'?' if width is None else width}]"
            case DenseOf(dtype, shape):
                return f"{dtype}{list(shape) if shape else ''}"
            case ListOf(item):
                return f"list<{item}>"
            case StructOf(fields):
                return f"struct<{', '.join(f'{n}: {t}' for n, t in fields.items())}>"
            case TextOf() | Unknown():
                return self.logical.kind


UNKNOWN = ColumnType(Unknown())


def with_fields(table: ColumnType, fields: Mapping[str, ColumnType]) -> ColumnType:
    return replace(table, logical=StructOf(fields))


def only(table: ColumnType, names: Iterable[str]) -> ColumnType:
    """Narrows a table's type to the named columns."""
    return with_fields(table, {name: table.fields[name] for name in names})


def without(table: ColumnType, names: Collection[str]) -> ColumnType:
    return only(table, (name for name in table.fields if name not in names))


def nulls_within(column: ColumnType) -> int:
    """Counts the nulls in a column, at every depth."""
    children = [column.item] if column.item else column.fields.values()
    return column.nulls + sum(map(nulls_within, children))
