"""Delta tables, through the `deltalake` package, which knows the rows that were deleted."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.dataset import ParquetFileFormat

from ..arrays.nodes import Struct
from ..arrow.extensions import check_schema
from ..arrow.from_spark import tables_from_batches
from ..arrow.pandas_index import leftovers
from ..errors import DamagedError, UnsupportedError, require
from ..runtime.paths import Url, parse
from ..stores import aws
from ..stores.locate import open_store
from ..stores.remote import RemoteStore
from ..stores.store import Store
from ..table.partitions import few_enough
from . import calendars, inputs, int96
from .codec import CHUNK_BYTES, Content, Options

_ABSOLUTE_PATH = re.compile(r"/|[a-z][a-z0-9]*:/")


def read(store: Store, options: Options) -> Content:
    with _own_errors():
        table = _open(store)
        names = table.metadata().partition_columns
        keys = (
            [tuple(key.get(name) for name in names) for key in table.partitions()] if names else []
        )
    return Content(_tables(store, table, options), partition_by=few_enough(names, keys))


def size_of(store: Store) -> int:
    return sum(size for *_, size in _live_files(_open(store)))


def _open(store: Store) -> Any:
    deltalake = require("deltalake", "delta")
    if unquote(store.location) != store.location:
        raise UnsupportedError(
            "deltalake would decode the % in this path, and read another folder; "
            "rename the folder, or read it in Spark and export that DataFrame"
        )
    if not isinstance(store, RemoteStore):
        return deltalake.DeltaTable(store.location)
    url, options = parse(store.location), store.options
    assert isinstance(url, Url)
    if url.scheme in ("s3", "s3a"):
        options = aws.with_fixed_keys(options)
    return deltalake.DeltaTable(
        f"{url.root}/{quote(url.key)}", storage_options=_flatten_options(options)
    )


def _tables(store: Store, table: Any, options: Options) -> Iterator[Struct]:
    deltalake = require("deltalake", "delta")
    with _own_errors():
        present = [field.name for field in table.schema().fields]
        options.check_columns(present)
        unwanted = leftovers(present, options.index)
        names = [name for name in present if options.wants(name) and name not in unwanted]
        try:
            files = table.to_pyarrow_dataset()
        except deltalake.exceptions.DeltaProtocolError:  # deletion vectors, or renamed columns
            _refuse_other_buckets(store, table)
            stream = pa.RecordBatchReader.from_stream(table.scan(columns=names))
            # This reader does not tell how each file was written.
            yield from map(
                calendars.refuse_julian_times, tables_from_batches(stream, stream.schema)
            )
        else:
            yield from _read_oldest_first(store, files, table, names)


@contextmanager
def _own_errors() -> Iterator[None]:
    deltalake = require("deltalake", "delta")
    try:
        yield
    except deltalake.exceptions.DeltaError as error:
        cause = str(error).partition("\n")[0]
        if "'udt'" in cause:
            raise UnsupportedError(
                "deltalake cannot open a table that has a column of Spark's vectors; "
                "read it in Spark, and export that DataFrame"
            ) from None
        raise DamagedError(f"deltalake cannot read this table: {cause}") from None


def _refuse_other_buckets(store: Store, table: Any) -> None:
    """Refuses a table with files in another bucket, which `scan` cannot reach."""
    for path in {
        posixpath.join(posixpath.dirname(unquote(path)), "_") for path, *_ in _live_files(table)
    }:
        other = _locate_file(path, store)[0]
        if store.is_remote and other.location.split("/")[2] != store.location.split("/")[2]:
            raise UnsupportedError(
                "deltalake cannot read a shallow clone from another bucket that has deletion "
                "vectors or column mapping; read it in Spark, and export that DataFrame"
            )


def _read_oldest_first(store: Store, files: Any, table: Any, names: list[str]) -> Iterator[Struct]:
    """Reads the table's files one by one, from the oldest."""
    added = {unquote(path): entry for path, *entry in _live_files(table)}
    schema = pa.schema(map(files.schema.field, names))
    yield from tables_from_batches([], schema)
    # Nanoseconds, the default for Spark's old timestamps, end in the year 2262.
    parquet = ParquetFileFormat(coerce_int96_timestamp_unit="us")
    for listed in sorted(files.get_fragments(), key=lambda f: (added[f.path][0], f.path)):
        source = inputs.from_store(*_locate_file(listed.path, store), added[listed.path][1])
        with inputs.reading(listed.path), source.open() as stream:
            opened = pa.OSFile(source.path) if source.path else stream
            file = parquet.make_fragment(opened, partition_expression=listed.partition_expression)
            about = file.metadata
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            rows = min(max(CHUNK_BYTES * about.num_rows // max(size, 1), 1), 1 << 17)
            check_schema(file.physical_schema, names.__contains__)
            int96.check_range(
                pq.ParquetFile(opened, coerce_int96_timestamp_unit="ms"), names.__contains__
            )
            batches = file.to_batches(files.schema, names, batch_size=rows, batch_readahead=1)
            for found in tables_from_batches(batches, schema):
                yield calendars.correct_calendar(found, about.metadata or {})


def _live_files(table: Any) -> Iterator[tuple[str, int, int]]:
    actions = pa.table(table.get_add_actions()).select(["path", "modification_time", "size_bytes"])
    return zip(*(column.to_pylist() for column in actions.columns), strict=True)


def _locate_file(path: str, store: Store) -> tuple[Store, str]:
    """Gives a file's store and its path there. A shallow clone's files are in another store."""
    if not _ABSOLUTE_PATH.match(path):
        return store, path
    folder, name = posixpath.split(path)
    place = parse(quote(folder, "/:") if folder.startswith("file:") else folder)
    own = parse(store.location)
    if _store_kind(place) != _store_kind(own):
        raise UnsupportedError(
            f"this is a shallow clone with files in another kind of store, at {place}; "
            "convert its source, or read it in Spark and export that DataFrame"
        )
    return open_store(str(place), store.settings().get("storage_options")), name


def _store_kind(place: Url | str) -> str:
    """Names the kind of a store. Those of one kind take the same `storage_options`."""
    return place.scheme.rstrip("as") if isinstance(place, Url) else "local"


def _flatten_options(options: Mapping[str, Any]) -> dict[str, str]:
    """Flattens obstore's options to one level of text, as deltalake takes them."""
    flat: dict[str, str] = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            flat |= _flatten_options(value)
        else:
            flat[name] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat
