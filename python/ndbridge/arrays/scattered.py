"""Many arrays used as one, without copying them together."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .dtypes import Array
from .runs import offsets_of, positions


class Scattered:
    """The rows of `parts`, end to end. Stands in for an ndarray that is only gathered or written.

    numpy gathers from one array at a time, and a call per shard per batch is ten times slower at
    400 shards. So this views all the memory from the lowest part to the highest as one array, and
    gathers by address. Only addresses inside the parts are ever read.
    """

    def __init__(self, parts: Sequence[Array]) -> None:
        self.parts = parts
        self.dtype = parts[0].dtype
        self.itemsize = self.dtype.itemsize
        self.shape = (sum(map(len, parts)), *parts[0].shape[1:])
        self.ndim = len(self.shape)
        self._row_bytes = self.itemsize * math.prod(self.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, rows: Array, axis: int = 0) -> Array:
        if not len(rows) or not self._row_bytes:
            return np.empty((len(rows), *self.shape[1:]), self.dtype)
        return self._gather(self._row_addresses.take(rows))

    def take_runs(self, starts: Array, lengths: Array) -> Array:
        """Runs of rows, none of which crosses from one part to the next."""
        if not lengths.any() or not self._row_bytes:
            return np.empty((lengths.sum(), *self.shape[1:]), self.dtype)
        _, first_rows, shifts = self._layout
        part = first_rows[:-1].searchsorted(starts, "right") - 1
        shift = np.repeat(shifts.take(part), lengths)
        return self._gather(positions(starts, lengths) * self._row_bytes + shift)

    def _gather(self, addresses: Array) -> Array:
        rows = self._layout[0][addresses].view(self.dtype)
        return rows.reshape(len(addresses), *self.shape[1:])

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """The memory as a row at every byte; each part's first row; its address less that row's."""
        self.parts = parts = [np.ascontiguousarray(part) for part in self.parts if len(part)]
        addresses = np.array([part.ctypes.data for part in parts], np.int64)
        lowest = parts[addresses.argmin()].reshape(-1).view(np.uint8)
        addresses -= addresses.min()
        end = max(address + part.nbytes for address, part in zip(addresses, parts, strict=True))
        row = lowest[: self._row_bytes].view(f"V{self._row_bytes}")
        memory = as_strided(row, (end - self._row_bytes + 1,), (1,), writeable=False)
        first_rows = offsets_of(np.array([len(part) for part in parts]))
        return memory, first_rows, addresses - first_rows[:-1] * self._row_bytes

    @cached_property
    def _row_addresses(self) -> Array:
        _, first_rows, shifts = self._layout
        addresses = np.repeat(shifts, np.diff(first_rows))
        addresses += np.arange(len(self)) * self._row_bytes
        return addresses


def scatter(parts: Sequence[Array]) -> Array:
    return cast(Array, Scattered(parts))


def parts_of(values: Array | Scattered) -> Sequence[Array]:
    return values.parts if isinstance(values, Scattered) else [values]


def take_runs(values: Array | Scattered, starts: Array, lengths: Array) -> Array:
    if isinstance(values, Scattered):
        return values.take_runs(starts, lengths)
    return values.take(positions(starts, lengths), axis=0)
