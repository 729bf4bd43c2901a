"""Where a task finds the shards of one version, on the driver or on an executor."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..arrays.nodes import Struct
from ..arrays.types import ColumnType
from ..format.documents import Json
from ..read.reader import Reader
from ..read.row_maps import RowMap
from ..read.shard_reader import ShardReader
from ..stores.locate import open_store
from ..stores.store import Store
from ..table import schema
from ..table.shards import Shard


@dataclass(frozen=True)
class Source:
    store: Store
    version: int
    schema: ColumnType
    verify: bool
    reader: Reader | None = None  # which only the driver has, and which obeys the options of caches

    @staticmethod
    def of(reader: Reader) -> "Source":
        version, verify = reader.manifest.version, reader.settings.verify
        return Source(reader.store, version, reader.schema, verify, reader)

    def open(self, shard: Shard) -> ShardReader:
        return ShardReader(self.store, shard, self.schema, self.verify)

    def tables(
        self, number: int, shard: Shard, columns: ColumnType, kept: RowMap
    ) -> Iterator[Struct]:
        if self.reader:
            return self.reader.tables(columns, {number: kept})
        return self.open(shard).stream(columns, kept)

    def to_json(self) -> Json:
        types = schema.to_json(self.schema, with_spark=False)
        return {
            "store": self.store.settings(),
            "version": self.version,
            "schema": types,
            "verify": self.verify,
        }

    @staticmethod
    def from_json(source: Json) -> "Source":
        store = open_store(**source["store"])
        return Source(
            store, source["version"], schema.from_json(source["schema"]), source["verify"]
        )
