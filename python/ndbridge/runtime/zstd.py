"""zstd frames. A context serves one thread at a time, so each thread has its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import DamagedError, require

_local = threading.local()


def compress(data: bytes) -> bytes:
    if not hasattr(_local, "compressor"):
        module = require("zstandard")  # late, since an executor may not have it
        # In a plane, shorter matches are mostly chance: they save nothing, and are slow to decode.
        settings = module.ZstdCompressionParameters(compression_level=1, min_match=7)
        _local.compressor = module.ZstdCompressor(compression_params=settings)
    return bytes(_local.compressor.compress(data))


def inflate(frame: Any, size: int) -> bytes:
    """Gives the bytes of one frame, which must say that it holds so many."""
    with _decompressor() as decompressor:
        if (claimed := require("zstandard").frame_content_size(frame)) != size:
            raise DamagedError(f"a zstd frame claims {claimed} bytes, where {size} belong")
        return bytes(decompressor.decompress(frame, allow_extra_data=False))


def inflate_into(frames: Any, out: Any) -> None:
    """Fills `out` from frames that lie end to end, and whose sizes the caller has checked."""
    with _decompressor() as decompressor:
        if decompressor.stream_reader(frames, read_across_frames=True).readinto(out) != len(out):
            raise DamagedError("a zstd frame does not give its bytes")


@contextmanager
def _decompressor() -> Iterator[Any]:
    module = require("zstandard")
    if not hasattr(_local, "decompressor"):
        _local.decompressor = module.ZstdDecompressor()
    try:
        yield _local.decompressor
    except module.ZstdError as error:
        raise DamagedError(f"a zstd frame does not give its bytes: {error}") from None
