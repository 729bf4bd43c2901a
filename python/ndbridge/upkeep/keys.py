"""Finds the row of a table that has a key."""

from collections.abc import Callable, Collection
from itertools import repeat

import numpy as np

from ..arrays.dtypes import INTEGERS, NUMERIC, Array
from ..arrays.inference import type_of
from ..arrays.nodes import Dense, Node, Struct, split_nulls, valid_rows
from ..arrays.to_python import to_items
from ..errors import InvalidError
from ..table.filters import comparable, places_in, present_rows

_RSTRIP: Callable[[Array, str], Array] = np.frompyfunc(str.rstrip, 2, 1)


class KeyIndex:
    """Finds rows by key. Nulls, NaNs and NaTs match nothing; `padded` columns ignore end spaces."""

    def __init__(self, keys: Struct, padded: Collection[str] = ()) -> None:
        self._padded = padded
        rows = np.flatnonzero(_rows_with_full_key(keys))
        self._levels: dict[str, tuple[_Distinct, _Distinct]] = {}
        codes = np.zeros(len(rows), np.int64)
        for name, column in keys.take(rows).fields.items():
            values = _Distinct(self._comparable_values(name, column))
            pairs = _Distinct(codes * values.count + values.codes) if self._levels else values
            self._levels[name], codes = (values, pairs), pairs.codes
        self._row_of = np.full(len(rows) + 1, -1)  # the last stands for no code
        self._row_of[codes] = rows
        for row in rows[self._row_of[codes] != rows][:1]:
            raise repeated_key(keys, row)

    def find(self, keys: Struct) -> Array:
        """For each of these keys its row, or -1."""
        is_found, codes = _rows_with_full_key(keys), np.zeros(keys.rows, np.int64)
        for name, (values, pairs) in self._levels.items():
            own = values.find(self._comparable_values(name, keys.fields[name]))
            codes = own if pairs is values else pairs.find(codes * values.count + own)
            is_found &= (own >= 0) & (codes >= 0)
        return self._row_of.take(np.where(is_found, codes, -1))

    def _comparable_values(self, name: str, column: Node) -> Array:
        values = comparable(column)
        return _RSTRIP(values, " ") if name in self._padded else values


class _Distinct:
    """Numbers the distinct values."""

    def __init__(self, values: Array) -> None:
        self._numbers: dict[object, int] = {}
        if values.dtype == object:  # which hash much faster than they sort
            self._numbers = dict(zip(dict.fromkeys(values), range(len(values)), strict=False))
            self.count, self.codes = len(self._numbers), self.find(values)
        else:
            self._sorted, self.codes = np.unique(values, return_inverse=True)
            self.count = len(self._sorted)

    def find(self, values: Array) -> Array:
        if values.dtype == object or not self.count:
            return np.fromiter(map(self._numbers.get, values, repeat(-1)), np.int64, len(values))
        return places_in(self._sorted, values)


def _rows_with_full_key(keys: Struct) -> Array:
    flags = np.ones(keys.rows, bool)
    for column in keys.fields.values():
        flags &= present_rows(column)
        if "float" in getattr(getattr(column, "inner", column), "dtype", ""):
            flags &= ~np.isnan(comparable(column))
    return flags


def may_be_stored(column: Node, dtype: str) -> Array:
    """False for each number that a column of these integers cannot hold."""
    inner = split_nulls(column)[0]
    is_number = isinstance(inner, Dense) and inner.values.ndim == 1 and inner.dtype in NUMERIC
    if dtype not in INTEGERS or not is_number or type_of(inner).dtype == "bool":
        return np.ones(column.rows, bool)
    values, limits = comparable(column), np.iinfo(dtype)
    if values.dtype.kind == "f":
        fits = (values >= limits.min) & (values < limits.max + 1.0) & (values == np.trunc(values))
    else:
        own = np.iinfo(values.dtype)
        fits = (values >= max(limits.min, own.min)) & (values <= min(limits.max, own.max))
    return np.asarray(fits | ~valid_rows(column))


def repeated_key(keys: Struct, row: int) -> InvalidError:
    return InvalidError(f"the key {_key_as_text(keys, row)} is in more than one row of the data")


def unmatched_key(keys: Struct, row: int) -> InvalidError:
    return InvalidError(
        f"the key {_key_as_text(keys, row)} matches no row that was searched; "
        'unmatched="ignore" skips such keys'
    )


def _key_as_text(keys: Struct, row: int) -> str:
    items = to_items(keys.slice(row, row + 1))[0]
    return ", ".join(f"{name}={value!s:.80}" for name, value in items.items())
