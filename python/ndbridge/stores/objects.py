"""S3, Google Cloud Storage and Azure, through obstore."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from ..errors import NotFoundError, require
from ..format.paths import Url
from . import aws
from .client import Client, Parts
from .store import Entry, no_conditional_put

# Enough to save an upload from one bad part. `RemoteStore` waits out anything longer.
_BRIEF_RETRIES = {
    "max_retries": 3,
    "retry_timeout": timedelta(seconds=10),
    "backoff": {
        "init_backoff": timedelta(milliseconds=100),
        "max_backoff": timedelta(seconds=1),
        "base": 2,
    },
}
_FINAL = re.compile(r"status code: (?!408|429)(3..|4..|501)|Received redirect|builder error")
_PART_BYTES = 8 << 20


class ObjectClient(Client):
    library = "obstore"

    def __init__(self, url: Url, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        self._obstore = require(self.library, "cloud")
        with self._errors("connect to"):
            if url.scheme in ("s3", "s3a"):
                options = aws.completed(options)
            # Only the bucket, since obstore would decode the rest of the URL.
            arguments = {"retry_config": _BRIEF_RETRIES, **options}
            if "aws_endpoint_url_s3" in arguments:  # which from_url does not pass on
                self._bucket = self._obstore.store.S3Store(url.authority, **arguments)
            else:
                self._bucket = self._obstore.store.from_url(url.root, **arguments)

    def list(self, folder: str) -> dict[str, Entry]:
        key = self._url.key_of(folder)
        with self._errors("list", folder):
            listing = self._bucket.list_with_delimiter(key or None)
        entries = {prefix: Entry(0, 0, True) for prefix in listing["common_prefixes"]}
        for item in listing["objects"]:
            entries[item["path"]] = Entry(item["size"], item["last_modified"].timestamp())
        entries.pop(key, None)  # the marker that Hadoop leaves for a folder
        return {path.rpartition("/")[2]: entry for path, entry in entries.items()}

    def size(self, path: str) -> int:
        with self._errors("read", path):
            return int(self._bucket.head(self._url.key_of(path))["size"])

    def fetch(self, path: str, start: int, stop: int) -> Any:
        with self._errors("read", path):
            return self._bucket.get_range(self._url.key_of(path), start=start, end=stop)

    def put(self, path: str, parts: Parts) -> None:
        key = self._url.key_of(path)
        with self._errors("write", path):
            writer = self._obstore.open_writer(self._bucket, key, max_concurrency=4)
            for part in parts:
                for start in range(0, len(part), _PART_BYTES):  # obstore copies what it is given
                    writer.write(bytes(part[start : start + _PART_BYTES]))
            writer.close()

    def put_if_absent(self, path: str, data: bytes) -> bool:
        with self._errors("write", path):
            try:
                self._bucket.put(self._url.key_of(path), data, mode="create")
            except self._obstore.exceptions.AlreadyExistsError:
                return False
            except Exception as error:
                if isinstance(error, NotImplementedError) or "status code: 501" in str(error):
                    raise no_conditional_put(str(self._url)) from None
                raise
        return True

    def publish(self, path: str, data: bytes) -> None:
        self.replace(path, data)

    def replace(self, path: str, data: bytes) -> None:
        self.put(path, [data])

    def delete(self, path: str) -> None:
        with suppress(NotFoundError), self._errors("delete", path):
            self._bucket.delete(self._url.key_of(path))

    def _may_pass(self, error: Exception) -> bool:
        if aws.UNREACHABLE.search(str(error)):
            return True
        # An upload's failures come as plain OSErrors.
        vague = type(error) in (self._obstore.exceptions.GenericError, OSError)
        return vague and not _FINAL.search(str(error))
