"""Parquet. Vectors and feature names are understood from the schema that Spark leaves in it."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..arrays.from_python import check_names
from ..arrays.inference import type_of
from ..arrays.nodes import Struct
from ..arrow import pandas_index, spark_types
from ..arrow.extensions import check_schema
from ..arrow.from_spark import table_from_arrow
from ..arrow.pandas_index import is_unnamed, stored_levels
from ..arrow.to_arrow import table_to_arrow
from ..errors import DamagedError, SchemaError, about
from ..format.documents import Json
from ..table.spark_fields import attach, items_of, joined, lookup
from . import int96
from .calendars import SPARK_SCHEMA, correct_calendar
from .codec import CHUNK_BYTES, Content, Input, Options
from .inputs import reading


def read_parts(sources: list[Input], options: Options) -> list[Content]:
    """Reads files as one table. All footers come first, since columns and types may differ."""
    columns: dict[str, Any] = {}
    spark_fields: dict[str, Json | None] = {}
    files = []
    for source in sources:
        with reading(source.part), source.open() as stream:
            unit = int96.unit_for(partial(_open, stream), options.wants)
            file = _open(stream, unit)
            ranges = pandas_index.ranges(file.schema_arrow, file.metadata.num_rows)
            check_schema(_stored_schema(file), lambda n: options.wants(n) and not is_unnamed(n))
            files.append((source, unit, file.schema_arrow, ranges, _spark_fields(file)))
    index = {n for _, _, own, ranges, _ in files for n in (*ranges, *stored_levels(own))}
    unwanted = pandas_index.leftovers(index, options.index)

    def wants(name: str) -> bool:
        return options.wants(name) and name not in unwanted

    for source, _, own, ranges, fields in files:
        with reading(source.part):
            check_names(list(filter(wants, own.names)))
            check_schema(own, wants)
            for field in [*(pa.field(name, pa.int64()) for name in ranges), *own]:
                name, found = field.name, fields.get(field.name)
                known = columns.setdefault(name, field.type)
                if spark_fields.setdefault(name, found) is None or known != field.type:
                    spark_fields[name] = found if known == field.type else None
                elif found and wants(name):
                    with about(f"column {name!r}"):
                        spark_fields[name] = joined(spark_fields[name], found)
                if wants(name):
                    columns[name] = _common_type(name, known, field.type)
    options.check_columns(name for name in columns if name not in unwanted)
    schema = pa.schema({name: kind for name, kind in columns.items() if wants(name)})
    kept = [field for name in schema.names if (field := spark_fields[name])]
    checked = spark_types.checked(spark_types.struct(kept))["fields"] if kept else []
    fields = {field["name"]: field for field in checked}
    return [
        Content(_tables(source, unit, schema, fields), fields, tuple(index))
        for source, unit, *_ in files
    ]


def _open(stream: BinaryIO, int96_unit: str) -> Any:
    return pq.ParquetFile(
        stream, coerce_int96_timestamp_unit=int96_unit, buffer_size=1 << 20, pre_buffer=False
    )


def _stored_schema(file: Any) -> Any:
    """Reads the Arrow schema in the metadata. Older pyarrow's own drops extensions in maps."""
    stored = (file.metadata.metadata or {}).get(b"ARROW:schema")
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))) if stored else pa.schema([])


def _spark_fields(file: Any) -> dict[str, Json]:
    text = (file.metadata.metadata or {}).get(SPARK_SCHEMA)
    return (
        {field["name"]: field for field in json.loads(text)["fields"]} if text else _classes(file)
    )


def _classes(file: Any) -> dict[str, Json]:
    """Fields with labels, as Spark's `StringIndexer` makes them, for Hugging Face's class names."""
    described = json.loads((file.metadata.metadata or {}).get(b"huggingface", "{}"))
    fields = {}
    for column in file.schema_arrow:
        feature = lookup(described, "info", "features", column.name)
        if lookup(feature, "_type") == "ClassLabel" and column.type == pa.int64():
            labels = {"type": "nominal", "vals": list(map(str, items_of(feature, "names")))}
            field = spark_types.struct_field(column.name, "long", True)
            fields[column.name] = field | {"metadata": {"ml_attr": labels}}
    return fields


