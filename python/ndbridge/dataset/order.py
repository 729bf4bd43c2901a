"""The order of rows in an epoch: see "Batch order" in FORMAT.md."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.runs import offsets_of, positions

_STRIPES = 128


@dataclass(frozen=True)
class Window:
    """Positions `first` to `first + len(picks)` of the order. `picks` index the ranges' rows."""

    first: int
    ranges: list[tuple[int, int]]
    picks: Array

    def row_numbers(self) -> Array:
        starts, stops = np.array(self.ranges, np.int64).T
        return positions(starts, stops - starts)


class Order(ABC):
    @abstractmethod
    def window_at(self, position: int) -> Window: ...


class StoredOrder(Order):
    def __init__(self, rows: int, read_ahead: int) -> None:
        self._rows = rows
        self._read_ahead = read_ahead

    def window_at(self, position: int) -> Window:
        stop = min(self._rows, position + self._read_ahead)
        return Window(position, [(position, stop)], np.arange(stop - position))


class ShuffledOrder(Order):
    def __init__(self, rows: int, seed: int, epoch: int, window: int) -> None:
        key = _hash(_hash(0, seed), epoch)
        self._window_key = _hash(key, 1)
        windows, stripes = max(1, -(-rows // window)), min(_STRIPES, window)
        stripe_keys = _hashes(_hash(key, 0), np.arange(stripes, dtype=np.uint64))
        blocks = permutation(stripe_keys[:, None], windows).T + np.arange(stripes) * windows
        size, extra = divmod(rows, windows * stripes)
        self._starts = blocks * size + np.minimum(blocks, extra)
        self._stops = self._starts + size + (blocks < extra)
        self._firsts = offsets_of((self._stops - self._starts).sum(axis=1))

    def window_at(self, position: int) -> Window:
        number = int(self._firsts.searchsorted(position, "right")) - 1
        first, stop = self._firsts[number : number + 2].tolist()
        starts, stops = self._starts[number], self._stops[number]
        apart = starts[1:] != stops[:-1]  # blocks that touch are read as one
        bounds = starts[np.append(True, apart)].tolist(), stops[np.append(apart, True)].tolist()
        picks = permutation(_hash(self._window_key, number), stop - first)
        return Window(first, list(zip(*bounds, strict=True)), picks)


def permutation(key: int | Array, count: int) -> Array:
    """A column of keys gives a row for each."""
    # The number rides in the low bits of its hash, since sorting is much faster than argsort.
    numbers = np.arange(count, dtype=np.uint64)
    packed = _hashes(key, numbers)
    packed >>= np.uint64(33)
    packed <<= np.uint64(32)
    packed |= numbers
    packed.sort()
    packed &= np.uint64(0xFFFFFFFF)
    return packed.view(np.int64)


def _hash(key: int, number: int) -> int:
    return int(_hashes(key, np.array([number % 2**64], np.uint64))[0])


def _hashes(key: int | Array, numbers: Array) -> Array:
    """SplitMix64."""
    mixed: Array = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed
