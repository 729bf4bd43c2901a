"""One version of a dataset."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ..arrays.options import Conversion
from ..arrays.times import NOT_A_TIME
from ..arrays.types import ColumnType
from ..errors import DamagedError, NotFoundError, SchemaError, about
from ..format import features
from ..format.documents import Json, count, get
from . import log, partitions, schema, spark_fields
from .filters import Filter
from .shards import Key, Shard, key_order


class Manifest:
    """One version. It reads its log lazily, and keeps `document` whole, with any newer keys."""

    def __init__(self, document: Json, files: log.Log, seal: str | None = None) -> None:
        features.check(document, "reader")
        self.document, self.log, self._seal = document, files, seal
        self.version = count(document, "version")
        # It lacks Spark's fields if these are in the log. `described_schema` has them.
        self.schema: ColumnType = schema.from_json(get(document, "schema", dict))
        if self.schema.kind != "struct" or self.schema.nulls:
            raise DamagedError("the schema must be a struct without nulls")
        self.partition_by: list[str] = self._list_of_feature("partitions", "partition_by")
        try:
            partitions.check_columns(self.schema, self.partition_by)
        except (SchemaError, TypeError) as error:
            raise DamagedError(f"partition_by does not fit the schema: {error}") from None
        self.older_shards: list[Json] = self._list_of_feature("log", "older_shards")
        self.older_history: list[Json] = self._list_of_feature("log", "older_history")
        for reference in self.older_shards + self.older_history:
            count(reference, "count")
        self._recent_shards = self._checked_shards(get(document, "shards", list))
        _checked_commits(get(document, "history", list))
        rows = [count(reference, "rows") for reference in self.older_shards]
        if sum(rows) + sum(shard.rows for shard in self._recent_shards) != self.schema.rows:
            raise DamagedError(f"the shards' rows do not add up to {self.schema.rows}")

    @property
    def seal(self) -> str:
        """Its file's checksum, which tells it from the same version of a dataset made anew."""
        return self._seal or log.seal_of(self.to_bytes())

    def uses(self, feature: str) -> bool:
        return feature in self.document["reader_features"]

    @property
    def conversion(self) -> Conversion:
        """The conversion that the write which fixed the schema asked for. Appends inherit it."""
        asked = get(self.document, "conversion", dict) if "conversion" in self.document else {}
        return Conversion.parse(*map(asked.get, ("dtypes", "layouts", "shapes")))

    @property
    def compression(self) -> str:
        """The compression of the latest write, which the next inherits."""
        return "zstd" if self.document.get("compression") == "zstd" else "none"

    @cached_property
    def tags(self) -> dict[str, int]:
        is_there = "tags" in get(self.document, "writer_features", list)
        tags = get(self.document, "tags", dict) if is_there else {}
        return {name: count(tags, name) for name in tags}

    def tagged(self, name: str) -> int:
        """The version that a tag names. Raises if there is no such tag."""
        if not isinstance(name, str) or name not in self.tags:
            known = f"{list(self.tags)!r:.200}"
            raise NotFoundError(f"{self.log.store.location} has no tag {name!r}; it has {known}")
        return self.tags[name]

    @property
    def spark_reference(self) -> Json | None:
        is_there = self.uses("log") and "spark_fields" in self.document
        return get(self.document, "spark_fields", dict) if is_there else None

    @cached_property
    def described_schema(self) -> ColumnType:
        fields = self.log.read(self.spark_reference) if self.spark_reference else []
        return spark_fields.attach(self.schema, dict(zip(self.schema.fields, fields, strict=False)))

    def key(self, stored: Sequence[Any]) -> Key:
        return partitions.normalized(tuple(stored), self.schema, self.partition_by)

    def listed_shards(self, filters: Sequence[Filter] = ()) -> list[Shard]:
        """Lists the shards in commit order. `filters` must be on partition columns."""
        places = [(self.partition_by.index(f.column), f) for f in filters]
        shards = []
        for reference in self.older_shards:
            ranges = reference.get("ranges")
            with about(f"{self.log.store.location}/{reference.get('path')}"):
                if not all(f.may_hold_within(ranges, place) for place, f in places):
                    continue
                entries = self.log.read(reference)
                if (found := self.log.shards.get(reference["path"])) is None:
                    found = self.log.shards[reference["path"]] = self._checked_shards(entries)
                shards += found
                if sum(shard.rows for shard in found) != reference["rows"]:
                    raise DamagedError(f"the shards' rows do not add up to {reference['rows']}")
        shards += self._recent_shards
        if not places:
            return shards
        return [s for s in shards if all(f.holds(s.partition[place]) for place, f in places)]

    def shards(self, filters: Sequence[Filter] = ()) -> list[Shard]:
        """Lists the shards in the order of their rows: by partition, and then by commit."""
        return sorted(self.listed_shards(filters), key=lambda shard: key_order(shard.partition))

    def history(
        self, after: int = 0, commit_id: str | None = None, skip_damage: bool = False
    ) -> Iterator[Json]:
        """The commits after that version, oldest first; or of those, the one with this id."""
        lists = [
            self._commits_in(reference)
            for reference in self.older_history
            if count(reference, "version") > after and _may_hold_commit(reference, commit_id)
            if not skip_damage or self.log.is_intact(reference)
        ]
        for commits in [*lists, self.document["history"]]:
            for commit in commits:
                if commit["version"] > after and commit_id in (None, commit["commit_id"]):
                    yield commit

    def intact_history(self) -> list[Json]:
        """The references to history files that can still be read, which an overwrite keeps."""
        return list(filter(self.log.is_intact, self.older_history))

    def check_log(self) -> None:
        """Reads each file that it refers to, other than shards."""
        _ = self.listed_shards(), list(self.history()), self.described_schema

    def to_bytes(self) -> bytes:
        data = log.readable(self.document, "manifest")
        self._seal = self._seal or log.seal_of(data)
        return data

    def _commits_in(self, reference: Json) -> list[Json]:
        try:
            return _checked_commits(self.log.read(reference))
        except (DamagedError, NotFoundError) as error:
            advice = "it holds only history; restore it, or overwrite the dataset to drop it"
            raise type(error)(f"{error}; {advice}") from None

    def _list_of_feature(self, feature: str, key: str) -> list:  # type: ignore[type-arg]
        return get(self.document, key, list) if self.uses(feature) else []

    def _checked_shards(self, entries: list[Json]) -> list[Shard]:
        shards = list(map(Shard.from_json, entries))
        kinds = [str if self.schema.fields[n].kind == "text" else int for n in self.partition_by]
        for types in {tuple(map(type, shard.partition)) for shard in shards}:
            fits = all(t in (kind, type(None)) for t, kind in zip(types, kinds, strict=False))
            if len(types) != len(kinds) or not fits:
                raise DamagedError(f"a shard's partition does not fit {self.partition_by}")
        return [self._with_normalized_key(s) if NOT_A_TIME in s.partition else s for s in shards]

    def _with_normalized_key(self, shard: Shard) -> Shard:
        return Shard.from_json(shard.entry | {"partition": list(self.key(shard.partition))})


def _checked_commits(commits: list[Json]) -> list[Json]:
    for commit in commits:
        count(commit, "version"), count(commit, "rows")
        get(commit, "commit_id", str), get(commit, "mode", str), get(commit, "time", str)
    return commits


def _may_hold_commit(reference: Json, commit_id: str | None) -> bool:
    if commit_id is None or log.RANDOM_ID.fullmatch(commit_id):
        return True
    ids = list(map(str, get(reference, "ids", list)))
    return bool(ids) and ids[0] <= commit_id <= ids[-1]
