"""What lies under a null."""

from dataclasses import replace

import numpy as np

from .dtypes import Array
from .nodes import Dense, Node, Nullable, Runs, Struct, with_nulls
from .runs import offsets_of


def blank_nulls(node: Nullable) -> Node:
    """Puts zeros and empty rows under the nulls, so that leftovers there cannot fail a check."""
    return node if node.valid.all() else with_nulls(blank(node.inner, node.valid), node.valid)


def blank(node: Node, keep: Array) -> Node:
    """Zeroes or empties the rows that are not kept."""
    if isinstance(node, Nullable):
        return Nullable(blank(node.inner, keep), node.valid | ~keep)
    if isinstance(node, Struct):
        return node.map_children(lambda field: blank(field, keep))
    if isinstance(node, Runs) and not np.diff(node.offsets)[~keep].any():
        return node
    return spread(node.take(np.flatnonzero(keep)), keep)


def spread(node: Node, where: Array) -> Node:
    """Puts the column's rows at the true places of `where`, with zeros or empty rows between."""
    if isinstance(node, Nullable):
        valid = np.ones(len(where), bool)
        valid[where] = node.valid
        return Nullable(spread(node.inner, where), valid)
    if isinstance(node, Dense):
        values = np.zeros((len(where), *node.values.shape[1:]), node.values.dtype)
        values[where] = node.values
        return Dense(values, node.dtype)
    if isinstance(node, Runs):
        lengths = np.zeros(len(where), np.int64)
        lengths[where] = np.diff(node.offsets)
        return replace(node, offsets=offsets_of(lengths))
    assert isinstance(node, Struct)
    return Struct({name: spread(field, where) for name, field in node.fields.items()}, len(where))
