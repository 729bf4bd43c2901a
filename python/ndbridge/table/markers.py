"""The file by which a writer tells vacuums that it is at work: see "Committing" in FORMAT.md."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from ..errors import StoreError
from ..stores.store import SCRATCH_NAME, Entry, Store

PREFIX_LENGTH = 12  # the digits with which a writer's marker, shards and log files all start
LIFE_SECONDS = 3600  # after which a marker or a claim is taken for that of a dead process
RENEWAL_SECONDS = 300


@contextmanager
def kept_fresh(store: Store, marker: str) -> Iterator[None]:
    """Puts the marker anew at intervals, so that a write may take longer than a marker lives."""
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(RENEWAL_SECONDS):
            with suppress(StoreError):  # there are eleven more tries before it expires
                store.replace(marker, b"1")

    thread = threading.Thread(target=renew, name="ndbridge-marker", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def retire(store: Store, marker: str, stays: bool) -> None:
    """Deletes the marker. It is emptied instead if it `stays`, or if this writer may not delete."""
    if not stays:
        with suppress(StoreError):
            return store.delete(marker)
    with suppress(StoreError):
        store.replace(marker, b"")


def is_fresh(entry: Entry) -> bool:
    return entry.modified > time.time() - LIFE_SECONDS


def prefixes_at_work(listing: Mapping[str, Entry]) -> set[str]:
    """The prefixes of the writers that have a live marker in this listing of manifests."""
    markers = (name for name in listing if SCRATCH_NAME.fullmatch(name))
    return {n[:PREFIX_LENGTH] for n in markers if listing[n].size and is_fresh(listing[n])}
