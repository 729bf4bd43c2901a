"""Arithmetic on offsets, which cut a flat array into one run per row."""

from collections.abc import Sequence

import numpy as np

from ..errors import Error
from .dtypes import Array


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def joined_offsets(parts: Sequence[Array]) -> Array:
    """Gives the offsets of several columns laid end to end."""
    offsets = np.zeros(sum(map(len, parts)) - len(parts) + 1, np.int64)
    row = 0
    for part in parts:
        np.add(part[1:], offsets[row], out=offsets[row + 1 : row + len(part)])
        row += len(part) - 1
    return offsets


def even_offsets(rows: int, length: int) -> Array:
    """Gives the offsets of rows that all have this length."""
    return np.arange(rows + 1, dtype=np.int64) * length


def positions(starts: Array, lengths: Array) -> Array:
    """Lists every position in the runs, one run after another."""
    offsets = offsets_of(lengths)
    result = np.repeat(starts - offsets[:-1], lengths)
    result += np.arange(offsets[-1])
    return result


def row_of_each(offsets: Array) -> Array:
    """Gives, for each item of the flat array, the number of its row."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def rise_within_rows(offsets: Array, indices: Array) -> bool:
    rising = np.ones(len(indices) + 1, bool)
    np.greater(indices[1:], indices[:-1], out=rising[1:-1])
    rising[offsets] = True
    return bool(rising.all())


def check_indices(offsets: Array, indices: Array, width: int, error: type[Error]) -> None:
    if len(indices) and (indices.min() < 0 or int(indices.max()) >= width):
        found = f"{indices.min()} to {indices.max()}"
        raise error(f"sparse indices must lie within the width {width}, found {found}")
    if not rise_within_rows(offsets, indices):
        raise error("sparse indices must be sorted and unique within each row")
