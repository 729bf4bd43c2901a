"""The types and helpers that all codecs share.

A codec is the module for one format. It has one or both of these functions:

read(source: Input, options: Options) -> Content
write(stream: BinaryIO, content: Content, options: Options) -> None

A format whose tables may be folders has this in place of `read`. All parts get the same columns.

read_parts(sources: list[Input], options: Options) -> list[Content]
"""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, BinaryIO

import numpy as np

from ..arrays.cast import cast_exactly
from ..arrays.concat import concat
from ..arrays.dtypes import NUMERIC
from ..arrays.nodes import Dense, Dict, Node, Nullable, Struct, as_column, is_column
from ..arrays.options import check_choice, check_columns, column_names, whole_number
from ..arrays.slices import small_slices
from ..arrays.types import UNKNOWN, ColumnType
from ..arrow.pandas_index import leftovers
from ..errors import Error, InvalidError, UnsupportedError, about
from ..format.documents import Json

CHUNK_BYTES = 4 << 20
_NOT_FOR_USERS = (
    "verify",
    "keep_layout",
    "compression",
    "columns",
    "elsewhere",
    "exact",
    "index",
    "to_csv",
)
_FOR_ANY_FORMAT = ("dtypes", "shapes")
OPTION = re.compile(r"\b([a-z_]+)=")  # in a message


@dataclass(frozen=True)
class Input:
    """Bytes that can be read more than once."""

    name: str
    open: Callable[[], BinaryIO]
    size: int  # as stored
    path: str | None = None  # if they are a plain local file
    part: str = ""  # their path within a folder
    is_packed: bool = False  # by gzip, zlib or zip


@dataclass(frozen=True)
class Options:
    """How a file is read or written; see `convert`. None leaves it to the file's content."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    blank_lines: str | None = None
    nulls: Iterable[str] = ()
    encoding: str | None = None
    escape: str | None = None
    comments: bool | None = None
    escape_formulas: bool | None = None
    date_format: str | None = None
    index_base: int | None = None
    weights: bool | None = None
    raw: bool = False
    # What the caller asks of columns, for formats that hold no types or widths.
    dtypes: Mapping[str, str] = field(default_factory=dict)
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # Not for users: whether to read checksums, and whether sparse rows stay so among dense ones.
    verify: bool = True
    keep_layout: bool = False
    compression: str = "none"  # of our own files
    columns: tuple[str, ...] | None = None  # a codec may leave out the others
    elsewhere: tuple[str, ...] = ()  # columns that come from the names of folders
    index: tuple[str, ...] = ()  # an unnamed pandas index is read only under one of these names
    exact: bool = False  # a program wrote the text, so it has no titles, comments or filler rows
    to_csv: bool = False  # the destination is CSV, which obeys `escape_formulas`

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
        if options.escape not in (None, '"', "\\"):
            raise InvalidError(f"escape must be a quote or a backslash, found {options.escape!r}")
        for name in ("header", "comments", "weights", "escape_formulas", "raw"):
            if getattr(options, name) not in (None, True, False):
                raise InvalidError(f"{name} must be True or False, found {given[name]!r}")
        if options.date_format is not None and "%d" not in str(options.date_format):
            raise InvalidError(
                f'date_format must be like "%d/%m/%Y", found {options.date_format!r}'
            )
        whole_number("skip_rows", options.skip_rows or 0, 0)
        whole_number("index_base", options.index_base or 0, 0, 1)
        try:
            "".encode(options.encoding or "utf-8")
        except LookupError:
            raise InvalidError(f"{options.encoding!r} is no known encoding") from None
        return replace(options, nulls=tuple(column_names(options.nulls)))

    def refuse_unused(self, used: Collection[str], source: str) -> None:
        """Raises if an option was given that is not among those which this source obeys."""
        allowed = *used, *_FOR_ANY_FORMAT, *_NOT_FOR_USERS, *["escape_formulas"] * self.to_csv
        for option in fields(self):
            if option.name not in allowed and getattr(self, option.name) != option.default:
                raise InvalidError(
                    f"{option.name}= has no effect on reading {source}; leave it out"
                )

    def wants(self, column: str) -> bool:
        return self.columns is None or column in self.columns

    def check_columns(self, present: Iterable[str]) -> None:
        """Raises if a wanted column is not among those present, and lists them."""
        check_columns(self.columns or (), dict.fromkeys([*present, *self.elsewhere]))


@contextmanager
def without_options() -> Iterator[None]:
    """Points to `convert` in any error that names an option, for callers that take none."""
    try:
        yield
    except Error as error:
        if OPTION.search(str(error)):
            error.args = (f"{error}. Only convert takes that option, so convert this first",)
        raise


@dataclass(frozen=True)
class Content:
    """What a file holds: one tree, or one or more tables or pieces of an array, in row order."""

    parts: Iterable[Node]
    spark_fields: Mapping[str, Json] = field(default_factory=dict)
    index: tuple[str, ...] = ()  # the columns that were a pandas index
    stamps: Collection[str] = ()  # of the dataset that the rows were read from
    copied: ColumnType = field(default_factory=lambda: UNKNOWN)  # the type of that dataset
    partition_by: tuple[str, ...] = ()  # of the source, in whose order the rows come

    def whole(self) -> Node:
        return concat(list(self.parts))

    def tables(self) -> Iterator[Struct]:
        return itertools.chain.from_iterable(small_slices(as_table(part)) for part in self.parts)


def as_table(node: Node) -> Struct:
    """Converts a node to a table. An array without a name becomes the column `features`."""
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
    """Stacks columns of single numbers into a matrix, of a type that holds them all exactly."""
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


def features_and_label(table: Struct, options: Options) -> tuple[Node, Node | None]:
    """Splits a table into features and a label. Columns of single numbers become one matrix."""
    no_features = {"label", *leftovers(table.fields, options.index)}
    others = {name: column for name, column in table.fields.items() if name not in no_features}
    label = table.fields.get("label")
    if not others or ("features" in others and len(others) > 1):
        raise InvalidError(
            f"this format holds features and a label, found {list(table.fields)}; see columns="
        )
    features = without_nulls(next(iter(others.values())))
    if len(others) > 1 or (isinstance(features, Dense) and features.values.ndim == 1):
        features = as_matrix(others)
    return features, label and without_nulls(label)
