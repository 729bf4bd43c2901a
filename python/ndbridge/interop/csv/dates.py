"""Finds the columns that hold only dates, however these are spelled, and reads them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime

import numpy as np

from ...arrays.nodes import Dense, Node, with_nulls
from ...errors import InvalidError
from ..strings import Strings, flags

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
        for cell in map(str, cells.drop_null().unique()):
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

    def reader(self) -> Callable[[str], date | None]:
        """The function that reads a cell. Raises unless the cells leave just one way."""
        advice = 'give date_format=, such as "%d/%m/%Y", or the type "text" in dtypes='
        if self._short:
            raise InvalidError(f"the date {self._short!r} does not tell its century; {advice}")
        if not self._orders:
            raise InvalidError(f"some dates have the day first, and others the month; {advice}")
        if len(self._orders) > 1 and self._unclear:
            raise InvalidError(f"day and month cannot be told apart in {self._unclear!r}; {advice}")
        return lambda cell: self._as_given(cell) or _parse(cell, min(self._orders))

    def _as_given(self, cell: str) -> date | None:
        with suppress(ValueError):
            return datetime.strptime(cell, self._given).date() if self._given else None
        return None


def to_dates(cells: Strings, read: Callable[[str], date | None]) -> Node:
    coded = cells.dictionary_encode()
    days = np.array([*map(read, coded.dictionary.to_pylist()), date(1970, 1, 1)], "datetime64[D]")
    node = Dense(days.view(np.int64).take(coded.indices.fill_null(-1).to_numpy()), "datetime64[D]")
    return with_nulls(node, flags(cells.is_valid()) if cells.null_count else None)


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
