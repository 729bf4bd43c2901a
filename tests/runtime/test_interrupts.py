"""Ctrl-C ends a wait for background work, whichever thread the system hands it to."""

import signal
import threading
import time

import pytest

from ndbridge.runtime.threads import Task, ahead, side_by_side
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
