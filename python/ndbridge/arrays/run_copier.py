"""Copies runs of memory end to end in one native loop, which numpy does not have.

The loop is the one behind scipy's row indexing. It is private there, so it is tried before it is
trusted, and callers have a slower way without it.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from .dtypes import Array


def copy_runs(memory: Array, starts: Array, lengths: Array, out: Array) -> None:
    """`memory` and `out` are both int32 or both int64, and that type must hold every position."""
    bounds = np.empty(2 * len(starts), memory.dtype)
    bounds[::2], bounds[1::2] = starts, starts + lengths
    rows = np.arange(0, len(bounds), 2, dtype=memory.dtype)
    # It copies a row's indices and then its values. Here they are the same, and already cached.
    _kernel()(len(rows), rows, bounds, memory, memory, out, out)


@cache
def is_available() -> bool:
    """The loop must read memory in place, since a `Scattered` has gaps that cannot be read."""
    for word in (np.int32, np.int64):
        words = np.array([7, 0, 0], word)
        memory = words.view()
        memory.flags.writeable = False
        try:
            copy_runs(memory, np.array([0, 1]), np.array([1, 1]), words[1:])
        except Exception:
            return False
        if words.tolist() != [7, 7, 7]:  # the second run is what the first one wrote
            return False
    return True


@cache
def _kernel() -> Callable[..., None]:
    from scipy.sparse._sparsetools import csr_row_index

    kernel: Callable[..., None] = csr_row_index
    return kernel
