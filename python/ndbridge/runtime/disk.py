"""Writes local files so that a crash leaves the old bytes or the new."""

import errno
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import StoreError, storage_errors

Blocks = Iterable[bytes | memoryview]

# How file systems, above all mounted buckets, say that they lack an operation.
UNSUPPORTED = (
    errno.EPERM,
    errno.ENOTSUP,
    errno.EOPNOTSUPP,
    errno.ENOSYS,
    errno.EINVAL,
    errno.EXDEV,
)


def if_supported(operation: Callable[..., object], *arguments: object) -> bool:
    """Runs a file operation, and gives False if the file system lacks it."""
    try:
        operation(*arguments)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
        return False
    return True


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
            if_supported(os.fsync, descriptor)
        finally:
            os.close(descriptor)


def move(scratch: Path, target: Path, durable: bool) -> None:
    """Renames a file. A mounted bucket that cannot gets a copy, which shows only once closed."""
    if if_supported(os.replace, scratch, target):
        return
    if target.exists():
        raise StoreError(
            f"cannot replace {target} in one step, since its file system refuses to rename; "
            "delete it first, or choose another name"
        )
    try:
        with open(scratch, "rb") as source, new_file(target, durable) as file:
            shutil.copyfileobj(source, file)
    except FileExistsError:
        raise
    except BaseException:
        with suppress(OSError):
            target.unlink()
        raise


@contextmanager
def replacing(path: str | os.PathLike[str], durable: bool = True) -> Iterator[BinaryIO]:
    """Opens a file that replaces `path` once it is whole. Views of the old one stay valid."""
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
                    if_supported(shutil.copymode, target, scratch)
                yield file
            move(scratch, target, durable)
        finally:
            with suppress(OSError):  # a mount need not allow deleting
                scratch.unlink()
        if durable:
            sync_folder(target.parent)
