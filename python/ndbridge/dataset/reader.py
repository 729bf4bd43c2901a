"""Reads the stored rows of one version."""

import os
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from itertools import accumulate, chain
from typing import Any

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.gather import gatherer
from ..arrays.inference import conform_table, empty, merge, type_of
from ..arrays.nodes import Node, Struct
from ..arrays.runs import offsets_of
from ..arrays.types import ColumnType, with_fields
from ..errors import DamagedError, InvalidError, UnsupportedError, about
from ..format.decode import decode
from ..format.locks import BOOKKEEPING
from ..format.sources import Source
from ..format.space import Space
from ..format.tensors import TensorFile
from ..progress import track
from ..stores.locate import open_store
from ..stores.store import Store
from .manifest import Manifest, Shard, read_manifest
from .settings import ReadSettings

_DEFAULTS = ReadSettings()
_DOWNLOADS = 8
_MAX_OPEN_SHARDS = 4096  # Linux allows a process 65,530 mappings
_GAP_BYTES = 256 << 10  # reading this much that is not wanted costs less than another read
_STREAM_BYTES = 16 << 20


class ShardReader:
    def __init__(
        self,
        store: Store,
        shard: Shard,
        schema: ColumnType,
        verify: bool,
        space: Space | None = None,
    ) -> None:
        self._name = f"{store.location}/{shard.path}"
        self._schema = schema
        self._space = space
        self._checked: set[str] = set()
        store.load(shard.path, lambda source: self._read_header(source, shard, verify))

    def _read_header(self, source: Source, shard: Shard, verify: bool) -> None:
        self.source = source
        with about(self._name):
            file = self.file = TensorFile(self.source, verify, self._space)
            self._stored = decode(file)
            if (self.source.size, file.crc32) != (shard.bytes, shard.crc32):
                raise DamagedError("this is not the file that the manifest lists: it was replaced")
            same_columns = self._stored.fields.keys() == self._schema.fields.keys()
            if self._stored.rows != shard.rows or not same_columns:
                raise DamagedError("the shard's rows or columns are not those of the manifest")

    def read(self, start: int, stop: int, names: Iterable[str]) -> Struct:
        with about(self._name):
            return Struct({name: self._column(name, start, stop) for name in names}, stop - start)

    def _column(self, name: str, start: int, stop: int) -> Node:
        node = self._stored.fields[name].read(start, stop)
        if name not in self._checked:
            column = self._schema.fields[name]
            try:
                fits = merge(column, type_of(node), keep_layout=True) == column
            except (InvalidError, UnsupportedError):
                fits = False
            if not fits:
                raise DamagedError(f"column {name!r} is not the {column} of the manifest")
            self._checked.add(name)
        return node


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
        self.rows = manifest.schema.rows
        self._starts = [0, *accumulate(shard.rows for shard in manifest.shards)]
        self._row_bytes = 1 + sum(s.decoded_bytes for s in manifest.shards) // max(self.rows, 1)
        self.rows_per_read = 1 + _STREAM_BYTES // self._row_bytes
        self._open: OrderedDict[int, ShardReader] = OrderedDict()
        self._has_copies = False
        self._process = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.store.settings(), self.manifest.version, *astuple(self.settings))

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
        schema = with_fields(self.schema, {name: self.schema.fields[name] for name in names})

        def tables() -> Iterator[Struct]:
            for number, shard in enumerate(self.manifest.shards):
                yield from stream_shard(self.shard(number), shard, schema)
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
            return [shard.read(start, stop, names) for start, stop in by_shard[number]]

        if self.store.is_remote:
            with ThreadPoolExecutor(_DOWNLOADS) as pool:
                pieces = list(chain.from_iterable(pool.map(read, by_shard)))
        else:
            pieces = list(chain.from_iterable(map(read, by_shard)))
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
                self.manifest.shards[number],
                self.schema,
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


def stream_shard(reader: ShardReader, shard: Shard, schema: ColumnType) -> Iterator[Struct]:
    step = max(1, shard.rows * _STREAM_BYTES // max(shard.decoded_bytes, 1))
    for start in range(0, shard.rows, step):
        table = reader.read(start, min(start + step, shard.rows), schema.fields)
        yield conform_table(table, schema, keep_layout=True)
