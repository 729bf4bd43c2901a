"""What a commit does, as a value: what it read, and what it changes."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ..arrays.types import ColumnType
from ..errors import ConflictError
from ..format.documents import Json
from .filters import Condition, left_for_rows
from .manifest import Manifest
from .missing_times import Place
from .shards import Shard


@dataclass(frozen=True)
class _Write:
    partition_by: tuple[str, ...]
    schema: ColumnType  # of the added rows alone
    added: tuple[Shard, ...]
    is_retyped: bool  # whether some of them store nulls under another type
    missing_times: frozenset[Place]  # where they hold NaT


@dataclass(frozen=True)
class Overwrite(_Write):
    """Reads nothing, and drops every shard. A first write does so in the mode "error" too."""

    mode: str


@dataclass(frozen=True)
class Append(_Write):
    """Reads the partitioning, and drops nothing."""

    mode: ClassVar[str] = "append"


@dataclass(frozen=True)
class Replace(_Write):
    """Reads the partitioning, and drops the partitions that it adds to."""

    mode: ClassVar[str] = "replace"

    def applied(self, shards: list[Shard]) -> list[Shard]:
        keys = {shard.partition for shard in self.added}
        return [shard for shard in shards if shard.partition not in keys] + list(self.added)


class Swap(NamedTuple):
    """The new shards take the place of the first old one."""

    old: tuple[Shard, ...]
    new: tuple[Shard, ...]


@dataclass(frozen=True)
class Rewrite:
    """Reads the partitioning, the schema and the old shards, and puts new ones in their place."""

    mode: str  # as the history will tell it
    partition_by: tuple[str, ...]
    schema: ColumnType  # of the version that was read
    swaps: tuple[Swap, ...] = ()
    # The partitions that meet these go whole, with what was appended to them in the meantime.
    dropped: tuple[Condition, ...] = ()

    @property
    def added(self) -> tuple[Shard, ...]:
        return tuple(shard for swap in self.swaps for shard in swap.new)

    def drops(self, shard: Shard) -> bool:
        values = dict(zip(self.partition_by, shard.partition, strict=True))
        return bool(self.dropped) and left_for_rows(self.dropped, values) is not None

    def applied(self, shards: list[Shard]) -> list[Shard]:
        instead = {s: () if n else new for old, new in self.swaps for n, s in enumerate(old)}
        return [new for s in shards if not self.drops(s) for new in instead.get(s, (s,))]


@dataclass(frozen=True)
class Rerun:
    """An append or a replace whose id is in the history. It reads that commit's rows."""

    commit: Json


Operation = Overwrite | Append | Replace | Rewrite


def check(operation: Operation | Rerun, current: Manifest) -> None:
    """Raises `ConflictError` unless what the operation read still holds in this version."""
    match operation:
        case Append() | Replace() | Rewrite() if [*operation.partition_by] != current.partition_by:
            raise ConflictError(
                f"another writer has partitioned the dataset by {current.partition_by}"
            )
        case Rewrite(mode, partition_by, schema, swaps, dropped):
            if swaps and not {s for swap in swaps for s in swap.old} <= {*current.listed_shards()}:
                raise ConflictError(
                    f"another commit removed shards that were being rewritten; {mode} again"
                )
            for name in partition_by if dropped else ():  # a filter holds values as they are stored
                if schema.fields[name].logical != (now := current.schema.fields[name]).logical:
                    raise ConflictError(
                        f"another writer has changed the column {name!r} to {now}; {mode} again"
                    )
        case Rerun(ours):
            for later in current.history(ours["version"]):
                if _removes_rows(later, ours, current):
                    raise ConflictError(
                        f"the commit_id {ours['commit_id']!r} made version {ours['version']} "
                        f"already, but version {later['version']} overwrote its rows or deleted "
                        "them; write them under a new commit_id"
                    )
        case _:
            pass


def _removes_rows(later: Json, earlier: Json, current: Manifest) -> bool:
    ours, theirs = (set(map(current.key, c.get("partitions", ()))) for c in (earlier, later))
    return later["mode"] == "overwrite" or (
        later["mode"] in ("replace", "delete") and bool(ours & theirs)
    )
