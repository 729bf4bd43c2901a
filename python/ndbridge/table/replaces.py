"""Refuses a replace that would drop rows or values which its caller cannot have meant to."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any

from ..errors import InvalidError, SchemaError
from . import partitions, schema
from .manifest import Manifest
from .operations import Replace
from .shards import Key, key_order


def check(operation: Replace, current: Manifest) -> None:
    dropped = [shard for shard in current.listed_shards() if operation.drops(shard.partition)]
    if not any(shard.rows for shard in dropped):
        return
    keys = {shard.partition for shard in operation.added}
    if operation.dropped is None and len(keys) > 1:
        dtypes = partitions.dtypes_of(operation.schema, operation.partition_by)
        raise InvalidError(
            f"the data has rows of {len(keys)} partitions, so this replace would drop "
            f"{sum(shard.rows for shard in dropped):,} stored rows, and a stray row may be the "
            'cause. Filter out any such rows, or add them with mode="append". To replace all of '
            f"these partitions, give replace_where={_filters_for(keys, dtypes)}"
        )
    for name, column in schema.recounted(current.schema, dropped).fields.items():
        if name not in operation.schema.fields and column.nulls < column.rows:
            raise SchemaError(
                f"this replace would drop {column.rows - column.nulls:,} values of the column "
                f"{name!r}, which its data lacks; join that column in, or give it as nulls to "
                "drop them"
            )


def _filters_for(keys: Collection[Key], dtypes: Mapping[str, str]) -> Sequence[Any]:
    """Filters that match exactly these partitions, in values that need no import to be typed."""

    def typed(value: Any) -> Any:
        return value.isoformat() if isinstance(value, date) else value

    shown = [partitions.shown(key, dtypes) for key in sorted(keys, key=key_order)]
    groups = [[(n, "is" if v is None else "=", typed(v)) for n, v in key.items()] for key in shown]
    if len(dtypes) == 1 and (None,) not in keys:
        return [(*dtypes, "in", [group[0][2] for group in groups])]
    return groups
