"""Text files as Arrow arrays of lines, and numbers to and from text."""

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
from .inputs import open_text

Strings = Any  # an Arrow array of strings
MAX_LINE = 64 << 20


def read_text(source: Input, encoding: str | None, scale: int = 1) -> Generator[str, None, None]:
    """Gives blocks of whole lines: a small one first, and then `scale` chunks at a time."""
    with open_text(source, encoding) as stream:
        size = CHUNK_BYTES // 16
        while text := stream.read(size) + stream.readline(MAX_LINE + 1):
            yield text
            size = CHUNK_BYTES * scale


def read_lines(
    source: Input, encoding: str | None, scale: int = 1
) -> Generator[tuple[int, Strings], None, None]:
    """Gives chunks of lines with their endings, and the number of each chunk's first line."""
    number = 1
    for text in read_text(source, encoding, scale):
        if number == 1 and not encoding and ("\0" in text[:2] or "\n\0" in text):
            raise InvalidError('it is not text in utf-8; give encoding=, such as "utf-16-le"')
        text = text.removesuffix("\x1a")  # DOS ends a file with it
        data = np.frombuffer((text + "\n" * (text[-1:] not in ("\n", "\r"))).encode(), np.uint8)
        ends = data == ord("\n")
        if "\r" in text:
            ends |= (data == ord("\r")) & ~np.append(ends[1:], False)
        offsets = np.append(0, np.flatnonzero(ends) + 1).astype(np.int32)
        if len(data) - offsets[-2] > MAX_LINE:
            number += len(offsets) - 2
            raise InvalidError(f"line {number} is longer than the limit of {MAX_LINE:,} bytes")
        buffers = pa.py_buffer(offsets), pa.py_buffer(data)
        yield number, pa.StringArray.from_buffers(len(offsets) - 1, *buffers)
        number += len(offsets) - 1


def first_bytes(strings: Strings) -> Array:
    """Gives the first byte of each string. None of them may be empty."""
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int32, len(strings), 4 * strings.offset)
    return np.frombuffer(data, np.uint8)[starts]


def may_contain(strings: Strings, *pieces: bytes) -> bool:
    """Searches all the strings' bytes at once. It may say yes wrongly, but never no."""
    data = bytes(strings.buffers()[2] or b"")
    return any(piece in data for piece in pieces)


def flags(booleans: Any) -> Array:
    """Converts Arrow's booleans to numpy's, with False for null."""
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))


def matches(strings: Strings, pattern: str) -> Array:
    return flags(pc.match_substring_regex(strings, f"^(?:{pattern})$"))


def parse_numbers(strings: Strings, dtype: Any, line_of: Callable[[int], int], what: str) -> Any:
    """Casts strings to an Arrow type. An error names the line of the first that does not fit."""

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
    """Formats numbers as the shortest text that reads back the same. Floats keep their point."""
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
    """Joins all the strings into one Arrow scalar."""
    return join_runs(np.array([0, len(strings)]), strings, separator)[0]


def write_lines(stream: BinaryIO, lines: Strings) -> None:
    if len(lines):
        stream.write(join_all(lines, "\n").as_buffer())
        stream.write(b"\n")
