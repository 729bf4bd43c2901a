"""The functions that change a dataset in place. Each is one commit, and returns the new version."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ..format.files import PathLike
from ..spark import engines
from ..stores.locate import open_store
from ..table import tags
from ..table.filters import Filters
from ..table.settings import DEFAULT_SHARD_BYTES, WriteSettings
from ..table.versions import find_manifest
from ..upkeep import compaction, deletion, rewrites, updates
from .dataset import Dataset
from .opening import local_rows, plainly


def delete(
    path: PathLike,
    *,
    filters: Filters,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
    spark: Any = None,
) -> Dataset:
    """Drops the rows for which all the filters hold. `vacuum` then takes them off the disk.

    Only the shards that hold such a row are rewritten. With a SparkSession as `spark`, its
    executors read and write them.
    """
    store = open_store(path, storage_options)
    settings = WriteSettings(single_writer=single_writer)
    return plainly(store, deletion.delete(store, filters, settings, engines.runner(spark)))


def update(
    path: PathLike,
    data: Any,
    *,
    key: str | Iterable[str],
    filters: Filters | None = None,
    unmatched: str = "error",
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
) -> Dataset:
    """Sets or adds the other columns of `data` in the rows that have the same `key`.

    `data` is anything that `write` takes, and only its columns are written. `filters` limits the
    partitions that are searched. A key that matches no row is an error unless
    `unmatched="ignore"`, and one that is repeated in the data always is.
    """
    store = open_store(path, storage_options)
    asked = updates.Update(find_manifest(store, None), key, filters, unmatched)
    if engines.is_dataframe(data):
        work = partial(engines.update, asked, data)
    else:
        work = partial(updates.from_tables, asked, *local_rows(data))
    settings = WriteSettings(single_writer=single_writer)
    return plainly(store, rewrites.commit(asked.manifest, settings, work))


def compact(
    path: PathLike,
    *,
    shard_bytes: int = DEFAULT_SHARD_BYTES,
    compression: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
    spark: Any = None,
) -> Dataset:
    """Joins small shards within each partition, and the files of updates. Rows keep their order.

    With `compression`, it also rewrites every shard that has the other kind. With a SparkSession as
    `spark`, its executors read and write the shards.
    """
    store = open_store(path, storage_options)
    settings = WriteSettings(
        shard_bytes=shard_bytes, single_writer=single_writer, compression=compression
    )
    return plainly(store, compaction.compact(store, settings, engines.runner(spark)))


def tag(
    path: PathLike,
    name: str,
    version: int | str | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
) -> Dataset:
    """Names a version, by default the current one, which then outlives overwrites and vacuums."""
    store = open_store(path, storage_options)
    settings = WriteSettings(single_writer=single_writer)
    return plainly(store, tags.tag(store, name, version, settings))


def untag(
    path: PathLike,
    name: str,
    *,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
) -> Dataset:
    """Takes a tag away, so that a vacuum may free its version."""
    store = open_store(path, storage_options)
    return plainly(store, tags.untag(store, name, WriteSettings(single_writer=single_writer)))


def restore(
    path: PathLike,
    version: int | str,
    *,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
) -> Dataset:
    """Makes a new version that is like the one which a number or a tag names. It copies no row."""
    store = open_store(path, storage_options)
    return plainly(store, tags.restore(store, version, WriteSettings(single_writer=single_writer)))
