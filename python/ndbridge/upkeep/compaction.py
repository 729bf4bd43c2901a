"""Joins small neighbouring shards and their column files, and converts their compression."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

from ..arrays.types import without
from ..format.documents import Json
from ..stores.store import Store
from ..table.manifest import Manifest
from ..table.operations import Rewrite, Swap
from ..table.settings import WriteSettings
from ..table.shards import Shard
from ..table.versions import find_manifest
from . import rewrites
from .plans import Plan, Runner, grouped, sizes
from .sources import Source


class _Lack(NamedTuple):
    """The columns that came by a merge, and that a shard does not store."""

    names: set[str]
    is_wide: bool  # whether their nulls would weigh much beside its rows


def compact(store: Store, settings: WriteSettings, runner: Runner) -> Manifest:
    manifest = find_manifest(store, None)
    runs = _worth_rewriting(_runs(manifest.shards(), settings), settings.compression)
    tasks = (
        {"runs": [[shard.entry for shard in run] for run in some], **sizes([*chain(*some)])}
        for some in grouped(runs, lambda run: sizes(run)["bytes"])
    )
    shards = [*chain(*runs)]
    plan = Plan(
        join_runs,
        [Source(store, manifest.version, manifest.schema, verify=True)],
        {"compression": settings.compression},
        tasks,
        **sizes(shards),
        held_bytes=min(settings.shard_bytes, max((sizes(r)["bytes"] for r in runs), default=0)),
        needs_zstd=any(shard.is_compressed for shard in shards),
    )
    if not shards and settings.compression in (None, manifest.compression):
        return manifest
    work = partial(rewrites.run, Rewrite.of("compact", manifest), plan, runner)
    return rewrites.commit(manifest, settings, work)


def join_runs(sources: Sequence[Source], settings: Json, task: Json) -> Json:
    """Joins each run of shards, but cuts it where that would write out wide columns of nulls."""
    (source,), swaps = sources, []
    for entries in task["runs"]:
        run = list(map(Shard.from_json, entries))
        lacks = {shard: _absent_columns(source, shard) for shard in run}
        wide = {shard: lack.names if lack.is_wide else set() for shard, lack in lacks.items()}
        parts = (list(part) for _, part in groupby(run, wide.get))
        for part in _worth_rewriting(parts, settings["compression"]):
            absent = set.intersection(*(lacks[shard].names for shard in part))
            stored, job = without(source.schema, absent), rewrites.job_of(source.store, settings)
            tables = (table for shard in part for table in source.open(shard).stream(stored))
            swaps.append(Swap(tuple(part), rewrites.written(job, tables, absent)))
    return rewrites.result_of(swaps)


def _runs(shards: list[Shard], settings: WriteSettings) -> list[list[Shard]]:
    """Groups the neighbouring shards of each partition into runs that fit one shard."""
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


def _absent_columns(source: Source, shard: Shard) -> _Lack:
    reader, row_bytes = source.open(shard), shard.decoded_bytes / max(shard.rows, 1)
    return _Lack(reader.absent, reader.absent_row_bytes > max(row_bytes, 64))


def _worth_rewriting(runs: Iterable[list[Shard]], compression: str | None) -> list[list[Shard]]:
    def is_as_asked(shard: Shard) -> bool:
        kind = "zstd" if shard.is_compressed else "none"
        return len(shard.parts) == 1 and compression in (None, kind)

    return [run for run in runs if len(run) > 1 or not is_as_asked(run[0])]
