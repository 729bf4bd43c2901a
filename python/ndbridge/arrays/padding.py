"""Makes rows of unequal length equally long."""

from decimal import Decimal
from typing import Any

import numpy as np

from ..errors import InvalidError, require_version
from .cast import cast_values
from .dtypes import Array, name_of, numpy_view
from .layouts import check_dense_size
from .runs import offsets_of, positions, row_of_each
from .sparse import is_sparse


def pad(offsets: Array, values: Any, length: int, value: Any) -> Any:
    rows = row_of_each(offsets)
    steps = np.arange(len(rows)) - offsets[rows]
    if is_sparse(values):
        if value:
            raise InvalidError(f"sparse rows can only be padded with zero, found {value!r}")
        require_version("scipy", "1.15", "padding sparse rows, which gives an array of rank 3,")
        entries = values.tocoo()
        item, *inner = entries.coords
        shape = (len(offsets) - 1, length, *values.shape[1:])
        return type(entries)((entries.data, (rows[item], steps[item], *inner)), shape=shape)
    values = np.asarray(values)
    shape = (len(offsets) - 1, length, *values.shape[1:])
    check_dense_size(shape, values.itemsize)
    result = np.full(shape, _padding_value(values, value), values.dtype)
    result[rows, steps] = values
    return result


def truncated(offsets: Array, values: Any, length: int, on_the_left: bool) -> tuple[Array, Any]:
    lengths = np.minimum(np.diff(offsets), length)
    kept = positions(offsets[1:] - lengths if on_the_left else offsets[:-1], lengths)
    if not is_sparse(values):
        return offsets_of(lengths), np.asarray(values)[kept]
    rows = values.reshape(values.shape[0], -1).tocsr()[kept]
    return offsets_of(lengths), rows.tocoo().reshape(len(kept), *values.shape[1:])


def _padding_value(values: Array, value: Any) -> Any:
    if values.dtype.kind in "OUS":
        sample = values.flat[0] if values.size else ""
        blank = Decimal(0) if isinstance(sample, Decimal) else sample[:0]
        return blank if value is None else value
    if value is None:
        return np.zeros((), values.dtype)
    given, dtype = np.asarray(value), name_of(values.dtype)
    raw = given.view(np.int64) if given.dtype.kind in "mM" else given
    return numpy_view(cast_values(raw, name_of(given.dtype), dtype), dtype)
