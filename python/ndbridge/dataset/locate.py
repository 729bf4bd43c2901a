"""Picks the store for a path."""

import os
from typing import Any
from urllib.parse import unquote, urlsplit

from ..errors import InvalidError
from ..format.files import checked_path
from .local import LocalStore
from .store import Store


def open_store(path: Any, durable: bool = True) -> Store:
    location = checked_path(path)
    if location.startswith("file:/"):
        location = unquote(urlsplit(location).path)
    elif "://" in location:
        raise InvalidError(f"{location.partition('://')[0]}:// is not a known kind of store")
    if os.path.isfile(location):
        raise InvalidError(f"{location} is a file, and a dataset is a folder; try ndbridge.load")
    return LocalStore(location, durable)
