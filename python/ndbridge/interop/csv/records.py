"""Groups lines into records, each of which is the text of one row."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays.dtypes import Array
from ...errors import InvalidError
from ..codec import CHUNK_BYTES, Input, Options
from ..strings import MAX_LINE, Strings, join_runs, matches, may_contain, read_lines, read_text
from .patterns import COMMENTS, IN_QUOTES, separators


def split_records(lines: Strings, options: Options) -> tuple[Strings, Array]:
    """Joins the lines that quoted cells span. Also gives the records' offsets among the lines."""
    inner, ends = f'(?:{IN_QUOTES[options.escape]}|"")*', separators(options.delimiter)
    closing = f'"(?:[^"{ends}][^{ends}]*)?[{ends}]'
    opening = f'(?: *(?:"{inner}{closing}|(?:[^ "{ends}][^{ends}]*)?[{ends}]))* *"{inner}'
    # Only the last quote can leave a cell open, and it is quicker to look at that one first.
    last_may_open = rf'(?:^|[{ends} "\\])"[^"]*$'
    may_open = (
        may_contain(lines, b'"') and pc.any(pc.match_substring_regex(lines, last_may_open)).as_py()
    )
    if not may_open or not (opens := matches(lines, opening)).any():
        return lines, np.arange(len(lines) + 1)
    opens = opens & ~matches(lines, COMMENTS[options.comments])
    stays_open = matches(lines, f"{inner}(?:{closing}{opening})?")
    # Each line sets, keeps or flips whether a quote is open. Flips count from the last that set it.
    flips = np.cumsum(opens & ~stays_open)
    last = np.maximum.accumulate(np.where(opens == stays_open, np.arange(len(lines)), -1))
    is_open = (flips + np.where(last < 0, 0, opens[last] - flips[last])) % 2
    offsets = np.append(0, np.flatnonzero(is_open == 0) + 1)
    return join_runs(offsets, lines, ""), offsets


def read_records(
    source: Input, options: Options, scale: int = 1
) -> Iterator[tuple[Strings, Array]]:
    """Gives chunks of the records after `skip_rows`, with the line at which each starts."""
    lines, start = pa.array([], pa.string()), 1 + (options.skip_rows or 0)
    for first, chunk in read_lines(source, options.encoding, scale):
        rest = chunk[max(0, start - first) :]
        lines = pa.concat_arrays([lines, rest]) if len(lines) else rest
        records, offsets = split_records(lines, options)
        yield records, start + offsets[:-1]
        lines, start = lines[offsets[-1] :], start + offsets[-1]
        if lines.nbytes > MAX_LINE:
            raise InvalidError(f"line {start}: a quote is not closed within {MAX_LINE:,} bytes")
    if len(lines):
        raise InvalidError(f"line {start}: a quote is never closed")


def find_escape(source: Input, options: Options, from_spark: bool) -> str:
    """Finds whether a quote or a backslash escapes quotes, by which makes all of them pair up."""
    with source.open() as stream:
        has_backslash = any(b"\\" in block for block in iter(lambda: stream.read(CHUNK_BYTES), b""))
    sign = "\\" if from_spark else '\\"'
    if not has_backslash or not any(sign in text for text in read_text(source, options.encoding)):
        return '"'
    ends = separators(options.delimiter) + "\r\n"
    for escape in '\\"' if from_spark else '"\\':
        record = f'(?:(?:"(?:{IN_QUOTES[escape]})*" *|[^"{ends}][^{ends}]*)?[{ends}])*'
        with suppress(InvalidError):
            chunks = read_records(source, replace(options, escape=escape))
            if all(matches(records, record).all() for records, _ in chunks):
                return escape
    raise InvalidError(
        """a backslash before a quote may be an escape, or text; give escape="\\\\" or escape='"'"""
    )


def double_quotes(records: Strings, escape: str | None) -> Strings:
    """Rewrites backslash escapes as doubled quotes. Arrow would drop every other backslash too."""
    if escape != "\\" or not may_contain(records, b"\\"):
        return records
    for kept in (f'"(?:{IN_QUOTES[escape]})*"', r'\\[\\"]'):  # doubles each backslash that is text
        records = pc.replace_substring_regex(records, rf"({kept})|(\\)", r"\1\2\2")
    return pc.replace_substring_regex(records, r'\\(\\)|\\(")', r"\1\2\2")
