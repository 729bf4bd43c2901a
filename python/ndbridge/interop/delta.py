"""Delta tables, through the `deltalake` package, which knows the rows that were deleted."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from ..arrays.nodes import Struct
from ..arrow.from_spark import tables_from_batches
from ..errors import DamagedError, UnsupportedError, require
from ..stores.store import Store
from . import calendars
from .codec import CHUNK_BYTES, Content, Options


def read(store: Store, options: Options) -> Content:
    return Content(_tables(store, options))


def size_of(store: Store) -> int:
    return sum(pa.table(_open(store).get_add_actions())["size_bytes"].to_pylist())


def _open(store: Store) -> Any:
    settings = _as_text(store.settings().get("storage_options") or {})
    return require("deltalake", "delta").DeltaTable(store.location, storage_options=settings)


def _tables(store: Store, options: Options) -> Iterator[Struct]:
    deltalake = require("deltalake", "delta")
    try:
        table = _open(store)
        present = [field.name for field in table.schema().fields]
        options.check_columns(present)
        names = [name for name in present if options.wants(name)]
        try:
            files = table.to_pyarrow_dataset()
        except deltalake.exceptions.DeltaProtocolError:  # deletion vectors, or renamed columns
            stream = pa.RecordBatchReader.from_stream(table.scan(columns=names))
            # This reader does not tell how each file was written.
            yield from map(calendars.refuse_early, tables_from_batches(stream, stream.schema))
        else:
            yield from _in_order(files, table, names)
    except deltalake.exceptions.DeltaError as error:
        cause = str(error).partition("\n")[0]
        if "'udt'" in cause:
            raise UnsupportedError(
                "deltalake cannot open a table that has a column of Spark's vectors; "
                "read it in Spark, and export that DataFrame"
            ) from None
        raise DamagedError(f"deltalake cannot read this table: {cause}") from None


def _in_order(files: Any, table: Any, names: list[str]) -> Iterator[Struct]:
    """File by file, from the oldest."""
    added = pa.table(table.get_add_actions())
    paths = map(unquote, added["path"].to_pylist())
    times = dict(zip(paths, added["modification_time"].to_pylist(), strict=True))
    schema = pa.schema(map(files.schema.field, names))
    yield from tables_from_batches([], schema)
    for file in sorted(files.get_fragments(), key=lambda f: (times.get(f.path, 0), f.path)):
        about = file.metadata
        size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        rows = min(max(CHUNK_BYTES * about.num_rows // max(size, 1), 1), 1 << 17)
        batches = file.to_batches(files.schema, names, batch_size=rows, batch_readahead=1)
        for found in tables_from_batches(batches, schema):
            yield calendars.corrected(found, about.metadata or {})


def _as_text(options: Mapping[str, Any]) -> dict[str, str]:
    """deltalake has obstore's names for its options, but takes only one level of text."""
    flat: dict[str, str] = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            flat |= _as_text(value)
        else:
            flat[name] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat
