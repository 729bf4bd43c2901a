"""Chooses the engine. pyspark and pyarrow are imported only once Spark is used."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, reduce
from operator import getitem
from typing import Any, NamedTuple, Protocol

from ..arrays.concat import copy
from ..arrays.depth import MAX_DEPTH
from ..arrays.inference import type_of
from ..arrays.nodes import Struct
from ..arrays.options import Conversion, check_choice
from ..arrays.types import UNKNOWN, ColumnType
from ..arrow import spark_types
from ..errors import EngineError, UnsupportedError, require
from ..format.documents import Json
from ..read.reader import Kept, Reader
from ..read.rows import Rows
from ..read.settings import UNVERIFIED
from ..stores.local import LocalStore
from ..stores.store import Store
from ..table import spark_fields
from ..table.commit import Commit
from ..table.manifest import Manifest
from ..table.operations import Rewrite
from ..table.schema import settled
from ..table.settings import SCRATCH_SHARD_BYTES, WriteSettings
from ..table.versions import manifest_path
from ..table.writer import Job, Written
from ..upkeep.local import on_threads
from ..upkeep.plans import Plan, Runner
from ..upkeep.updates import Update
from . import hadoop, jvm_engine, names, streams
from .shipping import is_connect, shares_disk
from .shown_rows import Shown

_log = logging.getLogger("ndbridge")


class Engine(Protocol):
    """What the modules `jvm_engine` and `arrow_engine` both are."""

    def write(self, df: Any, spark_schema: Json, job: Job) -> Written:
        """Has executors write shards. `spark_schema` is from `check_frame`, as asking is slow."""

    def read(self, spark: Any, reader: Reader, kept: Kept | None, shown: Shown) -> Any:
        """Reads the `kept` rows, or for None all."""


class Access(NamedTuple):
    """What an engine must be able to do, which is checked before its job starts."""

    store: Store
    path: str  # a file to read, which the driver's Python can
    writes: bool
    compressed: bool


def check_engine_name(engine: str) -> None:
    check_choice("engine", engine, ("auto", "jvm", "arrow"))


def is_dataframe(value: Any) -> bool:
    return _is_pyspark(value, "DataFrame")


def write(df: Any, store: Store, settings: WriteSettings, engine: str) -> Manifest:
    _check_is_bounded(df)
    given = df.schema.jsonValue()
    if not settings.keeps_rows:  # which may yet give a type to a bare null
        _checked_schema(given)
    spark = df.sparkSession
    obstacle = _jar_obstacle(spark, store, engine)
    if engine == "auto" and (unobeyed := hadoop.unobeyed(store)):
        obstacle = f'Hadoop does not see {unobeyed[0]}; if it has its own, say engine="jvm"'

    is_skipped = True

    def write_shards(job: Job) -> Written:
        nonlocal is_skipped
        is_skipped = False
        expected = job.base.described_schema if job.base else UNKNOWN
        job = job.for_columns([field["name"] for field in given["fields"]])
        data = _cast_void_columns(df, given, expected)
        spark_schema = _checked_schema(given) if data is df else check_frame(data)
        added = {field["name"]: field for field in spark_schema["fields"]}
        spark_fields.appended(expected, added, rows_stay=settings.mode == "append")
        access = Access(store, job.marker, True, job.settings.compression == "zstd")
        return _choose_engine(spark, access, engine, obstacle).write(data, spark_schema, job)

    manifest = Commit(store, settings).run(write_shards, cache(lambda: [_plan_of(df)]))
    if is_skipped and streams.is_in_a_batch():
        # A stream saves its state only as a batch's rows are computed.
        df.write.format("noop").mode("append").save()
    return manifest


def update(asked: Update, df: Any, job: Job) -> Rewrite:
    _check_is_bounded(df)
    for name, path in asked.paths.items():
        if name not in df.columns and path[0] in df.columns:
            df = df.withColumn(
                name, reduce(getitem, path[1:], df[f"`{path[0].replace('`', '``')}`"])
            )
    data = _cast_void_columns(df, df.schema.jsonValue(), asked.manifest.described_schema)
    spark_schema = check_frame(data)
    is_compressed = job.settings.compression == "zstd" or asked.manifest.uses("zstd")
    _arrow(df.sparkSession, job.store, job.marker, is_compressed)
    from . import updates

    return updates.from_frame(asked, data, spark_schema, job)


def read(
    spark: Any,
    reader: Reader,
    engine: str,
    kept: Kept | None = None,
    shown: Shown | None = None,
) -> Any:
    check_engine_name(engine)
    _check_session(spark)
    compressed = reader.manifest.uses("zstd")
    access = Access(reader.store, manifest_path(reader.manifest.version), False, compressed)
    obstacle, shown = _jar_obstacle(spark, reader.store, engine), shown or Shown()
    if not shown.rows_of(reader).unstacked.is_uniform:
        obstacle = "it reads no datasets of unlike columns as one"
    return _choose_engine(spark, access, engine, obstacle).read(spark, reader, kept, shown)


def runner(spark: Any) -> Runner:
    """What runs the tasks of maintenance: the session's executors, or for None, threads."""
    if spark is None:
        return on_threads
    _check_session(spark)

    def on_executors(plan: Plan) -> Iterator[tuple[Json, Json]]:
        for source in {source.store.location: source for source in plan.sources}.values():
            _arrow(spark, source.store, manifest_path(source.version), plan.needs_zstd)
        yield from _arrow(spark).run(spark, plan)

    return on_executors


