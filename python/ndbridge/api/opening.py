"""The functions that give a `Dataset`."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..arrays.nodes import Struct
from ..arrays.options import Conversion
from ..arrays.types import UNKNOWN, ColumnType
from ..epochs import checkpoints
from ..errors import InvalidError, UnsupportedError
from ..format.files import PathLike, local_path
from ..read import stacks, subset
from ..read.reader import Reader
from ..read.rows import Rows
from ..read.settings import ReadSettings
from ..read.stacked_rows import with_stacks
from ..read.view import View
from ..runtime.space import DEFAULT_CACHE_BYTES
from ..spark import engines, streams
from ..stores.locate import open_store
from ..stores.store import Store
from ..table import spark_fields
from ..table.commit import Commit
from ..table.filters import Filters
from ..table.ingest import tables_of, write_tables
from ..table.manifest import Manifest
from ..table.settings import DEFAULT_SHARD_BYTES, WriteSettings
from ..table.tags import resolve_version
from ..table.versions import find_manifest
from ..table.writer import Job, Written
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
    stack: Mapping[str, Iterable[str]] | None = None,
    filters: Filters | None = None,
    cache_dir: PathLike | None = None,
) -> Dataset:
    """Opens one version of a dataset. It reads no rows, unless `filters` needs a column.

    `dtypes`, `layouts`, `shapes`, `fill`, `masked` and `stack` are the view options. They leave
    what is stored alone, and change what batches, copies, Spark and statistics see. Filters see
    filled values.

    Args:
        path: A folder, or [the URL](reliability.md#paths) of one in a bucket or on HDFS.
        version: A number, a tag, or a checkpoint, which stands for the version that it was taken
            from. The default is the current version.
        verify: With False, the checksums of the data are skipped.
        storage_options: [Credentials and settings](reliability.md#credentials-and-settings) for a
            remote store.
        cache_bytes: How much of a remote dataset is kept in the temporary folder, and of a
            compressed one in memory, where it is at least 32 MiB. Decoded rows that all fit are
            kept between epochs. The default is 4 GiB.
        dtypes: As for `write`, but for the rows that are read.
        layouts: As for `write`, but for the rows that are read.
        shapes: As for `write`, but for the rows that are read.
        fill: [What to show for nulls](python.md#filling-nulls), by column.
        masked: The columns to read as `Masked`. A column that holds nulls must be named here or in
            `fill`.
        stack: For each name, the columns to show as [one matrix](training.md#stack-the-columns) of
            that name, in their place. `dtypes` and `fill` take the name, and `fill` a member's too.
        filters: The rows to keep, as for `Dataset.filter`.
        cache_dir: A folder in which the processes of a machine [share what they
            download](reliability.md#the-cache-and-worker-processes). `cache_bytes` then bounds it.

    Raises:
        StoreError: There is no dataset or no such version, or the store fails.
        SchemaError: An option names a column that is not there.
        DamagedError: The manifest is damaged.
        NewerFormatError: The dataset needs a later release.

    Example:
        ```python
        ds = nb.open("visits", dtypes={"features": "float32"}, filters=[("user", "<", 5)])
        ```
    """
    view = View.parse(Conversion.parse(dtypes, layouts, shapes), fill, masked)
    store = open_store(path, storage_options)
    if checkpoints.is_one(version):
        manifest = checkpoints.manifest_of(store, version)
    else:
        manifest = find_manifest(
            store, None if version is None else resolve_version(store, version)
        )
    matrices = stacks.parse(stack, manifest.schema, view)
    view.check(stacks.stacked_type(manifest.schema, matrices))
    folder = None if cache_dir is None else os.path.abspath(local_path(cache_dir))
    if folder and not store.is_remote:
        raise InvalidError(f"cache_dir= has no effect on the local path {path}; omit it")
    settings = ReadSettings(verify, cache_bytes, cache_dir=folder, is_pinned=version is not None)
    whole = Dataset(with_stacks(Rows([Reader(store, manifest, settings)]), matrices), view)
    return whole if filters is None else whole.filter(filters)


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """Gives the rows of each dataset in turn, and copies nothing.

    The result has no `path`, `version` or `history`, unless all its rows are of one version.

    Args:
        datasets: Their columns go together as in an append that merges, so a column is null where a
            dataset lacks it, and numbers take the wider type. Their view options must be the same.

    Raises:
        SchemaError: The columns do not go together, or some have lost their labels.
        Error: The view options differ.

    Example:
        ```python
        oversampled = nb.concat([ds, ds.filter([("label", "=", 1)])])
        ```
    """
    parts = [] if isinstance(datasets, Dataset) else list(datasets)
    if not parts or not all(isinstance(part, Dataset) for part in parts):
        raise UnsupportedError("concat takes a list of one or more datasets, as open gives them")
    rows = subset.joined([part._reader for part in parts])
    view, seen = parts[0]._view, set(parts[0].columns)
    for part in parts[1:]:
        view = view.joined(part._view, seen.intersection(part.columns))
        seen.update(part.columns)
    for reader in rows.readers:
        stored = rows.members.unstacked.described_schema
        spark_fields.check_names_are_kept(stored, reader.manifest.described_schema)
    return Dataset(rows, view)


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
    """Writes rows to a dataset, as one commit.

    Args:
        data: A DataFrame of Spark, pandas or polars, an Arrow table or stream, a `Dataset`, a dict
            of columns, or an iterable of tables in memory.
        path: A folder, or [the URL](reliability.md#paths) of one in a bucket or on HDFS.
        mode: What to do if there is a dataset already: `"error"`, `"overwrite"`, `"append"`,
            `"ignore"`, or `"replace"`, which swaps [the partition](daily-job.md#add-a-day) that
            the data has. To swap several, give `replace_where`.
        dtypes: Element types by column. [A cast](python.md#casts) may round a float, but an
            overflow or a dropped fraction is an error.
        layouts: By column: `"dense"`; `"sparse"`, which drops +0.0 from rows that store every
            entry; or `"ragged"`, which stores vectors of unequal width as lists.
        shapes: The shape of one row by column, such as `(28, 28)`. It makes a list dense.
        engine: `"jvm"`, `"arrow"` or `"auto"`: [the code](spark.md#engines) that runs on Spark's
            executors. Other data takes only `"auto"`.
        shard_bytes: The size of a shard before any compression, 128 MiB by default. A task holds at
            most about twice that in memory.
        commit_id: A name for this commit. If the history has it already, the write does nothing, so
            a job can be run again safely. Inside `foreachBatch`, an append is named by itself.
        storage_options: As for `open`.
        single_writer: True says that nobody else writes there, which allows a store that cannot
            keep two writers apart.
        compression: `"zstd"` or `"none"`. The default is that of the dataset's latest write, and
            for a new dataset `"zstd"` in a bucket or on HDFS, and `"none"` in a local folder.
        partition_by: The partition columns. Later writes inherit them. Only an overwrite can
            change them, and `[]` then ends the partitioning.
        schema_mode: With `"merge"` in place of `"strict"`, an append or a replace may bring new
            columns and lack old ones.
        replace_where: Filters on the partition columns. A replace then swaps exactly the partitions
            that match, and refuses a row outside them.
        if_version: The version that the data was made from. A replace or an overwrite then fails if
            a later commit changed rows that it would drop. If the data was [read from this
            dataset](daily-job.md#change-rows-that-are-there) with no `version`, the default is the
            version that was read.

    Returns:
        The new version.

    Raises:
        StoreError: There is a dataset already and the mode is `"error"`, or the store fails.
        SchemaError: The columns, widths, feature names or labels do not fit the dataset.
        ConflictError: Another commit stands in the way.
        Error: An option is wrong, or a value would be lost.

    Example:
        ```python
        nb.write(df, "export", dtypes={"features": "float32"}, compression="zstd")
        ```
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
    engines.check_engine_name(engine)
    store = open_store(path, storage_options)
    if engine != "auto" and not engines.is_dataframe(data):
        raise InvalidError("engine= has no effect on data that is no Spark DataFrame; omit it")
    with streams.exactly_once(store, settings) as settings:
        if engines.is_dataframe(data):
            return as_dataset(store, engines.write(data, store, settings, engine))
        stamps: set[str] = set()
        tables, copied = local_rows(data, stamps)

        def write_shards(job: Job) -> Written:
            return write_tables(job, tables(job), spark_fields.of(copied), copied)

        return as_dataset(store, Commit(store, settings).run(write_shards, lambda: stamps))


def local_rows(
    dataset: Any, stamps: set[str]
) -> tuple[Callable[[Job], Iterable[Struct]], ColumnType]:
    """The tables of any data that is no Spark DataFrame, and their type if it is a dataset.

    It adds the stamps that they carry to `stamps`.
    """
    if not isinstance(dataset, Dataset):
        return tables_of(dataset, stamps), UNKNOWN
    source, view = dataset._reader, dataset._view
    stamps.update(view.stamps(source))
    tables = view.copies(source)
    return lambda _: tables, view.copied_type(source)


def as_dataset(store: Store, manifest: Manifest) -> Dataset:
    """Opens a version as a `Dataset` with the default options."""
    return Dataset(Rows([Reader(store, manifest)]), View.plain())
