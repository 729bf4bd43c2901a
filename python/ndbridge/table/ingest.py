"""Writes tables from this process as one commit."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from ..arrays.depth import check_nesting, within_depth
from ..arrays.dtypes import INTEGERS
from ..arrays.from_python import is_table
from ..arrays.inference import type_of, with_layouts_of
from ..arrays.nodes import Struct
from ..arrays.sparse import is_sparse
from ..arrays.types import UNKNOWN, ColumnType
from ..arrays.untyped_columns import all_null, typed
from ..arrow.from_frames import to_table
from ..arrow.pandas_index import is_unnamed
from ..arrow.tables import index_names, is_frame, named_columns, tables_of_frame
from ..arrow.vector_marks import restored
from ..errors import InvalidError, UnsupportedError
from ..format.documents import Json
from . import provenance, spark_fields
from .writer import Job, ShardWriter, Written


def tables_of(data: Any, stamps: set[str]) -> Callable[[Job], Iterator[Struct]]:
    """Gives the function that converts the data to tables. It adds what they carry to `stamps`.

    A single table is converted at once, so that a fault in it shows before any writing.
    """
    stamps.update(provenance.carried_by(data))
    if is_table(data):
        with within_depth():
            table = restored(to_table(named_columns(data)), data)

        def whole(job: Job) -> Iterator[Struct]:
            if any(map(is_unnamed, kept_index(job))):
                return _tables_of_item(data, job)
            return iter([fit_index(table, index_names(data), job)])

        return whole
    if not is_frame(data) and (
        not isinstance(data, Iterable) or isinstance(data, str | bytes) or is_sparse(data)
    ):
        raise UnsupportedError(
            "expected a DataFrame, an Arrow table or stream, a dict of columns or an iterable of "
            f"those, found {type(data).__name__}"
        )

    def each(job: Job) -> Iterator[Struct]:
        for item in [data] if is_frame(data) else data:
            stamps.update(provenance.carried_by(item))
            yield from _tables_of_item(item, job)

    return each


def _tables_of_item(item: Any, job: Job) -> Iterator[Struct]:
    with within_depth():
        for table in tables_of_frame(item, kept_index(job)) if is_frame(item) else [to_table(item)]:
            yield fit_index(restored(table, item), index_names(item), job)


def kept_index(job: Job) -> tuple[str, ...]:
    """The columns that a pandas index may give: those of the dataset, and those asked for."""
    asked, partitions = job.settings.conversion, job.settings.partition_by or ()
    return (*job.expected.fields, *asked.dtypes, *asked.layouts, *asked.shapes, *partitions)


def fit_index(table: Struct, index: Collection[str], job: Job) -> Struct:
    """Drops or null-fills the columns of a pandas index, so that they never stop an append."""
    if not job.expected:
        return table
    stored, merges = job.expected.fields, job.settings.merges
    fields = {
        name: column
        for name, column in table.fields.items()
        if name in stored or merges or not (name in index or is_unnamed(name))
    }
    for name in filter(is_unnamed, stored):
        found = fields.get(name)
        if found is None or _dtype_family(type_of(found)) != _dtype_family(stored[name]):
            fields[name] = all_null(stored[name], table.rows)
    return Struct(fields, table.rows)


def _dtype_family(column: ColumnType) -> str:
    return "integer" if column.dtype in INTEGERS else column.dtype.partition("[")[0] or column.kind


def write_tables(
    job: Job,
    tables: Iterable[Struct],
    fields: Mapping[str, Json] | None = None,
    copied: ColumnType = UNKNOWN,
) -> Written:
    """Converts the tables and writes them as shards. `fields` are the columns' Spark fields, and
    `copied` is the type of the dataset that they are a copy of, whose layouts they keep.
    """
    writer = ShardWriter(job)
    for table in tables:
        check_nesting(table)
        if not table.fields:
            raise InvalidError("a dataset needs at least one column")
        conversion = job.for_columns(table.fields).settings.conversion
        writer.add(conversion.apply_to_new(typed(table, writer.known_type)), borrowed=True)
    written = writer.finish()
    if written.schema:
        described = spark_fields.describe_export(written.schema, fields or {})
        written.schema = with_layouts_of(described, copied)
    return written
