"""The arrow engine: `mapInArrow` and numpy. It needs no jar."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import reduce
from typing import Any, cast
from weakref import WeakKeyDictionary

from pyspark.sql import DataFrame
from pyspark.sql.functions import udf
from pyspark.sql.types import StructField, StructType

from ..arrays.concat import concat, copy
from ..arrays.inference import merge, type_of
from ..arrays.nodes import Struct
from ..arrays.options import Conversion
from ..arrays.slices import small_slices
from ..arrays.types import ColumnType
from ..arrow import spark_types
from ..arrow.to_arrow import empty_batch, table_to_arrow
from ..format.documents import Json
from ..format.encode import Encoded
from ..format.files import read_bytes
from ..read import stacks
from ..read.reader import Kept, Reader
from ..read.rows import Rows
from ..stores.store import Store
from ..table import schema, spark_fields
from ..table.shards import Shard
from ..table.writer import Job, Written
from ..upkeep import tasks as upkeep_tasks
from ..upkeep.plans import Plan
from . import names, shown_rows
from .failures import own_errors
from .shipping import is_connect, shares_disk, ship_package
from .tasks import to_table

_ROW_LIMIT = "spark.sql.execution.arrow.maxRecordsPerBatch"
_SAFE_ROWS = 256
_LEAST_TASKS = 16
# One job of maintenance is bounded by what Connect sends at once, and by what a driver collects.
_JOB_TASKS, _JOB_TASK_BYTES, _JOB_RESULT_BYTES = 2048, 32 << 20, 512 << 20
_MAX_DEPTH = 62  # levels of nesting, past which Arrow's streams fail
_packages: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()  # on each session's executors


def obstacle(spark: Any, store: Store | None, path: str, compressed: bool) -> str | None:
    """Asks one executor whether it has the packages, and can read the file at `path`."""
    is_near = store is None or (shares_disk(spark) and not store.is_remote)
    settings = store.settings() if store and not is_near else None
    known = _packages.setdefault(spark, set())
    needed = [p for p in ("numpy", "pyarrow", *["zstandard"] * compressed) if p not in known]
    if not needed and is_near:
        return None
    module = f"{ship_package(spark)}.spark.preflight"

    def ask(_: int) -> str:
        import importlib

        return str(importlib.import_module(module).obstacle(settings, path, needed))

    answer = udf(ask, "string", useArrow=False)("id")
    reason: str = spark.range(1, numPartitions=1).select(answer).collect()[0][0]
    if not reason:
        known.update(needed)
    return reason or None


def described(found: ColumnType, spark_schema: Json) -> ColumnType:
    """Attaches the fields of Spark's schema to a table's type."""
    return spark_fields.describe_export(found, {f["name"]: f for f in spark_schema["fields"]})


def empty_table(spark_schema: Json, conversion: Conversion) -> Struct:
    """Converts a batch of no rows, which also refuses options that do not fit the schema."""
    return to_table(empty_batch(spark_schema), spark_schema, conversion)


def write(df: Any, spark_schema: Json, job: Job) -> Written:
    fields = {field["name"]: field for field in spark_schema["fields"]}
    no_rows = job.check(empty_table(spark_schema, job.settings.conversion), fields)
    written = Written()
    for cell in collect_cells(df, "write_shards", {"spark": spark_schema, "job": job.to_json()}):
        written.add_json(json.loads(cell))
    return Written(written.shards, described(written.schema or no_rows, spark_schema))


def collect(df: Any, conversion: Conversion) -> tuple[Struct, ColumnType]:
    spark_schema = spark_types.checked(df.schema.jsonValue())
    no_rows = empty_table(spark_schema, conversion)
    cells = collect_cells(df, "pack", {"spark": spark_schema, "conversion": asdict(conversion)})
    if not cells:
        return no_rows, described(type_of(no_rows), spark_schema)
    found = reduce(merge, (schema.from_json(json.loads(cell)) for cell in cells[::2]))
    tables = [cast(Struct, read_bytes(cell)) for cell in cells[1::2]]
    return concat(tables) if len(tables) > 1 else copy(tables[0]), described(found, spark_schema)


def read(spark: Any, reader: Reader, kept: Kept | None, shown: shown_rows.Shown) -> Any:
    kept = Rows([reader]).kept[0] if kept is None else kept
    shards = [reader.shards[number] for number in kept]
    settings = {
        "spark": shown.spark_schema(rows := shown.rows_of(reader)),
        "store": reader.store.settings(),
        "schema": schema.to_json(reader.schema, with_spark=False),
        "columns": schema.to_json(rows.unstacked.schema, with_spark=False),
        "stacks": stacks.to_plain(shown.stacks),
        "kept": shown_rows.bitmaps(reader, kept),
        "view": asdict(shown.view),
        "row_numbers": shown.numbers,
        "counts_stored_rows": shown.counts_stored_rows,
        "first_rows": shown.first_rows(reader, kept),
        "verify": reader.settings.verify,
        "stamps": shown.view.stamps(rows),
    }
    return read_shards(spark, shards, settings)


def read_shards(spark: Any, shards: Sequence[Shard], settings: Json) -> Any:
    numbers = spark.range(0, len(shards), 1, tasks_for(shards))
    return _to_rows(numbers, "read_shards", settings | {"shards": [s.entry for s in shards]})


def tasks_for(shards: Sequence[Shard]) -> int:
    """How many tasks read these shards. Opening one counts as 4 MB, as for Spark's files."""
    cost = sum(shard.decoded_bytes + (4 << 20) for shard in shards)
    return max(1, min(len(shards), max(_LEAST_TASKS, cost >> 27)))


