"""Picks the store for a path."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from ..errors import InvalidError
from ..format.files import checked_path
from .hdfs import HdfsStore
from .local import LocalStore
from .objects import SCHEMES, ObjectStore
from .store import Store


def open_store(
    path: Any, storage_options: Mapping[str, Any] | None = None, durable: bool = True
) -> Store:
    location = checked_path(path)
    scheme, is_url, rest = location.partition("://")
    if location.startswith("file:/"):
        location = unquote(urlsplit(location).path)
    elif is_url:
        if "?" in rest or re.match(r"[^/]*:(?!\d+(/|$)).*@", rest):
            raise InvalidError("a URL must hold no password or query; use storage_options=")
        if storage_options is not None and not isinstance(storage_options, Mapping):
            raise InvalidError("storage_options must be a dict")
        if scheme not in (*SCHEMES, "hdfs"):
            raise InvalidError(f"{scheme}:// is no known store; use {', '.join(SCHEMES)} or hdfs")
        return (HdfsStore if scheme == "hdfs" else ObjectStore)(location, storage_options or {})
    elif re.match(rf"({'|'.join(SCHEMES)}|hdfs):/", location):
        raise InvalidError("pathlib drops one slash of a URL; give it as a string with ://")
    if os.path.isfile(location):
        raise InvalidError(f"{location} is a file, and a dataset is a folder; try ndbridge.load")
    return LocalStore(location, durable)
