"""NaT, for whatever has nulls in its place."""

from .dtypes import is_time
from .nodes import Dense, Node, masked, split_nulls
from .times import NOT_A_TIME


def nat_as_null(node: Node) -> Node:
    """Turns NaT into null in a column of single times. Any other node is given back as it is."""
    inner = split_nulls(node)[0]
    if not isinstance(inner, Dense) or inner.values.ndim != 1 or not is_time(inner.dtype):
        return node
    known = inner.values != NOT_A_TIME
    return node if known.all() else masked(node, known)
