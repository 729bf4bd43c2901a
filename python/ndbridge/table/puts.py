"""Keeps the threads of a commit that was given up from putting files after it has cleaned up."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from time import sleep

from ..runtime.locks import BOOKKEEPING

_PAUSE_SECONDS = 0.01
_running: Counter[str] = Counter()  # by the prefix of a commit's files
_given_up: set[str] = set()


@contextmanager
def under_way(prefix: str) -> Iterator[None]:
    """Marks a put. Raises if its commit was given up."""
    with BOOKKEEPING:
        if prefix in _given_up:
            raise CancelledError
        _running[prefix] += 1
    try:
        yield
    finally:
        with BOOKKEEPING:
            _running[prefix] -= 1
            if not _running[prefix]:
                del _running[prefix]


def give_up(prefix: str) -> None:
    """Refuses this commit's later puts, and waits for those that are under way."""
    with BOOKKEEPING:
        _given_up.add(prefix)
    while prefix in _running:
        sleep(_PAUSE_SECONDS)
