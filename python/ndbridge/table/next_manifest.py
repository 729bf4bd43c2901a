"""Works out the manifest that follows the current one."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime, timezone

from ..arrays.inference import merge
from ..arrays.types import UNKNOWN, ColumnType, without
from ..format import documents, features
from ..format.documents import Json
from . import labels, log, missing_times, partitions, schema, spark_fields
from .manifest import Manifest
from .operations import Append, Operation, Overwrite, Replace, Restore, Rewrite, Tag
from .shards import Key, Shard
from .writer import Job

# Until it has more of a past than this, a dataset has no log, and the first release can open it.
MOST_COMMITS_WITHOUT_LOG = 32
_MOST_BYTES_WITHOUT_LOG = 64 << 10
_MOST_INLINE_SPARK_BYTES = 2 << 10


class NextManifest:
    """Applies an operation that holds on `current`, in the same steps as NextManifest.scala."""

    def __init__(
        self, job: Job, operation: Operation, current: Manifest | None, files: log.Log
    ) -> None:
        self._job, self._operation, self._current, self._log = job, operation, current, files
        self._base = None if isinstance(operation, Overwrite) else current  # whose rows stay
        if isinstance(operation, Restore):
            self._base = operation.source
        self._used: set[str] = set()
        self._document = dict(self._base.document) if self._base else features.declare()
        self._tags = dict(current.tags) if current else {}
        self._record_extras: Json = {}  # further keys of the history's record

    def make(self, commit_id: str) -> Manifest:
        operation, document = self._operation, self._document
        if isinstance(operation, Tag | Restore):
            table = self._apply_tag_or_restore(operation)
        else:
            table = self._apply_row_changes(operation)
        self._add_to_history(commit_id, table)
        document["schema"] = schema.to_json(table)
        if self._needs_log():
            self._move_to_log(table)
        document.pop("tags", None)
        document["writer_features"] = [n for n in document["writer_features"] if n != "tags"]
        if self._tags:
            self._use_feature("tags", tags=self._tags)
        return Manifest(document | features.declare(self._used, document), self._log)

    def _apply_tag_or_restore(self, operation: Tag | Restore) -> ColumnType:
        assert self._base
        if isinstance(operation, Restore):
            self._record_extras["restored"] = operation.source.version
        elif operation.version is None:
            del self._tags[operation.name]
        else:
            self._tags[operation.name] = operation.version
        self._note_keys("partitions", (shard.partition for shard in operation.added))
        return self._base.described_schema

    def _apply_row_changes(self, operation: Overwrite | Append | Replace | Rewrite) -> ColumnType:
        document, base = self._document, self._base
        document.pop("compression", None)
        if self._job.settings.compression == "zstd":
            self._use_feature("zstd", compression="zstd")
        if operation.partition_by:
            self._use_feature("partitions", partition_by=list(operation.partition_by))
        if base and isinstance(operation, Replace | Rewrite):
            return self._edit_shards(operation, base)
        assert not isinstance(operation, Rewrite)  # what follows reads no shard from the log
        table = self._merged_schema(operation, base.described_schema if base else None)
        added = [_with_nulls(shard, operation.schema, table).entry for shard in operation.added]
        document["shards"] = document.get("shards", []) + added
        self._note_keys("partitions", (shard.partition for shard in operation.added))
        return table

    def _note_keys(self, name: str, keys: Iterable[Key]) -> None:
        if self._document.get("partition_by"):
            self._record_extras[name] = list(map(list, dict.fromkeys(keys)))

    def _use_feature(self, feature: str, **keys: object) -> None:
        self._used.add(feature)
        self._document |= keys

    def _edit_shards(self, operation: Replace | Rewrite, base: Manifest) -> ColumnType:
        before = base.listed_shards()
        after, old = operation.applied(before), set(map(id, before))
        if isinstance(operation, Replace):
            staying = [shard for shard in after if id(shard) in old]
            table = self._merged_schema(operation, schema.recounted(base.described_schema, staying))
            dropped = (shard for shard in before if operation.drops(shard.partition))
            self._note_keys("partitions", (s.partition for s in (*operation.added, *dropped)))
        else:
            table = self._rewritten_schema(operation, base)
            self._record_extras |= {"erases": True} if operation.erases else {}
            if names := [*operation.given.fields, *operation.removed]:
                self._record_extras["columns"] = names
            if operation.given:
                self._record_extras["changed_rows"] = operation.matched_rows
            left = {shard.partition for shard in after}
            self._note_keys("partitions", (s.partition for s in before if s.partition not in left))
            if keys := [k for old, _ in operation.swaps if (k := old[0].partition) in left]:
                self._note_keys("changed", keys)
        after = [s if id(s) in old else _with_nulls(s, operation.schema, table) for s in after]
        self._list_shards(base, before, after)
        return schema.recounted(table, after) if base.partition_by else table

    def _list_shards(self, base: Manifest, before: list[Shard], after: list[Shard]) -> None:
        """Lists the new version's shards, keeping the log's files up to the first changed one."""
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

    def _rewritten_schema(self, operation: Rewrite, base: Manifest) -> ColumnType:
        table = without(base.described_schema, set(operation.removed))
        if operation.removed and self._document.pop("conversion", None):
            self._document["conversion"] = asdict(base.conversion.only(table.fields))
        if operation.given:
            given = labels.without_erased(operation.given, table, operation.added, self._job.store)
            values = {name: column.rows - column.nulls for name, column in table.fields.items()}
            renewed = {n for n in given.fields if values.get(n, 0) <= operation.replaced.get(n, 0)}
            table, is_retyped = schema.widened(table, given, renewed)
            needs = {
                "retyped": is_retyped,
                "merge": table.fields.keys() != base.schema.fields.keys(),
                "columns": any(len(shard.parts) > 1 for shard in operation.added),
            }
            self._used |= {feature for feature, is_needed in needs.items() if is_needed}
        table = schema.exchanged(table, operation.gone, operation.come)
        table = labels.blanked(table, operation.blanked) if operation.blanked else table
        return missing_times.allowed(table, operation.missing_times)

    def _merged_schema(
        self, operation: Overwrite | Append | Replace, old: ColumnType | None
    ) -> ColumnType:
        """The schema of the rows that stay and the added ones together."""
        settings = self._job.settings
        asked = settings.conversion.remembered()
        before = self._current.schema if self._current else UNKNOWN
        table = found = schema.settled(operation.schema, asked.layouts, before)
        is_retyped = False
        if self._base and old:
            asked = asked.only(found.fields.keys() - old.fields.keys()).over(self._base.conversion)
            if found.fields.keys() != old.fields.keys():
                self._use_feature("merge")  # or else it is refused below
            found = labels.without_erased(found, old, operation.added, self._job.store)
            old, new, is_retyped = schema.aligned(old, found, settings.merges)
            table = merge(spark_fields.appended(old, spark_fields.of(new)), new, keep_layout=True)
            spark_fields.check_names_are_kept(old, found)
        if is_retyped or operation.is_retyped:
            self._use_feature("retyped")
        if asked:
            self._document["conversion"] = asdict(asked)
        return missing_times.allowed(table, operation.missing_times)

    def _add_to_history(self, commit_id: str, table: ColumnType) -> None:
        version, mode = self._current.version + 1 if self._current else 1, self._operation.mode
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        record: Json = {"version": version, "commit_id": commit_id, "mode": mode}
        record |= {"time": now, "rows": table.rows} | self._record_extras
        if (names := self._document.get("partition_by")) and (version == 1 or mode == "overwrite"):
            record["partition_by"] = partitions.dtypes_of(table, names)
        past = self._current.document["history"] if self._current else []
        self._document |= {"version": version, "history": [*past, record]}

    def _needs_log(self) -> bool:
        current = self._current
        if current is None or current.uses("log"):
            return current is not None
        if isinstance(self._operation, Rewrite) and self._operation.blanked:
            return True  # without a log, no vacuum frees the manifests that hold those labels
        is_large = self._base and len(documents.dump(current.document)) > _MOST_BYTES_WITHOUT_LOG
        return bool(is_large) or current.version >= MOST_COMMITS_WITHOUT_LOG

    def _move_to_log(self, table: ColumnType) -> None:
        document, base, name = self._document, self._base, self._job.name
        past = self._current
        assert past
        older = past.older_history if base else past.intact_history()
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
        else:
            document.pop("spark_fields", None)  # whose columns were dropped
        self._use_feature("log")


def _with_nulls(shard: Shard, found: ColumnType, table: ColumnType) -> Shard:
    """Adds absent columns to a partition's shard's null counts, which go when it does."""
    if not shard.partition:
        return shard
    absent = {name: [shard.rows, 0] for name in table.fields if name not in found.fields}
    counts = {"nulls": shard.entry["nulls"] | absent, "columns": len(table.fields)}
    return Shard.from_json(shard.entry | counts)
