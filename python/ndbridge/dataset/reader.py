"""Reads the stored rows of one version."""

import os
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, TypeVar

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.gather import gatherer
from ..arrays.inference import empty
from ..arrays.nodes import Struct
from ..arrays.runs import offsets_of
from ..arrays.types import ColumnType, with_fields
from ..format.locks import BOOKKEEPING
from ..format.space import Space
from ..progress import track
from ..stores.locate import open_store
from ..stores.store import Store
from . import schema, spark_fields
from .manifest import Manifest
from .settings import ReadSettings
from .shard_reader import STREAM_BYTES, ShardReader
from .shards import Shard
from .versions import read_manifest

T = TypeVar("T")
_DEFAULTS = ReadSettings()
_DOWNLOADS = 8
_MAX_OPEN_SHARDS = 4096  # Linux allows a process 65,530 mappings
_GAP_BYTES = 256 << 10  # reading this much that is not wanted costs less than another read


class Reader:
    """Shards are opened when their rows are first read."""

    def __init__(
        self, store: Store, manifest: Manifest, settings: ReadSettings = _DEFAULTS
    ) -> None:
        self.store = store
        self.manifest = manifest
        self.settings = settings
        self._space = Space(settings.cache_bytes)
        self.schema = manifest.schema
        self._open: OrderedDict[int, ShardReader] = OrderedDict()
        self._has_copies = False
        self._process = os.getpid()
        self._kept: dict[int, Array | None] = {}  # by shard, the rows that the filters leave
        self.row_filters = [f for f in settings.filters if f.column not in manifest.partition_by]
        if len(self.row_filters) < len(settings.filters):
            self.schema = schema.recounted(self.schema, self.shards)
        self._stored_schema = self.schema
        if self.row_filters:
            numbers = range(len(self.shards))
            self._kept = dict(zip(numbers, self._for_each(self._matching, numbers), strict=True))
            self.schema = schema.with_rows(
                self.schema, self._starts[-1], {f.column for f in self.row_filters}
            )
        self.rows = self.schema.rows

    @cached_property
    def shards(self) -> list[Shard]:
        """Those in the partitions that the filters leave. A write returns without reading them."""
        return self.manifest.shards([f for f in self.settings.filters if f not in self.row_filters])

    @cached_property
    def described_schema(self) -> ColumnType:
        """With Spark's fields, which may have to be read."""
        return spark_fields.attach(self.schema, spark_fields.of(self.manifest.described_schema))

    @property
    def rows_per_read(self) -> int:
        return 1 + STREAM_BYTES // self._row_bytes

    @property
    def rows_by_shard(self) -> list[int]:
        kept = map(self._kept.get, range(len(self.shards)))
        return [s.rows if k is None else len(k) for s, k in zip(self.shards, kept, strict=True)]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(self.rows_by_shard)]

    @cached_property
    def _row_bytes(self) -> int:
        return 1 + sum(shard.decoded_bytes for shard in self.shards) // max(self.rows, 1)

    def _matching(self, number: int) -> Array | None:
        kept = self.shard(number).matching(self.row_filters)
        self._trim_cache()
        return kept

    def _for_each(self, action: Callable[[int], T], numbers: Iterable[int]) -> list[T]:
        if not self.store.is_remote:
            return list(map(action, numbers))
        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            return list(pool.map(action, numbers))

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (
            self.store.settings(),
            self.manifest.version,
            *vars(self.settings).values(),
        )

    def read(self, start: int, stop: int, names: Sequence[str]) -> Struct:
        return concat(self.pieces([(start, stop)], names))

    def take(self, rows: Array, names: Sequence[str]) -> Struct:
        if not len(rows):
            return self.read(0, 0, names)
        ordered = np.sort(rows)
        breaks = np.flatnonzero(np.diff(ordered) > 1 + _GAP_BYTES // self._row_bytes)
        starts, stops = ordered[np.append(0, breaks + 1)], ordered[np.append(breaks, -1)] + 1
        run = starts.searchsorted(rows, "right") - 1
        pieces = self.pieces(zip(starts.tolist(), stops.tolist(), strict=True), names)
        return gatherer(pieces)(rows - starts[run] + offsets_of(stops - starts)[run])

    def stream(self, names: Sequence[str]) -> Iterator[Struct]:
        """All rows in tables of bounded size, with vectors as their shard has them."""
        columns = with_fields(self.schema, {name: self.schema.fields[name] for name in names})

        def tables() -> Iterator[Struct]:
            for number in range(len(self.shards)):
                yield from self.shard(number).stream(columns, self._kept.get(number))
                self._trim_cache()

        return track(tables(), lambda table: table.rows, self.rows)

    def check(self) -> None:
        """Reads every byte anew, and raises on any damage."""
        afresh = Reader(self.store, self.manifest, ReadSettings(cache_bytes=0))
        for _ in afresh.stream(list(self.schema.fields)):
            pass

    def pieces(self, ranges: Iterable[tuple[int, int]], names: Sequence[str]) -> list[Struct]:
        """Views of the ranges, which must rise, with one table for each range in each shard."""
        by_shard: dict[int, list[tuple[int, int]]] = {}
        for start, stop in ranges:
            while start < stop:
                number = bisect_right(self._starts, start) - 1
                first, end = self._starts[number], min(stop, self._starts[number + 1])
                by_shard.setdefault(number, []).append((start - first, end - first))
                start = end

        def read(number: int) -> list[Struct]:
            shard = self.shard(number)
            return [
                shard.read(start, stop, names, self._kept.get(number))
                for start, stop in by_shard[number]
            ]

        pieces = list(chain.from_iterable(self._for_each(read, by_shard)))
        self._trim_cache()
        return pieces or [Struct({name: empty(self.schema.fields[name]) for name in names}, 0)]

    def _trim_cache(self) -> None:
        if self._has_copies:
            with BOOKKEEPING:
                held = sum(shard.source.fetched for shard in self._open.values())
                while held > self.settings.cache_bytes and self._open:
                    held -= self._open.popitem(last=False)[1].source.fetched

    def shard(self, number: int) -> ShardReader:
        with BOOKKEEPING:
            if self._has_copies and self._process != os.getpid():
                self._process = os.getpid()
                self._open.clear()  # the parent of a fork goes on to fill and delete its cache
            shard = self._open.pop(number, None)
        if shard is None:
            shard = ShardReader(
                self.store,
                self.shards[number],
                self._stored_schema,
                self.settings.verify,
                self._space,
            )
        with BOOKKEEPING:
            if shard.source.is_copy and not self._has_copies:
                self._has_copies, self._process = True, os.getpid()
            self._open[number] = shard
            while len(self._open) > _MAX_OPEN_SHARDS:
                self._open.popitem(last=False)
        return shard


def _reopen(settings: dict[str, Any], version: int, *options: Any) -> Reader:
    store = open_store(**settings)
    store.has_answered = True  # to the process that pickled this
    return Reader(store, read_manifest(store, version), ReadSettings(*options))
