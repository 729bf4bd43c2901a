"""Words as byte planes, each compressed with zstd: see "Compression" in FORMAT.md."""

import struct
import threading
from typing import Any

import numpy as np

from ..arrays import loops
from ..arrays.dtypes import Array
from ..errors import DamagedError, require

_local = threading.local()  # a zstd context serves one thread at a time


def pack(words: Array) -> bytes:
    """Splits words into byte planes, and gives the planes' sizes and then their stored bytes."""
    used = int(np.bitwise_or.reduce(words))
    columns = words.view(np.uint8).reshape(len(words), words.itemsize)
    planes = [
        _compress_if_worthwhile(columns[:, k].tobytes()) if used >> 8 * k & 0xFF else b""
        for k in range(words.itemsize)
    ]
    return struct.pack(f"<{len(planes)}I", *map(len, planes)) + b"".join(planes)


def _compress_if_worthwhile(plane: bytes) -> bytes:
    """Compresses a plane, unless that saves too little to be worth each reader's time."""
    frame: bytes = _zstd_of_this_thread().compressor.compress(plane)
    return frame if len(frame) < len(plane) - len(plane) // 16 else plane


class Chunk:
    """`count` words of `size` bytes, after a head of `skipped` bytes."""

    def __init__(self, data: Array, count: int, size: int, skipped: int) -> None:
        start = skipped + 4 * size
        sizes = struct.unpack_from(f"<{size}I", data, skipped) if len(data) >= start else ()  # type: ignore[arg-type]
        if start + sum(sizes) != len(data) or max(sizes) > count:
            raise DamagedError("a chunk's planes do not fill it, or are longer than its words")
        self.count, self.head = count, int.from_bytes(data[:skipped].data, "little")
        self.planes = [data[start : (start := start + size)] if size else None for size in sizes]
        last = max((k for k, size in enumerate(sizes) if size), default=0)
        self.width = 1 << last.bit_length()  # the fewest bytes that hold each word

    def unpack(self, out: Array) -> None:
        stored = self.planes[: out.itemsize]
        loops.chosen.join(
            [None if p is None else _decompress_plane(p, self.count) for p in stored], out
        )


def _decompress_plane(stored: Array, count: int) -> Array:
    if len(stored) == count:
        return stored
    zstd = _zstd_of_this_thread()
    try:
        if (claimed := zstd.module.frame_content_size(stored)) != count:
            raise DamagedError(f"a zstd frame claims {claimed} bytes, where {count} belong")
        return np.frombuffer(zstd.decompressor.decompress(stored, allow_extra_data=False), np.uint8)
    except zstd.module.ZstdError as error:
        raise DamagedError(f"a zstd frame does not give its {count} bytes: {error}") from None


def _zstd_of_this_thread() -> Any:
    if not hasattr(_local, "decompressor"):
        _local.module = require("zstandard")  # late, since an executor may not have it
        # In a plane, shorter matches are mostly chance: they save nothing, and are slow to decode.
        settings = _local.module.ZstdCompressionParameters(compression_level=1, min_match=7)
        _local.compressor = _local.module.ZstdCompressor(compression_params=settings)
        _local.decompressor = _local.module.ZstdDecompressor()
    return _local
