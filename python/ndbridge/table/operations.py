"""What a commit does, as a value: what it read, and what it changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from ..arrays.types import UNKNOWN, ColumnType
from ..format.documents import Json
from .filters import Condition, left_for_rows
from .labels import Label
from .manifest import Manifest
from .missing_times import Place
from .shards import Key, Shard


@dataclass(frozen=True)
class Scope:
    """The partitions for which some filters hold."""

    partition_by: Sequence[str]
    conditions: tuple[Condition, ...]

    def left(self, key: Key) -> list[Condition] | None:
        """The conditions that a partition's rows must still meet, or None if no row can match."""
        return left_for_rows(self.conditions, dict(zip(self.partition_by, key, strict=True)))

    def covers(self, key: Key) -> bool:
        """True if the conditions hold for every row of the partition."""
        return self.left(key) == []


@dataclass(frozen=True)
class _Write:
    partition_by: tuple[str, ...]
    schema: ColumnType  # of the added rows alone
    added: tuple[Shard, ...] = ()
    is_retyped: bool = False  # whether some of them store nulls under another type
    missing_times: frozenset[Place] = frozenset()  # where they hold NaT
    if_version: int | None = None  # the version in which it read the rows that it drops


@dataclass(frozen=True)
class Overwrite(_Write):
    """Drops every shard. A first write does so in the mode "error" too."""

    mode: str = "overwrite"
    inherits: bool = False  # whether it took `partition_by` from the dataset


@dataclass(frozen=True)
class Append(_Write):
    """Reads the partitioning, and drops nothing."""

    mode: ClassVar[str] = "append"


@dataclass(frozen=True)
class Replace(_Write):
    """Reads the partitioning. It drops the partitions in `dropped`, or else those it adds to."""

    mode: ClassVar[str] = "replace"
    dropped: Scope | None = None
    _keys: set[Key] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_keys", {shard.partition for shard in self.added})

    def drops(self, key: Key) -> bool:
        return self.dropped.covers(key) if self.dropped else key in self._keys

    def applied(self, shards: list[Shard]) -> list[Shard]:
        """The shards that there are after this operation."""
        return [shard for shard in shards if not self.drops(shard.partition)] + list(self.added)


class Swap(NamedTuple):
    """The new shards take the place of the first old one."""

    old: tuple[Shard, ...]
    new: tuple[Shard, ...]


@dataclass(frozen=True)
class Rewrite:
    """Reads the partitioning, the schema and the old shards, and puts new ones in their place."""

    mode: str  # as the history will tell it
    version: int  # that it read
    partition_by: tuple[str, ...]
    schema: ColumnType  # of that version, with the columns that are `given`, and not `removed`
    swaps: tuple[Swap, ...] = ()
    # The partitions that this covers go whole, with what was appended to them in the meantime.
    dropped: Scope | None = None
    searched: Scope | None = None  # where an update looked into every shard
    gone: ColumnType = UNKNOWN  # counts the values that the swaps take out
    come: ColumnType = UNKNOWN  # and those that they put in
    given: ColumnType = UNKNOWN  # the columns that an update sets or adds
    missing_times: frozenset[Place] = frozenset()
    seen: frozenset[Shard] = frozenset()  # the shards of the version that it read
    erases: bool = False  # whether it deletes by other columns than those of the partitions
    blanked: frozenset[Label] = frozenset()  # the labels that only the deleted rows used
    removed: tuple[str, ...] = ()  # the columns that it drops
    matched_rows: int = 0  # of an update
    replaced: Mapping[str, int] = field(default_factory=dict)  # by column: its values, nulls aside

    @staticmethod
    def of(mode: str, source: Manifest) -> "Rewrite":
        return Rewrite(mode, source.version, tuple(source.partition_by), source.schema)

    @property
    def added(self) -> tuple[Shard, ...]:
        return tuple(shard for swap in self.swaps for shard in swap.new)

    def drops(self, key: Key) -> bool:
        return self.dropped is not None and self.dropped.covers(key)

    def applied(self, shards: list[Shard]) -> list[Shard]:
        instead = {s: () if n else new for old, new in self.swaps for n, s in enumerate(old)}
        return [new for s in shards if not self.drops(s.partition) for new in instead.get(s, (s,))]


@dataclass(frozen=True)
class Restore:
    """Reads every row of `version`, and puts those of `source` in their place."""

    mode: ClassVar[str] = "overwrite"
    source: Manifest
    version: int
    freeing: str | None  # the claim of a vacuum, which leaves the source only if a tag has it

    @property
    def added(self) -> tuple[Shard, ...]:
        return tuple(self.source.listed_shards())


@dataclass(frozen=True)
class Tag:
    """Reads whether the name is taken. Without a `version`, it takes the tag away."""

    added: ClassVar[tuple[Shard, ...]] = ()
    name: str
    version: int | None
    freeing: str | None = None

    @property
    def mode(self) -> str:
        return "untag" if self.version is None else "tag"


@dataclass(frozen=True)
class Rerun:
    """An append or a replace whose id is in the history. It reads that commit's rows."""

    commit: Json


Operation = Overwrite | Append | Replace | Rewrite | Restore | Tag
