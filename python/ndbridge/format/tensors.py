"""The safetensors layer of a file: a header, and tensors that are verified as they are read."""

import math

import numpy as np

from ..arrays.dtypes import NUMERIC, Array, storage
from ..errors import DamagedError, UnsupportedError
from . import documents, features
from .documents import Json, get
from .ranges import Ranges
from .sources import Source

MAX_HEADER_BYTES = 100_000_000
HEADER_PREFIX = b'{"__metadata__":{"ndbridge.crc32":"'
_CODES = "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64"
CODE_OF = dict(zip(NUMERIC, _CODES.split(), strict=True))
_DTYPE_OF = {code: dtype for dtype, code in CODE_OF.items()}


class Tensor:
    def __init__(self, name: str, entry: Json, source: Source, data_start: int) -> None:
        code = get(entry, "dtype", str)
        if code not in _DTYPE_OF:
            raise UnsupportedError(f"tensor {name!r} has the unsupported dtype {code!r:.20}")
        self.name = name
        self.dtype = _DTYPE_OF[code]
        self.shape = documents.shape(entry)
        self.size = math.prod(self.shape) * storage(self.dtype).itemsize
        span = get(entry, "data_offsets", list)
        if [type(n) for n in span] != [int, int] or span[1] - span[0] != self.size:
            raise DamagedError(f"tensor {name!r} needs {self.size} bytes, but spans {span!r:.60}")
        self.start: int = data_start + span[0]
        self._source = source
        self._checksums = ""
        self._chunk_bytes = 0
        self._verified = Ranges()

    def expect_checksums(self, checksums: str, chunk_bytes: int, verify: bool) -> None:
        if not chunk_bytes or len(checksums) != 8 * -(-self.size // chunk_bytes):
            raise DamagedError(f"tensor {self.name!r} has the wrong number of checksums")
        if verify:
            self._checksums, self._chunk_bytes = checksums, chunk_bytes

    def whole(self) -> Array:
        return self._elements(0, self.size).reshape(self.shape)

    def rows(self, start: int, stop: int) -> Array:
        row_bytes = self.size // max(self.shape[0], 1)
        elements = self._elements(start * row_bytes, stop * row_bytes)
        return elements.reshape(stop - start, *self.shape[1:])

    def _elements(self, start: int, stop: int) -> Array:
        if self._checksums and start < stop:
            chunks = start // self._chunk_bytes, -(-stop // self._chunk_bytes)
            self._verified.cover(*chunks, self._verify)
        data = self._source.read(self.start + start, self.start + stop)
        if self.dtype == "bool" and data.max(initial=0) > 1:
            return data.astype(bool)
        return data.view(storage(self.dtype))

    def _verify(self, first: int, last: int) -> None:
        damaged = self._damaged(first, last)
        if damaged and self._source.is_copy:  # perhaps only on their way here
            damaged = self._damaged(damaged[0], damaged[-1] + 1)
        if damaged:
            raise DamagedError(f"tensor {self.name!r} fails its checksum: the file was damaged")

    def _damaged(self, first: int, last: int) -> list[int]:
        """The chunks that fail their checksum, which the source then does not keep."""
        step, end = self._chunk_bytes, self.start + self.size
        start = self.start + first * step
        view = self._source.read(start, min(self.start + last * step, end)).data
        found = [documents.checksum(view[i : i + step]) for i in range(0, len(view), step)]
        if "".join(found) == self._checksums[8 * first : 8 * last]:
            return []
        damaged = [n for n, f in enumerate(found, first) if f != self._checksums[8 * n : 8 * n + 8]]
        for n in damaged:
            self._source.forget(self.start + n * step, min(self.start + (n + 1) * step, end))
        return damaged


class TensorFile:
    """`description` is the `ndbridge` metadata, or None for plain safetensors."""

    def __init__(self, source: Source, verify: bool) -> None:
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
        self.tensors = {n: Tensor(n, entry, source, data_start) for n, entry in entries.items()}
        self._check_coverage(data_start, source.size)
        if self.description and self.description.get("checksums") is not None:
            chunk_bytes = documents.count(self.description, "chunk_bytes")
            for name, tensor in self.tensors.items():
                checksums = get(self.description["checksums"], name, str)
                tensor.expect_checksums(checksums, chunk_bytes, verify)

    def _check_coverage(self, position: int, size: int) -> None:
        for tensor in sorted(self.tensors.values(), key=lambda t: (t.start, t.size)):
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
