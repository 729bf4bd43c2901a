"""Where chosen rows lie in the whole versions that they came from."""

from collections.abc import Sequence

import numpy as np

from ..arrays.dtypes import Array
from .hashing import hashes
from .reader import Reader
from .row_maps import RowMap, Span, Stretches, through


def distinct_versions(readers: Sequence[Reader]) -> list[Reader]:
    """The first reader of each version. A copy of a dataset counts as that dataset."""
    firsts: dict[tuple[int, str], Reader] = {}
    for reader in readers:
        firsts.setdefault(_version_id(reader), reader)
    return list(firsts.values())


def in_versions(readers: Sequence[Reader], chosen: RowMap) -> RowMap:
    """Maps rows chosen from the readers to those of their distinct versions, laid end to end."""
    if len(readers) == 1 and not readers[0].settings.filters:
        return chosen
    firsts, runs, total = {}, [], 0
    for reader in distinct_versions(readers):
        for shard in reader.manifest.shards():
            firsts[_version_id(reader), shard.path], total = total, total + shard.rows
    for reader in readers:
        runs += [(firsts[_version_id(reader), s.path], s.rows) for s in reader.shards if s.rows]
    return through(chosen, Stretches(*np.array(runs, np.int64).reshape(-1, 2).T))


def fingerprint(numbers: RowMap) -> str:
    """A hash of which rows are chosen, in which order: see "Checkpoints" in FORMAT.md."""
    if isinstance(numbers, Span) and numbers.numbers.step == 1:
        numbers = Span(numbers.numbers[:1])  # only the start of a run counts
    total, done, last = 0, 0, -2
    for some in numbers.walk():
        breaks = np.flatnonzero(np.diff(some, prepend=last) != 1)
        keys = hashes(0, _unsigned(breaks + done))
        total += int(hashes(keys, _unsigned(some[breaks])).sum())
        done, last = done + len(some), int(some[-1])
    return f"{total % 2**64:016x}"


def _version_id(reader: Reader) -> tuple[int, str]:
    return reader.manifest.version, reader.manifest.seal


def _unsigned(numbers: Array) -> Array:
    return numbers.astype(np.uint64)
