"""Conditions on single columns, as `pandas.read_parquet` takes them.

A null, or a missing time, matches only "is".
"""

import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays import decimals, text
from ..arrays.cast import cast_values
from ..arrays.dtypes import FLOATS, WIDE_DECIMAL, Array, is_time
from ..arrays.fields import Path, node_at, path_of, type_at
from ..arrays.inference import type_of
from ..arrays.nodes import Dense, Node, Struct, Text, split_nulls, valid_rows
from ..arrays.options import check_choice
from ..arrays.times import NOT_A_TIME
from ..arrays.types import TEXTS, ColumnType
from ..errors import DamagedError, InvalidError, SchemaError, about
from . import value_lists
from .literals import limits, neighbours, stored_at_once
from .spark_fields import padded_length

# As a caller gives them: all of a list are to hold, or all of any one of several lists.
Filters = Sequence[tuple[str, str, Any]] | Sequence[Sequence[tuple[str, str, Any]]]

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SYNONYMS = {"=": "in", "==": "in", "!=": "not in"}
_ABOUT_NULLS = ("is", "is not")
_FEW_VALUES = 1000


class HasSchema(Protocol):
    """What filters are parsed against. Spark's fields may have to be read, so only text asks."""

    @property
    def schema(self) -> ColumnType: ...
    @property
    def described_schema(self) -> ColumnType: ...


class Described(NamedTuple):
    schema: ColumnType
    described_schema: ColumnType


@dataclass(frozen=True)
class Filter:
    """`values` are as the column stores them: text, integers, or for floats their float64 bits.

    Bytes are held as Latin-1 text, so that they can travel as JSON.
    """

    column: str
    operator: str  # "in" or "not in"; an order, with one value; "is" or "is not", with none
    values: tuple[Any, ...]
    or_null: bool = False  # whether nulls are shown as a value that passes
    fields: Path = ()  # that lead into the column, if that is a struct

    def holds(self, value: Any) -> bool:
        """True if a partition's value passes this filter."""
        if value is None or self.operator in _ABOUT_NULLS:
            return (value is None) == (self.operator == "is")
        if self.operator in _ORDERS:
            return bool(_ORDERS[self.operator](value, self.values[0]))
        return (value in self._set) == (self.operator == "in")

    def may_hold_within(self, ranges: Any, place: int) -> bool:
        """True if a value may pass within `ranges[place]`, a least and greatest or empty."""
        try:
            ends = ranges[place]
            if self.operator == "in" and ends:
                return bisect_left(self._sorted, ends[0]) < bisect_right(self._sorted, ends[1])
            return self.operator in ("not in", "is") or any(map(self.holds, ends))
        except (TypeError, LookupError):
            raise DamagedError(f"the ranges {ranges!r:.60} do not fit the partitions") from None

    def rows(self, column: Node) -> Array:
        """A flag for each row that matches."""
        column = node_at(column, self.fields)
        present = present_rows(column)
        if self.operator in _ABOUT_NULLS:
            return ~present if self.operator == "is" else present
        found, is_bytes = comparable(column), type_of(column).kind == "bytes"
        if (form := (found.dtype, is_bytes)) not in self._tests:
            self._tests[form] = self._test_for(*form)
        flags = self._tests[form](found)
        flags = present & (~flags if self.operator == "not in" else flags)
        return np.asarray(flags | ~valid_rows(column) if self.or_null else flags)

    def _test_for(self, dtype: np.dtype[Any], is_bytes: bool) -> Callable[[Array], Array]:
        """Prepares the values once, since there may be millions of them, and many shards."""
        values = [value.encode("latin-1") for value in self.values] if is_bytes else self.values
        wanted = np.array(values, np.int64 if dtype == np.float64 else dtype).view(dtype)
        if self.operator in _ORDERS:
            return lambda found: np.asarray(_ORDERS[self.operator](found, wanted[:1]), bool)
        if dtype.kind == "O":
            has = set(values).__contains__
            return lambda found: np.fromiter(map(has, found), bool, len(found))
        wanted, has_nan = np.sort(wanted), np.isnan(wanted).any()

        def is_among(found: Array) -> Array:
            is_many = len(wanted) > _FEW_VALUES
            flags = places_in(wanted, found) >= 0 if is_many else np.isin(found, wanted)
            return flags | np.isnan(found) if has_nan else flags

        return is_among

    _tests = cached_property(lambda self: dict[Any, Callable[[Array], Array]]())
    _set = cached_property(lambda self: frozenset(self.values))
    _sorted = cached_property(lambda self: sorted(self.values))

    def is_about(self, partition_by: Collection[str]) -> bool:
        """True if a partition's key decides it. No key tells a null from a missing time."""
        return self.column in partition_by and not self.or_null


