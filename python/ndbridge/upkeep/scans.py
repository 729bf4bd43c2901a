"""Plans that read the rows of any subset once, shard by shard, in no promised order."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.nodes import Struct
from ..arrays.types import ColumnType
from ..format.documents import Json
from ..read.adapting import tables_as
from ..read.flag_maps import Bitmap, packed
from ..read.row_maps import RowMap, Span, joined_numbers
from ..read.rows import Rows
from ..read.shard_reader import STREAM_BYTES
from ..runtime.threads import check_cancelled
from ..table.shards import Shard
from .plans import Plan, Work, grouped
from .sources import Source


class Piece(NamedTuple):
    """The rows of one shard that count."""

    source: int
    number: int
    shard: Shard
    kept: RowMap
    repeats: Array | None = None  # how often each of them counts

    @property
    def rows(self) -> int:
        return self.kept.rows if self.repeats is None else int(self.repeats.sum())

    def whole(self) -> "Piece":
        """The piece with every row of its shard, once."""
        return Piece(self.source, self.number, self.shard, Span(range(self.shard.rows)))

    def to_json(self) -> Json:
        planes = None
        if self.kept.rows < self.shard.rows:
            flags = np.zeros(self.shard.rows, bool)
            for numbers in self.kept.walk():
                flags[numbers] = True
            planes = packed([flags], len(flags))
        return self._asdict() | {"shard": self.shard.entry, "kept": planes}

    @staticmethod
    def from_json(piece: Json) -> "Piece":
        shard, planes = Shard.from_json(piece["shard"]), piece["kept"]
        kept = Span(range(shard.rows)) if planes is None else Bitmap(planes, shard.rows)
        return Piece(piece["source"], piece["number"], shard, kept, piece["repeats"])


def pieces_of(rows: Rows) -> list[Piece]:
    pieces = [
        Piece(source, number, reader.shards[number], kept)
        for source, reader in enumerate(rows.readers)
        for number, kept in rows.kept[source].items()
    ]
    ends = np.cumsum([piece.rows for piece in pieces])
    if not pieces or ends[-1] == rows.rows:
        return pieces
    counts = np.unique(joined_numbers(list(rows.chosen.walk())), return_counts=True)[1]
    return [p._replace(repeats=c) for p, c in zip(pieces, np.split(counts, ends[:-1]), strict=True)]


def plan(work: Work, sources: Sequence[Source], pieces: Sequence[Piece], settings: Json) -> Plan:
    def sizes(some: Sequence[Piece]) -> Json:
        return {
            "rows": sum(p.rows for p in some),
            "bytes": sum(p.shard.decoded_bytes for p in some),
        }

    tasks = (
        {"pieces": [piece.to_json() for piece in some], **sizes(some)}
        for some in grouped(pieces, lambda piece: piece.shard.decoded_bytes)
    )
    is_compressed = any(piece.shard.is_compressed for piece in pieces)
    return Plan(work, sources, settings, tasks, **sizes(pieces), needs_zstd=is_compressed)


def tables(
    sources: Sequence[Source], task: Json, columns: ColumnType | None = None
) -> Iterator[Struct]:
    """A task's rows, in tables of bounded size. Without `columns`, they have all of them."""
    for piece in map(Piece.from_json, task["pieces"]):
        source, start = sources[piece.source], 0
        read = partial(source.tables, piece.number, piece.shard, kept=piece.kept)
        for table in tables_as(columns or source.schema, source.schema, read):
            check_cancelled()
            if piece.repeats is None:
                yield table
                continue
            rows = np.arange(table.rows).repeat(piece.repeats[start : start + table.rows])
            start += table.rows
            step = max(table.rows, STREAM_BYTES * table.rows // (1 + table.size(0, table.rows)))
            for first in range(0, len(rows), step):
                yield table.take(rows[first : first + step])
