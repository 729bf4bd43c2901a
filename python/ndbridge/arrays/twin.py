"""What kernel.py does, in numpy, for the platforms and the executors that have no kernel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime import zstd
from .chunks import BAD_CODE, BAD_FLOAT, BAD_PLANES, check
from .dtypes import Array
from .packed import DICTIONARY, FLOAT32, Allocate, Packed, allocated, bytes_of, on_the_heap
from .runs import offsets_of, rise_within_rows
from .selection import Selection

_SLAB = 1 << 18
_LARGE_BLOCK_BYTES = 1 << 20


def measure(file: Array, chunks: Array) -> None:
    """Sets the `width` of each chunk to the fewest bytes that hold its words."""
    for chunk in chunks:
        used = [k for k, plane in enumerate(_planes_of(file, chunk)) if len(plane)]
        chunk["width"] = 1 << max(used, default=0).bit_length()


def decode(file: Array, chunks: Array, out: Array) -> None:
    """Puts the wanted words of each chunk in their place in `out`."""
    decoded: tuple[Any, Array] = None, np.zeros(0)
    for chunk in chunks:
        if decoded[0] != chunk["start"]:
            decoded = chunk["start"], _words_of(file, chunk)
        words = decoded[1][chunk["first"] : chunk["last"]]
        out[chunk["place"] :][: words.nbytes] = bytes_of(words)
        if chunk["mode"] == DICTIONARY and int(words.max()) >= chunk["entry_count"]:
            check(BAD_CODE)
        if chunk["mode"] == FLOAT32 and int((words & np.uint32(0x7FFFFFFF)).max()) > 0x7F800000:
            check(BAD_FLOAT)


def _planes_of(file: Array, chunk: Any) -> list[Array]:
    data, at = file[chunk["start"] + chunk["head"] : chunk["stop"]], 4 * int(chunk["planes"])
    sizes = data[:at].view("<u4").tolist() if len(data) >= at else []
    if at + sum(sizes) != len(data) or max(sizes) > chunk["count"]:
        check(BAD_PLANES)
    return [data[at : (at := at + size)] for size in sizes]


def _words_of(file: Array, chunk: Any) -> Array:
    count, words = int(chunk["count"]), np.zeros(chunk["count"], f"u{chunk['width']}")
    for k, plane in enumerate(_planes_of(file, chunk)):
        if 0 < len(plane) < count:
            plane = np.frombuffer(zstd.inflate(plane, count), np.uint8)
        if len(plane):
            bytes_of(words)[k :: words.itemsize] = plane
    if chunk["head"]:
        one = words.dtype.type(1)
        steps = (words >> one) ^ -(words & one)
        steps[:1] += file[chunk["start"] :][: chunk["head"]].view(words.dtype)
        np.cumsum(steps, dtype=words.dtype, out=words)
    return words


def shuffle(key: int, count: int) -> None:
    """Gives None, so the caller shuffles by sorting, as it must for the largest windows."""


def find(firsts: Array, rows: Array) -> None:
    """Gives None: `Pieces` joins its parts here, and so need not know each row's piece."""


def under(offsets: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Gives the first item and the length of each of these rows, and the offsets of those."""
    starts = offsets.take(rows)
    lengths = offsets[1:].take(rows) - starts
    return starts, lengths, offsets_of(lengths)


def number(lists: Sequence[tuple[Array | None, Array]], limit: int) -> None:
    """Gives None, as for too many distinct items, so the caller takes each as it is."""


def rise(offsets: Array, indices: Array | Packed, width: int) -> bool:
    """Whether each row's indices rise strictly, from 0 to below the width."""
    for start in range(int(offsets[0]), int(offsets[-1]), _SLAB):
        stop = min(start + _SLAB + 1, int(offsets[-1]))  # slabs overlap by one
        some = indices[start:stop]
        if isinstance(some, Packed):
            some = some.widen(some.words, np.empty(some.shape, some.dtype))
        bounds = offsets[slice(*offsets.searchsorted([start, stop]))] - start
        if some.min() < 0 or int(some.max()) >= width or not rise_within_rows(bounds, some):
            return False
    return True


class Pieces:
    """Parts to gather rows from, copied together since numpy takes from one array at a time."""

    def __init__(self, parts: Sequence[Any], allocate: Allocate = on_the_heap) -> None:
        self.dtype, self.row_shape = parts[0].dtype, parts[0].shape[1:]
        self._whole = parts[0] if len(parts) == 1 else _concat_parts(parts, allocate)

    def gather(self, rows: Selection, out: Array) -> Array:
        whole = self._whole
        if not isinstance(whole, Packed):
            return _gather(whole, rows, out)
        if whole.entries is not None and len(whole.entries) == 1:
            out.view(whole.entries.dtype)[...] = whole.entries[0]
            return out
        return whole.widen(_gather(whole.words, rows, np.empty(out.shape, whole.words.dtype)), out)


def _concat_parts(parts: Sequence[Any], allocate: Allocate) -> Array | Packed:
    first, shape = parts[0], (sum(map(len, parts)), *parts[0].shape[1:])
    if not isinstance(first, Packed):
        return np.asarray(np.concatenate(parts, out=allocated(allocate, shape, first.dtype)))
    if first.entries is None:
        return replace(first, words=np.asarray(_concat_parts([p.words for p in parts], allocate)))
    entries, places = np.unique(np.concatenate([p.entries for p in parts]), return_inverse=True)
    words = allocated(allocate, shape, np.min_scalar_type(len(entries) - 1))
    row = entry = 0
    for part in parts:
        codes = places[entry : (entry := entry + len(part.entries))].astype(words.dtype)
        replace(part, entries=codes).widen(part.words, words[row : (row := row + len(part))])
    return replace(first, words=words, entries=entries)


def _gather(values: Array, rows: Selection, out: Array) -> Array:
    if rows.lengths is None:
        return values.take(rows.starts, axis=0, out=out, mode="wrap")
    source, target = bytes_of(np.ascontiguousarray(values)), bytes_of(out)
    row_bytes = len(target) // len(out)
    for length, starts, places in _covering_blocks(rows.starts, rows.lengths):
        size, starts, places = length * row_bytes, starts * row_bytes, places * row_bytes
        if size < _LARGE_BLOCK_BYTES:
            _sliding_view(target, size)[places] = _sliding_view(source, size)[starts]
        else:  # numpy has no element type of 2 GiB
            for start, place in zip(starts, places, strict=True):
                target[place : place + size] = source[start : start + size]
    return out


def _covering_blocks(starts: Array, lengths: Array) -> Iterator[tuple[int, Array, Array]]:
    """Covers the runs with equal blocks, which numpy copies far faster than their elements.

    Runs are grouped within a factor of two, and each gets a block at its start and one at its end.
    """
    places, bits = offsets_of(lengths), np.frexp(lengths)[1]  # 0 for an empty run
    for count in np.bincount(bits)[1:].nonzero()[0]:
        runs = np.flatnonzero(bits == count + 1)
        sources, targets, rests = starts.take(runs), places.take(runs), lengths.take(runs)
        rests -= (shortest := int(rests.min()))
        yield shortest, sources, targets
        if rests.any():
            yield shortest, sources + rests, targets + rests


def _sliding_view(memory: Array, size: int) -> Array:
    """Gives a view whose element i is the `size` bytes from byte i on."""
    return np.ndarray(len(memory) - size + 1, f"V{size}", memory, strides=(1,))
