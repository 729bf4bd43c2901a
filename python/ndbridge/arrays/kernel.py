"""Calls the loops in kernel.c. ctypes lets go of the GIL meanwhile. twin.py has the same names."""

import ctypes
import os
import platform
import sys
from collections.abc import Sequence
from ctypes import c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DamagedError
from ..runtime import zstd
from .chunks import CHUNK, check
from .dtypes import Array
from .packed import BITS, Allocate, Packed, on_the_heap, only_value
from .selection import Selection

_INTERFACE = 2
# The arguments of each function: a pointer, an unsigned number or a signed one.
_ARGUMENTS = {
    "nb_measure": "pupu",
    "nb_frames": "pupupup",
    "nb_words": "pupupupu",
    "nb_shuffle": "uup",
    "nb_find": "pupup",
    "nb_under": "pupuppp",
    "nb_gather": "ppppupu",
    "nb_rise": "ppus",
    "nb_number": "pupupup",
    "nb_pack": "puuupu",
    "nb_spread": "pupuupu",
}
_TYPES = {"p": c_void_p, "u": c_uint64, "s": c_int64}
MOST_DISTINCT = 1 << 16
LIBRARY = Path(__file__).parent / "kernels" / f"{sys.platform}-{platform.machine()}.so"


def load(path: Path) -> Any:
    """Loads the compiled kernel. Raises unless it is for this machine and this release."""
    library = ctypes.CDLL(str(path))
    if library.nb_interface() != _INTERFACE:
        raise OSError(f"{path} is of another release")
    for name, arguments in _ARGUMENTS.items():
        getattr(library, name).argtypes = [_TYPES[letter] for letter in arguments]
    return library


def _library_or_reason() -> tuple[Any, str]:
    if os.environ.get("NDBRIDGE_NO_KERNEL", "") not in ("", "0"):
        return None, "NDBRIDGE_NO_KERNEL is set"
    try:
        return load(LIBRARY), ""
    except (OSError, AttributeError) as error:  # the latter if it lacks a function
        return None, str(error) if os.path.exists(LIBRARY) else f"there is none for {LIBRARY.stem}"


library, obstacle = _library_or_reason()


def measure(file: Array, chunks: Array) -> None:
    """Sets the `width` of each chunk to the fewest bytes that hold its words."""
    check(library.nb_measure(*_chunk_arguments(file, chunks)))


def decode(file: Array, chunks: Array, out: Array) -> None:
    """Puts the wanted words of each chunk in their place in `out`."""
    where, totals = _chunk_arguments(file, chunks), (c_uint64 * 2)()
    frames = np.empty(int((chunks["stop"] - chunks["start"]).clip(0, 1 << 20).sum()), np.uint8)
    check(library.nb_frames(*where, address(frames), len(frames), totals))
    inflated = np.empty(totals[1], np.uint8)
    if len(inflated):
        zstd.inflate_into(frames[: totals[0]], inflated)
    check(library.nb_words(*where, address(inflated), len(inflated), address(out), out.nbytes))


def _chunk_arguments(file: Array, chunks: Array) -> tuple[Any, ...]:
    _check_in_bounds(chunks.dtype == CHUNK)
    return address(file), file.nbytes, address(chunks), len(chunks)


def shuffle(key: int, count: int) -> Array | None:
    """Computes the order `perm` of FORMAT.md, or None for more numbers than a default window."""
    out = np.empty(count, np.int64)
    return out if library.nb_shuffle(key, count, address(out)) else None


def find(firsts: Array, rows: Array) -> Array:
    """Finds the piece that holds each row, given the first row of each piece."""
    firsts, rows = contiguous_int64(firsts), contiguous_int64(rows)
    parts = np.empty(len(rows), np.int32)
    _check_in_bounds(
        library.nb_find(address(firsts), len(firsts), address(rows), len(rows), address(parts))
    )
    return parts


