"""Reads the rows of one shard, and checks that it is what the manifest says."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.inference import conform_table, empty, merge, type_of
from ..arrays.nodes import Node, Nullable, Struct
from ..arrays.nulls import spread
from ..arrays.types import ColumnType
from ..errors import DamagedError, InvalidError, UnsupportedError, about
from ..format.decode import decode
from ..format.sources import Source
from ..format.space import Space
from ..format.tensors import TensorFile
from ..stores.store import Store
from .filters import Filter
from .shards import Shard

STREAM_BYTES = 16 << 20


class ShardReader:
    """Where a method takes `kept`, that is the rising numbers of the only rows that count."""

    def __init__(
        self,
        store: Store,
        shard: Shard,
        schema: ColumnType,
        verify: bool = True,
        space: Space | None = None,
    ) -> None:
        self._name, self._shard, self._schema = f"{store.location}/{shard.path}", shard, schema
        self._checked: set[str] = set()
        store.load(shard.path, lambda source: self._read_header(source, verify, space))

    def _read_header(self, source: Source, verify: bool, space: Space | None) -> None:
        self.source, shard, columns = source, self._shard, self._schema.fields
        with about(self._name):
            self.file = TensorFile(source, verify, space)
            self._stored = decode(self.file)
            if (source.size, self.file.crc32) != (shard.bytes, shard.crc32):
                raise DamagedError("this is not the file that the manifest lists: it was replaced")
            present = self._stored.fields.keys()
            # A column that came by a merge is null where it is absent, which the manifest counts.
            is_lost = any(columns[name].nulls < shard.rows for name in columns.keys() - present)
            if self._stored.rows != shard.rows or present - columns.keys() or is_lost:
                raise DamagedError("the shard's rows or columns are not those of the manifest")

    def read(
        self, start: int, stop: int, names: Iterable[str], kept: Array | None = None
    ) -> Struct:
        if kept is not None:
            first, end = int(kept[start]), int(kept[stop - 1]) + 1
            table = self.read(first, end, names)
            return table if end - first == stop - start else table.take(kept[start:stop] - first)
        with about(self._name):
            return Struct({name: self._column(name, start, stop) for name in names}, stop - start)

    def stream(self, schema: ColumnType, kept: Array | None = None) -> Iterator[Struct]:
        """The columns of `schema`, in tables of bounded size, with vectors as they are stored."""
        for start, stop in self._steps():
            if kept is not None:
                start, stop = kept.searchsorted([start, stop]).tolist()
            if start < stop:
                table = self.read(start, stop, schema.fields, kept)
                yield conform_table(table, schema, keep_layout=True)

    def matching(self, filters: Sequence[Filter]) -> Array | None:
        """The rows for which all the filters hold, or None if that is every row."""
        if not filters:
            return None
        flags = np.ones(self._shard.rows, bool)
        for start, stop in self._steps():
            columns = self.read(start, stop, {condition.column for condition in filters}).fields
            for condition in filters:
                flags[start:stop] &= condition.rows(columns[condition.column])
        return None if flags.all() else np.flatnonzero(flags)

    def _steps(self) -> Iterator[tuple[int, int]]:
        rows, absent = self._shard.rows, self._schema.fields.keys() - self._stored.fields.keys()
        blanks = rows * sum(self._column(name, 0, 1).size(0, 1) for name in absent)
        step = max(1, rows * STREAM_BYTES // max(self._shard.decoded_bytes + blanks, 1))
        return ((start, min(start + step, rows)) for start in range(0, rows, step))

    def _column(self, name: str, start: int, stop: int) -> Node:
        column = self._schema.fields[name]
        if name not in self._stored.fields:
            valid = np.zeros(stop - start, bool)
            return Nullable(spread(empty(column), valid), valid)
        node = self._stored.fields[name].read(start, stop)
        if name not in self._checked:
            try:
                fits = merge(column, type_of(node), keep_layout=True) == column
            except (InvalidError, UnsupportedError):
                fits = False
            if not fits:
                raise DamagedError(f"column {name!r} is not the {column} of the manifest")
            self._checked.add(name)
        return node
