"""How deep arrays may be nested."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InvalidError
from .nodes import List, Node, Struct, split_nulls

MAX_DEPTH = 100
_TOO_DEEP = f"arrays can be nested {MAX_DEPTH} levels deep, and no deeper"


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InvalidError(_TOO_DEEP)


def check_nesting(node: Node, depth: int = 1) -> None:
    check_depth(depth)
    node = split_nulls(node)[0]
    if isinstance(node, List | Struct):
        for child in [node.item] if isinstance(node, List) else node.fields.values():
            check_nesting(child, depth + 1)


@contextmanager
def within_depth() -> Iterator[None]:
    """Turns a `RecursionError` from a walk through a caller's data into an `InvalidError`."""
    try:
        yield
    except RecursionError:
        raise InvalidError(f"the data is nested too deep, or holds itself; {_TOO_DEEP}") from None
