"""Whole frames of pandas, polars and Arrow, and Arrow's streams, as named columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays.concat import concat
from ..arrays.from_python import check_names, is_pandas, to_table
from ..arrays.nodes import Struct
from ..errors import InvalidError, require, require_version
from .from_frames import is_of


def is_frame(value: Any) -> bool:
    return is_pandas(value, "DataFrame") or is_of(value, "polars", "DataFrame") or _is_stream(value)


def _is_stream(value: Any) -> bool:
    """A single column has the protocol too, and so does a dataset, whose vectors it would undo."""
    if is_of(value, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        return True
    is_ours = type(value).__module__.startswith("ndbridge.")
    is_column = type(value).__name__ in ("Series", "ChunkedArray")
    return hasattr(type(value), "__arrow_c_stream__") and not is_ours and not is_column


def index_names(value: Any) -> list[str]:
    """The named levels of a pandas index that are no columns as well."""
    if not is_pandas(value, "DataFrame"):
        return []
    return [name for name in value.index.names if isinstance(name, str) and name not in value]


def columns_of(frame: Any) -> dict[str, Any]:
    if is_pandas(frame, "DataFrame"):
        check_names([*index_names(frame), *frame.columns])
        for name in filter(frame.__contains__, filter(None, frame.index.names)):
            if not _are_equal(frame[name], frame.index.get_level_values(name)):
                raise InvalidError(f"{name!r} names both the index and a column; rename one")
        levels = {name: frame.index.get_level_values(name) for name in index_names(frame)}
        return levels | dict(frame.items())
    if is_of(frame, "polars", "DataFrame"):
        return {series.name: series for series in frame.get_columns()}
    return dict(concat(list(tables_of_frame(frame))).fields)


def _are_equal(column: Any, level: Any) -> bool:
    """By value, since the column may have been cast after it became the index."""
    missing = column.isna().to_numpy()
    same_nulls = np.array_equal(missing, level.isna())
    return same_nulls and np.array_equal(column.array[~missing], level.array[~missing])


def tables_of_frame(frame: Any) -> Iterator[Struct]:
    """A stream is read a batch at a time. There is at least one table."""
    if is_pandas(frame, "DataFrame") or is_of(frame, "polars", "DataFrame"):
        yield to_table(columns_of(frame))
        return
    pa = require("pyarrow", "formats")
    from .from_spark import tables_from_batches

    if isinstance(frame, pa.RecordBatch):
        frame = pa.Table.from_batches([frame])
    if isinstance(frame, pa.Table):
        frame = frame.to_reader()
    elif not isinstance(frame, pa.RecordBatchReader):
        require_version("pyarrow", "15.0", "reading another library's Arrow stream")
        frame = pa.RecordBatchReader.from_stream(frame)
    yield from tables_from_batches(frame, frame.schema)
