"""The options of a read, which are checked once and then passed whole."""

from dataclasses import dataclass

from ..arrays.options import check_number
from ..runtime.space import DEFAULT_CACHE_BYTES
from ..table.filters import Filter


@dataclass(frozen=True)
class ReadSettings:
    verify: bool = True
    cache_bytes: int = DEFAULT_CACHE_BYTES
    filters: tuple[Filter, ...] = ()  # on partition columns
    cache_dir: str | None = None
    is_pinned: bool = False  # whether the caller chose the version

    def __post_init__(self) -> None:
        check_number(self, "cache_bytes", 0)


UNVERIFIED = ReadSettings(verify=False)  # for scratch datasets that this process has just written
