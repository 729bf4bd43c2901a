"""Places a filter's value among those that a column can store."""

import math
import re
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.dtypes import FLOATS, INTEGERS, decimal_digits, is_time
from ..arrays.times import ATTOSECONDS, MONTHS, NOT_A_TIME, cast_time
from ..arrays.types import TEXTS, ColumnType
from ..errors import Error, InvalidError

_DATE = re.compile(
    r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?)((?<=:\d\d:\d\d)\.\d{1,9})?"
    r"(?:(?<!-\d\d)(?:Z|([-+])([01]\d|2[0-3])(?::?([0-5]\d))?))?"
)
_MICROSECOND = timedelta(microseconds=1)


def limits(column: ColumnType) -> tuple[float, float]:
    """The least and the greatest number that the column can store."""
    if digits := decimal_digits(column.dtype):
        return 1 - 10 ** digits[0], 10 ** digits[0] - 1
    if column.dtype in INTEGERS:
        return int(np.iinfo(column.dtype).min), int(np.iinfo(column.dtype).max)
    if is_time(column.dtype):
        return NOT_A_TIME + 1, -NOT_A_TIME - 1
    return (0, 1) if column.dtype == "bool" else (-math.inf, math.inf)


def stored_at_once(values: Any, column: ColumnType) -> tuple[Any, ...] | None:
    """Many integers or strings as a column of their kind stores them, or None for all else."""
    is_array = getattr(getattr(values, "dtype", None), "kind", "") in ("i", "u", "U", "O")
    values = values.tolist() if is_array else values
    kinds, (low, high) = set(map(type, values)), limits(column)
    if kinds == {int} and column.dtype in INTEGERS:
        return tuple(filter(range(int(low), int(high) + 1).__contains__, values))
    return tuple(values) if kinds == {str} and column.kind == "text" else None


def neighbours(value: Any, column: ColumnType) -> tuple[Any, Any]:
    """The column's values next below and above `value`, or it twice. They may exceed `limits`."""
    if column.kind == "text" and isinstance(value, str | UUID):
        return str(value), str(value)
    if column.kind == "bytes" and isinstance(value, bytes | bytearray | UUID):
        text = (value.bytes if isinstance(value, UUID) else value).decode("latin-1")
        return text, text
    if column.dtype in FLOATS and isinstance(value, Real | Decimal) and value != value:
        return math.nan, math.nan
    value = value.to_numpy() if hasattr(value, "to_numpy") else value  # pandas' times
    if value is None or (isinstance(value, np.datetime64 | np.timedelta64) and np.isnat(value)):
        raise InvalidError(f'{value} matches no row; find nulls with (column, "is", None)')
    is_date = isinstance(value, str) and column.dtype.startswith("datetime")
    if is_date and not _DATE.fullmatch(value):  # numpy would take 20260102 for a year
        raise InvalidError(f"write a date as 2026-01-31 or 2026-01-31T08:30, found {value!r:.60}")
    with suppress(Error, ValueError, TypeError, OverflowError):
        if column.kind not in TEXTS:
            place = (_scale_time if is_time(column.dtype) else _scale_number)(value, column.dtype)
            if column.dtype in FLOATS:
                return _floats_around(place, column.dtype)
            is_infinite = place in (-math.inf, math.inf)
            return (place, place) if is_infinite else (math.floor(place), math.ceil(place))
    raise InvalidError(f"{value!r:.60} cannot be compared with {column}")


def _scale_number(value: Any, dtype: str) -> Fraction | float:
    """Converts a number to the column's units, exactly."""
    is_number = isinstance(value, Real | Decimal | np.bool_) or type(value).__name__ == "bfloat16"
    if not is_number or isinstance(value, np.timedelta64) or value != value:
        raise TypeError
    if isinstance(value, int | np.integer | np.bool_):
        exact = Fraction(int(value))
    elif dtype in FLOATS or value in (-math.inf, math.inf):
        return float(value)
    elif isinstance(value, Decimal | Fraction):
        exact = Fraction(value)
    else:  # beside a decimal, 0.1 means what it spells
        exact = Fraction(str(value) if decimal_digits(dtype) else float(value))
    return exact * int(10 ** (decimal_digits(dtype) or (0, 0))[1])


def _floats_around(place: Fraction | float, dtype: str) -> tuple[float, float]:
    """The floats next below and above. For a narrow type, both are what a write would store."""
    if dtype != "float64":
        with suppress(Error, OverflowError):
            rounded = cast_values(np.array([float(place)]), "float64", dtype)
            place = float(cast_values(rounded, dtype, "float64")[0])
    try:
        nearest = float(place)
    except OverflowError:
        nearest = math.inf if place > 0 else -math.inf
    below = math.nextafter(nearest, -math.inf) if nearest > place else nearest
    return below, math.nextafter(nearest, math.inf) if nearest < place else nearest


def _scale_time(value: Any, dtype: str) -> Fraction:
    """Converts a date, time or duration to the column's units, exactly."""
    family, _, unit = dtype[:-1].partition("[")
    count, given = _count_and_unit(value, family)
    if (given in MONTHS) == (unit in MONTHS):
        sizes = MONTHS if unit in MONTHS else ATTOSECONDS
        return count * sizes[given] / sizes[unit]
    if given in MONTHS:
        days = cast_time(np.array([int(count)]), f"{family}[{given}]", f"{family}[D]")
        return Fraction(int(days[0]) * ATTOSECONDS["D"], ATTOSECONDS[unit])
    if family != "datetime64":
        raise TypeError
    exact = count * ATTOSECONDS[given] / ATTOSECONDS["D"]
    period = np.datetime64(math.floor(exact), "D").astype(dtype)
    is_its_start = int(period.astype("datetime64[D]").astype(np.int64)) == exact
    return int(period.astype(np.int64)) + Fraction(not is_its_start, 2)


def _count_and_unit(value: Any, family: str) -> tuple[Fraction, str]:
    if isinstance(value, timedelta) and family == "timedelta64":
        return Fraction(value // _MICROSECOND), "us"
    if isinstance(value, str) and family == "datetime64" and (match := _DATE.fullmatch(value)):
        offset = 3600 * int(match[4] or 0) + 60 * int(match[5] or 0)
        seconds = int(np.datetime64(match[1], "s").astype(np.int64)) + Fraction(match[2] or 0)
        return seconds + (offset if match[3] == "-" else -offset), "s"
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(timezone.utc).replace(tzinfo=None)
    value = np.datetime64(value) if isinstance(value, date) else value
    if type(value).__name__ != family or not is_time(value.dtype.name):
        raise TypeError
    return Fraction(int(value.astype(np.int64))), np.datetime_data(value.dtype)[0]
