"""Reads chosen rows of one shard, and keeps little else."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.gather import thinned
from ..arrays.nodes import Struct
from ..arrays.runs import offsets_of
from .row_maps import Range
from .shard_reader import STREAM_BYTES, ShardReader

_GAP_BYTES = 256 << 10  # reading this much that is not wanted costs less than another read
# If fewer than one in so many of the rows that were read are wanted, those are copied out.
_THIN_IF_DECODED, _THIN_IF_MAPPED = 2, 16


def load_shard_rows(
    shard: ShardReader,
    rows: Array,
    read: Callable[[Sequence[Range], bool], list[Struct]],
    is_many: bool,
) -> tuple[list[Struct], Array]:
    """Tables that hold these rising rows, and each row's place in them.

    `is_many` says that all which the caller reads would be too much to keep.
    """
    row_bytes = 1 + shard.entry.decoded_bytes // shard.entry.rows
    ranges, places = _covering(rows, row_bytes)
    sparseness = _THIN_IF_DECODED if shard.entry.is_compressed else _THIN_IF_MAPPED
    if not is_many or len(rows) * sparseness > places[-1]:
        return read(ranges, is_many), places
    pieces, turns = [], places // (1 + STREAM_BYTES // row_bytes)
    for start, stop in pairwise(np.flatnonzero(np.diff(turns, prepend=-1, append=-1)).tolist()):
        ranges, places = _covering(rows[start:stop], row_bytes)
        pieces.append(thinned(read(ranges, False), places, shard.space.allocate))
        shard.release()
    return pieces, np.arange(len(rows))


def _covering(rows: Array, row_bytes: int) -> tuple[list[Range], Array]:
    """Rising ranges that hold the rows, and the place of each row in those ranges."""
    breaks = np.flatnonzero(np.diff(rows) > 1 + _GAP_BYTES // row_bytes) + 1
    bounds = np.concatenate([[0], breaks, [len(rows)]])
    starts, stops = rows[bounds[:-1]], rows[bounds[1:] - 1] + 1
    shifts = offsets_of(stops - starts)[:-1] - starts
    places = rows + (shifts.repeat(np.diff(bounds)) if len(breaks) else shifts[0])
    return list(zip(starts.tolist(), stops.tolist(), strict=True)), places
