"""The ways to turn a chunk of elements into words that compress well.

Elements come as unsigned integers of their size, so that every bit is kept.
"""

import struct
from functools import cached_property

import numpy as np

from ..arrays.dtypes import Array
from ..runtime import zstd

MAX_ENTRIES = 1 << 17


class Unfit(Exception):
    """An encoding cannot give these elements back exactly."""


class Bits:
    """The elements as they are. The other encodings change them first."""

    name = "bits"

    def encode(self, elements: Array) -> bytes:
        return _as_planes(elements)


class Float32(Bits):
    """Encodes doubles that hold float32 values, but not NaN, on whose payload casts differ."""

    name = "float32"

    def encode(self, elements: Array) -> bytes:
        with np.errstate(all="ignore"):
            narrow = elements.view(np.float64).astype(np.float32)
            if (narrow != elements.view(np.float64)).any():
                raise Unfit
        return _as_planes(narrow.view(np.uint32))


class Delta(Bits):
    """Encodes each element less the one before, with its sign in bit 0. Suits ids and offsets."""

    name = "delta"

    def encode(self, elements: Array) -> bytes:
        steps = np.diff(elements, prepend=elements[:1]).view(f"i{elements.itemsize}")
        words = (steps << 1) ^ (steps >> 8 * steps.itemsize - 1)
        return elements[:1].tobytes() + _as_planes(words.view(elements.dtype))


class Dictionary(Bits):
    """Each element as its place among the distinct `entries` of the whole tensor."""

    name = "dictionary"

    def __init__(self, entries: Array) -> None:
        self.entries = entries

    def encode(self, elements: Array) -> bytes:
        return _as_planes(self.codes(elements))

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


def _as_planes(words: Array) -> bytes:
    """Splits words into byte planes, and gives the planes' sizes and then their stored bytes."""
    used = int(np.bitwise_or.reduce(words))
    columns = words.view(np.uint8).reshape(len(words), words.itemsize)
    planes = [
        _compress_if_worthwhile(columns[:, k].tobytes()) if used >> 8 * k & 0xFF else b""
        for k in range(words.itemsize)
    ]
    return struct.pack(f"<{len(planes)}I", *map(len, planes)) + b"".join(planes)


def _compress_if_worthwhile(plane: bytes) -> bytes:
    """Compresses a plane, unless that saves too little to be worth each reader's time."""
    frame = zstd.compress(plane)
    return frame if len(frame) < len(plane) - len(plane) // 16 else plane
