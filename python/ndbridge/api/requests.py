"""Gives rows that are not stored the form of a dataset's batch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.concat import concat
from ..arrays.depth import within_depth
from ..arrays.dtypes import NUMERIC, Array
from ..arrays.fields import node_at, path_of
from ..arrays.fitting import fitted
from ..arrays.inference import merge, type_of
from ..arrays.nodes import Dense, Node, Nullable, Struct, split_nulls
from ..arrays.options import Conversion, check_columns
from ..arrays.to_python import to_python
from ..arrays.types import ColumnType, DenseOf, only
from ..arrays.untyped_columns import all_null, is_open, typed
from ..arrow.from_frames import to_column, to_table
from ..errors import Error, InvalidError, SchemaError, about
from ..read.groups import cut_into_groups, runs_of
from ..read.rows import Rows
from ..read.stacked_rows import null_members
from ..read.stacks import shown_names
from ..read.view import View
from ..spark import engines
from ..table import schema, spark_fields
from ..table.ingest import tables_of
from ..table.settings import WriteSettings
from ..table.writer import Job


class Copied(NamedTuple):
    """The rows of a dataset or a DataFrame, and their type with Spark's fields."""

    tables: Iterable[Struct]
    type: ColumnType


class _Number(NamedTuple):
    """The types of a column of single numbers. Columns that have the same are converted as one."""

    stored: str
    asked: str | None  # what the dataset's writes convert to
    shown: str


