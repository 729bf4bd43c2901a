"""The ways in which a caller names rows."""

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InvalidError, NoRowError, UnsupportedError
from .dtypes import Array


def numbers_of(rows: ArrayLike, count: int) -> Array:
    """Checks a caller's row numbers and gives them as int64. Negative ones count from the end."""
    numbers = np.asarray(rows)
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        found = f"{numbers.dtype} of shape {numbers.shape}"
        raise UnsupportedError(f"expected a list of row numbers, found {found}")
    for extreme in (numbers.min(), numbers.max()) if numbers.size else ():
        if not -count <= int(extreme) < count:
            raise NoRowError(f"row {extreme} is outside the {count} rows")
    return numbers.astype(np.int64) % max(count, 1)


def mask_of(rows: ArrayLike, count: int) -> Array | None:
    """Checks a caller's mask of rows and gives it as an array, or None if it is not boolean."""
    flags = np.asarray(rows)
    if flags.dtype == bool and flags.shape != (count,):
        raise InvalidError(f"a mask must have one flag for each of {count} rows: {flags.shape}")
    return flags if flags.dtype == bool else None


def chosen_by(rows: ArrayLike, count: int) -> Array:
    """Gives the numbers of the rows that a mask or some numbers choose."""
    mask = mask_of(rows, count)
    return numbers_of(rows, count) if mask is None else np.flatnonzero(mask)
