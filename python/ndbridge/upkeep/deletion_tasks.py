"""The tasks of a delete, which find and drop the matching rows of single shards."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..arrays.inference import merge, type_of
from ..arrays.nodes import Struct
from ..arrays.types import UNKNOWN, only, without
from ..format.documents import Json
from ..table import filters, schema
from ..table.filters import Condition, Either, Filter
from ..table.labels import Finder, Label
from ..table.manifest import Manifest
from ..table.operations import Scope, Swap
from ..table.shards import Shard
from . import rewrites
from .plans import Plan, Work, grouped, sizes
from .sources import Source


def plan(
    work: Work,
    manifest: Manifest,
    scope: Scope,
    shards: Sequence[Shard],
    labels: Collection[Label] = (),
) -> Plan:
    """Plans one of the works below. Each result has an item under "shards" for each shard."""
    tasks = (
        {"shards": [shard.entry for shard in some], **sizes(some)}
        for some in grouped(shards, lambda shard: shard.decoded_bytes)
    )
    conditions = [
        [[(f.column, f.operator, f.values, f.fields) for f in g] for g in filters.groups(c)]
        for c in scope.conditions
    ]
    return Plan(
        work,
        [Source(manifest.log.store, manifest.version, manifest.schema, verify=True)],
        {"partition_by": scope.partition_by, "conditions": conditions, "labels": list(labels)},
        tasks,
        **sizes(shards),
        needs_zstd=any(shard.is_compressed for shard in shards),
    )


def parse_labels(found: Iterable[Sequence[Any]]) -> set[Label]:
    """Labels that may have travelled as JSON."""
    return {Label(tuple(path), feature, number) for path, feature, number in found}


def find_matches(sources: Sequence[Source], settings: Json, task: Json) -> Json:
    """Tells for each shard whether it holds a match."""
    matches = [
        any(flags.any() for _, flags in sources[0].open(shard).matching(conditions or []))
        for shard, conditions in _shards_of(settings, task)
    ]
    return {"shards": matches}


def find_labels(sources: Sequence[Source], settings: Json, task: Json) -> Json:
    """Gives for each shard the labels that its matching rows use, and those that the others do."""
    (source,), finder = sources, Finder(parse_labels(settings["labels"]))

    def used(shard: Shard, conditions: list[Condition] | None) -> list[list[Label]]:
        going: set[Label] = set()
        staying: set[Label] = set()
        names = dict.fromkeys([*finder.columns, *filters.columns_of(conditions or [])])
        for table in source.open(shard).stream(only(source.schema, names)):
            flags = filters.matching_rows(conditions or [], table) & (conditions is not None)
            going |= finder.used_by(table.take(np.flatnonzero(flags)))
            staying |= finder.used_by(table.take(np.flatnonzero(~flags)) if flags.any() else table)
        return [list(going), list(staying)]

    return {"shards": [used(*pair) for pair in _shards_of(settings, task)]}


def drop_rows(sources: Sequence[Source], settings: Json, task: Json) -> Json:
    """Writes each shard anew without its matching rows."""
    (source,), job = sources, rewrites.job_of(sources[0].store, settings)

    def rewritten(shard: Shard, conditions: list[Condition] | None) -> Json:
        assert conditions, "only a shard of which some rows match is rewritten"
        reader, gone = source.open(shard), UNKNOWN
        absent = reader.absent

        def staying() -> Iterator[Struct]:
            nonlocal gone
            unread = absent - {*filters.columns_of(conditions)}
            for table in reader.stream(without(source.schema, unread)):
                flags = filters.matching_rows(conditions, table)
                counted = type_of(table.take(np.flatnonzero(flags)))
                gone = merge(gone, schema.with_all_columns(counted, source.schema))
                table = table.take(np.flatnonzero(~flags)) if flags.any() else table
                yield table.only(name for name in table.fields if name not in absent)

        swap = Swap((shard,), rewrites.written(job, staying(), absent))
        return rewrites.result_of([swap], gone)

    return {"shards": [rewritten(*pair) for pair in _shards_of(settings, task)]}


def _shards_of(settings: Json, task: Json) -> Iterator[tuple[Shard, list[Condition] | None]]:
    """Each shard of a task, with what its rows must meet to go, or None if none of them can."""
    if (scope := settings.get("scope")) is None:  # the tasks share it, and so what it prepares
        conditions = tuple(
            Either(tuple(tuple(map(_parse_filter, group)) for group in groups))
            for groups in settings["conditions"]
        )
        scope = settings["scope"] = Scope(settings["partition_by"], conditions)
    return ((shard, scope.left(shard.partition)) for shard in map(Shard.from_json, task["shards"]))


def _parse_filter(parts: Sequence[Any]) -> Filter:
    column, sign, values, fields = parts
    return Filter(column, sign, tuple(values), fields=tuple(fields))
