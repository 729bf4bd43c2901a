"""The commonest values and a sample of the rows, for each group, in bounded memory."""

from typing import Any

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.nodes import Node, Text
from ..arrays.to_python import to_python
from ..read.hashing import hashes
from ..read.keys import codes_of

_MOST_VALUES, _MOST_VALUE_BYTES = 20_000, 4 << 20
_SAMPLE_ROWS, _SAMPLE_CELLS, _LEAST_OF_A_GROUP = 100_000, 1 << 22, 32


class Tally:
    """Counts the values of a column. Past some thousands of them, it forgets the rarest."""

    def __init__(self) -> None:
        self._values: list[Node] = []  # at most one, with a row for each count
        self._keys, self._groups, self._counts = np.zeros(0, np.uint64), *np.zeros((2, 0), np.int64)
        self.is_exact = True

    def add(self, values: Node, groups: Array) -> None:
        """Counts values that are not null, each in its group."""
        keys = hashes(codes_of(values), groups.astype(np.uint64))
        keys, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        values, groups = (
            concat([*self._values, values.take(firsts)]),
            np.r_[self._groups, groups[firsts]],
        )
        keys, kept, places = np.unique(np.r_[self._keys, keys], True, True)
        counts = np.bincount(places, np.r_[self._counts, counts]).astype(np.int64)
        ranks = _ranks(groups[kept], -counts)
        best = ranks.argsort(kind="stable")[:_MOST_VALUES]
        if isinstance(values, Text):
            best = best[np.diff(values.offsets)[kept[best]].cumsum() <= _MOST_VALUE_BYTES]
        self.is_exact &= len(best) == len(keys)
        self._keys, self._counts, self._groups = keys[best], counts[best], groups[kept[best]]
        self._values = [values.take(kept[best])]

    def by_group(self, count: int) -> list[dict[Any, int]]:
        """For each group its values with their counts, from the commonest on."""
        found: list[dict[Any, int]] = [{} for _ in range(count)]
        values = to_python(self._values[0]).tolist() if self._values else []
        for group, value, rows in zip(
            self._groups.tolist(), values, self._counts.tolist(), strict=True
        ):
            found[group][value] = rows
        return found


class Sample:
    """Equally many random rows of each group, or all the rows while those are few enough."""

    def __init__(self, columns: int) -> None:
        self._room, self._seen = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(columns, 1)), 0
        self._parts = [(np.zeros(0, np.uint64), np.zeros(0, np.int64), np.zeros((0, columns)))]
        self._limits = np.zeros(0, np.uint64)  # for each group, what a row must draw less than

    def add(self, columns: list[Array], groups: Array, count: int) -> None:
        draws = hashes(0, np.arange(self._seen, self._seen + len(groups), dtype=np.uint64))
        self._seen += len(groups)
        self._limits = np.r_[self._limits, np.full(count - len(self._limits), 2**64 - 1, np.uint64)]
        rows = np.flatnonzero(draws <= self._limits[groups])
        values = np.array([column[rows] for column in columns]).reshape(len(columns), len(rows))
        self._parts.append((draws[rows], groups[rows], values.T))
        each = max(self._room // count, _LEAST_OF_A_GROUP)
        if sum(len(part[0]) for part in self._parts) > each * count:
            draws, groups, values = map(np.concatenate, zip(*self._parts, strict=True))
            ranks = _ranks(groups, draws)
            self._limits[groups[ranks == each - 1]] = draws[ranks == each - 1]
            self._parts = [(draws[ranks < each], groups[ranks < each], values[ranks < each])]

    def quantiles(self, shares: list[float], count: int) -> Array:
        """By group, column and share. NaN is skipped, and stands where a group has no number."""
        _, groups, values = map(np.concatenate, zip(*self._parts, strict=True))
        found = np.full((count, values.shape[1], len(shares)), np.nan)
        order = groups.argsort()
        for group, rows in enumerate(np.split(order, groups[order].searchsorted(range(1, count)))):
            if len(rows):
                found[group] = _quantiles(np.sort(values[rows].T), shares)
        return found


@np.errstate(all="ignore")
def _quantiles(rising: Array, shares: list[float]) -> Array:
    """Interpolates as numpy does, whose own way with NaN goes through Python for each row."""
    places = np.outer(np.maximum((rising == rising).sum(axis=1) - 1, 0), shares)
    low, high = (np.take_along_axis(rising, f(places).astype(int), 1) for f in (np.floor, np.ceil))
    return np.asarray(np.where(low == high, low, low + (high - low) * (places % 1)))


def _ranks(groups: Array, keys: Array) -> Array:
    """Each item's place within its group, by rising keys."""
    order, ranks = np.lexsort((keys, groups)), np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks
