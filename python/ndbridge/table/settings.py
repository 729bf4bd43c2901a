"""The options of a write, a read and an epoch. Each set is checked once, and then passed whole."""

import warnings
from collections.abc import Collection
from copy import copy
from dataclasses import asdict, dataclass, field
from typing import Any

from ..arrays.from_python import check_names
from ..arrays.options import Conversion, check_choice, column_names, whole_number
from ..epochs.order import DEFAULT_WINDOW
from ..errors import InvalidError
from ..format.documents import Json
from ..format.encode import check_compression
from ..runtime.space import DEFAULT_CACHE_BYTES
from .filters import Filter

MODES = ("error", "overwrite", "append", "replace", "ignore")
DEFAULT_SHARD_BYTES = 128 << 20
SCRATCH_SHARD_BYTES = 32 << 20
MAX_WINDOW = 1 << 30
MAX_STREAMS = 1 << 16


def _check_number(settings: object, name: str, low: int, high: int = 2**63 - 1) -> None:
    """Also turns one of numpy's integers into Python's."""
    object.__setattr__(settings, name, whole_number(name, getattr(settings, name), low, high))


@dataclass(frozen=True)
class WriteSettings:
    mode: str = "error"
    conversion: Conversion = field(default_factory=Conversion.parse)
    shard_bytes: int = DEFAULT_SHARD_BYTES
    commit_id: str | None = None
    single_writer: bool = False
    compression: str | None = None  # None: as the dataset has it
    partition_by: tuple[str, ...] | None = None  # None: as the dataset has it, unless overwritten
    schema_mode: str = "strict"

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, MODES)
        check_compression(self.compression)
        check_choice("schema_mode", self.schema_mode, ("strict", "merge"))
        if self.schema_mode == "merge" and not self.keeps_rows:
            raise InvalidError('schema_mode="merge" needs the mode "append" or "replace"')
        if self.partition_by is not None:
            check_names(names := column_names(self.partition_by))
            object.__setattr__(self, "partition_by", tuple(names))
        _check_number(self, "shard_bytes", 1)
        object.__setattr__(self, "single_writer", bool(self.single_writer))
        if self.commit_id is not None:
            if not (isinstance(self.commit_id, str) and self.commit_id):
                found = repr(self.commit_id)
                raise InvalidError(f"commit_id must be a non-empty string, found {found}")
            check_names([self.commit_id])

    @property
    def keeps_rows(self) -> bool:
        """Whether this adds to what is there."""
        return self.mode in ("append", "replace")

    def to_json(self) -> Json:
        """Each option under its public name, which is also its name in Spark's data source."""
        options = asdict(self)
        conversion: Json = options.pop("conversion")
        return options | conversion

    @staticmethod
    def parse(
        *, dtypes: Any = None, layouts: Any = None, shapes: Any = None, **options: Any
    ) -> "WriteSettings":
        return WriteSettings(conversion=Conversion.parse(dtypes, layouts, shapes), **options)


@dataclass(frozen=True)
class ReadSettings:
    """A pickled dataset holds these by position, so a new one goes last."""

    verify: bool = True
    cache_bytes: int = DEFAULT_CACHE_BYTES
    filters: tuple[Filter, ...] = ()  # on partition columns
    cache_dir: str | None = None

    def __post_init__(self) -> None:
        _check_number(self, "cache_bytes", 0)


UNVERIFIED = ReadSettings(verify=False)  # for scratch datasets that this process has just written


@dataclass(frozen=True, kw_only=True)
class BatchSettings:
    """`Dataset.batches` describes these. `rows` are those of the whole dataset."""

    rows: int
    batch_size: int
    columns: list[str]
    seed: int | None
    epoch: int
    rank: int
    world_size: int
    start: int
    drop_last: bool
    window: int | None
    prefetch: int
    row_numbers: str | None
    streams: int | None

    def __post_init__(self) -> None:
        check_row_numbers(self.row_numbers, self.columns)
        for name, low in (("world_size", 1), ("batch_size", 1), ("epoch", 0), ("prefetch", 0)):
            _check_number(self, name, low)
        _check_number(self, "rank", 0, self.world_size - 1)
        _check_number(self, "start", 0, self.rows)
        if self.window is not None:
            _check_number(self, "window", 1, MAX_WINDOW)
        if self.streams is not None:
            _check_number(self, "streams", 1, MAX_STREAMS)
            if self.streams % self.world_size:
                raise InvalidError(
                    f"streams must be a multiple of the world_size {self.world_size}, "
                    f"found {self.streams}"
                )
        if self.seed is not None:
            _check_number(self, "seed", -(2**63), 2**64 - 1)
        elif self.epoch or self.window not in (None, DEFAULT_WINDOW):
            message = "epoch= and window= have no effect without seed=: rows come in stored order"
            warnings.warn(message, stacklevel=4)

    def at(self, epoch: int, start: int) -> "BatchSettings":
        """The same options, which are not warned of again, from another place."""
        moved = copy(self)
        object.__setattr__(moved, "epoch", epoch)
        object.__setattr__(moved, "start", whole_number("start", start, 0, self.rows))
        return moved


def check_row_numbers(name: Any, columns: Collection[str]) -> None:
    if name is not None and (not isinstance(name, str) or name in columns):
        raise InvalidError(f"row_numbers must be the name of a new column, found {name!r}")
