"""Commits that bring no new rows: deleting partitions, and joining small shards."""

from itertools import groupby
from typing import Any

from ..arrays.types import ColumnType, with_fields
from ..errors import InvalidError
from ..read.shard_reader import ShardReader
from ..stores.store import Store
from ..table import filters
from ..table.commit import Commit
from ..table.manifest import Manifest
from ..table.operations import Rewrite, Swap
from ..table.settings import WriteSettings
from ..table.shards import Shard
from ..table.versions import find_manifest
from ..table.writer import Job, ShardWriter


def delete(store: Store, conditions: Any, settings: WriteSettings) -> Manifest:
    source = find_manifest(store, None)
    dropped = _on_partitions(conditions, source)
    operation = Rewrite("delete", tuple(source.partition_by), source.schema, dropped=dropped)
    if not any(map(operation.drops, source.listed_shards())):
        return source
    return Commit(store, settings).rewrite(source, lambda _: operation)


def _on_partitions(conditions: Any, manifest: Manifest) -> tuple[filters.Condition, ...]:
    parsed = filters.parse(conditions, manifest.schema)
    if not parsed:
        raise InvalidError("delete needs filters that say which partitions are to go")
    for name in {*filters.columns_of(parsed)} - {*manifest.partition_by}:
        raise InvalidError(
            f"delete drops whole partitions, and {name!r} is not among the partition columns "
            f'{manifest.partition_by}; write the rows that are to stay with the mode "replace"'
        )
    return parsed


def compact(store: Store, settings: WriteSettings) -> Manifest:
    source = find_manifest(store, None)
    runs = [
        part
        for run in _worthwhile(_runs(source.shards(), settings), settings)
        for part in _worthwhile(_by_columns(store, run, source.schema), settings)
    ]
    if not runs and settings.compression in (None, source.compression):
        return source

    def joined(job: Job, run: list[Shard]) -> Swap:
        writer = ShardWriter(job)
        absent = set.intersection(*(ShardReader(store, s, source.schema).absent for s in run))
        stored = {n: c for n, c in source.schema.fields.items() if n not in absent}
        for shard in run:
            reader = ShardReader(store, shard, source.schema)
            for table in reader.stream(with_fields(source.schema, stored)):
                writer.add(table)
        return Swap(tuple(run), tuple(_lacking(s, absent) for s in writer.finish().shards))

    def work(job: Job) -> Rewrite:
        swaps = tuple(joined(job, run) for run in runs)
        return Rewrite("compact", tuple(source.partition_by), source.schema, swaps)

    return Commit(store, settings).rewrite(source, work)


def _runs(shards: list[Shard], settings: WriteSettings) -> list[list[Shard]]:
    """The neighbours in one partition that together fit a shard."""
    runs: list[list[Shard]] = []
    for _, neighbours in groupby(shards, lambda shard: shard.partition):
        room = -1
        for shard in neighbours:
            if shard.decoded_bytes > room:
                runs.append([])
                room = settings.shard_bytes
            runs[-1].append(shard)
            room -= shard.decoded_bytes
    return runs


def _by_columns(store: Store, run: list[Shard], schema: ColumnType) -> list[list[Shard]]:
    """Cuts a run where joining would write out wide nulls for a column that some shards lack."""

    def lacks(shard: Shard) -> set[str]:
        reader = ShardReader(store, shard, schema)
        is_cheap = reader.absent_row_bytes <= max(shard.decoded_bytes / max(shard.rows, 1), 64)
        return set() if is_cheap else reader.absent

    return [list(part) for _, part in groupby(run, lacks)]


def _lacking(shard: Shard, absent: set[str]) -> Shard:
    if not shard.partition:
        return shard
    nulls = shard.entry["nulls"] | {name: [shard.rows, 0] for name in sorted(absent)}
    return Shard.from_json(shard.entry | {"nulls": nulls})


def _worthwhile(runs: list[list[Shard]], settings: WriteSettings) -> list[list[Shard]]:
    def is_as_asked(shard: Shard) -> bool:
        return settings.compression in (None, "none" if shard.raw_bytes is None else "zstd")

    return [run for run in runs if len(run) > 1 or not is_as_asked(run[0])]
