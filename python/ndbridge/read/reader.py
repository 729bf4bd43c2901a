"""Reads the shards of one version."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.nodes import Struct
from ..arrays.runs import offsets_of
from ..arrays.types import ColumnType
from ..runtime.space import Space
from ..runtime.threads import CORES, side_by_side
from ..stores import mirror
from ..stores.locate import open_store
from ..stores.shared_cache import SharedCache
from ..stores.store import Store
from ..table import schema
from ..table.filters import Condition, Filter, left_for_rows
from ..table.manifest import Manifest
from ..table.shards import Shard
from ..table.versions import whole_manifest
from .open_shards import OpenShards
from .row_maps import STEP, Range, RowMap, by_part
from .settings import ReadSettings
from .shard_reader import STREAM_BYTES, ShardReader

Kept = Mapping[int, RowMap]  # by the number of a shard: the rows of it that count, rising
_DEFAULTS = ReadSettings()
_OWN_CACHE_BYTES = 64 << 20  # beside a shared cache


class Reader:
    """Shards are opened when their rows are first read."""

    def __init__(
        self, store: Store, manifest: Manifest, settings: ReadSettings = _DEFAULTS
    ) -> None:
        self.store = store
        self.manifest = manifest
        self.settings = settings
        self._space = Space(settings.cache_bytes)
        room, self._shared = settings.cache_bytes, None
        if settings.cache_dir:
            self._shared = SharedCache(settings.cache_dir, settings.cache_bytes)
            room = min(room, _OWN_CACHE_BYTES)
        self._open = OpenShards(room)
        self.schema = manifest.schema
        if settings.filters:
            self.schema = schema.recounted(self.schema, self.shards)
        self.rows = self.schema.rows

    @cached_property
    def shards(self) -> list[Shard]:
        """Those in the partitions that the filters leave. A write returns without reading them."""
        return self.manifest.shards(self.settings.filters)

    @cached_property
    def starts(self) -> Array:
        """The first row of each shard, and the number of rows."""
        return offsets_of(np.array([shard.rows for shard in self.shards], np.int64))

    @cached_property
    def decoded_bytes(self) -> int:
        return sum(shard.decoded_bytes for shard in self.shards)

    def __reduce__(self) -> tuple[Any, ...]:
        version = self.manifest.seal, self.store.settings(), self.manifest.version
        return reopened, (*version, *vars(self.settings).values())

    def within(self, partitions: Sequence[Filter]) -> "Reader":
        filters = (*self.settings.filters, *partitions)
        return Reader(self.store, self.manifest, replace(self.settings, filters=filters))

    def afresh(self) -> "Reader":
        """One that keeps nothing and takes nothing from a cache. Raises if the version is gone."""
        manifest = whole_manifest(self.store, self.manifest.version, seal=self.manifest.seal)
        settings = ReadSettings(cache_bytes=0, filters=self.settings.filters)
        return Reader(self.store, manifest, settings)

    def fetch(self, ranges: Sequence[Range], names: Sequence[str], eager: bool) -> list[Struct]:
        """The ranges must rise. `eager` says that the rows between them will be wanted soon."""
        by_shard = by_part(ranges, self.starts)
        eager = eager and self.decoded_bytes <= self.settings.cache_bytes
        threads = self._threads(sum(stop - start for start, stop in ranges))

        def read(number: int) -> list[Struct]:
            shard = self.shard(number)
            if self.store.is_remote:
                return shard.download(by_shard[number], names, eager, threads // len(by_shard))
            return [shard.read(start, stop, names) for start, stop in by_shard[number]]

        pieces = list(chain.from_iterable(side_by_side(read, list(by_shard), threads)))
        self._open.trim()
        return pieces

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
        """Gives `found` a row's number and flags for the rows from it on, on several threads."""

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

        side_by_side(search, shards, self._threads(self.rows))

    def shard(self, number: int) -> ShardReader:
        options = self.schema, self.settings.verify, self._space, self._shared
        return self._open.get(
            number, lambda: ShardReader(self.store, self.shards[number], *options)
        )

    def _threads(self, rows: int) -> int:
        if self.store.is_remote:
            return mirror.DOWNLOADS
        return CORES if rows * self.decoded_bytes > 2 * STREAM_BYTES * self.rows else 1


def reopened(seal: str | None, settings: dict[str, Any], version: int, *options: Any) -> Reader:
    store = open_store(**settings)
    store.has_answered = True  # to the process that pickled this
    return Reader(store, whole_manifest(store, version, seal=seal), ReadSettings(*options))
