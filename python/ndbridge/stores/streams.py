"""A remote file as a Python file object, for readers that go through it once."""

import io
from typing import Any, BinaryIO, cast

from .remote import RemoteStore

_LEAST_BYTES, _MOST_BYTES = 64 << 10, 8 << 20


def open_stream(store: RemoteStore, path: str, size: int) -> BinaryIO:
    return cast(BinaryIO, io.BufferedReader(_Stream(store, path, size), _LEAST_BYTES))


class _Stream(io.RawIOBase):
    """A remote file whose requests grow while reading goes straight on, so a peek is cheap."""

    def __init__(self, store: RemoteStore, path: str, size: int) -> None:
        self._store, self._path, self._size = store, path, size
        self._position = self._start = 0
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, target: Any) -> int:
        start, end = self._position, self._start + len(self._held)
        if start >= self._size:
            return 0
        if not self._start <= start < end:
            count = min(max(len(target), 4 * len(self._held) * (start == end)), _MOST_BYTES)
            fetched = self._store.fetch(self._path, start, min(start + count, self._size))
            self._start, self._held = start, memoryview(fetched)
        data = self._held[start - self._start :][: len(target)]
        target[: len(data)] = data
        self._position += len(data)
        return len(data)
