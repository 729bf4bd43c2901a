"""The inner loops of reading: the kernel's where it loads, and else those of its twin in numpy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import kernel, twin
from .dtypes import Array
from .packed import Allocate, alike, allocated, on_the_heap
from .selection import Selection

chosen: Any = kernel if kernel.library else twin


def describe() -> str:
    """Says whether the kernel is loaded, and if not, why."""
    return "kernel loaded" if chosen is kernel else f"kernel not loaded: {kernel.obstacle}"


def under(rows: Selection, offsets: Array) -> Selection:
    """Selects the items of these rows, in a column that has these offsets."""
    starts, lengths, ends = chosen.under(offsets, rows.numbers)
    parts = rows.parts
    if parts is not None and rows.lengths is not None:
        parts = parts.repeat(rows.lengths)
    items = Selection(starts, lengths, parts)
    items.offsets = ends
    return items


def taker(
    parts: Sequence[Any], allocate: Allocate = on_the_heap, into: Allocate = on_the_heap
) -> Callable[[Selection], Array]:
    """A function that copies rows out of arrays or packed elements, as if those were one array.

    What it must keep of them comes from `allocate`, and what it gives from `into`.
    """
    pieces = chosen.Pieces(alike(parts), allocate)
    dtype, row_shape = pieces.dtype, pieces.row_shape

    def take(rows: Selection) -> Array:
        shape = rows.rows, *row_shape
        out = np.empty(shape, dtype) if into is on_the_heap else allocated(into, shape, dtype)
        return pieces.gather(rows, out) if out.size else out

    return take
