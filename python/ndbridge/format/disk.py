"""Writes local files so that a crash leaves the old bytes or the new."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..errors import storage_errors

Blocks = Iterable[bytes | memoryview]


@contextmanager
def new_file(path: Path, durable: bool) -> Iterator[BinaryIO]:
    with open(path, "xb", buffering=1 << 18) as file:
        yield file
        if durable:
            file.flush()
            os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: str | os.PathLike[str], durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. Views of the old one stay valid."""
    target = Path(os.path.realpath(path))
    scratch = target.parent / f".{uuid.uuid4().hex}.tmp"
    with storage_errors(f"write {os.fspath(path)}"):
        if target.exists() and not target.is_file():  # a device or pipe must not be replaced
            with open(target, "wb") as file:
                yield file
            return
        try:
            with new_file(scratch, durable) as file:
                if target.exists():
                    shutil.copymode(target, scratch)
                yield file
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)
        if durable:
            sync_folder(target.parent)
