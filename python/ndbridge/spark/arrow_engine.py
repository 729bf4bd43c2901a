"""The arrow engine: `mapInArrow` and numpy. It needs no jar."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import reduce
from typing import Any, cast

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from ..arrays.concat import concat, copy
from ..arrays.nodes import Struct
from ..arrays.options import Conversion
from ..arrays.slices import small_slices
from ..arrays.types import ColumnType, merge, type_of
from ..dataset import schema
from ..dataset.commit import Commit
from ..dataset.manifest import Manifest
from ..dataset.reader import Reader
from ..dataset.writer import Written
from ..format.documents import Json
from ..format.encode import Encoded
from ..format.files import read_bytes
from . import schemas
from .failures import own_errors
from .shipping import is_connect, ship_package
from .tasks import to_table
from .to_arrow import empty_batch, table_to_arrow

_ROW_LIMIT = "spark.sql.execution.arrow.maxRecordsPerBatch"
_SAFE_ROWS = 256


def described(found: ColumnType, spark_schema: Json) -> ColumnType:
    return schema.with_spark_fields(found, {f["name"]: f for f in spark_schema["fields"]})


def empty_table(spark_schema: Json, conversion: Conversion) -> Struct:
    """What no rows convert to. Making it also refuses options that do not fit the schema."""
    return to_table(empty_batch(spark_schema), spark_schema, conversion)


def write(df: Any, commit: Commit, conversion: Conversion, shard_bytes: int) -> Manifest:
    if done := commit.begin():
        return done
    spark_schema = schemas.checked(df.schema.jsonValue())
    no_rows = type_of(empty_table(spark_schema, conversion))
    if commit.expected:
        schema.check_spark_fields(commit.expected, described(no_rows, spark_schema))
    settings = {
        "spark": spark_schema,
        "conversion": asdict(conversion),
        "store": commit.store.settings(),
        "shard_bytes": shard_bytes,
        "expected": commit.expected and schema.to_json(commit.expected),
    }
    written = Written()
    for cell in _collect(df, "write_shards", settings):
        written.add_json(json.loads(cell))
    found = described(written.schema or no_rows, spark_schema)
    return commit.finish(written.shards, found, conversion.layouts)


def collect(df: Any, conversion: Conversion) -> tuple[Struct, ColumnType]:
    spark_schema = schemas.checked(df.schema.jsonValue())
    no_rows = empty_table(spark_schema, conversion)
    cells = _collect(df, "pack", {"spark": spark_schema, "conversion": asdict(conversion)})
    if not cells:
        return no_rows, described(type_of(no_rows), spark_schema)
    found = reduce(merge, (schema.from_json(json.loads(cell)) for cell in cells[::2]))
    tables = [cast(Struct, read_bytes(cell)) for cell in cells[1::2]]
    return concat(tables) if len(tables) > 1 else copy(tables[0]), described(found, spark_schema)


def read(spark: Any, reader: Reader) -> Any:
    shards = len(reader.manifest.shards)
    settings = {
        "spark": schemas.spark_schema(reader.schema),
        "store": reader.store.settings(),
        "schema": schema.to_json(reader.schema),
        "shards": list(map(asdict, reader.manifest.shards)),
        "verify": reader.verify,
    }
    return _to_rows(spark.range(0, shards, 1, max(shards, 1)), "read_shards", settings)


def create(spark: Any, table: Struct, spark_schema: Json) -> Any:
    cells = []
    for part in small_slices(table):
        table_to_arrow(part, spark_schema)  # fails here and now, not in some later action
        cells.append((Encoded(part, checksums=False).to_bytes(),))
    return _to_rows(spark.createDataFrame(cells, "cell binary"), "unpack", {"spark": spark_schema})


def _map(df: Any, task: str, settings: Json, output: Any) -> Any:
    module = f"{ship_package(df.sparkSession)}.spark.tasks"

    def run(batches: Iterable[Any]) -> Iterator[Any]:
        # Pickled by value, so it may use nothing of this package but through the shipped copy.
        import importlib

        yield from getattr(importlib.import_module(module), task)(batches, settings)

    return df.mapInArrow(run, output)


def _plain_names(count: int) -> list[str]:
    """`mapInArrow` fails on a name with a dot or a backtick."""
    return [f"c{number}" for number in range(count)]


def _to_rows(df: Any, task: str, settings: Json) -> Any:
    fields = settings["spark"]["fields"]
    plain = [f | {"name": n} for f, n in zip(fields, _plain_names(len(fields)), strict=True)]
    rows = _map(df, task, settings, StructType.fromJson(schemas.struct(plain)))
    return rows.toDF(*(field["name"] for field in fields))


def _collect(df: Any, task: str, settings: Json) -> list[bytes]:
    plain = _with_bounded_batches(df, settings["spark"]).toDF(*_plain_names(len(df.columns)))
    with own_errors():
        return [row[0] for row in _map(plain, task, settings, "cell binary").collect()]


def _with_bounded_batches(df: Any, spark_schema: Json) -> Any:
    """Spark 3.5 bounds a batch by rows alone, and hangs when 10,000 wide ones exhaust its memory.

    The lower limit goes on a clone of the session, so that the caller's setting never changes.
    """
    spark = df.sparkSession
    fixed_size = all(schemas.dtype_of(field["type"]) for field in spark_schema["fields"])
    if fixed_size or is_connect(spark) or not spark.version.startswith("3."):
        return df
    clone = spark._jsparkSession.cloneSession()
    if not 0 < int(clone.conf().get(_ROW_LIMIT)) < _SAFE_ROWS:
        clone.conf().set(_ROW_LIMIT, str(_SAFE_ROWS))
    plan = df._jdf.queryExecution().analyzed()
    return DataFrame(spark._jvm.org.apache.spark.sql.Dataset.ofRows(clone, plan), spark)
