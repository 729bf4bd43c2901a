"""The types and helpers that all codecs share.

A codec is the module for one format. It has one or both of these functions:

read(source: Input, options: Options) -> Content
write(stream: BinaryIO, content: Content, options: Options) -> None
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, BinaryIO

import numpy as np

from ..arrays.cast import cast_exactly
from ..arrays.concat import concat
from ..arrays.dtypes import NUMERIC
from ..arrays.nodes import Dense, Dict, Node, Nullable, Struct, as_column, is_column
from ..arrays.options import check_choice, column_names, whole_number
from ..arrays.slices import small_slices
from ..errors import InvalidError, UnsupportedError, about
from ..format.documents import Json

CHUNK_BYTES = 4 << 20
_NOT_FOR_USERS = ("verify", "keep_layout", "compression")


@dataclass(frozen=True)
class Input:
    """Bytes that can be read more than once. `path` is set if they are a plain file or folder."""

    name: str
    open: Callable[[], BinaryIO]
    path: str | None = None


@dataclass(frozen=True)
class Options:
    """How a file is read or written; see docs/formats.md. None leaves it to the file's content."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    blank_lines: str | None = None
    nulls: Iterable[str] = ()
    encoding: str | None = None
    escape_formulas: bool = True
    index_base: int | None = None
    raw: bool = False
    # What the caller asks of columns, for formats that hold no types or widths.
    dtypes: Mapping[str, str] = field(default_factory=dict)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # Not for users: whether to read checksums, and whether sparse rows stay so among dense ones.
    verify: bool = True
    keep_layout: bool = False
    compression: str = "none"  # of our own files

    @staticmethod
    def parse(**given: Any) -> "Options":
        known = [f.name for f in fields(Options) if f.name not in _NOT_FOR_USERS]
        for name in given.keys() - known:
            raise InvalidError(f"there is no option {name!r}; formats take {', '.join(known)}")
        options = Options(**given)
        mark = "," if options.delimiter is None else options.delimiter
        if not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n' or not mark.isascii():
            raise InvalidError(f"delimiter must be one ASCII character, found {mark!r}")
        check_choice("decimal", options.decimal or ".", (".", ","))
        check_choice("blank_lines", options.blank_lines or "skip", ("skip", "null"))
        whole_number("skip_rows", options.skip_rows or 0, 0)
        whole_number("index_base", options.index_base or 0, 0, 1)
        try:
            "".encode(options.encoding or "utf-8")
        except LookupError:
            raise InvalidError(f"{options.encoding!r} is no known encoding") from None
        return replace(options, nulls=column_names(options.nulls))


@dataclass(frozen=True)
class Content:
    """What a file holds: one tree, or one or more tables or pieces of an array, in row order."""

    parts: Iterable[Node]
    spark_fields: Mapping[str, Json] = field(default_factory=dict)

    def whole(self) -> Node:
        return concat(list(self.parts))

    def tables(self) -> Iterator[Struct]:
        return itertools.chain.from_iterable(small_slices(as_table(part)) for part in self.parts)


def as_table(node: Node) -> Struct:
    """An array without a name is the column `features`."""
    if isinstance(node, Struct):
        return node
    columns = node.fields if isinstance(node, Dict) else {"features": node}
    lengths = {name: column.rows if is_column(column) else None for name, column in columns.items()}
    if len(set(lengths.values())) != 1 or None in lengths.values():
        raise InvalidError(f"this format needs columns that are equally long, found {lengths}")
    rows = next(iter(columns.values())).rows
    return Struct({name: as_column(column) for name, column in columns.items()}, rows)


def without_nulls(node: Node) -> Node:
    if isinstance(node, Nullable) and not node.valid.all():
        raise InvalidError("this format has no nulls; fill= replaces them")
    return node.inner if isinstance(node, Nullable) else node


def as_matrix(columns: Mapping[str, Node]) -> Dense:
    """Columns of single numbers side by side, in a type that holds them all exactly."""
    numbers = []
    for name, column in columns.items():
        with about(f"column {name!r}"):
            node = without_nulls(column)
            if not isinstance(node, Dense) or node.values.ndim != 1 or node.dtype not in NUMERIC:
                raise UnsupportedError("only single numbers can be put side by side; see columns=")
            numbers.append(node)
    common = np.result_type(*(n.dtype.replace("bfloat16", "float32") for n in numbers)).name
    return Dense(
        np.column_stack([cast_exactly(n.values, n.dtype, common) for n in numbers]), common
    )


def features_and_label(table: Struct) -> tuple[Node, Node | None]:
    """Parts a table for LibSVM and RecordIO. Columns of single numbers become one matrix."""
    others = {name: column for name, column in table.fields.items() if name != "label"}
    label = table.fields.get("label")
    if not others or ("features" in others and len(others) > 1):
        raise InvalidError(
            f"this format holds features and a label, found {list(table.fields)}; see columns="
        )
    features = without_nulls(next(iter(others.values())))
    if len(others) > 1 or (isinstance(features, Dense) and features.values.ndim == 1):
        features = as_matrix(others)
    return features, label and without_nulls(label)