def _common_type(name: str, known: Any, found: Any) -> Any:
    """Widens two types to one. A value that it would change is refused later."""
    if known == found:
        return known
    plain = [k.value_type if pa.types.is_dictionary(k) else k for k in (known, found)]
    with suppress(pa.ArrowException):
        schemas = [pa.schema({name: kind}) for kind in plain]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        decimals = [len(re.findall(r"decimal\d+\(", str(kind))) for kind in (common, *plain)]
        if decimals[0] == max(decimals):  # Arrow would round one to a float
            return common
    raise SchemaError(f"column {name!r} is {found}, and {known} in earlier parts")


def _tables(
    source: Input, int96_unit: str, schema: Any, spark_fields: dict[str, Json]
) -> Iterator[Struct]:
    fields = [spark_fields.get(name, {"name": name, "type": None}) for name in schema.names]
    with source.open() as stream:
        file, start = _open(stream, int96_unit), 0
        metadata = file.metadata.metadata or {}
        ranges = pandas_index.ranges(file.schema_arrow, file.metadata.num_rows)
        for batch in _batches(file, schema.names):
            found = dict(zip(batch.schema.names, batch.columns, strict=True))
            for name, steps in ranges.items():
                found[name] = pa.array(steps.start + steps.step * (start + np.arange(len(batch))))
            arrays = [_cast_to_field(found.get(field.name), field, len(batch)) for field in schema]
            columns = table_from_arrow(pa.record_batch(arrays, schema.names), {"fields": fields})
            yield correct_calendar(Struct(columns.fields, len(batch)), metadata)
            start += len(batch)


def _batches(file: Any, names: list[str]) -> Iterator[Any]:
    """Reads batches, and checks their rows against the row groups. A footer's count may err."""
    groups = [file.metadata.row_group(n) for n in range(file.metadata.num_row_groups)]
    rows, found = sum(group.num_rows for group in groups), 0
    if not rows:
        yield pa.record_batch([], [])
        return
    values = sum(group.column(c).num_values for group in groups for c in range(group.num_columns))
    present = set(file.schema_arrow.names)
    for batch in file.iter_batches(
        max(1, CHUNK_BYTES * rows // max(8 * values, 1)),
        columns=None if present <= set(names) else [name for name in names if name in present],
    ):
        found += len(batch)
        yield batch
    if found != rows:
        raise DamagedError(f"its row groups should hold {rows:,} rows, but hold {found:,}")


def _cast_to_field(column: Any, field: Any, rows: int) -> Any:
    if column is None:
        return pa.nulls(rows, field.type)
    try:
        return column if column.type == field.type else column.cast(field.type)
    except pa.ArrowException as error:
        raise SchemaError(
            f"column {field.name!r} does not fit the {field.type} of other parts: {error}"
        ) from None


def write(stream: BinaryIO, content: Content, options: Options) -> None:
    """Writes Parquet in Spark's types, so that Spark reads it, vectors included."""
    tables = content.tables()
    first = next(tables)
    schema = spark_types.all_nullable(
        spark_types.spark_schema(attach(type_of(first), content.spark_fields))
    )
    arrow_schema = table_to_arrow(first.slice(0, 0), schema).schema
    metadata = {SPARK_SCHEMA: json.dumps(schema)}
    # Older pyarrow writes metadata only along with its own schema, which then repeats it.
    is_old = not hasattr(pq.ParquetWriter, "add_key_value_metadata")
    with pq.ParquetWriter(
        stream, arrow_schema.with_metadata(metadata), store_schema=is_old
    ) as writer:
        if not is_old:
            writer.add_key_value_metadata(metadata)
        for table in chain([first], tables):
            writer.write_batch(table_to_arrow(table, schema))
