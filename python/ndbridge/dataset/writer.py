"""Cuts a stream of rows into shards."""

import uuid
from bisect import bisect_right
from dataclasses import dataclass, field

from ..arrays.concat import copy
from ..arrays.inference import merge, type_of
from ..arrays.nodes import Joined, Node, Struct
from ..arrays.types import UNKNOWN, ColumnType
from ..format.documents import Json
from ..format.encode import Encoded
from ..stores.locate import open_store
from ..stores.store import SHARDS, Store
from . import schema
from .manifest import Shard
from .settings import WriteSettings

_MAX_PENDING = 4096


@dataclass(frozen=True)
class Job:
    """What every writer of one commit's shards is told."""

    store: Store
    settings: WriteSettings  # with what an append inherits
    prefix: str  # starts the name of each shard, so that a failed write can find them all
    marker: str  # a file that the driver made, which shows that a writer sees the same folder
    expected: ColumnType  # the schema that is appended to, which is unknown for any other write

    def to_json(self) -> Json:
        return vars(self) | {
            "store": self.store.settings(),
            "settings": self.settings.to_json(),
            "expected": schema.to_json(self.expected),
        }

    @staticmethod
    def from_json(job: Json) -> "Job":
        store, settings = open_store(**job["store"]), WriteSettings.parse(**job["settings"])
        return Job(store, settings, job["prefix"], job["marker"], schema.from_json(job["expected"]))


@dataclass
class Written:
    """Shards that await a commit."""

    shards: list[Shard] = field(default_factory=list)
    schema: ColumnType = UNKNOWN

    def to_json(self) -> Json:
        return {
            "shards": list(map(Shard.to_json, self.shards)),
            "schema": schema.to_json(self.schema),
        }

    def add_json(self, other: Json) -> None:
        self.shards += map(Shard.from_json, other["shards"])
        self.schema = merge(self.schema, schema.from_json(other["schema"]))


class ShardWriter:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._shard_bytes = job.settings.shard_bytes
        self._written = Written()
        self._pending: list[Node] = []
        self._pending_bytes = 0

    @property
    def known_type(self) -> ColumnType:
        return self._job.expected or self._written.schema

    def add(self, table: Struct, *, borrowed: bool = False) -> None:
        """A `borrowed` table may change once this returns, so what is held back is copied."""
        found = type_of(table)
        merge(self._job.expected, found)  # so that a misfit fails at once
        self._written.schema = merge(self._written.schema, found)
        start = 0
        while table.size(start, table.rows) + self._pending_bytes > self._shard_bytes:
            stop = start + self._rows_that_fit(table, start)
            if stop > start:
                self._pending.append(table.slice(start, stop))
            self._flush()
            start = stop
        if start < table.rows:
            rest = table.slice(start, table.rows)
            self._pending.append(copy(rest) if borrowed else rest)
            self._pending_bytes += table.size(start, table.rows)
        if len(self._pending) >= _MAX_PENDING:  # tiny tables cost more than their bytes
            self._flush()

    def finish(self) -> Written:
        self._flush()
        return self._written

    def _rows_that_fit(self, table: Struct, start: int) -> int:
        room = self._shard_bytes - self._pending_bytes
        stops = range(start + 1, table.rows + 1)
        rows = bisect_right(stops, room, key=lambda stop: table.size(start, stop))
        return rows if self._pending else max(rows, 1)

    def _flush(self) -> None:
        if self._pending:
            table = Joined(self._pending)
            name = self._job.prefix + uuid.uuid4().hex[len(self._job.prefix) :]
            path, compression = f"{SHARDS}/{name}.safetensors", self._job.settings.compression
            encoded = Encoded(table, compression=compression or "none")
            self._job.store.put(path, encoded.blocks())
            raw = encoded.raw_size if compression == "zstd" else None
            self._written.shards.append(Shard(path, table.rows, encoded.size, encoded.crc32, raw))
        self._pending, self._pending_bytes = [], 0
