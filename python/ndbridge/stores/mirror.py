"""A remote file, fetched as its parts are read."""

import os
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..arrays.dtypes import Array
from ..errors import DamagedError, storage_errors
from ..format.ranges import Ranges
from ..format.sources import Source, map_file

_FIRST_BYTES = 16 << 10  # a header's length and most headers, in one request
_REQUEST_BYTES = 16 << 20


class Mirror(Source):
    """Fetched bytes go to their place in a sparse local file, which is mapped like any shard.

    So a shuffle window needs no memory. The file is deleted with this object, and its space is
    free once the last view of it is gone.
    """

    def __init__(self, name: str, size: int, fetch: Callable[[int, int], Any]) -> None:
        self._name = name
        self._fetch = fetch
        self._present = Ranges()
        with storage_errors(f"cache {name}"):
            descriptor, self._path = tempfile.mkstemp(prefix="ndbridge-")
            weakref.finalize(self, _delete, self._path, os.getpid())
            with open(descriptor, "wb") as file:
                file.truncate(size)
        super().__init__(map_file(self._path))

    def read(self, start: int, stop: int) -> Array:
        ahead = min(_FIRST_BYTES, self.size) if start == 0 else 0
        self._present.cover(start, max(stop, ahead), self._download)
        return super().read(start, stop)

    def _download(self, start: int, stop: int) -> None:
        for begin in range(start, stop, _REQUEST_BYTES):
            end = min(begin + _REQUEST_BYTES, stop)
            data = self._fetch(begin, end)
            if len(data) != end - begin:
                raise DamagedError(f"expected {end - begin} bytes at {begin}, found {len(data)}")
            with storage_errors(f"cache {self._name}"), open(self._path, "r+b") as file:
                file.seek(begin)
                file.write(data)
            self.fetched += end - begin


def _delete(path: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves its parent's cache alone
        with suppress(OSError):
            os.unlink(path)
