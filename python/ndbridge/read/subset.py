"""Chosen rows of one or more datasets. A subset copies no data, and pickles as how it was made."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.gather import gatherer
from ..arrays.inference import conform_table, merge, type_of
from ..arrays.nodes import Struct
from ..arrays.types import UNKNOWN, ColumnType, with_fields
from ..table import schema
from ..table.filters import Condition, Filter, never_null
from .reader import Reader
from .rows import Fetched, Kept, Range, Rows, by_part, covering
from .shard_reader import STREAM_BYTES
from .splits import Split

Recipe = tuple[Callable[..., Rows], tuple[Any, ...]]


class Subset(Rows):
    def __init__(
        self, readers: list[Reader], numbers: Array | None, types: ColumnType, recipe: Recipe
    ) -> None:
        self._readers, self._numbers, self._recipe = readers, numbers, recipe
        self._starts = [0, *accumulate(reader.rows for reader in readers)]
        self._counted: dict[str, ColumnType] = {}
        self.schema, self.rows = types, types.rows

    @property
    def readers(self) -> list[Reader]:
        return self._readers

    @property
    def numbers(self) -> Array | None:
        return self._numbers

    def __reduce__(self) -> Recipe:
        return self._recipe

    @cached_property
    def _stored_row_bytes(self) -> int:
        return 1 + sum(r.decoded_bytes for r in self._readers) // max(self._starts[-1], 1)

    def counted(self, names: Collection[str]) -> ColumnType:
        fields = self.schema.fields
        if self._numbers is not None and (unsure := [n for n in names if n not in self._counted]):
            found = reduce(merge, map(type_of, self.stream(unsure)), UNKNOWN).fields
            self._counted |= {n: schema.with_nulls_of(fields[n], found.get(n)) for n in unsure}
        return with_fields(self.schema, {**fields, **self._counted})

    def kept(self) -> list[Kept]:
        if self._numbers is None:
            return [reader.kept()[0] for reader in self._readers]
        rising = self._numbers if self.is_in_stored_order else np.unique(self._numbers)
        found = []
        for reader, first in zip(self._readers, self._starts, strict=False):
            kept: Kept = {}
            starts = first + np.array(reader.starts)
            for number, (begin, end) in enumerate(pairwise(rising.searchsorted(starts).tolist())):
                if begin < end:
                    is_whole = end - begin == reader.shards[number].rows
                    kept[number] = None if is_whole else rising[begin:end] - starts[number]
            found.append(kept)
        return found

    def fetch(self, ranges: Sequence[Range], names: Sequence[str], eager: bool = False) -> Fetched:
        if self._numbers is None:
            return Fetched(self._pieces(ranges, names, eager))
        rows = np.concatenate([self._numbers[start:stop] for start, stop in ranges or [(0, 0)]])
        stored, places = covering(rows, self._stored_row_bytes)
        return Fetched(self._pieces(stored, names, eager), places)

    def take(self, rows: Array, names: Sequence[str]) -> Struct:
        stored, places = covering(_stored(self, rows), self._stored_row_bytes)
        return gatherer(self._pieces(stored, names))(places)

    def _pieces(
        self, stored: Sequence[Range], names: Sequence[str], eager: bool = False
    ) -> list[Struct]:
        by_reader = by_part(stored, self._starts) or {0: []}
        return [
            piece
            for number, ranges in by_reader.items()
            for piece in self._readers[number].fetch(ranges, names, eager).pieces
        ]

    def _tables(self, columns: ColumnType) -> Iterator[Struct]:
        if self.is_in_stored_order:
            yield from super()._tables(columns)
            return
        step = 1 + STREAM_BYTES // self._stored_row_bytes
        for start in range(0, self.rows, step):
            table = self.read(start, min(start + step, self.rows), list(columns.fields))
            yield conform_table(table, columns, keep_layout=True)


def chosen(source: Rows, rows: Array | range) -> Rows:
    """The numbers must be in range."""
    numbers = np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
    return _of(source, numbers, (chosen, (source, rows)))


def flagged(source: Rows, bitmap: Array) -> Rows:
    """`bitmap` is from `np.packbits`."""
    return _of(source, np.flatnonzero(np.unpackbits(bitmap)), (flagged, (source, bitmap)))


def filtered(source: Rows, filters: Sequence[Condition]) -> Rows:
    if isinstance(source, Reader):
        names = source.manifest.partition_by
        if whole := [f for f in filters if isinstance(f, Filter) and f.column in names]:
            source = source.within(whole)
        filters = [condition for condition in filters if condition not in whole]
    if not filters:
        return source
    flags = []
    for reader, kept in zip(source.readers, source.kept(), strict=True):
        flags.append(np.zeros(reader.rows, bool))
        for number, found in zip(kept, reader.matching(filters, list(kept)), strict=True):
            flags[-1][reader.starts[number] : reader.starts[number + 1]] = found
    stored = np.concatenate(flags)
    rows = np.flatnonzero(stored if source.numbers is None else stored[source.numbers])
    return _of(source, rows, (filtered, (source, filters)), never_null(filters))


def split(source: Rows, how: Split) -> list[Rows]:
    parts = how.parts_of(source)
    return [
        _of(source, np.flatnonzero(parts == part), (_part, (source, how, part)))
        for part in range(len(how.fractions))
    ]


def _part(source: Rows, how: Split, part: int) -> Rows:
    return _of(source, np.flatnonzero(how.parts_of(source) == part), (_part, (source, how, part)))


def joined(sources: Sequence[Rows]) -> Rows:
    """Raises unless each could be appended to the first."""
    numbers = None
    if any(source.numbers is not None for source in sources):
        firsts = accumulate((sum(r.rows for r in s.readers) for s in sources), initial=0)
        pairs = zip(sources, firsts, strict=False)
        numbers = np.concatenate([_stored(s, np.arange(s.rows)) + first for s, first in pairs])
    types = reduce(lambda a, b: merge(a, b, keep_layout=True), (s.schema for s in sources))
    readers = [reader for source in sources for reader in source.readers]
    whole = Subset(readers, numbers, types, (joined, (sources,)))
    _ = whole.described_schema  # which refuses labels and features that mean something else
    return whole


def _of(source: Rows, rows: Array, recipe: Recipe, present: Any = ()) -> Subset:
    types = schema.with_rows(source.schema, len(rows), present)
    return Subset(source.readers, _stored(source, rows), types, recipe)


def _stored(source: Rows, rows: Array) -> Array:
    return rows if source.numbers is None else source.numbers[rows]
