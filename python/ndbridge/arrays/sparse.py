"""Sparse columns, to and from scipy. scipy is imported late: executors may not have it."""

import math
from typing import Any

import numpy as np

from ..errors import InvalidError, require_version
from .cast import cast_values
from .dtypes import Array, name_of
from .foreign import is_of
from .nodes import Reshaped, Sparse, index_dtype
from .runs import check_indices, offsets_of, rise_within_rows, row_of_each


def is_sparse(value: Any) -> bool:
    return is_of(value, "scipy.sparse", "spmatrix", "sparray")


def from_scipy(matrix: Any) -> Sparse | Reshaped:
    """Converts a scipy matrix to sorted rows, adding up repeats. The matrix stays as it is."""
    shape = tuple(map(int, matrix.shape))
    if len(shape) != 2:
        coo = matrix.tocoo()
        *leading, columns = coo.coords
        rows = np.ravel_multi_index(leading, shape[:-1]) if leading else np.zeros_like(columns)
        flat = from_entries(rows, columns, coo.data, math.prod(shape[:-1]), shape[-1])
        return Reshaped(flat, shape)
    if matrix.format == "csr":
        offsets = matrix.indptr.astype(np.int64)
        if offsets[0] or offsets[-1] > len(matrix.indices) or (offsets[1:] < offsets[:-1]).any():
            raise InvalidError("the indptr of a CSR matrix must rise from 0 to its entry count")
        indices, values = matrix.indices[: offsets[-1]], matrix.data[: offsets[-1]]
        return from_rows(offsets, indices, values, shape[1])
    coo = matrix.tocoo(copy=False)
    return from_entries(coo.row, coo.col, coo.data, *shape)


def stacked(matrices: list[Any], first_rows: Array) -> Sparse:
    """Stacks COO matrices of one width, each below the last."""
    rows, columns, values = (
        np.concatenate([getattr(m, part) for m in matrices]) for part in ("row", "col", "data")
    )
    rows = rows + np.repeat(first_rows[:-1], [len(matrix.data) for matrix in matrices])
    return from_entries(rows, columns, values, int(first_rows[-1]), int(matrices[0].shape[1]))


def from_entries(rows: Array, columns: Array, values: Array, height: int, width: int) -> Sparse:
    if len(rows) and (rows.min() < 0 or rows.max() >= height):
        raise InvalidError(f"sparse row numbers must lie within the {height} rows")
    if (rows[1:] < rows[:-1]).any():
        order = np.argsort(rows, kind="stable")
        columns, values = columns[order], values[order]
    return from_rows(offsets_of(np.bincount(rows, minlength=height)), columns, values, width)


def from_rows(offsets: Array, indices: Array, values: Array, width: int) -> Sparse:
    """Builds a sparse column from CSR arrays, sorting each row and adding up repeats."""
    dtype = name_of(values.dtype)
    values = values.astype(dtype, copy=False)
    if not rise_within_rows(offsets, indices):
        rows = row_of_each(offsets)
        order = np.lexsort((indices, rows))
        indices, values = indices[order], values[order]
        first = np.ones(len(indices), bool)
        first[1:] = (indices[1:] != indices[:-1]) | (rows[1:] != rows[:-1])
        offsets, indices = offsets_of(first)[offsets], indices[first]
        values = np.add.reduceat(values, np.flatnonzero(first), dtype=values.dtype)
    check_indices(offsets, indices, width, InvalidError)
    return Sparse(offsets, indices.astype(index_dtype(width), copy=False), values, dtype, width)


def to_scipy(node: Sparse) -> Any:
    from scipy.sparse import csr_array

    values = node.values
    if node.dtype in ("float16", "bfloat16"):  # scipy has neither; float32 holds both exactly
        values = cast_values(values, node.dtype, "float32")
    # scipy wants one index type, and narrowing the offsets spares a copy of the indices.
    index = index_dtype(max(node.width or 0, node.rows, len(values)))
    parts = (values, node.indices.astype(index, copy=False), node.offsets.astype(index, copy=False))
    matrix = csr_array(parts, shape=(node.rows, node.width or 0), copy=False)
    matrix.has_canonical_format = True
    return matrix


def reshaped_to_scipy(node: Sparse, shape: tuple[int, ...]) -> Any:
    from scipy.sparse import coo_array

    if len(shape) != 2:
        require_version("scipy", "1.15", f"a sparse array of rank {len(shape)}")
    flat = to_scipy(node)
    leading = np.unravel_index(row_of_each(node.offsets), shape[:-1]) if shape[:-1] else ()
    result = coo_array((flat.data, (*leading, flat.indices)), shape=shape)
    return result.tocsr() if len(shape) <= 2 else result
