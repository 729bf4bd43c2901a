"""Finds each column's type from all its cells, and converts the cells to it."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays.dtypes import Array, decimal_digits, is_time
from ...arrays.nodes import Dense, List, Node, with_nulls
from ...arrow.from_spark import from_arrow
from ...errors import InvalidError
from ..codec import Options
from ..strings import Strings, flags, matches, may_contain, parse_numbers
from .cells import Cells
from .dates import MAY_BE_DATE, Dates
from .patterns import FORMULA, MISSING, NUMBER, THIN_SPACE

Examples = dict[int, tuple[int, str]]  # by column: the line and text of its first such cell
_ENOUGH_WORDS = 1000  # to take a column of mostly words for text, without reading on
_ENOUGH_CODES, _FIRST_ROWS = 4, 8


class TypeCounts:
    """Counts the kinds of cells in each column. Arrow's own inference would make 007 a 7."""

    def __init__(self, width: int) -> None:
        counts = np.zeros((10, width), np.int64)
        self.cells, self.nulls, self._numbers, self._booleans, self._lists = counts[:5]
        self._integers, self._zero_padded, self._negative = counts[5:8]
        self._past_int64, self._past_uint64 = counts[8:]
        self._words: Examples = {}
        self._rounded: Examples = {}  # integers that are too long for float64
        self._codes: dict[int, set[str]] = {}  # a few of a column's cells that have a letter
        self.dates: dict[int, Dates] = {}  # the columns that have had nothing else so far
        self._are_blank = np.ones(width, bool)

    def add(self, chunk: Cells, options: Options) -> None:
        words = self.cells - self._numbers
        is_text = words - self._booleans - self._lists > np.maximum(self._numbers, _ENOUGH_WORDS)
        if not options.exact:
            self._add_dates(chunk, options)
        for group in (words == 0, (words > 0) & ~is_text):  # apart, so that numbers go quickly
            if group.any():
                self._add_columns(chunk, np.flatnonzero(group), options)

    def _add_dates(self, chunk: Cells, options: Options) -> None:
        blank, rows = np.flatnonzero(self._are_blank), len(chunk.lines)
        for some in (slice(_FIRST_ROWS), slice(None)):  # most columns show a value at once
            if len(blank):
                places = (np.arange(len(blank))[:, None] * rows + np.arange(rows)[some]).ravel()
                cells = trimmed(chunk.stacked(blank).take(places), options, "NaT")
                present = flags(cells.is_valid()).reshape(len(blank), -1).any(axis=1)
                may_be = matches(cells, MAY_BE_DATE) & ~matches(cells, NUMBER)
                found = may_be.reshape(len(blank), -1).any(axis=1) | bool(options.date_format)
                self.dates |= {
                    c: Dates(options.date_format) for c in blank[present & found].tolist()
                }
                self._are_blank[blank[present]], blank = False, blank[~present]
        for column, dates in list(self.dates.items()):
            if not dates.add(trimmed(chunk.stacked(np.array([column])), options, "NaT")):
                del self.dates[column]

    def _add_columns(self, chunk: Cells, columns: Array, options: Options) -> None:
        def count(totals: Array, marked: Array) -> None:
            totals[columns] += np.count_nonzero(marked.reshape(-1, rows), axis=1)

        def note(examples: Examples, marked: Array) -> None:
            for i in np.flatnonzero((table := marked.reshape(-1, rows)).any(axis=1)):
                cell = chunk.strings[int(columns[i] * rows + (row := table[i].argmax()))].as_py()
                examples.setdefault(columns[i], (chunk.lines[row], cell.strip()))

        rows, cells = len(chunk.lines), chunk.stacked(columns)
        has_words = columns[0] in self._words
        if has_words or _try_cast(cells, pa.float64(), options) is None:
            cells = _normalize(cells, options)
            has_words = has_words or _try_cast(cells, pa.float64(), Options()) is None
        is_number = present = flags(cells.is_valid())
        if has_words:
            is_boolean = flags(pc.is_in(pc.ascii_lower(cells), pa.array(["true", "false"])))
            is_number = np.zeros_like(present)
            if (present & ~is_boolean).any():
                is_number = matches(cells, NUMBER)
                count(self._lists, matches(cells, rf"{NUMBER}( +{NUMBER})+"))
            count(self._booleans, is_boolean)
            note(self._words, present & ~is_number)
            self._note_codes(cells, columns, (present & ~is_number & ~is_boolean).reshape(-1, rows))
        count(self.cells, present)
        count(self.nulls, ~present)
        count(self._numbers, is_number)
        digits = pc.ascii_ltrim(cells, "+-") if may_contain(cells, b"-", b"+") else cells
        if not (is_integer := flags(pc.ascii_is_decimal(digits)) & is_number).any():
            return
        lengths = pc.binary_length(digits).fill_null(0).to_numpy()
        negative, zero = flags(pc.starts_with(cells, "-")), flags(pc.starts_with(cells, "0"))
        is_integer &= ~flags(pc.equal(cells, "-0"))  # only a float keeps the sign of -0
        count(self._integers, is_integer)
        count(self._zero_padded, is_integer & zero & (lengths > 1))
        count(self._negative, is_integer & negative)
        if (is_integer & (lengths >= len(str(2**53)))).any():
            digits = pc.ascii_ltrim(digits, "0")
            note(self._rounded, is_integer & _exceed(digits, 2**53))
            past = np.where(negative, _exceed(digits, 2**63), _exceed(digits, 2**63 - 1))
            count(self._past_int64, is_integer & past)
            count(self._past_uint64, is_integer & _exceed(digits, 2**64 - 1))

    def _note_codes(self, cells: Strings, columns: Array, is_word: Array) -> None:
        for place in np.flatnonzero(is_word.any(axis=1)).tolist():
            if len(codes := self._codes.setdefault(columns[place], set())) < _ENOUGH_CODES:
                words = cells.take(place * is_word.shape[1] + np.flatnonzero(is_word[place]))
                lettered = words.take(np.flatnonzero(matches(words, r"(?s).*\pL.*"))).unique()
                codes.update(lettered[:_ENOUGH_CODES].to_pylist())

    def _has_codes(self, column: int) -> bool:
        """True if its words are too many to be marks of a missing value, or slips of the hand."""
        codes = self._codes.get(column, ())
        return len(codes) >= _ENOUGH_CODES or sum(bool(re.search(r"\d", c)) for c in codes) > 1

    def dtype(self, column: int, asked: str) -> str:
        """Chooses an element type, "text", "date", or "list" for cells with several numbers."""
        if column in self.dates and (not asked or asked.startswith("datetime")):
            return "date"
        cells, numbers, word = self.cells[column], self._numbers[column], self._words.get(column)
        if asked and (asked in ("text", "float32") or is_time(asked) or decimal_digits(asked)):
            return asked
        if cells and self._booleans[column] == cells:
            return "bool"
        if self._lists[column] and self._lists[column] + numbers == cells:
            return "list"
        if word and (asked or (2 * numbers >= cells and not self._has_codes(column))):
            raise InvalidError(
                f"line {word[0]}: expected a number, found {word[1]!r:.60}; name a missing value "
                'in nulls=; else see decimal=, or give the column the type "text" in dtypes='
            )
        whole = cells and self._integers[column] == cells
        if word or (whole and self._zero_padded[column] and not asked):  # 007 is a code
            return "text"
        if whole and not self._past_int64[column]:
            return "int64"
        if whole and not self._negative[column] and not self._past_uint64[column]:
            return "uint64"
        if column in self._rounded and not asked:
            line, cell = self._rounded[column]
            raise InvalidError(
                f'line {line}: float64 would round {cell}; give a type in dtypes=, such as "text"'
            )
        return "float64"


