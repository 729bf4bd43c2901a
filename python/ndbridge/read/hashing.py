"""The hash that orders and splits rows: see "Batch order" in FORMAT.md."""

import numpy as np

from ..arrays import loops
from ..arrays.dtypes import Array

_SLAB = 1 << 14  # stays in the processor's cache


def hash_of(key: int, number: int) -> int:
    return int(hashes(key, np.array([number % 2**64], np.uint64))[0])


def hashes(key: int | Array, numbers: Array) -> Array:
    """Hashes each number under the key, with SplitMix64."""
    mixed: Array = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def permutation(key: int | Array, count: int) -> Array:
    """Shuffles the numbers below `count` by a key. A column of keys gives a row for each."""
    if isinstance(key, int) and (found := loops.chosen.shuffle(key, count)) is not None:
        return np.asarray(found)
    # The number rides in the low bits of its hash, since sorting is much faster than argsort.
    packed = np.empty((*np.shape(key)[:-1], count), np.uint64)
    for start in range(0, count, _SLAB):
        numbers = np.arange(start, min(start + _SLAB, count), dtype=np.uint64)
        some = hashes(key, numbers)
        some &= np.uint64(2**64 - 2**33)
        np.bitwise_or(some, numbers, out=packed[..., start : start + _SLAB])
    packed.sort()
    packed &= np.uint64(0xFFFFFFFF)
    return packed.view(np.int64)
