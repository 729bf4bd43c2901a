"""Reads an encoded tensor, decoding only the chunks that a range of rows covers."""

import math
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from ..arrays import loops
from ..arrays.dtypes import Array, storage
from ..arrays.packed import BITS, DICTIONARY, FLOAT32, Packed, bytes_of, unpacked
from ..errors import DamagedError, about
from ..runtime.space import Space
from ..runtime.threads import CORES, side_by_side
from . import planes
from .compress import MAX_CHUNK_ELEMENTS
from .documents import Json, count, get
from .encodings import MAX_ENTRIES
from .tensor import StoredTensor, Tensor

_MODES = {"bits": BITS, "delta": BITS, "dictionary": DICTIONARY, "float32": FLOAT32}
_CHUNKS_FOR_A_THREAD = 16


class EncodedTensor(Tensor):
    def __init__(self, stored: StoredTensor, spec: Json, space: Space) -> None:
        super().__init__(stored.name, spec)
        self.stored_size = stored.size
        self._stored, self._spec, self._space = stored, spec, space
        self._element = storage(self.dtype)
        self._count = self.size // self._element.itemsize
        self._step = count(spec, "chunk_elements", MAX_CHUNK_ELEMENTS)
        self._key = object()  # not this tensor, which would keep its file mapped
        self._dictionary: Tensor | None = None
        sizes = get(spec, "chunk_sizes", list)
        fits = self._step and len(sizes) == -(-self._count // self._step)
        if not fits or any(type(n) is not int or n < 4 for n in sizes):
            raise DamagedError(f"tensor {self.name!r} has the wrong chunks for its shape")
        self._starts = [0, *accumulate(sizes)]
        if (stored.dtype, stored.shape) != ("uint8", (self._starts[-1],)):
            raise DamagedError(f"tensor {self.name!r} must be the bytes of its chunks")
        self._name = get(spec, "encoding", str)
        if self._name not in _MODES or (self._name == "float32" and self.dtype != "float64"):
            raise DamagedError(f"tensor {self.name!r} cannot have the encoding {self._name!r:.60}")
        self._mode = _MODES[self._name]

    def find_dictionary(self, tensors: Mapping[str, Tensor]) -> None:
        if self._mode == DICTIONARY:
            found = self._dictionary = tensors.get(get(self._spec, "dictionary", str))
            is_chained = isinstance(found, EncodedTensor) and found._mode == DICTIONARY
            fits = found and found.dtype == self.dtype and found.shape <= (MAX_ENTRIES,)
            if not found or not fits or len(found.shape) != 1 or is_chained:
                raise DamagedError(f"tensor {self.name!r} has no dictionary that fits it")
            self.stored_size += found.stored_size

    def packed_rows(self, start: int, stop: int) -> Any:
        each = math.prod(self.shape[1:])
        if self._element.itemsize == 1 or start == stop or not each:
            return self.rows(start, stop)
        return self._decode_range(start * each, stop * each, (stop - start, *self.shape[1:]))

    def _bytes(self, start: int, stop: int) -> Array:
        size = self._element.itemsize
        if start == stop:
            return np.frombuffer(b"", np.uint8)
        return bytes_of(unpacked(self._decode_range(start // size, stop // size, (-1,))))

    def _decode_range(self, start: int, stop: int, shape: tuple[int, ...]) -> Array | Packed:
        """Decodes a range of elements, and leaves them packed if their words are narrower."""
        with about(f"tensor {self.name!r}"):
            entries = self._dictionary_entries()
            words = self._decode_words(start, stop, entries).reshape(shape)
        words.flags.writeable = False  # as a mapped file is
        if self._mode == BITS and words.itemsize == self._element.itemsize:
            return words.view(self._element)
        packed = Packed(words, self._element, self._mode, entries, self._space.allocate)
        return packed if words.itemsize < self._element.itemsize else unpacked(packed)

    def _decode_words(self, start: int, stop: int, entries: Array | None) -> Array:
        numbers = range(start // self._step, -(-stop // self._step))
        base = self._starts[numbers[0]]
        data = self._stored.rows(base, self._starts[numbers[-1] + 1])
        chunks = {
            n: self._parse_chunk(data[self._starts[n] - base : self._starts[n + 1] - base], n)
            for n in numbers
        }
        is_whole = self._name in ("delta", "float32")
        width = max(len(c.planes) if is_whole else c.width for c in chunks.values())
        out = self._space.allocate((stop - start) * width).view(f"u{width}")

        def fill(number: int) -> None:
            chunk, begin = chunks[number], number * self._step - start
            part = out[max(begin, 0) : begin + chunk.count]
            if len(part) == chunk.count:
                self._decode_chunk(chunk, part, entries)
            else:  # the next read is likely to want the rest of it
                own = f"u{width if is_whole else chunk.width}"
                whole = self._space.recent(
                    (self._key, number),
                    lambda: self._decode_chunk(chunk, np.empty(chunk.count, own), entries),
                )
                part[:] = whole[max(-begin, 0) :][: len(part)]

        side_by_side(fill, numbers, min(CORES, len(numbers) // _CHUNKS_FOR_A_THREAD))
        return out

    def _parse_chunk(self, data: Array, number: int) -> planes.Chunk:
        size = self._element.itemsize
        length = min(self._step, self._count - number * self._step)
        return planes.Chunk(
            data, length, size if self._mode == BITS else 4, size * (self._name == "delta")
        )

    def _decode_chunk(self, chunk: planes.Chunk, out: Array, entries: Array | None) -> Array:
        chunk.unpack(out)
        if self._name == "delta":
            loops.chosen.add_up(out, chunk.head)
        elif entries is not None and int(out.max()) >= len(entries):
            raise DamagedError(f"a code lies past the dictionary's {len(entries)} entries")
        elif self._mode == FLOAT32 and int((out & np.uint32(0x7FFFFFFF)).max()) > 0x7F800000:
            raise DamagedError("the encoding float32 cannot hold NaN")
        return out

    def _dictionary_entries(self) -> Array | None:
        if (tensor := self._dictionary) is None:
            return None
        word = f"u{self._element.itemsize}"
        return self._space.recent(self._key, lambda: tensor.whole().view(word).copy())
