"""Removes columns from the schema, and from every file that holds them."""

from collections.abc import Sequence
from dataclasses import replace

from ..arrays.options import check_columns
from ..arrays.types import only, without
from ..errors import InvalidError
from ..format.documents import Json
from ..stores.store import Store
from ..table.commit import Commit
from ..table.manifest import Manifest
from ..table.operations import Rewrite, Swap
from ..table.settings import WriteSettings
from ..table.shards import Shard
from ..table.versions import find_manifest
from ..table.writer import Job
from . import rewrites
from .patches import as_column_file
from .plans import Plan, Runner, grouped, results, sizes
from .sources import Source


def drop_columns(
    store: Store, names: list[str], settings: WriteSettings, runner: Runner
) -> Manifest:
    """Drops the columns. If another commit comes first, it works only on the shards of that."""
    done: dict[tuple[str, ...], dict[Shard, Json]] = {}  # by the columns that there were

    def operation(job: Job, manifest: Manifest) -> Rewrite:
        _check(names, manifest)
        found, shards = done.setdefault(tuple(manifest.schema.fields), {}), manifest.listed_shards()
        if new := [shard for shard in shards if shard not in found]:
            plan = rewrites.for_job(_plan(manifest, names, new), job)
            each = (one for result in results(plan, runner) for one in result["shards"])
            found.update(zip(new, each, strict=True))
        left = without(manifest.schema, set(names))
        empty = replace(Rewrite.of("drop_columns", manifest), schema=left, removed=tuple(names))
        return rewrites.combined(empty, map(found.__getitem__, shards))

    _check(names, source := find_manifest(store, None))
    return Commit(store, settings).change(source, lambda job: operation(job, source), operation)


def _check(names: list[str], manifest: Manifest) -> None:
    check_columns(names, manifest.schema.fields)
    if not 0 < len(names) == len(set(names)) < len(manifest.schema.fields):
        raise InvalidError("name one or more columns, each once, and leave at least one")
    for name in set(names).intersection(manifest.partition_by):
        raise InvalidError(
            f"the partition column {name!r} cannot be dropped; overwrite with other partition_by"
        )


def _plan(manifest: Manifest, names: list[str], shards: list[Shard]) -> Plan:
    tasks = (
        {"shards": [shard.entry for shard in some], **sizes(some)}
        for some in grouped(shards, lambda shard: shard.decoded_bytes)
    )
    return Plan(
        leave_out,
        [Source(manifest.log.store, manifest.version, manifest.schema, verify=True)],
        {"names": names},
        tasks,
        **sizes(shards),
        held_bytes=max(shard.decoded_bytes for shard in shards),
        needs_zstd=any(shard.is_compressed for shard in shards),
    )


def leave_out(sources: Sequence[Source], settings: Json, task: Json) -> Json:
    """Gives for each shard the swap that takes the columns out of it, if it needs one."""
    (source,), names = sources, set(settings["names"])
    job = rewrites.job_of(source.store, settings)

    def swaps(shard: Shard) -> list[Swap]:
        reader = source.open(shard)
        own, *others = (names.intersection(stored) for stored in reader.stored_names)
        if own:
            left = without(source.schema, names)
            columns = without(left, reader.absent)
            columns = columns if columns.fields else only(left, list(left.fields)[:1])
            absent = left.fields.keys() - columns.fields.keys()
            return [Swap((shard,), rewrites.written(job, reader.stream(columns), absent))]
        entry, files = dict(shard.entry), []
        for file, held in zip(entry.pop("column_files", ()), others, strict=True):
            if not held:
                files.append(file)
            elif kept := [name for name in file["names"] if name not in names]:
                tables = list(reader.stream(only(source.schema, kept)))
                files.append(as_column_file(job.put(tables), kept))
        entry |= {"column_files": files} if files else {}
        if shard.partition:  # whose entry counts the columns
            nulls = shard.nulls(list(source.schema.fields))
            entry["nulls"] = {name: pair for name, pair in nulls.items() if name not in names}
        is_changed = shard.partition or any(others)
        return [Swap((shard,), (Shard.from_json(entry),))] if is_changed else []

    return {"shards": [rewrites.result_of(swaps(Shard.from_json(s))) for s in task["shards"]]}
