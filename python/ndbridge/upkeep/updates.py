"""Sets or adds columns by a key: what any data must pass, and the join in this process."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays.dtypes import FLOATS, Array
from ..arrays.fields import node_at, path_of, type_at
from ..arrays.inference import conform_table, type_of
from ..arrays.nodes import Struct
from ..arrays.options import Conversion, check_choice, check_columns, column_names
from ..arrays.types import ColumnType, only, with_fields
from ..arrow.pandas_index import is_unnamed
from ..errors import InvalidError, about
from ..format.documents import Json
from ..read.keys import key_path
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
from .keys import KeyIndex, may_be_stored, unmatched_key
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
        self.paths = {name: key_path(name, manifest.schema) for name in self.key}
        keys = {n: type_at(manifest.described_schema, path) for n, path in self.paths.items()}
        self.key_types = with_fields(manifest.schema, keys)
        self.padded: list[str] = []  # the keys whose trailing spaces do not count
        for name, path in self.paths.items():
            with about(f"the key {name!r}"):
                self.padded += [name] * bool(
                    spark_fields.padded_length(manifest.described_schema, path)
                )
        names = manifest.partition_by
        conditions = filters.parse_on_partitions("filters=", where, manifest, names)
        self._scope = Scope(names, conditions)
        self.shards = [s for s in manifest.listed_shards() if self._scope.covers(s.partition)]

    def fitting(self, job: Job) -> Job:
        """The job under which the data gets the dataset's types, as in an append that merges."""
        keys = {name: column.dtype for name, column in self.key_types.fields.items()}
        rounded = Conversion.parse({name: d for name, d in keys.items() if d in FLOATS})
        conversion = rounded.over(self.manifest.conversion)
        settings = WriteSettings("append", conversion, SCRATCH_SHARD_BYTES, schema_mode="merge")
        stored = self.manifest.described_schema
        expected = with_fields(stored, {**stored.fields, **self.key_types.fields})
        return replace(job, settings=settings, expected=expected)

    def keys_of(self, table: Struct) -> Struct:
        """The key's columns, from stored rows or from data, which may name a field as a column."""
        types = type_of(table)
        return Struct({name: node_at(table, path_of(name, types)) for name in self.key}, table.rows)

    def changed(self, names: Collection[str]) -> list[str]:
        """Picks the data's columns that the update sets. Raises if there is none."""
        with about("the data"):
            check_columns(self.key, names)
        fixed = {*self.key, *self.manifest.partition_by}
        changed = [name for name in names if name not in fixed and not is_unnamed(name)]
        if not changed:
            raise InvalidError(
                "the data has only the key, or partition columns, which cannot be changed; so "
                "there is no column to set"
            )
        return changed

    def patched(self, names: Collection[str]) -> list[str]:
        """The columns of a patch, with those of the partitions, which are only checked."""
        return [*self.changed(names), *(n for n in self.manifest.partition_by if n in names)]

    def operation(self, found: ColumnType, missing_times: Iterable[Place] = ()) -> Rewrite:
        """Builds the update's operation for data of this type, without its swaps yet."""
        given = schema.settled(only(found, self.changed(found.fields)), {})
        stored = self.manifest.described_schema
        return replace(
            Rewrite.of("update", self.manifest),
            schema=schema.widened(stored, given, given.fields)[0],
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
    source, names = update.source(operation), update.patched(written.schema.fields)
    keys = data.read(0, data.rows, update.key)
    index = KeyIndex(keys, update.padded)
    columns = only(source.schema, dict.fromkeys(path[0] for path in update.paths.values()))

    def matches(number: int) -> Iterator[tuple[Array, Array]]:
        """A shard's rows that have a match, and their rows in the data, a stretch at a time."""
        start = 0
        for table in source.open(update.shards[number]).stream(columns):
            rows = np.flatnonzero((found := index.find(update.keys_of(table))) >= 0)
            yield from [(start + rows, found[rows])] if len(rows) else []
            start += table.rows

    def patches_of(number: int) -> Iterator[Patch]:
        for rows, data_rows in matches(number):
            for start in range(0, len(rows), step := data.rows_per_read):
                values = data.take(data_rows[start : start + step], names)
                values = conform_table(values, only(data.schema, names), keep_layout=True)
                yield rows[start : start + step], values

    # The matches are found twice, since a few keys may match more rows than memory holds.
    is_unmatched = np.full(data.rows, not update.skips_unmatched)

    def search(number: int) -> Json:
        result = {}
        for _, data_rows in matches(number):
            is_unmatched[data_rows], result = False, {"number": number}
        return result

    found = _run_on_shards(update, source, range(len(update.shards) if data.rows else 0), search)
    numbers = [result["number"] for result in found if result]
    if is_unmatched.any():
        raise unmatched_key(keys, int(is_unmatched.argmax()))

    def write(number: int) -> Json:
        return patches.apply(source, update.shards[number], patches_of(number), job)

    held = max((data.row_bytes * update.shards[number].rows for number in numbers), default=0)
    done = _run_on_shards(update, source, numbers, write, min(held, patches.LARGEST_FILE))
    return rewrites.combined(operation, done)


def _spool_data(update: Update, tables: Tables, fields: Mapping[str, Json]) -> tuple[Rows, Written]:
    store, written = ScratchStore(), Written()

    def write(job: Job) -> Written:
        nonlocal written
        job = update.fitting(job)
        written = write_tables(job, map(partial(_with_keys, update), tables(job)), fields)
        return written

    return Rows([Reader(store, Commit(store, WriteSettings()).run(write), UNVERIFIED)]), written


def _with_keys(update: Update, table: Struct) -> Struct:
    """Gives each key a column. A row whose key the table's type cannot hold matches nothing."""
    with about("the data"):
        keys = update.keys_of(table)
    table, fits = Struct(table.fields | keys.fields, table.rows), np.ones(table.rows, bool)
    for name, column in keys.fields.items():
        fits &= may_be_stored(column, update.key_types.fields[name].dtype)
    if not (fits.all() or update.skips_unmatched):
        raise unmatched_key(keys, int(fits.argmin()))
    return table if fits.all() else table.take(np.flatnonzero(fits))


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
