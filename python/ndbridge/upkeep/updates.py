"""Sets or adds columns by a key: what any data must pass, and the join in this process."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays.dtypes import FLOATS, Array
from ..arrays.inference import conform_table
from ..arrays.nodes import Struct
from ..arrays.options import Conversion, check_choice, check_columns, column_names
from ..arrays.types import ColumnType, only
from ..arrow.pandas_index import is_unnamed
from ..errors import InvalidError, SchemaError, about
from ..format.documents import Json
from ..read.reader import Reader
from ..read.rows import Rows
from ..read.settings import UNVERIFIED
from ..stores.scratch import ScratchStore
from ..table import filters, schema, spark_fields
from ..table.commit import Commit
from ..table.ingest import write_tables
from ..table.manifest import Manifest
from ..table.missing_times import Place
from ..table.operations import Rewrite, Scope
from ..table.settings import SCRATCH_SHARD_BYTES, WriteSettings
from ..table.writer import Job, Written
from . import patches, rewrites
from .keys import KeyIndex, unmatched_key
from .local import on_threads
from .patches import Patch
from .plans import Plan, results, sizes
from .sources import Source

Tables = Callable[[Job], Iterable[Struct]]


class Update:
    """The options of one update, checked against the version that it reads."""

    def __init__(self, manifest: Manifest, key: Any, where: Any, unmatched: Any) -> None:
        check_choice("unmatched", unmatched, ("error", "ignore"))
        self.manifest, self.skips_unmatched = manifest, unmatched == "ignore"
        self.key = column_names(key)
        if not self.key or len(set(self.key)) < len(self.key):
            raise InvalidError(f"key must name one or more columns, each once, found {key!r}")
        check_columns(self.key, manifest.schema.fields)
        for name in self.key:
            column = manifest.schema.fields[name]
            if not filters.holds_single_values(column) and column.kind != "bytes":
                raise SchemaError(
                    f"the key {name!r} must be text, bytes, numbers or times, found {column}"
                )
        stored = manifest.described_schema.fields
        self.padded: list[str] = []  # the keys whose trailing spaces do not count
        for name in self.key:
            with about(f"the key {name!r}"):
                self.padded += [name] if spark_fields.padded_length(stored[name]) else []
        names = manifest.partition_by
        conditions = filters.parse_on_partitions("filters=", where, manifest, names)
        self._scope = Scope(names, conditions)
        self.shards = [s for s in manifest.listed_shards() if self._scope.covers(s.partition)]

    def fitting(self, job: Job) -> Job:
        """The job under which the data gets the dataset's types, as in an append that merges."""
        keys = {name: self.manifest.schema.fields[name].dtype for name in self.key}
        rounded = Conversion.parse({name: d for name, d in keys.items() if d in FLOATS})
        conversion = rounded.over(self.manifest.conversion)
        settings = WriteSettings("append", conversion, SCRATCH_SHARD_BYTES, schema_mode="merge")
        return replace(job, settings=settings, expected=self.manifest.described_schema)

    def changed(self, names: Collection[str]) -> list[str]:
        """Picks the data's columns that the update sets. Raises if none, or a partition column."""
        with about("the data"):
            check_columns(self.key, names)
        changed = [name for name in names if name not in self.key and not is_unnamed(name)]
        for name in set(changed).intersection(self.manifest.partition_by):
            raise InvalidError(
                f"the partition column {name!r} cannot be changed; leave it out of the data, or "
                "make it a part of the key"
            )
        if not changed:
            raise InvalidError("the data has only the key, so there is no column to set")
        return changed

    def operation(self, found: ColumnType, missing_times: Iterable[Place] = ()) -> Rewrite:
        """Builds the update's operation for data of this type, without its swaps yet."""
        given = schema.settled(only(found, self.changed(found.fields)), {})
        stored = self.manifest.described_schema
        return replace(
            Rewrite.of("update", self.manifest),
            schema=schema.widened(stored, given)[0],
            searched=self._scope,
            seen=frozenset(self.shards),
            given=given,
            missing_times=frozenset(place for place in missing_times if place[0] in given.fields),
        )

    def source(self, operation: Rewrite) -> Source:
        return Source(self.manifest.log.store, self.manifest.version, operation.schema, verify=True)


def from_tables(update: Update, tables: Tables, fields: Mapping[str, Json], job: Job) -> Rewrite:
    """Updates from local tables. Their keys stay in memory, and the rest in a scratch dataset."""
    data, written = _spool_data(update, tables, fields)
    operation = update.operation(written.schema, written.missing_times)
    spark_fields.check_names_are_kept(update.manifest.described_schema, operation.given)
    source, names = update.source(operation), list(operation.given.fields)
    pairs = _match_rows(update, source, data)

    def patches_of(rows: Array, data_rows: Array) -> Iterator[Patch]:
        for start in range(0, len(rows), step := data.rows_per_read):
            values = data.take(data_rows[start : start + step], names)
            values = conform_table(values, only(data.schema, names), keep_layout=True)
            yield rows[start : start + step], values

    def write(number: int) -> Json:
        return patches.apply(source, update.shards[number], patches_of(*pairs[number]), job)

    held = max((data.row_bytes * update.shards[number].rows for number in pairs), default=0)
    done = _run_on_shards(update, source, pairs, write, min(held, patches.LARGEST_FILE))
    return rewrites.combined(operation, done)


def _spool_data(update: Update, tables: Tables, fields: Mapping[str, Json]) -> tuple[Rows, Written]:
    store, written = ScratchStore(), Written()

    def write(job: Job) -> Written:
        nonlocal written
        job = update.fitting(job)
        written = write_tables(job, tables(job), fields)
        return written

    return Rows([Reader(store, Commit(store, WriteSettings()).run(write), UNVERIFIED)]), written


def _match_rows(update: Update, source: Source, data: Rows) -> dict[int, tuple[Array, Array]]:
    """By the number of a shard: its rows that have a match, and their rows in the data."""
    keys = data.read(0, data.rows, update.key)
    index, columns = KeyIndex(keys, update.padded), only(source.schema, update.key)

    def search(number: int) -> Json:
        tables = source.open(update.shards[number]).stream(columns)
        found = np.concatenate([np.zeros(0, np.int64), *map(index.find, tables)])
        rows = np.flatnonzero(found >= 0)
        return {"number": number, "pair": (rows, found[rows])}

    found = _run_on_shards(update, source, range(len(update.shards) if data.rows else 0), search)
    pairs = {result["number"]: result["pair"] for result in found if len(result["pair"][0])}
    is_unmatched = np.full(data.rows, not update.skips_unmatched)
    for _, data_rows in pairs.values():
        is_unmatched[data_rows] = False
    if is_unmatched.any():
        raise unmatched_key(keys, int(is_unmatched.argmax()))
    return pairs


def _run_on_shards(
    update: Update,
    source: Source,
    numbers: Collection[int],
    work: Callable[[int], Json],
    held_bytes: int = 0,
) -> Iterator[Json]:
    tasks = ({"number": number, **sizes([update.shards[number]])} for number in numbers)
    totals = sizes([update.shards[number] for number in numbers])
    plan = Plan(lambda _s, _t, task: work(task["number"]), [source], {}, tasks, **totals)
    return results(replace(plan, held_bytes=held_bytes), on_threads)
