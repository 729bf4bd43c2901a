"""Reads the shards of one version."""

import os
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import Any

from ..arrays.dtypes import Array
from ..arrays.gather import gatherer
from ..arrays.inference import empty
from ..arrays.nodes import Struct
from ..arrays.types import ColumnType
from ..runtime.locks import BOOKKEEPING
from ..runtime.space import Space
from ..runtime.threads import CORES, side_by_side
from ..stores import mirror
from ..stores.locate import open_store
from ..stores.shared_cache import SharedCache
from ..stores.store import Store
from ..table import schema
from ..table.filters import Condition, Filter, left_for_rows
from ..table.manifest import Manifest
from ..table.settings import ReadSettings
from ..table.shards import Shard
from ..table.versions import whole_manifest
from .rows import Fetched, Kept, Range, Rows, by_part, covering
from .shard_reader import STREAM_BYTES, ShardReader

_DEFAULTS = ReadSettings()
_MAX_OPEN_SHARDS = 4096  # Linux allows a process 65,530 mappings
_OWN_CACHE_BYTES = 64 << 20  # beside a shared cache


class Reader(Rows):
    """Shards are opened when their rows are first read."""

    def __init__(
        self, store: Store, manifest: Manifest, settings: ReadSettings = _DEFAULTS
    ) -> None:
        self.store = store
        self.manifest = manifest
        self.settings = settings
        self._space = Space(settings.cache_bytes)
        self._room, self._shared = settings.cache_bytes, None
        if settings.cache_dir:
            self._shared = SharedCache(settings.cache_dir, settings.cache_bytes)
            self._room = min(self._room, _OWN_CACHE_BYTES)
        self._open: OrderedDict[int, ShardReader] = OrderedDict()
        self._opening: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)
        self._has_copies = False
        self._process = os.getpid()
        self.schema = manifest.schema
        if settings.filters:
            self.schema = schema.recounted(self.schema, self.shards)
        self.rows = self.schema.rows

    @property
    def readers(self) -> list["Reader"]:
        return [self]

    @property
    def numbers(self) -> None:
        return None

    @cached_property
    def shards(self) -> list[Shard]:
        """Those in the partitions that the filters leave. A write returns without reading them."""
        return self.manifest.shards(self.settings.filters)

    @cached_property
    def starts(self) -> list[int]:
        """The first row of each shard, and the number of rows."""
        return [0, *accumulate(shard.rows for shard in self.shards)]

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen_same, (
            self.manifest.seal,
            self.store.settings(),
            self.manifest.version,
            *vars(self.settings).values(),
        )

    def within(self, partitions: Sequence[Filter]) -> "Reader":
        filters = (*self.settings.filters, *partitions)
        return Reader(self.store, self.manifest, replace(self.settings, filters=filters))

    def afresh(self) -> "Reader":
        """One that keeps nothing and takes nothing from a cache. Raises if the version is gone."""
        manifest = whole_manifest(self.store, self.manifest.version, seal=self.manifest.seal)
        settings = ReadSettings(cache_bytes=0, filters=self.settings.filters)
        return Reader(self.store, manifest, settings)

    def kept(self) -> list[Kept]:
        return [dict.fromkeys(range(len(self.shards)))]

    def fetch(self, ranges: Sequence[Range], names: Sequence[str], eager: bool = False) -> Fetched:
        by_shard = by_part(ranges, self.starts)
        eager = eager and self.decoded_bytes <= self.settings.cache_bytes
        threads = self._threads(sum(stop - start for start, stop in ranges))

        def read(number: int) -> list[Struct]:
            shard = self.shard(number)
            if self.store.is_remote:
                return shard.download(by_shard[number], names, eager, threads // len(by_shard))
            return [shard.read(start, stop, names) for start, stop in by_shard[number]]

        pieces = list(chain.from_iterable(side_by_side(read, list(by_shard), threads)))
        self._trim_cache()
        return Fetched(pieces or [Struct({n: empty(self.schema.fields[n]) for n in names}, 0)])

    def take(self, rows: Array, names: Sequence[str]) -> Struct:
        ranges, places = covering(rows, self.row_bytes)
        return gatherer(self.fetch(ranges, names).pieces)(places)

    def tables(self, columns: ColumnType, kept: Kept) -> Iterator[Struct]:
        for number, rows in kept.items():
            yield from self.shard(number).stream(columns, rows)
            self._trim_cache()

    def matching(self, filters: Sequence[Condition], shards: Sequence[int]) -> list[Array | bool]:
        """For each of the shards, a flag for each row, or one for them all."""

        def flags(number: int) -> Array | bool:
            key = zip(self.manifest.partition_by, self.shards[number].partition, strict=True)
            if not (on_rows := left_for_rows(filters, dict(key))):
                return on_rows is not None
            found = self.shard(number).matching(on_rows)
            self._trim_cache()
            return found

        return side_by_side(flags, shards, self._threads(self.rows))

    def _threads(self, rows: int) -> int:
        if self.store.is_remote:
            return mirror.DOWNLOADS
        return CORES if rows * self.row_bytes > 2 * STREAM_BYTES else 1

    def _trim_cache(self) -> None:
        if self._has_copies:
            with BOOKKEEPING:
                held = sum(shard.source.fetched for shard in self._open.values())
                while held > self._room and self._open:
                    held -= self._open.popitem(last=False)[1].source.fetched

    def shard(self, number: int) -> ShardReader:
        with BOOKKEEPING:
            if self._process != os.getpid():
                self._process = os.getpid()
                self._opening.clear()
                if self._has_copies:
                    self._open.clear()  # the parent of a fork goes on to fill its cache
            opening = self._opening[number]
        with opening:
            shard = self._open.get(number) or ShardReader(
                self.store,
                self.shards[number],
                self.schema,
                self.settings.verify,
                self._space,
                self._shared,
            )
            with BOOKKEEPING:
                self._has_copies |= shard.source.is_copy
                self._open.pop(number, None)
                while len(self._open) >= _MAX_OPEN_SHARDS or (
                    self._has_copies and self._open and mirror.are_too_many()
                ):
                    self._open.popitem(last=False)
                self._open[number] = shard
        return shard


def _reopen_same(seal: str | None, settings: dict[str, Any], version: int, *options: Any) -> Reader:
    store = open_store(**settings)
    store.has_answered = True  # to the process that pickled this
    return Reader(store, whole_manifest(store, version, seal=seal), ReadSettings(*options))


_reopen = partial(_reopen_same, None)  # what the pickles of 0.1.0 and 0.2.0 call
