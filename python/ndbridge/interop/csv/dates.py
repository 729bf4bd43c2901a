"""Finds the columns that hold only dates, however these are spelled, and reads them."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from ...arrays.nodes import Dense, Node, with_nulls
from ...errors import InvalidError
from ..strings import Strings, flags, matches

_MONTHS = "january february march april may june july august september october november december"
_PARTS = r"([0-9]{1,4}|[A-Za-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(rf"(?:[A-Za-z]{{3,9}}, )?{_PARTS}([-/.]|\.?,? ){_PARTS}([-/.]|\.?,? ){_PARTS}")
MAY_BE_DATE = r"[A-Za-z0-9][-/., A-Za-z0-9]{4,40}"
_DAY_FIRST, _MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"


class Dates:
    """What the cells of one column have shown so far."""

    def __init__(self, given: str | None) -> None:
        self._given, self._orders = given, {_DAY_FIRST, _MONTH_FIRST}
        self._unclear = ""  # a cell that the two orders read differently
        self._short = ""  # a cell whose year has two digits

    def add(self, cells: Strings) -> bool:
        """Notes how the cells can be read. Gives False at the first that is no date."""
        if self._as_iso(cells) is not None:
            return True
        for cell in cells.drop_null().unique().to_pylist():
            if self._as_given(cell):
                continue
            found = {
                order: day for order in (_DAY_FIRST, _MONTH_FIRST) if (day := _parse(cell, order))
            }
            if not found:
                return False
            self._orders &= found.keys()
            self._unclear = self._unclear or cell * (len(set(found.values())) > 1)
            self._short = self._short or cell * (not re.search("[0-9]{4}", cell))
        return True

    def check(self) -> None:
        """Raises unless the cells leave just one way to read them."""
        advice = 'give date_format=, such as "%d/%m/%Y", or the type "text" in dtypes='
        if self._short:
            raise InvalidError(f"the date {self._short!r} does not tell its century; {advice}")
        if not self._orders:
            raise InvalidError(f"some dates have the day first, and others the month; {advice}")
        if len(self._orders) > 1 and self._unclear:
            raise InvalidError(f"day and month cannot be told apart in {self._unclear!r}; {advice}")

    def read(self, cells: Strings) -> Node:
        if (found := self._as_iso(cells)) is None:
            coded, order = cells.dictionary_encode(), min(self._orders)
            days = [self._as_given(c) or _parse(c, order) for c in coded.dictionary.to_pylist()]
            found = pa.array(days, pa.date32()).take(coded.indices)
        numbers = found.cast(pa.int32()).fill_null(0).to_numpy().astype(np.int64)
        valid = flags(cells.is_valid()) if cells.null_count else None
        return with_nulls(Dense(numbers, "datetime64[D]"), valid)

    def _as_iso(self, cells: Strings) -> Any:
        """Has Arrow read the cells, if all are in the commonest spelling."""
        with suppress(pa.ArrowInvalid):
            if not self._given and matches(cells.drop_null(), r"\d{4}-\d\d-\d\d").all():
                return cells.cast(pa.timestamp("s")).cast(pa.date32())
        return None

    def _as_given(self, cell: str) -> date | None:
        with suppress(ValueError):
            return datetime.strptime(cell, self._given).date() if self._given else None
        return None


@lru_cache(1 << 16)  # each chunk of a file has much the same days
def _parse(cell: str, order: str) -> date | None:
    """Reads a date. The order settles only one whose first two parts are small numbers."""
    if not (found := _DATE.fullmatch(cell)):
        return None
    first, gap, second, other_gap, third = found.groups()
    are_numbers = (first + second + third).isdecimal()
    is_short = len(third) == 2 and (gap == "/" or not are_numbers or len(cell) == 8)
    if are_numbers and (gap != other_gap or gap in (" ", ", ")):
        return None
    if len(first) == 4 and first.isdecimal():
        year, month, day = first, second, third
    elif len(third) == 4 or is_short:
        is_month_first = first.isalpha() or (are_numbers and order == _MONTH_FIRST)
        year, (month, day) = third, (first, second) if is_month_first else (second, first)
    else:
        return None
    names = (str(n) for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(month.lower()))
    with suppress(ValueError):
        number = int(next(names, month))
        return (
            date(int(year) + 2000 * (len(year) == 2), number, int(day)) if len(day) <= 2 else None
        )
    return None
