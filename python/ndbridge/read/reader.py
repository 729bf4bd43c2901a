"""Reads the shards of one version."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.nodes import Struct
from ..arrays.runs import offsets_of
from ..arrays.types import ColumnType
from ..runtime.space import Space
from ..runtime.threads import CORES, side_by_side
from ..stores import mirror
from ..stores.shared_cache import SharedCache
from ..stores.store import Store
from ..table import schema
from ..table.filters import Condition, Filter, left_for_rows
from ..table.manifest import Manifest
from ..table.shards import Shard
from ..table.versions import whole_manifest
from .loading import load_shard_rows
from .open_shards import OpenShards
from .row_maps import STEP, Range, RowMap, by_part
from .settings import ReadSettings
from .shard_reader import STREAM_BYTES, ShardReader

Kept = Mapping[int, RowMap]  # by the number of a shard: the rows of it that count, rising
Found = tuple[list[Struct], Array]
_CHUNK_BYTES = 64 << 10  # what reading one row touches at least
_MANY_PLACES = 16
_DEFAULTS = ReadSettings()
_OWN_CACHE_BYTES = 64 << 20  # beside a shared cache


class Reader:
    """Reads rows of one version, and opens each shard when its rows are first read."""

    def __init__(
        self, store: Store, manifest: Manifest, settings: ReadSettings = _DEFAULTS
    ) -> None:
        self.store = store
        self.manifest = manifest
        self.settings = settings
        self.space = Space(settings.cache_bytes)
        self._shared: SharedCache | None = None
        self._open = OpenShards(settings.cache_bytes)
        if settings.cache_dir:
            self.share_downloads(settings.cache_dir)
        self.schema = manifest.schema
        if settings.filters:
            self.schema = schema.recounted(self.schema, self.shards)
        self.rows = self.schema.rows

    def share_downloads(self, folder: str) -> None:
        """Keeps later downloads in a folder that other processes see, unless it has one."""
        if self._shared is None:
            self._shared = SharedCache(folder, self.settings.cache_bytes)
            self._open = OpenShards(min(self.settings.cache_bytes, _OWN_CACHE_BYTES))

    @cached_property
    def shards(self) -> list[Shard]:
        """The shards in the partitions that the filters leave. Lazy, so a write lists none."""
        return self.manifest.shards(self.settings.filters)

    @cached_property
    def starts(self) -> Array:
        """The first row of each shard, and the number of rows."""
        return offsets_of(np.array([shard.rows for shard in self.shards], np.int64))

    @cached_property
    def decoded_bytes(self) -> int:
        return sum(shard.decoded_bytes for shard in self.shards)

    def within(self, partitions: Sequence[Filter]) -> "Reader":
        """A reader of only the partitions that pass these further filters."""
        filters = (*self.settings.filters, *partitions)
        return Reader(self.store, self.manifest, replace(self.settings, filters=filters))

    def afresh(self) -> "Reader":
        """A reader of the same rows that uses no cache. Raises if the version is gone."""
        manifest = whole_manifest(self.store, self.manifest.version, seal=self.manifest.seal)
        settings = ReadSettings(cache_bytes=0, filters=self.settings.filters)
        return Reader(self.store, manifest, settings)

    def fetch(self, ranges: Sequence[Range], names: Sequence[str], eager: bool) -> list[Struct]:
        """Packed tables of these rising ranges. `eager` says that those between will come soon."""
        by_shard = by_part(ranges, self.starts)
        threads = self._threads_for_rows(sum(stop - start for start, stop in ranges))

        def read(number: int) -> list[Struct]:
            return self._read_ranges(
                number, names, eager, by_shard[number], self._is_scattered(ranges)
            )

        pieces = list(chain.from_iterable(side_by_side(read, list(by_shard), threads)))
        self._open.trim()
        return pieces

    def fetch_rows(self, rows: Array, names: Sequence[str], eager: bool) -> list[Found]:
        """For each shard that has any of these rising rows: packed tables, and their places."""
        bounds = rows.searchsorted(self.starts)
        numbers = np.flatnonzero(np.diff(bounds)).tolist()
        row_bytes = self.decoded_bytes / self.rows
        touched = min((rows[-1] - rows[0]) * row_bytes, len(rows) * (row_bytes + _CHUNK_BYTES))
        threads = self._threads_for_rows(int(touched / row_bytes))

        is_many = touched > 2 * STREAM_BYTES or self._is_scattered(numbers)

        def read(number: int) -> Found:
            ours = rows[bounds[number] : bounds[number + 1]] - self.starts[number]
            ranges = partial(self._read_ranges, number, names, eager)
            found = load_shard_rows(self.shard(number), ours, ranges, is_many)
            self._open.trim()
            return found

        return side_by_side(read, numbers, threads)

    def _read_ranges(
        self,
        number: int,
        names: Sequence[str],
        eager: bool,
        ranges: Sequence[Range],
        is_scattered: bool,
    ) -> list[Struct]:
        eager = eager and self.decoded_bytes <= self.settings.cache_bytes
        return self.shard(number).read_ranges(ranges, names, eager, is_scattered)

    def tables(self, columns: ColumnType, kept: Kept) -> Iterator[Struct]:
        for number, rows in kept.items():
            yield from self.shard(number).stream(columns, rows)
            self._open.trim()

    def match(
        self,
        filters: Sequence[Condition],
        shards: Sequence[int],
        found: Callable[[int, Array], None],
    ) -> None:
        """Filters the shards on threads, calling `found` with a first row and flags from it on."""

        def search(number: int) -> None:
            shard, first = self.shards[number], int(self.starts[number])
            key = zip(self.manifest.partition_by, shard.partition, strict=True)
            if on_rows := left_for_rows(filters, dict(key)):
                for start, flags in self.shard(number).matching(on_rows):
                    found(first + start, flags)
                self._open.trim()
            elif on_rows is not None:
                for start in range(0, shard.rows, STEP):
                    found(first + start, np.ones(min(STEP, shard.rows - start), bool))

        side_by_side(search, shards, self._threads_for_rows(self.rows))

    def shard(self, number: int) -> ShardReader:
        options = self.schema, self.settings.verify, self.space, self._shared
        return self._open.get(
            number, lambda: ShardReader(self.store, self.shards[number], *options)
        )

    def _is_scattered(self, places: Sized) -> bool:
        return len(places) >= _MANY_PLACES and self.decoded_bytes > _MANY_PLACES * STREAM_BYTES

    def _threads_for_rows(self, rows: int) -> int:
        if self.store.is_remote:
            return mirror.DOWNLOADS
        return CORES if rows * self.decoded_bytes > 2 * STREAM_BYTES * self.rows else 1
