"""The order of a mix: see "The orders of mixes, groups and buckets" in docs/architecture.md."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import accumulate

import numpy as np

from ..arrays.dtypes import Array
from ..read.hashing import hash_of, hashes, permutation
from .order import Order, ShuffledOrder, Window

MAX_ROWS = 1 << 40
_SLAB = 1 << 14  # stays in the processor's cache, and no product overflows


@dataclass(frozen=True)
class Shares:
    sizes: tuple[int, ...]  # the rows that each source has
    counts: tuple[int, ...]  # and those that it gives to an epoch

    @staticmethod
    def of(sizes: Sequence[int], shares: Sequence[float], rows: int) -> "Shares":
        """Divides the rows by the shares. What rounding leaves goes to the largest remainders."""
        total = sum(map(Fraction, shares))
        exact = [Fraction(share) * rows / total for share in shares]
        counts = list(map(int, exact))
        neediest = sorted(range(len(counts)), key=lambda source: counts[source] - exact[source])
        for source in neediest[: rows - sum(counts)]:
            counts[source] += 1
        return Shares(tuple(sizes), tuple(counts))


class MixedOrder(Order):
    """The order of a mix, over the rows of its sources laid end to end."""

    def __init__(self, shares: Shares, seed: int | None, epoch: int, window: int) -> None:
        self._shares, self._epoch, self._window = shares, epoch, window
        self._rows, self._passes = sum(shares.counts), []
        for source, (size, count) in enumerate(zip(shares.sizes, shares.counts, strict=True)):
            own_seed = None if seed is None else hash_of(hash_of(2, seed), source)
            self._passes.append(_Passes(size, own_seed, max(-(-window * count // self._rows), 1)))

    def window_at(self, position: int) -> Window:
        """A window that ends with one of the main source, so that none is loaded twice."""
        counts, end = self._shares.counts, min(position + self._window, self._rows)
        if large := [n for n, passes in enumerate(self._passes) if not passes.is_small]:
            source = max(large, key=counts.__getitem__)

            def drawn(position: int) -> int:
                return self._epoch * counts[source] + _drawn_before(position, counts)[source]

            most = self._passes[source].window_at(drawn(position)).end
            end = bisect_right(range(end + 1), most, lo=position + 1, key=drawn) - 1
        return self.between(position, end)

    def between(self, first: int, end: int) -> Window:
        counts, firsts = self._shares.counts, accumulate(self._shares.sizes, initial=0)
        ranges: list[tuple[int, int]] = []
        parts: list[tuple[Window, int]] = []
        held = 0
        bounds = zip(_drawn_before(first, counts), _drawn_before(end, counts), strict=True)
        for passes, count, row, drawn in zip(self._passes, counts, firsts, bounds, strict=False):
            start, stop = (self._epoch * count + some for some in drawn)
            window = passes.between(start, stop) if start < stop else _NOTHING
            ranges += [(row + a, row + b) for a, b in window.ranges]
            parts.append((window, held))
            held += window.rows

        def picks() -> Array:
            return _interleave([window.picks() + shift for window, shift in parts], counts, first)

        return Window(first, ranges, picks, end - first)


_NOTHING = Window(0, [], partial(np.zeros, 0, np.int64))


class _Passes(Order):
    """One source's epochs, one after another without end."""

    def __init__(self, rows: int, seed: int | None, window: int) -> None:
        self._rows, self._seed, self._window = rows, seed, window
        self.is_small = rows <= window

    def window_at(self, position: int) -> Window:
        (number, within), rows = divmod(position, self._rows), self._rows
        if self._seed is None:
            stop = min(within + self._window, rows)
            return Window(position, [(within, stop)], partial(np.arange, stop - within))
        window = ShuffledOrder(rows, self._seed, number, self._window).window_at(within)
        return Window(number * rows + window.first, window.ranges, window.picks)

    def between(self, first: int, end: int) -> Window:
        if not self.is_small:
            return super().between(first, end)
        # A small source may go through thousands of passes at once.
        number, within = divmod(first, self._rows)
        count, size = -(-(within + end - first) // self._rows), end - first
        passes = partial(self._whole_passes, number, count)
        return Window(first, [(0, self._rows)], lambda: passes()[within : within + size], size)

    def _whole_passes(self, first: int, count: int) -> Array:
        """What `ShuffledOrder` gives for so many epochs of one window."""
        if self._seed is None:
            return np.tile(np.arange(self._rows), count)
        numbers = np.arange(count, dtype=np.uint64) + np.uint64(first % 2**64)
        keys = hashes(hash_of(0, self._seed), numbers)
        for number in (1, 0):
            keys = hashes(keys, np.full(1, number, np.uint64))
        if count * 1024 < self._rows:  # the kernel is faster, but takes one key at a time
            return np.concatenate([permutation(key, self._rows) for key in keys.tolist()])
        return permutation(keys[:, None], self._rows).ravel()


def _drawn_before(position: int, counts: Sequence[int]) -> list[int]:
    """Counts each source's rows before a position. Halves take turns, and so on within each."""
    if len(counts) == 1:
        return [position]
    half = len(counts) // 2
    left, _ = _drawn_from_first_half(position, counts)
    return _drawn_before(left, counts[:half]) + _drawn_before(position - left, counts[half:])


def _drawn_from_first_half(position: int, counts: Sequence[int]) -> tuple[int, int]:
    total = max(sum(counts), 1)
    return divmod(position * sum(counts[: len(counts) // 2]) + total // 2, total)


def _interleave(parts: Sequence[Array], counts: Sequence[int], first: int) -> Array:
    """Each source's picks, in the turns that they take from the position `first` on."""
    size, half = sum(map(len, parts)), len(counts) // 2
    if len(parts) == 1 or not size:
        return parts[0]
    ours, total = sum(counts[:half]), sum(counts)
    done, rest = _drawn_from_first_half(first, counts)
    left = _interleave(parts[:half], counts[:half], done)
    right = _interleave(parts[half:], counts[half:], first - done)
    picks = np.empty(size, np.int64)
    _scatter(picks, left, total - rest - 1, total, ours)
    _scatter(picks, right, rest, total, total - ours)
    return picks


def _scatter(picks: Array, own: Array, shift: int, total: int, count: int) -> None:
    """Puts item i at the place (i * total + shift) // count."""
    for start in range(0, len(own), _SLAB):
        base, rest = divmod(start * total + shift, count)
        some = own[start : start + _SLAB]
        picks[base:][(np.arange(len(some)) * total + rest) // count] = some
