"""Picks the store for a path."""

import os
from collections.abc import Mapping
from typing import Any

from ..errors import InvalidError
from ..runtime.paths import Url, parse
from .hdfs import HdfsClient
from .local import LocalStore
from .objects import ObjectClient
from .remote import RemoteStore
from .store import Store

Options = Mapping[str, Any] | None


def open_store(path: Any, storage_options: Options = None, durable: bool = True) -> Store:
    location = parse(path)
    if isinstance(location, Url):
        if storage_options is not None and not isinstance(storage_options, Mapping):
            raise InvalidError("storage_options must be a dict")
        kind = HdfsClient if location.scheme == "hdfs" else ObjectClient
        return RemoteStore(kind, location, storage_options or {})
    if os.path.isfile(location):
        raise InvalidError(f"{location} is a file, and a dataset is a folder; try ndbridge.load")
    if storage_options:
        raise _local_options_error(location)
    return LocalStore(location, durable)


def options_by_side(storage_options: Options, *paths: Any) -> list[Options]:
    """Gives each of a call's paths its options: the given ones if it is remote, or else None."""
    remote = [isinstance(parse(path), Url) for path in paths]
    if storage_options and not any(remote):
        raise _local_options_error(paths[-1])
    return [storage_options if is_remote else None for is_remote in remote]


def _local_options_error(path: Any) -> InvalidError:
    return InvalidError(
        f"storage_options have no effect on the local path {path}; give a URL, or omit them"
    )
