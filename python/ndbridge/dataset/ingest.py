"""Writes tables from this process as one commit."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from ..arrays.cast import cast
from ..arrays.dtypes import decimal_digits
from ..arrays.from_python import is_table, named_columns, to_table
from ..arrays.inference import type_of
from ..arrays.nodes import Node, Struct
from ..arrays.sparse import is_sparse
from ..arrays.types import ColumnType
from ..arrays.vacancy import typed
from ..arrow.tables import index_names, is_frame, tables_of_frame
from ..errors import InvalidError, UnsupportedError
from ..format.documents import Json
from ..stores.local import LocalStore
from . import spark_fields
from .commit import Commit
from .reader import Reader
from .settings import SCRATCH_SHARD_BYTES, UNVERIFIED, WriteSettings
from .writer import Job, ShardWriter, Written


def tables_of(data: Any) -> Callable[[Job], Iterator[Struct]]:
    """A single table is converted at once, so that a fault in it shows before any writing."""
    if is_table(data):
        table = to_table(named_columns(data))
        return lambda job: iter([without_index(table, index_names(data), job)])
    if not is_frame(data) and (
        not isinstance(data, Iterable) or isinstance(data, str | bytes) or is_sparse(data)
    ):
        raise UnsupportedError(
            "expected a DataFrame, an Arrow table or stream, a dict of columns or an iterable of "
            f"those, found {type(data).__name__}"
        )
    return lambda job: (
        without_index(table, index_names(item), job)
        for item in ([data] if is_frame(data) else data)
        for table in (tables_of_frame(item) if is_frame(item) else [to_table(item)])
    )


def without_index(table: Struct, index: Collection[str], job: Job) -> Struct:
    """An append leaves out the columns of a pandas index that the dataset does not have."""
    if not index or not job.expected or job.settings.schema_mode == "merge":
        return table
    kept = {n: c for n, c in table.fields.items() if n in job.expected.fields or n not in index}
    return Struct(kept, table.rows)


def write_tables(
    job: Job, tables: Iterable[Struct], fields: Mapping[str, Json] | None = None
) -> Written:
    """`fields` are Spark's, for the columns that came from there."""
    writer = ShardWriter(job)
    for table in tables:
        if not table.fields:
            raise InvalidError("a dataset needs at least one column")
        table = job.for_columns(table.fields).settings.conversion.apply(
            typed(table, writer.known_type)
        )
        writer.add(_match_decimals(table, job.expected), borrowed=True)
    written = writer.finish()
    written.schema = written.schema and spark_fields.attach(written.schema, fields or {})
    return written


def spool(
    tables: Iterable[Struct], folder: str, fields: Mapping[str, Json] | None = None
) -> Reader:
    """Parks rows in a scratch dataset, to read them again without holding them in memory."""
    store = LocalStore(folder, durable=False)
    commit = Commit(store, WriteSettings(shard_bytes=SCRATCH_SHARD_BYTES))
    return Reader(store, commit.run(lambda job: write_tables(job, tables, fields)), UNVERIFIED)


def _match_decimals(table: Struct, expected: ColumnType) -> Struct:
    """Python's Decimals have no declared precision, so they take the dataset's."""

    def match(name: str, node: Node) -> Node:
        wanted = expected.fields[name].dtype if name in expected.fields else ""
        both = decimal_digits(wanted) and decimal_digits(type_of(node).dtype)
        return cast(node, wanted) if both else node

    return table.map_fields(match)