def create(spark: Any, table: Struct, spark_schema: Json) -> Any:
    """Makes a DataFrame of a table in memory."""
    cells = []
    for part in small_slices(table):
        table_to_arrow(part, spark_schema)  # fails here and now, not in some later action
        cells.append((Encoded(part, checksums=False).to_bytes(),))
    return _to_rows(spark.createDataFrame(cells, "cell binary"), "unpack", {"spark": spark_schema})


def run(spark: Any, plan: Plan) -> Iterator[tuple[Json, Json]]:
    """Runs each of the plan's tasks as one of Spark's, which keeps only one attempt's result."""
    shared = upkeep_tasks.shared(plan)
    for tasks, texts in _split_into_jobs(plan):
        numbers = spark.range(0, len(tasks), 1, len(tasks))
        with own_errors():
            settings = {"shared": shared, "tasks": texts}
            cells = _map_task(numbers, "maintain", settings, "cell binary").collect()
        for task, (cell,) in zip(tasks, cells, strict=True):
            yield task, upkeep_tasks.parse(cell)


def _split_into_jobs(plan: Plan) -> Iterator[tuple[list[Json], list[str]]]:
    tasks: list[Json] = []
    texts: list[str] = []
    sent = returned = 0
    for task in plan.tasks:
        tasks.append(task)
        texts.append(upkeep_tasks.dump(task))
        sent += len(texts[-1])
        returned += min(plan.result_bytes, 8 * task["bytes"])  # a result grows with what was read
        if len(tasks) == _JOB_TASKS or sent > _JOB_TASK_BYTES or returned > _JOB_RESULT_BYTES:
            yield tasks, texts
            tasks, texts, sent, returned = [], [], 0, 0
    if tasks:
        yield tasks, texts


def _map_task(df: Any, task: str, settings: Json, output: Any) -> Any:
    if "spark" in settings:
        spark_types.check_depth(settings["spark"], _MAX_DEPTH, in_arrow=True)
    module = f"{ship_package(df.sparkSession)}.spark.tasks"

    def run(batches: Iterable[Any]) -> Iterator[Any]:
        # Pickled by value, so it may use nothing of this package but through the shipped copy.
        import importlib

        yield from importlib.import_module(module).run(task, batches, settings)

    run.__name__ = ", ".join(settings.get("stamps") or [task])  # which Spark's plan shows
    return df.mapInArrow(run, output)


def _to_rows(df: Any, task: str, settings: Json) -> Any:
    """Maps the DataFrame through a task that yields rows, and names their columns."""
    # Renamed once parsed, since the JSON keeps a string's collation under its field's name.
    fields = StructType.fromJson(settings["spark"]).fields
    plain = [
        StructField(number, field.dataType, field.nullable, field.metadata)
        for number, field in zip(names.numbers(len(fields)), fields, strict=True)
    ]
    return _map_task(df, task, settings, StructType(plain)).toDF(*(field.name for field in fields))


def collect_cells(df: Any, task: str, settings: Json) -> list[bytes]:
    """Runs a task of `tasks.py` over the DataFrame, and collects the bytes that it yields."""
    plain = _with_bounded_batches(df, settings["spark"]).toDF(*names.numbers(len(df.columns)))
    with own_errors():
        return [row[0] for row in _map_task(plain, task, settings, "cell binary").collect()]


def _with_bounded_batches(df: Any, spark_schema: Json) -> Any:
    """Lowers the rows of a batch, in a clone of the session so that the caller's setting stays.

    Spark 3.5 bounds a batch by rows alone, and hangs when 10,000 wide ones exhaust its memory.
    """
    spark = df.sparkSession
    fixed_size = all(spark_types.dtype_of(field["type"]) for field in spark_schema["fields"])
    if fixed_size or is_connect(spark) or not spark.version.startswith("3."):
        return df
    clone = spark._jsparkSession.cloneSession()
    if not 0 < int(clone.conf().get(_ROW_LIMIT)) < _SAFE_ROWS:
        clone.conf().set(_ROW_LIMIT, str(_SAFE_ROWS))
    plan = df._jdf.queryExecution().analyzed()
    return DataFrame(spark._jvm.org.apache.spark.sql.Dataset.ofRows(clone, plan), spark)
