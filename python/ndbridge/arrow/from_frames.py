"""A caller's values as nodes, with the columns of pandas, polars and Arrow among them.

Their own way to numpy turns nulls into NaN.
"""

import importlib.util
from functools import partial
from typing import Any

import numpy as np

from ..arrays import from_python
from ..arrays.cast import cast_exactly
from ..arrays.clocks import INSTANT, WALL
from ..arrays.dtypes import FLOATS, INTEGERS, Array, name_of
from ..arrays.foreign import is_of
from ..arrays.layouts import arrange
from ..arrays.nodes import Dense, Gappy, List, Node, Nullable, split_nulls, with_nulls
from ..arrays.nulls import spread
from ..errors import UnsupportedError, require


def from_frame_library(value: Any) -> Node | None:
    """Converts a pandas, polars or Arrow value. None for others, or if `np.asarray` is exact."""
    if is_of(value, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(value)
    if is_of(value, "polars", "Series"):
        return _from_polars(value)
    if is_of(value, "pandas", "Series", "Index"):
        if value.dtype == object:
            return _from_pandas_objects(value)
        if not isinstance(value.dtype, np.dtype):
            return _from_pandas(value.array)
        if value.dtype.kind == "f" and value.dtype.isnative and value.hasnans:
            return Gappy(value.to_numpy(), name_of(value.dtype))
        return _times_with_clock(value.to_numpy(), WALL) if value.dtype.kind == "M" else None
    if is_of(value, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(value)
    if is_of(value, "pyarrow", "Table", "RecordBatch"):
        from .extensions import check_schema

        check_schema(value.schema)
        return _frame_as_matrix(value, value.columns)
    if is_of(value, "polars", "DataFrame"):
        return _frame_as_matrix(value, value.get_columns())
    return None


to_node = partial(from_python.to_node, from_frame_library)
to_column = partial(from_python.to_column, from_frame_library)
to_table = partial(from_python.to_table, from_frame_library)


def _from_arrow(array: Any) -> Node:
    from .extensions import check_type
    from .from_arrow import from_arrow

    check_type(array.type)
    return from_arrow(array)


def _from_polars(series: Any) -> Node | None:
    polars = require("polars")
    plain = not series.null_count() and not series.dtype.is_nested()
    if series.dtype == polars.Object or (plain and not importlib.util.find_spec("pyarrow")):
        return None
    pa = require("pyarrow", "formats")
    from .extensions import check_field

    try:
        array = series.to_arrow()
        check_field(series.clear().to_frame().to_arrow().field(0))  # only a field names its type
    except pa.ArrowInvalid:  # such as Int128
        raise UnsupportedError(f"the type {series.dtype} cannot be stored") from None
    node = _from_arrow(array)
    if series.dtype == polars.Array and _holds_only_elements(split_nulls(node)[0]):
        return arrange(node, "dense", series.dtype.shape)
    return node


def _holds_only_elements(node: Node) -> bool:
    return _holds_only_elements(node.item) if isinstance(node, List) else isinstance(node, Dense)


def _from_pandas_objects(column: Any) -> Node | None:
    """Converts an object column in which NaN or NaT mark nulls. None if it is not of that kind."""
    objects, valid = column.to_numpy(), ~np.asarray(column.isna())
    if valid.all() or not valid.any():
        return None
    present = to_column(objects[valid])
    are_floats = isinstance(present, Dense) and present.dtype in FLOATS and present.values.ndim == 1
    return None if are_floats else with_nulls(spread(present, valid), valid)


def _from_pandas(array: Any) -> Node:
    pandas = require("pandas")
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _from_arrow(array.__arrow_array__())
    if type(array).__name__ in ("NumpyExtensionArray", "PandasArray"):  # here NaN is a number
        return to_node(array.to_numpy())
    valid: Array = ~np.asarray(array.isna())
    present = array[valid]
    if isinstance(array, pandas.Categorical):
        node = to_column(array.categories).take(present.codes)
    elif isinstance(array.dtype, pandas.StringDtype):
        node = to_column(present.to_numpy() if len(present) else np.zeros(0, str))
    elif isinstance(array.dtype, pandas.DatetimeTZDtype):
        node = _times_with_clock(present.tz_convert(None).to_numpy(), INSTANT)
    elif isinstance(array, pandas.arrays.DatetimeArray):
        node = _times_with_clock(present.to_numpy(), WALL)
    else:
        node = to_column(present.to_numpy(getattr(array.dtype, "numpy_dtype", None)))
    return node if valid.all() else with_nulls(spread(node, valid), valid)


def _times_with_clock(values: Array, clock: str) -> Dense:
    return Dense(values.view(np.int64), values.dtype.name, clock)


def _frame_as_matrix(frame: Any, columns: list[Any]) -> Node:
    """Converts a whole frame to one array, with its columns side by side in one type."""
    nodes = list(map(to_column, columns))
    if any(isinstance(node, Nullable) for node in nodes):
        raise UnsupportedError("a frame with nulls cannot be one array; give a dict of its columns")
    matrix = to_node(np.asarray(frame))
    if isinstance(matrix, Dense) and matrix.dtype in FLOATS:
        for node in nodes:
            if isinstance(node, Dense) and node.dtype in INTEGERS:
                cast_exactly(node.values, node.dtype, matrix.dtype)
    return matrix
