"""The functions that change a dataset in place. Each is one commit, and returns the new version."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ..arrays.options import column_names
from ..format.files import PathLike
from ..spark import engines
from ..stores.locate import open_store
from ..table import spark_fields, tags
from ..table.filters import Filters
from ..table.settings import DEFAULT_SHARD_BYTES, WriteSettings
from ..table.versions import find_manifest
from ..upkeep import compaction, deletion, dropping, rewrites, updates
from .dataset import Dataset
from .opening import as_dataset, local_rows


def delete(
    path: PathLike,
    *,
    filters: Filters,
    keep_tagged: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
    spark: Any = None,
) -> Dataset:
    """Drops the rows that match, in one commit. `vacuum` later takes them off the disk.

    Only the shards that hold a match are rewritten, and a label that no other row uses is blanked.
    Filters on partition columns alone are retention: they drop whole partitions, read no shard, and
    leave tags and labels alone.

    Args:
        path: The dataset's folder or URL.
        filters: The rows to drop, as for `Dataset.filter`. A row with a null matches no comparison,
            and so stays.
        keep_tagged: True goes ahead though a tagged version may hold a match, and so keeps it.
        storage_options: As for `open`.
        single_writer: As for `write`.
        spark: A session, classic or Connect, whose executors then do the work in place of this
            machine's threads. They need what the [arrow engine](spark.md#engines) needs.

    Returns:
        The new version, or the current one if no row matches in any version that can be restored.

    Raises:
        SchemaError: A filter names a column that is not there.
        ConflictError: A tagged version may hold a match.

    Example:
        ```python
        after = nb.delete("visits", filters=[("user", "in", [3, 4])])
        ```
    """
    store = open_store(path, storage_options)
    settings = WriteSettings(single_writer=single_writer)
    runner = engines.runner(spark)
    return as_dataset(store, deletion.delete(store, filters, keep_tagged, settings, runner))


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
    """Sets or adds columns in the rows that have the same key, in one commit.

    Only those columns are written, unless they replace text or bytes, whose shards are then written
    anew. A row with no match keeps its values, or is null in a new column. [Late
    labels](daily-job.md#take-in-late-labels) has the details.

    Args:
        path: The dataset's folder or URL.
        data: Anything that `write` takes, with the key and the columns to set. Its values are
            converted as those of an append are.
        key: One or several columns, or fields such as `"user.id"`. A key with a null or a NaN in it
            matches nothing.
        filters: Filters on the partition columns, which limit the partitions that are searched.
        unmatched: `"error"` or `"ignore"`: what to do with a key that matches no row.
        storage_options: As for `open`.
        single_writer: As for `write`.

    Returns:
        The new version.

    Raises:
        SchemaError: A column does not fit the dataset.
        ConflictError: Another commit wrote rows to the searched partitions meanwhile.
        Error: A key is repeated in the data or matches no row, or a partition column would change.

    Example:
        ```python
        nb.update("visits", {"user": [1, 2], "churned": [True, False]}, key="user")
        ```
    """
    store = open_store(path, storage_options)
    asked = updates.Update(find_manifest(store, None), key, filters, unmatched)
    if engines.is_dataframe(data):
        work = partial(engines.update, asked, data)
    else:
        tables, copied = local_rows(data, set())
        work = partial(updates.from_tables, asked, tables, spark_fields.of(copied))
    settings = WriteSettings(single_writer=single_writer)
    return as_dataset(store, rewrites.commit(asked.manifest, settings, work))


def drop_columns(
    path: PathLike,
    columns: Iterable[str],
    *,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
    spark: Any = None,
) -> Dataset:
    """Removes columns, in one commit. `vacuum` later takes their values off the disk.

    A file that an update wrote for them alone just goes, and any other that holds them is written
    anew. A tagged version keeps them. Their names are then free for columns of any type.

    Args:
        path: The dataset's folder or URL.
        columns: Their names. None of them may be a partition column.
        storage_options: As for `open`.
        single_writer: As for `write`.
        spark: A session, classic or Connect, whose executors then do the work in place of this
            machine's threads. They need what the [arrow engine](spark.md#engines) needs.

    Returns:
        The new version.

    Raises:
        SchemaError: There is no such column.
        Error: One is a partition column, or no column would be left.

    Example:
        ```python
        assert "pages" not in nb.drop_columns("visits", ["pages"])
        ```
    """
    store, names = open_store(path, storage_options), column_names(columns)
    settings = WriteSettings(single_writer=single_writer)
    return as_dataset(store, dropping.drop_columns(store, names, settings, engines.runner(spark)))


def compact(
    path: PathLike,
    *,
    shard_bytes: int = DEFAULT_SHARD_BYTES,
    compression: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
    spark: Any = None,
) -> Dataset:
    """Joins the small neighbouring shards of each partition, and folds in the files of updates.

    It keeps every value and the order of the rows. It holds about 512 MiB of rows at once, or one
    new shard if that is more. `vacuum` later frees the old shards.

    Args:
        path: The dataset's folder or URL.
        shard_bytes: The size of the new shards, as for `write`.
        compression: `"zstd"` or `"none"`. It also rewrites every shard that has the other kind.
        storage_options: As for `open`.
        single_writer: As for `write`.
        spark: A session, classic or Connect, whose executors then do the work in place of this
            machine's threads. They need what the [arrow engine](spark.md#engines) needs.

    Returns:
        The new version, or the current one if there is nothing to join.

    Raises:
        ConflictError: Another commit changed the shards that it was joining.

    Example:
        ```python
        nb.compact("visits", compression="zstd")
        ```
    """
    store = open_store(path, storage_options)
    settings = WriteSettings(
        shard_bytes=shard_bytes, single_writer=single_writer, compression=compression
    )
    return as_dataset(store, compaction.compact(store, settings, engines.runner(spark)))


def tag(
    path: PathLike,
    name: str,
    version: int | str | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
) -> Dataset:
    """Names a version, which then outlives every overwrite and vacuum.

    Tagging is itself a commit, and so makes a newer version than the one that it names. Train from
    `open(path, version=name)`, so that your checkpoints are of the version that is kept.

    Args:
        path: The dataset's folder or URL.
        name: Any text but a number. To move a tag, `untag` it first.
        version: A number or another tag. The default is the current version.
        storage_options: As for `open`.
        single_writer: As for `write`.

    Returns:
        The new version.

    Raises:
        Error: The name is taken, or a vacuum has freed that version.

    Example:
        ```python
        nb.tag("visits", "model-v7")
        pinned = nb.open("visits", version="model-v7")
        ```
    """
    store = open_store(path, storage_options)
    settings = WriteSettings(single_writer=single_writer)
    return as_dataset(store, tags.tag(store, name, version, settings))


def untag(
    path: PathLike,
    name: str,
    *,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
) -> Dataset:
    """Takes a tag away, so that a vacuum may free its version.

    Args:
        path: The dataset's folder or URL.
        name: The tag.
        storage_options: As for `open`.
        single_writer: As for `write`.

    Returns:
        The new version.

    Raises:
        Error: There is no such tag.

    Example:
        ```python
        nb.tag("visits", "model-v7")
        nb.untag("visits", "model-v7")
        ```
    """
    store = open_store(path, storage_options)
    return as_dataset(store, tags.untag(store, name, WriteSettings(single_writer=single_writer)))


def restore(
    path: PathLike,
    version: int | str,
    *,
    undo_deletes: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
) -> Dataset:
    """Makes a new version with the rows, schema, partitioning and options of an earlier one.

    It copies no row.

    Args:
        path: The dataset's folder or URL.
        version: A number or a tag.
        undo_deletes: True goes ahead though a later `delete` erased rows, which then come back.
        storage_options: As for `open`.
        single_writer: As for `write`.

    Returns:
        The new version.

    Raises:
        ConflictError: Another commit changed rows meanwhile.
        Error: There is no such version, a vacuum has freed it, or rows were erased since.

    Example:
        ```python
        nb.write({"mistake": [1]}, "visits", mode="overwrite")
        assert len(nb.restore("visits", 1)) == len(ds)
        ```
    """
    store = open_store(path, storage_options)
    settings = WriteSettings(single_writer=single_writer)
    return as_dataset(store, tags.restore(store, version, undo_deletes, settings))
