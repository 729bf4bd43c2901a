"""What a path or URL names. Nothing else parses one."""

import os
import posixpath
import re
import sys
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from ..errors import InvalidError, UnsupportedError

SCHEMES = ("s3", "s3a", "gs", "abfs", "abfss", "hdfs")
_DBFS, _VOLUMES = "/dbfs", "/Volumes"
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?=/)(?://([^/]*))?(.*)", re.DOTALL)
_PASSWORD = re.compile(r"[^/]*:(?!\d+(/|$)).*@")


@dataclass(frozen=True)
class Url:
    """A remote folder. As in Hadoop, `key` is literal: `#` and `%` are ordinary characters."""

    scheme: str
    authority: str
    key: str  # with no slash at either end

    @property
    def root(self) -> str:
        return f"{self.scheme}://{self.authority}"

    def __str__(self) -> str:
        return f"{self.root}/{self.key}" if self.key or not self.authority else self.root

    def key_of(self, path: str) -> str:
        return f"{self.key}/{path}".strip("/")


def parse(path: Any) -> Url | str:
    """Parses a caller's path into a remote `Url`, or a path for the operating system."""
    if not isinstance(path, str | os.PathLike):
        raise UnsupportedError(f"expected a path, found {type(path).__name__}")
    text = os.fsdecode(path)
    if not text:
        raise InvalidError("the path is empty")
    match = _URL.fullmatch(text)
    if not match or (sys.platform == "win32" and len(match[1]) == 1):  # a drive letter
        if "://" in text:
            raise InvalidError(f"a URL must start with its scheme, one of {', '.join(SCHEMES)}")
        return os.path.expanduser(text)
    scheme, authority, rest = match[1].lower(), match[2], match[3]
    if scheme in ("file", "dbfs"):
        if authority and (scheme, authority.lower()) != ("file", "localhost"):
            raise InvalidError(f"a {scheme}: path names no host; write {scheme}:/folder/name")
        if sys.platform == "win32":
            rest = re.sub(r"^/(?=[A-Za-z]:)", "", rest)  # before a drive letter
        return (
            unquote(rest or "/")
            if scheme == "file"
            else _databricks_mount_path(_normalize_key(rest))
        )
    if scheme not in SCHEMES:
        raise InvalidError(
            f"{scheme}:// is no known store; use {', '.join(SCHEMES)}, "
            "or the path at which the store is mounted"
        )
    if authority is None:
        raise InvalidError("pathlib drops one slash of a URL; give it as a string with ://")
    if "?" in text or _PASSWORD.match(authority + rest):
        raise InvalidError("a URL must hold no password or query; use storage_options=")
    if "#" in authority or not (authority or scheme == "hdfs"):
        raise InvalidError(f"expected the name of a bucket or server after {scheme}://")
    return Url(scheme, authority, _normalize_key(rest))


def _normalize_key(path: str) -> str:
    return posixpath.normpath(f"/{path}").strip("/")


def _databricks_mount_path(key: str) -> str:
    first, _, rest = key.partition("/")
    if first == "Volumes" and os.path.ismount(_VOLUMES):
        return f"{_VOLUMES}/{rest}"
    # A plain folder of that name would keep the data on this one machine.
    if first != "Volumes" and os.path.ismount(os.path.realpath(_DBFS)):
        return f"{_DBFS}/{key}"
    raise InvalidError(
        f"dbfs:/{key} needs the mount {_VOLUMES if first == 'Volumes' else _DBFS}, which this "
        "machine lacks; use the bucket's own URL, or a path under /Volumes"
    )