def _exceed(digits: Strings, limit: int) -> Array:
    spare = pc.binary_length(digits).fill_null(0).to_numpy() - len(str(limit))
    return np.asarray((spare > 0) | ((spare == 0) & flags(pc.greater(digits, str(limit)))))


def convert_columns(chunk: Cells, columns: Array, dtype: str, options: Options) -> Node:
    """Converts columns of one type, and gives them end to end."""
    cells, lines = chunk.stacked(columns), chunk.lines
    if dtype == "text":
        return from_arrow(_as_text(cells, options), None)
    if dtype != "list" and not is_time(dtype):
        digits = decimal_digits(dtype)
        kind = pa.decimal128(*digits) if digits else pa.from_numpy_dtype(dtype)
        if (numbers := _try_cast(cells, kind, options)) is None:
            cells = _normalize(cells, options)
            numbers = parse_numbers(cells, kind, lambda i: lines[i % len(lines)], dtype)
        return from_arrow(numbers, None)
    cells = _normalize(cells, options)
    if dtype == "list":
        words = pc.ascii_split_whitespace(cells)
        rows = pc.list_parent_indices(words).to_numpy() % max(len(lines), 1)
        numbers = parse_numbers(words.flatten(), pa.float64(), lambda i: lines[rows[i]], "float64")
        node: Node = List(words.offsets.to_numpy().astype(np.int64), from_arrow(numbers, None))
    else:
        try:
            times = cells.fill_null("1970").to_numpy(zero_copy_only=False).astype(dtype)
        except ValueError as error:
            raise InvalidError(f"from line {lines[0]}: expected ISO 8601 times: {error}") from None
        node = Dense(times.view(np.int64), dtype)
    return with_nulls(node, flags(cells.is_valid()) if cells.null_count else None)


