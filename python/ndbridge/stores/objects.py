"""A dataset on S3, Google Cloud Storage or Azure, through obstore."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..errors import NotFoundError, require
from ..format.disk import Blocks
from ..format.sources import Source
from .mirror import Mirror
from .remote import RemoteStore
from .store import Entry, no_conditional_put

SCHEMES = ("s3", "s3a", "gs", "abfs", "abfss")


class ObjectStore(RemoteStore):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        self._obstore = require("obstore", "cloud")
        with self._errors("connect to"):
            self._client = self._obstore.store.from_url(self.location, **self.options)

    def list(self, folder: str) -> dict[str, Entry]:
        with self._errors("list", folder):
            listing = self._client.list_with_delimiter(folder or None)
        entries = {prefix: Entry(0, 0) for prefix in listing["common_prefixes"]}
        for item in listing["objects"]:
            entries[item["path"]] = Entry(item["size"], item["last_modified"].timestamp())
        entries.pop(folder, None)  # the marker that Hadoop leaves for a folder
        return {path.rpartition("/")[2]: entry for path, entry in entries.items()}

    def open(self, path: str) -> Source:
        def fetch(start: int, stop: int) -> Any:
            with self._errors("read", path):
                return self._client.get_range(path, start=start, end=stop)

        with self._errors("read", path):
            return Mirror(f"{self.location}/{path}", self._client.head(path)["size"], fetch)

    def put(self, path: str, blocks: Blocks) -> None:
        # In parts, since the client copies what it is given.
        step = 8 << 20
        parts = (bytes(b[i : i + step]) for b in blocks for i in range(0, len(b), step))
        with self._errors("write", path):
            writer = self._obstore.open_writer(self._client, path, max_concurrency=4)
            for part in parts:
                writer.write(part)
            writer.close()

    def put_if_absent(self, path: str, data: bytes) -> bool:
        with self._errors("write", path):
            try:
                self._client.put(path, data, mode="create")
            except self._obstore.exceptions.AlreadyExistsError:
                return False
            except NotImplementedError:
                raise no_conditional_put(self.location) from None
        return True

    def publish(self, path: str, data: bytes) -> None:
        self.put(path, [data])

    def delete(self, path: str) -> None:
        with suppress(NotFoundError), self._errors("delete", path):
            self._client.delete(path)
