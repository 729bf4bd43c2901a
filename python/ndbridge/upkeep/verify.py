"""Reads all that some rows rest on anew, and raises on any damage."""

from collections import deque
from collections.abc import Sequence

from ..format.documents import Json
from ..read.rows import Rows
from . import scans
from .plans import Runner, results
from .sources import Source


def verify(rows: Rows, runner: Runner) -> None:
    readers = [reader.afresh() for reader in rows.readers]
    for reader in readers:
        reader.manifest.check_log()
    pieces = [piece.whole() for piece in scans.pieces_of(rows)]
    plan = scans.plan(read_through, list(map(Source.of, readers)), pieces, {})
    deque(results(plan, runner), maxlen=0)


def read_through(sources: Sequence[Source], settings: Json, task: Json) -> Json:
    deque(scans.tables(sources, task), maxlen=0)
    for piece in map(scans.Piece.from_json, task["pieces"]):
        if len(piece.shard.parts) > 1:
            sources[piece.source].open(piece.shard).check_stale()
    return {}
