"""Elements that are kept as narrow words, and widened only as they go into a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .dtypes import Array

Allocate = Callable[[int], Array]  # gives that many bytes
BITS, DICTIONARY, FLOAT32, FROM_DOUBLE, FROM_INTEGER = range(5)  # the last two make float32
_SLAB = 1 << 16  # numpy makes 8 bytes of each code that it looks up


def on_the_heap(size: int) -> Array:
    return np.empty(size, np.uint8)


def allocated(allocate: Allocate, shape: Sequence[int], dtype: Any) -> Array:
    """Makes an uninitialised array in memory from `allocate`."""
    size = int(np.prod(shape, dtype=np.int64)) * np.dtype(dtype).itemsize
    return np.asarray(allocate(size).view(dtype).reshape(shape))


@dataclass(frozen=True, eq=False)
class Packed:
    """Narrow words that stand in for an array of `dtype` in the nodes of a window.

    A word is the low `BITS` of its element, its place in the `DICTIONARY`, or its `FLOAT32`.
    """

    words: Array  # unsigned, in the shape of the elements
    dtype: np.dtype[Any]
    mode: int = BITS
    entries: Array | None = None
    allocate: Allocate = on_the_heap

    shape = property(lambda self: self.words.shape)
    ndim = property(lambda self: self.words.ndim)
    size = property(lambda self: self.words.size)

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, rows: slice) -> "Packed":
        return Packed(self.words[rows], self.dtype, self.mode, self.entries, self.allocate)

    def reshape(self, shape: tuple[int, ...]) -> "Packed":
        return Packed(self.words.reshape(shape), self.dtype, self.mode, self.entries, self.allocate)

    def widen(self, words: Array, out: Array) -> Array:
        """Fills `out` with the elements that some of its words stand for."""
        flat, bits = words.reshape(-1), out.reshape(-1).view(f"u{out.itemsize}")
        if self.entries is not None:
            for start in range(0, len(flat), _SLAB):  # "raise" would go through a copy
                some = slice(start, start + _SLAB)
                self.entries.take(flat[some], out=bits[some], mode="wrap")
        elif self.mode == FLOAT32:
            bits.view(np.float64)[:] = flat.view(np.float32)
        else:
            bits[:] = flat
        return out


def unpacked(values: Array | Packed) -> Array:
    if not isinstance(values, Packed):
        return values
    out = values.widen(values.words, allocated(values.allocate, values.shape, values.dtype))
    out.flags.writeable = False  # as a mapped file is
    return out


def of_one_mode(parts: Sequence[Any]) -> Sequence[Any]:
    """Brings parts to one mode. It recodes those that differ if they are few, and else unpacks."""
    if len({part.mode if isinstance(part, Packed) else None for part in parts}) == 1:
        return parts
    others = [part for part in parts if not _has_few_words(part)]
    if 8 * sum(part.size for part in others) <= sum(part.size for part in parts):
        coded = list(map(_as_dictionary_codes, parts))
        if all(
            part.entries is not None and part.words.itemsize < part.dtype.itemsize for part in coded
        ):
            return coded
    return list(map(unpacked, parts))


def alike(parts: Sequence[Any]) -> Sequence[Any]:
    """Brings parts to one mode and word width."""
    parts = of_one_mode(parts)
    if not isinstance(parts[0], Packed):
        return parts
    width = max(part.words.itemsize for part in parts)
    return [
        part if part.words.itemsize == width else _with_word_width(part, width) for part in parts
    ]


def only_value(parts: Sequence[Any]) -> Array | None:
    """The one entry that all words stand for, as in one-hot rows, or None."""
    found: list[Any] = [getattr(part, "entries", None) for part in parts]
    is_one = all(e is not None and len(e) == 1 and e[0] == found[0][0] for e in found)
    return found[0] if is_one else None


def _has_few_words(part: Array | Packed) -> bool:
    return isinstance(part, Packed) and (part.mode == DICTIONARY or part.words.itemsize <= 2)


def _with_word_width(part: Packed, width: int) -> Packed:
    words = allocated(part.allocate, part.shape, f"u{width}")
    words[...] = part.words
    return replace(part, words=words)


def _as_dictionary_codes(part: Array | Packed) -> Packed:
    word = f"u{part.dtype.itemsize}"
    if isinstance(part, Packed) and _has_few_words(part):
        is_coded = part.mode == DICTIONARY
        entries = part.entries if is_coded else np.arange(int(part.words.max(initial=0)) + 1)
        return replace(part, mode=DICTIONARY, entries=np.asarray(entries, word))
    entries, codes = np.unique(unpacked(part).view(word), return_inverse=True)
    codes = codes.astype(np.min_scalar_type(max(len(entries) - 1, 0))).reshape(part.shape)
    return Packed(codes, part.dtype, DICTIONARY, entries)


def bytes_of(values: Array) -> Array:
    return values.reshape(-1).view(np.uint8)
