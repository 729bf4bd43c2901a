"""Plans whose tasks write shards in the place of others, which one commit then swaps."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..arrays.types import UNKNOWN
from ..format.documents import Json
from ..stores.store import Store
from ..table.commit import Commit
from ..table.manifest import Manifest
from ..table.operations import Rewrite, Swap
from ..table.settings import WriteSettings
from ..table.shards import Shard
from ..table.writer import Job, ShardWriter
from .plans import Plan, Runner, results


class _NoChangeError(Exception):
    """Only the tasks could tell."""


def commit(
    mode: str, manifest: Manifest, settings: WriteSettings, plan: Plan, runner: Runner
) -> Manifest:
    """Each result must be what `result_of` gives. A lost attempt's shards are left to vacuum."""
    keeps_compression = settings.compression in (None, manifest.compression)

    def work(job: Job) -> Rewrite:
        told = {"prefix": job.prefix, "marker": job.marker, "settings": job.settings.to_json()}
        needs_zstd = plan.needs_zstd or job.settings.compression == "zstd"
        ready = replace(plan, settings=plan.settings | {"job": told}, needs_zstd=needs_zstd)
        swaps = tuple(
            Swap(*(tuple(map(Shard.from_json, entries)) for entries in swap))
            for result in results(ready, runner)
            for swap in result["swaps"]
        )
        if not swaps and keeps_compression:
            raise _NoChangeError
        return Rewrite(mode, tuple(manifest.partition_by), manifest.schema, swaps)

    if plan.bytes or not keeps_compression:
        with suppress(_NoChangeError):
            return Commit(plan.sources[0].store, settings).rewrite(manifest, work)
    return manifest


def writer(store: Store, settings: Json) -> ShardWriter:
    """For a task. Each attempt's shards get names of their own."""
    job = settings["job"]
    options = WriteSettings.parse(**job["settings"])
    return ShardWriter(Job(store, options, job["prefix"], job["marker"], UNKNOWN))


def result_of(swaps: Sequence[Swap]) -> Json:
    return {"swaps": [[[shard.entry for shard in side] for side in swap] for swap in swaps]}
