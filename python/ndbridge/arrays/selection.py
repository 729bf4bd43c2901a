"""Gathers runs of rows, such as the entries of some sparse rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .dtypes import Array
from .runs import offsets_of, positions
from .scattered import Scattered, blocks_of, bytes_of

_LARGE_BLOCK_BYTES = 1 << 20


class _Blocks(NamedTuple):
    length: int
    sources: Array
    targets: Array


class Selection:
    """Runs of rows, none of which crosses from one part of a `Scattered` to the next.

    `parts` is the number of each run's part, where that is known.
    """

    def __init__(self, starts: Array, lengths: Array, parts: Array | None = None) -> None:
        self._starts, self._lengths, self._parts = starts, lengths, parts
        self.offsets = offsets_of(lengths)

    @staticmethod
    def of_rows(offsets: Array, rows: Array, parts: Array | None = None) -> "Selection":
        """What lies under these rows of a column that has these offsets."""
        starts = offsets.take(rows)
        return Selection(starts, offsets[1:].take(rows) - starts, parts)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def positions(self) -> Array:
        return positions(self._starts, self._lengths)

    def copy(self, values: Array | Scattered, into: Array | None = None) -> Array:
        source = values if isinstance(values, Scattered) else Scattered([values])
        taken = np.empty((len(self), *source.shape[1:]), source.dtype) if into is None else into
        if not taken.size:
            return taken
        out = bytes_of(taken)
        if source.copy_runs(self._starts, self._lengths, self._parts, out):
            return taken
        for length, sources, targets in self._blocks:
            size = length * source.row_bytes
            addresses, places = source.addresses_of(sources), targets * source.row_bytes
            if size < _LARGE_BLOCK_BYTES:
                blocks_of(out, size)[places] = source.read(addresses, size)
            else:  # numpy has no element type of 2 GiB
                for address, place in zip(addresses, places, strict=True):
                    out[place : place + size] = source.view(address, size)
        return taken

    @cached_property
    def _blocks(self) -> list[_Blocks]:
        """numpy copies blocks of one size far faster than their elements. So runs are grouped
        within a factor of two, and each is covered by a block at its start and one at its end.
        """
        covers = []
        for runs in self._groups():
            sources, targets = self._starts.take(runs), self.offsets.take(runs)
            lengths = self._lengths.take(runs)
            shortest = int(lengths.min())
            covers.append(_Blocks(shortest, sources, targets))
            if (rest := lengths - shortest).any():
                covers.append(_Blocks(shortest, sources + rest, targets + rest))
        return covers

    def _groups(self) -> Iterator[Array]:
        rising = self._starts.argsort()  # memory is found and read faster in order
        bits = np.frexp(self._lengths.take(rising))[1]  # 0 for an empty run
        for count in np.bincount(bits)[1:].nonzero()[0]:
            yield rising[bits == count + 1]