class Requests:
    """All that `as_batch` works out once for a dataset."""

    def __init__(self, source: Rows, view: View) -> None:
        self._source, self._view, self._stacks = source, view, source.members.stacks
        self._stored = source.members.unstacked.schema
        self._known = {name for reader in source.readers for name in reader.schema.fields}
        self._conversion = source.reader.manifest.conversion
        self._members = view.ungrouped
        self._stack_of = {n: stack for stack in self._stacks.values() for n in stack.widths}
        self._names = shown_names(self._stored.fields, self._stacks)
        shown = self._members.ready_dtypes(schema.with_nulls_of(self._stored, None))
        shown |= {name: stack.dtype for name, stack in self._stack_of.items()}
        self._numbers = {
            name: _Number(column.dtype, self._conversion.dtypes.get(name), shown[name])
            for name, column in self._stored.fields.items()
            if name in shown and column.dtype in NUMERIC and not is_open(column)
            if column.logical == DenseOf(column.dtype, ()) and name != view.group_key
        }
        self._fillers: dict[str, Array] = {}

    def as_batch(self, data: Any) -> dict[str, Any]:
        with within_depth():
            numbers = self._quick_numbers(data) if type(data) is dict else {}
            if numbers:
                rest = to_table({n: column for n, column in data.items() if n not in numbers})
                rows = next(iter(numbers.values())).rows
                if rest.fields and rest.rows != rows:
                    to_table(data)  # which names the columns and their lengths
                table = Struct(self._as_stored(rest).fields | numbers, rows)
            else:
                table = concat([self._as_stored(table) for table in self._tables(data)])
        nodes = {name: self._shown(name, table, numbers) for name in self._names}
        shown = {name: node for name, node in nodes.items() if node is not None}
        if (key := self._view.group_key) is not None:
            keys = node_at(table, path_of(key, type_of(table)))
            shown = cut_into_groups(key, Struct(shown, table.rows), runs_of(keys)).fields
        return {name: to_python(node) for name, node in shown.items()}

    def _tables(self, data: Any) -> Iterator[Struct]:
        if engines.is_dataframe(data):
            table, found = engines.collect(data, Conversion.parse(), "auto")
            data = Copied([table], found)
        if isinstance(data, Copied):
            described = self._source.members.unstacked.described_schema
            spark_fields.appended(described, spark_fields.of(data.type))
            tables = iter(data.tables)
        else:
            tables = tables_of(data, set())(
                Job(self._source.reader.store, WriteSettings(), "", "", self._stored)
            )
        if (first := next(tables, None)) is None:
            raise InvalidError("expected at least one table, found none")
        yield first
        for table in tables:
            if table.fields.keys() != first.fields.keys():
                raise SchemaError("the tables of one batch must have the same columns")
            yield table

    def _as_stored(self, table: Struct) -> Struct:
        """Converts columns as an append would, and leaves out those that `select` did."""
        if not table.fields:
            return table
        check_columns((n for n in table.fields if n not in self._known), self._stored.fields)
        known = only(self._stored, (name for name in table.fields if name in self._stored.fields))
        table = typed(table.only(known.fields), known)
        table = fitted(self._conversion.only(known.fields).apply_to_new(table), known, rounds=True)
        merge(*schema.unified(known, type_of(table))[:2])
        return table

    def _shown(self, name: str, table: Struct, ready: Mapping[str, Node]) -> Node | None:
        """Applies the view options to one column, or gives None if the rows lack it."""
        stack = self._stacks.get(name)
        if stack is None and (name in ready or name not in table.fields):
            return table.fields.get(name)
        if stack and (absent := [n for n in stack.widths if n not in table.fields]):
            if len(absent) == len(stack.widths):
                return None
            raise SchemaError(f"the stack {name!r} needs the columns {absent!r:.300} too")
        with about(f"column {name!r}"):
            node = stack.matrix(table) if stack else table.fields[name]
        if stack and isinstance(node, Nullable):
            unfilled = (n for n in stack.widths if n not in stack.fill)
            raise null_members(name, [n for n in unfilled if type_of(table.fields[n]).nulls])
        if stack and not self._members.changes(name):
            return node
        column, found = self._source.members.schema.fields[name], type_of(node)
        if name not in self._members.masked:
            column = schema.with_nulls_of(column, None)
        with about(f"column {name!r}"):
            column = (
                found
                if is_open(self._source.members.schema.fields[name])
                else merge(column, found, keep_layout=True)
            )
            return self._members.apply(name, node, column)

    def _quick_numbers(self, data: dict[str, Any]) -> dict[str, Node]:
        """Gives the columns of single numbers as they are shown, at the cost of a few columns.

        If anything is amiss it gives none, so that the usual way finds the column to blame.
        """
        alike: dict[Any, list[str]] = {}
        for name, values in data.items():
            if (number := self._numbers.get(name)) is None:
                continue
            if type(values) is list:
                alike.setdefault((number, len(values), *set(map(type, values))), []).append(name)
            elif type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf":
                alike.setdefault((number, len(values), values.dtype), []).append(name)
        found: dict[str, Node] = {}
        with suppress(Error):
            if len({key[1] for key in alike}) == 1 and len(data[next(iter(alike.values()))[0]]):
                for (number, *_), names in alike.items():
                    grid = self._converted(number, names, [data[name] for name in names])
                    found |= {
                        n: Dense(row, number.shown) for n, row in zip(names, grid, strict=True)
                    }
                return found
        return {}

    def _converted(self, number: _Number, names: Sequence[str], columns: Sequence[Any]) -> Array:
        """Converts alike columns end to end, and gives a row for each."""
        is_list = type(columns[0]) is list
        node: Any = to_column(list(chain(*columns)) if is_list else np.concatenate(columns))
        if not (type(node) is Dense and node.values.ndim == 1 and node.dtype == number.stored):
            node = self._as_stored(Struct({names[0]: node}, node.rows)).fields[names[0]]
        inner, valid = split_nulls(node)
        assert isinstance(inner, Dense)
        grid = cast_values(inner.values, inner.dtype, number.shown).reshape(len(names), -1)
        if valid is None or valid.all():
            return grid
        valid = valid.reshape(grid.shape)
        grid = grid.copy()
        for row in np.flatnonzero(~valid.all(axis=1)).tolist():
            grid[row, ~valid[row]] = self._filler(names[row])
        return grid

    def _filler(self, name: str) -> Array:
        if name not in self._fillers:
            nothing, stack = all_null(self._stored.fields[name], 1), self._stack_of.get(name)
            row = stack.member(name, nothing) if stack else self._members.values(name, nothing)
            if not isinstance(row, Dense):
                raise InvalidError(f"column {name!r} has a null and no fill")
            self._fillers[name] = row.values
        return self._fillers[name]
