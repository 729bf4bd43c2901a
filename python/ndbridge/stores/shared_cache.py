"""The cache in `cache_dir`, which the processes of a machine share.

It holds each fetched range as a file named `start-stop-checksum`, in a folder for its shard. A
file is renamed into place and checked when it is read, so no crash can leave wrong bytes. Readers
copy from it, so any file may be deleted at any time. The system lets go of a dead process's locks.
"""

import hashlib
import os
import re
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import UnsupportedError, storage_errors
from ..format.documents import checksum
from ..runtime.ranges import Ranges
from ..runtime.threads import check_cancelled

if sys.platform != "win32":
    import fcntl

_EXTENT = re.compile(r"(\d+)-(\d+)-([0-9a-f]{8})")
# If the cache is emptied meanwhile. `mkdir` raises the second for a folder that was there and went.
_EMPTIED = (FileNotFoundError, FileExistsError)
_BLOCK_BYTES = 4096
_PATIENCE_SECONDS = 20  # with another process that is fetching the same bytes


class SharedCache:
    def __init__(self, folder: str, bound: int) -> None:
        if sys.platform == "win32":
            raise UnsupportedError("cache_dir needs the file locks of Linux or macOS")
        self.root, self._bound = Path(folder, "ndbridge-cache-1"), bound
        with storage_errors(f"use the cache_dir {folder}"):
            self._claims = self._open("claims")
        weakref.finalize(self, os.close, self._claims).atexit = False

    def file(self, identity: str) -> "CachedFile":
        """Gives the cache's part for one shard. `identity` must change whenever its bytes do."""
        return CachedFile(self, hashlib.sha256(os.fsencode(identity)).hexdigest()[:32])

    @contextmanager
    def claim(self, start: int, size: int) -> Iterator[None]:
        """Keeps other processes from fetching the same bytes. Nothing breaks if they do."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            # Asked again and again, since the system takes waiting threads for a deadlock.
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(self._claims, fcntl.LOCK_EX | fcntl.LOCK_NB, size, start)
                break
            check_cancelled()
            time.sleep(0.005)
        try:
            yield
        finally:
            fcntl.lockf(self._claims, fcntl.LOCK_UN, size, start)

    def add(self, path: Path, data: memoryview) -> None:
        """Stores bytes in the cache, evicting the oldest files if it needs room."""
        needed = _size_on_disk(len(data))
        if needed > self._bound:
            return
        with suppress(*_EMPTIED), self._locked_ledger() as ledger:
            text = ledger.read()
            used = int(text) if text.isdigit() else self._bound
            if used + needed > self._bound:
                used = self._evict(min(self._bound - needed, self._bound * 7 // 8))
            # Counted first, so that a crash can only overstate. The next eviction counts anew.
            os.pwrite(ledger.fileno(), b"%020d" % (used + needed), 0)
            (self.root / "incoming").write_bytes(data)
            path.parent.mkdir(exist_ok=True)
            os.replace(self.root / "incoming", path)

    @contextmanager
    def _locked_ledger(self) -> Iterator[BinaryIO]:
        """Locks the file that counts the cache's bytes. Whoever holds it may change the cache."""
        with open(self._open("bytes"), "rb") as ledger:
            fcntl.flock(ledger, fcntl.LOCK_EX)
            try:
                yield ledger
            finally:
                fcntl.flock(ledger, fcntl.LOCK_UN)  # closing would not, if a fork has a copy

    def _open(self, name: str, tries: int = 100) -> int:
        try:
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            return os.open(self.root / name, os.O_RDWR | os.O_CREAT, 0o600)
        except _EMPTIED:
            if not tries:
                raise
        return self._open(name, tries - 1)

    def _evict(self, room: int) -> int:
        """Deletes what was used longest ago, and returns the bytes that are left."""
        files = []
        for path in self.root.glob("*/*-*-*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime, _size_on_disk(status.st_size), path))
        used = sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if used <= room:
                break
            path.unlink(missing_ok=True)
            with suppress(OSError):  # unless it has other files
                path.parent.rmdir()
            used -= size
        return used


class CachedFile:
    """What the cache has of one shard."""

    def __init__(self, cache: SharedCache, key: str) -> None:
        self._cache, self._folder = cache, cache.root / key
        self._place = int(key[:5], 16) << 40  # among the claims

    def read(
        self,
        start: int,
        stop: int,
        fetch: Callable[[int, int], memoryview],
        keep: Callable[[int, memoryview], None],
    ) -> None:
        """Gives `keep` each part of the range with its position, and fetches only what it must."""
        found = Ranges()
        with (
            storage_errors(f"use the cache in {self._cache.root}"),
            self._cache.claim(self._place + start, stop - start),
        ):
            for first, last, path in self._overlapping_files(start, stop):
                begin, end = max(start, first), min(stop, last)
                if found.gaps(begin, end) and (
                    data := _read_or_delete_if_damaged(path, last - first)
                ):
                    keep(begin, data[begin - first : end - first])
                    found.add(begin, end)
            for first, last in found.gaps(start, stop):
                keep(first, data := fetch(first, last))
                self._cache.add(self._folder / f"{first}-{last}-{checksum(data)}", data)

    def forget(self, start: int, stop: int) -> None:
        with storage_errors(f"use the cache in {self._cache.root}"):
            for *_, path in self._overlapping_files(start, stop):
                path.unlink(missing_ok=True)

    def _overlapping_files(self, start: int, stop: int) -> Iterator[tuple[int, int, Path]]:
        with suppress(FileNotFoundError):
            for match in map(_EXTENT.fullmatch, os.listdir(self._folder)):
                if match and int(match[1]) < stop and start < int(match[2]):
                    yield int(match[1]), int(match[2]), self._folder / match[0]


def _read_or_delete_if_damaged(path: Path, size: int) -> memoryview | None:
    with suppress(FileNotFoundError):
        data = memoryview(path.read_bytes())
        if len(data) == size and path.name.endswith(checksum(data)):
            os.utime(path)
            return data
        path.unlink()
    return None


def _size_on_disk(size: int) -> int:
    return size + -size % _BLOCK_BYTES