def _as_text(cells: Strings, options: Options) -> Strings:
    """Removes the apostrophe that we put before a formula, and applies `nulls`."""
    if options.escape_formulas is not False and flags(pc.starts_with(cells, "'")).any():
        if options.escape_formulas is None and matches(cells, r"'[-=+@][^']*'").any():
            raise InvalidError(
                "a text in single quotes may start with our mark on a formula; "
                "escape_formulas=True takes the first quote off, and False keeps it"
            )
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")
    if options.nulls:
        return pc.if_else(pc.is_in(cells, pa.array(options.nulls)), None, cells)
    return cells


def _try_cast(cells: Strings, kind: Any, options: Options) -> Any:
    """Casts cells that are all spelled as Arrow expects and finite, or else gives None."""
    with suppress(pa.ArrowInvalid):
        if options.decimal != "," and not options.nulls:
            numbers = cells.cast(kind)
            if not pa.types.is_floating(kind) or not pc.any(pc.is_inf(numbers)).as_py():
                return numbers
    return None


def trimmed(cells: Strings, options: Options, *more: str) -> Strings:
    """The cells without the blanks around them, and with nulls for missing values."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array([*MISSING, *options.nulls, *more])), None, cells)


def _normalize(cells: Strings, options: Options) -> Strings:
    """Respells numbers as Arrow parses them, and makes missing values null."""
    cells = trimmed(cells, options)
    mark, other = ",." if options.decimal == "," else ".,"
    if may_contain(cells, b"\xc2", b"\xe2"):  # how these characters start in UTF-8
        cells = _ungroup(pc.replace_substring(cells, "\u2212", "-"), THIN_SPACE, mark)
    if options.decimal and may_contain(cells, other.encode()):
        cells = _ungroup(cells, f"[{other}]", mark)
        # Any other point among decimal commas becomes a look-alike, so that it fails to parse.
        cells = pc.replace_substring(cells, ".", "\u2024") if mark == "," else cells
    return pc.replace_substring(cells, ",", ".") if mark == "," else cells


def _ungroup(cells: Strings, separator: str, mark: str) -> Strings:
    """Removes the separator from the numbers in which it groups thousands."""
    grouped = matches(cells, rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?")
    return pc.if_else(grouped, pc.replace_substring_regex(cells, separator, ""), cells)
