"""The order of rows in an epoch: see "Batch order" in FORMAT.md."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.runs import offsets_of, positions
from ..read.hashing import hash_of, hashes, permutation

MOST_WINDOW_ROWS = 1 << 20
_STREAMS_WINDOW_BYTES = 256 << 20
STRIPES = 128


@dataclass(frozen=True)
class Window:
    """Positions `first` to `end` of the order. `picks` gives their places in the ranges' rows."""

    first: int
    ranges: list[tuple[int, int]]
    picks: Callable[[], Array]
    size: int | None = None  # unless it has each of those rows once

    @cached_property
    def rows(self) -> int:
        return sum(stop - start for start, stop in self.ranges)

    @property
    def end(self) -> int:
        return self.first + (self.rows if self.size is None else self.size)

    def row_numbers(self, picks: Array) -> Array:
        starts, stops = np.array(self.ranges, np.int64).T
        return positions(starts, stops - starts).take(picks)


class Order(ABC):
    @abstractmethod
    def window_at(self, position: int) -> Window: ...

    def between(self, first: int, end: int) -> Window:
        """A window of exactly these positions, of which there must be some."""
        windows = [self.window_at(first)]
        while windows[-1].end < end:
            windows.append(self.window_at(windows[-1].end))
        ranges = _union([some for window in windows for some in window.ranges])

        def picks() -> Array:
            own = [w.picks()[max(first - w.first, 0) : end - w.first] for w in windows]
            return np.concatenate(list(map(partial(_picks_among, ranges), windows, own)))

        return Window(first, ranges, picks, end - first)


class StoredOrder(Order):
    def __init__(self, rows: int, read_ahead: int) -> None:
        self._rows = rows
        self._read_ahead = read_ahead

    def window_at(self, position: int) -> Window:
        stop = min(self._rows, position + self._read_ahead)
        return Window(position, [(position, stop)], partial(np.arange, stop - position))


class ShuffledOrder(Order):
    def __init__(self, rows: int, seed: int, epoch: int, window: int) -> None:
        self._blocks = _Blocks(rows, seed, epoch, window, min(STRIPES, window))

    def window_at(self, position: int) -> Window:
        blocks = self._blocks
        number, first, count = blocks.window_at(position)
        ranges = _joined_ranges(blocks.starts[number], blocks.sizes[number])
        key = hash_of(hash_of(blocks.key, 1), number)
        return Window(first, ranges, partial(permutation, key, count))


