"""Joins columns of one type end to end."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from .dtypes import Array
from .nodes import (
    Dense,
    List,
    Node,
    Nullable,
    Runs,
    Sparse,
    Struct,
    Text,
    index_dtype,
    split_nulls,
    valid_rows,
)
from .runs import even_offsets
from .scattered import scatter

N = TypeVar("N", bound=Node)
Join = Callable[[Sequence[Array]], Array]


def concat(nodes: Sequence[N]) -> N:
    return nodes[0] if len(nodes) == 1 else cast(N, _concat(nodes, np.concatenate))


def concat_lazily(nodes: Sequence[N]) -> N:
    """As `concat`, without copying the elements. The result can only be taken from, or written."""
    return nodes[0] if len(nodes) == 1 else cast(N, _concat(nodes, scatter))


def copy(node: N) -> N:
    return cast(N, _concat([node], np.concatenate))


def in_full(node: Dense) -> Sparse:
    """A dense matrix as sparse rows that store every entry."""
    rows, width = node.values.shape
    indices = np.tile(np.arange(width if rows else 0, dtype=index_dtype(width)), rows)
    values = node.values.reshape(-1)
    return Sparse(even_offsets(rows, width), indices, values, node.dtype, width, had_dense=True)


def _concat(nodes: Sequence[Any], join: Join) -> Node:
    kinds = set(map(type, nodes))
    first = nodes[0]
    if Nullable in kinds:
        valid = np.concatenate([valid_rows(node) for node in nodes])
        return Nullable(_concat([split_nulls(node)[0] for node in nodes], join), valid)
    if Sparse in kinds:
        return _concat_sparse([in_full(n) if isinstance(n, Dense) else n for n in nodes], join)
    if isinstance(first, Dense):
        return Dense(join([node.values for node in nodes]), first.dtype)
    if isinstance(first, Text):
        return Text(_offsets(nodes), join([node.data for node in nodes]), first.kind)
    if isinstance(first, List):
        return List(_offsets(nodes), _concat([node.item for node in nodes], join))
    fields = {name: _concat([node.fields[name] for node in nodes], join) for name in first.fields}
    return Struct(fields, sum(node.rows for node in nodes))


def _concat_sparse(nodes: Sequence[Sparse], join: Join) -> Sparse:
    width = next((node.width for node in nodes if node.width is not None), None)
    indices = join([node.indices.astype(index_dtype(width), copy=False) for node in nodes])
    values = join([node.values for node in nodes])
    had_dense = any(node.had_dense for node in nodes)
    return Sparse(_offsets(nodes), indices, values, nodes[0].dtype, width, had_dense)


def _offsets(nodes: Sequence[Runs]) -> Array:
    offsets = np.zeros(sum(node.rows for node in nodes) + 1, np.int64)
    row = 0
    for node in nodes:
        np.add(node.offsets[1:], offsets[row], out=offsets[row + 1 : row + 1 + node.rows])
        row += node.rows
    return offsets