@dataclass(frozen=True)
class Either:
    """A condition that holds where all the filters of any one group do."""

    groups: tuple[tuple[Filter, ...], ...]


Condition = Filter | Either


def places_in(rising: Array, values: Array) -> Array:
    """The place of each value among some that are sorted, or -1."""
    # A search in order stays in the processor's cache.
    order = values.argsort() if len(rising) > _FEW_VALUES else slice(None)
    places = np.empty(len(values), np.int64)
    places[order] = rising.searchsorted(values[order])
    return np.where(rising.take(places, mode="clip") == values, places, -1)


def present_rows(column: Node) -> Array:
    """A flag for each row that is neither null nor a missing time."""
    inner, flags = split_nulls(column)[0], valid_rows(column)
    if isinstance(inner, Dense) and inner.values.ndim == 1 and is_time(inner.dtype):
        flags = flags & (inner.values != NOT_A_TIME)
    return flags


def comparable(column: Node) -> Array:
    """Single values as an array that numpy compares by value. It says nothing of nulls."""
    column = split_nulls(column)[0]
    if isinstance(column, Text):
        return text.to_objects(column)
    assert isinstance(column, Dense)
    if column.dtype in FLOATS:
        return cast_values(column.values, column.dtype, "float64")
    is_wide = column.values.dtype == WIDE_DECIMAL
    return decimals.to_integers(column.values) if is_wide else column.values


def columns_of(conditions: Iterable[Condition]) -> list[str]:
    filters = (f for condition in conditions for group in groups(condition) for f in group)
    return list(dict.fromkeys(f.column for f in filters))


def never_null(conditions: Iterable[Condition]) -> set[str]:
    """The columns that have no null in the rows that match."""
    names: set[str] = set()
    for condition in conditions:
        each = [
            {f.column for f in group if f.operator != "is" and not f.or_null}
            for group in groups(condition)
        ]
        names |= set.intersection(*each)
    return names


def left_for_rows(
    conditions: Iterable[Condition], partition: Mapping[str, Any]
) -> list[Condition] | None:
    """What the rows of a partition with these values must still meet. None if none can match."""
    left: list[Condition] = []
    for condition in conditions:
        still = tuple(
            tuple(f for f in group if not f.is_about(partition))
            for group in groups(condition)
            if all(f.holds(partition[f.column]) for f in group if f.is_about(partition))
        )
        if not still:
            return None
        left += [Either(still)] if all(still) else []
    return left


def matching_rows(conditions: Iterable[Condition], table: Struct) -> Array:
    """A flag for each row, which says that all the conditions hold."""
    flags = np.ones(table.rows, bool)
    for condition in conditions:
        if isinstance(condition, Filter):
            flags &= condition.rows(table.fields[condition.column])
        else:
            flags &= np.any([matching_rows(group, table) for group in condition.groups], axis=0)
    return flags


def groups(condition: Condition) -> tuple[tuple[Filter, ...], ...]:
    """A condition's alternatives, each a group of filters that must all hold."""
    return condition.groups if isinstance(condition, Either) else ((condition,),)


def parse(
    filters: Any, source: HasSchema, filler: Callable[[Path], Node | None] = lambda _: None
) -> tuple[Condition, ...]:
    """Parses a caller's filters. `filler` gives the row that is shown for a column's nulls."""

    def one(name: str, sign: str, value: Any) -> Filter:
        found = _filter_of(name, sign, value, source)
        if sign in _ABOUT_NULLS or (row := filler(path := (found.column, *found.fields))) is None:
            return found
        types = type_of(Struct({name: row}, 1))  # which differ if the fill fits only as shown
        is_alike = types.fields[name] == type_at(source.schema, path)
        shown = (
            replace(found, fields=())
            if is_alike
            else _filter_of(name, sign, value, Described(types, types))
        )
        return replace(found, or_null=bool(shown.rows(row)[0]))

    filters = reusable(filters)
    if filters is None or _are_triples(filters):
        return tuple(one(*triple) for triple in filters or ())
    if not (isinstance(filters, list | tuple) and all(_are_triples(g) and g for g in filters)):
        raise InvalidError(
            "filters must be a list of (column, operator, value), all of which are to hold, or a "
            f"list of such lists, any of which is to hold; found {filters!r:.200}"
        )
    found = tuple(tuple(one(*triple) for triple in group) for group in filters)
    return found[0] if len(found) == 1 else (Either(found),)


