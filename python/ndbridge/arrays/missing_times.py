"""NaT, for whatever has nulls in its place."""

import numpy as np

from .dtypes import is_time
from .nodes import Dense, Node, masked, split_nulls


def nat_as_null(node: Node) -> Node:
    """Only in a column of single times. Any other node is given back as it is."""
    inner = split_nulls(node)[0]
    if not isinstance(inner, Dense) or inner.values.ndim != 1 or not is_time(inner.dtype):
        return node
    known = inner.values != np.iinfo(np.int64).min
    return node if known.all() else masked(node, known)
