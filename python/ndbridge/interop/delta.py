"""Delta tables, through the `deltalake` package, which knows the rows that were deleted."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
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
from . import calendars, inputs
from .codec import CHUNK_BYTES, Content, Options

_IN_FULL = re.compile(r"/|[a-z][a-z0-9]*:/")


def read(store: Store, options: Options) -> Content:
    return Content(_tables(store, options))


def size_of(store: Store) -> int:
    return sum(size for *_, size in _added(_open(store)))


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
    return deltalake.DeltaTable(f"{url.root}/{quote(url.key)}", storage_options=_as_text(options))


def _tables(store: Store, options: Options) -> Iterator[Struct]:
    deltalake = require("deltalake", "delta")
    try:
        table = _open(store)
        present = [field.name for field in table.schema().fields]
        options.check_columns(present)
        unwanted = leftovers(present, options.index)
        names = [name for name in present if options.wants(name) and name not in unwanted]
        try:
            files = table.to_pyarrow_dataset()
        except deltalake.exceptions.DeltaProtocolError:  # deletion vectors, or renamed columns
            _check_within_reach(store, table)
            stream = pa.RecordBatchReader.from_stream(table.scan(columns=names))
            # This reader does not tell how each file was written.
            yield from map(calendars.refuse_early, tables_from_batches(stream, stream.schema))
        else:
            yield from _in_order(store, files, table, names)
    except deltalake.exceptions.DeltaError as error:
        cause = str(error).partition("\n")[0]
        if "'udt'" in cause:
            raise UnsupportedError(
                "deltalake cannot open a table that has a column of Spark's vectors; "
                "read it in Spark, and export that DataFrame"
            ) from None
        raise DamagedError(f"deltalake cannot read this table: {cause}") from None


def _check_within_reach(store: Store, table: Any) -> None:
    """The reader of `scan` knows only the table's own bucket."""
    for path in {
        posixpath.join(posixpath.dirname(unquote(path)), "_") for path, *_ in _added(table)
    }:
        other = _place_of(path, store)[0]
        if store.is_remote and other.location.split("/")[2] != store.location.split("/")[2]:
            raise UnsupportedError(
                "deltalake cannot read a shallow clone from another bucket that has deletion "
                "vectors or column mapping; read it in Spark, and export that DataFrame"
            )


def _in_order(store: Store, files: Any, table: Any, names: list[str]) -> Iterator[Struct]:
    """File by file, from the oldest."""
    added = {unquote(path): entry for path, *entry in _added(table)}
    schema = pa.schema(map(files.schema.field, names))
    yield from tables_from_batches([], schema)
    # Nanoseconds, the default for Spark's old timestamps, end in the year 2262.
    parquet = ParquetFileFormat(coerce_int96_timestamp_unit="us")
    for listed in sorted(files.get_fragments(), key=lambda f: (added[f.path][0], f.path)):
        source = inputs.from_store(*_place_of(listed.path, store), added[listed.path][1])
        with inputs.reading(listed.path), source.open() as stream:
            opened = pa.OSFile(source.path) if source.path else stream
            file = parquet.make_fragment(opened, partition_expression=listed.partition_expression)
            about = file.metadata
            size = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
            rows = min(max(CHUNK_BYTES * about.num_rows // max(size, 1), 1), 1 << 17)
            check_schema(file.physical_schema, names.__contains__)
            batches = file.to_batches(files.schema, names, batch_size=rows, batch_readahead=1)
            for found in tables_from_batches(batches, schema):
                yield calendars.corrected(found, about.metadata or {})


def _added(table: Any) -> Iterator[tuple[str, int, int]]:
    actions = pa.table(table.get_add_actions()).select(["path", "modification_time", "size_bytes"])
    return zip(*(column.to_pylist() for column in actions.columns), strict=True)


def _place_of(path: str, store: Store) -> tuple[Store, str]:
    """A shallow clone names the files of its source in full."""
    if not _IN_FULL.match(path):
        return store, path
    folder, name = posixpath.split(path)
    place = parse(quote(folder, "/:") if folder.startswith("file:") else folder)
    own = parse(store.location)
    if _kind_of(place) != _kind_of(own):
        raise UnsupportedError(
            f"this is a shallow clone with files in another kind of store, at {place}; "
            "convert its source, or read it in Spark and export that DataFrame"
        )
    return open_store(str(place), store.settings().get("storage_options")), name


def _kind_of(place: Url | str) -> str:
    """Stores of one kind take the same `storage_options`."""
    return place.scheme.rstrip("as") if isinstance(place, Url) else "local"


def _as_text(options: Mapping[str, Any]) -> dict[str, str]:
    """deltalake has obstore's names for its options, but takes only one level of text."""
    flat: dict[str, str] = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            flat |= _as_text(value)
        else:
            flat[name] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat
