"""Takes rows from many columns as if they were one, without first copying them together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from .concat import of_one_kind
from .dtypes import Array
from .nodes import Dense, List, Node, Nullable, Sparse, Struct, Text, as_column
from .runs import joined_offsets
from .scattered import Scattered
from .selection import Selection

Rows = Array | Selection


def gatherer(tables: Sequence[Struct]) -> Callable[[Array], Struct]:
    """A function that copies the rows with the given numbers, counted through all the tables."""
    return tables[0].take if len(tables) == 1 else cast(Any, _gatherer(tables))


def _gatherer(nodes: Sequence[Any]) -> Callable[[Rows], Node]:
    nodes = of_one_kind(nodes)
    match first := as_column(nodes[0]):
        case Dense():
            values = Scattered([node.values for node in nodes])
            return lambda rows: Dense(
                rows.copy(values) if isinstance(rows, Selection) else values.take(rows), first.dtype
            )
        case Sparse():
            indices = Scattered([node.indices for node in nodes])
            values = Scattered([node.values for node in nodes])
            return _through_offsets(
                nodes,
                lambda runs: replace(
                    first,
                    offsets=runs.offsets,
                    indices=runs.copy(indices),
                    values=runs.copy(values),
                ),
            )
        case Text():
            data = Scattered([node.data for node in nodes])
            return _through_offsets(nodes, lambda r: Text(r.offsets, r.copy(data), first.kind))
        case List():
            items = _gatherer([node.item for node in nodes])
            return _through_offsets(nodes, lambda runs: List(runs.offsets, items(runs)))
        case Nullable():
            inner = _gatherer([node.inner for node in nodes])
            valid = np.concatenate([node.valid for node in nodes])
            return lambda rows: Nullable(inner(rows), valid.take(_numbers(rows)))
        case Struct():
            fields = {n: _gatherer([node.fields[n] for node in nodes]) for n in first.fields}
            return lambda rows: Struct({n: take(rows) for n, take in fields.items()}, len(rows))


def _through_offsets(
    nodes: Sequence[Any], build: Callable[[Selection], Node]
) -> Callable[[Rows], Node]:
    offsets = joined_offsets([node.offsets for node in nodes])
    numbers = np.arange(len(nodes), dtype=np.min_scalar_type(len(nodes)))
    parts = numbers.repeat([node.rows for node in nodes])

    def take(rows: Rows) -> Node:
        rows = _numbers(rows)
        return build(Selection.of_rows(offsets, rows, parts.take(rows)))

    return take


def _numbers(rows: Rows) -> Array:
    return rows.positions() if isinstance(rows, Selection) else rows
