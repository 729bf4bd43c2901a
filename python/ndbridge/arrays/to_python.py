"""Turns nodes into what callers get: numpy and scipy arrays, dicts, lists, Ragged and Masked."""

from itertools import pairwise
from typing import Any

from . import decimals, text
from .concat import concat
from .containers import Masked, Ragged
from .dtypes import decimal_digits, numpy_view
from .nodes import (
    Dense,
    Dict,
    Joined,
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
    match node:
        case Dense(values, dtype):
            digits = decimal_digits(dtype)
            return decimals.to_objects(values, digits[1]) if digits else numpy_view(values, dtype)
        case Sparse():
            return to_scipy(node)
        case Text():
            return text.to_objects(node)
        case List(offsets, item):
            return Ragged(offsets, to_python(item))
        case Struct(fields) | Dict(fields):
            return {name: to_python(field) for name, field in fields.items()}
        case Nullable(inner, valid):
            return Masked(to_python(inner), valid)
        case Reshaped(item, shape):
            if isinstance(item, Sparse):
                return reshaped_to_scipy(item, shape)
            return text.to_objects(item).reshape(shape) if shape else text.to_objects(item)[0]
        case Sequence():
            return to_items(node)
        case Joined(parts):
            return to_python(concat(parts))


def to_items(node: Node) -> list[Any]:
    """Gives a Python object for each row. A node that is no column counts as one row."""
    match node:
        case Sequence(which, parts):
            items = [iter(to_items(part)) for part in parts]
            return [next(items[part]) for part in which.tolist()]
        case Nullable(inner, valid):
            return [item if ok else None for item, ok in zip(to_items(inner), valid, strict=True)]
        case Struct(fields, rows):
            columns = {name: to_items(field) for name, field in fields.items()}
            return [{name: items[row] for name, items in columns.items()} for row in range(rows)]
        case Sparse():
            return [to_scipy(node.slice(row, row + 1)) for row in range(node.rows)]
        case List(offsets, Sparse() as item):  # much quicker than scipy's own slicing
            return [to_scipy(item.slice(start, stop)) for start, stop in pairwise(offsets.tolist())]
        case List(offsets, item) if not isinstance(item, Struct | Joined):
            whole = to_python(item)
            return [whole[start:stop] for start, stop in pairwise(offsets.tolist())]
        case Dense() | Text() | List() | Joined() | Dict() | Reshaped():
            return list(to_python(node)) if is_column(node) else [to_python(node)]
