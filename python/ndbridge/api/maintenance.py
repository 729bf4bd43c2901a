"""`delete` and `compact`."""

from collections.abc import Mapping
from typing import Any

from ..format.files import PathLike
from ..spark.engines import runner
from ..stores.locate import open_store
from ..table.filters import Filters
from ..table.settings import DEFAULT_SHARD_BYTES, WriteSettings
from ..upkeep import compaction, deletion
from .dataset import Dataset
from .opening import plainly


def delete(
    path: PathLike,
    *,
    filters: Filters,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
) -> Dataset:
    """Drops the partitions for which all the filters hold, as one commit. `vacuum` frees them."""
    store = open_store(path, storage_options)
    settings = WriteSettings(single_writer=single_writer)
    return plainly(store, deletion.delete(store, filters, settings))


def compact(
    path: PathLike,
    *,
    shard_bytes: int = DEFAULT_SHARD_BYTES,
    compression: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    single_writer: bool = False,
    spark: Any = None,
) -> Dataset:
    """Joins small shards within each partition, as one commit. Rows and their order stay.

    With `compression`, it also rewrites every shard that has the other kind. With a SparkSession as
    `spark`, its executors read and write the shards.
    """
    store = open_store(path, storage_options)
    settings = WriteSettings(
        shard_bytes=shard_bytes, single_writer=single_writer, compression=compression
    )
    return plainly(store, compaction.compact(store, settings, runner(spark)))
