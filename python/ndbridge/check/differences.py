"""Finds the rows in which two columns differ, whatever their layouts, without densifying."""

import math

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.concat import in_full
from ..arrays.dtypes import INTEGERS, NUMERIC, Array, bits, is_time
from ..arrays.layouts import to_list
from ..arrays.missing_times import nat_as_null
from ..arrays.nodes import (
    Dense,
    List,
    Node,
    Nullable,
    Sparse,
    Struct,
    Text,
    as_column,
    split_nulls,
    valid_rows,
)
from ..arrays.runs import positions, row_of_each
from ..arrays.to_python import to_python


class Comparer:
    def __init__(self, rtol: float, atol: float) -> None:
        self._rtol, self._atol = rtol, atol
        self.largest_error: float | None = None

    def rows(self, a: Node, b: Node) -> Array:
        """Flags each row that differs between two columns of equal length."""
        if isinstance(b, Nullable | Sparse) and not isinstance(a, Nullable):
            return self._diff_nullable(a, b) if isinstance(b, Nullable) else self._diff_sparse(a, b)
        match a := as_column(a):
            case Nullable():
                return self._diff_nullable(a, b)
            case Sparse():
                return self._diff_sparse(a, b)
            case Struct(fields) if isinstance(b, Struct):
                shared = [self.rows(f, b.fields[n]) for n, f in fields.items() if n in b.fields]
                return np.asarray(np.any([np.zeros(a.rows, bool), *shared], axis=0))
            case Text() if isinstance(b, Text):
                as_bytes = (List(text.offsets, Dense(text.data, "uint8")) for text in (a, b))
                return Comparer(0, 0).rows(*as_bytes)
            case Dense() if isinstance(b, Dense):
                return self._diff_dense(a, b)
            case Dense() | List() if _has_items(a) and _has_items(b):
                return self._diff_lists(_as_list(a, b), _as_list(b, a))
            case Struct() | Text() | Dense() | List():  # against another kind
                return np.ones(a.rows, bool)

    def _diff_nullable(self, a: Node, b: Node) -> Array:
        left, right = valid_rows(nat_as_null(a)), valid_rows(nat_as_null(b))
        return self._diff_chosen(left & right, split_nulls(a)[0], split_nulls(b)[0], left != right)

    def _diff_dense(self, a: Dense, b: Dense) -> Array:
        width = math.prod(a.values.shape[1:])
        if width != math.prod(b.values.shape[1:]):
            return np.ones(a.rows, bool)
        left, right = (Dense(n.values.reshape(-1), n.dtype) for n in (a, b))
        return np.asarray(self._diff_elements(left, right).reshape(a.rows, width).any(axis=1))

    def _diff_chosen(self, chosen: Array, a: Node, b: Node, otherwise: Array) -> Array:
        if chosen.all():
            return self.rows(a, b)
        rows = np.flatnonzero(chosen)
        otherwise[rows] = self.rows(a.take(rows), b.take(rows))
        return otherwise

    def _diff_lists(self, a: List, b: List) -> Array:
        unequal = np.diff(a.offsets) != np.diff(b.offsets)
        if unequal.any():
            return self._diff_chosen(~unequal, a, b, unequal)
        return _any_in_row(row_of_each(a.offsets), self.rows(a.item, b.item), a.rows)

    def _diff_sparse(self, left: Node, right: Node) -> Array:
        """Compares wherever either stores an entry; an entry that is not stored is +0."""
        (a, a_widths), (b, b_widths) = _as_sparse(left), _as_sparse(right)
        if a is None or b is None:
            return np.ones(left.rows, bool)
        rows, x, y = _union(a, b)
        differing = self._diff_elements(Dense(x, a.dtype), Dense(y, b.dtype))
        return np.asarray(_any_in_row(rows, differing, a.rows) | (a_widths != b_widths))

    def _diff_elements(self, a: Dense, b: Dense) -> Array:
        differing = _unequal_values(a, b)
        if is_time(a.dtype) or is_time(b.dtype) or not differing.any():
            return differing
        x, y = (_exact(Dense(n.values[differing], n.dtype), a.dtype == b.dtype) for n in (a, b))
        with np.errstate(all="ignore"):
            errors = np.abs(x - y).astype(np.float64)
            both_nan = np.asarray((x != x) & (y != y), bool)
            errors = np.where(both_nan, 0, np.where(np.isnan(errors), np.inf, errors))
            if self._rtol or self._atol:
                allowed = self._atol + self._rtol * np.abs(x).astype(np.float64)
                differing[differing] = ~(both_nan | (np.isfinite(errors) & (errors <= allowed)))
        self.largest_error = max(self.largest_error or 0, float(errors.max()))
        return differing


