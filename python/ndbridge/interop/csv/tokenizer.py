"""Splits lines into records, and records into cells. Arrow's CSV parser decides both."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...arrays.dtypes import Array
from ..strings import Strings, flags, join_all, join_runs, matches

COMMENT = r"\s*#(?:[\s#].*)?\s*"  # `#ff0000,1` is a row, unless it has too few cells
_QUOTED = '"(?:[^"]|"")*"'


def split_cells(records: Strings, delimiter: str, width: int) -> tuple[list[Strings], list[Any]]:
    """The columns of the records with `width` cells, and Arrow's `InvalidRow` for each other."""
    data, names, misfits = join_all(records, "").as_buffer(), list(map(str, range(width))), []

    def set_aside(row: Any) -> str:
        misfits.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return [column.combine_chunks() for column in table.columns], misfits


def split_rows(records: Strings, delimiter: str) -> list[list[str]]:
    """The cells of a few records of any widths. Arrow takes one width at a time."""
    (single_cells,), misfits = split_cells(records, delimiter, 1)
    widths = [1] * (len(single_cells) + len(misfits))
    for misfit in misfits:
        widths[misfit.number - 1] = misfit.actual_columns
    rows = {}
    for width in set(widths):
        columns, _ = split_cells(records, delimiter, width)
        rows[width] = zip(*(column.to_pylist() for column in columns), strict=True)
    return [[(cell or "").strip() for cell in next(rows[width])] for width in widths]


def split_records(lines: Strings, delimiter: str, width: int) -> tuple[Strings, Array]:
    """Joins the lines that a quoted cell spans. Most records are expected to have `width` cells.

    Also gives the line at which each record starts, and then the one after the last whole record.
    """
    quotes = pc.count_substring(lines, '"').to_numpy()
    if not quotes.any():
        return lines, np.arange(len(lines) + 1)
    # Arrow tells no line numbers, so it parses a copy with the number in front of each line: the
    # numbers that come out as a first cell start a record. In that copy, a comment keeps just one
    # quote if it has an odd count, which cannot open a cell but still closes one that is open.
    copy = pc.if_else(matches(lines, COMMENT), pc.if_else(quotes % 2 > 0, '#"\n', "#\n"), lines)
    copy = pa.concat_arrays([copy, pa.array(["\n"])])
    numbers = pa.array(np.arange(len(copy))).cast(pa.string())
    copy = pc.binary_join_element_wise(numbers, copy, delimiter)
    padding = "[ \t]+" if delimiter == " " else f"{_escaped(delimiter)} +"
    copy = pc.replace_substring_regex(copy, padding, delimiter.replace("\\", "\\\\"))
    columns, misfits = split_cells(copy, delimiter, width + 1)
    others = np.array([misfit.text.partition(delimiter)[0] for misfit in misfits], np.int64)
    starts = np.sort(np.append(columns[0].cast(pa.int64()).to_numpy(), others))
    return join_runs(starts, lines, ""), starts


def without_padding(records: Strings, delimiter: str) -> Strings:
    """Takes out the blanks after each delimiter, which Arrow would count as part of a cell."""
    if delimiter != " ":
        padded = f"({_escaped(delimiter)}|^) *({_QUOTED})?"
        return pc.replace_substring_regex(records, padded, r"\1\2")
    records = pc.ascii_trim_whitespace(records)
    records = pc.replace_substring_regex(records, f"({_QUOTED}|[^ \t]+)(?:[ \t]+|$)", r"\1 ")
    return pc.binary_join_element_wise(pc.ascii_rtrim(records, " "), "", "\n")


def is_padded(records: Strings, delimiter: str, width: int) -> bool:
    """Whether all records look like `a, b`, or any like `a, "b"`, as people type them."""
    spaced = pc.count_substring(records, f"{delimiter} ").to_numpy()
    everywhere = spaced.any() and (spaced >= width - 1).all()
    before_a_quote = flags(pc.match_substring(records, f'{delimiter} "')).any()
    return bool(delimiter == " " or everywhere or before_a_quote)


def _escaped(delimiter: str) -> str:
    return f"\\x{ord(delimiter):02x}"
