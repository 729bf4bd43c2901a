"""What a manifest says of one shard."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..errors import DamagedError
from ..format.documents import Json, count, get

# A partition's value in each of its columns. Booleans and dates are integers, as they are stored.
Key = tuple[int | str | None, ...]

_PATH = re.compile(r"(?!(.*/)?\.\.?(/|$))[A-Za-z0-9._=-]+(/[A-Za-z0-9._=-]+)*")


class File(NamedTuple):
    path: str
    bytes: int
    crc32: str
    raw_bytes: int | None  # of a compressed file's tensors, once they are decoded
    names: tuple[str, ...] = ()  # the columns that a column file gives

    @staticmethod
    def from_json(entry: Json, names: tuple[str, ...] = ()) -> "File":
        raw_bytes = count(entry, "raw_bytes") if "raw_bytes" in entry else None
        size, crc32 = count(entry, "bytes"), get(entry, "crc32", str)
        return File(inner_path(entry), size, crc32, raw_bytes, names)


@dataclass(frozen=True, eq=False)
class Shard:
    """One shard's entry in a manifest. Two are equal if their entries are, in every key."""

    rows: int
    partition: Key
    parts: tuple[File, ...]  # its own file, and then its column files
    entry: Json = field(repr=False)  # as it was read, with keys of later releases

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shard) and self._canonical_json == other._canonical_json

    def __hash__(self) -> int:
        return hash(self._canonical_json)

    @cached_property
    def _canonical_json(self) -> str:
        return json.dumps(self.entry, sort_keys=True)

    @property
    def path(self) -> str:
        return self.parts[0].path

    @property
    def files(self) -> dict[str, int]:
        """The size of each file that it needs."""
        return {file.path: file.bytes for file in self.parts}

    @property
    def bytes(self) -> int:
        return sum(file.bytes for file in self.parts)

    @cached_property
    def decoded_bytes(self) -> int:
        return sum(file.raw_bytes or file.bytes for file in self.parts)

    @cached_property
    def is_compressed(self) -> bool:
        return any(file.raw_bytes is not None for file in self.parts)

    def nulls(self, columns: Sequence[str]) -> Json:
        """A partition's shard's counts of nulls, with those of the columns that came since."""
        later = {name: [self.rows, 0] for name in columns[self.entry["columns"] :]}
        return dict(self.entry["nulls"]) | later

    @staticmethod
    def from_json(entry: Json) -> "Shard":
        rows = count(entry, "rows")
        key = tuple(get(entry, "partition", list)) if "partition" in entry else ()
        more = _column_files(get(entry, "column_files", list)) if "column_files" in entry else []
        return Shard(rows, key, (File.from_json(entry), *more), entry)


def _column_files(entries: list[Json]) -> list[File]:
    files = [File.from_json(entry, tuple(get(entry, "names", list))) for entry in entries]
    names = [name for file in files for name in file.names]
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise DamagedError(
            f"the column files of a shard must name each column once: {names!r:.200}"
        )
    return files


def inner_path(entry: Json) -> str:
    path = get(entry, "path", str)
    if not _PATH.fullmatch(path):
        raise DamagedError(f"the shard path {path!r:.200} must stay inside the dataset's folder")
    return path


def key_order(key: Key) -> list[tuple[bool, Any]]:
    """The sort key of a partition, which puts a null before any value."""
    return [(value is not None, value) for value in key]