def _union(a: Sparse, b: Sparse) -> tuple[Array, Array, Array]:
    """For each position that either stores: its row, and the value that each has there."""
    if np.array_equal(a.offsets, b.offsets) and np.array_equal(a.indices, b.indices):
        return row_of_each(a.offsets), a.values, b.values
    rows = np.concatenate([row_of_each(a.offsets), row_of_each(b.offsets)])
    columns = np.concatenate([a.indices, b.indices])
    order = np.lexsort((columns, rows))
    new = np.append(True, (np.diff(rows[order]) != 0) | (np.diff(columns[order]) != 0))
    places = np.empty(len(order), np.int64)
    places[order] = np.cumsum(new) - 1
    left, right = np.zeros(new.sum(), a.values.dtype), np.zeros(new.sum(), b.values.dtype)
    left[places[: len(a.values)]] = a.values
    right[places[len(a.values) :]] = b.values
    return rows[order][new], left, right


def _any_in_row(rows: Array, flags: Array, count: int) -> Array:
    return np.bincount(rows[flags], minlength=count) > 0


def _as_float64(node: Dense) -> Array:
    return cast_values(node.values, node.dtype, "float64")


def _exact(node: Dense, alike: bool) -> Array:
    """Numbers that subtract without overflow, and integers of one type without rounding."""
    return node.values.astype(object) if alike and node.dtype in INTEGERS else _as_float64(node)


def _unequal_values(a: Dense, b: Dense) -> Array:
    if a.dtype == b.dtype:
        return np.asarray(bits(a.values) != bits(b.values))
    if is_time(a.dtype) or is_time(b.dtype):
        if a.dtype[:8] != b.dtype[:8]:
            return np.asarray(
                a.values != b.values if "int64" in (a.dtype, b.dtype) else np.ones(a.rows, bool)
            )
        left, right = to_python(a), to_python(b)
        return np.asarray((left != right) & ~(np.isnat(left) & np.isnat(right)))
    if a.dtype not in NUMERIC or b.dtype not in NUMERIC:
        return np.asarray(to_python(a).astype(object) != to_python(b).astype(object))
    x, y = _as_float64(a), _as_float64(b)
    differing: Array = (bits(x) != bits(y)) & ~(np.isnan(x) & np.isnan(y))
    if (large := ~differing & (np.abs(x) >= 2**53)).any():  # where float64 may hide a difference
        left, right = (
            n.values[large] if n.dtype in INTEGERS else f[large] for n, f in ((a, x), (b, y))
        )
        differing[large] = left.astype(object) != right.astype(object)
    return differing


def _has_items(node: Node) -> bool:
    return isinstance(node, List) or (isinstance(node, Dense) and node.values.ndim > 1)


def _flat_rows(node: Node) -> Node:
    if isinstance(node, Dense) and node.values.ndim > 2:
        return Dense(node.values.reshape(node.rows, math.prod(node.values.shape[1:])), node.dtype)
    return node


def _as_list(node: Node, other: Node) -> List:
    """Converts to lists. Against flat lists, flattens the axes that `shapes=` made from such."""
    item = split_nulls(other.item)[0] if isinstance(other, List) else None
    flat = isinstance(item, Dense) and item.values.ndim == 1
    return to_list(_flat_rows(node) if flat else node)


def _as_sparse(node: Node) -> tuple[Sparse | None, Array | int | None]:
    """Converts to sparse vectors, and gives the rows' widths too; or None twice if it cannot."""
    node = _flat_rows(node)
    if isinstance(node, Dense) and node.values.ndim == 2:
        node = in_full(node)
    if isinstance(node, List) and isinstance(node.item, Dense) and node.item.values.ndim == 1:
        lengths = np.diff(node.offsets)
        columns = positions(np.zeros_like(lengths), lengths)
        return Sparse(node.offsets, columns, node.item.values, node.item.dtype, None), lengths
    return (node, node.width) if isinstance(node, Sparse) else (None, None)
