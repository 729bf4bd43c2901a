"""Drops comments and blank rows, and has Arrow split the other records into cells."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ...arrays.dtypes import Array
from ...errors import InvalidError
from ...runtime.threads import ahead
from ..codec import CHUNK_BYTES, Input
from ..strings import Strings, first_bytes, flags, join_all, matches, may_contain
from .dialect import Dialect
from .patterns import COMMENTS, QUOTED, separators
from .records import double_quotes, read_records

_WIDE = 1000  # columns. Arrow takes kilobytes for each, so wider files are split as one column.


class Cells(NamedTuple):
    """A chunk of rows as text. An empty cell with no quotes is null."""

    lines: Array  # the line at which each row starts
    strings: Any  # a chunked array with one column after another

    def stacked(self, columns: Array) -> Strings:
        """Puts some columns end to end, so that one call can work on them all."""
        runs, rows = np.split(columns, np.flatnonzero(np.diff(columns) != 1) + 1), len(self.lines)
        parts = [c for run in runs for c in self.strings[run[0] * rows :][: len(run) * rows].chunks]
        return pa.chunked_array(parts, pa.string()).combine_chunks()


def read_cells(source: Input, dialect: Dialect, names: list[str], warns: bool) -> Iterator[Cells]:
    """Gives chunks of the named columns. One that the file lacks is all null."""
    places = {name: place for place, name in enumerate(dialect.names)}
    columns = np.array([places.get(name, -1) for name in names], np.int64)
    chunks = _data_records(source, dialect, warns)
    jobs = (partial(_split_cells, *chunk, dialect, columns) for chunk in chunks)
    yield from ahead(jobs, 2) if source.size > CHUNK_BYTES else (job() for job in jobs)


def _split_cells(records: Strings, lines: Array, dialect: Dialect, columns: Array) -> Cells:
    mark, width, rows = dialect.options.delimiter or ",", len(dialect.names), len(lines)
    if width <= _WIDE and (found := _parse(records, mark, width)) and len(found[0]) == rows:
        found.append(pa.nulls(rows, pa.string()))
        return Cells(lines, pa.chunked_array([found[c] for c in columns], pa.string()))
    # Each cell becomes a row, with a second cell that is filled where the record ends. This also
    # finds the record that has the wrong number of cells.
    text = pc.replace_substring(pc.ascii_rtrim(records, "\r\n"), mark, f"{mark}\n")
    found = _parse(pc.binary_join_element_wise(text, '""\n', mark), mark, 2)
    if not found or len(ends := np.flatnonzero(flags(found[1].is_valid()))) != rows:
        raise InvalidError(f"from line {lines[0]}: quotes or line ends do not pair up")
    for row in np.flatnonzero((widths := np.diff(ends, prepend=-1)) != width)[:1]:
        advice = "see delimiter=" + " and escape=" * ('\\"' in records[row].as_py())
        raise InvalidError(
            f"line {lines[row]}: expected {width} cells, found {widths[row]}; {advice}"
        )
    cells = found[0]
    if may_contain(cells, b"\n"):
        cells = pc.replace_substring(cells, f"{mark}\n", mark)
    places = (columns[:, None] + np.arange(rows) * width).ravel()
    return Cells(
        lines, pa.chunked_array([cells.take(pa.array(places, mask=(columns < 0).repeat(rows)))])
    )


def _parse(records: Strings, delimiter: str, width: int) -> list[Strings] | None:
    """Has Arrow split records into columns of text. Gives None if one has another width."""
    # Arrow would drop a U+FEFF at the very start, so a line that it skips comes first.
    data, names = b"\n" + join_all(records, "").as_buffer(), list(map(str, range(width)))
    read = csv.ReadOptions(use_threads=False, block_size=len(data), skip_rows=1, column_names=names)
    parse = csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False)
    convert = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
        check_utf8=False,
    )
    with suppress(pa.ArrowInvalid):
        table = csv.read_csv(pa.BufferReader(data), read, parse, convert)
        return [column.chunk(0) for column in table.combine_chunks().columns]
    return None


def _data_records(source: Input, dialect: Dialect, warns: bool) -> Iterator[tuple[Strings, Array]]:
    """Gives the records that are rows. Empty ones wait until a later row shows that they count."""
    options, width = dialect.options, len(dialect.names)
    ends, waiting = separators(options.delimiter), list[tuple[Strings, Array]]()
    # Between tabs there are empty cells, so a line of tabs is not blank.
    blank = r"[ \r\n]*" if options.delimiter == "\t" and width > 1 else r"\s*"
    odd_starts = list(f"# \t\f\r\n{options.delimiter}".encode())  # of comments and empty rows
    named = sum(name[-1] != "]" for name in dialect.names) if options.header else 0
    for records, lines in read_records(source, options, scale=min(1 + named // _WIDE, 4)):
        records, empty = double_quotes(records, options.escape), np.zeros(len(lines), bool)
        odd = pc.filter(records, np.isin(first_bytes(records), odd_starts) if len(lines) else empty)
        if matches(odd, rf"[\s{ends}]*(?:#(?s:.*))?").any():
            is_blank, empty = matches(records, blank), matches(records, rf"[\s{ends}]*")
            skipped = is_blank & (width > 1) | _find_comments(records, lines, dialect)
            if options.blank_lines == "skip":
                skipped |= is_blank if options.exact else empty
            records = pc.if_else(is_blank, pc.ascii_ltrim(records, " \t"), records)
            records, lines, empty = pc.filter(records, ~skipped), lines[~skipped], empty[~skipped]
        if dialect.is_padded:
            records = _strip_padding(records, ends, options.delimiter == " ")
        end = len(lines) if options.blank_lines else np.flatnonzero(~empty).max(initial=-1) + 1
        if end:
            gaps = waiting[0][1] if waiting else lines[:end][empty[:end]]
            if width == 1 and len(gaps) and not options.blank_lines:
                raise InvalidError(
                    f'line {gaps[0]} may be an empty cell; give blank_lines="null" or "skip"'
                )
            yield from [*waiting, (records[:end], lines[:end])]
            waiting.clear()
        waiting += [(records[end:], lines[end:])] if end < len(lines) else []
    if waiting and warns and width > 1:
        message = f"the rows from line {waiting[0][1][0]} on are empty, and are left out"
        warnings.warn(f'{message}; blank_lines="null" keeps them', stacklevel=2)


def _find_comments(records: Strings, lines: Array, dialect: Dialect) -> Array:
    """Marks the comments, and refuses one that could as well be a row."""
    marked = matches(records, COMMENTS[dialect.options.comments])
    if dialect.options.comments is not None:
        return marked
    ends = separators(dialect.options.delimiter)
    gap = f"[{ends}]{'+' * (dialect.options.delimiter == ' ')}"
    spare = pc.count_substring_regex(records, gap).to_numpy() + 1 - len(dialect.names)
    unclear = marked & ((spare == 0) | ((spare > 0) & matches(records, '(?s).*".*')))
    if unclear.any() and not dialect.starts_with_numbers:
        raise InvalidError(
            f"line {lines[unclear][0]} starts with # and may be a comment or a row; "
            "give comments=True or False"
        )
    return np.asarray(marked | (matches(records, COMMENTS[True]) & (spare < 0)))


def _strip_padding(records: Strings, ends: str, is_spaced: bool) -> Strings:
    """Removes the blanks after each delimiter, which Arrow would count as part of a cell."""
    if not is_spaced:
        return pc.replace_substring_regex(records, f"([{ends}]|^) *({QUOTED})?", r"\1\2")
    records = pc.ascii_trim_whitespace(records)
    if may_contain(records, b"  ", b"\t"):
        records = pc.replace_substring_regex(records, f"({QUOTED}|[^ \t]+)(?:[ \t]+|$)", r"\1 ")
    return pc.binary_join_element_wise(pc.ascii_rtrim(records, " "), "", "\n")