def under(offsets: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Gives the first item and the length of each of these rows, and the offsets of those."""
    offsets, rows, count = contiguous_int64(offsets), contiguous_int64(rows), len(rows)
    found = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count + 1, np.int64)
    where = address(offsets), max(len(offsets) - 1, 0), address(rows), count
    _check_in_bounds(library.nb_under(*where, *map(address, found)))
    return found


def number(lists: Sequence[tuple[Array | None, Array]], limit: int) -> tuple[Array, Array] | None:
    """Gives equal items one code, and the first place of each code; or None past `limit` codes.

    A list is offsets and bytes, or None and an array of items.
    """
    kept = [(o if o is None else contiguous_int64(o), np.ascontiguousarray(d)) for o, d in lists]
    rows = [
        (address(o), address(d), len(d) if o is None else max(len(o) - 1, 0), d.nbytes, d.itemsize)
        for o, d in kept
    ]
    table, limit = np.array(rows, np.uint64), min(limit, MOST_DISTINCT)
    slots, distinct = np.zeros(2 << limit.bit_length(), np.uint32), np.empty((limit, 3), np.int64)
    codes = np.empty(int(table[:, 2].sum()), np.uint16)
    room = address(slots), len(slots) - 1, address(distinct), limit
    count = library.nb_number(address(table), len(table), *room, address(codes))
    return (codes, distinct[:count, 2]) if count else None


def rise(offsets: Array, indices: Array | Packed, width: int) -> bool:
    """Whether each row's indices rise strictly, from 0 to below the width."""
    offsets, pieces = contiguous_int64(offsets), Pieces([indices])
    return bool(library.nb_rise(pieces.source, address(offsets), len(offsets) - 1, width))


class Pieces:
    """The rows of `parts`, end to end, to gather from. They must be `alike`."""

    def __init__(self, parts: Sequence[Any], allocate: Allocate = on_the_heap) -> None:
        first, table, row = parts[0], [], 0
        self.dtype, self.row_shape = first.dtype, first.shape[1:]
        self._buffers = []  # which the table's addresses must not outlive
        for part in parts:
            is_packed = isinstance(part, Packed)
            words = np.ascontiguousarray(part.words if is_packed else part)
            entries = part.entries if is_packed else None
            self._buffers += [words, entries]
            count = 0 if entries is None else len(entries)
            table.append((address(words), address(entries), row, len(words), count))
            row += len(words)
        self._table, self._constant = np.array(table, np.uint64), only_value(parts)
        size, elements = self.dtype.itemsize, int(np.prod(self.row_shape, dtype=np.int64))
        if isinstance(first, Packed):
            form = elements, size, first.words.itemsize, first.mode
        else:
            form = elements * -(-size // 8), min(size, 8), min(size, 8), BITS
        self.source = (c_uint64 * 6)(address(self._table), len(parts), *form)

    def gather(self, rows: Selection, out: Array) -> Array:
        """Copies the selected rows into `out`."""
        _check_in_bounds(out.dtype == self.dtype and out.shape[1:] == self.row_shape)
        if self._constant is not None:
            out.view(self._constant.dtype)[...] = self._constant
            return out
        if rows.checked is None:  # once for all columns
            rows.checked = _selection_arguments(rows)
        runs = rows.checked[1]
        _check_in_bounds(library.nb_gather(self.source, *runs, address(out), len(out)))
        return out


def _selection_arguments(rows: Selection) -> tuple[object, tuple[Any, ...]]:
    """Gives a selection's arrays in the types that the kernel takes, and their addresses."""
    parts = None if rows.parts is None else np.ascontiguousarray(rows.parts, np.int32)
    arrays = (
        parts,
        contiguous_int64(rows.starts),
        None if rows.lengths is None else contiguous_int64(rows.lengths),
    )
    _check_in_bounds(all(each is None or len(each) == len(rows.starts) for each in arrays))
    return arrays, (*map(address, arrays), len(rows.starts))


def contiguous_int64(values: Array) -> Array:
    is_fit = values.dtype == np.int64 and values.flags.c_contiguous and values.flags.aligned
    return values if is_fit else np.array(values, np.int64)


def address(values: Array | None) -> int:
    if values is None:
        return 0
    if not values.flags.c_contiguous:
        raise ValueError("the kernel takes only contiguous arrays")
    return int(values.ctypes.data)


def _check_in_bounds(fits: object) -> None:
    if not fits:
        raise DamagedError("a row, an offset or a code lies outside its array")
