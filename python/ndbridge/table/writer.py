"""Cuts a stream of rows into shards."""

import uuid
from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from ..arrays.concat import copy
from ..arrays.fitting import fitted
from ..arrays.inference import merge, type_of
from ..arrays.nodes import Joined, Struct
from ..arrays.types import UNKNOWN, ColumnType
from ..arrays.untyped_columns import typed
from ..format.documents import Json
from ..format.encode import Encoded
from ..stores.locate import open_store
from ..stores.store import SHARDS, Store
from . import missing_times, partitions, puts, schema, spark_fields
from .manifest import Manifest
from .missing_times import Place
from .settings import WriteSettings
from .shards import Key, Shard

_MAX_PENDING = 4096


@dataclass(frozen=True)
class Job:
    """What every writer of one commit's shards is told."""

    store: Store
    settings: WriteSettings  # with what an append inherits
    prefix: str  # starts the name of each shard, so that a failed write can find them all
    marker: str  # a file that the driver made, which shows that a writer sees the same folder
    expected: ColumnType  # the schema that is appended to, which is unknown for any other write
    base: Manifest | None = None  # the version that it is from, which only the driver has

    def name(self) -> str:
        return self.prefix + uuid.uuid4().hex[len(self.prefix) :]

    def put(self, tables: list[Struct]) -> Json:
        """Writes the tables as one file, and returns its entry."""
        table, compression = Joined([*tables]), self.settings.compression or "none"
        path = f"{SHARDS}/{self.name()}.safetensors"
        encoded = Encoded(table, compression=compression)
        with puts.under_way(self.prefix):
            self.store.put(path, encoded.blocks())
        entry = {"path": path, "rows": table.rows, "bytes": encoded.size, "crc32": encoded.crc32}
        return entry | ({"raw_bytes": encoded.raw_size} if compression == "zstd" else {})

    def for_columns(self, names: Collection[str]) -> "Job":
        """The job without the options for columns that the data is allowed to lack, and lacks."""
        asked = self.settings.conversion
        optional = (
            self.expected.fields if self.settings.merges else schema.late_columns(self.expected)
        )
        wanted = asked.columns - set(optional).difference(names)
        return replace(self, settings=replace(self.settings, conversion=asked.only(wanted)))

    def check(self, no_rows: Struct, fields: Mapping[str, Json]) -> ColumnType:
        """Refuses a DataFrame at once, if the commit would. Returns the type of its rows."""
        found = spark_fields.attach(type_of(fitted(no_rows, self.expected)), fields)
        partitions.check_columns(found, self.settings.partition_by or ())
        merge(*schema.aligned(self.expected, found, self.settings.merges)[:2])
        return found

    def to_json(self) -> Json:
        return {
            "prefix": self.prefix,
            "marker": self.marker,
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
    is_retyped: bool = False  # whether some of them store nulls under another type
    # Where they hold NaT. The JSON leaves it out, since rows that come from Spark have none.
    missing_times: set[Place] = field(default_factory=set)

    def to_json(self) -> Json:
        return {
            "shards": [shard.entry for shard in self.shards],
            "schema": schema.to_json(self.schema),
            "retyped": self.is_retyped,
        }

    def add_json(self, other: Json) -> None:
        self.shards += map(Shard.from_json, other["shards"])
        old, new, is_retyped = schema.unified(self.schema, schema.from_json(other["schema"]))
        self.schema = merge(old, new)
        self.is_retyped |= is_retyped or other["retyped"]


class ShardWriter:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._shard_bytes = job.settings.shard_bytes
        self._written = Written()
        self._pending: list[Struct] = []
        self._keys: set[Key] = set()
        self._pending_bytes = 0
        self.known_type = job.expected  # of the dataset's rows and these together

    def add(self, table: Struct, *, borrowed: bool = False) -> None:
        """Adds rows and writes full shards. It copies what it keeps of a `borrowed` table."""
        table = self._fit_and_count(table)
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

    def _fit_and_count(self, table: Struct) -> Struct:
        """Fits the table to the types of earlier rows and counts it in, or refuses it."""
        job, written = self._job, self._written
        names = job.settings.partition_by or ()
        table = fitted(partitions.with_typed_keys(table, names, self.known_type), self.known_type)
        found = type_of(table)
        partitions.check_columns(found, names)
        self.known_type = merge(*schema.aligned(self.known_type, found, job.settings.merges)[:2])
        before, after, is_retyped = schema.unified(written.schema, found)
        written.schema = merge(before, after)
        written.missing_times.update(missing_times.places(table))
        if is_retyped:
            self._pending = [typed(pending, before) for pending in self._pending]
            written.is_retyped |= bool(written.shards)
        return table

    def _rows_that_fit(self, table: Struct, start: int) -> int:
        room = self._shard_bytes - self._pending_bytes
        stops = range(start + 1, table.rows + 1)
        rows = bisect_right(stops, room, key=lambda stop: table.size(start, stop))
        return rows if self._pending else max(rows, 1)

    def _flush(self) -> None:
        """Writes all pending rows, so that memory is bounded however many partitions they span."""
        names = self._job.settings.partition_by or ()
        for key, tables in partitions.grouped(self._pending, names) if self._pending else ():
            self._keys.add(key)
            partitions.check_count(self._keys)
            self._write_shard(key, tables)
        self._pending, self._pending_bytes = [], 0

    def _write_shard(self, key: Key, tables: list[Struct]) -> None:
        entry = self._job.put(tables)
        if key:
            nulls = schema.null_counts(reduce(merge, map(type_of, tables)))
            entry |= {"partition": list(key), "nulls": nulls}
        self._written.shards.append(Shard.from_json(entry))
