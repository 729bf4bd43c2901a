"""Drops whole partitions, which needs no task."""

from typing import Any

from ..errors import InvalidError
from ..stores.store import Store
from ..table import filters
from ..table.commit import Commit
from ..table.manifest import Manifest
from ..table.operations import Rewrite
from ..table.settings import WriteSettings
from ..table.versions import find_manifest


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
