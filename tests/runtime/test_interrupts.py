"""Ctrl-C ends a wait for background work, whichever thread the system hands it to."""

import itertools
import signal
import threading
import time

import pytest

import ndbridge as nb
from ndbridge.runtime.threads import Task, ahead, side_by_side
from ndbridge.stores.local import LocalStore
from ndbridge.stores.mirror import Mirror


def for_a_task(stall):
    Task(stall).result()


def for_items_side_by_side(stall):
    side_by_side(lambda action: action(), [stall, list], threads=2)


def for_the_next_job(stall):
    next(ahead(iter([stall]), depth=2))


def for_the_download_of_another_thread(stall):
    claimed = threading.Event()

    def fetch(start, stop):
        claimed.set()
        stall()
        return bytes(stop - start)

    mirror = Mirror("shard", 100, fetch)
    Task(lambda: mirror.read(0, 100))
    claimed.wait()
    mirror.read(0, 100)


@pytest.fixture
def default_handler():
    """A shell starts its background jobs with the signal ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("default_handler")
@pytest.mark.parametrize(
    "wait",
    [for_a_task, for_items_side_by_side, for_the_next_job, for_the_download_of_another_thread],
)
def test_a_signal_that_a_worker_receives_interrupts_the_caller(wait):
    interrupted, gave_up = threading.Event(), threading.Event()

    def stall():
        time.sleep(0.2)  # until the caller sleeps
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        if not interrupted.wait(20):
            gave_up.set()

    with pytest.raises(KeyboardInterrupt):
        wait(stall)
    interrupted.set()
    assert not gave_up.is_set()


@pytest.mark.usefixtures("default_handler")
@pytest.mark.parametrize(
    "change",
    [
        nb.compact,
        lambda path: nb.delete(path, filters=[("x", "=", 0)]),
        lambda path: nb.drop_columns(path, ["x"]),
        lambda path: nb.update(path, {"x": [0], "y": [1]}, key="x"),
    ],
)
def test_an_interrupted_change_leaves_no_shard(tmp_path, monkeypatch, change):
    for _ in range(2):
        rows = {"day": [1, 1, 2, 2, 3, 3], "x": [0, 1] * 3}
        nb.write(rows, tmp_path, mode="append", partition_by=["day"])
    before, put, puts = {*tmp_path.glob("shards/*")}, LocalStore.put, itertools.count()

    def interrupt_and_put_late(store, name, *arguments, **options):
        if name.startswith("shards/") and store.location == str(tmp_path):
            if next(puts) == 1:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)
        return put(store, name, *arguments, **options)

    monkeypatch.setattr(LocalStore, "put", interrupt_and_put_late)
    with pytest.raises(KeyboardInterrupt):
        change(tmp_path)
    time.sleep(0.5)
    assert ({*tmp_path.glob("shards/*")}, nb.open(tmp_path).version) == (before, 2)
