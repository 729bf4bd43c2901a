"""Reads the rows of one shard, and checks that it is what the manifest says."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np

from ..arrays.concat import copy
from ..arrays.dtypes import Array
from ..arrays.gather import unpacked_node
from ..arrays.inference import conform_table, merge, type_of
from ..arrays.nodes import Node, Struct, split_nulls
from ..arrays.records import is_scalar
from ..arrays.types import ColumnType, DenseOf
from ..arrays.untyped_columns import all_null, typed_column
from ..errors import DamagedError, InvalidError, UnsupportedError, about
from ..format import sizes
from ..format.decode import Stored, decode, read_fields
from ..format.sources import Source
from ..format.spans import Spans
from ..format.tensors import TensorFile
from ..runtime.space import Space
from ..runtime.threads import side_by_side
from ..stores.shared_cache import SharedCache
from ..stores.store import Store
from ..table.filters import Condition, columns_of, matching_rows
from ..table.shards import File, Shard
from .row_maps import Range, RowMap, Span, as_array

STREAM_BYTES = 16 << 20
_HARDLY_COMPRESSED = 0.8
_COLUMNS_AT_ONCE = 4
_PAGE_BYTES = 2 << 20  # the most that one fault maps
_SHORT_BYTES = 64 << 10  # of one column, which take less time to copy than to view
_MOST_STREAMED_ROWS = 1 << 21  # since work on a narrow row may take many times its bytes


class _OpenFile:
    """One of a shard's files."""

    def __init__(
        self, store: Store, file: File, verify: bool, space: Space | None, cache: SharedCache | None
    ) -> None:
        self.name, self.entry = f"{store.location}/{file.path}", file
        cached = cache.file(f"{self.name} {file.bytes} {file.crc32}") if cache else None
        size = file.bytes if cached else None  # else the store is asked, in case the file grew
        store.load(file.path, lambda src: self._read_header(src, verify, space), size, cached)

    def _read_header(self, source: Source, verify: bool, space: Space | None) -> None:
        with about(self.name):
            self.source, self.tensors = source, TensorFile(source, verify, space)
            self.stored = decode(self.tensors)
            if (source.size, self.tensors.crc32) != (self.entry.bytes, self.entry.crc32):
                raise DamagedError("this is not the file that the manifest lists: it was replaced")


