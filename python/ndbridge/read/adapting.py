"""Shows datasets whose columns differ as one table, as if each were appended with a merge."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ..arrays.dtypes import FLOATS, INTEGERS
from ..arrays.fitting import fitted
from ..arrays.gather import unpacked_node
from ..arrays.inference import conform_table, empty_table, merge, type_of, with_layouts_of
from ..arrays.nodes import Struct
from ..arrays.types import ColumnType, DenseOf, ListOf, VectorOf, only, with_fields
from ..arrays.untyped_columns import all_null
from ..errors import SchemaError, a_few
from ..table import schema


def joined_type(old: ColumnType, added: ColumnType) -> ColumnType:
    """The type of the rows of both, in which numbers have the wider of their two types."""
    if not old.fields.keys() & added.fields.keys():
        sides = " and ".join(a_few(side.fields) for side in (old, added))
        raise SchemaError(f"the datasets have no column in common: they have {sides}")
    old, added, _ = schema.aligned(old, added, merges=True)
    old = _widened(old, added)
    fit = type_of(fitted(empty_table(added), old)).fields
    fields = {
        name: own
        if own.logical == old.fields[name].logical
        else _as(own, fit[name], old.fields[name])
        for name, own in added.fields.items()
    }
    return merge(old, with_fields(added, fields), keep_layout=True)


def _as(own: ColumnType, fit: ColumnType, known: ColumnType) -> ColumnType:
    """The type that a column has once it is fitted, with its own counts and its clock."""
    if own.item and fit.item and known.item:
        return replace(own, logical=ListOf(_as(own.item, fit.item, known.item)))
    if own.fields.keys() == fit.fields.keys() == known.fields.keys() != set():
        return with_fields(
            own, {n: _as(c, fit.fields[n], known.fields[n]) for n, c in own.fields.items()}
        )
    return replace(with_layouts_of(fit, known), counts=own.counts, clock=own.clock)


def _widened(old: ColumnType, added: ColumnType) -> ColumnType:
    if old.item and added.item:
        logical = ListOf(_widened(old.item, added.item))
        return old if logical == old.logical else replace(old, logical=logical, spark=None)
    if old.fields and old.fields.keys() == added.fields.keys():
        fields = {name: _widened(own, added.fields[name]) for name, own in old.fields.items()}
        return old if fields == old.fields else replace(with_fields(old, fields), spark=None)
    dtypes = {old.dtype, added.dtype}
    if len(dtypes) == 1 or not dtypes <= {*INTEGERS, *FLOATS}:
        return old
    assert isinstance(old.logical, DenseOf | VectorOf)
    wide = np.result_type(*(dtype.replace("bfloat16", "float32") for dtype in dtypes)).name
    wide = "int64" if wide in FLOATS and dtypes <= set(INTEGERS) else wide  # for uint64
    return (
        old
        if wide == old.dtype
        else replace(old, logical=replace(old.logical, dtype=wide), spark=None)
    )


def unlike_columns(own: ColumnType, wanted: ColumnType) -> set[str]:
    """The wanted columns that a dataset lacks, or has in another type."""
    pairs = ((name, own.fields.get(name), column) for name, column in wanted.fields.items())
    return {name for name, found, column in pairs if not found or found.logical != column.logical}


def adapted(table: Struct, wanted: ColumnType) -> Struct:
    """Gives rows the wanted columns and types. Raises if that would change a value."""
    table = table.map_children(unpacked_node)
    known = with_fields(wanted, {n: replace(c, spark={}) for n, c in wanted.fields.items()})
    fields = fitted(table, known).fields
    return Struct(
        {n: fields.get(n) or all_null(c, table.rows) for n, c in wanted.fields.items()}, table.rows
    )


def tables_as(
    wanted: ColumnType, own: ColumnType, read: Callable[[ColumnType], Iterable[Struct]]
) -> Iterable[Struct]:
    """The tables of `read`, which is asked for those of its `own` columns that are wanted."""
    if not unlike_columns(own, wanted):
        return read(wanted)
    tables = read(only(own, (name for name in wanted.fields if name in own.fields)))
    return (conform_table(adapted(table, wanted), wanted, keep_layout=True) for table in tables)
