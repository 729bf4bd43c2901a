"""An update from a DataFrame. Spark joins the keys, and executors write the column files."""

import json
import re
from functools import reduce
from typing import Any

from pyspark.sql import Window, functions

from ..arrays.inference import merge
from ..arrays.types import ColumnType, only
from ..arrow import spark_types
from ..errors import SchemaError
from ..format.documents import Json
from ..table import schema, spark_fields
from ..table.operations import Rewrite
from ..table.writer import Job
from ..upkeep import rewrites
from ..upkeep.updates import Update
from . import arrow_engine, names
from .tasks import ROW_BITS

_FLOATS = ("float", "double")
_TIMES = ("timestamp", "timestamp_ntz")
_NUMBER = re.compile(r"byte|short|integer|long|float|double|decimal\(\d+,\d+\)")


def from_frame(update: Update, df: Any, spark_schema: Json, job: Job) -> Rewrite:
    fields = {field["name"]: field for field in spark_schema["fields"]}
    changed = update.patched(fields)
    fitting = update.fitting(job).for_columns(fields)
    no_rows = arrow_engine.empty_table(spark_schema, fitting.settings.conversion)
    found = fitting.check(no_rows, fields)
    settings = {
        "spark": spark_schema,
        "job": rewrites.job_to_json(job),
        "fitting": fitting.to_json(),
        "source": update.source(update.operation(found)).to_json(),
        "shards": [shard.entry for shard in update.shards],
        "key": update.key,
        "changed": changed,
    }
    joined = _joined(update, df, fields)
    cells = arrow_engine.collect_cells(joined, "update_shards", settings)
    done = [json.loads(cell) for cell in cells]
    # Only the rows can show how wide the vectors of a new column are, and how sparse.
    found = reduce(merge, (schema.from_json(result["found"]) for result in done), found)
    operation = update.operation(spark_fields.describe_export(found, fields))
    spark_fields.check_names_are_kept(update.manifest.described_schema, operation.given)
    return rewrites.combined(operation, done)


def _joined(update: Update, df: Any, fields: dict[str, Json]) -> Any:
    """The data's rows by shard, each with its `place`, and whether its key `repeats`."""
    numbers = dict(zip(fields, names.numbers(len(fields)), strict=True))
    data, stored = df.toDF(*numbers.values()), _stored_keys(update, df.sparkSession, fields)
    ours, theirs = [], []
    for place, name in enumerate(update.key):
        kind = _key_type(name, update.key_types.fields[name], fields[name]["type"])
        is_padded = name in update.padded
        own = data[numbers[name]]
        if kind != fields[name]["type"] and _is_number(kind) and kind not in _FLOATS:
            fitted = functions.expr(f"try_cast({numbers[name]} as {kind})")
            own = functions.when(fitted == own, fitted)  # any other value matches nothing
        ours.append(_comparable(own, kind, is_padded).alias(f"k{place}"))
        theirs.append(_comparable(stored[f"c{place}"], kind, is_padded).alias(f"k{place}"))
    keys = [f"k{place}" for place in range(len(update.key))]
    data = data.select(*numbers.values(), *ours)
    is_whole = reduce(lambda a, b: a & b, (data[key].isNotNull() for key in keys))
    data = data.where(is_whole) if update.skips_unmatched else data
    repeats = is_whole & (functions.count("*").over(Window.partitionBy(*keys)) > 1)
    joined = data.withColumn("repeats", repeats).join(stored.select(*theirs, "place"), keys, "left")
    if update.skips_unmatched:
        joined = joined.where(joined["place"].isNotNull() | joined["repeats"])
    found = functions.coalesce("place", functions.lit(-1)).alias("place")
    joined = joined.select(*numbers.values(), found, "repeats")
    tasks = arrow_engine.tasks_for(update.shards)
    shard = functions.shiftright("place", ROW_BITS)
    return joined.repartition(tasks, shard).sortWithinPartitions("place")


def _stored_keys(update: Update, spark: Any, fields: dict[str, Json]) -> Any:
    """Each stored row's key and place. Times of no recorded kind come as the kind of the data."""
    manifest = update.manifest
    keys = spark_types.spark_schema(update.key_types)
    for field in keys["fields"]:
        if field["type"] in _TIMES and fields[field["name"]]["type"] in _TIMES:
            field["type"] = fields[field["name"]]["type"]
    place = {"name": "".join(update.key) + "_", "type": "long", "nullable": False, "metadata": {}}
    settings = {
        "spark": keys | {"fields": [*keys["fields"], place]},
        "store": manifest.log.store.settings(),
        "schema": schema.to_json(manifest.schema, with_spark=False),
        "columns": schema.to_json(
            only(manifest.schema, (p[0] for p in update.paths.values())), False
        ),
        "paths": update.paths,
        "kept": {},
        "row_numbers": place["name"],
        "first_rows": [number << ROW_BITS for number in range(len(update.shards))],
        "verify": True,
    }
    rows = arrow_engine.read_shards(spark, update.shards, settings)
    return rows.toDF(*names.numbers(len(update.key)), "place")


def _key_type(name: str, column: ColumnType, found: Any) -> Any:
    """The type in which a key is compared."""
    stored = spark_types.spark_field(name, column)["type"]
    stored = "float" if column.dtype == "float32" else stored  # which Spark may know as double
    is_alike = all(map(_is_number, (stored, found))) or (stored in _TIMES and found in _TIMES)
    if stored != found and not is_alike:
        raise SchemaError(f"the key {name!r}: expected {stored}, found {found}; cast it")
    return stored


def _is_number(kind: Any) -> bool:
    return isinstance(kind, str) and bool(_NUMBER.fullmatch(kind))


def _comparable(column: Any, kind: Any, is_padded: bool) -> Any:
    """The key as it is joined: text by its bytes, and a NaN as a null, which matches nothing."""
    if kind in _FLOATS:
        return functions.when(~functions.isnan(column), column.cast(kind))
    column = functions.rtrim(column) if is_padded else column
    return column.cast("binary") if kind == "string" else column
