"""The options of an epoch, which are checked once and then passed whole."""

import warnings
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass
from typing import Any

from ..arrays.options import check_number, whole_number
from ..errors import InvalidError
from .mixing import Shares
from .order import DEFAULT_WINDOW

MAX_WINDOW = 1 << 30
MAX_STREAMS = 1 << 16


@dataclass(frozen=True, kw_only=True)
class BatchSettings:
    """`Dataset.batches` describes these. `rows` are those of the whole epoch."""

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
    source_rows: str | None = None
    bucket_by: str | None = None
    mix: Shares | None = None

    def __post_init__(self) -> None:
        check_new_column("row_numbers", self.row_numbers, self.columns)
        check_new_column("source_rows", self.source_rows, [*self.columns, self.row_numbers])
        for name, low in (("world_size", 1), ("batch_size", 1), ("epoch", 0), ("prefetch", 0)):
            check_number(self, name, low)
        check_number(self, "rank", 0, self.world_size - 1)
        check_number(self, "start", 0, self.rows)
        if self.window is not None:
            check_number(self, "window", 1, MAX_WINDOW)
        if self.streams is not None:
            check_number(self, "streams", 1, MAX_STREAMS)
            if self.streams % self.world_size:
                raise InvalidError(
                    f"streams must be a multiple of the world_size {self.world_size}, "
                    f"found {self.streams}"
                )
            if self.mix:
                raise InvalidError("a mix has no streams=, since its shares hold over all ranks")
        if self.seed is not None:
            check_number(self, "seed", -(2**63), 2**64 - 1)
        elif (self.epoch and not self.mix) or (
            self.window not in (None, DEFAULT_WINDOW) and self.bucket_by is None
        ):
            message = "epoch= and window= have no effect without seed=: rows come in stored order"
            warnings.warn(message, stacklevel=4)

    def at(self, epoch: int, start: int) -> "BatchSettings":
        """The same options, which are not warned of again, from another place."""
        moved = copy(self)
        object.__setattr__(moved, "epoch", epoch)
        object.__setattr__(moved, "start", whole_number("start", start, 0, self.rows))
        return moved


def check_new_column(option: str, name: Any, columns: Collection[str | None]) -> None:
    if name is not None and (not isinstance(name, str) or name in columns):
        raise InvalidError(f"{option} must be the name of a new column, found {name!r}")
