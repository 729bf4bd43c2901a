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
    return in_memory or _is_hugging_face(value) or _is_stream(value)


def _is_hugging_face(value: Any) -> bool:
    """A `Dataset` or `IterableDataset`. Its items are rows, which would pass for tables."""
    return hasattr(type(value), "with_format") and hasattr(type(value), "iter")


def _is_stream(value: Any) -> bool:
    """A single column has the protocol too, and so does a dataset, whose vectors it would undo."""
    if is_of(value, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        return True
    is_ours = type(value).__module__.startswith("ndbridge.")
    is_column = type(value).__name__ in ("Series", "ChunkedArray")
    return hasattr(type(value), "__arrow_c_stream__") and not is_ours and not is_column


def named_columns(value: Any) -> Any:
    """A frame or an Arrow stream as a dict of columns, and any other value as it is."""
    return columns_of(value) if not is_plain(value) and is_frame(value) else value


def index_names(value: Any) -> list[str]:
    """The columns that come from a pandas index."""
    if is_of(value, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        return pandas_index.stored_levels(value.schema)
    if not is_pandas(value, "DataFrame"):
        return []
    return [name for name in value.index.names if isinstance(name, str) and name not in value]


def columns_of(frame: Any, kept: Collection[str] = ()) -> dict[str, Any]:
    """An unnamed index is left out, unless `kept` has the name that Arrow gives it."""
    if is_pandas(frame, "DataFrame"):
        check_names([*index_names(frame), *frame.columns])
        for name in filter(frame.__contains__, filter(None, frame.index.names)):
            if not _are_equal(frame[name], frame.index.get_level_values(name)):
                raise InvalidError(f"{name!r} names both the index and a column; rename one")
        levels = {name: frame.index.get_level_values(name) for name in index_names(frame)}
        for number, name in enumerate(frame.index.names):
            if name is None and (column := pandas_index.name_of_level(number)) in kept:
                levels[column] = frame.index.get_level_values(number)
        return levels | dict(frame.items())
    if is_of(frame, "polars", "DataFrame"):
        return {series.name: series for series in frame.get_columns()}
    return dict(concat(list(tables_of_frame(frame, kept))).fields)


def _are_equal(column: Any, level: Any) -> bool:
    """By value, since the column may have been cast after it became the index."""
    missing = column.isna().to_numpy()
    same_nulls = np.array_equal(missing, level.isna())
    return same_nulls and np.array_equal(column.array[~missing], level.array[~missing])


def tables_of_frame(frame: Any, kept: Collection[str] = ()) -> Iterator[Struct]:
    """A stream is read a batch at a time. There is at least one table."""
    if is_pandas(frame, "DataFrame") or is_of(frame, "polars", "DataFrame"):
        return iter([to_table(columns_of(frame, kept))])
    return (_of_hugging_face if _is_hugging_face(frame) else _of_arrow)(frame, kept)


def _of_arrow(frame: Any, kept: Collection[str]) -> Iterator[Struct]:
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


def _of_hugging_face(dataset: Any, kept: Collection[str]) -> Iterator[Struct]:
    """As it shows its rows: after `select`, `shuffle`, a choice of columns or a transform."""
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
        for table in _of_arrow(batch, kept) if is_frame(batch) else [to_table(batch)]:
            unwanted = pandas_index.leftovers(table.fields, kept)  # it keeps no word of pandas
            yield Struct({n: c for n, c in table.fields.items() if n not in unwanted}, table.rows)
