"""Text files as Arrow arrays of lines, and numbers to and from text."""

import io
import json
from bisect import bisect_left
from collections.abc import Callable, Generator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays.cast import cast_values
from ..arrays.dtypes import Array
from ..errors import InvalidError
from .codec import CHUNK_BYTES, Input

Strings = Any  # an Arrow array of strings
MAX_LINE = 64 << 20


def read_lines(source: Input, encoding: str | None) -> Generator[tuple[int, Strings], None, None]:
    """Chunks of lines, each with the number of its first. A line keeps its ending."""
    with source.open() as head:  # the standard library knows the marks of UTF-8, -16 and -32
        codec = encoding or json.detect_encoding(head.read(4))
    number, text = 1, ""
    with io.TextIOWrapper(source.open(), codec, "surrogateescape", newline="") as stream:
        try:
            while text := stream.read(CHUNK_BYTES) + stream.readline(MAX_LINE + 1):
                if len(text) > MAX_LINE and len(text) - _last_line(text) > MAX_LINE:
                    number += text.count("\n", 0, -1)
                    raise InvalidError(
                        f"line {number} is longer than the limit of {MAX_LINE:,} characters"
                    )
                if not encoding and "\n\0" in text:  # the wrong codec, though it raised nothing
                    raise UnicodeError
                lines = _split(text.removeprefix("\ufeff") if number == 1 else text)
                yield number, lines
                number += len(lines)
        except UnicodeError as error:
            if isinstance(error, UnicodeEncodeError):  # `_split` met an escaped byte
                number += text.count("\n", 0, error.start)
            raise InvalidError(
                f'line {number} is not {codec}; give encoding=, such as "cp1252" or "utf-16-le"'
            ) from None


def _last_line(text: str) -> int:
    return 1 + max(text.rfind(end, 0, -2) for end in "\r\n")


def _split(text: str) -> Strings:
    text = text.removesuffix("\x1a")  # DOS ends a file with it
    data = np.frombuffer((text if text.endswith(("\n", "\r")) else text + "\n").encode(), np.uint8)
    ends = data == ord("\n")
    ends |= (data == ord("\r")) & ~np.append(ends[1:], False)
    offsets = np.append(0, np.flatnonzero(ends) + 1).astype(np.int32)
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def flags(booleans: Any) -> Array:
    """Arrow's booleans as numpy's, with False for null."""
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))


def matches(strings: Strings, pattern: str) -> Array:
    return flags(pc.match_substring_regex(strings, f"^(?:{pattern})$"))


def parse_numbers(strings: Strings, dtype: Any, line_of: Callable[[int], int], what: str) -> Any:
    """An Arrow array of that type, or an error that names the first line that has no such value."""

    def fails(count: int) -> bool:
        try:
            strings[:count].cast(dtype)
        except pa.ArrowInvalid:
            return True
        return False

    strings = pc.ascii_ltrim(strings, "+")
    try:
        numbers = strings.cast(dtype)
    except pa.ArrowInvalid:
        wrong = bisect_left(range(1, len(strings) + 1), True, key=fails)
    else:
        if not pa.types.is_floating(dtype):
            return numbers
        infinite = np.flatnonzero(flags(pc.is_inf(numbers)))
        overflown = infinite[~matches(strings.take(infinite), "(?i)-?inf.*")]
        if not len(overflown):
            return numbers
        wrong = int(overflown[0])
    raise InvalidError(
        f"line {line_of(wrong)}: expected {what}, found {strings[wrong].as_py()!r:.60}"
    )


def format_numbers(values: Array, dtype: str) -> Strings:
    """The shortest text that gives the same value back. A whole float keeps its point."""
    if dtype in ("float16", "bfloat16"):
        values = cast_values(values, dtype, "float32")
    strings = pa.array(values).cast(pa.string())
    with np.errstate(invalid="ignore"):
        whole = values == np.trunc(values) if values.dtype.kind == "f" else np.zeros(0, bool)
    if whole.any():
        pointed = pc.replace_substring_regex(pc.filter(strings, whole), r"^(-?\d+)$", r"\1.0")
        strings = pc.replace_with_mask(strings, whole, pointed)
    return strings


def join_runs(offsets: Array, strings: Strings, separator: str) -> Strings:
    return pc.binary_join(pa.ListArray.from_arrays(offsets.astype(np.int32), strings), separator)


def join_all(strings: Strings, separator: str) -> Any:
    """One Arrow scalar."""
    return join_runs(np.array([0, len(strings)]), strings, separator)[0]


def write_lines(stream: BinaryIO, lines: Strings) -> None:
    if len(lines):
        stream.write(join_all(lines, "\n").as_buffer())
        stream.write(b"\n")
