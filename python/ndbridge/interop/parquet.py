"""Parquet. Vectors and feature names are understood from the schema that Spark leaves in it."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ..arrays.from_python import check_names
from ..arrays.inference import type_of
from ..arrays.nodes import Struct
from ..arrow import spark_types
from ..arrow.from_spark import table_from_arrow
from ..arrow.to_arrow import table_to_arrow
from ..dataset.spark_fields import attach
from ..errors import DamagedError, InvalidError
from ..format.documents import Json
from .codec import CHUNK_BYTES, Content, Input, Options

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"


def read(source: Input, options: Options) -> Content:
    files = _files(source)
    with files[0].open() as stream:
        file = pq.ParquetFile(stream)
        text = (file.metadata.metadata or {}).get(_SPARK_SCHEMA)
    fields = spark_types.checked(json.loads(text))["fields"] if text else []
    spark_fields = {field["name"]: field for field in fields}
    return Content(chain.from_iterable(_tables(file, spark_fields) for file in files), spark_fields)


def _files(source: Input) -> list[Input]:
    if not source.path or not Path(source.path).is_dir():
        return [source]
    parts = sorted(path for path in Path(source.path).iterdir() if path.name[0] not in "._")
    if not parts or any(path.is_dir() for path in parts):
        raise InvalidError(
            "expected a dataset, or a folder of Parquet files with no partitions in it"
        )
    return [Input(str(path), lambda path=path: path.open("rb")) for path in parts]  # type: ignore[misc]


def _tables(source: Input, spark_fields: dict[str, Json]) -> Iterator[Struct]:
    with source.open() as stream:
        # Nanoseconds, the default for Spark's old timestamps, overflow before the year 1677.
        file = pq.ParquetFile(
            stream, coerce_int96_timestamp_unit="us", buffer_size=1 << 20, pre_buffer=False
        )
        arrow_schema, metadata = file.schema_arrow, file.metadata
        check_names(arrow_schema.names)
        schema = {
            "fields": [spark_fields.get(n, {"name": n, "type": None}) for n in arrow_schema.names]
        }
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        values = sum(
            group.column(c).num_values for group in groups for c in range(group.num_columns)
        )
        batches: Any = file.iter_batches(
            max(1, CHUNK_BYTES * metadata.num_rows // max(8 * values, 1))
        )
        if not metadata.num_rows:
            batches = [pa.RecordBatch.from_pylist([], arrow_schema)]
        try:
            for batch in batches:
                yield table_from_arrow(batch, schema)
        except OSError as error:
            raise DamagedError(f"{source.name} is damaged: {error}") from error


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    """In Spark's types, so that Spark reads it, vectors included."""
    tables = content.tables()
    first = next(tables)
    schema = _all_nullable(spark_types.spark_schema(attach(type_of(first), content.spark_fields)))
    arrow_schema = table_to_arrow(first.slice(0, 0), schema).schema
    metadata = {_SPARK_SCHEMA: json.dumps(schema)}
    # Older pyarrow writes metadata only along with its own schema, which then repeats it.
    is_old = not hasattr(pq.ParquetWriter, "add_key_value_metadata")
    with pq.ParquetWriter(
        stream, arrow_schema.with_metadata(metadata), store_schema=is_old
    ) as writer:
        if not is_old:
            writer.add_key_value_metadata(metadata)
        for table in chain([first], tables):
            writer.write_batch(table_to_arrow(table, schema))


def _all_nullable(spark_type: Any) -> Any:
    """As Spark reads Parquet anyway; and later rows may hold the nulls that the first lack."""
    if isinstance(spark_type, list):
        return list(map(_all_nullable, spark_type))
    if not isinstance(spark_type, dict) or spark_type["type"] == "udt":
        return spark_type
    flags = ("nullable", "containsNull", "valueContainsNull")
    return {
        k: k in flags or (v if k == "metadata" else _all_nullable(v)) for k, v in spark_type.items()
    }
