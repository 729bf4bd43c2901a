"""Plans, and their tasks on threads. cluster/test_upkeep.py runs them on Spark."""

import time
from decimal import Decimal

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.stores.local import LocalStore
from ndbridge.upkeep import local, tasks
from ndbridge.upkeep.statistics import statistics


@pytest.fixture
def days(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "STREAM_BYTES", 1)  # so that nothing is too small for threads
    monkeypatch.setattr(local, "CORES", 4)
    for n in np.arange(60).reshape(3, 20):
        ds = nb.write({"day": n % 10, "n": n}, tmp_path, mode="append", partition_by=["day"])
    return ds


def test_threads_compact_in_order(days, tmp_path):
    after = nb.compact(tmp_path)
    assert nb.compare(after, days).ok and len(after._reader.reader.shards) == 10


def test_a_failed_compaction_outlasts_its_tasks_and_leaves_nothing(days, tmp_path, monkeypatch):
    (tmp_path / days._reader.reader.shards[0].path).write_bytes(b"damaged")
    before, put, writing = {*tmp_path.rglob("*")}, LocalStore.put, []

    def slowly(store, path, blocks):
        writing.append(path)
        time.sleep(0.1)
        put(store, path, blocks)
        writing.remove(path)

    monkeypatch.setattr(LocalStore, "put", slowly)
    with pytest.raises(nb.DamagedError):
        nb.compact(tmp_path)
    assert not writing and {*tmp_path.rglob("*")} == before


@pytest.mark.parametrize(
    "fill", [-0.0, float("nan"), np.float32(0.1), Decimal("0.5"), [np.int8(1), 2], np.ones(2, "u8")]
)
def test_a_fill_travels_with_a_task(tmp_path, fill):
    def by_text(plan):
        work = tasks.worker(tasks.shared(plan))
        return [(task, tasks.parse(work(tasks.dump(task)))) for task in plan.tasks]

    nb.write({"x": [None, [1.0, 2.0] if np.ndim(fill) else 1.0]}, tmp_path)
    ds = nb.open(tmp_path, fill={"x": fill})
    found = statistics(ds._reader, ds._view, "x", by_text)
    assert nb.compare(vars(found), vars(ds.statistics("x"))).ok
