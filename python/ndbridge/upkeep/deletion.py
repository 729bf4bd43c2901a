"""Drops whole partitions, and rewrites the other shards that hold a matching row."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays.inference import merge, type_of
from ..arrays.nodes import Struct
from ..arrays.types import UNKNOWN, without
from ..errors import ConflictError, InvalidError
from ..format.documents import Json
from ..stores.store import Store
from ..table import filters, schema
from ..table.commit import Commit
from ..table.filters import Condition, Either, Filter
from ..table.manifest import Manifest
from ..table.operations import Rewrite, Scope, Swap
from ..table.settings import WriteSettings
from ..table.shards import Shard
from ..table.versions import ExpiredError, find_manifest, read_manifest
from . import rewrites
from .plans import Plan, Runner, Work, grouped, results, sizes
from .sources import Source

_TRIES = 3


def delete(store: Store, wanted: Any, settings: WriteSettings, runner: Runner) -> Manifest:
    search = _Search(wanted, runner)
    for tries_left in reversed(range(_TRIES)):
        source = find_manifest(store, None)
        scope = search.scope(source)
        try:
            done = _delete_from(source, scope, search, settings)
            break
        except ConflictError:  # a table that is being appended to needs only its new shards read
            if not tries_left or _is_on_partitions(scope):
                raise
    _warn_of_tags(done, search)
    return done


def _is_on_partitions(scope: Scope) -> bool:
    return set(filters.columns_of(scope.conditions)) <= set(scope.partition_by)


def _delete_from(
    source: Manifest, scope: Scope, search: "_Search", settings: WriteSettings
) -> Manifest:
    operation = replace(Rewrite.of("delete", source), dropped=scope)
    if not (matched := search.matched(source, scope)):
        return source
    if _is_on_partitions(scope):
        return Commit(source.log.store, settings).change(source, lambda _: operation)
    operation = replace(operation, searched=scope, seen=frozenset(source.listed_shards()))
    plan = _plan(drop_rows, source, scope, [s for s in matched if not scope.covers(s.partition)])
    plan = replace(plan, held_bytes=max(shard.decoded_bytes for shard in matched))
    return rewrites.commit(source, settings, partial(rewrites.run, operation, plan, search.runner))


class _Search:
    """Finds the shards that hold a match, and reads none twice."""

    def __init__(self, wanted: Any, runner: Runner) -> None:
        self._wanted, self.runner = filters.reusable(wanted), runner
        self._has_match: dict[Shard, bool] = {}

    def scope(self, manifest: Manifest) -> Scope:
        if not (conditions := filters.parse(self._wanted, manifest.schema)):
            raise InvalidError("delete needs filters that say which rows are to go")
        return Scope(manifest.partition_by, conditions)

    def matched(self, manifest: Manifest, scope: Scope) -> list[Shard]:
        shards = manifest.listed_shards()
        if unread := [s for s in shards if scope.left(s.partition) and s not in self._has_match]:
            found = results(_plan(find_matches, manifest, scope, unread), self.runner)
            flags = [flag for result in found for flag in result["matches"]]
            self._has_match.update(zip(unread, flags, strict=True))
        return [s for s in shards if scope.covers(s.partition) or self._has_match.get(s)]


def _warn_of_tags(manifest: Manifest, search: _Search) -> None:
    keeping = set()
    for version in set(manifest.tags.values()):
        # It may lack a column of the filters, or have lost its tag since.
        with suppress(InvalidError, ExpiredError):
            tagged = read_manifest(manifest.log.store, version, manifest.log)
            if search.matched(tagged, search.scope(tagged)):
                keeping.add(version)
    if names := [name for name, version in manifest.tags.items() if version in keeping]:
        warnings.warn(
            f"the tags {names} still keep rows that these filters match; no vacuum frees those "
            "until they are untagged",
            stacklevel=4,
        )


def _plan(work: Work, manifest: Manifest, scope: Scope, shards: list[Shard]) -> Plan:
    tasks = (
        {"shards": [shard.entry for shard in some], **sizes(some)}
        for some in grouped(shards, lambda shard: shard.decoded_bytes)
    )
    conditions = [
        [[(f.column, f.operator, f.values) for f in g] for g in filters.groups(c)]
        for c in scope.conditions
    ]
    return Plan(
        work,
        [Source(manifest.log.store, manifest.version, manifest.schema, verify=True)],
        {"partition_by": scope.partition_by, "conditions": conditions},
        tasks,
        **sizes(shards),
        needs_zstd=any(shard.is_compressed for shard in shards),
    )


def _shards_of(settings: Json, task: Json) -> Iterator[tuple[Shard, list[Condition]]]:
    """Each with what its rows must meet to go."""
    conditions = tuple(
        Either(tuple(tuple(Filter(c, sign, tuple(v)) for c, sign, v in g) for g in groups))
        for groups in settings["conditions"]
    )
    scope = Scope(settings["partition_by"], conditions)
    return ((s, scope.left(s.partition) or []) for s in map(Shard.from_json, task["shards"]))


def find_matches(sources: Sequence[Source], settings: Json, task: Json) -> Json:
    matches = [
        any(flags.any() for _, flags in sources[0].open(shard).matching(conditions))
        for shard, conditions in _shards_of(settings, task)
    ]
    return {"matches": matches}


def drop_rows(sources: Sequence[Source], settings: Json, task: Json) -> Json:
    (source,), swaps, gone = sources, [], UNKNOWN

    def staying(tables: Iterator[Struct], conditions: list[Condition]) -> Iterator[Struct]:
        nonlocal gone
        for table in tables:
            flags = filters.matching_rows(conditions, table)
            counted = type_of(table.take(np.flatnonzero(flags)))
            gone = merge(gone, schema.with_all_columns(counted, source.schema))
            table = table.take(np.flatnonzero(~flags)) if flags.any() else table
            yield table.only(name for name in table.fields if name not in absent)

    for shard, conditions in _shards_of(settings, task):
        reader = source.open(shard)
        absent = reader.absent
        tables = reader.stream(without(source.schema, absent - {*filters.columns_of(conditions)}))
        job = rewrites.job_of(source.store, settings)
        swaps.append(Swap((shard,), rewrites.written(job, staying(tables, conditions), absent)))
    return rewrites.result_of(swaps, gone)
