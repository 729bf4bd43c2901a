"""Reads a file as chunks of text columns, without its blank lines and comments."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ...arrays.dtypes import Array
from ...errors import InvalidError
from ..codec import Input, Options
from ..strings import Strings, matches, read_lines
from .dialect import Dialect
from .tokenizer import COMMENT, is_padded, split_cells, split_records, without_padding


@dataclass(frozen=True)
class Cells:
    lines: Array  # the number of the line at which each row starts
    columns: list[Strings]


def read_cells(source: Input, dialect: Dialect, options: Options) -> Iterator[Cells]:
    delimiter, width = dialect.delimiter, len(dialect.names)
    # Between tabs there are empty cells, so a line of tabs is not blank.
    blank_record = r"[ \r\n]*" if delimiter == "\t" and width > 1 else r"\s*"
    first_blank = 0
    for records, lines in _records(source, dialect, options):
        blank = matches(records, blank_record)
        kept = ~blank & ~_are_comments(records, delimiter, width)
        if width == 1 and options.blank_lines == "null":
            kept |= blank
        elif width == 1 and not options.blank_lines:
            first_blank = first_blank or int(lines[blank][0] if blank.any() else 0)
            if first_blank and (lines[kept] > first_blank).any():
                raise InvalidError(
                    f'line {first_blank} may be an empty cell; give blank_lines="null" or "skip"'
                )
        if kept.any():
            records = pc.filter(pc.if_else(blank, "\n", records), kept)
            yield _cells(records, lines[kept], delimiter, width)


def _records(source: Input, dialect: Dialect, options: Options) -> Iterator[tuple[Strings, Array]]:
    """Chunks of whole records, with their line numbers. A record may span chunks of lines."""
    unfinished, start = pa.array([], pa.string()), dialect.first_line
    for first, chunk in read_lines(source, options.encoding):
        lines = pa.concat_arrays([unfinished, chunk[max(0, dialect.first_line - first) :]])
        records, starts = split_records(lines, dialect.delimiter, len(dialect.names))
        yield records, start + starts[:-1]
        unfinished, start = lines[starts[-1] :], start + starts[-1]
    if len(unfinished):
        raise InvalidError(f"line {start}: a quote is never closed")


def _are_comments(records: Strings, delimiter: str, width: int) -> Array:
    marked = matches(records, r"(?s)\s*#.*")
    if marked.any():
        too_short = pc.count_substring(records, delimiter).to_numpy() < width - 1
        marked = marked & (too_short | matches(records, COMMENT))
    return marked


def _cells(records: Strings, lines: Array, delimiter: str, width: int) -> Cells:
    if is_padded(records, delimiter, width):
        records = without_padding(records, delimiter)
    columns, misfits = split_cells(records, delimiter, width)
    if misfits:
        line, found = lines[min(misfits[0].number, len(lines)) - 1], misfits[0].actual_columns
        raise InvalidError(f"line {line}: expected {width} cells, found {found}; see delimiter=")
    if len(columns[0]) != len(lines):
        raise InvalidError(f"from line {lines[0]}: quotes or line ends do not pair up")
    return Cells(lines, columns)
