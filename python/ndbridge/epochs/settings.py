"""The options of an epoch, which are checked once and then passed whole."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from ..arrays.options import check_number
from ..errors import InvalidError
from .mixing import Shares

MAX_WINDOW = 1 << 30
MAX_STREAMS = 1 << 16


@dataclass(frozen=True, kw_only=True)
class BatchSettings:
    """The options that `Dataset.batches` describes. `rows` are those of the whole epoch."""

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
    prefetch: int | None
    row_numbers: str | None
    streams: int | None
    source_rows: str | None = None
    bucket_by: str | None = None
    mix: Shares | None = None
    stream_bytes: int | None = None  # the D of FORMAT.md, if a checkpoint gives it
    rotates: bool = True  # whether the ranks of a mix change places; not so in older buckets

    def __post_init__(self) -> None:
        check_new_column("row_numbers", self.row_numbers, self.columns)
        check_new_column("source_rows", self.source_rows, [*self.columns, self.row_numbers])
        for name, low in (("world_size", 1), ("batch_size", 1), ("epoch", 0)):
            check_number(self, name, low)
        check_number(self, "rank", 0, self.world_size - 1)
        check_number(self, "start", 0, self.rows)
        if self.prefetch is not None:
            check_number(self, "prefetch", 0)
        if self.window is not None:
            check_number(self, "window", 1, MAX_WINDOW)
        if self.streams is not None:
            check_number(self, "streams", 1, MAX_STREAMS)
            if self.mix:
                raise InvalidError("a mix has no streams=, since its shares hold over all ranks")
        if self.seed is not None:
            check_number(self, "seed", -(2**63), 2**64 - 1)

    @property
    def deals_streams(self) -> bool:
        """True if each rank has streams of its own. Otherwise all take turns at the whole order."""
        return self.streams is not None and self.streams % self.world_size == 0

    def at(self, epoch: int, start: int) -> "BatchSettings":
        """The same options, from another place."""
        return replace(self, epoch=epoch, start=start)


def check_new_column(option: str, name: Any, columns: Collection[str | None]) -> None:
    if name is not None and (not isinstance(name, str) or name in columns):
        raise InvalidError(f"{option} must be the name of a new column, found {name!r}")
