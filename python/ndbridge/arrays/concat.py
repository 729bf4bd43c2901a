"""Joins columns of one type end to end."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from .nodes import (
    Dense,
    List,
    Node,
    Nullable,
    Sparse,
    Struct,
    Text,
    as_column,
    index_dtype,
    split_nulls,
    valid_rows,
)
from .runs import even_offsets, joined_offsets

N = TypeVar("N", bound=Node)


def concat(nodes: Sequence[N]) -> N:
    return nodes[0] if len(nodes) == 1 else cast(N, _copy_together(nodes))


def copy(node: N) -> N:
    return cast(N, _copy_together([node]))


def in_full(node: Dense) -> Sparse:
    """Turns a dense matrix into sparse rows that store every entry."""
    rows, width = node.values.shape
    indices = np.tile(np.arange(width if rows else 0, dtype=index_dtype(width)), rows)
    values = node.values.reshape(-1)
    return Sparse(even_offsets(rows, width), indices, values, node.dtype, width, all_dense=True)


def of_one_kind(nodes: Sequence[Any]) -> Sequence[Any]:
    """Makes all the columns nullable if one is, or else all sparse if one is."""
    kinds = set(map(type, nodes))
    if len(nodes) == 1 or not kinds & {Nullable, Sparse}:
        return nodes
    if Nullable in kinds:
        return [Nullable(split_nulls(node)[0], valid_rows(node)) for node in nodes]
    nodes = [in_full(node) if isinstance(node, Dense) else node for node in nodes]
    width = next((node.width for node in nodes if node.width is not None), None)
    index = index_dtype(width)
    telling = [node for node in nodes if node.rows and node.width is not None] or nodes
    all_dense = all(node.all_dense for node in telling)
    nodes = [
        n if n.indices.dtype == index else replace(n, indices=n.indices.astype(index))
        for n in nodes
    ]
    is_alike = all((n.width, n.all_dense) == (width, all_dense) for n in nodes)
    return nodes if is_alike else [replace(n, width=width, all_dense=all_dense) for n in nodes]


def _copy_together(nodes: Sequence[Any]) -> Node:
    nodes = of_one_kind(nodes)

    def joined(attribute: str) -> Any:
        parts = [getattr(node, attribute) for node in nodes]
        return joined_offsets(parts) if attribute == "offsets" else np.concatenate(parts)

    match first := as_column(nodes[0]):
        case Nullable():
            return Nullable(_copy_together([node.inner for node in nodes]), joined("valid"))
        case Dense():
            return Dense(joined("values"), first.dtype, max(node.clock for node in nodes))
        case Sparse():
            parts = joined("offsets"), joined("indices"), joined("values")
            return Sparse(*parts, first.dtype, first.width, first.all_dense)
        case Text():
            return Text(joined("offsets"), joined("data"), first.kind)
        case List():
            return List(joined("offsets"), _copy_together([node.item for node in nodes]))
        case Struct():
            fields = {n: _copy_together([node.fields[n] for node in nodes]) for n in first.fields}
            return Struct(fields, sum(node.rows for node in nodes))
