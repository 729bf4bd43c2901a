"""The bytes of a file's tensors, which are verified as they are first read."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.runs import positions
from ..errors import DamagedError
from . import documents
from .sources import Source
from .spans import merged

try:
    from zlib_ng.zlib_ng import crc32_combine
except ImportError:  # on an executor, perhaps
    crc32_combine = None  # type: ignore[assignment,unused-ignore]


_EAGER_GAP_CHUNKS = 8  # verified now, to save a call later


class VerifiedBytes:
    """Reads from a source. Until `expect` is called, it verifies nothing."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._is_verified = bytearray()  # by chunk

    def expect(
        self, tensors: Mapping[str, int], sizes: list[int], checksums: str, step: int
    ) -> None:
        """Takes the starts and sizes of tensors that lie end to end, and their joined checksums."""
        if checksums.strip("0123456789abcdef"):
            raise DamagedError("a checksum is not 8 hex digits")
        self._names, self._starts = list(tensors), np.array(list(tensors.values()), np.int64)
        counts = -(-np.array(sizes, np.int64) // step)
        firsts = self._starts.repeat(counts) + step * positions(np.zeros_like(counts), counts)
        self._bounds = np.append(firsts, self._source.size)
        self._expected = np.frombuffer(bytes.fromhex(checksums), ">u4")
        self._is_verified = bytearray(len(firsts))

    def read(self, start: int, stop: int) -> Array:
        if start < stop and 0 in self._is_verified:
            first, last = self._bounds.searchsorted((start + 1, stop)).tolist()
            self._verify(first - 1, last)
        return self._source.read(start, stop)

    def read_many(self, starts: Array, stops: Array, eager: bool) -> tuple[Array, Array]:
        """Gives bytes that hold these stretches, none of them empty, and where each starts."""
        firsts, lasts = merged(starts, stops)
        if 0 in self._is_verified:
            gap = _EAGER_GAP_CHUNKS * (eager and not self._source.is_copy)
            chunks = merged(
                self._bounds.searchsorted(firsts + 1) - 1, self._bounds.searchsorted(lasts), gap
            )
            self._source.fetch(self._bounds.take(chunks[0]), self._bounds.take(chunks[1]), eager)
            for first, last in zip(chunks[0].tolist(), chunks[1].tolist(), strict=True):
                self._verify(first, last)
        else:
            self._source.fetch(firsts, lasts, eager)
        data, places = self._source.read_fetched(firsts, lasts)
        return data, starts + (places - firsts).take(firsts.searchsorted(starts, "right") - 1)

    def _verify(self, first: int, last: int) -> None:
        """Verifies those of a range of chunks that no read has."""
        while (first := self._is_verified.find(0, first, last)) >= 0:
            stop = self._is_verified.find(1, first, last) % (last + 1)
            damaged = self._find_damaged_chunks(first, stop)
            if damaged and self._source.is_copy:  # perhaps only on their way here
                damaged = self._find_damaged_chunks(damaged[0], damaged[-1] + 1)
            if damaged:
                name = self._names[self._starts.searchsorted(self._bounds[damaged[0]], "right") - 1]
                raise DamagedError(f"tensor {name!r} fails its checksum: the file was damaged")
            self._is_verified[first:stop] = b"\1" * (stop - first)

    def _find_damaged_chunks(self, first: int, last: int) -> list[int]:
        """Lists the chunks that fail their checksum, and has the source forget them."""
        bounds, expected = (
            self._bounds[first : last + 1].tolist(),
            self._expected[first:last].tolist(),
        )
        data, spans = self._source.read(bounds[0], bounds[-1]).data, list(pairwise(bounds))
        if crc32_combine is not None:  # one call, since threads queue for the GIL after each
            whole = 0
            for checksum, (start, stop) in zip(expected, spans, strict=True):
                whole = crc32_combine(whole, checksum, stop - start)
            if documents.running_checksum(data, 0) == whole:
                return []
        found = (
            documents.running_checksum(data[a - bounds[0] : b - bounds[0]], 0) for a, b in spans
        )
        damaged = [n for n, checksum in enumerate(found) if checksum != expected[n]]
        for n in damaged:
            self._source.forget(*spans[n])
        return [first + n for n in damaged]
