"""Within quotes, most programs double a quote, and Spark puts a backslash before it."""

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InvalidError
from ..codec import Input, Options
from ..strings import Strings, flags, join_all, matches, read_lines

_WITHIN_QUOTES = {'"': '(?:[^"]|"")*', "\\": r'(?s:[^"\\]|\\.)*'}


def in_pattern(character: str) -> str:
    return f"\\x{ord(character):02x}"


def find_escape(source: Input, delimiter: str, from_spark: bool, options: Options) -> str:
    """The one under which all the quotes of the file pair up."""
    sign = "\\" if from_spark else '\\"'
    chunks = read_lines(source, options.encoding)
    if not any(flags(pc.match_substring(lines, sign)).any() for _, lines in chunks):
        return '"'
    for escape in '\\"' if from_spark else '"\\':
        if _pairs_up(source, delimiter, escape, options):
            return escape
    raise InvalidError(
        "a backslash before a quote may be an escape, or part of the text; "
        """give escape="\\\\" or escape='"'"""
    )


def _pairs_up(source: Input, delimiter: str, escape: str, options: Options) -> bool:
    ends = (" \t" if delimiter == " " else in_pattern(delimiter)) + "\r\n"
    within = _WITHIN_QUOTES[escape]
    cells = f'(?:(?:"{within}" *|[^"{ends}][^{ends}]*)?[{ends}])*'
    is_open = False
    for first, lines in read_lines(source, options.encoding):
        lines = lines[max(0, 1 + (options.skip_rows or 0) - first) :]
        text = pa.repeat(join_all(pa.concat_arrays([pa.array(['"' * is_open]), lines]), ""), 1)
        is_open = not matches(text, cells)[0]
        if is_open and not matches(text, f'{cells}"{within}')[0]:
            return False
    return not is_open


def with_doubled_quotes(records: Strings) -> Strings:
    """A backslash outside quotes, or before any other character, is text."""
    quoted = '"' + _WITHIN_QUOTES["\\"] + '"'
    for kept in (quoted, r'\\[\\"]'):  # each backslash that is text gets an escape of its own
        records = pc.replace_substring_regex(records, rf"({kept})|(\\)", r"\1\2\2")
    return pc.replace_substring_regex(records, r'\\(\\)|\\(")', r"\1\2\2")
