"""Row maps that know how many rows they keep of each block, and work out which when asked."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.runs import offsets_of
from .hashing import hashes
from .row_maps import RowMap

BLOCK = 4096
BLOCKS_AT_ONCE = 16  # so that their hashes stay in the processor's cache


class Blocked(RowMap):
    """A row map that holds `counts`: how many rows it keeps of each block of its parent."""

    def __init__(self, counts: Array) -> None:
        self._starts = offsets_of(counts)
        self.rows = int(self._starts[-1])

    @abstractmethod
    def flags(self, blocks: Array) -> Array:
        """For each of these blocks, a flag for each row. Those past the parent's end are false."""

    @property
    def counts(self) -> Array:
        return np.diff(self._starts).astype(np.uint16)

    def between(self, start: int, stop: int) -> Array:
        first, last = self._starts.searchsorted([start, stop - 1], "right") - 1
        blocks = first + np.flatnonzero(np.diff(self._starts[first : last + 2]))
        numbers = np.concatenate([np.zeros(0, np.int64), *map(self._kept_rows, in_steps(blocks))])
        return numbers[start - self._starts[first] :][: stop - start]

    def take(self, rows: Array) -> Array:
        order = rows.argsort(kind="stable")
        rising, numbers = rows[order], np.empty(len(rows), np.int64)
        homes = self._starts.searchsorted(rising, "right") - 1
        for blocks, some, places in _by_block(homes):
            skipped = offsets_of(self._starts[blocks + 1] - self._starts[blocks])[places]
            found = self._kept_rows(blocks)[skipped + rising[some] - self._starts[homes[some]]]
            numbers[order[some]] = found
        return numbers

    def before(self, bounds: Array) -> Array:
        homes, rests = np.divmod(bounds.clip(0, BLOCK * (len(self._starts) - 1)), BLOCK)
        counts, inside = self._starts[homes], np.flatnonzero(rests)
        for blocks, some, places in _by_block(homes[inside]):
            running = self.flags(blocks).cumsum(axis=1, dtype=np.uint16)
            counts[inside[some]] += running[places, rests[inside[some]] - 1]
        return np.asarray(counts)

    def _kept_rows(self, blocks: Array) -> Array:
        places = np.flatnonzero(self.flags(blocks))
        shifts = (blocks - np.arange(len(blocks))) * BLOCK
        return np.asarray(places + shifts.repeat(self._starts[blocks + 1] - self._starts[blocks]))


class Hashed(Blocked):
    """The rows whose number has a draw from `low` up to `high`: see "Splits" in FORMAT.md."""

    def __init__(self, counts: Array, parent_rows: int, salt: int, low: int, high: int) -> None:
        super().__init__(counts)
        self._recipe = parent_rows, salt, low, high

    def arguments(self) -> tuple[Any, ...]:
        return self.counts, *self._recipe

    def flags(self, blocks: Array) -> Array:
        parent_rows, salt, low, high = self._recipe
        numbers = blocks[:, None] * BLOCK + np.arange(BLOCK)
        found = draws(salt, numbers.view(np.uint64))
        return np.asarray((found >= low) & (found < high) & (numbers < parent_rows))


class Bitmap(Blocked):
    """The rows with this `code`. `planes` pack each bit of all codes, so parts can share them."""

    def __init__(self, planes: Array, parent_rows: int, code: int = 1) -> None:
        self._planes, self._parent_rows, self._code = planes, parent_rows, code
        counts = [self.flags(blocks).sum(axis=1) for blocks in in_steps(np.arange(planes.shape[1]))]
        super().__init__(np.concatenate([np.zeros(0, np.int64), *counts]))

    def arguments(self) -> tuple[Any, ...]:
        return self._matching_bits(np.arange(self._planes.shape[1]))[np.newaxis], self._parent_rows

    def flags(self, blocks: Array) -> Array:
        flags = np.unpackbits(self._matching_bits(blocks), axis=1).view(bool)
        flags[blocks == self._parent_rows // BLOCK, self._parent_rows % BLOCK :] = False
        return flags

    def has(self, numbers: Array) -> Array:
        """A flag for each of the parent's rows with these numbers. Its code must be one bit."""
        found = self._planes.reshape(-1).take(numbers >> 3) >> (7 - (numbers & 7)) & 1
        return np.asarray(found == self._code)

    def _matching_bits(self, blocks: Array) -> Array:
        bits = np.full((len(blocks), BLOCK // 8), 0xFF, np.uint8)
        for place, plane in enumerate(self._planes):
            bits &= plane[blocks] if self._code >> place & 1 else ~plane[blocks]
        return bits


def packed(codes: Iterable[Array], rows: int, bits: int = 1) -> Array:
    """The planes for a `Bitmap`, from the codes of all the rows, some at a time."""
    planes, start = blank_planes(rows, bits), 0
    for some in codes:
        for place, plane in enumerate(planes):
            set_bits(plane, start, some if some.dtype == bool else (some >> place & 1).astype(bool))
        start += len(some)
    return planes


def blank_planes(rows: int, bits: int = 1) -> Array:
    return np.zeros((bits, -(-rows // BLOCK), BLOCK // 8), np.uint8)


def set_bits(plane: Array, start: int, flags: Array) -> None:
    bits = np.packbits(np.concatenate([np.zeros(start % 8, bool), flags]))
    plane.reshape(-1)[start // 8 :][: len(bits)] |= bits


def draws(salt: int, codes: Array) -> Array:
    """Hashes the codes to fractions from 0 to 1, in units of 2^-53."""
    found = hashes(salt, codes)
    found >>= np.uint64(11)
    return found.view(np.int64)


def in_steps(blocks: Array) -> Sequence[Array]:
    return [blocks[i : i + BLOCKS_AT_ONCE] for i in range(0, len(blocks), BLOCKS_AT_ONCE)]


def _by_block(homes: Array) -> Iterator[tuple[Array, slice, Array]]:
    """Yields rising block numbers a few at a time: the distinct ones, their slice and places."""
    for blocks in in_steps(homes[np.flatnonzero(np.diff(homes, prepend=-1))]):
        some = slice(*homes.searchsorted([blocks[0], blocks[-1] + 1]))
        yield blocks, some, blocks.searchsorted(homes[some])