class StoredStreams(Order):
    """The positions that fall to some of the streams, counted without those of the others."""

    def __init__(self, rows: int, streams: int, ours: range, read_ahead: int) -> None:
        numbers, (length, extra) = np.array(ours), divmod(rows, streams)
        self._starts = numbers * length + np.minimum(numbers, extra)
        self._lengths = length + (numbers < extra)
        self._read_ahead = -(-read_ahead // len(ours))

    def window_at(self, position: int) -> Window:
        item = position // len(self._starts)
        sizes = np.clip(self._lengths - item, 0, self._read_ahead)
        items = np.arange(sizes[0])[:, None]
        picks = (items + offsets_of(sizes)[:-1])[items < sizes]
        return Window(item * len(sizes), _joined_ranges(self._starts + item, sizes), lambda: picks)


class ShuffledStreams(Order):
    """Counts positions as `StoredStreams` does. `size` is the bytes that hold the rows."""

    def __init__(
        self,
        rows: int,
        streams: int,
        ours: range,
        seed: int,
        epoch: int,
        window: int | None,
        size: int,
    ) -> None:
        row_bytes = 1 << max(-(-size // max(rows, 1)) - 1, 0).bit_length()
        window = window or min(max(_STREAMS_WINDOW_BYTES // row_bytes, STRIPES), MOST_WINDOW_ROWS)
        length, window = rows // streams, -(-window // streams)
        stripes = max(min(window, length) * row_bytes >> 20, -(-STRIPES // streams))
        stripes = min(STRIPES if size <= 32 << 20 else stripes, STRIPES, window)
        self._rows, self._streams, self._ours = rows, streams, np.array(ours)
        self._blocks = blocks = _Blocks(length, seed, epoch, window, stripes)
        turns = hashes(hash_of(blocks.key, 2), np.arange(stripes, dtype=np.uint64)) >> np.uint64(33)
        lanes = (self._ours[:, None] + turns.view(np.int64)) % streams
        # From a block's place in one stream's share to its rows, for each stream and stripe.
        self._shifts = (streams - 1) * blocks.starts.min(axis=0) + lanes * blocks.sizes.sum(axis=0)

    def window_at(self, position: int) -> Window:
        blocks, ours = self._blocks, self._ours
        number, first, count = blocks.window_at(position // len(ours))
        odd_rows = self._rows // self._streams * self._streams + ours
        is_longer = (odd_rows < self._rows) & (number == len(blocks.starts) - 1)
        starts = np.column_stack([self._shifts + blocks.starts[number], odd_rows]).ravel()
        sizes = np.column_stack([np.tile(blocks.sizes[number], (len(ours), 1)), is_longer]).ravel()
        rising = starts.argsort(kind="stable")
        places = np.empty_like(starts)
        places[rising] = offsets_of(sizes[rising])[:-1]
        lists, firsts = positions(places, sizes), offsets_of(count + is_longer)[:-1]
        keys = hashes(hash_of(blocks.key, 1), (number * self._streams + ours).astype(np.uint64))
        picks, longer = np.empty((count + 1, len(ours)), np.int64), int(is_longer.sum())
        for some, length in ((slice(longer), count + 1), (slice(longer, None), count)):
            order = permutation(keys[some, None], length) + firsts[some, None]
            picks[:length, some] = lists.take(order).T
        ranges = _joined_ranges(starts[rising], sizes[rising])
        return Window(first * len(ours), ranges, lambda: picks.ravel()[: len(lists)])


class _Blocks:
    """The `starts` and `sizes` of an epoch's blocks, by window and stripe."""

    def __init__(self, rows: int, seed: int, epoch: int, window: int, stripes: int) -> None:
        self.key, windows = epoch_key(seed, epoch), max(1, -(-rows // window))
        stripe_keys = hashes(hash_of(self.key, 0), np.arange(stripes, dtype=np.uint64))
        blocks = permutation(stripe_keys[:, None], windows).T + np.arange(stripes) * windows
        size, extra = divmod(rows, windows * stripes)
        self.starts = blocks * size + np.minimum(blocks, extra)
        self.sizes = size + (blocks < extra)
        self._firsts = offsets_of(self.sizes.sum(axis=1))

    def window_at(self, position: int) -> tuple[int, int, int]:
        """The number, first position and size of a position's window; past the end, the last."""
        number = int(self._firsts[:-1].searchsorted(position, "right")) - 1
        first, stop = self._firsts[number : number + 2].tolist()
        return number, first, stop - first


def epoch_key(seed: int, epoch: int) -> int:
    """The hash key of one epoch's order, which FORMAT.md calls K."""
    return hash_of(hash_of(0, seed), epoch)


def _joined_ranges(starts: Array, sizes: Array) -> list[tuple[int, int]]:
    """Turns blocks into ranges, and joins those that touch, to be read as one."""
    starts, stops = starts[sizes > 0], (starts + sizes)[sizes > 0]
    apart = starts[1:] != stops[:-1]
    bounds = starts[np.append(True, apart)].tolist(), stops[np.append(apart, True)].tolist()
    return list(zip(*bounds, strict=True))


def _union(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    starts, stops = np.sort(np.array(ranges, np.int64), axis=0).T
    starts = np.maximum(starts, np.append(0, stops[:-1]))  # so that none overlap
    return _joined_ranges(starts, stops - starts)


def _picks_among(ranges: list[tuple[int, int]], window: Window, picks: Array) -> Array:
    """Turns a window's picks into places in ranges that cover its own."""
    if window.ranges == ranges:
        return picks
    (starts, stops), (own, ends) = (np.array(r, np.int64).T for r in (ranges, window.ranges))
    homes = starts.searchsorted(own, "right") - 1
    firsts = offsets_of(stops - starts)[homes] + own - starts[homes]
    return positions(firsts, ends - own).take(picks)
