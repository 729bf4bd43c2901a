"""Where decoded bytes go: into memory up to a bound, and past it into temporary files."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import storage_errors
from .locks import BOOKKEEPING

Array = NDArray[Any]
DEFAULT_CACHE_BYTES = 4 << 30
_LEAST_BYTES = 32 << 20  # so that reading a little at a time never needs a file
_FILE_BYTES = 64 << 20
_REUSED_BYTES = 1 << 20  # smaller blocks are reused by malloc


class Spares(list[Array]):
    """Blocks that were given back. Using one again saves a page fault for each of its pages."""

    def block_for(self, size: int) -> Array:
        """Takes the best spare, or else frees as much as it allocates."""
        fitting = [n for n, block in enumerate(self) if size <= len(block) <= size + size // 2]
        if fitting:
            return self.pop(min(fitting, key=lambda n: len(self[n])))
        freed = 0
        while self and freed < size:
            freed += len(self.pop(0))
        return np.empty(size + size // 32, np.uint8)  # the next window may be a little larger


class Space:
    """Allocates decoded bytes."""

    def __init__(self, cache_bytes: int = DEFAULT_CACHE_BYTES) -> None:
        self._room = max(cache_bytes, _LEAST_BYTES)
        self._freed: list[int] = []  # a finalizer may run at any moment, so it takes no lock
        self._spares: Callable[[], Spares | None] = lambda: None
        self._file_rest: Array = np.zeros(0, np.uint8)
        self._process = os.getpid()

    def reuse_blocks(self) -> Spares:
        """Has large blocks used again for as long as the caller keeps the result."""
        if (spares := self._spares()) is None:
            self._spares = weakref.ref(spares := Spares())
        return spares

    def allocate(self, size: int) -> Array:
        with BOOKKEEPING:
            while self._freed:
                self._room += self._freed.pop()
            if size <= self._room:
                self._room -= size
                spares = self._spares() if size >= _REUSED_BYTES else None
                block = np.empty(size, np.uint8) if spares is None else spares.block_for(size)
                memory = np.frombuffer(block.data, np.uint8, size)  # the base of all its views
                weakref.finalize(memory, self._give_back, block, size).atexit = False
                return memory
            # After a fork, the parent goes on to fill the rest of its file.
            if size > len(self._file_rest) or self._process != os.getpid():
                self._file_rest = _map_temporary_file(max(size, _FILE_BYTES))
                self._process = os.getpid()
            memory, self._file_rest = self._file_rest[:size], self._file_rest[size + -size % 64 :]
            return memory

    def _give_back(self, block: Array, size: int) -> None:
        self._freed.append(size)
        if size >= _REUSED_BYTES and (spares := self._spares()) is not None:
            spares.append(block)


def _map_temporary_file(size: int) -> Array:
    """Maps a new temporary file, which the system can page out and frees with the last view."""
    action = f"keep {size:,} decoded bytes in {tempfile.gettempdir()} (TMPDIR chooses that folder)"
    with storage_errors(action), tempfile.TemporaryFile(prefix="ndbridge-") as file:
        if hasattr(os, "posix_fallocate"):  # or a full disk would crash the process later
            os.posix_fallocate(file.fileno(), 0, size)
        file.truncate(size)
        return np.frombuffer(mmap.mmap(file.fileno(), size), np.uint8)
