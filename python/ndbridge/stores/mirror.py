"""A remote file, fetched as its parts are read."""

import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import Any

from ..arrays.dtypes import Array
from ..errors import DamagedError, storage_errors
from ..format.sources import Source, map_growing_file
from ..format.spans import merged
from ..runtime.locks import BOOKKEEPING
from ..runtime.ranges import Ranges
from ..runtime.threads import WAKE_SECONDS, check_cancelled, side_by_side
from .shared_cache import CachedFile

DOWNLOADS = 32  # at once in a process
_RANGES_AT_ONCE, _PARTS_AT_ONCE = 16, 4  # of one file, and of one range
_GAP_BYTES, _EAGER_GAP_BYTES = 64 << 10, 1 << 20  # fetched, to save a request
_FIRST_BYTES = 16 << 10  # a header's length and most headers, in one request
_REQUEST_BYTES = 8 << 20
_downloading = threading.Semaphore(DOWNLOADS)
_mirrors: "weakref.WeakSet[Mirror]" = weakref.WeakSet()


class Mirror(Source):
    """A remote file whose fetched bytes go into a sparse local file, mapped like any shard.

    So a shuffle window needs no memory. The file has no name, so its space is free once the last
    view of it is gone, however the process ends. Threads share each download.
    """

    is_copy = True

    def __init__(
        self,
        name: str,
        size: int,
        fetch: Callable[[int, int], Any],
        cached: CachedFile | None = None,
    ) -> None:
        self._caching = f"cache {name} in {tempfile.gettempdir()} (TMPDIR chooses that folder)"
        self._fetch, self._cached = fetch, cached
        self._present, self._claimed = Ranges(), Ranges()  # the second has those under way too
        self._changed = threading.Condition()
        with storage_errors(self._caching):
            self._file = tempfile.TemporaryFile(prefix="ndbridge-", buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close).atexit = False
            self._file.truncate(size)
            super().__init__(map_growing_file(self._file.fileno(), size))
        with BOOKKEEPING:
            _mirrors.add(self)

    def read(self, start: int, stop: int) -> Array:
        end = max(stop, min(_FIRST_BYTES, self.size) if start == 0 else 0)
        while claims := self._claim(start, end):
            parts = [
                (begin, min(begin + _REQUEST_BYTES, last))
                for first, last in claims
                for begin in range(first, last, _REQUEST_BYTES)
            ]
            try:
                side_by_side(self._download, parts, _PARTS_AT_ONCE)
            except BaseException:
                self._release_claims(claims)
                raise
        return super().read(start, stop)

    def fetch(self, starts: Array, stops: Array, eager: bool) -> None:
        # At most five times what is wanted now, so that the first batch still comes soon.
        gaps = (4 * eager * (stops - starts)).clip(_GAP_BYTES, _EAGER_GAP_BYTES)
        near = zip(*(ends.tolist() for ends in merged(starts, stops, gaps)), strict=True)
        missing = [span for span in near if self._present.gaps(*span)]
        side_by_side(lambda span: self.read(*span), missing, _RANGES_AT_ONCE)

    def forget(self, start: int, stop: int) -> None:
        if self._cached:
            self._cached.forget(start, stop)
        with self._changed:
            self._present.remove(start, stop)
            self._claimed.remove(start, stop)

    def _claim(self, start: int, stop: int) -> list[tuple[int, int]]:
        """Claims missing ranges for this thread to fetch, or waits. Empty once all are there."""
        with self._changed:
            while self._present.gaps(start, stop):
                if claims := self._claimed.gaps(start, stop):
                    self._claimed.add(start, stop)
                    return claims
                self._changed.wait(WAKE_SECONDS)
                check_cancelled()
        return []

    def _release_claims(self, claims: list[tuple[int, int]]) -> None:
        with self._changed:
            for claim in claims:
                for gap in self._present.gaps(*claim):
                    self._claimed.remove(*gap)
            self._changed.notify_all()

    def _download(self, part: tuple[int, int]) -> None:
        with _downloading:
            check_cancelled()
            if self._cached:
                self._cached.read(*part, self._fetch_exactly, self._store_fetched)
            else:
                self._store_fetched(part[0], self._fetch_exactly(*part))

    def _fetch_exactly(self, start: int, stop: int) -> memoryview:
        data = memoryview(self._fetch(start, stop))
        if len(data) != stop - start:
            raise DamagedError(f"expected {stop - start} bytes at {start}, found {len(data)}")
        return data

    def _store_fetched(self, start: int, data: memoryview) -> None:
        with self._changed, storage_errors(self._caching):
            # A download that was given up may still arrive, and must not replace checked bytes.
            for begin, end in self._present.gaps(start, start + len(data)):
                position = self._file.seek(begin)
                while position < end:
                    position += self._file.write(data[position - start : end - start])
                self._present.add(begin, end)
                self._claimed.add(begin, end)
                self.fetched += end - begin
            self._changed.notify_all()


def are_too_many() -> bool:
    """Whether mirrors, with one descriptor each, hold more than their share of the limit."""
    return len(_mirrors) > (128 if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX") // 4)


def _after_fork() -> None:
    global _downloading
    _downloading = threading.Semaphore(DOWNLOADS)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
