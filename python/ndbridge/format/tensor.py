"""One tensor of a file, whose bytes are verified as they are read."""

import math
from abc import ABC, abstractmethod
from typing import Any

from ..arrays.dtypes import NUMERIC, Array, storage
from ..errors import DamagedError, UnsupportedError
from ..runtime.ranges import Ranges
from . import documents
from .documents import Json, get
from .sources import Source

try:
    from zlib_ng.zlib_ng import crc32_combine
except ImportError:  # on an executor, perhaps
    crc32_combine = None  # type: ignore[assignment,unused-ignore]

_CODES = "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64"
CODE_OF = dict(zip(NUMERIC, _CODES.split(), strict=True))
_DTYPE_OF = {code: dtype for dtype, code in CODE_OF.items()}


class Tensor(ABC):
    stored_size: int

    def __init__(self, name: str, entry: Json) -> None:
        code = get(entry, "dtype", str)
        if code not in _DTYPE_OF:
            raise UnsupportedError(f"tensor {name!r} has the unsupported dtype {code!r:.20}")
        self.name = name
        self.dtype = _DTYPE_OF[code]
        self.shape = documents.shape(entry)
        self.size = math.prod(self.shape) * storage(self.dtype).itemsize

    def whole(self) -> Array:
        return self._elements(0, self.size).reshape(self.shape)

    def rows(self, start: int, stop: int) -> Array:
        row_bytes = self.size // max(self.shape[0], 1)
        elements = self._elements(start * row_bytes, stop * row_bytes)
        return elements.reshape(stop - start, *self.shape[1:])

    def packed_rows(self, start: int, stop: int) -> Any:
        """Reads a range of rows, as a `Packed` where that is smaller."""
        return self.rows(start, stop)

    def _elements(self, start: int, stop: int) -> Array:
        data = self._bytes(start, stop)
        if self.dtype == "bool" and data.max(initial=0) > 1:
            return data.astype(bool)
        return data.view(storage(self.dtype))

    @abstractmethod
    def _bytes(self, start: int, stop: int) -> Array: ...


class StoredTensor(Tensor):
    """A tensor as safetensors has it."""

    def __init__(self, name: str, entry: Json, source: Source, data_start: int) -> None:
        super().__init__(name, entry)
        self.stored_size = self.size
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

    def _bytes(self, start: int, stop: int) -> Array:
        if self._checksums and start < stop:
            chunks = start // self._chunk_bytes, -(-stop // self._chunk_bytes)
            self._verified.cover(*chunks, self._verify)
        return self._source.read(self.start + start, self.start + stop)

    def _verify(self, first: int, last: int) -> None:
        damaged = self._find_damaged_chunks(first, last)
        if damaged and self._source.is_copy:  # perhaps only on their way here
            damaged = self._find_damaged_chunks(damaged[0], damaged[-1] + 1)
        if damaged:
            raise DamagedError(f"tensor {self.name!r} fails its checksum: the file was damaged")

    def _find_damaged_chunks(self, first: int, last: int) -> list[int]:
        """Lists the chunks that fail their checksum, and has the source forget them."""
        step, end = self._chunk_bytes, self.start + self.size
        start = self.start + first * step
        view = self._source.read(start, min(self.start + last * step, end)).data
        if _matches_as_a_whole(view, self._checksums[8 * first : 8 * last], step):
            return []
        found = [documents.checksum(view[i : i + step]) for i in range(0, len(view), step)]
        if "".join(found) == self._checksums[8 * first : 8 * last]:
            return []
        damaged = [n for n, f in enumerate(found, first) if f != self._checksums[8 * n : 8 * n + 8]]
        for n in damaged:
            self._source.forget(self.start + n * step, min(self.start + (n + 1) * step, end))
        return damaged


def _matches_as_a_whole(data: memoryview, checksums: str, chunk_bytes: int) -> bool:
    """Checks all chunks in one CRC call, since threads queue for the GIL after each call."""
    if crc32_combine is None or checksums.strip("0123456789abcdef"):
        return False
    expected = 0
    for number, start in enumerate(range(0, len(data), chunk_bytes)):
        checksum = int(checksums[8 * number : 8 * number + 8], 16)
        expected = crc32_combine(expected, checksum, min(chunk_bytes, len(data) - start))
    return documents.running_checksum(data, 0) == expected
