"""Reads an encoded tensor, decoding only the chunks that a range of rows covers."""

from collections.abc import Mapping
from itertools import accumulate

import numpy as np

from ..arrays.dtypes import Array, storage
from ..errors import DamagedError, about
from ..runtime.space import Space
from ..runtime.threads import CORES, side_by_side
from .compress import MAX_CHUNK_ELEMENTS
from .documents import Json, count, get
from .encodings import MAX_ENTRIES, SIMPLE, Bits, Dictionary
from .tensor import StoredTensor, Tensor

_BYTES_FOR_A_THREAD = 2 << 20


class EncodedTensor(Tensor):
    def __init__(self, stored: StoredTensor, spec: Json, space: Space) -> None:
        super().__init__(stored.name, spec)
        self.stored_size = stored.size
        self._stored, self._spec, self._space = stored, spec, space
        self._word = np.dtype(f"u{storage(self.dtype).itemsize}")
        self._count = self.size // self._word.itemsize
        self._step = count(spec, "chunk_elements", MAX_CHUNK_ELEMENTS)
        self._key = object()  # not this tensor, which would keep its file mapped
        self._entries: Tensor | None = None
        sizes = get(spec, "chunk_sizes", list)
        fits = self._step and len(sizes) == -(-self._count // self._step)
        if not fits or any(type(n) is not int or n < 4 for n in sizes):
            raise DamagedError(f"tensor {self.name!r} has the wrong chunks for its shape")
        self._starts = [0, *accumulate(sizes)]
        if (stored.dtype, stored.shape) != ("uint8", (self._starts[-1],)):
            raise DamagedError(f"tensor {self.name!r} must be the bytes of its chunks")
        self._name = get(spec, "encoding", str)
        is_known = self._name in SIMPLE or self._name == Dictionary.name
        if not is_known or (self._name == "float32" and self.dtype != "float64"):
            raise DamagedError(f"tensor {self.name!r} cannot have the encoding {self._name!r:.60}")

    def find_dictionary(self, tensors: Mapping[str, Tensor]) -> None:
        if self._name == "dictionary":
            found = self._entries = tensors.get(get(self._spec, "dictionary", str))
            is_chained = isinstance(found, EncodedTensor) and found._name == "dictionary"
            fits = found and found.dtype == self.dtype and found.shape <= (MAX_ENTRIES,)
            if not found or not fits or len(found.shape) != 1 or is_chained:
                raise DamagedError(f"tensor {self.name!r} has no dictionary that fits it")
            self.stored_size += found.stored_size

    def _bytes(self, start: int, stop: int) -> Array:
        out = self._space.allocate(stop - start)
        if start < stop:
            with about(f"tensor {self.name!r}"):
                self._decode(start // self._word.itemsize, out.view(self._word))
        view = out[:]
        view.flags.writeable = False  # as a mapped file is
        return view

    def _decode(self, first: int, out: Array) -> None:
        numbers = range(first // self._step, -(-(first + len(out)) // self._step))
        encoding, base = self._encoding(), self._starts[numbers[0]]
        data = self._stored.rows(base, self._starts[numbers[-1] + 1]).data

        def decode(number: int, into: Array) -> Array:
            encoding.decode(
                data[self._starts[number] - base : self._starts[number + 1] - base], into
            )
            return into

        def fill(number: int) -> None:
            begin = number * self._step - first
            length = min(self._step, self._count - number * self._step)
            part = out[max(begin, 0) : begin + length]
            if len(part) == length:
                decode(number, part)
            else:  # the next read is likely to want the rest of it
                chunk = self._space.recent(
                    (self._key, number), lambda: decode(number, np.empty(length, self._word))
                )
                part[:] = chunk[max(-begin, 0) :][: len(part)]

        side_by_side(fill, numbers, min(CORES, out.nbytes // _BYTES_FOR_A_THREAD))

    def _encoding(self) -> Bits:
        if (entries := self._entries) is None:
            return SIMPLE[self._name]
        return Dictionary(
            self._space.recent(self._key, lambda: entries.whole().copy()).view(self._word)
        )
