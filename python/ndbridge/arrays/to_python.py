"""Turns nodes into what callers get: numpy and scipy arrays, dicts, lists, Ragged and Masked."""

from itertools import pairwise
from typing import Any

from . import decimals, text
from .containers import Masked, Ragged
from .dtypes import decimal_digits, numpy_view
from .nodes import (
    Dense,
    Dict,
    List,
    Node,
    Nullable,
    Reshaped,
    Sequence,
    Sparse,
    Struct,
    Text,
    is_column,
)
from .sparse import reshaped_to_scipy, to_scipy


def to_python(node: Node) -> Any:
    if isinstance(node, Dense):
        digits = decimal_digits(node.dtype)
        if digits:
            return decimals.to_objects(node.values, digits[1])
        return numpy_view(node.values, node.dtype)
    if isinstance(node, Sparse):
        return to_scipy(node)
    if isinstance(node, Text):
        return text.to_objects(node)
    if isinstance(node, List):
        return Ragged(node.offsets, to_python(node.item))
    if isinstance(node, Struct | Dict):
        return {name: to_python(field) for name, field in node.fields.items()}
    if isinstance(node, Nullable):
        return Masked(to_python(node.inner), node.valid)
    if isinstance(node, Reshaped):
        if isinstance(node.item, Sparse):
            return reshaped_to_scipy(node.item, node.shape)
        strings = text.to_objects(node.item)
        return strings.reshape(node.shape) if node.shape else strings[0]
    return to_items(node)


def to_items(node: Node) -> list[Any]:
    """A Python object for each row."""
    if not is_column(node):
        return [to_python(node)]
    if isinstance(node, Sequence):
        parts = [iter(to_items(part)) for part in node.parts]
        return [next(parts[part]) for part in node.which.tolist()]
    if isinstance(node, Nullable):
        rows = zip(to_items(node.inner), node.valid, strict=True)
        return [item if valid else None for item, valid in rows]
    if isinstance(node, Struct):
        fields = {name: to_items(field) for name, field in node.fields.items()}
        return [{name: items[row] for name, items in fields.items()} for row in range(node.rows)]
    if isinstance(node, Sparse):
        return [to_scipy(node.slice(row, row + 1)) for row in range(node.rows)]
    if isinstance(node, List):
        bounds = pairwise(node.offsets.tolist())
        if isinstance(node.item, Sparse):  # much quicker than scipy's own slicing
            return [to_scipy(node.item.slice(start, stop)) for start, stop in bounds]
        if isinstance(node.item, Struct):
            return list(to_python(node))
        whole = to_python(node.item)
        return [whole[start:stop] for start, stop in bounds]
    return list(to_python(node))
