"""Finds text whose rows repeat, so that each distinct row can be stored once."""

from collections.abc import Sequence

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.nodes import Text
from ..arrays.runs import positions
from .compress import most_frequent_first
from .encodings import Dictionary, Unfit

MAX_ROWS = 1 << 16
MAX_ROW_BYTES = 1 << 10
_SLAB_BYTES = 1 << 20
_MULTIPLIERS = np.random.default_rng(0).integers(0, 2**64, MAX_ROW_BYTES, np.uint64)


def as_codes(parts: Sequence[Text]) -> tuple[Text, Array] | None:
    """Gives the distinct rows and each row's place among them, or None if too few repeat."""
    rows = sum(part.rows for part in parts)
    if rows < 64 or any(np.diff(part.offsets).max(initial=0) > MAX_ROW_BYTES for part in parts):
        return None
    slabs = [slab for part in parts for slab in _split_into_slabs(part)]
    hashes: list[Array] = []

    def hashed(slab: Text) -> Array:
        hashes.append(_hash_rows(slab))
        return hashes[-1]

    try:
        dictionary = Dictionary(most_frequent_first(map(hashed, slabs), min(MAX_ROWS, rows // 4)))
    except Unfit:
        return None
    codes = [dictionary.codes(slab).view(np.int32) for slab in hashes]
    entries = _one_row_for_each_code(slabs, codes, len(dictionary.entries))
    if not all(_texts_equal(entries.take(c), slab) for slab, c in zip(slabs, codes, strict=True)):
        return None  # two rows share a hash
    return entries, np.concatenate(codes)


def _split_into_slabs(text: Text) -> list[Text]:
    step = max(1, _SLAB_BYTES * text.rows // max(text.size(0, text.rows), 1))
    return [text.slice(start, min(start + step, text.rows)) for start in range(0, text.rows, step)]


def _hash_rows(text: Text) -> Array:
    lengths = np.diff(text.offsets)
    terms = _MULTIPLIERS.take(positions(np.zeros_like(lengths), lengths))
    terms *= text.data + np.uint16(1)
    sums = np.zeros(len(terms) + 1, np.uint64)
    np.cumsum(terms, out=sums[1:])
    return np.diff(sums.take(text.offsets))


def _one_row_for_each_code(slabs: list[Text], codes: list[Array], count: int) -> Text:
    is_missing, rows, their_codes = np.ones(count, bool), [], []
    for slab, numbers in zip(slabs, codes, strict=True):
        candidates = np.flatnonzero(is_missing.take(numbers))
        new, first = np.unique(numbers.take(candidates), return_index=True)
        is_missing[new] = False
        rows.append(slab.take(candidates.take(first)))
        their_codes.append(new)
    return concat(rows).take(np.concatenate(their_codes).argsort())


def _texts_equal(a: Text, b: Text) -> bool:
    return np.array_equal(a.offsets, b.offsets) and np.array_equal(a.data, b.data)
