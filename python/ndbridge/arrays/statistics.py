"""The count, mean, spread and range of each feature, gathered a part of the rows at a time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .cast import cast_values
from .dtypes import Array
from .nodes import Dense, Sparse

FEATURE_BYTES = 56  # in a part


@dataclass(frozen=True, eq=False)
class Statistics:
    """What `Dataset.statistics` gives. Each figure is an array in the shape of one row.

    Attributes:
        count: How many numbers a feature has. With none, its other figures are NaN.
        mean: Their mean.
        std: Their standard deviation, as that of a population.
        min: The least.
        max: The greatest.
    """

    count: Array
    mean: Array
    std: Array
    min: Array
    max: Array


class Part(NamedTuple):
    """The figures of some features in some rows, without the zeros that sparse rows leave out."""

    features: Array | None  # None stands for all
    entries: Array  # that sparse rows store, NaN included
    numbers: Array
    mean: Array
    squares: Array  # of the distances from the mean
    low: Array
    high: Array


class Moments:
    """Running statistics, joined by means and squared distances, which loses no precision.

    Parts are only kept until together they are as wide as a row, so few entries cost little.
    """

    def __init__(self, width: int) -> None:
        self._width, self._held, self._is_joined = width, 0, False
        self.parts: list[Part] = []
        self.zeros: Any = (
            0  # the sparse rows: each is a zero in the features that it has no entry for
        )

    @np.errstate(all="ignore")
    def add(self, node: Dense | Sparse) -> None:
        """Adds a column's rows to the statistics, skipping NaN."""
        if isinstance(node, Sparse):
            self.add_zeros(node.rows)
        if node.values.size:
            values = cast_values(node.values, node.dtype, "float64")
            if isinstance(node, Sparse):
                self.add_part(_summarize_sparse(node.indices, values, self._width))
            else:
                self.add_part(_summarize_dense(values.reshape(node.rows, -1)))

    @np.errstate(all="ignore")
    def add_to_groups(self, values: Array, groups: Array | int, count: int) -> None:
        """Adds rows of float64 features, where each of `count` groups has features of its own."""
        features = values.shape[1]
        if count * features > self._width:
            self._widen(count * features)
        if values.size and isinstance(groups, int):
            own = groups * features + np.arange(features)
            self.add_part(_summarize_dense(values)._replace(features=own))
        elif values.size:
            places = (np.asarray(groups)[:, None] * features + np.arange(features)).ravel()
            part = _summarize_sparse(places, values.ravel(), self._width)
            self.add_part(part._replace(entries=np.zeros_like(part.entries)))

    def _widen(self, width: int) -> None:
        more = _empty_part(width - self._width)
        pairs = zip(self._merge_parts()[1:], more[1:], strict=True)
        self.parts, self._width = [Part(None, *map(np.concatenate, pairs))], width

    def add_zeros(self, rows: int) -> None:
        self.zeros += rows

    def add_part(self, part: Part) -> None:
        self.parts.append(part)
        self._held += len(part.numbers)
        if len(self.parts) > 1 and self._held >= self._width:
            self._merge_parts()

    @np.errstate(all="ignore")
    def result(self, shape: tuple[int, ...]) -> Statistics:
        """Computes the final figures, each in the shape of one row."""
        whole = self._merge_parts()
        absent, nothing = self.zeros - whole.entries, np.zeros(self._width)
        zeros = np.where(absent > 0, 0.0, np.nan)
        whole = _merge_two(whole, Part(None, absent, absent, nothing, nothing, zeros, zeros))
        # A sum's rounding would give a constant feature a tiny spread, to be divided by.
        varies = whole.low < whole.high
        mean = np.where(varies, whole.mean, whole.low)
        std = np.where(varies, np.sqrt(whole.squares / whole.numbers), whole.high - whole.low)
        fields = whole.numbers, mean, std, whole.low, whole.high
        return Statistics(*(field.reshape(shape)[()] for field in fields))

    def _merge_parts(self) -> Part:
        """Joins the parts, into one that has every feature and is ours to change."""
        if not self._is_joined:
            self.parts.insert(0, _empty_part(self._width))
        whole, *others = self.parts
        for part in others:
            if (at := part.features) is None:
                whole = _merge_two(whole, part)
                continue
            joined = _merge_two(Part(at, *(figures[at] for figures in whole[1:])), part)
            for figures, new in zip(whole[1:], joined[1:], strict=True):
                figures[at] = new
        self.parts, self._is_joined = [whole], True
        return whole


def _empty_part(width: int) -> Part:
    counts, sums = np.zeros((2, width), np.int64), np.zeros((2, width))
    return Part(None, counts[0], counts[1], sums[0], sums[1], *np.full((2, width), np.nan))


def _summarize_dense(values: Array) -> Part:
    unknown = np.isnan(values)
    count = len(values) - unknown.sum(axis=0)
    mean = np.nansum(values, axis=0) if unknown.any() else values.sum(axis=0)
    mean /= np.maximum(count, 1)
    distances = values - mean
    distances[unknown] = 0
    squares = np.einsum("ij,ij->j", distances, distances)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return Part(None, np.zeros_like(count), count, mean, squares, low, high)


def _summarize_sparse(places: Array, values: Array, width: int) -> Part:
    features = None
    if 4 * len(places) < width:  # or else sorting would cost more than the width does
        features, places = np.unique(places, return_inverse=True)
        width = len(features)
    count = entries = np.bincount(places, minlength=width)
    if not (known := ~np.isnan(values)).all():
        places, values = places[known], values[known]
        count = np.bincount(places, minlength=width)
    mean = np.bincount(places, values, width) / np.maximum(count, 1)
    squares = np.bincount(places, (values - mean[places]) ** 2, width)
    low, high = np.full((2, width), np.nan)
    np.fmin.at(low, places, values)
    np.fmax.at(high, places, values)
    return Part(features, entries, count, mean, squares, low, high)


@np.errstate(all="ignore")
def _merge_two(a: Part, b: Part) -> Part:
    """Combines the figures of two parts that have the same features."""
    count = a.numbers + b.numbers
    share, distance = b.numbers / np.maximum(count, 1), b.mean - a.mean
    squares = a.squares + b.squares + (a.numbers * share) * distance * distance
    weighted = a.mean * (1 - share) + b.mean * share  # which rounds more, but cannot overflow
    mean = np.where(np.isfinite(distance), a.mean + distance * share, weighted)
    low, high = np.fmin(a.low, b.low), np.fmax(a.high, b.high)
    return Part(a.features, a.entries + b.entries, count, mean, squares, low, high)
