"""Gets our code to executors that do not have it."""

import atexit
import hashlib
import os
import re
import shutil
import tempfile
import threading
import zipfile
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

_lock = threading.RLock()
_artifacts: WeakKeyDictionary[Any, set[Path]] = WeakKeyDictionary()


def is_connect(spark: Any) -> bool:
    return any(kind.__module__.startswith("pyspark.sql.connect") for kind in type(spark).__mro__)


def shares_disk(spark: Any) -> bool:
    """Whether the executors are known to run on this machine."""
    return not is_connect(spark) and bool(spark.sparkContext.master.startswith("local"))


def add_artifact(spark: Any, file: Path, pyfile: bool = False) -> None:
    """Adds a file to a Connect session once, since version 3.5 refuses the same file twice."""
    with _lock:
        added = _artifacts.setdefault(spark.client, set())
        if file not in added:
            spark.addArtifact(file.as_uri(), pyfile=pyfile)
            added.add(file)


@cache
def staging_folder() -> Path:
    """A private folder with a plain path: Spark mishandles spaces and escapes in some calls."""
    plain = re.fullmatch(r"[\w./:~\\-]+", tempfile.gettempdir(), re.ASCII)
    shared = os.environ.get("PUBLIC", "/tmp")  # Windows names its folder for all users there
    folder = tempfile.mkdtemp(prefix="ndbridge-", dir=None if plain else shared)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def ship_package(spark: Any) -> str:
    """Returns the name under which executors can import this very code.

    The name holds a hash, because Python would silently keep another release that an executor has
    installed or imported. This is why the package imports itself only relatively.
    """
    with _lock:
        archive = _zip_package()
        if is_connect(spark):
            add_artifact(spark, archive, pyfile=True)
        elif archive.name not in spark.sparkContext._python_includes:
            spark.sparkContext.addPyFile(str(archive))
    return archive.stem


@cache
def _zip_package() -> Path:
    root = Path(__file__).parent.parent
    sources = {p.relative_to(root).as_posix(): p.read_bytes() for p in sorted(root.rglob("*.py"))}
    sources["__init__.py"] = b""  # tasks need none of the public API
    name = f"ndbridge_{hashlib.sha256(repr(sources).encode()).hexdigest()[:16]}"
    path = staging_folder() / f"{name}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for relative, source in sources.items():
            archive.writestr(zipfile.ZipInfo(f"{name}/{relative}"), source)
    return path
