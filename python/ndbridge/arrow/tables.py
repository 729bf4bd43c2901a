"""Whole frames of pandas, polars, Arrow and Hugging Face, and Arrow's streams, as named columns."""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

import numpy as np

from ..arrays.concat import concat
from ..arrays.foreign import is_of
from ..arrays.from_python import check_names, is_pandas, is_plain
from ..arrays.nodes import Struct
from ..errors import InvalidError, require, require_version
from . import pandas_index
from .from_frames import to_table

_HUGGING_FACE_ROWS = 1000  # at a time, as that library itself takes them


def is_frame(value: Any) -> bool:
    in_memory = is_pandas(value, "DataFrame") or is_of(value, "polars", "DataFrame")
    return in_memory or _is_hugging_face(value) or _is_arrow_stream(value)


def _is_hugging_face(value: Any) -> bool:
    """Whether it is a `Dataset` or `IterableDataset`, whose rows would else pass for tables."""
    return hasattr(type(value), "with_format") and hasattr(type(value), "iter")


def _is_arrow_stream(value: Any) -> bool:
    """Whether it streams Arrow tables. One column does not count, nor do our own datasets.

    Those have the protocol too, but it would undo their vectors.
    """
    if is_of(value, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        return True
    is_ours = type(value).__module__.startswith("ndbridge.")
    is_column = type(value).__name__ in ("Series", "ChunkedArray")
    return hasattr(type(value), "__arrow_c_stream__") and not is_ours and not is_column


def named_columns(value: Any) -> Any:
    """Turns a frame or an Arrow stream into a dict of columns, and leaves any other value."""
    return columns_of(value) if not is_plain(value) and is_frame(value) else value


def index_names(value: Any) -> list[str]:
    """Names the columns that come from a pandas index."""
    if is_of(value, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        return pandas_index.stored_levels(value.schema)
    if not is_pandas(value, "DataFrame"):
        return []
    return [name for name in value.index.names if isinstance(name, str) and name not in value]


def columns_of(frame: Any, kept: Collection[str] = ()) -> dict[str, Any]:
    """Gives a frame's columns and index by name. An unnamed index comes only if in `kept`."""
    if is_pandas(frame, "DataFrame"):
        check_names([*index_names(frame), *frame.columns])
        for name in filter(frame.__contains__, filter(None, frame.index.names)):
            if not _column_equals_level(frame[name], frame.index.get_level_values(name)):
                raise InvalidError(f"{name!r} names both the index and a column; rename one")
        levels = {name: frame.index.get_level_values(name) for name in index_names(frame)}
        for number, name in enumerate(frame.index.names):
            if name is None and (column := pandas_index.name_of_level(number)) in kept:
                levels[column] = frame.index.get_level_values(number)
        return levels | dict(frame.items())
    if is_of(frame, "polars", "DataFrame"):
        return {series.name: series for series in frame.get_columns()}
    return dict(concat(list(tables_of_frame(frame, kept))).fields)


def _column_equals_level(column: Any, level: Any) -> bool:
    """Compares by value, since the column may have been cast after it became the index."""
    missing = column.isna().to_numpy()
    same_nulls = np.array_equal(missing, level.isna())
    return same_nulls and np.array_equal(column.array[~missing], level.array[~missing])


def tables_of_frame(frame: Any, kept: Collection[str] = ()) -> Iterator[Struct]:
    """Converts a frame to one table, or a stream to one for each batch and at least one."""
    if is_pandas(frame, "DataFrame") or is_of(frame, "polars", "DataFrame"):
        return iter([to_table(columns_of(frame, kept))])
    return (_tables_of_hugging_face if _is_hugging_face(frame) else _tables_of_arrow)(frame, kept)


def _tables_of_arrow(frame: Any, kept: Collection[str]) -> Iterator[Struct]:
    pa = require("pyarrow", "formats")
    from .from_spark import tables_from_batches

    if isinstance(frame, pa.RecordBatch):
        frame = pa.Table.from_batches([frame])
    if isinstance(frame, pa.Table):
        for name, steps in pandas_index.ranges(frame.schema, len(frame)).items():
            if name in kept:
                frame = frame.append_column(name, [np.arange(steps.start, steps.stop, steps.step)])
        frame = frame.to_reader()
    elif not isinstance(frame, pa.RecordBatchReader):
        require_version("pyarrow", "15.0", "reading another library's Arrow stream")
        frame = pa.RecordBatchReader.from_stream(frame)
    schema = frame.schema
    unwanted = pandas_index.leftovers(pandas_index.stored_levels(schema), kept)
    places = [place for place, name in enumerate(schema.names) if name not in unwanted]
    schema = pa.schema([schema.field(place) for place in places], schema.metadata)
    return tables_from_batches((batch.select(places) for batch in frame), schema)


def _tables_of_hugging_face(dataset: Any, kept: Collection[str]) -> Iterator[Struct]:
    """Reads the rows as the dataset shows them: after `select`, `shuffle` or a transform."""
    shown = getattr(dataset, "format", None) or {}
    if getattr(dataset, "features", ()) is None:  # it could not join rows of untold types
        dataset = dataset.with_format(None)
    elif shown.get("type") != "custom":
        is_whole = shown.get("output_all_columns") or not shown.get("columns")
        dataset = dataset.with_format("arrow", **{} if is_whole else {"columns": shown["columns"]})
    is_empty = hasattr(dataset, "__len__") and not len(dataset)
    batches = iter([dataset[:0]] if is_empty else dataset.iter(_HUGGING_FACE_ROWS))
    if (first := next(batches, None)) is None:
        raise InvalidError("the IterableDataset gave no rows, so its columns are not known")
    for batch in chain([first], batches):
        for table in _tables_of_arrow(batch, kept) if is_frame(batch) else [to_table(batch)]:
            unwanted = pandas_index.leftovers(table.fields, kept)  # it keeps no word of pandas
            yield Struct({n: c for n, c in table.fields.items() if n not in unwanted}, table.rows)