def parse_loosely(filters: Any, source: HasSchema) -> tuple[Condition, ...]:
    """Parses well-formed filters, and takes each one that does not fit the schema to hold."""
    found = []
    for group in [filters] if _are_triples(filters) else filters:
        fitting = []
        for name, sign, value in group:
            with suppress(InvalidError):
                fitting.append(_filter_of(name, sign, value, source))
        found.append(tuple(fitting))
    return (Either(tuple(found)),)


def reusable(filters: Any) -> Any:
    """The same filters, in which an iterator or a frame has become the list of its values."""
    if not isinstance(filters, list | tuple):
        return filters
    if _are_triples([filters]):
        return (*filters[:2], value_lists.listed(filters[2]))
    return list(map(reusable, filters))


def parse_on_partitions(
    option: str, filters: Any, source: HasSchema, partition_by: Sequence[str]
) -> tuple[Condition, ...]:
    conditions = parse(filters, source)
    for name in columns_of(conditions):
        if name not in partition_by:
            raise InvalidError(
                f"{option} chooses whole partitions, and {name!r} is not among the partition "
                f"columns {list(partition_by)}"
            )
    return conditions


def holds_single_values(column: ColumnType) -> bool:
    return column.kind in TEXTS or (column.kind == "dense" and not column.shape)


def _are_triples(items: Any) -> bool:
    return isinstance(items, list | tuple) and all(
        isinstance(item, list | tuple) and len(item) == 3 and isinstance(item[0], str)
        for item in items
    )


def _filter_of(name: str, sign: str, value: Any, source: HasSchema) -> Filter:
    path = path_of(name, source.schema)
    with about(f"the filter on {name!r}"):
        sign, values = _as_stored(sign, value, source, path)
    return Filter(path[0], sign, values, fields=path[1:])


def _as_stored(sign: str, value: Any, source: HasSchema, path: Path) -> tuple[str, tuple[Any, ...]]:
    """An operator and values with the same outcome, which the column can hold."""
    column = type_at(source.schema, path)
    check_choice("the operator", sign, (*_SYNONYMS, *_ORDERS, "in", "not in", *_ABOUT_NULLS))
    if sign in _ABOUT_NULLS:
        if value is not None:
            raise InvalidError(f'"{sign}" takes None, found {value!r:.60}; use = for a value')
        return sign, ()
    if not holds_single_values(column):
        raise SchemaError(f"only text, bytes, numbers and times can be compared, found {column}")
    value = value_lists.listed(value[()] if isinstance(value, np.ndarray) else value)
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray)
    if is_many != sign.endswith("in"):
        wanted = "one value" if is_many else "a list of values"
        raise InvalidError(f"{sign} takes {wanted}, found {value!r:.60}")
    length = column.kind == "text" and padded_length(source.described_schema, path)
    if is_many and not length and (plain := stored_at_once(value, column)) is not None:
        return sign, plain
    pairs = [neighbours(item, column) for item in (value if is_many else [value])]
    if length:
        pairs = [(form, form) for text, _ in pairs for form in _paddings(text, length, sign)]
    return _within_limits(_SYNONYMS.get(sign, sign), pairs, column)


def _paddings(value: str, length: int, sign: str) -> list[str]:
    """The forms that a value may have in a char column: Spark pads it, and others do not."""
    bare = value.rstrip(" ")
    return [bare.ljust(length)] if sign in _ORDERS else [bare.ljust(length), bare]


def _within_limits(
    sign: str, pairs: Sequence[tuple[Any, Any]], column: ColumnType
) -> tuple[str, tuple[Any, ...]]:
    (low, high), is_text = limits(column), column.kind in TEXTS
    if sign in _ORDERS:
        bound = pairs[0][sign not in ("<=", ">")]
        if bound != bound:
            raise InvalidError("NaN is neither less nor greater than a number; find it with =")
        if not is_text and not low <= bound <= high:
            return "is not" if (bound > high) == sign.startswith("<") else "in", ()
        values = [bound]
    else:
        values = [a for a, b in pairs if a != a or (a == b and (is_text or low <= a <= high))]
    if column.dtype in FLOATS:
        values = np.array(values, np.float64).view(np.int64).tolist()
    return sign, tuple(values)
