"""The jvm engine: the Scala data source, added to the Spark application that is running."""

import json
import shutil
import threading
from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ..arrays.options import Conversion
from ..dataset.commit import Commit
from ..dataset.manifest import Manifest, find_manifest
from ..dataset.reader import Reader
from ..stores.store import Store
from ..version import __version__
from .failures import own_errors
from .shipping import is_connect, staging_folder

JARS = Path(__file__).parent / "jars"
_lock = threading.Lock()


def obstacle(spark: Any, store: Store, commits: bool) -> str | None:
    """Adds the jar, and returns the reason why this engine cannot run, if there is one."""
    if not any(JARS.glob("*.jar")):
        return "ndbridge was built without a JVM toolchain, so only the arrow engine is there"
    try:
        scala = _scala_version(spark)
        jar = JARS / f"ndbridge_{scala}.jar"
        if not jar.exists():
            return f"ndbridge has no jar for Scala {scala}"
        _add_jar(spark, jar)
        scheme = store.hadoop_url().partition(":")[0]
        return _ask_jar(spark, __version__, scheme, "commit" if commits else "") or None
    except Exception as refusal:
        return f"Spark refused the jar: {str(refusal).strip().splitlines()[:1]}"


def write(df: Any, commit: Commit, conversion: Conversion, shard_bytes: int) -> Manifest:
    options = {name: json.dumps(value) for name, value in asdict(conversion).items()}
    writer = df.write.format("ndbridge").mode(commit.mode).options(**options)
    writer = writer.options(
        shard_bytes=shard_bytes, commit_id=commit.id, single_writer=commit.single_writer
    )
    with own_errors():
        writer.option("_durable", commit.store.durable).save(commit.store.hadoop_url())
    return find_manifest(commit.store, None)


def read(spark: Any, reader: Reader) -> Any:
    source = spark.read.format("ndbridge")
    with own_errors():
        source = source.options(version=reader.manifest.version, verify=reader.verify)
        return source.load(reader.store.hadoop_url())


@lru_cache(maxsize=4)
def _ask_jar(spark: Any, release: str, scheme: str, need: str) -> str:
    """Adding a jar can report success and load nothing, so the jar itself is asked."""
    return _reflect(spark, "ndbridge.spark.Probe", "obstacle", release, scheme, need)


def _reflect(spark: Any, *arguments: str) -> str:
    named = {f"a{number}": argument for number, argument in enumerate(arguments)}
    query = f"SELECT reflect({', '.join(f':{name}' for name in named)}) FROM VALUES (1)"
    return str(spark.sql(query, args=named).collect()[0][0])


@lru_cache(maxsize=4)
def _scala_version(spark: Any) -> str:
    if is_connect(spark):
        version = _reflect(spark, "scala.util.Properties", "versionNumberString")
    else:
        version = spark._jvm.scala.util.Properties.versionNumberString()
    return ".".join(version.split(".")[:2])


def _add_jar(spark: Any, jar: Path) -> None:
    """Before every use: a classic Spark shows the jar to one thread, and Connect to one session."""
    with _lock:
        staged = _staged(jar)
        if is_connect(spark):
            spark.addArtifact(staged.as_uri())
        else:
            spark.sql(f"ADD JAR '{staged.as_posix()}'")


@cache
def _staged(jar: Path) -> Path:
    return Path(shutil.copyfile(jar, staging_folder() / f"{jar.stem}-{__version__}.jar"))
