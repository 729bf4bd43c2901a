"""A temporary folder through which the workers of one loader share their downloads.

Each worker holds a lock on it, and the last to end removes it. The system lets go of the locks of
workers that are killed, so a later loader removes their folder.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from multiprocessing.util import Finalize
from pathlib import Path

from ..errors import storage_errors
from ..read.reader import Reader

if sys.platform != "win32":
    import fcntl

_PREFIX = "ndbridge-workers-"


def share_downloads(readers: Iterable[Reader], loader: str) -> None:
    """Has remote readers with no `cache_dir` use the folder of the loader with this secret name."""
    for reader in readers if sys.platform != "win32" else ():
        if reader.store.is_remote and not reader.settings.cache_dir:
            reader.share_downloads(str(_join(loader, os.getpid())))


@cache
def _join(loader: str, process: int) -> Path:
    """Makes and locks the folder, once in each process."""
    folder = Path(tempfile.gettempdir(), _PREFIX + loader)
    for other in set(folder.parent.glob(f"{_PREFIX}*")) - {folder}:
        with suppress(OSError):
            _remove_if_unused(other, os.open(other, os.O_RDONLY | os.O_NOFOLLOW))
    with storage_errors(f"share downloads in {folder.parent} (TMPDIR chooses that folder)"):
        folder.mkdir(0o700, exist_ok=True)
        fcntl.flock(lock := os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)
    Finalize(None, _remove_if_unused, (folder, lock), exitpriority=0)  # a worker runs no `atexit`
    return folder


def _remove_if_unused(folder: Path, lock: int) -> None:
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_UN)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder, ignore_errors=True)
    os.close(lock)
