"""Works out the manifest that follows the current one."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime, timezone

from ..arrays.inference import merge
from ..arrays.types import ColumnType
from ..errors import ConflictError
from ..format import documents, features
from ..format.documents import Json
from . import log, schema, spark_fields
from .manifest import Manifest
from .shards import Key, Shard
from .writer import Job, Written

# Until it has more of a past than this, a dataset has no log, and the first release can open it.
MOST_COMMITS_WITHOUT_LOG = 32
_MOST_BYTES_WITHOUT_LOG = 64 << 10
_MOST_INLINE_SPARK_BYTES = 2 << 10


@dataclass(frozen=True)
class Edit:
    """A commit that is no plain write. `apply` gets the current manifest and the new shards, and
    returns all the shards of the next version, in the order in which they are listed.
    """

    mode: str
    apply: Callable[[Manifest, list[Shard]], list[Shard]]


def _unreplaced(current: Manifest, added: list[Shard]) -> list[Shard]:
    keys = {shard.partition for shard in added}
    return [shard for shard in current.listed_shards() if shard.partition not in keys]


def _replace(current: Manifest, added: list[Shard]) -> list[Shard]:
    return _unreplaced(current, added) + added


class Successor:
    def __init__(self, job: Job, current: Manifest | None, files: log.Log) -> None:
        self._job, self._current, self._log = job, current, files
        self._base = current if job.settings.keeps_rows else None  # whose rows stay
        self._partition_by = list(job.settings.partition_by or ())
        self._used: set[str] = set()
        self._document = dict(self._base.document) if self._base else features.declare()

    def make(self, written: Written, commit_id: str, edit: Edit | None) -> Manifest:
        settings, document, base = self._job.settings, self._document, self._base
        if base and base.partition_by != self._partition_by:
            raise ConflictError(
                f"another writer has partitioned the dataset by {base.partition_by}"
            )
        table = base.schema if base and edit else self._schema(written)
        added = [self._completed(shard, written.schema, table) for shard in written.shards]
        touched = {shard.partition for shard in added}
        if base and (edit or settings.mode == "replace"):
            before, after = base.listed_shards(), (edit.apply if edit else _replace)(base, added)
            self._list_shards(base, before, after)
            table = schema.recounted(table, after) if self._partition_by else table
            if edit:
                touched = {s.partition for s in before} - {s.partition for s in after}
        else:
            document["shards"] = document.get("shards", []) + [shard.entry for shard in added]
        document["version"] = self._current.version + 1 if self._current else 1
        self._record(commit_id, edit.mode if edit else settings.mode, table.rows, touched)
        document["schema"] = schema.to_json(table)
        document.pop("compression", None)
        if settings.compression == "zstd":
            self._use("zstd", compression="zstd")
        if self._partition_by:
            self._use("partitions", partition_by=self._partition_by)
        if self._needs_log():
            self._move_to_log(table)
        return Manifest(document | features.declare(self._used, document), self._log)

    def _use(self, feature: str, **keys: object) -> None:
        self._used.add(feature)
        self._document |= keys

    def _schema(self, written: Written) -> ColumnType:
        asked, base = self._job.settings.conversion.remembered(), self._base
        found, is_retyped = schema.settled(written.schema, asked.layouts), False
        if base:
            old = base.described_schema
            if self._job.settings.mode == "replace":
                old = schema.recounted(old, _unreplaced(base, written.shards))
            asked = asked.only(found.fields.keys() - old.fields.keys()).over(base.conversion)
            if found.fields.keys() != old.fields.keys():
                self._use("merge")  # any other append is refused below
            old, new, is_retyped = self._job.aligned(old, found)
            table = merge(spark_fields.appended(old, spark_fields.of(new)), new, keep_layout=True)
            spark_fields.warn_of_unnamed(old, found)
            found = table
        if is_retyped or written.is_retyped:
            self._use("retyped")
        if asked:
            self._document["conversion"] = asdict(asked)
        return found

    def _completed(self, shard: Shard, found: ColumnType, table: ColumnType) -> Shard:
        """A partition's shard counts its nulls, so that they can go when it does."""
        if not self._partition_by:
            return shard
        absent = {name: [shard.rows, 0] for name in table.fields if name not in found.fields}
        counts = {"nulls": shard.entry["nulls"] | absent, "columns": len(table.fields)}
        return Shard.from_json(shard.entry | counts)

    def _list_shards(self, base: Manifest, before: list[Shard], after: list[Shard]) -> None:
        """Keeps the log's files up to the first one in which something has changed."""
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

    def _record(self, commit_id: str, mode: str, rows: int, touched: set[Key]) -> None:
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        record: Json = {"version": self._document["version"], "commit_id": commit_id}
        record |= {"mode": mode, "time": now, "rows": rows}
        if self._partition_by:
            record["partitions"] = list(map(list, touched))
        past = self._current.document["history"] if self._current else []
        self._document["history"] = [*past, record]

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
