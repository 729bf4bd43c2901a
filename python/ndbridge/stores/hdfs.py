"""HDFS, through hdfs-native, which needs no JVM."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..errors import NotFoundError, StoreError, require
from ..runtime.paths import Url
from .client import Client, Parts
from .store import Entry, new_scratch_path

_PASSING = re.compile(
    r"^(DataTransferError|BlocksNotFound|ChecksumError)|(SafeMode|Standby|Retriable)Exception"
)
# By default the library spends minutes on a wrong address. `RemoteStore` decides how long to wait.
_BRIEF_RETRIES = {
    "dfs.client.failover.sleep.base.millis": "20",
    "dfs.client.failover.sleep.max.millis": "100",
}


class HdfsClient(Client):
    library = "hdfs_native"

    def __init__(self, url: Url, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        self._hdfs = require(self.library, "hdfs")
        with self._translating_errors("connect to"):
            settings = {**_BRIEF_RETRIES, **options}
            self._client = self._hdfs.Client(url.root if url.authority else None, settings)

    def list(self, folder: str) -> dict[str, Entry]:
        with suppress(NotFoundError), self._translating_errors("list", folder):
            return {
                status.path.rpartition("/")[2]: Entry(
                    status.length, status.modification_time / 1e3, status.isdir
                )
                for status in self._client.list_status(self._absolute_path(folder))
            }
        return {}

    def size(self, path: str) -> int:
        with self._translating_errors("read", path):
            return int(self._client.get_file_info(self._absolute_path(path)).length)

    def fetch(self, path: str, start: int, stop: int) -> Any:
        with self._translating_errors(
            "read", path
        ):  # opened anew, since blocks move when a node fails
            return self._client.read(self._absolute_path(path)).read_range(start, stop - start)

    def put(self, path: str, parts: Parts) -> None:
        replacing = self._hdfs.WriteOptions(overwrite=True)
        with (
            self._translating_errors("write", path),
            self._client.create(self._absolute_path(path), replacing) as file,
        ):
            for part in parts:
                file.write(part)
            with suppress(NotImplementedError):  # erasure-coded files cannot sync
                file.hsync()

    def put_if_absent(self, path: str, data: bytes) -> bool:
        return self._write_then_rename(path, data, overwrite=False)

    def replace(self, path: str, data: bytes) -> None:
        self._write_then_rename(path, data, overwrite=True)

    def _write_then_rename(self, path: str, data: bytes, overwrite: bool) -> bool:
        scratch = new_scratch_path()
        try:
            self.put(scratch, [data])
            with self._translating_errors("write", path), suppress(FileExistsError):
                self._client.rename(
                    self._absolute_path(scratch), self._absolute_path(path), overwrite
                )
                return True
            return False
        finally:
            with suppress(StoreError):
                self.delete(scratch)

    def publish(self, path: str, data: bytes) -> None:
        # What is there may be an earlier try whose answer was lost.
        if not self.put_if_absent(path, data) and self.fetch(path, 0, self.size(path)) != data:
            raise StoreError(f"another writer made {self._url}/{path}")

    def delete(self, path: str) -> None:
        with suppress(NotFoundError), self._translating_errors("delete", path):
            self._client.delete(self._absolute_path(path))

    def _absolute_path(self, path: str) -> str:
        return f"/{self._url.key_of(path)}"

    def _is_transient(self, error: Exception) -> bool:
        lost = type(error) is OSError or isinstance(error, ConnectionError | TimeoutError)
        return lost or bool(_PASSING.search(str(error)))
