"""The ways to turn a chunk of elements into words that compress well.

Elements come as unsigned integers of their size, so that every bit is kept.
"""

from functools import cached_property

import numpy as np

from ..arrays.dtypes import Array
from . import planes

MAX_ENTRIES = 1 << 17


class Unfit(Exception):
    """An encoding cannot give these elements back exactly."""


class Bits:
    """The elements as they are. The other encodings change them first."""

    name = "bits"

    def encode(self, elements: Array) -> bytes:
        return planes.pack(elements)


class Float32(Bits):
    """Encodes doubles that hold float32 values, but not NaN, on whose payload casts differ."""

    name = "float32"

    def encode(self, elements: Array) -> bytes:
        with np.errstate(all="ignore"):
            narrow = elements.view(np.float64).astype(np.float32)
            if (narrow != elements.view(np.float64)).any():
                raise Unfit
        return planes.pack(narrow.view(np.uint32))


class Delta(Bits):
    """Encodes each element less the one before, with its sign in bit 0. Suits ids and offsets."""

    name = "delta"

    def encode(self, elements: Array) -> bytes:
        steps = np.diff(elements, prepend=elements[:1]).view(f"i{elements.itemsize}")
        words = (steps << 1) ^ (steps >> 8 * steps.itemsize - 1)
        return elements[:1].tobytes() + planes.pack(words.view(elements.dtype))


class Dictionary(Bits):
    """Each element as its place among the distinct `entries` of the whole tensor."""

    name = "dictionary"

    def __init__(self, entries: Array) -> None:
        self.entries = entries

    def encode(self, elements: Array) -> bytes:
        return planes.pack(self.codes(elements))

    def codes(self, elements: Array) -> Array:
        # A binary search for each element is slow, so only those that lost their slot have one.
        codes: Array = self._code_by_slot.take(self._hash_slot(elements))
        lost = np.flatnonzero(self.entries.take(codes) != elements)
        rising, places = self._sorted_entries
        codes[lost] = places.take(rising.searchsorted(elements.take(lost)))
        return codes

    def _hash_slot(self, elements: Array) -> Array:
        mixed = elements.astype(np.uint64, copy=False) * np.uint64(0x9E3779B97F4A7C15)
        mixed >>= np.uint64(61 - len(self.entries).bit_length())
        return mixed.view(np.int64)

    @cached_property
    def _code_by_slot(self) -> Array:
        slots = np.zeros(8 << len(self.entries).bit_length(), np.uint32)
        slots[self._hash_slot(self.entries)[::-1]] = np.arange(len(self.entries))[::-1]
        return slots

    @cached_property
    def _sorted_entries(self) -> tuple[Array, Array]:
        places = self.entries.argsort()
        return self.entries.take(places), places
