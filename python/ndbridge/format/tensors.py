"""The safetensors layer of a file: a header, and the tensors that it describes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import loops
from ..arrays.dtypes import Array
from ..arrays.packed import BITS, Packed, unpacked
from ..arrays.selection import Selection
from ..errors import DamagedError
from ..runtime import recent
from ..runtime.space import Space
from . import documents, features, small_floats
from .checksums import VerifiedBytes
from .decompress import chunks_of, words_of
from .documents import Json, get
from .sources import Source
from .spans import Spans
from .tensor import EncodedTensor, StoredTensor, Tensor

MAX_HEADER_BYTES = 100_000_000
HEADER_PREFIX = b'{"__metadata__":{"ndbridge.crc32":"'


class TensorFile:
    """A file's checked header and tensors. `description` is None for plain safetensors."""

    def __init__(self, source: Source, verify: bool, space: Space | None = None) -> None:
        self.space = space or Space()
        header = _read_header(source)
        entries = documents.parse(header, "header")
        metadata = entries.pop("__metadata__", None)
        metadata = {} if metadata is None else metadata
        if not isinstance(metadata, dict) or not all(type(v) is str for v in metadata.values()):
            raise DamagedError("the header's __metadata__ must map strings to strings")
        self.description: Json | None = None
        self.crc32 = ""
        if "ndbridge" in metadata or "ndbridge.crc32" in metadata:
            self.crc32 = documents.check_seal(header, HEADER_PREFIX, "header")
            self.description = documents.parse(get(metadata, "ndbridge", str), "description")
            features.check(self.description, "reader")
        data_start = 8 + len(header)
        # Only in plain safetensors, where they are read as bytes first.
        self.small_floats: dict[str, str] = {}
        for name, entry in entries.items() if self.description is None else ():
            if (code := get(entry, "dtype", str)) in small_floats.KINDS:
                self.small_floats[name], entry["dtype"] = code, "U8"
        stored = {name: StoredTensor(name, entry, data_start) for name, entry in entries.items()}
        in_order = sorted(stored.values(), key=lambda tensor: (tensor.start, tensor.size))
        _check_tensors_fill_file(in_order, data_start, source.size)
        self._bytes, self._is_copy = VerifiedBytes(source), source.is_copy
        if self.description and self.description.get("checksums") is not None:
            self._expect_checksums(self.description, in_order, verify)
        self.tensors: dict[str, Tensor] = dict(stored)
        self.is_compressed = bool(
            self.description and "zstd" in self.description["reader_features"]
        )
        if self.is_compressed:
            self._open_encoded_tensors(get(self.description, "encoded", dict), stored)

    def read(self, tensors: Sequence[Tensor], spans: Spans) -> list[Any]:
        """Reads the same rows of several tensors. Each is an array, or `Packed` if smaller."""
        if len(spans.starts) == 1 and not (self.is_compressed or self._is_copy):
            start = int(spans.starts[0])
            return [self._view(tensor, start, spans.rows) for tensor in tensors]
        each = np.array([tensor.row_elements for tensor in tensors], np.int64)[:, None]
        found = self._read_elements(tensors, spans.starts * each, spans.stops * each, spans.eager)
        return [
            part if len(tensor.shape) == 1 else part.reshape((spans.rows, *tensor.shape[1:]))
            for tensor, part in zip(tensors, found, strict=True)
        ]

    def whole(self, tensor: Tensor) -> Array:
        return unpacked(self.read([tensor], Spans.one(0, tensor.rows))[0]).reshape(tensor.shape)

    def _view(self, tensor: Any, start: int, rows: int) -> Array:
        row_bytes = tensor.row_elements * tensor.element.itemsize
        first = tensor.start + start * row_bytes
        data = self._bytes.read(first, first + rows * row_bytes)
        return _as_elements(data, tensor).reshape(rows, *tensor.shape[1:])

    def _read_elements(
        self, tensors: Sequence[Any], starts: Array, stops: Array, eager: bool
    ) -> list[Any]:
        """Reads stretches of each tensor's elements, which have a row in `starts` and `stops`."""
        found: dict[int, Any] = {}
        kinds = {StoredTensor: self._read_stored, EncodedTensor: self._read_encoded}
        wanted = np.flatnonzero((stops > starts).any(axis=1)).tolist()
        for kind, read in kinds.items():
            if own := [n for n in wanted if type(tensors[n]) is kind]:
                parts = read([tensors[n] for n in own], starts[own], stops[own], eager)
                found.update(zip(own, parts, strict=True))
        return [found[n] if n in found else np.zeros(0, t.element) for n, t in enumerate(tensors)]

    def _read_stored(
        self, tensors: Sequence[Any], starts: Array, stops: Array, eager: bool
    ) -> list[Any]:
        firsts, sizes = np.array([(t.start, t.element.itemsize) for t in tensors]).T[:, :, None]
        starts, lengths = firsts + starts * sizes, (stops - starts) * sizes
        some = lengths > 0
        data, starts[some] = self._bytes.read_many(starts[some], (starts + lengths)[some], eager)
        if starts.shape[1] == 1:
            parts = [data[a : a + n] for a, n in np.hstack([starts, lengths]).tolist()]
        else:
            copy = loops.taker([data], into=self.space.allocate)
            parts = [
                copy(Selection(a[n > 0], n[n > 0])) for a, n in zip(starts, lengths, strict=True)
            ]
        return list(map(_as_elements, parts, tensors))

    def _read_encoded(
        self, tensors: Sequence[Any], starts: Array, stops: Array, eager: bool
    ) -> list[Any]:
        chunks = chunks_of(tensors, starts, stops, self._bounds)
        found: list[Any] = []
        allocate = self.space.allocate
        parts = zip(
            tensors,
            self._dictionaries(tensors),
            words_of(*chunks, self._bytes, eager, allocate),
            strict=True,
        )
        for tensor, entries, words in parts:
            packed = Packed(words, tensor.element, tensor.mode, entries, allocate)
            if words.itemsize < tensor.element.itemsize:
                found.append(packed)
            else:
                data = words if tensor.mode == BITS else unpacked(packed)
                found.append(_as_elements(data.view(np.uint8), tensor))
        return found

    def _dictionaries(self, tensors: Sequence[EncodedTensor]) -> list[Array | None]:
        """Gives the entries of each tensor that has a dictionary, as their bits."""
        found = {tensor: recent.get(tensor.key) for tensor in tensors if tensor.dictionary}
        if missing := {t: t.dictionary for t in found if t.dictionary and found[t] is None}:
            stops = np.array([dictionary.rows for dictionary in missing.values()])[:, None]
            parts = self._read_elements(list(missing.values()), 0 * stops, stops, False)
            for tensor, part in zip(missing, parts, strict=True):
                entries = np.empty(len(part), f"u{tensor.element.itemsize}")
                if isinstance(part, Packed):
                    part.widen(part.words, entries)
                else:
                    entries[:] = part.view(entries.dtype)
                found[tensor] = recent.keep(tensor.key, entries, entries.nbytes)
        return list(map(found.get, tensors))

    def _expect_checksums(
        self, description: Json, tensors: list[StoredTensor], verify: bool
    ) -> None:
        step = documents.count(description, "chunk_bytes")
        checksums = [get(description["checksums"], tensor.name, str) for tensor in tensors]
        for tensor, own in zip(tensors, checksums, strict=True):
            if not step or len(own) != 8 * -(-tensor.size // step):
                raise DamagedError(f"tensor {tensor.name!r} has the wrong number of checksums")
        if verify and tensors:
            starts = {tensor.name: tensor.start for tensor in tensors}
            self._bytes.expect(starts, [t.size for t in tensors], "".join(checksums), step)

    def _open_encoded_tensors(self, specs: Json, stored: dict[str, StoredTensor]) -> None:
        for name in specs.keys() - stored.keys():
            raise DamagedError(f"there is no tensor {name!r:.60} to decode")
        bounds: list[int] = []
        encoded = {name: EncodedTensor(stored[name], spec, bounds) for name, spec in specs.items()}
        self._bounds = np.array(bounds, np.int64)
        self.tensors |= encoded
        for tensor in encoded.values():
            tensor.find_dictionary(self.tensors)


def _as_elements(data: Array, tensor: Tensor) -> Array:
    if tensor.dtype == "bool" and data.max(initial=0) > 1:
        return data.astype(bool)
    return data.view(tensor.element)


def _check_tensors_fill_file(tensors: Sequence[StoredTensor], position: int, size: int) -> None:
    for tensor in tensors:
        if tensor.start != position:
            raise DamagedError(f"tensor {tensor.name!r} leaves a gap or overlaps another")
        position += tensor.size
    if position != size:
        cause = "cut short" if size < position else "extended"
        raise DamagedError(f"expected {position} bytes, found {size}: the file was {cause}")


def _read_header(source: Source) -> bytes:
    if source.size < 8:
        raise DamagedError(f"the file has only {source.size} bytes: it was cut short")
    length = int(source.read(0, 8).view(np.uint64)[0])
    if length > min(MAX_HEADER_BYTES, source.size - 8):
        raise DamagedError(
            f"a header of {length} bytes is over the limit, or past the file's {source.size} "
            "bytes: it was cut short, or is no ndbridge or safetensors file"
        )
    return source.read(8, 8 + length).tobytes()
