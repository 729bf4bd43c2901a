"""The way into this layer. pyspark and pyarrow are imported only once Spark is used."""

from typing import Any

from ..arrays.nodes import Struct
from ..arrays.options import Conversion, check_choice
from ..arrays.types import ColumnType, type_of
from ..dataset.commit import Commit, settled
from ..dataset.manifest import Manifest
from ..dataset.reader import Reader
from ..errors import UnsupportedError, require
from . import schemas

ENGINES = ("auto", "arrow")


def check_name(engine: str) -> None:
    check_choice("engine", engine, ENGINES)


def _is_pyspark(value: Any, name: str) -> bool:
    return any(
        c.__name__ == name and c.__module__.startswith("pyspark.sql") for c in type(value).__mro__
    )


def is_dataframe(value: Any) -> bool:
    return _is_pyspark(value, "DataFrame")


def _check_session(spark: Any) -> None:
    if not _is_pyspark(spark, "SparkSession"):
        raise UnsupportedError(f"expected a SparkSession, found {type(spark).__name__}")


def _checked_schema(df: Any) -> Any:
    if df.isStreaming:
        raise UnsupportedError("a streaming DataFrame has no end; write from foreachBatch")
    return schemas.checked(df.schema.jsonValue())


def write(
    df: Any, commit: Commit, conversion: Conversion, shard_bytes: int, engine: str
) -> Manifest:
    _checked_schema(df)
    return commit.begin() or _arrow().write(df, commit, conversion, shard_bytes)


def collect(df: Any, conversion: Conversion, engine: str) -> tuple[Struct, ColumnType]:
    check_name(engine)
    _checked_schema(df)
    table, found = _arrow().collect(df, conversion)
    return table, settled(found, conversion.layouts)


def read(spark: Any, reader: Reader, engine: str) -> Any:
    check_name(engine)
    _check_session(spark)
    return _arrow().read(spark, reader)


def create(spark: Any, table: Struct, schema: Any) -> Any:
    _check_session(spark)
    if isinstance(schema, str):
        schema = spark.createDataFrame([], schema).schema
    if schema is None:
        return _arrow().create(spark, table, schemas.spark_schema(type_of(table)))
    if not _is_pyspark(schema, "StructType"):
        raise UnsupportedError(f"schema must be a StructType or a DDL string, found {schema!r}")
    return _arrow().create(spark, table, schemas.checked(schema.jsonValue()))


def _arrow() -> Any:
    require("pyarrow", "spark")
    from . import arrow_engine

    return arrow_engine
