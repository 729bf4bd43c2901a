"""Text files as Arrow arrays of lines, and numbers to and from text."""

import codecs
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays.cast import cast_values
from ..arrays.dtypes import Array
from ..errors import InvalidError
from .codec import CHUNK_BYTES, Input

Strings = Any  # an Arrow array of strings

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_lines(source: Input, encoding: str | None) -> Iterator[tuple[int, Strings]]:
    """Chunks of lines, each with the number of its first. A line keeps its ending."""
    with source.open() as stream:
        data, number, rest = stream.read(CHUNK_BYTES), 1, ""
        encoding = encoding or _guess_encoding(data)
        try:
            decoder = codecs.getincrementaldecoder(encoding)()
        except LookupError:
            raise InvalidError(f"{encoding!r} is no known encoding") from None
        while data or rest:
            following = stream.read(CHUNK_BYTES)
            try:
                text = rest + decoder.decode(data, final=not following)
            except UnicodeError as error:
                line = number + data[: getattr(error, "start", 0)].count(b"\n")
                raise InvalidError(
                    f'line {line} is not {encoding}; give encoding=, such as "cp1252"'
                ) from None
            ending = "\n" if "\n" in text else "\r"
            end = text.rfind(ending, 0, -1) + 1 if following else len(text)
            text, rest, data = text[:end], text[end:], following
            if text := text.removeprefix("\ufeff") if number == 1 else text:
                lines = _split(text if following else text.removesuffix("\x1a"), ending)
                yield number, lines
                number += len(lines)


def _guess_encoding(head: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if head[start:200:2].count(0) > len(head[:200]) // 4:
            return encoding
    return "utf-8"


def _split(text: str, ending: str) -> Strings:
    data = np.frombuffer((text if text.endswith(ending) else text + ending).encode(), np.uint8)
    offsets = np.append(0, np.flatnonzero(data == ord(ending)) + 1).astype(np.int32)
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def flags(booleans: Any) -> Array:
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
        infinite = (
            np.flatnonzero(flags(pc.is_inf(numbers)))
            if pa.types.is_floating(dtype)
            else np.zeros(0, int)
        )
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


def write_lines(stream: BinaryIO, lines: Strings) -> None:
    if len(lines):
        stream.write(join_runs(np.array([0, len(lines)]), lines, "\n")[0].as_buffer())
        stream.write(b"\n")
