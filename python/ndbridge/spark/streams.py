"""Names each append inside `foreachBatch`, so that a batch that runs again is written once.

The name has the query's id, the batch's number, and a count of the batch's appends to that dataset.
StreamBatch.scala does the same for Spark's own writer, and shares the count.
"""

import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import InvalidError
from ..stores.store import Store
from ..table.provenance import folder_of
from ..table.settings import WriteSettings

_QUERY, _BATCH = "sql.streaming.queryId", "streaming.sql.batchId"  # Spark's local properties
_counts_in_worker: dict[str, str] = {}  # Connect starts a process for each run of a query


class _Batch(NamedTuple):
    name: str
    # These read and write the counts, which end with the run of the query.
    get: Callable[[str], str | None]
    set: Callable[[str, str], None]


def is_in_a_batch() -> bool:
    return _is_connect_worker() or _context_in_batch() is not None


@contextmanager
def exactly_once(store: Store, settings: WriteSettings) -> Iterator[WriteSettings]:
    """Gives the settings for one write, with a `commit_id` if it is an append within a batch."""
    if settings.mode != "append" or settings.commit_id or not is_in_a_batch():
        yield settings
        return
    batch = _connect_batch() if _is_connect_worker() else _classic_batch()
    key = f"ndbridge.appends.{folder_of(store.location)}"
    name, _, count = (batch.get(key) or "").rpartition("-")
    commit_id = f"{batch.name}-{int(count) + 1 if name == batch.name else 1:06}"
    yield replace(settings, commit_id=commit_id, is_replayable=True)
    batch.set(key, commit_id)  # not after a failure, whose repeat must have the same id


def _context_in_batch() -> Any:
    """The classic SparkContext, if Spark has called this thread for a batch."""
    if threading.current_thread() is threading.main_thread():
        return None
    context_class = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    context = getattr(context_class, "_active_spark_context", None)
    return context if context and context.getLocalProperty(_BATCH) else None


def _classic_batch() -> _Batch:
    context = _context_in_batch()
    if not context._jvm.Thread.currentThread().getName().startswith("stream execution thread"):
        raise _needs_commit_id("from another thread than the one that Spark called")
    name = f"{context.getLocalProperty(_QUERY)}-{int(context.getLocalProperty(_BATCH)):020}"
    return _Batch(name, context.getLocalProperty, context.setLocalProperty)


def _is_connect_worker() -> bool:
    program = getattr(sys.modules["__main__"], "__spec__", None)
    return program is not None and program.name.endswith(".foreach_batch_worker")


def _connect_batch() -> _Batch:
    """Connect tells the batch only to its worker's own code, and the query to nobody."""
    worker: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals is vars(sys.modules["__main__"]):
            worker.update(frame.f_locals)
        frame = frame.f_back
    if not worker.keys() >= {"batch_id", "spark_connect_session"}:
        raise _needs_commit_id("from another thread than the one that Spark called")
    queries = worker["spark_connect_session"].streams.active
    if len(queries) != 1:
        raise _needs_commit_id("of a Spark Connect session that runs several queries")
    name = f"{queries[0].id}-{worker['batch_id']:020}"
    return _Batch(name, _counts_in_worker.get, _counts_in_worker.__setitem__)


def _needs_commit_id(where: str) -> InvalidError:
    return InvalidError(
        f"an append inside foreachBatch {where} cannot be named by itself, so a restart could "
        'repeat it; give commit_id=f"clicks-{number:012}", with a prefix for each checkpoint'
    )
