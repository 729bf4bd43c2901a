"""Chooses the engine. pyspark and pyarrow are imported only once Spark is used."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..arrays.concat import copy
from ..arrays.nodes import Struct
from ..arrays.options import Conversion, check_choice
from ..arrays.types import ColumnType, type_of
from ..dataset.commit import Commit, settled
from ..dataset.manifest import Manifest
from ..dataset.reader import Reader
from ..dataset.writer import SCRATCH_SHARD_BYTES
from ..errors import EngineError, UnsupportedError, require
from ..stores.local import LocalStore
from ..stores.store import Store
from . import jvm_engine, schemas
from .shipping import is_connect

_log = logging.getLogger("ndbridge")


def check_name(engine: str) -> None:
    check_choice("engine", engine, ("auto", "jvm", "arrow"))


def is_dataframe(value: Any) -> bool:
    return _is_pyspark(value, "DataFrame")


def write(
    df: Any, commit: Commit, conversion: Conversion, shard_bytes: int, engine: str
) -> Manifest:
    check_frame(df)
    chosen = _choose(df.sparkSession, commit.store, engine, commits=not commit.single_writer)
    manifest: Manifest = chosen.write(df, commit, conversion, shard_bytes)
    return manifest


def read(spark: Any, reader: Reader, engine: str) -> Any:
    check_name(engine)
    _check_session(spark)
    return _choose(spark, reader.store, engine, commits=False).read(spark, reader)


def shares_disk(spark: Any) -> bool:
    """Whether the executors are known to run on this machine."""
    return not is_connect(spark) and bool(spark.sparkContext.master.startswith("local"))


def collect(df: Any, conversion: Conversion, engine: str) -> tuple[Struct, ColumnType]:
    check_name(engine)
    if not shares_disk(df.sparkSession):
        if engine == "jvm":
            raise EngineError('to_numpy has the jvm engine only under a local master; use "auto"')
        return collect_in_memory(df, conversion)
    # Executors on this machine can hand over files, which spares the driver JVM's heap.
    with spooled(df, conversion, engine) as reader:
        table = reader.read(0, reader.rows, list(reader.schema.fields))
        return table if len(reader.manifest.shards) > 1 else copy(table), reader.schema


def collect_in_memory(df: Any, conversion: Conversion) -> tuple[Struct, ColumnType]:
    check_frame(df)
    table, found = _arrow().collect(df, conversion)
    return table, settled(found, conversion.layouts)


@contextmanager
def spooled(df: Any, conversion: Conversion, engine: str) -> Iterator[Reader]:
    with tempfile.TemporaryDirectory(prefix="ndbridge-") as folder:
        commit = Commit(LocalStore(folder, durable=False), "error")
        manifest = write(df, commit, conversion, SCRATCH_SHARD_BYTES, engine)
        yield Reader(commit.store, manifest, verify=False)


def create(spark: Any, table: Struct, schema: Any) -> Any:
    _check_session(spark)
    if isinstance(schema, str):
        schema = spark.createDataFrame([], schema).schema
    if schema is None:
        return _arrow().create(spark, table, schemas.spark_schema(type_of(table)))
    if not _is_pyspark(schema, "StructType"):
        raise UnsupportedError(f"schema must be a StructType or a DDL string, found {schema!r}")
    return _arrow().create(spark, table, schemas.checked(schema.jsonValue()))


def _choose(spark: Any, store: Store, engine: str, commits: bool) -> Any:
    if engine == "arrow":
        return _arrow()
    reason: str | None = 'Hadoop does not see storage_options; if it has its own, say engine="jvm"'
    if engine == "jvm" or not store.settings().get("storage_options"):
        reason = jvm_engine.obstacle(spark, store, commits)
    if reason is None:
        _log.info("using the jvm engine")
        return jvm_engine
    if engine == "jvm":
        raise EngineError(f'the jvm engine cannot run: {reason}; use engine="auto" or "arrow"')
    _log.warning("using the slower arrow engine: %s", reason)
    return _arrow()


def _arrow() -> Any:
    require("pyarrow", "spark")
    from . import arrow_engine

    return arrow_engine


def _is_pyspark(value: Any, name: str) -> bool:
    classes = type(value).__mro__
    return any(c.__name__ == name and c.__module__.startswith("pyspark.sql") for c in classes)


def _check_session(spark: Any) -> None:
    if not _is_pyspark(spark, "SparkSession"):
        raise UnsupportedError(f"expected a SparkSession, found {type(spark).__name__}")


def check_frame(df: Any) -> None:
    if df.isStreaming:
        raise UnsupportedError("a streaming DataFrame has no end; write from foreachBatch")
    schemas.checked(df.schema.jsonValue())
