"""Splits lines into records, and records into cells. Arrow's CSV parser decides both."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...arrays.dtypes import Array
from ...arrays.runs import offsets_of
from ..strings import Strings, flags, join_all, join_runs, matches
from .escapes import in_pattern, with_doubled_quotes

COMMENT = r"\s*#(?:[\s#].*)?\s*"  # `#ff0000,1` is a row, unless it has too few cells
QUOTED = '"(?:[^"]|"")*"'


def split_cells(records: Strings, delimiter: str) -> tuple[Strings, Array]:
    """All cells, and where each record's start among them. An empty one with no quotes is null.

    Arrow is slow with many columns and takes only one width. So it parses a copy in which each cell
    is a row, with a second cell that says whether the record ends there.
    """
    if not len(records):
        return records, np.zeros(1, np.int64)
    rows = pc.replace_substring(pc.ascii_rtrim(records, "\r\n"), delimiter, f"{delimiter}\n")
    data = join_all(pa.concat_arrays([rows, pa.array([""])]), _end(delimiter)).as_buffer()
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            column_names=["cell", "end"], use_threads=False, block_size=len(data) + 1
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda _: "skip",  # a quote that is still open at the end
        ),
        pyarrow.csv.ConvertOptions(
            column_types={"cell": pa.string(), "end": pa.string()},
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    cells, ends = (column.combine_chunks() for column in table.columns)
    offsets = np.append(0, np.flatnonzero(flags(ends.is_valid())) + 1)
    if flags(pc.match_substring(records, '"')).any():
        cells = pc.replace_substring(cells, f"{delimiter}\n", delimiter)
    return cells[: offsets[-1]], offsets


def _end(delimiter: str) -> str:
    return f"{delimiter}{'$' if delimiter == '.' else '.'}\n"


def split_records(
    lines: Strings, delimiter: str, escape: str, comments: bool
) -> tuple[Strings, Array]:
    """Joins the lines that a quoted cell spans. In the result, a quote within quotes is doubled.

    Also gives the line at which each record starts, and then the one after the last whole record.
    """
    quotes = pc.count_substring(lines, '"').to_numpy()
    cell = f'(?:{QUOTED}|[^"{in_pattern(delimiter)}]*)'
    whole = rf"{cell}(?:{in_pattern(delimiter)}{cell})*[\r\n]*"
    if not quotes.any() or (escape == '"' and matches(lines, whole).all()):
        return lines, np.arange(len(lines) + 1)
    copy = pc.replace_substring_regex(lines, r'\\[\\"]', "x") if escape == "\\" else lines
    if comments:  # one keeps a single quote of an odd count, which can close a cell but open none
        copy = pc.if_else(matches(lines, COMMENT), pc.if_else(quotes % 2 > 0, '#"', "#"), copy)
    padding = "[ \t]+" if delimiter == " " else f"{in_pattern(delimiter)} +"
    copy = pc.replace_substring_regex(
        pc.ascii_ltrim(copy, " "), padding, delimiter.replace("\\", "\\\\")
    )
    cells, offsets = split_cells(copy, delimiter)
    inner_ends = pc.count_substring(cells, _end(delimiter)).fill_null(0).to_numpy()
    starts = offsets_of(inner_ends)[offsets] + np.arange(len(offsets))
    records = join_runs(starts, lines, "")
    return with_doubled_quotes(records) if escape == "\\" else records, starts


def without_padding(records: Strings, delimiter: str) -> Strings:
    """Takes out the blanks after each delimiter, which Arrow would count as part of a cell."""
    if delimiter != " ":
        padded = f"({in_pattern(delimiter)}|^) *({QUOTED})?"
        return pc.replace_substring_regex(records, padded, r"\1\2")
    records = pc.ascii_trim_whitespace(records)
    records = pc.replace_substring_regex(records, f"({QUOTED}|[^ \t]+)(?:[ \t]+|$)", r"\1 ")
    return pc.binary_join_element_wise(pc.ascii_rtrim(records, " "), "", "\n")


def is_padded(records: Strings, delimiter: str, width: int) -> bool:
    """Whether all records look like `a, b`, or any like `a, "b"`, as people type them."""
    spaced = pc.count_substring(records, f"{delimiter} ").to_numpy()
    everywhere = spaced.any() and (spaced >= width - 1).all()
    before_a_quote = flags(pc.match_substring(records, f'{delimiter} "')).any()
    return bool(delimiter == " " or everywhere or before_a_quote)
