"""Tells titles, headers and data apart among the first rows of a file."""

import re
from collections import Counter
from typing import NamedTuple

from ...errors import InvalidError
from ..codec import Options
from .patterns import MISSING, is_number


class Row(NamedTuple):
    line: int
    next_line: int  # a quoted cell may span lines
    cells: list[str]
    text: str


def usual_width(rows: list[Row]) -> int:
    """Gives the commonest number of cells. In a tie the last row wins, since titles come first."""
    widths = Counter(len(row.cells) for row in [r for r in rows if r.text[0] != "#"][::-1] or rows)
    return max(widths, key=widths.__getitem__, default=0)


def header_votes(rows: list[Row], options: Options) -> set[bool]:
    """Gives True for each column of numbers with a word on top, and False for a number on top."""
    missing, votes = {*MISSING, *options.nulls}, set()
    alike = (row.cells for row in rows if len(row.cells) == len(rows[0].cells))
    for top, *below in zip(*alike, strict=True):
        numbers = [bool(is_number(cell)) for cell in below if cell not in missing]
        if top not in missing and (is_number(top) or 2 * sum(numbers) > len(numbers)):
            votes.add(not is_number(top))
    return votes


def has_header(rows: list[Row], options: Options) -> bool:
    first, votes = rows[0].cells, header_votes(rows, options)
    if _may_number_the_columns(rows):
        votes.add(True)
    if len(votes) != 1 and not {*MISSING, *options.nulls}.issuperset(first):
        raise InvalidError(
            f"line {rows[0].line} may be a header or data: {first[:6]}; give header="
        )
    return votes == {True}


def _may_number_the_columns(rows: list[Row]) -> bool:
    """True if the first row counts up: from 0 as in pandas, by years, or above fractions."""
    names = list(filter(None, rows[0].cells))
    if len(rows) < 2 or not names or not re.fullmatch("[0-9]{1,4}", names[0]):
        return False
    start, has_fractions = int(names[0]), any("." in row.text for row in rows[1:])
    if names != list(map(str, range(start, start + len(names)))):
        return False
    if len(rows[0].cells) == 1:
        return start == 0 and has_fractions
    are_years = len(names) > 1 and 1900 <= start <= 2100
    return start == 0 or are_years or (len(names) > 2 and has_fractions)


def drop_titles(rows: list[Row], options: Options) -> list[Row]:
    """Drops the rows above the table. A header that lacks a cell for R's row names gets one."""
    width, count = usual_width(rows), 0
    while len(rows[count].cells) != width or _is_padded_title(rows[count:], count, options):
        count += 1
    if not count:
        return rows
    above, first = rows[count - 1 : count + 1]
    tops_data = above.next_line == first.line and any(map(is_number, first.cells))
    may_be_names = tops_data and len(above.cells) == width - 1 and options.header is not False
    may_be_names = may_be_names and header_votes(rows[count:], options) == {False}
    if may_be_names and (options.header or above.text[0] == first.text[0] == '"'):
        return [above._replace(cells=["", *above.cells]), *rows[count:]]
    if options.skip_rows is not None:
        return rows
    has_decimal_comma = re.fullmatch(r"-?\d+,\s*\d+\s*", first.text)
    is_odd = len(above.cells) != width and (len(above.cells) > 1 or has_decimal_comma)
    is_odd = is_odd or (may_be_names and not is_number(first.cells[0]))
    if (tops_data and is_odd) or any(all(map(is_number, row.cells)) for row in rows[:count]):
        raise InvalidError(
            f"line {above.line} has {len(above.cells)} cell(s), and the rows below have {width}; "
            "give skip_rows= if it is a title, header=True if it names all but the first column, "
            "or else delimiter="
        )
    return rows[count:]


def _is_padded_title(rows: list[Row], titles_above: int, options: Options) -> bool:
    """Tells whether the first row is a title that a spreadsheet filled up with empty cells."""
    cells, width = rows[0].cells, len(rows[0].cells)
    filled = sum(map(bool, cells))
    if options.skip_rows is not None or filled > width // 2 or any(map(is_number, cells)):
        return False
    below = [row.cells for row in rows[1:] if len(row.cells) == width]
    fuller = [row for row in below[:5] if sum(map(bool, row)) > width // 2]
    if any(not any(map(is_number, row)) for row in fuller):  # the real header
        return any(is_number(cell) for row in below for cell in row)
    is_first_only = not any(cells[1:]) and bool(filled or titles_above)
    if options.header or not is_first_only or not fuller or not is_number(fuller[0][0]):
        return False
    if width == 2 and filled and options.header is None and below[0] is fuller[0]:
        raise InvalidError(
            f"line {rows[0].line} may be a title, or a header that lacks a name; give header="
        )
    return True
