"""Moves a column between the dense, sparse and ragged layouts."""

import math
import os
from dataclasses import replace

import numpy as np

from ..errors import InvalidError, UnsupportedError
from .concat import in_full
from .dtypes import NUMERIC, Array, bits
from .nodes import Dense, List, Node, Nullable, Sparse, split_nulls, with_nulls
from .nulls import spread
from .runs import even_offsets, offsets_of, row_of_each

LAYOUTS = ("dense", "sparse", "ragged")


def check_dense_size(shape: tuple[int, ...], itemsize: int) -> None:
    if not (text := os.environ.get("NDBRIDGE_MAX_DENSE_BYTES", str(4 << 30))).isdecimal():
        raise InvalidError(f"NDBRIDGE_MAX_DENSE_BYTES must be a number of bytes, found {text!r}")
    size, limit = math.prod(shape) * itemsize, int(text)
    if size > limit:
        raise InvalidError(
            f"a dense array of shape {shape} would take {size:,} bytes, over the limit of "
            f"{limit:,}; keep it sparse, read fewer rows, or raise NDBRIDGE_MAX_DENSE_BYTES"
        )


def densify(node: Sparse) -> Dense:
    shape = (node.rows, node.width or 0)
    if shape[1] > 2**56:  # numpy refuses this even with no rows
        check_dense_size(shape[1:], node.values.itemsize)
    if len(node.values) == math.prod(shape):
        return Dense(node.values.reshape(shape), node.dtype)
    if math.prod(shape) > 2 * len(node.values):  # otherwise dense is hardly the larger
        check_dense_size(shape, node.values.itemsize)
    values = np.zeros(shape, node.values.dtype)
    values[row_of_each(node.offsets), node.indices] = node.values  # adding would lose -0.0
    return Dense(values, node.dtype)


def is_vector(node: Node) -> bool:
    dense = isinstance(node, Dense) and node.values.ndim == 2 and node.dtype in NUMERIC
    return dense or isinstance(node, Sparse)


def arrange(node: Node, layout: str | None, shape: tuple[int, ...] | None) -> Node:
    """Applies the `layouts=` and `shapes=` options to one column."""
    if layout is None and shape is None:
        return node
    node, valid = split_nulls(node)
    if layout == "ragged":
        return with_nulls(to_list(node), valid)
    if isinstance(node, List):
        node = _stack_with_nulls(node, valid, shape)
    if not isinstance(node, Dense | Sparse):
        raise UnsupportedError("only numbers, vectors and lists of them have a layout or a shape")
    if shape is not None:
        node = _reshape(node, shape)
    if layout == "dense" and isinstance(node, Sparse) and node.width is not None:
        node = densify(node)
    return with_nulls(_sparsify(node) if layout == "sparse" else node, valid)


def _reshape(node: Dense | Sparse, shape: tuple[int, ...]) -> Dense | Sparse:
    found = (node.width,) if isinstance(node, Sparse) else node.values.shape[1:]
    if found[:1] != (None,) and math.prod(n or 0 for n in found) != math.prod(shape):
        raise InvalidError(f"expected rows of shape {shape}, found {found}")
    if isinstance(node, Sparse):
        node = replace(node, width=math.prod(shape))
        if len(shape) == 1:
            return node
        node = densify(node)
    return replace(node, values=node.values.reshape(node.rows, *shape))


def _sparsify(node: Dense | Sparse) -> Sparse:
    """Drops +0.0 from the rows that store every entry; other rows keep their stored zeros."""
    if not is_vector(node):
        raise UnsupportedError("only numeric rows of one dimension can be sparse")
    node = in_full(node) if isinstance(node, Dense) else node
    lengths = np.diff(node.offsets)
    full = lengths == node.width
    if full.any():
        keep = (bits(node.values) != 0) | np.repeat(~full, lengths)
        offsets = offsets_of(keep)[node.offsets]
        node = replace(node, offsets=offsets, indices=node.indices[keep], values=node.values[keep])
    return replace(node, all_dense=False)


def to_list(node: Node) -> List:
    """Turns each row of a vector or array column, which has no nulls, into a list."""
    match node:
        case List():
            return node
        case Sparse():
            return to_list(densify(node))
        case Dense(values) if values.ndim > 1:
            rows, length, *rest = values.shape
            return List(
                even_offsets(rows, length),
                replace(node, values=values.reshape(rows * length, *rest)),
            )
        case _:
            raise UnsupportedError("only vectors, arrays and lists can be ragged")


def _stack_with_nulls(
    node: List, valid: Array | None, shape: tuple[int, ...] | None
) -> Dense | Sparse:
    present = node if valid is None or valid.all() else node.take(np.flatnonzero(valid))
    dense = stack(present)
    if not present.rows and shape is not None:
        dense = replace(dense, values=dense.values.reshape(0, *shape))
    elif not present.rows and is_vector(dense):
        nothing = np.zeros(0, np.int32), dense.values.reshape(0)
        return Sparse(even_offsets(node.rows, 0), *nothing, dense.dtype, None)
    elif not present.rows and node.rows:
        raise InvalidError("these rows are all null, so their shape is unknown; give it in shapes=")
    if valid is None or present is node:
        return dense
    check_dense_size((node.rows, *dense.values.shape[1:]), dense.values.itemsize)
    return stack(spread(dense, valid))


def stack(node: Node) -> Dense:
    """Stacks lists of equal length, to any depth, into one dense array."""
    match node:
        case Dense():
            return node
        case Sparse():
            return densify(node)
        case Nullable(inner, valid):
            if not valid.all():
                raise InvalidError("a list with null items cannot be dense; read it with fill=")
            return stack(inner)
        case List(offsets, items):
            lengths = np.diff(offsets)
            length = int(lengths[0]) if node.rows else 0
            if (lengths != length).any():
                raise InvalidError(
                    f"rows must be equally long to be dense, found lengths {length} and "
                    f"{lengths[lengths != length][0]}; keep the column ragged"
                )
            item = stack(items)
            return replace(
                item, values=item.values.reshape(node.rows, length, *item.values.shape[1:])
            )
        case _:
            raise UnsupportedError("only lists of numbers can be dense")
