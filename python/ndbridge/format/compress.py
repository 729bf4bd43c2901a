"""Chooses how to encode a tensor, from a sample of its elements, and encodes it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..arrays.dtypes import Array
from .encodings import MAX_ENTRIES, Bits, Delta, Dictionary, Float32, Unfit

_LEAST_CHUNK_ELEMENTS, MAX_CHUNK_ELEMENTS = 1 << 12, 1 << 16
_SMALLEST_BYTES = 512  # below this, describing an encoding costs more than it saves
_SAMPLE_RUNS, _RUN_ELEMENTS = 4, 4096


class Elements:
    """Blocks of bytes, end to end, as unsigned integers."""

    def __init__(self, blocks: Iterable[memoryview], size: int) -> None:
        self._blocks = [np.frombuffer(block, f"u{size}") for block in blocks if len(block)]
        self._starts = [0, *accumulate(map(len, self._blocks))]
        self.count, self.size = self._starts[-1], size

    def read(self, start: int, stop: int) -> Array:
        first, last = (bisect_right(self._starts, place) - 1 for place in (start, stop - 1))
        parts = [
            self._blocks[n][max(start - self._starts[n], 0) : stop - self._starts[n]]
            for n in range(first, last + 1)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def chunks(self, step: int) -> Iterator[Array]:
        return (self.read(i, min(i + step, self.count)) for i in range(0, self.count, step))

    def sample(self) -> Array:
        """Gives a few evenly spaced runs of the elements, or all if they are few."""
        if self.count <= _SAMPLE_RUNS * _RUN_ELEMENTS:
            return self.read(0, self.count)
        starts = np.linspace(0, self.count - _RUN_ELEMENTS, _SAMPLE_RUNS).astype(int).tolist()
        return np.concatenate([self.read(start, start + _RUN_ELEMENTS) for start in starts])


class Compressed(NamedTuple):
    encoding: Bits
    chunk_elements: int
    chunks: list[bytes]


def compress(
    elements: Elements, code: str, blocks: int, may_list: bool = True
) -> Compressed | None:
    """Encodes a tensor, or gives None if that gains too little. `may_list` allows a dictionary.

    A shuffle reads it in so many `blocks`. Chunks are a quarter of one, so that little is wasted.
    """
    raw = elements.count * elements.size
    if raw < _SMALLEST_BYTES:
        return None
    # A reader could map these bytes, and eight planes are slow to join, so a small gain is none.
    worthwhile = raw * (0.8 if elements.size == 8 else 0.9)
    step = min(
        max(1 << (elements.count // max(blocks, 1) // 4).bit_length() >> 1, _LEAST_CHUNK_ELEMENTS),
        MAX_CHUNK_ELEMENTS,
    )
    estimates = sorted(_estimate_encoded_sizes(elements, code, may_list), key=lambda pair: pair[0])
    rivals = [size for size, _ in estimates[1:]] + [worthwhile]
    for (estimate, encoding), rival in zip(estimates, rivals, strict=True):
        with suppress(Unfit):
            if estimate < worthwhile:
                extra, limit = 0, worthwhile
                if isinstance(encoding, Dictionary):  # whose estimate is the least sure
                    encoding = Dictionary(most_frequent_first(elements.chunks(1 << 20)))
                    extra, limit = encoding.entries.nbytes, min(rival, worthwhile)
                chunks = list(map(encoding.encode, elements.chunks(step)))
                if extra + sum(map(len, chunks)) < limit:
                    return Compressed(encoding, step, chunks)
    return None


def _estimate_encoded_sizes(
    elements: Elements, code: str, may_list: bool
) -> Iterator[tuple[float, Bits]]:
    sample = elements.sample()
    scale = elements.count / len(sample)
    yield len(Bits().encode(sample)) * scale, Bits()
    if code == "F64":
        with suppress(Unfit):
            yield len(Float32().encode(sample)) * scale, Float32()
    if elements.size > 1 and code[0] in "IU":
        yield len(Delta().encode(sample)) * scale, Delta()
    if elements.size > 1 and may_list:
        entries, counts = np.unique(sample, return_counts=True)
        if len(entries) <= 0.97 * len(sample):
            dictionary = Dictionary(entries[np.argsort(-counts, kind="stable")])
            # Values seen once stand for those not seen at all, whose codes will be longer.
            unseen = np.count_nonzero(counts == 1) if scale > 1 else 0
            yield (len(dictionary.encode(sample)) + unseen) * scale + entries.nbytes, dictionary


def most_frequent_first(slabs: Iterable[Array], limit: int = MAX_ENTRIES) -> Array:
    """Lists the distinct elements by falling count, so that most codes have empty high bytes."""
    entries: Array | None = None
    counts: Array = np.zeros(0)
    for slab in slabs:
        found, times = np.unique(slab, return_counts=True)
        both = found if entries is None else np.concatenate([entries, found])
        entries, places = np.unique(both, return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, times]))
        if len(entries) > limit:
            raise Unfit
    assert entries is not None
    return entries[np.argsort(-counts, kind="stable")]
