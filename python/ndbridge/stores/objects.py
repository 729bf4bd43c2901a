"""S3, Google Cloud Storage and Azure, through obstore."""

import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..errors import NotFoundError, StoreError, require
from ..runtime.paths import Url
from ..runtime.threads import Task, check_cancelled
from . import aws
from .client import Client, OutageError, Parts
from .store import Entry, no_conditional_put

# `RemoteStore` retries, since obstore gives up on a conflict or a cut listing, and ignores Ctrl-C.
_NO_RETRIES = {"max_retries": 0}
_FINAL = re.compile(r"status code: (?!408|429)(3..|4..|501)|Received redirect|builder error")
_OF_CLIENT = re.compile(
    r"allow_(http|invalid_certificates)|(connect_|read_|pool_idle_)?timeout|http[12]_only"
    r"|http2_(keep_alive_(interval|timeout|while_idle)|max_frame_size)|pool_max_idle_per_host"
    r"|proxy_(url|ca_certificate|excludes)|default_content_type|randomize_addresses|user_agent"
    r"|disable_system_certificates"
)
_S3 = ("s3", "s3a")
# S3 answers these with 400 or 409, and they mean "try again".
_PASSING_CODES = re.compile(r"<Code>(RequestTimeout|OperationAborted|ConditionalRequestConflict)<")
_PART_BYTES = 8 << 20
_SMALL_BYTES = 64 << 10
_SILENCE_SECONDS = 30
_SLOW_UPLOAD_SECONDS = 1200


class ObjectClient(Client):
    library = "obstore"

    def __init__(self, url: Url, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        self._obstore = require(self.library, "cloud")
        with self._translating_errors("connect to"):
            if url.scheme in _S3:
                options = _with_s3_defaults(aws.completed(options))
            self._arguments = {"retry_config": _NO_RETRIES, **options}
            self._bucket = self._connect(_SILENCE_SECONDS)
        self._for_slow_uploads: Any = None

    def _connect(self, silence_seconds: float) -> Any:
        arguments = _with_timeouts(self._arguments, self._url.scheme, silence_seconds)
        # Only the bucket, since obstore would decode the rest of the URL.
        if "aws_endpoint_url_s3" in arguments:  # which from_url does not pass on
            return self._obstore.store.S3Store(self._url.authority, **arguments)
        return self._obstore.store.from_url(self._url.root, **arguments)

    def list(self, folder: str) -> dict[str, Entry]:
        key = self._url.key_of(folder)
        with self._translating_errors("list", folder):
            listing = self._bucket.list_with_delimiter(key or None)
        entries = {prefix: Entry(0, 0, True) for prefix in listing["common_prefixes"]}
        for item in listing["objects"]:
            entries[item["path"]] = Entry(item["size"], item["last_modified"].timestamp())
        entries.pop(key, None)  # the marker that Hadoop leaves for a folder
        return {path.rpartition("/")[2]: entry for path, entry in entries.items()}

    def size(self, path: str) -> int:
        with self._translating_errors("read", path):
            return int(self._bucket.head(self._url.key_of(path))["size"])

    def fetch(self, path: str, start: int, stop: int) -> Any:
        with self._translating_errors("read", path):
            return self._bucket.get_range(self._url.key_of(path), start=start, end=stop)

    def put(self, path: str, parts: Parts) -> None:
        def send(bucket: Any) -> None:
            key = self._url.key_of(path)
            # A failure within `with` aborts the upload, whose parts would else be kept unseen.
            with self._obstore.open_writer(bucket, key, max_concurrency=4) as writer:
                for part in parts:
                    for start in range(0, len(part), _PART_BYTES):  # obstore copies what it gets
                        check_cancelled()
                        writer.write(bytes(part[start : start + _PART_BYTES]))

        def attempt() -> None:
            with self._translating_errors("write", path):
                self._upload(send, sum(map(len, parts)))

        try:
            attempt()
        except StoreError as error:
            if "NoSuchUpload" not in str(error):
                raise
            attempt()  # the upload had ended, and the answer that said so was lost

    def _upload(self, send: Callable[[Any], None], size: int) -> None:
        """Calls `send`. Once a large upload has timed out, the next ones get far longer.

        A server is silent while it receives, so a slow link looks like a stalled one.
        """
        if size <= _SMALL_BYTES:
            return send(self._bucket)
        if self._for_slow_uploads is not None:
            task = Task(lambda: send(self._for_slow_uploads))  # so that Ctrl-C need not wait
            try:
                return task.result()
            finally:
                task.cancel()
        start = time.monotonic()
        try:
            return send(self._bucket)
        except Exception:
            if time.monotonic() - start >= _SILENCE_SECONDS:
                self._for_slow_uploads = self._connect(_SLOW_UPLOAD_SECONDS)
            raise

    def put_if_absent(self, path: str, data: bytes) -> bool:
        key = self._url.key_of(path)
        with self._translating_errors("write", path):
            try:
                self._upload(lambda bucket: bucket.put(key, data, mode="create"), len(data))
            except self._obstore.exceptions.AlreadyExistsError as error:
                if self._url.scheme in _S3 and "status code: 409" in str(error):
                    raise OutageError(f"another request is writing {self._url}/{path}") from None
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
        with suppress(NotFoundError), self._translating_errors("delete", path):
            self._bucket.delete(self._url.key_of(path))

    def _is_transient(self, error: Exception) -> bool:
        if aws.UNREACHABLE.search(str(error)) or _PASSING_CODES.search(str(error)):
            return True
        # An upload's failures come as plain OSErrors.
        vague = type(error) in (self._obstore.exceptions.GenericError, OSError)
        return vague and not _FINAL.search(str(error))


def _with_s3_defaults(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the settings that the caller leaves open, and drops those given as None.

    A bucket with Object Lock takes no upload without a checksum. A bulk delete answers 200 where it
    is denied.
    """
    defaults = {"checksum_algorithm": "SHA256", "disable_bulk_delete": True}
    said = {**os.environ, **(arguments.get("config") or {}), **arguments}
    given = {name.lower().removeprefix("aws_") for name in said}
    kept = {n: v for n, v in arguments.items() if v is not None or n not in defaults}
    return {name: value for name, value in defaults.items() if name not in given} | kept


def _with_timeouts(arguments: Mapping[str, Any], scheme: str, silence: float) -> dict[str, Any]:
    """Adds a timeout on silence, in place of obstore's on a whole request. The caller's win."""
    client = arguments.get("client_options")
    if client is None:  # ours would replace all that is said of the client elsewhere
        prefix = {"s": "aws_", "g": "google_", "a": "azure_"}[scheme[0]]
        said = {n: v for n, v in os.environ.items() if n.startswith(prefix.upper())}
        said |= {**(arguments.get("config") or {}), **arguments}
        named = {name.lower().removeprefix(prefix): value for name, value in said.items()}
        client = {name: value for name, value in named.items() if _OF_CLIENT.fullmatch(name)}
    given = {name.lower() for name in client}
    limits = {"timeout": "1d", "read_timeout": f"{round(silence * 1000)}ms"}
    limits = {name: limit for name, limit in limits.items() if not given & {name, "timeout"}}
    return {**arguments, "client_options": {**client, **limits}}
