"""Cuts rows that were gathered together into a caller's values for several batches.

These are views that share no element. They skip the checks of their constructors, which the rows
have passed, and which would cost a small batch more than its data does.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from .containers import Masked, Ragged
from .dtypes import Array
from .nodes import Dense, List, Node, Nullable, Sparse, Struct, Text, as_column
from .runs import offsets_of, positions
from .sparse import to_scipy
from .to_python import to_python


def cut(node: Node, bounds: Array) -> list[Any]:
    """What `to_python` gives for the rows between each two bounds, which go from 0 to its end."""
    match node := as_column(node):
        case Dense() | Text():
            return slices(to_python(node), bounds)
        case Sparse():
            return _matrices(node, bounds)
        case List(offsets, item):
            parts = zip(_offsets(offsets, bounds), cut(item, offsets[bounds]), strict=True)
            return [_made(Ragged, {"offsets": a, "values": b}) for a, b in parts]
        case Nullable(inner, valid):
            parts = zip(cut(inner, bounds), slices(valid, bounds), strict=True)
            return [_made(Masked, {"values": a, "valid": b}) for a, b in parts]
        case Struct(fields):
            return dicts({name: cut(field, bounds) for name, field in fields.items()}, bounds)


def dicts(columns: dict[str, list[Any]], bounds: Array) -> list[dict[str, Any]]:
    rows: Iterable[Any] = (
        zip(*columns.values(), strict=True) if columns else [()] * (len(bounds) - 1)
    )
    return [dict(zip(columns, row, strict=False)) for row in rows]


def slices(values: Array, bounds: Array) -> list[Array]:
    count = len(bounds) - 1
    if count > 32 and (np.diff(bounds) == bounds[1]).all():  # numpy's loop is twice as fast
        return list(values.reshape(count, bounds[1], *values.shape[1:]))
    return [values[start:stop] for start, stop in pairwise(bounds.tolist())]


def _offsets(offsets: Array, bounds: Array) -> list[Array]:
    """Each batch's own, from 0."""
    counts = np.diff(bounds) + 1
    rebased = offsets.take(positions(bounds[:-1], counts))
    rebased -= offsets.take(bounds[:-1]).repeat(counts)
    return slices(rebased, offsets_of(counts))


def _matrices(node: Sparse, bounds: Array) -> list[Any]:
    if len(bounds) == 2:
        return [to_scipy(node)]
    whole, entries = to_scipy(node), node.offsets[bounds]
    kind, model, width = type(whole), vars(whole), whole.shape[1]
    shape = next(name for name, value in model.items() if value is whole.shape)
    parts = slices(whole.data, entries), slices(whole.indices, entries)
    return [
        _made(kind, {**model, shape: (len(c) - 1, width), "data": a, "indices": b, "indptr": c})
        for a, b, c in zip(*parts, _offsets(whole.indptr, bounds), strict=True)
    ]


def _made(kind: Any, attributes: dict[str, Any]) -> Any:
    made = object.__new__(kind)
    made.__dict__ = attributes
    return made
