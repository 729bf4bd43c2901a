"""Splits a file into columns of text, by its dialect."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...arrays.dtypes import Array
from ...errors import InvalidError
from ..codec import Input, Options
from ..strings import Strings, flags, join_runs, matches, read_lines
from .dialect import COMMENT, Dialect


@dataclass(frozen=True)
class Cells:
    lines: Array  # where each row starts
    columns: list[Strings]


def read_cells(source: Input, dialect: Dialect, options: Options) -> Iterator[Cells]:
    held, start, blank_line = pa.array([], pa.string()), dialect.first_line, 0
    for first, chunk in read_lines(source, options.encoding):
        lines = pa.concat_arrays([held, chunk[max(0, start + len(held) - first) :]])
        inside = _inside_quotes(lines, dialect.delimiter)
        whole = int(np.flatnonzero(~inside)[-1])  # the lines before this one close all their quotes
        lines, held, starts = lines[:whole], lines[whole:], ~inside[:whole]
        blank = starts & matches(
            lines, r"[ \r\n]*" if dialect.delimiter == "\t" and len(dialect.names) > 1 else r"\s*"
        )
        kept = ~blank & ~(starts & _comments(lines, dialect))
        numbers, start = start + np.arange(whole), start + whole
        if len(dialect.names) == 1 and options.blank_lines == "null":
            lines, kept = pc.if_else(blank, "\n", lines), kept | blank
        elif len(dialect.names) == 1 and not options.blank_lines:
            blank_line = blank_line or int(numbers[blank][0] if blank.any() else 0)
            if blank_line and (numbers[kept] > blank_line).any():
                raise InvalidError(
                    f'line {blank_line} may be an empty cell; give blank_lines="null" or "skip"'
                )
        if kept.any():
            yield _parse(pc.filter(lines, kept), numbers[kept & starts], dialect)
    if len(held):
        raise InvalidError(f"line {start}: a quote is never closed")


def _inside_quotes(lines: Strings, delimiter: str) -> Array:
    """Whether each line, and the end, starts inside a quoted cell."""
    inside = np.zeros(len(lines) + 1, bool)
    odd = np.flatnonzero(pc.count_substring(lines, '"').to_numpy() % 2)
    # An inch mark in a plain cell, or a quote in a comment, opens nothing.
    candidates = lines.take(odd)
    opens = flags(
        pc.match_substring_regex(candidates, f'(^|\\x{ord(delimiter):02x}) *"')
    ) & ~matches(candidates, COMMENT)
    opened = None
    for line, can_open in zip(odd.tolist(), opens.tolist(), strict=True):
        if opened is not None:
            inside[opened + 1 : line + 1], opened = True, None
        elif can_open:
            opened = line
    if opened is not None:
        inside[opened + 1 :] = True
    return inside


def _comments(lines: Strings, dialect: Dialect) -> Array:
    marked = flags(pc.starts_with(pc.ascii_ltrim_whitespace(lines), "#"))
    if marked.any():
        too_short = pc.count_substring(lines, dialect.delimiter).to_numpy() < len(dialect.names) - 1
        marked = marked & (too_short | matches(lines, COMMENT))
    return marked


def _parse(lines: Strings, numbers: Array, dialect: Dialect) -> Cells:
    delimiter = dialect.delimiter
    if delimiter == " ":
        delimiter, lines = "\x1f", pc.ascii_trim(pc.ascii_rtrim_whitespace(lines), " \t")
        lines = pc.replace_substring_regex(lines, r'("(?:[^"]|"")*"|[^ \t]+)[ \t]+', "\\1\x1f")
        lines = pc.binary_join_element_wise(lines, "", "\n")
    elif _has_spaces_after_delimiters(lines, dialect):
        cell = f'("(?:[^"]|"")*")|(\\x{ord(delimiter):02x}) +'
        lines = pc.replace_substring_regex(lines, cell, r"\1\2")
    data = join_runs(np.array([0, len(lines)]), lines, "")[0].as_buffer()
    names, wrong = list(map(str, range(len(dialect.names)))), list[Any]()

    def remember(row: Any) -> str:
        wrong.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=remember,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if not wrong:
            raise InvalidError(f"from line {numbers[0]}: {error}") from None
        line, found = numbers[min(wrong[0].number, len(numbers)) - 1], wrong[0].actual_columns
        raise InvalidError(
            f"line {line}: expected {len(names)} cells, found {found}; see delimiter="
        ) from None
    if table.num_rows != len(numbers):
        raise InvalidError(f"from line {numbers[0]}: quotes or line ends do not pair up")
    return Cells(numbers, [column.combine_chunks() for column in table.columns])


def _has_spaces_after_delimiters(lines: Strings, dialect: Dialect) -> bool:
    """`a, b` on every line, or `a, "b"` on any, as people type it."""
    spaced = pc.count_substring(lines, f"{dialect.delimiter} ").to_numpy()
    everywhere = spaced.any() and (spaced >= len(dialect.names) - 1).all()
    return bool(everywhere or flags(pc.match_substring(lines, f'{dialect.delimiter} "')).any())
