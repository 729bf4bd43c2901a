"""Deals rows into parts by a hash: see "Splits" in FORMAT.md."""

import math
import warnings
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.options import shares_of, whole_number
from ..arrays.types import ColumnType
from ..runtime.threads import CORES, side_by_side
from .flag_maps import BLOCK, BLOCKS_AT_ONCE, Bitmap, Hashed, draws, packed
from .hashing import hash_of
from .keys import check_key, codes_of
from .row_maps import RowMap
from .rows import Draws, Rows

_ONES = np.array([byte.bit_count() for byte in range(256)], np.uint8)


@dataclass(frozen=True)
class Split:
    fractions: tuple[float, ...]
    seed: int
    key: str | None

    @staticmethod
    def parse(fractions: Any, seed: Any, key: Any, schema: ColumnType) -> "Split":
        shares = shares_of("fractions", fractions)
        if key is not None:
            check_key(key, schema)
        return Split(shares, whole_number("seed", seed, -(2**63), 2**64 - 1), key)

    @property
    def draws(self) -> Draws:
        return frozenset([] if self.key is None else [(self.key, self.seed % 2**64)])

    def warn_of_traps(self, source: Rows) -> None:
        manifests = (reader.manifest for reader in source.readers)
        if self.key is None and any(m.partition_by or m.version > 1 for m in manifests):
            warnings.warn(
                "a split with no key goes by row numbers, and this dataset is partitioned or has "
                "several versions: once its rows move, test rows land in training. Give key=, "
                "such as the name of an id column",
                stacklevel=3,
            )
        if self.draws & source.draws:
            warnings.warn(
                f"these rows were already split by the key {self.key!r} with the seed {self.seed}, "
                "so the new parts will be lopsided or empty; give another seed",
                stacklevel=3,
            )

    def parts_of(self, source: Rows) -> list[RowMap]:
        salt, rows = hash_of(1, self.seed), source.rows
        ends = [math.ceil(end * 2**53) for end in accumulate(self.fractions[:-1])]
        if self.key is None:
            counts = np.diff(_counts_below(salt, rows, [*ends, 2**53]), axis=0, prepend=0)
            bounds = zip(counts, [0, *ends], [*ends, 2**53], strict=True)
            return [Hashed(found, rows, salt, low, high) for found, low, high in bounds]
        keys = (codes_of(table.fields[self.key]) for table in source.stream([self.key]))
        parts = (np.searchsorted(ends, draws(salt, codes), "right") for codes in keys)
        planes = packed(parts, rows, len(ends).bit_length())
        return [Bitmap(planes, rows, part) for part in range(len(self.fractions))]


def _counts_below(salt: int, rows: int, ends: list[int]) -> Array:
    """For each end and each block, how many of the rows' numbers draw less."""
    counts, step = np.zeros((len(ends), -(-rows // BLOCK)), np.int16), BLOCKS_AT_ONCE * BLOCK

    def count(start: int) -> None:
        stop = min(start + step, rows)
        found = draws(salt, np.arange(start, stop + -stop % BLOCK, dtype=np.uint64))
        found[stop - start :] = 2**62
        for totals, end in zip(counts, ends, strict=True):
            below = np.packbits(found < end).reshape(-1, BLOCK // 8)
            totals[start // BLOCK :][: len(below)] = _ONES.take(below).sum(axis=1)

    side_by_side(count, range(0, rows, step), CORES if rows > 64 * step else 1)
    return counts
