"""What a `Dataset` reads from: all the rows of one version, or chosen rows of several."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.early import Early
from ..arrays.gather import gatherer, unpacked_node
from ..arrays.inference import conform_table, empty_table, merge, type_of
from ..arrays.nodes import Dense, List, Node, Struct, split_nulls
from ..arrays.runs import offsets_of
from ..arrays.types import UNKNOWN, ColumnType, only, with_fields
from ..progress import track
from ..table import provenance, schema, spark_fields
from .adapting import adapted, tables_as, unlike_columns
from .reader import Kept, Reader
from .row_maps import Range, RowMap, Span, as_array, by_part, joined_numbers, through, within
from .shard_reader import STREAM_BYTES
from .source_rows import fingerprint, in_versions

Gather = Callable[[Array], Struct]
Adapt = Callable[[Struct], Struct]
_THIN = 4


class Lineage(NamedTuple):
    """What a split must know of how rows were chosen."""

    is_picked: bool = False  # by a filter, a list or a concat, so that their numbers may move
    # For each key and seed that they were split by: from what and until what their keys drew.
    draws: frozenset[tuple[str, int, int, int]] = frozenset()

    @property
    def picked(self) -> "Lineage":
        return self._replace(is_picked=True)


_WHOLE = Lineage()


class Request(NamedTuple):
    """What to load of some rows."""

    names: Sequence[str]
    eager: bool = False  # whether the rows between will be wanted soon
    measured: str | None = None  # a column of lists whose lengths are wanted
    early: Early | None = None  # if the rows are for batches

    @property
    def fetched(self) -> Sequence[str]:
        return (
            self.names
            if self.measured in (None, *self.names)
            else [*self.names, str(self.measured)]
        )


class Held(NamedTuple):
    """Rows in hand, among which are those that were asked for."""

    gather: Gather  # copies rows by their places
    places: Array | None  # of those that were asked for; None stands for 0, 1 and so on
    lengths: Array | None = None  # of the lists in the `measured` column, by place

    def places_of(self, rows: Array) -> Array:
        return rows if self.places is None else self.places.take(rows)

    def all_places(self, count: int) -> Array:
        return np.arange(count) if self.places is None else self.places


class Rows:
    """The rows that `chosen` picks from all the readers, laid end to end. It copies no data."""

    stacks: Mapping[str, Any] = MappingProxyType({})  # the `Stack` of each column that is one

    def __init__(
        self,
        readers: list[Reader],
        chosen: RowMap | None = None,
        types: ColumnType | None = None,
        lineage: Lineage = _WHOLE,
    ) -> None:
        self.readers, self.lineage = readers, lineage
        self.starts = offsets_of(np.array([reader.rows for reader in readers], np.int64))
        self.is_whole = chosen is None and len(readers) == 1
        self.chosen = chosen or Span(range(self.starts[-1]))
        self.schema, self.rows = types or readers[0].schema, self.chosen.rows
        self._counted: dict[str, ColumnType] = {}
        self.last_pass: tuple[Request, Held | None] | None = None  # with its rows, if kept

    def narrowed(self, rows: RowMap, lineage: Lineage, never_null: Collection[str] = ()) -> "Rows":
        """The subset that a row map chooses from these rows."""
        types = schema.with_rows(self.schema, rows.rows, never_null)
        return Rows(self.readers, through(rows, self.chosen), types, lineage)

    def only(self, names: Sequence[str]) -> "Rows":
        """The same rows, with only these columns."""
        chosen = None if self.is_whole else self.chosen
        return Rows(self.readers, chosen, only(self.schema, names), self.lineage)

    @property
    def unstacked(self) -> "Rows":
        """The same rows, with the members of any stack as columns of their own."""
        return self

    @property
    def members(self) -> "Rows":
        """The stored rows that these are made of, which differ only for groups."""
        return self

    def source_rows(self, rows: Array) -> Node:
        """The column that `source_rows` asks for."""
        return Dense(self.source_numbers(rows), "int64")

    def source_numbers(self, rows: Array) -> Array:
        """The numbers that these rows have in the whole version."""
        return self._in_versions.take(rows)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self._in_versions)

    @cached_property
    def _in_versions(self) -> RowMap:
        return in_versions(self.readers, self.chosen)

    @property
    def reader(self) -> Reader:
        """The first reader, which is the only one for the rows of one version."""
        return self.readers[0]

    @property
    def has_one_origin(self) -> bool:
        origins = {(r.store.location, r.manifest.version, r.manifest.seal) for r in self.readers}
        return len(origins) == 1

    @property
    def stamps(self) -> list[str]:
        """The stamp of each version among these rows that was opened as the latest."""
        return [provenance.stamp_of(r.manifest) for r in self.readers if not r.settings.is_pinned]

    @cached_property
    def described_schema(self) -> ColumnType:
        """The schema with Spark's fields, which may have to be read."""
        first, *others = (spark_fields.of(r.manifest.described_schema) for r in self.readers)
        alike = {name: field for name, field in first.items() if name not in self._unlike[0]}
        table = spark_fields.attach(self.schema, alike)
        return reduce(spark_fields.appended, [first, *others] if others else [], table)

    @cached_property
    def _unlike(self) -> list[set[str]]:
        """For each reader, the columns that it lacks or has in another type."""
        return [unlike_columns(reader.schema, self.schema) for reader in self.readers]

    @property
    def is_uniform(self) -> bool:
        return not any(self._unlike)

    def _adapting(self, number: int, names: Sequence[str]) -> tuple[Sequence[str], Adapt]:
        """Which of these columns a reader has, and what makes them all out of its rows."""
        if self._unlike[number].isdisjoint(names):
            return names, lambda table: table
        own = [name for name in names if name in self.readers[number].schema.fields]
        return own, partial(adapted, wanted=only(self.schema, names))

    def counted(self, names: Collection[str]) -> ColumnType:
        """The schema, in which these columns have nulls only if the rows do. It may read them."""
        fields = self.schema.fields
        if not self.is_whole and (unsure := [n for n in names if n not in self._counted]):
            found = reduce(merge, map(type_of, self.stream(unsure)), UNKNOWN).fields
            self._counted |= {n: schema.with_nulls_of(fields[n], found.get(n)) for n in unsure}
        return with_fields(self.schema, {**fields, **self._counted})

    @cached_property
    def kept(self) -> list[Kept]:
        """For each reader, the shards that hold any of the rows."""
        rising = self.chosen.distinct()
        firsts = zip(self.readers, self.starts.tolist(), strict=False)
        return [within(rising, first + reader.starts) for reader, first in firsts]

    @cached_property
    def decoded_bytes(self) -> int:
        """The decoded size of the shards that hold any of the rows."""
        if self.is_whole:
            return self.reader.decoded_bytes
        pairs = zip(self.readers, self.kept, strict=True)
        return sum(reader.shards[number].decoded_bytes for reader, kept in pairs for number in kept)

    @property
    def rows_of_shards(self) -> int:
        """All the rows of the shards that `decoded_bytes` counts."""
        if self.is_whole:
            return self.rows
        pairs = zip(self.readers, self.kept, strict=True)
        return sum(reader.shards[number].rows for reader, kept in pairs for number in kept)

    @property
    def row_bytes(self) -> int:
        return 1 + self.decoded_bytes // max(self.rows, 1)

    @property
    def rows_per_read(self) -> int:
        return 1 + STREAM_BYTES // self.row_bytes

    def load(self, ranges: Sequence[Range], request: Request) -> Held:
        """Loads rising ranges of rows."""
        found = [self.chosen.between(start, stop) for start, stop in ranges if start < stop]
        if (runs := self._as_rising_ranges(found)) is None:
            return self._load_stored(joined_numbers(found), request)
        return self._hold(self._fetch(runs, request.fetched, request.eager), None, request)

    def load_rows(self, rows: Array, request: Request) -> Held:
        """Loads the rows with these numbers, in any order."""
        return self._load_stored(self.chosen.take(rows), request)

    def read(self, start: int, stop: int, names: Sequence[str]) -> Struct:
        """Reads a range of rows. Consecutive rows of one plain shard are a view of it."""
        rows = self.chosen.between(start, stop) if start < stop else range(0)
        if (runs := self._as_rising_ranges([rows] if len(rows) else [])) is None:
            held = self._load_stored(as_array(rows), Request(names))
            return held.gather(held.all_places(len(rows)))
        return concat(self.pieces(runs, names))

    def pieces(self, stored: Sequence[Range], names: Sequence[str]) -> list[Struct]:
        """Rising ranges of the readers' rows, as at least one table."""
        found = self._fetch(stored, names, False) or [empty_table(only(self.schema, names))]
        return [table.map_children(unpacked_node) for table in found]

    def take(self, rows: Array, names: Sequence[str]) -> Struct:
        held = self.load_rows(rows, Request(names))
        return held.gather(held.all_places(len(rows)))

    def check_stacks(self, names: Iterable[str]) -> None:
        """Raises if a stack among these columns has a null."""
        stacks, types = self.members.stacks, self.members.schema.fields
        if unsure := [name for name in names if name in stacks and types[name].nulls]:
            self.counted(unsure)

    def stream(self, names: Sequence[str]) -> Iterator[Struct]:
        """All rows in tables of bounded size, with vectors as their shard has them."""
        return track(self._tables(only(self.schema, names)), lambda table: table.rows, self.rows)

    @cached_property
    def stored_row_bytes(self) -> int:
        return 1 + sum(r.decoded_bytes for r in self.readers) // max(int(self.starts[-1]), 1)

    def _as_rising_ranges(self, found: Sequence[Array | range]) -> list[Range] | None:
        runs = [(r[0], r[-1] + 1) for r in found if isinstance(r, range) and r.step == 1]
        return runs if self.chosen.rises and len(runs) == len(found) else None

    def _fetch(self, stored: Sequence[Range], names: Sequence[str], eager: bool) -> list[Struct]:
        pieces: list[Struct] = []
        for number, ranges in by_part(stored, self.starts).items():
            own, adapt = self._adapting(number, names)
            pieces += map(adapt, self.readers[number].fetch(ranges, own, eager))
        return pieces

    def _load_stored(self, rows: Array, request: Request) -> Held:
        order = None if (rows[1:] >= rows[:-1]).all() else rows.argsort()
        rising = rows if order is None else rows.take(order)
        pieces: list[Struct] = []
        places, done, held = np.empty(len(rows), np.int64), 0, 0
        bounds = rising.searchsorted(self.starts)
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            ours = rising[bounds[number] : bounds[number + 1]] - self.starts[number]
            own, adapt = self._adapting(number, request.fetched)
            for tables, found in self.readers[number].fetch_rows(ours, own, request.eager):
                some = slice(done, done := done + len(found))
                places[some if order is None else order[some]] = found + held
                pieces += map(adapt, tables)
                held += sum(table.rows for table in tables)
        is_thin = _THIN * len(rows) < held  # so that preparing all that is held would not pay
        return self._hold(pieces, places, request._replace(early=None) if is_thin else request)

    def _hold(self, pieces: list[Struct], places: Array | None, request: Request) -> Held:
        pieces, lengths = pieces or [empty_table(only(self.schema, request.fetched))], None
        if (measured := request.measured) is not None:
            lengths = np.concatenate([_list_lengths(piece.fields[measured]) for piece in pieces])
            pieces = [piece.only(request.names) for piece in pieces]
        return Held(gatherer(pieces, self.reader.space.allocate, request.early), places, lengths)

    def _tables(self, columns: ColumnType) -> Iterator[Struct]:
        if self.chosen.rises:
            for reader, kept in zip(self.readers, self.kept, strict=True):
                yield from tables_as(columns, reader.schema, partial(reader.tables, kept=kept))
            return
        step = 1 + STREAM_BYTES // self.stored_row_bytes
        for start in range(0, self.rows, step):
            table = self.read(start, min(start + step, self.rows), list(columns.fields))
            yield conform_table(table, columns, keep_layout=True)


def _list_lengths(column: Node) -> Array:
    lists, valid = split_nulls(column)
    assert isinstance(lists, List)
    return np.diff(lists.offsets) * (1 if valid is None else valid)
