"""The jvm engine: the Scala data source, added to the Spark application that is running."""

import json
import shutil
import threading
from contextlib import suppress
from dataclasses import astuple
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from ..errors import StoreError
from ..format.documents import Json
from ..read.reader import Kept, Reader
from ..stores.store import Store, new_scratch_path
from ..table import schema, spark_fields
from ..table.writer import Job, Written
from ..version import __version__
from . import hadoop, names, shown_rows
from .failures import first_line, own_errors
from .shipping import add_artifact, is_connect, shares_disk, staging_folder

JARS = Path(__file__).parent / "jars"
_lock = threading.Lock()
_added: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()  # the jar of each classic session


def jar_obstacle(spark: Any, store: Store) -> str | None:
    """Adds the jar, and returns the reason why this engine cannot run, if there is one."""
    if not any(JARS.glob("*.jar")):
        return "this installation of ndbridge has no jars, so only the arrow engine is there"
    try:
        scala = _scala_version(spark)
        jar = JARS / f"ndbridge_{scala}.jar"
        if not jar.exists():
            return f"ndbridge has no jar for Scala {scala}"
        _add_jar(spark, jar)
        return _ask_jar(spark, __version__, store.hadoop_url().partition(":")[0]) or None
    except Exception as refusal:
        return f"Spark refused the jar: {first_line(refusal)}"


def store_obstacle(spark: Any, store: Store, path: str, writes: bool) -> str | None:
    """The reason why Spark's Hadoop cannot read the file at `path`, or write beside it."""
    if shares_disk(spark) and not store.is_remote:
        return None
    try:
        _ = _load_dataframe(spark, store, _reach=path, _writes=writes).schema
    except Exception as refusal:
        return f"Spark's Hadoop cannot reach {store.location}: {first_line(refusal)}"
    return None


def write(df: Any, spark_schema: Json, job: Job) -> Written:
    store, reply = job.store, new_scratch_path()
    expected = schema.to_json(job.expected, with_spark=False)
    options = job.settings.to_json() | hadoop.settings(store)
    options["_job"] = {"prefix": job.prefix, "expected": expected, "reply": reply}
    options["_durable"] = store.durable
    del options["mode"]  # which is for the commit
    writer = df.write.format("ndbridge").mode("append")
    written = Written()
    try:
        with own_errors():
            writer.options(**_as_text(options)).save(store.hadoop_url())
        source = store.open(reply)
        written.add_json(json.loads(source.read(0, source.size).tobytes()))
    finally:
        with suppress(StoreError):  # a writer need not be allowed to delete
            store.delete(reply)
    fields = {field["name"]: field for field in spark_schema["fields"]}
    written.schema = spark_fields.describe_export(written.schema, fields)
    return written


def read(spark: Any, reader: Reader, kept: Kept | None, shown: shown_rows.Shown) -> Any:
    spark_schema, view = shown.spark_schema(shown.rows_of(reader)), shown.view_as_json(reader)
    numbered = names.differ_only_in_case(spark_schema)
    options = {
        "version": reader.manifest.version,
        "verify": reader.settings.verify,
        "row_numbers": shown.numbers,
        "_source_rows": shown.counts_stored_rows,
        "_view": view and view | {"schema": json.dumps(spark_schema)},
        "_numbered": numbered,
        "_latest": not reader.settings.is_pinned,
        "_seal": reader.manifest.seal,
        "_filters": list(map(astuple, reader.settings.filters)) or None,
        "_kept": None if kept is None else json.dumps(shown_rows.bitmaps(reader, kept)),
    }
    df = _load_dataframe(spark, reader.store, **options)
    return names.restored(df, spark_schema) if numbered else df


def _load_dataframe(spark: Any, store: Store, **options: Any) -> Any:
    source = spark.read.format("ndbridge").options(**_as_text(options | hadoop.settings(store)))
    return source.load(store.hadoop_url())


def _as_text(options: dict[str, Any]) -> dict[str, str]:
    given = {key: value for key, value in options.items() if value not in (None, {})}
    return {
        key: value if isinstance(value, str) else json.dumps(value) for key, value in given.items()
    }


@lru_cache(maxsize=4)
def _ask_jar(spark: Any, release: str, scheme: str) -> str:
    """Asks the jar why it cannot run, since adding one can report success and load nothing."""
    return _call_static_method(spark, "ndbridge.spark.Probe", "obstacle", release, scheme, "")


def _call_static_method(spark: Any, *arguments: str) -> str:
    named = {f"a{number}": argument for number, argument in enumerate(arguments)}
    query = f"SELECT reflect({', '.join(f':{name}' for name in named)}) FROM VALUES (1)"
    return str(spark.sql(query, args=named).collect()[0][0])


@lru_cache(maxsize=4)
def _scala_version(spark: Any) -> str:
    if is_connect(spark):
        version = _call_static_method(spark, "scala.util.Properties", "versionNumberString")
    else:
        version = spark._jvm.scala.util.Properties.versionNumberString()
    return ".".join(version.split(".")[:2])


def _add_jar(spark: Any, jar: Path) -> None:
    """Adds the jar before each use: classic Spark shows it to one thread, Connect to a session."""
    with _lock:
        staged = _staged_copy(jar)
        if is_connect(spark):
            add_artifact(spark, staged)
        elif _added.get(spark) != staged or not _is_visible(spark):
            spark.sql(f"ADD JAR '{staged.as_posix()}'")
            _added[spark] = staged


def _is_visible(spark: Any) -> bool:
    """True if this thread sees the jar. Asking takes a tenth of the time of adding it again."""
    loader = spark._jvm.Thread.currentThread().getContextClassLoader()
    return loader.getResource("ndbridge/spark/Probe.class") is not None


@cache
def _staged_copy(jar: Path) -> Path:
    return Path(shutil.copyfile(jar, staging_folder() / f"{jar.stem}-{__version__}.jar"))
