"""Words as byte planes, each compressed with zstd: see "Compression" in FORMAT.md."""

import struct
import threading
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..errors import DamagedError, require

_local = threading.local()  # a zstd context serves one thread at a time


def pack(words: Array) -> bytes:
    used = int(np.bitwise_or.reduce(words))
    columns = words.view(np.uint8).reshape(len(words), words.itemsize)
    planes = [
        _smaller(columns[:, k].tobytes()) if used >> 8 * k & 0xFF else b""
        for k in range(words.itemsize)
    ]
    return struct.pack(f"<{len(planes)}I", *map(len, planes)) + b"".join(planes)


def _smaller(plane: bytes) -> bytes:
    frame: bytes = _zstd().compressor.compress(plane)
    return frame if len(frame) < len(plane) - len(plane) // 64 else plane


def unpack(data: memoryview, width: int, out: Array) -> None:
    """Fills `out` with words of `width` bytes. Its own may be wider."""
    start = 4 * width
    sizes = struct.unpack_from(f"<{width}I", data) if len(data) >= start else ()
    if start + sum(sizes) != len(data) or max(sizes) > len(out):
        raise DamagedError("a chunk's planes do not fill it, or are longer than its words")
    columns = out.view(np.uint8).reshape(len(out), out.itemsize)
    for k, size in enumerate(sizes):
        plane = _plane(data[start : start + size], len(out)) if size else 0
        if k == 0:
            out[:] = plane  # which clears the other planes too
        elif size:
            columns[:, k] = plane
        start += size


def _plane(stored: memoryview, count: int) -> Array:
    if len(stored) == count:
        return np.frombuffer(stored, np.uint8)
    zstd = _zstd()
    try:
        if (claimed := zstd.module.frame_content_size(stored)) != count:
            raise DamagedError(f"a zstd frame claims {claimed} bytes, where {count} belong")
        return np.frombuffer(zstd.decompressor.decompress(stored, allow_extra_data=False), np.uint8)
    except zstd.module.ZstdError as error:
        raise DamagedError(f"a zstd frame does not give its {count} bytes: {error}") from None


def _zstd() -> Any:
    if not hasattr(_local, "decompressor"):
        _local.module = require("zstandard")  # late, since an executor may not have it
        _local.compressor = _local.module.ZstdCompressor(level=1)
        _local.decompressor = _local.module.ZstdDecompressor()
    return _local
