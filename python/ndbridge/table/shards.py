"""What a manifest says of one shard."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..errors import DamagedError
from ..format.documents import Json, count, get

# A partition's value in each of its columns. Booleans and dates are integers, as they are stored.
Key = tuple[int | str | None, ...]

_PATH = re.compile(r"(?!(.*/)?\.\.?(/|$))[A-Za-z0-9._=-]+(/[A-Za-z0-9._=-]+)*")


@dataclass(frozen=True, eq=False)
class Shard:
    """Two are equal if their entries are, in every key."""

    path: str
    rows: int
    bytes: int
    crc32: str
    raw_bytes: int | None  # of a compressed shard's tensors, once they are decoded
    partition: Key
    entry: Json = field(repr=False)  # as it was read, with keys of later releases

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shard) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    @cached_property
    def _text(self) -> str:
        return json.dumps(self.entry, sort_keys=True)

    @property
    def files(self) -> dict[str, int]:
        """The size of each file that it needs."""
        return {self.path: self.bytes}

    @property
    def decoded_bytes(self) -> int:
        return self.raw_bytes or self.bytes

    @staticmethod
    def from_json(entry: Json) -> "Shard":
        sizes = count(entry, "rows"), count(entry, "bytes")
        raw_bytes = count(entry, "raw_bytes") if "raw_bytes" in entry else None
        key = tuple(get(entry, "partition", list)) if "partition" in entry else ()
        return Shard(inner_path(entry), *sizes, get(entry, "crc32", str), raw_bytes, key, entry)


def inner_path(entry: Json) -> str:
    path = get(entry, "path", str)
    if not _PATH.fullmatch(path):
        raise DamagedError(f"the shard path {path!r:.200} must stay inside the dataset's folder")
    return path


def key_order(key: Key) -> list[tuple[bool, Any]]:
    """Sorts a null before any value."""
    return [(value is not None, value) for value in key]
