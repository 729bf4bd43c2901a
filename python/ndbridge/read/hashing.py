"""The hash that orders and splits rows: see "Batch order" in FORMAT.md."""

import numpy as np

from ..arrays.dtypes import Array


def hash_of(key: int, number: int) -> int:
    return int(hashes(key, np.array([number % 2**64], np.uint64))[0])


def hashes(key: int | Array, numbers: Array) -> Array:
    """SplitMix64."""
    mixed: Array = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def permutation(key: int | Array, count: int) -> Array:
    """A column of keys gives a row for each."""
    # The number rides in the low bits of its hash, since sorting is much faster than argsort.
    numbers = np.arange(count, dtype=np.uint64)
    packed = hashes(key, numbers)
    packed >>= np.uint64(33)
    packed <<= np.uint64(32)
    packed |= numbers
    packed.sort()
    packed &= np.uint64(0xFFFFFFFF)
    return packed.view(np.int64)
