"""A dataset on HDFS, through hdfs-native, which needs no JVM."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from ..errors import NotFoundError, StorageError, require
from ..format.disk import Blocks
from ..format.sources import Source
from .mirror import Mirror
from .remote import RemoteStore
from .store import Entry, new_scratch_path


class HdfsStore(RemoteStore):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        hdfs, server = require("hdfs_native", "hdfs"), urlsplit(url).netloc
        self._root = self.location.removeprefix(f"hdfs://{server}")
        with self._errors("connect to"):
            self._client = hdfs.Client(f"hdfs://{server}" if server else None, self.options)

    def list(self, folder: str) -> dict[str, Entry]:
        with suppress(NotFoundError), self._errors("list", folder):
            return {
                status.path.rpartition("/")[2]: Entry(status.length, status.modification_time / 1e3)
                for status in self._client.list_status(f"{self._root}/{folder}".rstrip("/") or "/")
            }
        return {}

    def open(self, path: str) -> Source:
        def fetch(start: int, stop: int) -> Any:
            with self._errors("read", path):
                return file.read_range(start, stop - start)

        with self._errors("read", path):
            file = self._client.read(f"{self._root}/{path}")
            return Mirror(f"{self.location}/{path}", len(file), fetch)

    def put(self, path: str, blocks: Blocks) -> None:
        with self._errors("write", path), self._client.create(f"{self._root}/{path}") as file:
            for block in blocks:
                file.write(block)
            with suppress(NotImplementedError):  # erasure-coded files cannot sync
                file.hsync()

    def put_if_absent(self, path: str, data: bytes) -> bool:
        scratch = new_scratch_path()
        try:
            self.put(scratch, [data])
            with self._errors("write", path), suppress(FileExistsError):
                self._client.rename(f"{self._root}/{scratch}", f"{self._root}/{path}")
                return True
            return False
        finally:
            with suppress(StorageError):
                self.delete(scratch)

    def publish(self, path: str, data: bytes) -> None:
        if not self.put_if_absent(path, data):
            raise StorageError(f"another writer made {self.location}/{path}")

    def delete(self, path: str) -> None:
        with suppress(NotFoundError), self._errors("delete", path):
            self._client.delete(f"{self._root}/{path}")
