"""Cuts rows that were gathered together into a caller's values for several batches.

These are views that share no element. They skip the checks of their constructors, which the rows
have passed, and which would cost a small batch more than its data does.
"""

from collections import deque
from collections.abc import Callable
from itertools import pairwise, repeat, starmap
from operator import setitem
from typing import Any

import numpy as np

from .containers import Masked, Ragged
from .dtypes import Array
from .nodes import Dense, List, Node, Nullable, Sparse, Struct, Text, as_column
from .runs import offsets_of, positions
from .sparse import to_scipy
from .to_python import to_python


def cut(node: Node, bounds: Array) -> list[Any]:
    """Splits a column at `bounds`, from 0 to its end, and converts each part like `to_python`."""
    match node := as_column(node):
        case Dense() | Text():
            return slices(to_python(node), bounds)
        case Sparse():
            return _split_sparse(node, bounds)
        case List(offsets, item):
            parts = {
                "offsets": _split_offsets(offsets, bounds),
                "values": cut(item, offsets[bounds]),
            }
            return _build_without_init(Ragged, parts, {})
        case Nullable(inner, valid):
            return _build_without_init(
                Masked, {"values": cut(inner, bounds), "valid": slices(valid, bounds)}, {}
            )
        case Struct(fields):
            return dicts({name: cut(field, bounds) for name, field in fields.items()}, bounds)


def dicts(columns: dict[str, list[Any]], bounds: Array) -> list[dict[str, Any]]:
    """Makes one dict for each batch, from each column's list of batches."""
    made = list(map(dict.copy, repeat(dict.fromkeys(columns), len(bounds) - 1)))
    _set_in_each(made, columns)
    return made


def slices(values: Array, bounds: Array) -> list[Array]:
    """Splits an array at `bounds` into views."""
    return slicer(bounds)(values)


def slicer(bounds: Array) -> Callable[[Array], list[Array]]:
    """Makes a function that splits any array at `bounds` into views."""
    count, size = len(bounds) - 1, int(bounds[1])
    if count > 4 and (np.diff(bounds) == size).all():  # numpy's loop is twice as fast
        return lambda values: list(values.reshape(count, size, *values.shape[1:]))
    spans = list(starmap(slice, pairwise(bounds.tolist())))
    return lambda values: list(map(values.__getitem__, spans))


def _split_offsets(offsets: Array, bounds: Array) -> list[Array]:
    """Gives each batch its own offsets, starting at 0."""
    counts = np.diff(bounds) + 1
    rebased = offsets.take(positions(bounds[:-1], counts))
    rebased -= offsets.take(bounds[:-1]).repeat(counts)
    return slices(rebased, offsets_of(counts))


def _split_sparse(node: Sparse, bounds: Array) -> list[Any]:
    whole, entries = to_scipy(node), node.offsets[bounds]
    if len(bounds) == 2:
        return [whole]
    shape = next(name for name, value in vars(whole).items() if value is whole.shape)
    parts: dict[str, list[Any]] = {
        "data": slices(whole.data, entries),
        "indices": slices(whole.indices, entries),
        "indptr": _split_offsets(whole.indptr, bounds),
        shape: list(zip(np.diff(bounds).tolist(), repeat(whole.shape[1]))),
    }
    return _build_without_init(type(whole), parts, vars(whole))


def _build_without_init(kind: type, own: dict[str, list[Any]], shared: dict[str, Any]) -> list[Any]:
    count = len(next(iter(own.values())))
    states = list(map(dict.copy, repeat(shared, count)))
    _set_in_each(states, own)
    made: list[Any] = list(map(object.__new__, repeat(kind, count)))
    deque(map(setattr, made, repeat("__dict__"), states), maxlen=0)
    return made


def _set_in_each(targets: list[dict[str, Any]], columns: dict[str, list[Any]]) -> None:
    """Sets key `name` of the i-th dict to `columns[name][i]`, with no loop in Python."""
    for name, values in columns.items():
        deque(map(setitem, targets, repeat(name), values), maxlen=0)
