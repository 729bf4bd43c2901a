"""Works out the manifest that follows the current one."""

from dataclasses import asdict
from datetime import datetime, timezone

from ..arrays.inference import merge
from ..arrays.types import ColumnType
from ..format import documents, features
from ..format.documents import Json
from . import log, missing_times, schema, spark_fields
from .manifest import Manifest
from .operations import Operation, Overwrite, Replace, Rewrite
from .shards import Key, Shard
from .writer import Job

# Until it has more of a past than this, a dataset has no log, and the first release can open it.
MOST_COMMITS_WITHOUT_LOG = 32
_MOST_BYTES_WITHOUT_LOG = 64 << 10
_MOST_INLINE_SPARK_BYTES = 2 << 10


class Successor:
    """The operation must hold on `current`. Successor.scala takes the same steps."""

    def __init__(
        self, job: Job, operation: Operation, current: Manifest | None, files: log.Log
    ) -> None:
        self._job, self._operation, self._current, self._log = job, operation, current, files
        self._base = None if isinstance(operation, Overwrite) else current  # whose rows stay
        self._used: set[str] = set()
        self._document = dict(self._base.document) if self._base else features.declare()

    def make(self, commit_id: str) -> Manifest:
        operation, document, base = self._operation, self._document, self._base
        touched = dict.fromkeys(shard.partition for shard in operation.added)
        if base and isinstance(operation, Replace | Rewrite):
            before = base.listed_shards()
            table, after = self._edit_shards(base, before, operation.applied(before))
            if isinstance(operation, Rewrite):  # which tells the partitions that are gone
                left = {shard.partition for shard in after}
                touched = dict.fromkeys(s.partition for s in before if s.partition not in left)
        else:  # which reads no shard's entry from the log
            table = self._schema(base.described_schema if base else None)
            added = [self._completed(shard, table).entry for shard in operation.added]
            document["shards"] = document.get("shards", []) + added
        self._record(commit_id, table.rows, list(touched))
        document["schema"] = schema.to_json(table)
        document.pop("compression", None)
        if self._job.settings.compression == "zstd":
            self._use("zstd", compression="zstd")
        if operation.partition_by:
            self._use("partitions", partition_by=list(operation.partition_by))
        if self._needs_log():
            self._move_to_log(table)
        return Manifest(document | features.declare(self._used, document), self._log)

    def _use(self, feature: str, **keys: object) -> None:
        self._used.add(feature)
        self._document |= keys

    def _edit_shards(
        self, base: Manifest, before: list[Shard], after: list[Shard]
    ) -> tuple[ColumnType, list[Shard]]:
        """Keeps the log's files up to the first one in which something has changed."""
        old = set(map(id, before))
        table = base.schema
        if isinstance(self._operation, Replace):
            staying = [shard for shard in after if id(shard) in old]
            table = self._schema(schema.recounted(base.described_schema, staying))
        after = [shard if id(shard) in old else self._completed(shard, table) for shard in after]
        kept, start = [], 0
        for reference in base.older_shards:
            stop = start + reference["count"]
            if before[start:stop] != after[start:stop]:
                break
            kept.append(reference)
            start = stop
        self._document["shards"] = [shard.entry for shard in after[start:]]
        if base.uses("log"):
            self._document["older_shards"] = kept
        return schema.recounted(table, after) if base.partition_by else table, after

    def _schema(self, old: ColumnType | None) -> ColumnType:
        """Of the rows that stay and the added ones together."""
        operation, settings = self._operation, self._job.settings
        assert not isinstance(operation, Rewrite)
        asked = settings.conversion.remembered()
        table = found = schema.settled(operation.schema, asked.layouts)
        is_retyped = False
        if self._base and old:
            asked = asked.only(found.fields.keys() - old.fields.keys()).over(self._base.conversion)
            if found.fields.keys() != old.fields.keys():
                self._use("merge")  # any other append is refused below
            old, new, is_retyped = schema.aligned(old, found, settings.merges)
            table = merge(spark_fields.appended(old, spark_fields.of(new)), new, keep_layout=True)
            spark_fields.warn_of_unnamed(old, found)
        if is_retyped or operation.is_retyped:
            self._use("retyped")
        if asked:
            self._document["conversion"] = asdict(asked)
        return missing_times.allowed(table, operation.missing_times)

    def _completed(self, shard: Shard, table: ColumnType) -> Shard:
        """A partition's shard counts its nulls, so that they can go when it does."""
        if not self._operation.partition_by:
            return shard
        found = self._operation.schema.fields
        absent = {name: [shard.rows, 0] for name in table.fields if name not in found}
        counts = {"nulls": shard.entry["nulls"] | absent, "columns": len(table.fields)}
        return Shard.from_json(shard.entry | counts)

    def _record(self, commit_id: str, rows: int, touched: list[Key]) -> None:
        version = self._current.version + 1 if self._current else 1
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        record: Json = {"version": version, "commit_id": commit_id, "mode": self._operation.mode}
        record |= {"time": now, "rows": rows}
        if self._operation.partition_by:
            record["partitions"] = list(map(list, touched))
        past = self._current.document["history"] if self._current else []
        self._document |= {"version": version, "history": [*past, record]}

    def _needs_log(self) -> bool:
        current = self._current
        if current is None or current.uses("log"):
            return current is not None
        is_large = self._base and len(documents.dump(current.document)) > _MOST_BYTES_WITHOUT_LOG
        return bool(is_large) or current.version >= MOST_COMMITS_WITHOUT_LOG

    def _move_to_log(self, table: ColumnType) -> None:
        document, base, name = self._document, self._base, self._job.name
        past = self._current
        older = base.older_history if base else past.intact_history() if past else []
        document["older_history"], document["history"] = self._log.spill(
            older, document["history"], log.summary_of_history, name
        )
        older = document["older_shards"] if base and base.uses("log") else []
        document["older_shards"], document["shards"] = self._log.spill(
            older, document["shards"], log.summary_of_shards, name
        )
        fields, reference = list(spark_fields.of(table).values()), base and base.spark_reference
        if any(fields) and (
            reference or len(documents.dump({"": fields})) > _MOST_INLINE_SPARK_BYTES
        ):
            if not reference or self._log.read(reference) != fields:
                document["spark_fields"] = self._log.write(fields, name())
            document["schema"] = schema.to_json(table, with_spark=False)
        self._use("log")
