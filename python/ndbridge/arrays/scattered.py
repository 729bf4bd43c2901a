"""Many arrays used as one, without copying them together."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided

from . import run_copier
from .dtypes import Array
from .runs import offsets_of


class Scattered:
    """The rows of `parts`, end to end, to gather from.

    numpy gathers from one array at a time, and a call per shard per batch is ten times slower at
    400 shards. So this views all the memory from the lowest part to the highest as one array, and
    gathers by address. The gaps between the parts may not be mapped, so that view never leaves
    this class, and only addresses from `addresses_of` may be read.
    """

    def __init__(self, parts: Sequence[Array]) -> None:
        self._parts = [np.ascontiguousarray(part) for part in parts]
        self.dtype = parts[0].dtype
        self.shape = (sum(map(len, parts)), *parts[0].shape[1:])
        self.row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, rows: Array) -> Array:
        if not len(rows) or not self.row_bytes:
            return np.empty((len(rows), *self.shape[1:]), self.dtype)
        taken = self.read(self._row_addresses.take(rows), self.row_bytes)
        return taken.view(self.dtype).reshape(len(rows), *self.shape[1:])

    def addresses_of(self, rows: Array, parts: Array | None = None) -> Array:
        """`parts`, the number of each row's part, spares a search."""
        _, first_rows, shifts = self._layout
        parts = first_rows[1:-1].searchsorted(rows, "right") if parts is None else parts
        addresses: Array = rows * self.row_bytes + shifts.take(parts)
        return addresses

    def copy_runs(self, starts: Array, lengths: Array, parts: Array | None, out: Array) -> bool:
        """Copies runs of rows end to end into the bytes `out`. False if it cannot."""
        if (words := self._words) is None:
            return False
        places = self.addresses_of(starts, parts) // words.itemsize
        words.take(places[lengths > 0])  # as in `read`; an empty run has no address
        sizes = lengths * (self.row_bytes // words.itemsize)
        run_copier.copy_runs(words, places, sizes, out.view(words.dtype))
        return True

    def read(self, addresses: Array, size: int) -> Array:
        # This tight loop lets the CPU wait for many cache misses at once. The copy's loop does not.
        self._layout[0].take(addresses)
        blocks: Array = blocks_of(self._layout[0], size)[addresses]
        return blocks

    def view(self, address: int, size: int) -> Array:
        return self._layout[0][address : address + size]

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """The memory as bytes; each part's first row; each part's address less that row's."""
        parts = self._parts
        counts = np.array([len(part) for part in parts])
        addresses = np.array([part.ctypes.data for part in parts], np.int64)
        first = np.flatnonzero(counts)[addresses[counts > 0].argmin()]
        lowest = bytes_of(parts[first])
        addresses = np.where(counts, addresses - addresses[first], 0)
        end = (addresses + counts * self.row_bytes).max()
        first_rows = offsets_of(counts)
        memory = as_strided(lowest, (end,), (1,), writeable=False)
        return memory, first_rows, addresses - first_rows[:-1] * self.row_bytes

    @cached_property
    def _words(self) -> Array | None:
        """The memory as integers that each row is made of, and that can count them all."""
        memory, _, shifts = self._layout
        for size in (8, 4):
            is_aligned = not (np.append(shifts, [self.row_bytes, memory.ctypes.data]) % size).any()
            if is_aligned and len(memory) // size < 2 ** (8 * size - 1):
                return memory.view(f"i{size}") if run_copier.is_available() else None
        return None

    @cached_property
    def _row_addresses(self) -> Array:
        _, first_rows, shifts = self._layout
        addresses = np.repeat(shifts, np.diff(first_rows))
        addresses += np.arange(0, len(self) * self.row_bytes, self.row_bytes)
        return addresses


def bytes_of(values: Array) -> Array:
    return values.reshape(-1).view(np.uint8)


def blocks_of(memory: Array, size: int) -> Array:
    """A view whose element i is the `size` bytes from byte i on."""
    return np.ndarray(len(memory) - size + 1, f"V{size}", memory, strides=(1,))
