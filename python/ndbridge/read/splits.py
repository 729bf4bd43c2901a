"""Deals rows into parts by a hash: see "Splits" in FORMAT.md."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from numbers import Real
from typing import Any

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.dtypes import FLOATS, Array, decimal_digits
from ..arrays.nodes import Dense, Node, Text, split_nulls
from ..arrays.options import check_columns, whole_number
from ..arrays.runs import positions
from ..arrays.types import ColumnType
from ..errors import InvalidError, SchemaError
from ..runtime.threads import CORES, side_by_side
from ..table.filters import holds_single_values
from .flag_maps import BLOCK, BLOCKS_AT_ONCE, Bitmap, Hashed, draws, packed
from .hashing import hash_of, hashes
from .row_maps import RowMap
from .rows import Rows

_ONES = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_NULL, _NAN = np.uint64(1 << 63), np.uint64(0x7FF8 << 48)


@dataclass(frozen=True)
class Split:
    fractions: tuple[float, ...]
    seed: int
    key: str | None

    @staticmethod
    def parse(fractions: Any, seed: Any, key: Any, schema: ColumnType) -> "Split":
        shares = list(fractions) if isinstance(fractions, Iterable) else []
        are_shares = all(isinstance(share, Real) and float(share) >= 0 for share in shares)
        if not are_shares or abs(math.fsum(shares) - 1) > 1e-9:
            raise InvalidError(
                "fractions must be numbers of zero or more that add up to 1, such as [0.8, 0.2], "
                f"found {fractions!r:.100}"
            )
        if key is not None:
            if not isinstance(key, str):
                raise InvalidError(f"key must be the name of one column, found {key!r:.100}")
            check_columns([key], schema.fields)
            column = schema.fields[key]
            is_single = holds_single_values(column) and not decimal_digits(column.dtype)
            if not is_single and column.kind != "bytes":
                raise SchemaError(
                    f"the key {key!r} must hold text, bytes, numbers or times, found {column}"
                )
        seed = whole_number("seed", seed, -(2**63), 2**64 - 1)
        return Split(tuple(map(float, shares)), seed, key)

    def parts_of(self, source: Rows) -> list[RowMap]:
        salt, rows = hash_of(1, self.seed), source.rows
        ends = [math.ceil(end * 2**53) for end in accumulate(self.fractions[:-1])]
        if self.key is None:
            counts = np.diff(_counts_below(salt, rows, [*ends, 2**53]), axis=0, prepend=0)
            bounds = zip(counts, [0, *ends], [*ends, 2**53], strict=True)
            return [Hashed(found, rows, salt, low, high) for found, low, high in bounds]
        keys = (_codes_of(table.fields[self.key]) for table in source.stream([self.key]))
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


def _codes_of(column: Node) -> Array:
    column, valid = split_nulls(column)
    if isinstance(column, Text):
        places = positions(np.zeros(column.rows, np.int64), np.diff(column.offsets))
        sums = np.zeros(len(places) + 1, np.uint64)
        np.cumsum(hashes(0, (256 * places + column.data).view(np.uint64)), out=sums[1:])
        codes = np.diff(sums[column.offsets])
    else:
        assert isinstance(column, Dense)
        if column.dtype in FLOATS:
            values = cast_values(column.values, column.dtype, "float64")
            codes = np.where(np.isnan(values), _NAN, values.view(np.uint64) * (values != 0))
        else:
            codes = column.values.astype(np.uint64)
    return codes if valid is None else np.where(valid, codes, _NULL)
