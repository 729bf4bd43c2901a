"""A remote file, fetched as its parts are read."""

import glob
import os
import tempfile
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.util import Finalize
from typing import Any

from ..arrays.dtypes import Array
from ..errors import DamagedError, storage_errors
from ..format.ranges import Ranges
from ..format.sources import Source, map_growing_file

_FIRST_BYTES = 16 << 10  # a header's length and most headers, in one request
_REQUEST_BYTES = 16 << 20
_RUN = uuid.uuid4().hex[:12]  # containers share process ids, and may share a folder


class Mirror(Source):
    """Fetched bytes go to their place in a sparse local file, which is mapped like any shard.

    So a shuffle window needs no memory. The file is deleted with this object, and its space is
    free once the last view of it is gone.
    """

    is_copy = True

    def __init__(self, name: str, size: int, fetch: Callable[[int, int], Any]) -> None:
        self._name = name
        self._fetch = fetch
        self._present = Ranges()
        self._lock = threading.Lock()  # a second download must not replace bytes that were checked
        with storage_errors(f"cache {name}"):
            folder, start = os.path.split(prefix())
            descriptor, self._path = tempfile.mkstemp(prefix=start, dir=folder)
            # This runs as a worker process ends, too, and never in a child of the owner.
            Finalize(self, _delete, [self._path], exitpriority=0)
            with open(descriptor, "wb") as file:
                file.truncate(size)
        super().__init__(map_growing_file(self._path))

    def read(self, start: int, stop: int) -> Array:
        ahead = min(_FIRST_BYTES, self.size) if start == 0 else 0
        with self._lock:
            self._present.cover(start, max(stop, ahead), self._download)
        return super().read(start, stop)

    def forget(self, start: int, stop: int) -> None:
        with self._lock:
            self._present.remove(start, stop)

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


def prefix() -> str:
    """How the paths of this process's cache files start."""
    return os.path.join(tempfile.gettempdir(), f"ndbridge-{_RUN}-{os.getpid()}-")


def delete_all(start: str) -> None:
    for path in glob.glob(f"{glob.escape(start)}*"):
        _delete(path)


def _delete(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
