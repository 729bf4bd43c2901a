"""Makes columns that can be streamed out of whatever is compared or inspected."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from ..arrays.containers import Masked, Ragged
from ..arrays.from_python import check_names, is_table
from ..arrays.inference import empty, type_of
from ..arrays.nodes import Dense, Dict, Node, Reshaped, Sequence, Struct
from ..arrays.options import Conversion
from ..arrays.slices import small_slices
from ..arrays.to_python import to_python
from ..arrays.types import ColumnType, Counts
from ..arrow.from_frames import to_column, to_node
from ..arrow.tables import named_columns
from ..arrow.trees import is_list
from ..errors import InvalidError, UnsupportedError, about
from ..interop.codec import Content, Options, without_options
from ..interop.sources import open_dataset, read_content
from ..read.rows import Rows
from ..read.spool import spool
from ..read.view import View
from ..spark import engines
from ..spark.shipping import shares_disk

UNNAMED = ""


@dataclass(frozen=True)
class Column:
    type: ColumnType
    chunks: Callable[[], Iterator[Node]]
    shape: tuple[int, ...] | None = None  # of an array that has no rows of its own


Side = dict[str, Column]


def open_side(value: Any, stack: ExitStack) -> Side:
    """Opens a DataFrame, a path or arrays as columns. Scratch files last as long as `stack`."""
    if engines.is_dataframe(value):
        if not shares_disk(value.sparkSession):
            return of_table(*engines.collect(value, Conversion.parse(), "auto"))
        return of_reader(stack.enter_context(engines.spooled(value, Conversion.parse(), "auto")))
    if isinstance(value, str | os.PathLike):
        if reader := open_dataset(value):
            return of_reader(reader)
        with without_options():
            return _side_of_content(read_content(value, None, Options()))
    return _side_of_python(named_columns(value))


def of_reader(reader: Rows, view: View | None = None) -> Side:
    def column(name: str, stored: ColumnType) -> Column:
        def chunks() -> Iterator[Node]:
            return (table.fields[name] for table in reader.stream([name]))

        if view is None or not view.changes(name):
            return Column(stored, chunks)
        shown = partial(replace(view, masked=[name]).apply, name, column=stored)
        found = replace(type_of(shown(empty(stored))), counts=Counts(stored.rows))
        return Column(found, lambda: map(shown, chunks()))

    return {name: column(name, stored) for name, stored in reader.described_schema.fields.items()}


def of_table(table: Struct, schema: ColumnType) -> Side:
    return {
        name: replace(_of_node(node), type=schema.fields[name])
        for name, node in table.fields.items()
    }


def _side_of_content(content: Content) -> Side:
    parts = iter(content.parts)
    first = list(islice(parts, 2))
    if len(first) == 1 and not content.spark_fields:
        return _side_of_file(first[0])
    side = of_reader(spool(Content(chain(first, parts)).tables(), content.spark_fields))
    return side if isinstance(first[0], Struct) else {UNNAMED: side["features"]}


def _side_of_file(root: Node) -> Side:
    side: Side = {}
    for name, node in (root.fields if isinstance(root, Dict | Struct) else {UNNAMED: root}).items():
        # Groups go by way of Python's objects, so that they are named as those are.
        is_group = isinstance(node, Dict | Sequence)
        _add_columns(side, _of_value(name, to_python(node)) if is_group else {name: _of_node(node)})
    return side


def _side_of_python(root: Any) -> Side:
    if not is_table(root):
        return _of_value(UNNAMED, root)
    check_names(list(root))
    return _of_values(root.items())


def _of_value(name: str, value: Any) -> Side:
    """Makes one column of a value if it can, or else one of each thing in it, under its path."""
    with suppress(InvalidError, UnsupportedError):
        return {name: _of_node(to_column(value))}
    # An empty array of bytes loads as an array of objects, which looks like one of text. Its type
    # must not decide whether a list makes one column, or a file would differ from its source.
    for dtype in (str, bytes):
        with suppress(InvalidError, UnsupportedError):
            return {name: _of_node(to_column(_empty_strings_as(dtype, value)))}
    if is_table(value):
        return _of_values((f"{name}/{key}", item) for key, item in value.items())
    if is_list(value):
        return _of_values((f"{name}[{number}]", item) for number, item in enumerate(value))
    with about(f"column {name!r}"):
        return {name: _of_node(to_node(value))}


def _empty_strings_as(dtype: type, value: Any) -> Any:
    """The value, with that type for each empty array of text, bytes or objects in it."""
    change = partial(_empty_strings_as, dtype)
    if isinstance(value, np.ndarray) and not value.size and value.dtype.kind in "OSU":
        return np.empty(value.shape, dtype)
    if isinstance(value, Ragged):
        return Ragged(value.offsets, change(value.values))
    if isinstance(value, Masked):
        return Masked(change(value.values), value.valid)
    if is_table(value):
        return {name: change(item) for name, item in value.items()}
    return list(map(change, value)) if is_list(value) else value


def _of_values(values: Iterable[tuple[str, Any]]) -> Side:
    side: Side = {}
    for name, value in values:
        _add_columns(side, _of_value(name, value))
    return side


def _add_columns(side: Side, more: Side) -> None:
    for name, column in more.items():
        while name in side:  # "a/b" may be a name as well as a path
            name += "'"
        side[name] = column


def _of_node(node: Node) -> Column:
    if isinstance(node, Reshaped):
        return replace(_of_node(node.item), shape=node.shape)
    if isinstance(node, Dense) and not node.values.ndim:
        return replace(_of_node(Dense(node.values[np.newaxis], node.dtype)), shape=())
    table = Struct({"x": node}, node.rows)
    return Column(type_of(node), lambda: (part.fields["x"] for part in small_slices(table)))
