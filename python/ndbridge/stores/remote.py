"""A dataset on a server. This waits out outages, and keeps working after a fork."""

import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any

from ..errors import InvalidError, NotFoundError, StoreError
from ..format.sources import Source
from ..runtime.disk import Blocks
from ..runtime.paths import Url
from ..runtime.threads import check_cancelled
from . import forks
from .client import Client, OutageError
from .mirror import Mirror
from .shared_cache import CachedFile
from .store import Entry, Store

DEFAULT_RETRY_SECONDS = 120
_FIRST_CONTACT_SECONDS = 2  # a server that has never answered is most likely the wrong one
_LONGEST_PAUSE = 5


class RemoteStore(Store):
    is_remote = True

    def __init__(self, kind: type[Client], url: Url, options: Mapping[str, Any]) -> None:
        self.location = str(url)
        self._given = dict(options)
        self.options = dict(options)  # those that are for the client
        default = 0 if "retry_config" in options else DEFAULT_RETRY_SECONDS
        seconds = self.options.pop("retry_seconds", default)
        if isinstance(seconds, bool) or not isinstance(seconds, Real) or not float(seconds) >= 0:
            raise InvalidError(f"retry_seconds must be a number, zero or more, found {seconds!r}")
        self._retry_seconds = float(seconds)
        self._connection = forks.Connection(kind, url, self.options)

    def settings(self) -> dict[str, Any]:
        return {"path": self.location, "storage_options": self._given}

    def hadoop_url(self) -> str:
        return re.sub(r"^s3://", "s3a://", self.location)

    def list(self, folder: str) -> dict[str, Entry]:
        return dict(self._call("list", folder))

    def size(self, path: str) -> int | None:
        with suppress(NotFoundError):
            return int(self._call("size", path))
        return None

    def open(self, path: str, size: int | None = None, cached: CachedFile | None = None) -> Source:
        fetch = partial(self.fetch, path)
        return Mirror(f"{self.location}/{path}", size or self._call("size", path), fetch, cached)

    def fetch(self, path: str, start: int, stop: int) -> Any:
        """Downloads a range of a file's bytes, as a buffer, and caches nothing."""
        return self._call("fetch", path, start, stop)

    def put(self, path: str, blocks: Blocks) -> None:
        self._call("put", path, tuple(blocks))

    def put_if_absent(self, path: str, data: bytes) -> bool:
        return bool(self._call("put_if_absent", path, data))

    def publish(self, path: str, data: bytes) -> None:
        self._call("publish", path, data)

    def replace(self, path: str, data: bytes) -> None:
        self._call("replace", path, data)

    def delete(self, path: str) -> None:
        self._call("delete", path)

    def _call(self, method: str, *arguments: Any) -> Any:
        """Calls a method of the client, and retries during an outage until the time is up."""
        limit = self._retry_seconds
        patience = limit if self.has_answered else min(limit, _FIRST_CONTACT_SECONDS)
        deadline, pause = None, 0.1
        while True:
            check_cancelled()
            try:
                result = self._connection.call(method, *arguments)
            except NotFoundError:
                self.has_answered = True
                raise
            except OutageError as error:
                # Counted from the first failure, so that a request that timed out is tried again.
                deadline = deadline or time.monotonic() + patience
                if time.monotonic() >= deadline:
                    raise StoreError(f"{error}; {self._outage_advice()}") from None
                time.sleep(random.uniform(pause / 2, pause))
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                self.has_answered = True
                return result

    def _outage_advice(self) -> str:
        if not self.has_answered:
            return "the store has not answered yet, so check its address and the network"
        return f"gave up after {self._retry_seconds:g} s, the retry_seconds of storage_options"
