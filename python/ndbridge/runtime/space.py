"""Where decoded bytes go: into memory up to a bound, and past it into temporary files."""

import mmap
import os
import tempfile
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ..errors import storage_errors
from .locks import BOOKKEEPING

Array = NDArray[Any]
T = TypeVar("T")
DEFAULT_CACHE_BYTES = 4 << 30
_LEAST_BYTES = 32 << 20  # so that reading a little at a time never needs a file
_FILE_BYTES = 64 << 20


class Space:
    """Allocates decoded bytes. A quarter of its bound, at most 32 MiB, caches shared chunks."""

    def __init__(self, cache_bytes: int = DEFAULT_CACHE_BYTES) -> None:
        bound = max(cache_bytes, _LEAST_BYTES)
        self._recent_room = min(bound // 4, _LEAST_BYTES)
        self._room = bound - self._recent_room
        self._recent: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._freed: list[int] = []  # a finalizer may run at any moment, so it takes no lock
        self._file_rest: Array = np.zeros(0, np.uint8)
        self._process = os.getpid()

    def allocate(self, size: int) -> Array:
        with BOOKKEEPING:
            while self._freed:
                self._room += self._freed.pop()
            if size <= self._room:
                self._room -= size
                memory = np.empty(size, np.uint8)
                weakref.finalize(memory, self._freed.append, size).atexit = False
                return memory
            # After a fork, the parent goes on to fill the rest of its file.
            if size > len(self._file_rest) or self._process != os.getpid():
                self._file_rest, self._process = (
                    _map_temporary_file(max(size, _FILE_BYTES)),
                    os.getpid(),
                )
            memory, self._file_rest = self._file_rest[:size], self._file_rest[size + -size % 64 :]
            return memory

    def recent(self, key: Hashable, make: Callable[[], T], size: int | None = None) -> T:
        """Gives the cached value of `key`, or calls `make` and caches it. Arrays need no `size`."""
        with BOOKKEEPING:
            if key in self._recent:
                self._recent.move_to_end(key)
                return cast(T, self._recent[key][0])
        made: Any = make()
        with BOOKKEEPING:
            entry = made, made.nbytes if size is None else size
            if (kept := self._recent.setdefault(key, entry)) is entry:
                self._recent_room -= entry[1]
            while self._recent_room < 0:
                self._recent_room += self._recent.popitem(last=False)[1][1]
        return cast(T, kept[0])


def _map_temporary_file(size: int) -> Array:
    """Maps a new temporary file, which the system can page out and frees with the last view."""
    action = f"keep {size:,} decoded bytes in {tempfile.gettempdir()} (TMPDIR chooses that folder)"
    with storage_errors(action), tempfile.TemporaryFile(prefix="ndbridge-") as file:
        if hasattr(os, "posix_fallocate"):  # or a full disk would crash the process later
            os.posix_fallocate(file.fileno(), 0, size)
        file.truncate(size)
        return np.frombuffer(mmap.mmap(file.fileno(), size), np.uint8)
