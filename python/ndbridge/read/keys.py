"""The column by which rows are split or grouped, and a number for each of its values."""

from typing import Any

import numpy as np

from ..arrays.cast import cast_values
from ..arrays.dtypes import FLOATS, Array, decimal_digits
from ..arrays.nodes import CodedText, Dense, Node, Text, split_nulls
from ..arrays.options import check_columns
from ..arrays.runs import positions
from ..arrays.types import ColumnType
from ..errors import InvalidError, SchemaError
from ..table.filters import holds_single_values
from .hashing import hashes

_NAN = np.uint64(0x7FF8 << 48)


def check_key(key: Any, schema: ColumnType) -> None:
    if not isinstance(key, str):
        raise InvalidError(f"key must be the name of one column, found {key!r:.100}")
    check_columns([key], schema.fields)
    column = schema.fields[key]
    is_single = holds_single_values(column) and not decimal_digits(column.dtype)
    if not is_single and column.kind != "bytes":
        raise SchemaError(
            f"the key {key!r} must hold text, bytes, numbers or times, found {column}"
        )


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
        else:
            codes = column.values.astype(np.uint64)
    return codes if valid is None else np.where(valid, codes, np.uint64(null))
