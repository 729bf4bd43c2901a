"""The values of an `in` filter, from whatever holds them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..arrays.foreign import is_of
from ..errors import InvalidError


def listed(value: Any) -> Any:
    """Makes a list of an iterator, an Arrow array or a frame's one column; leaves all else."""
    if (names := _column_names(value)) is not None:
        if len(names) != 1:
            raise InvalidError(f"a frame in a filter must have one column, found {names!r:.200}")
        value = _collected(value) if hasattr(type(value), "sparkSession") else value[names[0]]
    if is_of(value, "pyarrow", "Array", "ChunkedArray"):
        return value.to_pylist()
    if is_of(value, "pyarrow", "Scalar"):
        return value.as_py()
    if is_of(value, "polars", "Series"):
        return value.to_list()
    return list(value) if isinstance(value, Iterator) else value


def _column_names(value: Any) -> list[Any] | None:
    """None unless this is a frame, or a dict of columns."""
    if isinstance(value, Mapping):
        are_columns = (isinstance(v, Iterable) and not isinstance(v, str) for v in value.values())
        return list(value) if value and all(are_columns) else None
    if hasattr(type(value), "column_names"):
        return list(value.column_names)
    return list(value.columns) if hasattr(type(value), "columns") else None


def _collected(df: Any) -> list[Any]:
    """The values of a Spark DataFrame. PySpark gives instants as naive times of this machine."""
    values = [row[0] for row in df.collect()]
    are_instants = df.dtypes[0][1] == "timestamp"
    return [value and value.astimezone() for value in values] if are_instants else values
