"""Conditions on single columns, as `pandas.read_parquet` takes them. A null matches nothing."""

import math
import operator
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from ..arrays import text
from ..arrays.cast import cast_values
from ..arrays.dtypes import FLOATS, Array, decimal_digits, is_time
from ..arrays.from_python import to_column
from ..arrays.nodes import Dense, Node, Text, split_nulls
from ..arrays.options import check_choice, check_columns
from ..arrays.types import ColumnType
from ..errors import DamagedError, Error, InvalidError, SchemaError, about

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SYNONYMS = {"=": "in", "==": "in", "!=": "not in"}
_NOT_A_TIME = -(2**63)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?)?")


@dataclass(frozen=True)
class Filter:
    """`values` are as the column stores them: text, integers, or for floats their float64 bits."""

    column: str
    operator: str  # "in", "not in", or one of the orders, which have one value
    values: tuple[Any, ...]

    def holds(self, value: Any) -> bool:
        """For a partition's value."""
        if value is None:
            return False
        if self.operator in _ORDERS:
            return bool(_ORDERS[self.operator](value, self.values[0]))
        return (value in self.values) == (self.operator == "in")

    def may_hold_within(self, ranges: Any, place: int) -> bool:
        """`ranges[place]` is the least and the greatest of some partitions' values, or empty."""
        try:
            ends = ranges[place]
            if self.operator == "in":
                return bool(ends) and any(ends[0] <= value <= ends[1] for value in self.values)
            return self.operator == "not in" or any(map(self.holds, ends))
        except (TypeError, LookupError):
            raise DamagedError(f"the ranges {ranges!r:.60} do not fit the partitions") from None

    def rows(self, column: Node) -> Array:
        """A flag for each row that matches."""
        column, valid = split_nulls(column)
        if isinstance(column, Text):
            found, wanted = text.to_objects(column), np.array(self.values, object)
        else:
            assert isinstance(column, Dense)
            is_float = column.dtype in FLOATS
            found = (
                cast_values(column.values, column.dtype, "float64") if is_float else column.values
            )
            wanted = np.array(self.values, np.int64 if is_float else found.dtype).view(found.dtype)
        if self.operator in _ORDERS:
            flags = np.asarray(_ORDERS[self.operator](found, wanted[:1]), bool)
        elif isinstance(column, Text):
            flags = np.fromiter(map(set(self.values).__contains__, found), bool, len(found))
        else:
            flags = np.isin(found, wanted)
        flags = ~flags if self.operator == "not in" else flags
        if isinstance(column, Dense) and is_time(column.dtype):
            flags &= found != _NOT_A_TIME
        return flags if valid is None else flags & valid


def parse(filters: Any, schema: ColumnType) -> tuple[Filter, ...]:
    is_list = isinstance(filters, list | tuple)
    if filters is not None and not (is_list and all(map(_is_triple, filters))):
        raise InvalidError(
            "filters must be a list of (column, operator, value), all of which are to hold, "
            f"found {filters!r:.200}"
        )
    return tuple(_parse(name, sign, value, schema) for name, sign, value in filters or ())


def holds_single_values(column: ColumnType) -> bool:
    """Text, numbers or times. Decimals do not count."""
    is_number = column.kind == "dense" and not column.shape and not decimal_digits(column.dtype)
    return is_number or column.kind == "text"


def _is_triple(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 3 and isinstance(item[0], str)


def _parse(name: str, sign: str, value: Any, schema: ColumnType) -> Filter:
    check_columns([name], schema.fields)
    column = schema.fields[name]
    with about(f"the filter on {name!r}"):
        check_choice("the operator", sign, (*_SYNONYMS, *_ORDERS, "in", "not in"))
        if not holds_single_values(column):
            raise SchemaError(f"only text, numbers and times can be filtered, found {column}")
        value = value[()] if isinstance(value, np.ndarray) else value  # one without axes is a value
        is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes)
        if is_many != sign.endswith("in"):
            wanted = "one value" if is_many else "a list of values"
            raise InvalidError(f"{sign} takes {wanted}, found {value!r:.60}")
        values = tuple(_as_stored(item, column) for item in (value if is_many else [value]))
    return Filter(name, _SYNONYMS.get(sign, sign), values)


def _as_stored(value: Any, column: ColumnType) -> Any:
    if column.kind == "text" and isinstance(value, str):
        return str(value)
    if value is None:
        raise InvalidError("a null matches nothing, so None cannot be a filter's value")
    is_date = isinstance(value, str) and column.dtype.startswith("datetime")
    if is_date and not _DATE.fullmatch(value):  # numpy would take 20260102 for a year
        raise InvalidError(f"write a date as 2026-01-31 or 2026-01-31T08:30, found {value!r:.60}")
    with suppress(Error, ValueError, OverflowError):
        given: Any = value.to_numpy() if hasattr(value, "to_numpy") else value  # pandas' times
        given = np.timedelta64(given) if isinstance(given, timedelta) else given
        given = np.datetime64(given) if is_date else given
        if isinstance(given, np.datetime64 | np.timedelta64) and np.isnat(given):
            raise ValueError
        node = to_column(np.array([given]) if isinstance(given, np.generic) else [given])
        if (
            column.dtype
            and isinstance(node, Dense)
            and is_time(node.dtype) == is_time(column.dtype)
        ):
            if column.dtype not in FLOATS:
                return int(cast_values(node.values, node.dtype, column.dtype)[0])
            if not math.isnan(number := cast_values(node.values, node.dtype, "float64")[0]):
                return int(number.view(np.int64))
    raise InvalidError(f"{value!r:.60} is no value that {column} can hold")
