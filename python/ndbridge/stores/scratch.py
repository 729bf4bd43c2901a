"""A store for rows that this process parks on disk for a while."""

import mmap
import tempfile
import threading
import time
import weakref
from typing import Any

from ..errors import NotFoundError, UnsupportedError, storage_errors
from ..format.sources import Source, map_range
from ..runtime.disk import Blocks
from .shared_cache import CachedFile
from .store import Entry, Store


class ScratchStore(Store):
    """Keeps all its files in one temporary file that has no name.

    The system frees that file with the store and its last mapping, even if the process is killed.
    """

    durable = False

    def __init__(self) -> None:
        self.location = tempfile.gettempdir()
        with storage_errors(f"write to {self.location}"):
            self._file = tempfile.TemporaryFile(prefix="ndbridge-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[str, tuple[int, int]] = {}  # the offset and the size of each path
        self._lock = threading.RLock()

    def hadoop_url(self) -> str:
        raise UnsupportedError("only this process can read its scratch rows")

    def settings(self) -> dict[str, Any]:
        raise UnsupportedError("only this process can read its scratch rows")

    def list(self, folder: str) -> dict[str, Entry]:
        places = ((path.rpartition("/"), size) for path, (_, size) in self._places.copy().items())
        return {path[2]: Entry(size, time.time()) for path, size in places if path[0] == folder}

    def size(self, path: str) -> int | None:
        return self._places[path][1] if path in self._places else None

    def open(self, path: str, size: int | None = None, cached: CachedFile | None = None) -> Source:
        if path not in self._places:
            raise NotFoundError(f"there is no scratch file {path}")
        with storage_errors(f"read from {self.location}"):
            return Source(map_range(self._file.fileno(), *self._places[path]))

    def put(self, path: str, blocks: Blocks) -> None:
        with self._lock, storage_errors(f"write to {self.location}"):
            end = self._file.tell()
            start = self._file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
            self._file.writelines(blocks)
            self._file.flush()
            self._places[path] = start, self._file.tell() - start

    def put_if_absent(self, path: str, data: bytes) -> bool:
        with self._lock:
            if is_absent := path not in self._places:
                self.put(path, [data])
        return is_absent

    def publish(self, path: str, data: bytes) -> None:
        self.put(path, [data])

    def replace(self, path: str, data: bytes) -> None:
        self.put(path, [data])

    def delete(self, path: str) -> None:
        self._places.pop(path, None)
