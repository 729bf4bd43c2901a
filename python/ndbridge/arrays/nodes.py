"""Arrays as they are stored: one class for each kind of node in FORMAT.md.

`Node` is a closed union, so the type checker finds each `match` that misses a kind.
Elements are raw (see `dtypes.storage`), and offsets are int64 and start at 0.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InvalidError, UnsupportedError, about
from .dtypes import Array
from .loops import taker, under
from .selection import Selection

if TYPE_CHECKING:  # Python 3.10 has no typing.Self
    from typing_extensions import Self


class _Node:
    """The operations on a column. The kinds of node that are no column refuse them."""

    @property
    def rows(self) -> int:
        raise not_a_column(self)

    def slice(self, start: int, stop: int) -> "Self":
        """Gives a view of consecutive rows."""
        raise not_a_column(self)

    def take(self, rows: Array) -> "Self":
        """Copies the rows with these numbers, which must be in range."""
        raise not_a_column(self)

    def take_runs(self, runs: Selection) -> "Self":
        """Copies the selected runs of consecutive rows."""
        return self.take(runs.numbers)

    def size(self, start: int, stop: int) -> int:
        """Counts the bytes that these rows take."""
        raise not_a_column(self)

    def map_children(self, change: Callable[["Node"], "Node"]) -> "Self":
        return self


@dataclass(frozen=True, eq=False)
class Dense(_Node):
    values: Array
    dtype: str
    clock: str = ""  # of times on their way in or out; no file holds it

    @property
    def rows(self) -> int:
        if not self.values.shape:
            raise UnsupportedError("expected a column of rows, found a scalar")
        return len(self.values)

    def slice(self, start: int, stop: int) -> "Dense":
        return Dense(self.values[start:stop], self.dtype, self.clock)

    def take(self, rows: Array) -> "Dense":
        return Dense(self.values.take(rows, axis=0), self.dtype, self.clock)

    def take_runs(self, runs: Selection) -> "Dense":
        return Dense(taker([self.values])(runs), self.dtype, self.clock)

    def size(self, start: int, stop: int) -> int:
        return self.values[start:stop].nbytes


class Gappy(Dense):
    """Floats from pandas, among which NaN may mark a gap in integers or booleans."""

    def with_nulls_for_gaps(self) -> "Nullable":
        valid = ~np.isnan(self.values)
        values = np.where(valid, self.values, 0)
        if np.abs(values).max() > 2 ** (np.finfo(self.dtype).nmant + 1) - 1:
            raise InvalidError(
                "pandas holds these whole numbers as floats because of a gap, and may have "
                'rounded them; give the column the type "Int64" before the gap arises'
            )
        return Nullable(Dense(values, self.dtype), valid)


@dataclass(frozen=True, eq=False)
class Runs(_Node):
    """A column in which each row is a run of some flat data."""

    offsets: Array

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    def _sliced_offsets(self, start: int, stop: int) -> tuple[Array, int, int]:
        first, last = int(self.offsets[start]), int(self.offsets[stop])
        offsets = self.offsets[start : stop + 1]
        return offsets - first if first else offsets, first, last


@dataclass(frozen=True, eq=False)
class Sparse(Runs):
    indices: Array
    values: Array
    dtype: str
    width: int | None  # None if no row says
    all_dense: bool = False  # every row arrived dense, so that is the default view

    def slice(self, start: int, stop: int) -> "Self":
        offsets, first, last = self._sliced_offsets(start, stop)
        indices, values = self.indices[first:last], self.values[first:last]
        return replace(self, offsets=offsets, indices=indices, values=values)

    def take(self, rows: Array) -> "Self":
        runs = under(Selection(rows), self.offsets)
        indices, values = taker([self.indices])(runs), taker([self.values])(runs)
        return replace(self, offsets=runs.offsets, indices=indices, values=values)

    def size(self, start: int, stop: int) -> int:
        entries = int(self.offsets[stop] - self.offsets[start])
        return 8 * (stop - start) + entries * (self.indices.itemsize + self.values.itemsize)


@dataclass(frozen=True, eq=False)
class Text(Runs):
    data: Array
    kind: str  # "text" or "bytes"

    def slice(self, start: int, stop: int) -> "Text":
        offsets, first, last = self._sliced_offsets(start, stop)
        return Text(offsets, self.data[first:last], self.kind)

    def take(self, rows: Array) -> "Text":
        runs = under(Selection(rows), self.offsets)
        return Text(runs.offsets, taker([self.data])(runs), self.kind)

    def size(self, start: int, stop: int) -> int:
        return 8 * (stop - start) + int(self.offsets[stop] - self.offsets[start])


class CodedText(Text):
    """Row i is `entries[codes[i]]`. The rows are spelled out only if their bytes are asked for."""

    entries: Text
    codes: Array

    def __init__(self, entries: Text, codes: Array) -> None:
        vars(self).update(entries=entries, codes=codes, kind=entries.kind)

    offsets = property(lambda self: self._as_plain_text.offsets)
    data = property(lambda self: self._as_plain_text.data)

    @property
    def rows(self) -> int:
        return len(self.codes)

    def with_codes(self, codes: Array) -> "CodedText":
        return CodedText(self.entries, codes)

    def slice(self, start: int, stop: int) -> "CodedText":
        return self.with_codes(self.codes[start:stop])

    def take(self, rows: Array) -> "CodedText":
        return self.with_codes(self.codes.take(rows))

    @cached_property
    def _as_plain_text(self) -> Text:
        return self.entries.take(self.codes)


@dataclass(frozen=True, eq=False)
class List(Runs):
    item: "Node"

    def slice(self, start: int, stop: int) -> "List":
        offsets, first, last = self._sliced_offsets(start, stop)
        return List(offsets, self.item.slice(first, last))

    def take(self, rows: Array) -> "List":
        runs = under(Selection(rows), self.offsets)
        return List(runs.offsets, self.item.take_runs(runs))

    def size(self, start: int, stop: int) -> int:
        items = self.item.size(int(self.offsets[start]), int(self.offsets[stop]))
        return 8 * (stop - start) + items

    def map_children(self, change: Callable[["Node"], "Node"]) -> "List":
        return List(self.offsets, change(self.item))


@dataclass(frozen=True, eq=False)
class Struct(_Node):
    fields: dict[str, "Node"]
    length: int

    @property
    def rows(self) -> int:
        return self.length

    def slice(self, start: int, stop: int) -> "Struct":
        return Struct({n: f.slice(start, stop) for n, f in self.fields.items()}, stop - start)

    def take(self, rows: Array) -> "Struct":
        return Struct({n: f.take(rows) for n, f in self.fields.items()}, len(rows))

    def size(self, start: int, stop: int) -> int:
        return sum(field.size(start, stop) for field in self.fields.values())

    def map_children(self, change: Callable[["Node"], "Node"]) -> "Struct":
        return self.map_fields(lambda _, field: change(field))

    def only(self, names: Iterable[str]) -> "Struct":
        return Struct({name: self.fields[name] for name in names}, self.length)

    def map_fields(self, change: Callable[[str, "Node"], "Node"]) -> "Struct":
        fields = {}
        for name, field in self.fields.items():
            with about(f"column {name!r}"):
                fields[name] = change(name, field)
        return Struct(fields, self.length)


@dataclass(frozen=True, eq=False)
class Nullable(_Node):
    inner: "Node"
    valid: Array

    @property
    def rows(self) -> int:
        return len(self.valid)

    def slice(self, start: int, stop: int) -> "Nullable":
        return Nullable(self.inner.slice(start, stop), self.valid[start:stop])

    def take(self, rows: Array) -> "Nullable":
        return Nullable(self.inner.take(rows), self.valid.take(rows))

    def size(self, start: int, stop: int) -> int:
        return stop - start + self.inner.size(start, stop)

    def map_children(self, change: Callable[["Node"], "Node"]) -> "Nullable":
        return masked(change(self.inner), self.valid)


@dataclass(frozen=True, eq=False)
class Sequence(_Node):
    which: Array
    parts: list["Node"]

    @property
    def rows(self) -> int:
        return len(self.which)


@dataclass(frozen=True, eq=False)
class Dict(_Node):
    fields: dict[str, "Node"]


@dataclass(frozen=True, eq=False)
class Reshaped(_Node):
    item: Text | Sparse
    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Joined(_Node):
    """Columns of one type that are to be written end to end, and so need not be copied together."""

    parts: list["Node"]

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


Column = Dense | Sparse | Text | List | Struct | Nullable
Tree = Sequence | Dict | Reshaped | Joined  # only in single files, or on the way into one
Node = Column | Tree


def not_a_column(node: object) -> UnsupportedError:
    return UnsupportedError(f"expected a column of rows, found a {type(node).__name__.lower()}")


def as_column(node: Node) -> Column:
    if isinstance(node, Tree):
        raise not_a_column(node)
    return node


def is_column(node: Node) -> bool:
    if isinstance(node, Dense):
        return node.values.ndim > 0
    return not isinstance(node, Dict | Reshaped)


def split_nulls(node: Node) -> tuple[Node, Array | None]:
    return (node.inner, node.valid) if isinstance(node, Nullable) else (node, None)


def valid_rows(node: Node) -> Array:
    return node.valid if isinstance(node, Nullable) else np.ones(node.rows, bool)


def with_nulls(node: Node, valid: Array | None) -> Node:
    return node if valid is None else masked(node, valid)


def masked(node: Node, valid: Array) -> Nullable:
    """Makes the rows null where `valid` is false, and keeps any earlier nulls."""
    inner, was_valid = split_nulls(node)
    return Nullable(inner, valid if was_valid is None else was_valid & valid)


def index_dtype(width: int | None) -> type[np.signedinteger]:
    return np.int64 if (width or 0) >= 2**31 else np.int32
