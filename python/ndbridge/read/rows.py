"""What can be read: the shards of one version, or chosen rows of several."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.gather import gatherer
from ..arrays.inference import merge
from ..arrays.nodes import Struct
from ..arrays.runs import offsets_of
from ..arrays.types import ColumnType, with_fields
from ..progress import track
from ..table import spark_fields
from .shard_reader import STREAM_BYTES

if TYPE_CHECKING:
    from .reader import Reader

Range = tuple[int, int]
Kept = dict[int, Array | None]  # by the number of a shard: some of its rows, rising, or all

_GAP_BYTES = 256 << 10  # reading this much that is not wanted costs less than another read


class Fetched(NamedTuple):
    """`places` count through all the pieces. None means that each of their rows was asked for."""

    pieces: list[Struct]
    places: Array | None = None


class Rows(ABC):
    rows: int
    schema: ColumnType

    @property
    @abstractmethod
    def readers(self) -> "list[Reader]":
        """Where the rows are stored."""

    @property
    @abstractmethod
    def numbers(self) -> Array | None:
        """Each row's number among those of all the readers, or None if these are they."""

    @abstractmethod
    def kept(self) -> list[Kept]:
        """For each reader, the shards that hold any of the rows."""

    @abstractmethod
    def fetch(self, ranges: Sequence[Range], names: Sequence[str], eager: bool = False) -> Fetched:
        """The ranges must rise. `eager` says that the rows between them will be wanted soon."""

    @abstractmethod
    def take(self, rows: Array, names: Sequence[str]) -> Struct: ...

    def counted(self, names: Collection[str]) -> ColumnType:
        """The schema, in which these columns have nulls only if the rows do. It may read them."""
        return self.schema

    @cached_property
    def described_schema(self) -> ColumnType:
        """With Spark's fields, which may have to be read."""
        first, *others = (reader.manifest.described_schema for reader in self.readers)
        for other in others:
            first = merge(spark_fields.appended(first, spark_fields.of(other)), other)
        return spark_fields.attach(self.schema, spark_fields.of(first))

    @property
    def has_one_origin(self) -> bool:
        origins = {(r.store.location, r.manifest.version, r.manifest.seal) for r in self.readers}
        return len(origins) == 1

    @cached_property
    def is_in_stored_order(self) -> bool:
        return self.numbers is None or bool((self.numbers[1:] > self.numbers[:-1]).all())

    @cached_property
    def decoded_bytes(self) -> int:
        """Of the shards that hold any of the rows."""
        pairs = zip(self.readers, self.kept(), strict=True)
        return sum(reader.shards[number].decoded_bytes for reader, kept in pairs for number in kept)

    @property
    def row_bytes(self) -> int:
        return 1 + self.decoded_bytes // max(self.rows, 1)

    @property
    def rows_per_read(self) -> int:
        return 1 + STREAM_BYTES // self.row_bytes

    def read(self, start: int, stop: int, names: Sequence[str]) -> Struct:
        pieces, places = self.fetch([(start, stop)], names)
        return concat(pieces) if places is None else gatherer(pieces)(places)

    def stream(self, names: Sequence[str]) -> Iterator[Struct]:
        """All rows in tables of bounded size, with vectors as their shard has them."""
        columns = with_fields(self.schema, {name: self.schema.fields[name] for name in names})
        return track(self._tables(columns), lambda table: table.rows, self.rows)

    def _tables(self, columns: ColumnType) -> Iterator[Struct]:
        for reader, kept in zip(self.readers, self.kept(), strict=True):
            yield from reader.tables(columns, kept)

    def check(self) -> None:
        """Reads the manifests, their log files and the rows' shards anew. Raises on any damage."""
        for reader, kept in zip(self.readers, self.kept(), strict=True):
            fresh = reader.afresh()
            fresh.manifest.check_log()
            tables = fresh.tables(reader.schema, dict.fromkeys(kept))
            total = sum(reader.shards[number].rows for number in kept)
            for _ in track(tables, lambda table: table.rows, total):
                pass


def covering(rows: Array, row_bytes: int) -> tuple[list[Range], Array]:
    """Rising ranges that hold the rows, and the place of each row in those ranges."""
    if not len(rows):
        return [], rows
    ordered = rows if (rows[1:] >= rows[:-1]).all() else np.sort(rows)
    breaks = np.flatnonzero(np.diff(ordered) > 1 + _GAP_BYTES // row_bytes)
    starts, stops = ordered[np.append(0, breaks + 1)], ordered[np.append(breaks, -1)] + 1
    shifts = offsets_of(stops - starts)[:-1] - starts
    places = rows + shifts[starts.searchsorted(rows, "right") - 1 if len(breaks) else 0]
    return list(zip(starts.tolist(), stops.tolist(), strict=True)), places


def by_part(ranges: Sequence[Range], starts: Sequence[int]) -> dict[int, list[Range]]:
    """Cuts ranges where parts meet, and counts each from the start of its part."""
    found: dict[int, list[Range]] = {}
    for start, stop in ranges:
        while start < stop:
            number = bisect_right(starts, start) - 1
            first, end = starts[number], min(stop, starts[number + 1])
            found.setdefault(number, []).append((start - first, end - first))
            start = end
    return found
