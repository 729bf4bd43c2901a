"""The safetensors layer of a file: a header, and the tensors that it describes."""

from collections.abc import Iterable

import numpy as np

from ..errors import DamagedError
from ..runtime.space import Space
from . import documents, features, small_floats
from .decompress import EncodedTensor
from .documents import Json, get
from .sources import Source
from .tensor import StoredTensor, Tensor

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
        stored = {n: StoredTensor(n, entry, source, data_start) for n, entry in entries.items()}
        _check_tensors_fill_file(stored.values(), data_start, source.size)
        if self.description and self.description.get("checksums") is not None:
            chunk_bytes = documents.count(self.description, "chunk_bytes")
            for name, tensor in stored.items():
                checksums = get(self.description["checksums"], name, str)
                tensor.expect_checksums(checksums, chunk_bytes, verify)
        self.tensors: dict[str, Tensor] = dict(stored)
        self.is_compressed = bool(
            self.description and "zstd" in self.description["reader_features"]
        )
        if self.is_compressed:
            self._open_encoded_tensors(get(self.description, "encoded", dict), stored)

    def _open_encoded_tensors(self, specs: Json, stored: dict[str, StoredTensor]) -> None:
        for name in specs.keys() - stored.keys():
            raise DamagedError(f"there is no tensor {name!r:.60} to decode")
        encoded = {n: EncodedTensor(stored[n], spec, self.space) for n, spec in specs.items()}
        self.tensors |= encoded
        for tensor in encoded.values():
            tensor.find_dictionary(self.tensors)


def _check_tensors_fill_file(tensors: Iterable[StoredTensor], position: int, size: int) -> None:
    for tensor in sorted(tensors, key=lambda t: (t.start, t.size)):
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
