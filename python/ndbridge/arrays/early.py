"""What a view asks of a window's rows, where that costs less before they are gathered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import InvalidError
from .cast import cast_values
from .dtypes import Array, storage
from .packed import BITS, DICTIONARY, FLOAT32, Packed, alike


@dataclass(frozen=True)
class Early:
    """By column name. A gatherer may leave any of it undone, since the view does what is left."""

    dtypes: Mapping[str, str] = field(default_factory=dict)  # from one numeric type to another
    fillers: Mapping[str, int] = field(default_factory=dict)  # the bits to show for a null
    blocks: Mapping[str, Sequence[str]] = field(default_factory=dict)  # scalars to put in a matrix

    def joined(self, other: "Early") -> "Early":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Early(*({**ours, **theirs} for ours, theirs in pairs))


def cast_entries(entries: Array, source: str, target: str) -> Array:
    """Casts the entries of a dictionary, which are held as their bits."""
    return cast_values(entries.view(storage(source)), source, target).view(
        f"u{storage(target).itemsize}"
    )


def cast_packed(parts: Sequence[Any], source: str, target: str) -> Sequence[Any] | None:
    """Casts packed parts without reading their elements, or gives None if that cannot be done."""
    parts, dtype = alike(parts), storage(target)
    if not isinstance(first := parts[0], Packed):
        return None
    if first.mode == FLOAT32:
        return [part.words.view(np.float32) for part in parts] if target == "float32" else None
    if first.words.itemsize > dtype.itemsize or dtype.itemsize == 1:
        return None
    if first.mode == BITS:
        if first.words.itemsize > 2:
            return None
        every = np.arange(
            max(int(p.words.max(initial=0)) for p in parts) + 1, dtype=f"u{first.dtype.itemsize}"
        )
        parts = [replace(part, mode=DICTIONARY, entries=every) for part in parts]
    try:
        distinct = {id(part.entries): part.entries for part in parts}
        cast = {key: cast_entries(entries, source, target) for key, entries in distinct.items()}
    except InvalidError:  # perhaps for a value that no wanted row has
        return None
    return [replace(part, dtype=dtype, entries=cast[id(part.entries)]) for part in parts]
