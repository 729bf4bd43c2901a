"""Plans whose tasks write shards in the place of others, which one commit then swaps."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from ..arrays.inference import merge
from ..arrays.nodes import Struct
from ..arrays.types import UNKNOWN, ColumnType
from ..format.documents import Json
from ..runtime.threads import check_cancelled
from ..stores.store import Store
from ..table import schema
from ..table.commit import Commit
from ..table.manifest import Manifest
from ..table.operations import Rewrite, Swap
from ..table.settings import WriteSettings
from ..table.shards import Shard
from ..table.writer import Job, ShardWriter
from .plans import Plan, Runner, results


class _NoChangeError(Exception):
    """Abandons a commit whose tasks found nothing to change."""


def commit(manifest: Manifest, settings: WriteSettings, work: Callable[[Job], Rewrite]) -> Manifest:
    """Commits the work unless it changes nothing. A lost attempt's shards are left to vacuum."""

    def changing(job: Job) -> Rewrite:
        done = work(job)
        is_the_same = job.settings.compression == manifest.compression and (
            done.schema.fields.keys() == manifest.schema.fields.keys()
        )
        if is_the_same and not done.swaps:
            raise _NoChangeError
        return done

    with suppress(_NoChangeError):
        return Commit(manifest.log.store, settings).change(manifest, changing)
    return manifest


def run(operation: Rewrite, plan: Plan, runner: Runner, job: Job) -> Rewrite:
    """Runs the plan, whose tasks each return a `result_of`, and adds their swaps to `operation`."""
    return combined(operation, results(for_job(plan, job), runner) if plan.bytes else ())


def for_job(plan: Plan, job: Job) -> Plan:
    """The plan, whose tasks then write their files as part of this job."""
    needs_zstd = plan.needs_zstd or job.settings.compression == "zstd"
    return replace(plan, settings=plan.settings | {"job": job_to_json(job)}, needs_zstd=needs_zstd)


def job_to_json(job: Job) -> Json:
    """Encodes what tasks need of a job to write files."""
    return {"prefix": job.prefix, "marker": job.marker, "settings": job.settings.to_json()}


def job_of(store: Store, settings: Json) -> Job:
    """Rebuilds the job within a task. Each attempt's files get names of their own."""
    job = settings["job"]
    options = WriteSettings.parse(**job["settings"])
    return Job(store, options, job["prefix"], job["marker"], UNKNOWN)


def written(job: Job, tables: Iterable[Struct], absent: Collection[str]) -> tuple[Shard, ...]:
    """Writes these rows as shards, which lack the `absent` columns as the old ones did."""
    writer = ShardWriter(job)
    for table in tables:
        check_cancelled()
        writer.add(table)
    return tuple(_with_absent_as_nulls(shard, absent) for shard in writer.finish().shards)


def _with_absent_as_nulls(shard: Shard, absent: Collection[str]) -> Shard:
    if not shard.partition:
        return shard
    nulls = shard.entry["nulls"] | {name: [shard.rows, 0] for name in sorted(absent)}
    return Shard.from_json(shard.entry | {"nulls": nulls})


def result_of(
    swaps: Sequence[Swap], gone: ColumnType = UNKNOWN, come: ColumnType = UNKNOWN
) -> Json:
    return {
        "swaps": [[[shard.entry for shard in side] for side in swap] for swap in swaps],
        "gone": schema.to_json(gone, with_spark=False),
        "come": schema.to_json(come, with_spark=False),
    }


def combined(operation: Rewrite, found: Iterable[Json]) -> Rewrite:
    """Adds the swaps and the counts in the tasks' results to the operation."""
    swaps, gone, come, rows, replaced = [], UNKNOWN, UNKNOWN, 0, Counter[str]()
    for result in found:
        rows += result.get("matched_rows", 0)
        replaced.update(result.get("replaced", {}))
        swaps += [Swap(*(tuple(map(Shard.from_json, s)) for s in swap)) for swap in result["swaps"]]
        gone = merge(gone, schema.from_json(result["gone"]))
        come = merge(come, schema.from_json(result["come"]))
    counts: Json = {"gone": gone, "come": come, "matched_rows": rows, "replaced": replaced}
    return replace(operation, swaps=tuple(swaps), **counts)
