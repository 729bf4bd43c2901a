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
from .dtypes import Array
from .packed import BITS, Allocate, Packed, on_the_heap
from .selection import Selection

_INTERFACE = 1
_ARGUMENTS: dict[str, list[Any]] = {
    "nb_join": [c_void_p, c_uint64, c_uint64, c_void_p],
    "nb_add_up": [c_void_p, c_uint64, c_uint64, c_uint64],
    "nb_shuffle": [c_uint64, c_uint64, c_void_p],
    "nb_find": [c_void_p, c_uint64, c_void_p, c_uint64, c_void_p],
    "nb_gather": [c_void_p, c_void_p, c_void_p, c_void_p, c_uint64, c_void_p, c_uint64],
    "nb_rise": [c_void_p, c_void_p, c_uint64, c_int64],
}
_ZEROS = np.zeros(1 << 16, np.uint8)
LIBRARY = Path(__file__).parent / "kernels" / f"{sys.platform}-{platform.machine()}.so"


def load(path: Path) -> Any:
    """Loads the compiled kernel. Raises unless it is for this machine and this release."""
    library = ctypes.CDLL(str(path))
    if library.nb_interface() != _INTERFACE:
        raise OSError(f"{path} is of another release")
    for name, arguments in _ARGUMENTS.items():
        getattr(library, name).argtypes = arguments
    return library


def _library_or_reason() -> tuple[Any, str]:
    if os.environ.get("NDBRIDGE_NO_KERNEL", "") not in ("", "0"):
        return None, "NDBRIDGE_NO_KERNEL is set"
    try:
        return load(LIBRARY), ""
    except (OSError, AttributeError) as error:  # the latter if it lacks a function
        return None, str(error) if os.path.exists(LIBRARY) else f"there is none for {LIBRARY.stem}"


library, obstacle = _library_or_reason()


def join(planes: Sequence[Array | None], out: Array) -> None:
    """Fills `out` with words from a plane for each of their bytes. None is a plane of zeros."""
    whole = [_ZEROS[: len(out)] if plane is None else plane for plane in planes]
    _check_in_bounds(len(whole) == out.itemsize and all(len(plane) == len(out) for plane in whole))
    addresses = (c_void_p * len(whole))(*map(_address, whole))
    _check_in_bounds(library.nb_join(addresses, len(out), out.itemsize, _address(out)))


def add_up(words: Array, first: int) -> None:
    """Turns the words of the encoding `delta` into their elements, in place."""
    _check_in_bounds(library.nb_add_up(_address(words), len(words), words.itemsize, first))


def shuffle(key: int, count: int) -> Array | None:
    """Computes the order `perm` of FORMAT.md, or None for more numbers than a default window."""
    out = np.empty(count, np.int64)
    return out if library.nb_shuffle(key, count, _address(out)) else None


def find(firsts: Array, rows: Array) -> Array:
    """Finds the piece that holds each row, given the first row of each piece."""
    firsts, rows, parts = (
        _contiguous_int64(firsts),
        _contiguous_int64(rows),
        np.empty(len(rows), np.int32),
    )
    _check_in_bounds(
        library.nb_find(_address(firsts), len(firsts), _address(rows), len(rows), _address(parts))
    )
    return parts


def rise(offsets: Array, indices: Array | Packed, width: int) -> bool:
    """Whether each row's indices rise strictly, from 0 to below the width."""
    offsets, pieces = _contiguous_int64(offsets), Pieces([indices])
    return bool(library.nb_rise(pieces.source, _address(offsets), len(offsets) - 1, width))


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
            table.append((_address(words), _address(entries) or 0, row, len(words), count))
            row += len(words)
        self._table = np.array(table, np.uint64)
        size, elements = self.dtype.itemsize, int(np.prod(self.row_shape, dtype=np.int64))
        if isinstance(first, Packed):
            form = elements, size, first.words.itemsize, first.mode
        else:
            form = elements * -(-size // 8), min(size, 8), min(size, 8), BITS
        self.source = (c_uint64 * 6)(_address(self._table) or 0, len(parts), *form)

    def gather(self, rows: Selection, out: Array) -> Array:
        """Copies the selected rows into `out`."""
        _check_in_bounds(out.dtype == self.dtype and out.shape[1:] == self.row_shape)
        if rows.checked is None:  # once for all columns
            rows.checked = _selection_arguments(rows)
        runs = rows.checked[1]
        _check_in_bounds(library.nb_gather(self.source, *runs, _address(out), len(out)))
        return out


def _selection_arguments(rows: Selection) -> tuple[object, tuple[Any, ...]]:
    """Gives a selection's arrays in the types that the kernel takes, and their addresses."""
    parts = None if rows.parts is None else np.ascontiguousarray(rows.parts, np.int32)
    arrays = (
        parts,
        _contiguous_int64(rows.starts),
        None if rows.lengths is None else _contiguous_int64(rows.lengths),
    )
    _check_in_bounds(all(each is None or len(each) == len(rows.starts) for each in arrays))
    return arrays, (*map(_address, arrays), len(rows.starts))


def _contiguous_int64(values: Array) -> Array:
    is_fit = values.dtype == np.int64 and values.flags.c_contiguous and values.flags.aligned
    return values if is_fit else np.array(values, np.int64)


def _address(values: Array | None) -> int | None:
    if values is None:
        return None
    _check_in_bounds(values.flags.c_contiguous)
    return int(values.ctypes.data)


def _check_in_bounds(fits: object) -> None:
    if not fits:
        raise DamagedError("a row, an offset or a code lies outside its array")
