"""Deals rows into parts by a hash: see "Splits" in FORMAT.md."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..arrays.cast import cast
from ..arrays.dtypes import FLOATS, INTEGERS, Array, decimal_digits, is_time
from ..arrays.fields import node_at, type_at
from ..arrays.options import shares_of, whole_number
from ..errors import InvalidError, SchemaError
from ..runtime.threads import CORES, side_by_side
from .flag_maps import BLOCK, BLOCKS_AT_ONCE, Bitmap, Hashed, draws, packed
from .hashing import hash_of
from .keys import codes_of, key_path
from .numbering import is_steady
from .row_maps import RowMap
from .rows import Lineage, Rows

_ONES = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_ALL_DRAWS = 2**53
_BUCKETS = 1 << 16
_NEGLIGIBLE = 1e-6  # the chance that keys which no split has chosen are taken for a part


@dataclass(frozen=True)
class Split:
    fractions: tuple[float, ...]
    seed: int
    key: str | None
    key_dtype: str | None  # what the key is cast to first

    @staticmethod
    def parse(
        fractions: Any, seed: Any, key: Any, source: Rows, dtypes: Mapping[str, str]
    ) -> "Split":
        """Checks the arguments, and that no later version would deal the rows otherwise."""
        shares = shares_of("fractions", fractions)
        seed = whole_number("seed", seed, -(2**63), 2**64 - 1)
        if key is None:
            _check_numbers_are_steady(source)
            return Split(shares, seed, None, None)
        path = key_path(key, source.schema)
        shown = dtypes.get(path[0], "")
        return Split(shares, seed, key, _key_dtype(key, type_at(source.schema, path).dtype, shown))

    def parts_of(self, source: Rows) -> list[tuple[RowMap, Lineage]]:
        salt, rows, lineage = hash_of(1, self.seed), source.rows, source.lineage
        name = self.key or "", self.seed % 2**64
        earlier = {drawn for drawn in lineage.draws if self.key is not None and drawn[:2] == name}
        low, high = next((drawn[2:] for drawn in earlier), (0, _ALL_DRAWS))
        sums = accumulate(self.fractions[:-1])
        ends = [min(low + math.ceil(end * (high - low)), high) for end in sums]
        bounds = list(pairwise([low, *ends, high]))
        if self.key is None:
            counts = np.diff(_counts_below(salt, rows, [*ends, high]), axis=0, prepend=0)
            pairs = zip(counts, bounds, strict=True)
            return [(Hashed(found, rows, salt, *own), lineage) for found, own in pairs]
        parts = (np.searchsorted(ends, found, "right") for found in self._draws(source, low, high))
        planes, others = packed(parts, rows, len(ends).bit_length()), lineage.draws - earlier
        return [
            (Bitmap(planes, rows, part), Lineage(lineage.is_picked, others | {(*name, *own)}))
            for part, own in enumerate(bounds)
        ]

    def _draws(self, source: Rows, low: int, high: int) -> Iterator[Array]:
        """Yields what each row's key draws. Raises if the draws leave a gap that is no chance."""
        assert self.key is not None
        seen, size = np.zeros(_BUCKETS, bool), -(-max(high - low, 1) // _BUCKETS)
        path = key_path(self.key, source.schema)
        for table in source.stream(path[:1]):
            keys = node_at(table, path)
            keys = cast(keys, self.key_dtype) if self.key_dtype else keys
            yield (found := draws(hash_of(1, self.seed), codes_of(keys)))
            seen[((found - low) // size).clip(0, _BUCKETS - 1)] = True
        taken = np.flatnonzero(seen)
        gap = (np.diff(taken, prepend=-1, append=_BUCKETS).max() - 1) / _BUCKETS
        if (len(taken) + 1) * (1 - gap) ** len(taken) < _NEGLIGIBLE:
            raise InvalidError(
                f"these rows were already split by the values of {self.key!r} with the seed "
                f"{self.seed}, so the new parts would be lopsided or empty; give another seed"
            )


def _check_numbers_are_steady(source: Rows) -> None:
    if source.lineage.is_picked:
        cause = "in a filter, a list of rows or a concat, those may move or repeat"
    elif not is_steady(source.reader):
        cause = "those of this table move from version to version"
    else:
        return
    raise InvalidError(
        f"a split with no key goes by row numbers, and {cause}, which puts test rows into "
        "training; give key=, such as the name of an id column"
    )


def _key_dtype(key: str, stored: str, shown: str) -> str | None:
    """The type that a key is hashed in, where the stored one would make its part depend on it."""
    has_fractions = stored in FLOATS or (decimal_digits(stored) or (0, 0))[1]
    if not has_fractions and (not is_time(stored) or stored.endswith(("[D]", "[us]"))):
        return None
    if shown in INTEGERS or shown.endswith("[us]"):
        return shown
    wanted = stored.partition("[")[0] + "[us]" if is_time(stored) else "int64"
    raise SchemaError(
        f"the key {key!r} is {stored}, and the same values in another type "
        f"would go to other parts; open the dataset with dtypes={{{key!r}: {wanted!r}}}, or "
        "choose another key"
    )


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
