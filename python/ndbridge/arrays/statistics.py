"""The count, mean, spread and range of each feature, gathered a part of the rows at a time."""

from dataclasses import dataclass

import numpy as np

from .cast import cast_values
from .dtypes import Array
from .layouts import check_dense_size
from .nodes import Dense, Sparse


@dataclass(frozen=True, eq=False)
class Statistics:
    """Each is shaped as one row. A feature with no number in it has a count of 0, and NaNs."""

    count: Array
    mean: Array
    std: Array
    min: Array
    max: Array


class Moments:
    """Parts are joined by their means and squared distances, which loses no precision."""

    def __init__(self, width: int) -> None:
        check_dense_size((5, width), 8)
        self._count = np.zeros(width, np.int64)
        self._mean, self._squares = np.zeros(width), np.zeros(width)
        self._low, self._high = np.full(width, np.nan), np.full(width, np.nan)

    @np.errstate(all="ignore")
    def add(self, node: Dense | Sparse) -> None:
        """NaN is skipped."""
        if not node.values.size:
            self.add_zeros(node.rows)
            return
        values = cast_values(node.values, node.dtype, "float64")
        if isinstance(node, Dense):
            self._add_dense(values.reshape(node.rows, -1))
        else:
            self.add_zeros(node.rows - np.bincount(node.indices, minlength=len(self._count)))
            known = ~np.isnan(values)
            self._add_entries(node.indices[known], values[known])

    @np.errstate(all="ignore")
    def add_zeros(self, count: Array | int) -> None:
        zeros = np.where(np.greater(count, 0), 0.0, np.nan)
        self._join(count, 0.0, 0.0, zeros, zeros)

    def _add_dense(self, values: Array) -> None:
        unknown = np.isnan(values)
        count = len(values) - unknown.sum(axis=0)
        mean = np.nansum(values, axis=0) if unknown.any() else values.sum(axis=0)
        mean /= np.maximum(count, 1)
        distances = values - mean
        distances[unknown] = 0
        squares = np.einsum("ij,ij->j", distances, distances)
        self._join(count, mean, squares, np.fmin.reduce(values), np.fmax.reduce(values))

    def _add_entries(self, features: Array, values: Array) -> None:
        width = len(self._count)
        count = np.bincount(features, minlength=width)
        mean = np.bincount(features, values, width) / np.maximum(count, 1)
        squares = np.bincount(features, (values - mean[features]) ** 2, width)
        np.fmin.at(self._low, features, values)
        np.fmax.at(self._high, features, values)
        self._join(count, mean, squares, np.nan, np.nan)

    def _join(self, count: Array | int, *others: Array | float) -> None:
        mean, squares, low, high = others
        share = count / np.maximum(self._count + count, 1)
        self._squares += squares + (self._count * share) * (mean - self._mean) * (mean - self._mean)
        self._mean = self._mean * (1 - share) + mean * share
        self._count += count
        self._low, self._high = np.fmin(self._low, low), np.fmax(self._high, high)

    @np.errstate(all="ignore")
    def result(self, shape: tuple[int, ...]) -> Statistics:
        # A sum's rounding would give a constant feature a tiny spread, to be divided by.
        varies = self._low < self._high
        mean = np.where(varies, self._mean, self._low)
        std = np.where(varies, np.sqrt(self._squares / self._count), self._high - self._low)
        fields = self._count, mean, std, self._low, self._high
        return Statistics(*(field.reshape(shape)[()] for field in fields))
