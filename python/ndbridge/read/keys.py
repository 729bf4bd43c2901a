"""The column by which rows are split or grouped, and a number for each of its values."""

from typing import Any

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.dtypes import FLOATS, WIDE_DECIMAL, Array
from ..arrays.fields import Path, path_of, type_at
from ..arrays.nodes import CodedText, Dense, Node, Text, split_nulls
from ..arrays.runs import positions
from ..arrays.types import ColumnType
from ..errors import InvalidError, SchemaError
from ..table.filters import holds_single_values
from .hashing import hashes

_NAN = np.uint64(0x7FF8 << 48)


def key_path(key: Any, schema: ColumnType) -> Path:
    """Finds a key's column or field. Raises unless it holds single values."""
    if not isinstance(key, str):
        raise InvalidError(f"key must be the name of one column, found {key!r:.100}")
    if not holds_single_values(column := type_at(schema, path := path_of(key, schema))):
        raise SchemaError(
            f"the key {key!r} must hold text, bytes, numbers or times, found {column}"
        )
    return path


def codes_of(column: Node, null: int = 1 << 63) -> Array:
    """A 64-bit code for each row's value, which for text is a hash: see "Splits" in FORMAT.md."""
    column, valid = split_nulls(column)
    if isinstance(column, CodedText) and column.entries.rows < column.rows:
        codes = codes_of(column.entries).take(column.codes)
    elif isinstance(column, Text):
        places = positions(np.zeros(column.rows, np.int64), np.diff(column.offsets))
        sums = np.zeros(len(places) + 1, np.uint64)
        np.cumsum(hashes(0, (256 * places + column.data).view(np.uint64)), out=sums[1:])
        codes = np.diff(sums[column.offsets])
    else:
        assert isinstance(column, Dense)
        if column.dtype in FLOATS:
            values = cast_values(column.values, column.dtype, "float64")
            codes = np.where(np.isnan(values), _NAN, values.view(np.uint64) * (values != 0))
        elif column.values.dtype == WIDE_DECIMAL:
            low, high = column.values["low"], column.values["high"]
            is_huge = high != low.view(np.int64) >> 63
            codes = low + hashes(0, high.view(np.uint64)) * is_huge
        else:
            codes = column.values.astype(np.uint64)
    return codes if valid is None else np.where(valid, codes, np.uint64(null))
