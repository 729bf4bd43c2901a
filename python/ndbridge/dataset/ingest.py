"""Writes tables from this process as one commit."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..arrays.cast import cast
from ..arrays.dtypes import decimal_digits
from ..arrays.from_python import is_table, to_table
from ..arrays.nodes import Node, Struct
from ..arrays.options import Conversion
from ..arrays.sparse import is_sparse
from ..arrays.types import ColumnType, type_of
from ..errors import InvalidError, UnsupportedError
from ..format.documents import Json
from ..stores.local import LocalStore
from .commit import Commit
from .manifest import Manifest
from .reader import Reader
from .schema import with_spark_fields
from .writer import SCRATCH_SHARD_BYTES, ShardWriter


def tables_of(data: Any) -> Iterator[Struct]:
    if is_table(data):
        return iter([to_table(data)])
    if not isinstance(data, Iterable) or isinstance(data, str | bytes) or is_sparse(data):
        raise UnsupportedError(
            "expected a DataFrame, a dict of columns or an iterable of such dicts, "
            f"found {type(data).__name__}"
        )
    return map(to_table, data)


def write_tables(
    commit: Commit,
    tables: Iterable[Struct],
    conversion: Conversion,
    shard_bytes: int,
    spark_fields: Mapping[str, Json] | None = None,
) -> Manifest:
    writer = ShardWriter(commit.store, shard_bytes, commit.expected)
    for table in tables:
        if not table.fields:
            raise InvalidError("a dataset needs at least one column")
        writer.add(_match_decimals(conversion.apply(table), commit.expected), borrowed=True)
    written = writer.finish()
    if written.schema is None:
        raise InvalidError("there were no batches, so no schema; give one batch of zero rows")
    found = with_spark_fields(written.schema, spark_fields or {})
    return commit.finish(written.shards, found, conversion.layouts)


def spool(
    tables: Iterable[Struct], folder: str, spark_fields: Mapping[str, Json] | None = None
) -> Reader:
    """Parks rows in a scratch dataset, to read them again without holding them in memory."""
    commit = Commit(LocalStore(folder, durable=False), "error")
    manifest = write_tables(commit, tables, Conversion.parse(), SCRATCH_SHARD_BYTES, spark_fields)
    return Reader(commit.store, manifest, verify=False)


def _match_decimals(table: Struct, expected: ColumnType | None) -> Struct:
    """Python's Decimals have no declared precision, so they take the dataset's."""

    def match(name: str, node: Node) -> Node:
        wanted = expected.fields[name].dtype if expected and name in expected.fields else ""
        both = decimal_digits(wanted) and decimal_digits(type_of(node).dtype)
        return cast(node, wanted) if both else node

    return table.map_fields(match)
