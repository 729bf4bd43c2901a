"""Work in the background that can be given up.

`ThreadPoolExecutor` finishes what it has begun, and the interpreter waits for it. With a window
of downloads under way, Ctrl-C would take minutes.
"""

import atexit
import os
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from concurrent.futures import TimeoutError as NotYetError
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from .locks import BOOKKEEPING

S = TypeVar("S")
T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
# The system may hand Ctrl-C to any thread, and then nothing wakes the main one to raise it.
WAKE_SECONDS = 0.1
_EXIT_SECONDS = 1  # for requests in flight, since native code may not survive the shutdown
_tasks: "weakref.WeakSet[Task[Any]]" = weakref.WeakSet()


class Task(threading.Thread, Generic[T]):
    """A thread that starts at once. Cancelling it calls `wake`, and cancels its own tasks."""

    def __init__(
        self, action: Callable[[], T], wake: Callable[[], None] = lambda: None, cores: int = 0
    ) -> None:
        super().__init__(name="ndbridge", daemon=True)
        self._actions, self._wake = [action], wake
        self._outcome: Future[T] = Future()
        self.cores = cores or _own_cores()  # how many its work may keep busy
        self.flags: tuple[threading.Event, ...] = (*_cancel_flags(), threading.Event())
        with BOOKKEEPING:
            _tasks.add(self)
        self.start()

    def run(self) -> None:
        _run_into_future(self._outcome, self._actions.pop())

    def result(self) -> T:
        return _wait_for(self._outcome)

    def cancel(self) -> None:
        self.flags[-1].set()
        self._wake()


def check_cancelled() -> None:
    """Raises if this thread's task was cancelled. Long work calls it between its steps."""
    if any(flag.is_set() for flag in _cancel_flags()):
        raise CancelledError


def side_by_side(action: Callable[[S], T], items: Sequence[S], threads: int) -> list[T]:
    """Maps `action` over the items in threads, in order. After a failure it begins no more."""
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def work() -> None:
        try:
            for number in waiting:
                check_cancelled()
                results[number] = action(items[number])
        finally:
            deque(waiting, maxlen=0)

    if min(threads, len(items)) < 2:
        work()
        return results
    tasks: list[Task[None]] = []
    share = min(_own_cores(), -(-2 * _own_cores() // len(items)))  # twice, since items are unequal
    try:
        tasks.extend(Task(work, cores=share) for _ in range(min(threads, len(items))))
        for task in tasks:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
    return results


def on_cores(action: Callable[[S], T], items: Sequence[S], most: int) -> list[T]:
    """Maps `action` over the items on at most `most` of the cores that are this thread's share."""
    return side_by_side(action, items, min(most, _own_cores()))


def ahead(jobs: Iterator[Callable[[], T]], depth: int) -> Generator[T, None, None]:
    """Runs `depth` jobs ahead in the background, and yields their results in order.

    One thread at a time asks for the next job, and several run them.
    """
    slots: SimpleQueue[Future[T | None] | None] = SimpleQueue()
    turn = threading.Lock()

    def fill_a_slot() -> bool:
        job: Future[Callable[[], T | None]] = Future()
        with turn:
            if (slot := slots.get()) is None:
                return False
            _run_into_future(job, lambda: next(jobs, lambda: None))
        _run_into_future(slot, lambda: job.result()())
        return True

    def work() -> None:
        while fill_a_slot():
            pass

    def new_slot() -> Future[T | None]:
        slot: Future[T | None] = Future()
        slots.put(slot)
        return slot

    tasks: list[Task[None]] = []
    try:
        tasks.extend(Task(work, lambda: slots.put(None)) for _ in range(min(depth, CORES)))
        pending = deque(new_slot() for _ in range(depth))
        while (result := _wait_for(pending.popleft())) is not None:
            pending.append(new_slot())
            yield result
    finally:
        for task in tasks:
            task.cancel()


def _wait_for(future: Future[T]) -> T:
    while not future.done():
        with suppress(NotYetError):
            future.exception(WAKE_SECONDS)  # `result` would also raise the action's own timeouts
    return future.result()


def _run_into_future(future: Future[T], action: Callable[[], T]) -> None:
    try:
        check_cancelled()
        future.set_result(action())
    except BaseException as error:
        future.set_exception(error)


def _own_cores() -> int:
    thread = threading.current_thread()
    return thread.cores if isinstance(thread, Task) else CORES


def _cancel_flags() -> tuple[threading.Event, ...]:
    thread = threading.current_thread()
    return thread.flags if isinstance(thread, Task) else ()


@atexit.register
def _cancel_tasks_at_exit() -> None:
    with BOOKKEEPING:
        tasks = list(_tasks)
    for task in tasks:
        task.cancel()
    deadline = time.monotonic() + _EXIT_SECONDS
    for task in filter(Task.is_alive, tasks):
        task.join(max(0, deadline - time.monotonic()))