class ShardReader:
    def __init__(
        self,
        store: Store,
        shard: Shard,
        schema: ColumnType,
        verify: bool = True,
        space: Space | None = None,
        cache: SharedCache | None = None,
    ) -> None:
        self.entry, self._schema = shard, schema
        self._checked: set[str] = set()
        self._files = [_OpenFile(store, file, verify, space, cache) for file in shard.parts]
        own, columns = self._files[0], schema.fields
        self._file_of = dict.fromkeys(own.stored.fields, own)
        self._file_of |= {name: file for file in self._files for name in file.entry.names}
        self.space = own.tensors.space
        # A column that came by a merge is null where it is absent, which the manifest counts.
        is_lost = any(columns[name].nulls < shard.rows for name in self.absent)
        for file in self._files:
            present = file.stored.fields.keys()
            is_other = present - columns.keys() or set(file.entry.names) - present
            if file.stored.rows != shard.rows or is_other or is_lost:
                raise DamagedError(
                    f"{file.name}: the shard's rows or columns are not those of the manifest"
                )

    def read(self, start: int, stop: int, names: Iterable[str]) -> Struct:
        return self.read_packed(Spans.one(start, stop), list(names)).map_children(unpacked_node)

    def read_ranges(
        self, ranges: Sequence[Range], names: Sequence[str], eager: bool, is_scattered: bool
    ) -> list[Struct]:
        """Reads rising ranges into one packed table, or if they are worth viewing, into one each.

        `is_scattered` says that the caller reads a little of many shards. The system would map far
        more around those rows, so they are copied.
        """
        spans, entry = Spans.of(ranges, eager), self.entry
        range_bytes = spans.rows * entry.bytes // (entry.rows * len(ranges))
        if self.is_copy or entry.bytes < _HARDLY_COMPRESSED * entry.decoded_bytes:
            table = self.read_packed(spans, names)
            if len(ranges) > 1 and not self.is_copy:  # a window, which is decoded by now
                self.release()
            return [table]
        if is_scattered and 4 * spans.rows < entry.rows and range_bytes < _PAGE_BYTES:
            table = self.read_packed(spans, names)
            table = table if len(ranges) > 1 or entry.is_compressed else copy(table)
            self.release()
            return [table]
        if range_bytes < _SHORT_BYTES * len(names):
            return [self.read_packed(spans, names)]
        return [self.read_packed(Spans.one(*ends), names) for ends in ranges]

    def read_packed(self, spans: Spans, names: Sequence[str]) -> Struct:
        """Reads rows whose elements may still be packed, and so serve only to be gathered from."""
        turns: dict[tuple[_OpenFile, str | None], dict[str, Stored]] = {}
        for name in names:
            if file := self._file_of.get(name):
                stored = file.stored.fields[name]
                is_apart = self.is_copy and not stored.flat  # to download side by side
                turns.setdefault((file, name if is_apart else None), {})[name] = stored

        def read(turn: tuple[_OpenFile, str | None]) -> dict[str, Node]:
            with about(turn[0].name):
                found = read_fields(turn[0].tensors, turns[turn], spans)
                return {n: c if n in self._checked else self._typed(n, c) for n, c in found.items()}

        parts = side_by_side(read, list(turns), _COLUMNS_AT_ONCE if self.is_copy else 1)
        found, types = (
            {name: node for part in parts for name, node in part.items()},
            self._schema.fields,
        )
        return Struct(
            {n: found.get(n) or all_null(types[n], spans.rows) for n in names}, spans.rows
        )

    @cached_property
    def column_bytes(self) -> dict[str, Any]:
        """The stored and the raw size of each column."""
        found = {}
        for file in self._files:
            with about(file.name):
                found[file] = sizes.by_path(file.tensors)
        return {n: found[f][(n,)] for n, f in self._file_of.items() if (n,) in found[f]}

    def stream(self, schema: ColumnType, kept: RowMap | None = None) -> Iterator[Struct]:
        """Yields these columns of the rising `kept` rows in bounded tables, vectors as stored."""
        kept = kept or Span(range(self.entry.rows))
        for first, stop in pairwise(kept.before(np.array(self._stream_bounds())).tolist()):
            if first < stop:
                rows = kept.between(first, stop)
                table = self.read(int(rows[0]), int(rows[-1]) + 1, schema.fields)
                table = table if table.rows == len(rows) else table.take(as_array(rows) - rows[0])
                yield conform_table(table, schema, keep_layout=True)
                self.release()

    def matching(self, conditions: Sequence[Condition]) -> Iterator[tuple[int, Array]]:
        """Yields the first row's number and a flag for each matching row, a stretch at a time."""
        for start, stop in pairwise(self._stream_bounds()):
            yield start, matching_rows(conditions, self.read(start, stop, columns_of(conditions)))
            self.release()

    def stored_beside(self, names: Collection[str]) -> set[str]:
        """Those of the columns that stay in some file if a new column file takes them over."""
        own, *others = self._files
        staying = [own, *(file for file in others if set(file.entry.names).difference(names))]
        return {name for name in names if any(name in file.stored.fields for file in staying)}

    @property
    def stored_names(self) -> list[Collection[str]]:
        """For each of its files, the columns that it holds, stale ones included."""
        return [file.stored.fields.keys() for file in self._files]

    def check_stale(self) -> None:
        """Reads the columns that other files have taken the place of, which nothing else does."""
        for file in self._files:
            stale = [
                c for name, c in file.stored.fields.items() if self._file_of.get(name) is not file
            ]
            for column, (start, stop) in product(stale, pairwise(self._stream_bounds())):
                with about(file.name):
                    unpacked_node(column.read(Spans.one(start, stop)))
                self.release()

    def release(self) -> None:
        for file in self._files:
            file.source.release()

    @property
    def is_copy(self) -> bool:
        return self._files[0].source.is_copy

    @property
    def fetched(self) -> int:
        """The bytes that it holds of a remote file."""
        return sum(file.source.fetched for file in self._files)

    @property
    def absent(self) -> set[str]:
        """The columns that came by a merge, and that it does not store."""
        return self._schema.fields.keys() - self._file_of.keys()

    @property
    def absent_row_bytes(self) -> int:
        """The bytes that the nulls of the absent columns would take in a row."""
        return sum(all_null(self._schema.fields[name], 1).size(0, 1) for name in self.absent)

    def _stream_bounds(self) -> list[int]:
        rows = self.entry.rows
        blanks = rows * self.absent_row_bytes
        step = max(1, rows * STREAM_BYTES // max(self.entry.decoded_bytes + blanks, 1))
        return [*range(0, rows, min(step, _MOST_STREAMED_ROWS)), rows]

    def _typed(self, name: str, node: Node) -> Node:
        """Gives stored rows the type that the manifest has for their column."""
        if _has_type(node, column := self._schema.fields[name]):
            self._checked.add(name)
            return node
        node = typed_column(unpacked_node(node), column, if_empty=True)
        if not _has_type(node, column):
            raise DamagedError(f"column {name!r} is not the {column} of the manifest")
        return node


def _has_type(node: Node, column: ColumnType) -> bool:
    if is_scalar(node):  # of which a table may have thousands
        return column.logical == DenseOf(getattr(split_nulls(node)[0], "dtype", ""), ())
    try:
        return merge(column, type_of(node), keep_layout=True) == column
    except (InvalidError, UnsupportedError):
        return False
