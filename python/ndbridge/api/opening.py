"""The functions that give a `Dataset`."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..arrays.inference import empty_table
from ..arrays.nodes import Struct
from ..arrays.options import Conversion
from ..errors import InvalidError, UnsupportedError
from ..format.files import PathLike, local_path
from ..read import subset
from ..read.reader import Reader
from ..read.rows import Rows
from ..read.settings import ReadSettings
from ..read.view import View
from ..runtime.space import DEFAULT_CACHE_BYTES
from ..spark import engines
from ..stores.locate import open_store
from ..stores.store import Store
from ..table import spark_fields
from ..table.commit import Commit
from ..table.filters import Filters
from ..table.filters import parse as parse_filters
from ..table.ingest import tables_of, write_tables
from ..table.manifest import Manifest
from ..table.settings import DEFAULT_SHARD_BYTES, WriteSettings
from ..table.tags import number_of
from ..table.versions import find_manifest
from ..table.writer import Job
from .dataset import Dataset


def open(
    path: PathLike,
    *,
    version: int | str | None = None,
    verify: bool = True,
    storage_options: Mapping[str, Any] | None = None,
    cache_bytes: int = DEFAULT_CACHE_BYTES,
    dtypes: Mapping[str, Any] | None = None,
    layouts: Mapping[str, str] | None = None,
    shapes: Mapping[str, Any] | None = None,
    fill: Mapping[str, Any] | None = None,
    masked: Iterable[str] | None = None,
    filters: Filters | None = None,
    cache_dir: PathLike | None = None,
) -> Dataset:
    """Opens the current version of a dataset, or the one that a number or a tag names.

    `filters` keeps the rows for which each `(column, operator, value)` holds. Unless one is on a
    column that is no partition's, this touches no shard.
    `dtypes`, `layouts` and `shapes` convert columns as they are read. A column with nulls must be
    named in `masked` or `fill`. `verify=False` skips the checksums of the data. `cache_bytes`
    bounds what is kept of a remote dataset in the temporary folder, and of a compressed one in
    memory. With a `cache_dir`, it bounds that folder, which processes share and which stays.
    """
    view = View.parse(Conversion.parse(dtypes, layouts, shapes), fill, masked)
    store = open_store(path, storage_options)
    manifest = find_manifest(store, None if version is None else number_of(store, version))
    view.check(manifest.schema)
    folder = None if cache_dir is None else os.path.abspath(local_path(cache_dir))
    if folder and not store.is_remote:
        warnings.warn(f"cache_dir= has no effect on the local path {path}", stacklevel=2)
        folder = None
    settings = ReadSettings(verify, cache_bytes, cache_dir=folder, is_pinned=version is not None)
    reader = Reader(store, manifest, settings)
    return Dataset(subset.filtered(Rows([reader]), parse_filters(filters, manifest.schema)), view)


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """The rows of each dataset in turn, with no copy. They must fit as an append would."""
    parts = [] if isinstance(datasets, Dataset) else list(datasets)
    if not parts or not all(isinstance(part, Dataset) for part in parts):
        raise UnsupportedError("concat takes a list of one or more datasets, as open gives them")
    rows = subset.joined([part._reader for part in parts])
    if not all(parts[0]._view.is_like(part._view) for part in parts):
        raise InvalidError(
            "the datasets must be opened with the same dtypes=, layouts=, shapes=, fill= "
            "and masked="
        )
    for part in parts:
        spark_fields.warn_of_unnamed(rows.described_schema, part._reader.described_schema)
    return Dataset(rows, parts[0]._view)


def write(
    data: Any,
    path: PathLike,
    *,
    mode: str = "error",
    dtypes: Mapping[str, Any] | None = None,
    layouts: Mapping[str, str] | None = None,
    shapes: Mapping[str, Any] | None = None,
    engine: str = "auto",
    shard_bytes: int = DEFAULT_SHARD_BYTES,
    commit_id: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
    compression: str | None = None,
    partition_by: Iterable[str] | None = None,
    schema_mode: str = "strict",
    replace_where: Filters | None = None,
    if_version: int | None = None,
) -> Dataset:
    """Writes a DataFrame, a dataset, a dict of columns or an iterable of those, as one commit.

    A DataFrame may be of Spark, pandas or polars, or be any Arrow table or stream.
    `mode` is "error", "overwrite", "append", "ignore", or "replace", which swaps the partitions
    that the data has. `schema_mode="merge"` lets the last and "append" add or lack columns.
    A `commit_id` that is already in the dataset's history makes this do nothing, so a job can be
    run again safely. `single_writer=True` allows a store that cannot keep two writers apart.
    `compression` is "zstd" or "none"; by default it is as the dataset has it, and none for a new
    one.

    `replace_where` replaces exactly the partitions that it matches. With `if_version`, this raises
    `ConflictError` if a later commit changed the rows that it would drop. That check is made
    unasked if the data is a dataset of this path that was opened with no `version`.
    """
    settings = WriteSettings.parse(
        mode=mode,
        dtypes=dtypes,
        layouts=layouts,
        shapes=shapes,
        shard_bytes=shard_bytes,
        commit_id=commit_id,
        single_writer=single_writer,
        compression=compression,
        partition_by=partition_by,
        schema_mode=schema_mode,
        replace_where=replace_where,
        if_version=if_version,
    )
    engines.check_name(engine)
    store = open_store(path, storage_options)
    if engines.is_dataframe(data):
        manifest = engines.write(data, store, settings, engine)
    else:
        if engine != "auto":
            warnings.warn("engine= has no effect on data that is no Spark DataFrame", stacklevel=2)
        if isinstance(data, Dataset) and settings.drops_rows and if_version is None:
            settings = replace(settings, if_version=_version_read(data, store))
        tables, fields = local_rows(data)
        manifest = Commit(store, settings).run(lambda job: write_tables(job, tables(job), fields))
    return plainly(store, manifest)


def _version_read(dataset: Dataset, store: Store) -> int | None:
    def place(store: Store) -> str:
        return store.hadoop_url() if store.is_remote else os.path.realpath(store.location)

    ours = (reader for reader in dataset._reader.readers if place(reader.store) == place(store))
    return min((r.manifest.version for r in ours if not r.settings.is_pinned), default=None)


def local_rows(dataset: Any) -> tuple[Callable[[Job], Iterable[Struct]], dict[str, Any]]:
    """The tables of any data that is no Spark DataFrame, and the Spark fields that they keep."""
    if not isinstance(dataset, Dataset):
        return tables_of(dataset), {}
    source = dataset._reader
    dataset._view.warn_that_it_is_not_applied("write copies")
    tables = source.stream(dataset.columns) if source.rows else [empty_table(source.schema)]
    return lambda _: tables, spark_fields.of(source.described_schema)


def plainly(store: Store, manifest: Manifest) -> Dataset:
    return Dataset(Rows([Reader(store, manifest)]), View.parse(Conversion.parse()))
