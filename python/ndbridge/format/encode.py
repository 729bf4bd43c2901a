"""Lays a tree of arrays out as the bytes of a file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import nodes
from ..arrays.dtypes import NUMERIC, WIDE_DECIMAL, Array
from ..arrays.nodes import Node
from ..arrays.scattered import bytes_of, parts_of
from ..arrays.trees import check_depth
from ..errors import InvalidError
from . import documents
from .documents import MAX_COUNT, MAX_RANK, Json
from .tensors import CODE_OF, HEADER_PREFIX, MAX_HEADER_BYTES

_COPY_BYTES = 16 << 20
_MAX_NAME = 1000


@dataclass(frozen=True)
class _Tensor:
    name: str
    code: str
    shape: tuple[int, ...]
    values: Array

    @property
    def size(self) -> int:
        return math.prod(self.values.shape) * self.values.itemsize

    def blocks(self) -> Iterator[memoryview]:
        """Its bytes in row-major order. A strided array is copied a few rows at a time."""
        for part in parts_of(self.values):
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
    """A file that is ready to write. It views the arrays, and copies nothing until then."""

    def __init__(self, root: Node, *, checksums: bool = True) -> None:
        self._tensors: list[_Tensor] = []
        fields = root.fields if isinstance(root, nodes.Struct | nodes.Dict) else {}
        self._reserved = {name for name, f in fields.items() if isinstance(f, nodes.Dense)}
        self._names = {"__metadata__"}
        spec = self._describe(root, "" if fields else "array", 1)
        self._tensors.sort(key=lambda tensor: -tensor.values.itemsize)  # aligns them all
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
        chunk_bytes = 1 << max(16, data_bytes.bit_length() - 18)  # keeps huge files' headers small
        description = documents.versioned() | {"root": root, "chunk_bytes": chunk_bytes}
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

    def _add(self, wanted: str, values: Array, dtype: str, *, plain: bool = False) -> str:
        name = wanted = wanted[:_MAX_NAME]
        while name in self._names or (name in self._reserved and not plain):
            name = wanted = f"{wanted}~{len(self._names)}"
        self._names.add(name)
        shape = (*values.shape, 2) if values.dtype == WIDE_DECIMAL else values.shape
        _check_shape(shape)
        code = CODE_OF[dtype if dtype in NUMERIC else "int64"]
        self._tensors.append(_Tensor(name, code, shape, values))
        return name

    def _describe(self, node: Node, path: str, depth: int) -> Json:
        check_depth(depth)

        def add(key: str, values: Array, dtype: str) -> Json:
            return {key: self._add(f"{path}.{key}", values, dtype)}

        def child(key: str, item: Node) -> Json:
            return self._describe(item, f"{path}.{key}" if path or depth > 1 else key, depth + 1)

        if isinstance(node, nodes.Nullable):
            return self._describe(node.inner, path, depth) | add("valid", node.valid, "bool")
        if isinstance(node, nodes.Dense):
            name = self._add(path, node.values, node.dtype, plain=depth <= 2)
            return {"kind": "dense", "dtype": node.dtype, "values": name}
        if isinstance(node, nodes.Struct | nodes.Dict):
            fields = [{"name": name, **child(name, item)} for name, item in node.fields.items()]
            if isinstance(node, nodes.Dict):
                return {"kind": "dict", "fields": fields}
            return {"kind": "struct", "rows": node.rows, "fields": fields}
        if isinstance(node, nodes.Sequence):
            parts = [child(str(number), part) for number, part in enumerate(node.parts)]
            return {"kind": "sequence", **add("which", node.which, "int32"), "parts": parts}
        if isinstance(node, nodes.Reshaped):
            _check_shape(node.shape)
            return {"kind": "reshaped", "shape": node.shape, "item": child("item", node.item)}
        assert isinstance(node, nodes.Runs)
        offsets = add("offsets", node.offsets, "int64")
        if isinstance(node, nodes.Text):
            return {"kind": node.kind, **offsets, **add("data", node.data, "uint8")}
        if isinstance(node, nodes.List):
            return {"kind": "list", **offsets, "item": child("item", node.item)}
        assert isinstance(node, nodes.Sparse)
        entries = add("indices", node.indices, node.indices.dtype.name)
        entries |= add("values", node.values, node.dtype)
        return {"kind": "sparse", "dtype": node.dtype, "width": node.width, **offsets, **entries}


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) > MAX_RANK or math.prod(filter(None, shape)) > MAX_COUNT:
        raise InvalidError(
            f"the shape {shape} is over the limit of {MAX_RANK} axes or 2^56 elements"
        )