def register(spark: Any) -> None:
    """Makes `format("ndbridge")` work in a running session, for paths and temporary views.

    A classic Spark shows an added jar only to one thread, so call this in each that needs it.

    Args:
        spark: The session.

    Raises:
        Error: The [jvm engine](spark.md#engines) cannot run there. The message says why.

    Example:
        ```python
        nb.register(spark)
        assert spark.read.format("ndbridge").load(ds.path).count() == len(ds)
        ```
    """
    _check_session(spark)
    _jar_obstacle(spark, LocalStore("."), "jvm")
    if is_connect(spark):
        _log.warning(
            'Spark Connect may load a format("ndbridge") DataFrame anew for each action; to stay '
            'at one version, use nb.open(path).to_spark(spark), or give the option "version"'
        )


def collect(df: Any, conversion: Conversion, engine: str) -> tuple[Struct, ColumnType]:
    check_engine_name(engine)
    if not shares_disk(df.sparkSession):
        if engine == "jvm":
            raise EngineError('to_numpy has the jvm engine only under a local master; use "auto"')
        return collect_in_memory(df, conversion)
    # Executors on this machine can hand over files, which spares the driver JVM's heap.
    with spooled(df, conversion, engine) as rows:
        table = rows.read(0, rows.rows, list(rows.schema.fields))
        return table if len(rows.reader.shards) > 1 else copy(table), rows.schema


def collect_in_memory(df: Any, conversion: Conversion) -> tuple[Struct, ColumnType]:
    check_frame(df)
    table, found = _arrow(df.sparkSession).collect(df, conversion)
    return table, settled(found, conversion.layouts)


@contextmanager
def spooled(df: Any, conversion: Conversion, engine: str) -> Iterator[Rows]:
    """Exports the DataFrame to a temporary dataset, and yields its rows."""
    with tempfile.TemporaryDirectory(prefix="ndbridge-") as folder:
        store = LocalStore(folder, durable=False)
        settings = WriteSettings(conversion=conversion, shard_bytes=SCRATCH_SHARD_BYTES)
        yield Rows([Reader(store, write(df, store, settings, engine), UNVERIFIED)])


def create(spark: Any, table: Struct, schema: Any) -> Any:
    _check_session(spark)
    if isinstance(schema, str):
        schema = spark.createDataFrame([], schema).schema
    if schema is None:
        return _arrow(spark).create(spark, table, spark_types.spark_schema(type_of(table)))
    if not _is_pyspark(schema, "StructType"):
        raise UnsupportedError(f"schema must be a StructType or a DDL string, found {schema!r}")
    return _arrow(spark).create(spark, table, spark_types.checked(schema.jsonValue()))


def _plan_of(df: Any) -> str:
    """The text of a DataFrame's plan, which holds the stamp of each dataset that it reads."""
    if is_connect(df.sparkSession):
        return str(df._explain_string(extended=True))
    return str(df.alias("_")._jdf.queryExecution().optimizedPlan().toString())


def _cast_void_columns(df: Any, spark_schema: Json, expected: ColumnType) -> Any:
    types = {}
    for field in spark_schema["fields"]:
        name, found = field["name"], field["type"]
        if name in expected.fields and spark_types.has_void(found):
            known = spark_types.spark_field(name, expected.fields[name])["type"]
            types[name] = spark_types.without_void(found, known)
    return names.with_types(df, types) if types else df


def _jar_obstacle(spark: Any, store: Store, engine: str) -> str | None:
    reason = None if engine == "arrow" else jvm_engine.jar_obstacle(spark, store)
    if reason and engine == "jvm":
        raise _jvm_cannot_run(reason)
    return reason


def _choose_engine(spark: Any, access: Access, engine: str, obstacle: str | None) -> Engine:
    store, path, writes, compressed = access
    if engine != "arrow":
        reason = obstacle or jvm_engine.store_obstacle(spark, store, path, writes)
        if reason is None:
            _log.info("using the jvm engine")
            return jvm_engine
        if engine == "jvm":
            raise _jvm_cannot_run(reason)
        _log.warning("using the slower arrow engine: %s", reason)
    chosen: Engine = _arrow(spark, store, path, compressed)
    return chosen


def _jvm_cannot_run(reason: str) -> EngineError:
    return EngineError(f'the jvm engine cannot run: {reason}; use engine="auto" or "arrow"')


def _arrow(spark: Any, store: Store | None = None, path: str = "", compressed: bool = False) -> Any:
    """Imports the arrow engine. Raises if the driver or the executors cannot run it."""
    require("pyarrow", "spark")
    require("pandas", "spark")  # PySpark's mapInArrow asks for it
    from . import arrow_engine

    if reason := arrow_engine.obstacle(spark, store, path, compressed):
        raise EngineError(f"the arrow engine cannot run: {reason}")
    return arrow_engine


def _is_pyspark(value: Any, name: str) -> bool:
    classes = type(value).__mro__
    return any(c.__name__ == name and c.__module__.startswith("pyspark.sql") for c in classes)


def _check_session(spark: Any) -> None:
    if not _is_pyspark(spark, "SparkSession"):
        raise UnsupportedError(f"expected a SparkSession, found {type(spark).__name__}")


def _check_is_bounded(df: Any) -> None:
    if df.isStreaming:
        raise UnsupportedError("a streaming DataFrame has no end; write from foreachBatch")


def check_frame(df: Any) -> Json:
    """Raises unless the DataFrame can be exported. Returns its schema, as a manifest keeps it."""
    _check_is_bounded(df)
    return _checked_schema(df.schema.jsonValue())


def _checked_schema(given: Json) -> Json:
    spark_schema: Json = spark_types.checked(given)
    spark_types.check_depth(spark_schema, MAX_DEPTH - 1)  # the table is a level too
    return spark_schema
