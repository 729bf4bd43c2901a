"""Works out from a file's first lines how it is laid out. What is ambiguous is an error."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from ...errors import InvalidError
from ..codec import Options
from ..strings import Strings, join_runs, matches
from .tokenizer import COMMENT, split_records, split_rows, without_padding

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
BOOLEAN = r"(?i:true|false)"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "\\N")

_ANY_NUMBER = re.compile(rf"{NUMBER}|{BOOLEAN}|[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_DELIMITERS = ("\t", ";", "|", ",", " ")


class _Row(NamedTuple):
    line: int
    next_line: int  # a quoted cell may span lines
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    decimal: str
    grouped: bool  # whether the other mark may group thousands
    first_line: int  # of the data
    names: list[str]
    has_header: bool


def sniff(lines: Strings, options: Options) -> Dialect:
    skipped, delimiter = options.skip_rows or 0, options.delimiter
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', "".join(lines[:1].to_pylist())):  # Excel's
        delimiter, skipped = delimiter or declared[1], max(skipped, 1)
    delimiter = delimiter or _delimiter(lines[skipped:])
    rows = _rows(lines[skipped:], delimiter, skipped + 1)
    if not rows:
        raise InvalidError("it has no rows")
    if options.skip_rows is None:
        rows = _below_title(rows)
    has_header = _has_header(rows, options) if options.header is None else options.header
    names = [cell if has_header and cell else f"c{i}" for i, cell in enumerate(rows[0].cells)]
    decimal, grouped = _decimal_mark(rows[has_header:], delimiter, options)
    first_line = rows[0].next_line if has_header else rows[0].line
    return Dialect(delimiter, decimal, grouped, first_line, names, has_header)


def _rows(lines: Strings, delimiter: str, first_line: int = 1) -> list[_Row]:
    """The rows that this delimiter gives, without blank lines and comments."""
    records, starts = split_records(lines, delimiter, 1)
    if not len(records) and len(lines):  # a quote is still open where the sample ends
        records, starts = join_runs(ends := np.array([0, len(lines)]), lines, ""), ends
    kept = ~matches(records, rf"{COMMENT}|\s*")
    if not kept.any():
        return []
    records, starts = pc.filter(records, kept), starts + first_line
    cells = split_rows(without_padding(records, delimiter), delimiter)
    rows = list(map(_Row, starts[:-1][kept].tolist(), starts[1:][kept].tolist(), cells))
    width = _usual_width(rows)
    marked = set(starts[:-1][kept][matches(records, "(?s)#.*")])
    return [row for row in rows if len(row.cells) == width or row.line not in marked]


def _usual_width(rows: list[_Row]) -> int:
    """In a tie the last row wins, since titles come first."""
    widths = Counter(len(row.cells) for row in reversed(rows) if not row.cells[0].startswith("#"))
    return widths.most_common(1)[0][0] if widths else len(rows[0].cells) if rows else 0


def _is_number(cell: str) -> bool:
    return _ANY_NUMBER.fullmatch(cell) is not None


def _has_number(cells: list[str]) -> bool:
    return any(map(_is_number, cells))


def _all_match(pattern: str, cells: list[str]) -> bool:
    return all(re.fullmatch(pattern, cell) for cell in cells)


def _delimiter(lines: Strings) -> str:
    """The one that gives the most rows the same number of cells."""
    fitting: dict[str, list[list[str]]] = {}
    for delimiter in _DELIMITERS:
        rows = _rows(lines, delimiter)
        if (width := _usual_width(rows)) > 1:
            fitting[delimiter] = [row.cells for row in rows if len(row.cells) == width]
    # Spaces also stand between words, and after other delimiters.
    spaced = fitting[" "][-1] if " " in fitting else []
    if not _has_number(spaced) or any(re.search(r"[,|]$|;", cell) for cell in spaced):
        fitting.pop(" ", None)
    best = max(fitting, key=lambda delimiter: len(fitting[delimiter]), default=",")
    if best == "," and " " in fitting:
        if _all_match(r"[-+]?\d+(,\d+)?", spaced):
            raise InvalidError(
                f"{' '.join(spaced)!r:.60} may be split at commas or at spaces; give delimiter="
            )
        if len(fitting[" "]) == len(fitting[","]) and _all_match(NUMBER, spaced):
            return " "
    return best


def _below_title(rows: list[_Row]) -> list[_Row]:
    width = _usual_width(rows)

    def is_title(number: int) -> bool:
        cells = rows[number].cells
        if len(cells) != width:
            return True
        # A spreadsheet pads a title with empty cells, so it is known by the header under it.
        filled = sum(map(bool, cells))
        header_follows = any(
            len(below) == width and sum(map(bool, below)) > filled and not _has_number(below)
            for _, _, below in rows[number + 1 : number + 6]
        )
        few_words = width > 1 and filled <= width // 2 and not _has_number(cells)
        return few_words and header_follows and _has_number(rows[-1].cells)

    start = next(number for number in range(len(rows)) if not is_title(number))
    if start:
        above, first = rows[start - 1], rows[start]
        right_above_data = _has_number(first.cells) and first.line == above.line + 1
        decimal_commas = width == 2 and _all_match(r"-?\d+", first.cells)
        may_be_header = right_above_data and (len(above.cells) > 1 or decimal_commas)
        if may_be_header or any(all(map(_is_number, row.cells)) for row in rows[:start]):
            raise InvalidError(
                f"line {above.line} has {len(above.cells)} cell(s), and the rows below have "
                f"{width}; give skip_rows= if it is a title, or else delimiter="
            )
    return rows[start:]


def _has_header(rows: list[_Row], options: Options) -> bool:
    """A column of numbers votes for a header if a word tops it, and against if a number does."""
    first, missing = rows[0].cells, {*MISSING, *options.nulls}
    below = [row.cells for row in rows[1:] if len(row.cells) == len(first)]
    columns = [[cells[i] for cells in below if cells[i] not in missing] for i in range(len(first))]
    votes = {
        not _is_number(top)
        for top, cells in zip(first, columns, strict=True)
        if top not in missing and (_is_number(top) or 2 * sum(map(_is_number, cells)) > len(cells))
    }
    names = list(filter(None, first))
    numbered = len(first) > 2 and names == list(map(str, range(len(names))))
    if numbered and any("." in cell for cells in columns for cell in cells):
        votes.add(True)  # pandas names unnamed columns 0, 1, 2, ...
    if len(votes) != 1 and not missing.issuperset(first):
        raise InvalidError(
            f"line {rows[0].line} may be a header or data: {first[:6]}; give header="
        )
    return votes == {True}


def _decimal_mark(rows: list[_Row], delimiter: str, options: Options) -> tuple[str, bool]:
    """The mark, and whether it is certain enough for the other one to group thousands."""
    if options.decimal:
        return options.decimal, True
    sure: dict[str, tuple[int, str]] = {}
    unsure: dict[str, tuple[int, str]] = {}
    for line, _, cells in rows:
        for cell in cells:
            for mark, other in (".,", ",."):
                if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}", cell):
                    unsure.setdefault(mark, (line, cell))
                elif re.fullmatch(
                    rf"[-+]?(\d*|\d{{1,3}}([{other}]\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?", cell
                ):
                    sure.setdefault(mark, (line, cell))
    if len(sure) == 1:
        return next(iter(sure)), True
    # A point is taken at its word, except where semicolons suggest a decimal comma.
    doubtful = sure.get(",") or unsure.get(",") or (unsure.get(".") if delimiter == ";" else None)
    if doubtful:
        line, cell = doubtful
        raise InvalidError(
            f'line {line}: the decimal mark in {cell!r} is unclear; give decimal="." or ","'
        )
    return ".", False
