"""Lays a tree of arrays out as the bytes of a file."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import nodes
from ..arrays.concat import of_one_kind
from ..arrays.depth import check_depth
from ..arrays.dtypes import NUMERIC, WIDE_DECIMAL, Array
from ..arrays.nodes import Node
from ..arrays.options import check_choice
from ..arrays.packed import bytes_of
from ..arrays.runs import joined_offsets
from ..errors import InvalidError
from . import documents, features
from .compress import Elements, compress
from .documents import MAX_COUNT, MAX_RANK, Json
from .encodings import Dictionary
from .repeats import as_codes
from .tensor import CODE_OF
from .tensors import HEADER_PREFIX, MAX_HEADER_BYTES

_COPY_BYTES = 16 << 20
_MAX_NAME = 1000
_BLOCK_ROWS, _BLOCK_BYTES = 1 << 13, 4 << 20  # the most in one block of a default shuffle


def check_compression(compression: Any) -> None:
    if compression is not None:
        check_choice("compression", compression, ("zstd", "none"))


@dataclass(frozen=True)
class _Tensor:
    name: str
    code: str
    shape: tuple[int, ...]
    parts: list[Array]  # end to end

    @property
    def size(self) -> int:
        return sum(part.nbytes for part in self.parts)

    def blocks(self) -> Iterator[memoryview]:
        """Yields its bytes in row-major order. A strided array is copied a few rows at a time."""
        for part in self.parts:
            if part.dtype == bool:
                part = part.view(np.uint8) != 0
            if part.flags.c_contiguous:
                yield bytes_of(part).data
                continue
            step = max(1, _COPY_BYTES * len(part) // part.nbytes)
            for row in range(0, len(part), step):
                yield bytes_of(np.ascontiguousarray(part[row : row + step])).data

    def checksums(self, chunk_bytes: int) -> str:
        done, crc, room = [], 0, chunk_bytes
        for block in self.blocks():
            while len(block) >= room:
                done.append(documents.running_checksum(block[:room], crc))
                block, crc, room = block[room:], 0, chunk_bytes
            crc, room = documents.running_checksum(block, crc), room - len(block)
        return np.array([*done, crc] if room < chunk_bytes else done, ">u4").tobytes().hex()


class Encoded:
    """A file that is ready to write. Unless it is compressed, it views the arrays until then."""

    def __init__(self, root: Node, *, checksums: bool = True, compression: str = "none") -> None:
        self._is_compressed = compression == "zstd"
        self._encodings: Json = {}
        self.raw_size = 0  # the bytes of its tensors, had they been stored as they are
        self._tensors: list[_Tensor] = []
        first = root.parts[0] if isinstance(root, nodes.Joined) else root
        fields = first.fields if isinstance(first, nodes.Struct | nodes.Dict) else {}
        self._reserved = {name for name, f in fields.items() if isinstance(f, nodes.Dense)}
        self._rows = root.rows if nodes.is_column(root) else 0
        self._names = {"__metadata__"}
        spec = self._describe([root], "" if fields else "array", 1)
        self.raw_size += sum(tensor.size for tensor in self._tensors)
        if self._is_compressed:
            self._tensors = [t for tensor in self._tensors for t in self._compressed(tensor)]
        self._tensors.sort(key=lambda tensor: -tensor.parts[0].itemsize)  # aligns them all
        data_bytes = sum(tensor.size for tensor in self._tensors)
        self._header = self._build_header(spec, data_bytes, checksums)
        self.crc32 = self._header[len(HEADER_PREFIX) :][:8].decode()
        self.size = 8 + len(self._header) + data_bytes

    def blocks(self) -> Iterator[bytes | memoryview]:
        yield len(self._header).to_bytes(8, "little") + self._header
        for tensor in self._tensors:
            yield from tensor.blocks()

    def to_bytes(self) -> bytes:
        return b"".join(self.blocks())

    def _build_header(self, root: Json, data_bytes: int, checksums: bool) -> bytes:
        least = 14 if self._is_compressed else 16
        chunk_bytes = 1 << max(least, data_bytes.bit_length() - 18)  # keeps huge headers small
        description = features.declare(["zstd"] if self._is_compressed else [])
        description |= {"root": root, "chunk_bytes": chunk_bytes}
        if self._is_compressed:
            description["encoded"] = self._encodings
        description["checksums"] = (
            {t.name: t.checksums(chunk_bytes) for t in self._tensors} if checksums else None
        )
        metadata = {"ndbridge.crc32": "0" * 8, "ndbridge": documents.dump(description)}
        entries: Json = {"__metadata__": metadata}
        position = 0
        for tensor in self._tensors:
            span = [position, position := position + tensor.size]
            entries[tensor.name] = {
                "dtype": tensor.code,
                "shape": tensor.shape,
                "data_offsets": span,
            }
        header = documents.dump(entries).encode()
        header += b" " * (-(8 + len(header)) % 64)
        if len(header) > MAX_HEADER_BYTES:
            raise InvalidError(
                f"the header would take {len(header):,} bytes, over the limit of "
                f"{MAX_HEADER_BYTES:,}; save fewer separate arrays in one file"
            )
        return documents.seal(header, HEADER_PREFIX)

    def _compressed(self, tensor: _Tensor, may_list: bool = True) -> list[_Tensor]:
        """Gives the tensors to store for this one: itself, or its chunks and any dictionary."""
        size = min(tensor.parts[0].itemsize, 8)
        blocks = (
            max(self._rows // _BLOCK_ROWS, self.raw_size // _BLOCK_BYTES)
            if self._rows and may_list
            else 0
        )
        found = compress(Elements(tensor.blocks(), size), tensor.code, blocks, may_list)
        if found is None:
            return [tensor]
        sizes = list(map(len, found.chunks))
        spec: Json = {"encoding": found.encoding.name, "dtype": tensor.code, "shape": tensor.shape}
        spec |= {"chunk_elements": found.chunk_elements, "chunk_sizes": sizes}
        self._encodings[tensor.name] = spec
        chunks = [np.frombuffer(chunk, np.uint8) for chunk in found.chunks]
        stored = [_Tensor(tensor.name, "U8", (sum(sizes),), chunks)]
        if isinstance(found.encoding, Dictionary):
            name = spec["dictionary"] = self._claim_unique_name(f"{tensor.name}.dictionary")
            entries = found.encoding.entries
            stored += self._compressed(_Tensor(name, tensor.code, entries.shape, [entries]), False)
        return stored

    def _claim_unique_name(self, wanted: str, plain: bool = False) -> str:
        name = wanted = wanted[:_MAX_NAME]
        while name in self._names or (name in self._reserved and not plain):
            name = wanted = f"{wanted}~{len(self._names)}"
        self._names.add(name)
        return name

    def _add_tensor(
        self, wanted: str, parts: list[Array], dtype: str, *, plain: bool = False
    ) -> str:
        name = self._claim_unique_name(wanted, plain)
        shape = (sum(map(len, parts)), *parts[0].shape[1:]) if parts[0].ndim else ()
        shape = (*shape, 2) if parts[0].dtype == WIDE_DECIMAL else shape
        _check_shape(shape)
        code = CODE_OF[dtype if dtype in NUMERIC else "int64"]
        self._tensors.append(_Tensor(name, code, shape, parts))
        return name

    def _describe(self, parts: Sequence[Any], path: str, depth: int) -> Json:
        """Describes the nodes as one, and adds their tensors."""
        check_depth(depth)
        parts = of_one_kind(parts)

        def add(key: str, dtype: str) -> Json:
            arrays = [getattr(part, key) for part in parts]
            if key == "offsets" and len(arrays) > 1:
                arrays = [joined_offsets(arrays)]
            return {key: self._add_tensor(f"{path}.{key}", arrays, dtype)}

        def child(key: str, items: list[Node]) -> Json:
            return self._describe(items, f"{path}.{key}" if path or depth > 1 else key, depth + 1)

        def fields(names: Iterable[str]) -> list[Json]:
            return [{"name": n, **child(n, [part.fields[n] for part in parts])} for n in names]

        node: Node = parts[0]
        match node:
            case nodes.Joined():
                return self._describe(node.parts, path, depth)
            case nodes.Nullable():
                return self._describe([p.inner for p in parts], path, depth) | add("valid", "bool")
            case nodes.Dense():
                name = self._add_tensor(
                    path, [p.values for p in parts], node.dtype, plain=depth <= 2
                )
                return {"kind": "dense", "dtype": node.dtype, "values": name}
            case nodes.Sparse():
                head = {"kind": "sparse", "dtype": node.dtype, "width": node.width}
                head |= add("offsets", "int64") | add("indices", node.indices.dtype.name)
                return head | add("values", node.dtype)
            case nodes.Text() if self._is_compressed and (coded := as_codes(parts)):
                raw_bytes = sum(len(part.data) for part in parts)
                entries, codes = coded
                parts = [entries]
                self.raw_size += raw_bytes - len(entries.data) + 4 * len(codes) - 8 * entries.rows
                head = {"kind": node.kind, **add("offsets", "int64"), **add("data", "uint8")}
                name = self._add_tensor(f"{path}.codes", [codes], "int32")
                return head | {"codes": name, "text_bytes": raw_bytes}
            case nodes.Text():
                return {"kind": node.kind, **add("offsets", "int64"), **add("data", "uint8")}
            case nodes.List():
                head = {"kind": "list", **add("offsets", "int64")}
                return head | {"item": child("item", [part.item for part in parts])}
            case nodes.Struct():
                rows = sum(part.rows for part in parts)
                return {"kind": "struct", "rows": rows, "fields": fields(node.fields)}
            case nodes.Dict():
                return {"kind": "dict", "fields": fields(node.fields)}
            case nodes.Sequence():
                described = [child(str(number), [part]) for number, part in enumerate(node.parts)]
                return {"kind": "sequence", **add("which", "int32"), "parts": described}
            case nodes.Reshaped():
                _check_shape(node.shape)
                return {"kind": "reshaped", "shape": node.shape, "item": child("item", [node.item])}


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) > MAX_RANK or math.prod(filter(None, shape)) > MAX_COUNT:
        raise InvalidError(
            f"the shape {shape} is over the limit of {MAX_RANK} axes or 2^56 elements"
        )
