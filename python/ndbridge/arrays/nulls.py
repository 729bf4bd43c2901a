"""What lies under a null."""

from dataclasses import replace

import numpy as np

from .dtypes import Array
from .nodes import Dense, List, Node, Nullable, Sparse, Struct, Text, as_column, with_nulls
from .runs import offsets_of


def blank_nulls(node: Nullable) -> Node:
    """Puts zeros and empty rows under the nulls, so that leftovers there cannot fail a check."""
    return node if node.valid.all() else with_nulls(blank(node.inner, node.valid), node.valid)


def without_nulls(node: Node) -> Node:
    """Drops the null rows."""
    if not isinstance(node, Nullable):
        return node
    return node.inner if node.valid.all() else node.inner.take(np.flatnonzero(node.valid))


def blank(node: Node, keep: Array) -> Node:
    """Zeroes or empties the rows that are not kept."""
    match node := as_column(node):
        case Nullable(inner, valid):
            return Nullable(blank(inner, keep), valid | ~keep)
        case Struct():
            return node.map_children(lambda field: blank(field, keep))
        case Sparse() | Text() | List() if not np.diff(node.offsets)[~keep].any():
            return node
        case Dense() | Sparse() | Text() | List():
            return spread(node.take(np.flatnonzero(keep)), keep)


def spread(node: Node, where: Array) -> Node:
    """Puts the column's rows at the true places of `where`, with zeros or empty rows between."""

    def scatter(values: Array, filler: int) -> Array:
        shape = (len(where), *values.shape[1:])
        result = np.ones(shape, values.dtype) if filler else np.zeros(shape, values.dtype)
        result[where] = values
        return result

    match node := as_column(node):
        case Nullable(inner, valid):
            return Nullable(spread(inner, where), scatter(valid, 1))
        case Dense(values):
            return replace(node, values=scatter(values, 0))
        case Text():
            return Text(offsets_of(scatter(np.diff(node.offsets), 0)), node.data, node.kind)
        case Sparse() | List():
            return replace(node, offsets=offsets_of(scatter(np.diff(node.offsets), 0)))
        case Struct(fields):
            return Struct({name: spread(f, where) for name, f in fields.items()}, len(where))
