"""A file's first lines, as rows of Python's strings to look at."""

from collections import Counter
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InvalidError
from ..codec import Input, Options
from ..strings import MAX_LINE, Strings, matches, read_lines
from .tokenizer import COMMENT, split_cells, split_records, without_padding

MAX_COLUMNS = 1 << 21
_MOST_LINES, _LEAST_LINES, _ENOUGH_BYTES = 200, 3, 1 << 18


class Row(NamedTuple):
    line: int
    next_line: int  # a quoted cell may span lines
    cells: list[str]
    text: str


def first_lines(source: Input, options: Options) -> Strings:
    """Those after `skip_rows`: fewer if they are long, but some that are no comments."""
    lines, skipped = pa.array([], pa.string()), options.skip_rows or 0
    with closing(read_lines(source, options.encoding)) as chunks:
        for first, chunk in chunks:
            lines = pa.concat_arrays([lines, chunk[max(0, skipped + 1 - first) :][:_MOST_LINES]])
            rows = np.cumsum(~matches(lines, rf"{COMMENT}|\s*"))
            sizes = np.cumsum(pc.binary_length(lines).to_numpy())
            enough = (rows >= _LEAST_LINES) & (sizes >= _ENOUGH_BYTES)
            enough &= np.cumsum(pc.count_substring(lines, '"').to_numpy()) % 2 == 0
            if enough.any():
                return lines[: enough.argmax() + 1]
            if len(lines) >= _MOST_LINES or lines.nbytes > 2 * MAX_LINE:
                return lines[:_MOST_LINES]
    return lines


def rows_of(
    lines: Strings, delimiter: str, escape: str, comments: bool | None, first_line: int = 1
) -> list[Row]:
    """The rows that this delimiter gives, without blank lines and comments."""
    records, starts = split_records(lines, delimiter, escape, comments is not False)
    skipped = {None: rf"{COMMENT}|\s*", True: r"(?s)\s*(#.*)?", False: r"\s*"}[comments]
    kept, starts = ~matches(records, skipped), starts + first_line
    records = pc.filter(records, kept)
    cells, offsets = split_cells(without_padding(records, delimiter), delimiter)
    if np.diff(offsets).max(initial=0) > MAX_COLUMNS:
        raise InvalidError(f"a row has more cells than the limit of {MAX_COLUMNS:,}")
    flat = pc.utf8_trim_whitespace(cells.fill_null("")).to_pylist()
    split = (flat[start:stop] for start, stop in pairwise(offsets))
    bounds = starts[:-1][kept].tolist(), starts[1:][kept].tolist()
    rows = list(map(Row, *bounds, split, records.to_pylist()))
    width = usual_width(rows)
    return [r for r in rows if len(r.cells) == width or r.text[0] != "#" or comments is False]


def usual_width(rows: list[Row]) -> int:
    """In a tie the last row wins, since titles come first."""
    widths = Counter(len(row.cells) for row in reversed(rows) if row.text[0] != "#")
    return widths.most_common(1)[0][0] if widths else len(rows[0].cells) if rows else 0
