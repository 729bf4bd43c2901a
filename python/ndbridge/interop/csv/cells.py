"""Reads a file as chunks of text cells, without its blank lines and comments."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays.dtypes import Array
from ...errors import InvalidError
from ..codec import Input, Options
from ..strings import MAX_LINE, Strings, matches, read_lines
from .dialect import Dialect
from .escapes import in_pattern
from .tokenizer import COMMENT, is_padded, split_cells, split_records, without_padding

Records = tuple[Strings, Array]  # with the number of the line at which each starts


@dataclass(frozen=True)
class Cells:
    """Row after row in one array, so that the work does not grow with the number of columns."""

    lines: Array  # the number of the line at which each row starts
    strings: Strings
    width: int

    def of_columns(self, columns: Array) -> "Cells":
        """The number -1 gives a column of nulls."""
        if np.array_equal(columns, np.arange(self.width)):
            return self
        places = np.arange(len(self.lines))[:, None] * self.width + columns
        absent = np.broadcast_to(columns < 0, places.shape)
        taken = self.strings.take(pa.array(places.ravel(), mask=absent.ravel()))
        return Cells(self.lines, taken, len(columns))


def read_cells(
    source: Input, dialect: Dialect, options: Options, warns: bool = False
) -> Iterator[Cells]:
    delimiter, width = dialect.delimiter, len(dialect.names)
    rows = _rows(source, dialect, options)
    keeps_all = options.blank_lines == "null" or (dialect.has_no_filler and not options.blank_lines)
    if width > 1 and not keeps_all and not options.exact:
        rows = _without_filler(rows, delimiter, options.blank_lines == "skip", warns)
    for records, lines in rows:
        if delimiter == " " or (not dialect.is_exact and is_padded(records, delimiter, width)):
            records = without_padding(records, delimiter)
        cells, offsets = split_cells(records, delimiter)
        if len(offsets) != len(lines) + 1:
            raise InvalidError(f"from line {lines[0]}: quotes or line ends do not pair up")
        for row in np.flatnonzero((widths := np.diff(offsets)) != width)[:1]:
            advice = "delimiter=" + " and escape=" * ('\\"' in records[row].as_py())
            raise InvalidError(
                f"line {lines[row]}: expected {width} cells, found {widths[row]}; see {advice}"
            )
        yield Cells(lines, cells, width)


def _rows(source: Input, dialect: Dialect, options: Options) -> Iterator[Records]:
    width = len(dialect.names)
    # Between tabs there are empty cells, so a line of tabs is not blank.
    blank_record = r"[ \r\n]*" if dialect.delimiter == "\t" and width > 1 else r"\s*"
    first_blank = 0
    for records, lines in _records(source, dialect, options):
        blank = matches(records, blank_record)
        kept = ~blank & ~_are_comments(records, lines, dialect)
        if width == 1 and options.blank_lines == "null":
            kept |= blank
        elif width == 1 and not options.blank_lines:
            first_blank = first_blank or int(lines[blank][0] if blank.any() else 0)
            if first_blank and (lines[kept] > first_blank).any():
                raise InvalidError(
                    f'line {first_blank} may be an empty cell; give blank_lines="null" or "skip"'
                )
        if kept.any():
            yield pc.filter(pc.if_else(blank, "\n", records), kept), lines[kept]


def _records(source: Input, dialect: Dialect, options: Options) -> Iterator[Records]:
    """Chunks of whole records. A record may span chunks of lines."""
    unfinished, start = pa.array([], pa.string()), dialect.first_line
    for first, chunk in read_lines(source, options.encoding):
        lines = pa.concat_arrays([unfinished, chunk[max(0, dialect.first_line - first) :]])
        records, starts = split_records(
            lines, dialect.delimiter, dialect.escape, dialect.comments is not False
        )
        yield records, start + starts[:-1]
        unfinished, start = lines[starts[-1] :], start + starts[-1]
        if unfinished.nbytes > MAX_LINE:
            raise InvalidError(f"line {start}: a quote is not closed within {MAX_LINE:,} bytes")
    if len(unfinished):
        raise InvalidError(f"line {start}: a quote is never closed")


def _are_comments(records: Strings, lines: Array, dialect: Dialect) -> Array:
    marked = matches(records, r"(?s)\s*#.*") & (dialect.comments is not False)
    if dialect.comments or not marked.any():
        return marked
    if dialect.delimiter == " ":
        records = without_padding(records, " ")
    spare = pc.count_substring(records, dialect.delimiter).to_numpy() + 1 - len(dialect.names)
    like_a_comment = matches(records, COMMENT)
    fits = (spare == 0) | ((spare > 0) & matches(records, '(?s).*".*'))
    if not dialect.starts_with_numbers and (unclear := like_a_comment & fits).any():
        raise InvalidError(
            f"line {lines[unclear][0]} starts with # and may be a comment or a row; "
            "give comments=True or False"
        )
    return np.asarray(marked & ((spare < 0) | like_a_comment))


def _without_filler(
    rows: Iterator[Records], delimiter: str, everywhere: bool, warns: bool
) -> Iterator[Records]:
    """A spreadsheet saves rows of only delimiters below its table, as far as it was ever used."""
    held: list[Records] = []
    for records, lines in rows:
        filled = ~matches(records, rf"[\s{in_pattern(delimiter)}]*")
        if filled.any():
            yield from held
            end = len(filled) - filled[::-1].argmax()
            kept = filled if everywhere else np.arange(len(filled)) < end
            yield pc.filter(records, kept), lines[kept]
            records, lines, held = records[end:], lines[end:], []
        if len(lines) and not everywhere:
            held.append((records, lines))
    if held and warns:
        warnings.warn(
            f"the rows from line {held[0][1][0]} on are empty, and are left out; "
            'blank_lines="null" keeps them',
            stacklevel=2,
        )
