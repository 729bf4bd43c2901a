"""Where a file's bytes come from."""

import ctypes
import errno
import mmap
import os
import stat
import sys
import weakref
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from ..arrays.dtypes import Array
from ..errors import storage_errors
from ..runtime.disk import UNSUPPORTED

# Linux allows a process 65,530 mappings, so past this many a small file is read instead.
_MOST_MAPPINGS, _SMALL_BYTES = 20_000, 16 << 20
_mappings: "weakref.WeakSet[_Mapping]" = weakref.WeakSet()


class Source:
    """Bytes that are all at hand. Subclasses fetch them as they are asked for."""

    fetched = 0  # the bytes it holds in a local cache
    is_copy = False  # whether the bytes were fetched, so that fetching again may give others

    def __init__(self, data: Any) -> None:
        self._data = np.frombuffer(data, np.uint8)
        self._mapping = getattr(getattr(data, "obj", None), "base", None)
        self._data.flags.writeable = False
        self.size = len(self._data)

    def read(self, start: int, stop: int) -> Array:
        """Gives a read-only view of a range of bytes, which keeps them alive."""
        return self._data[start:stop]

    def fetch(self, starts: Array, stops: Array, eager: bool) -> None:
        """Gets rising stretches ready. `eager` says that those between will be wanted soon."""

    def read_fetched(self, starts: Array, stops: Array) -> tuple[Array, Array]:
        """Gives bytes that hold stretches which are ready, and where each starts in those."""
        return self._data, starts

    def forget(self, start: int, stop: int) -> None:
        """Has the next read of these bytes fetch them anew."""

    def release(self) -> None:
        """Stops the pages that were read from counting as this process's. Views stay valid."""
        if isinstance(mapping := self._mapping, _Mapping):
            _libc().madvise(mapping.address, self.size, mmap.MADV_DONTNEED)


def map_file(path: str | os.PathLike[str]) -> Any:
    """Gives a file as a read-only buffer that holds no descriptor: a mapping, or else a copy."""
    with storage_errors(f"read {os.fspath(path)}"), open(path, "rb") as file:
        mapped = None if sys.platform == "win32" else try_to_map(file)
        return file.read() if mapped is None else mapped


def map_growing_file(descriptor: int, size: int) -> Any:
    """Maps a file so that later writes to it show."""
    return _map(descriptor, size, shared=True) if size else b""


def map_range(descriptor: int, offset: int, size: int) -> Any:
    """Maps a part of a file. `offset` must be a multiple of `mmap.ALLOCATIONGRANULARITY`."""
    return _map(descriptor, size, shared=True, offset=offset) if size else b""


def is_worth_a_mapping(size: int) -> bool:
    """Whether to map a file of this size. Windows could not replace or delete it meanwhile."""
    return sys.platform != "win32" and (len(_mappings) <= _MOST_MAPPINGS or size >= _SMALL_BYTES)


def try_to_map(file: BinaryIO) -> Any:
    """Maps a file, or gives None. A mounted bucket may allow only a private mapping, or none."""
    status = os.fstat(file.fileno())
    for shared in (True, False) if stat.S_ISREG(status.st_mode) and status.st_size else ():
        try:
            return _map(file.fileno(), status.st_size, shared)
        except OSError as error:
            if error.errno not in (errno.ENODEV, *UNSUPPORTED):
                raise
    return None


def _map(descriptor: int, size: int, shared: bool, offset: int = 0) -> Any:
    if sys.platform == "win32":
        return mmap.mmap(descriptor, size, access=mmap.ACCESS_READ, offset=offset)
    # Before Python 3.13, each `mmap.mmap` keeps a descriptor open, and shards outnumber those.
    libc, flags = _libc(), mmap.MAP_SHARED if shared else mmap.MAP_PRIVATE
    address = libc.mmap(None, size, mmap.PROT_READ, flags, descriptor, offset)
    if address == ctypes.c_void_p(-1).value:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return np.asarray(_Mapping(address, size)).data


class _Mapping:
    def __init__(self, address: int, size: int) -> None:
        self.address = address
        _mappings.add(self)
        self.__array_interface__ = {"data": (address, True), "shape": (size,), "typestr": "|u1"}
        weakref.finalize(self, _libc().munmap, address, size).atexit = False


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    pointer, size, integer = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    libc.mmap.argtypes = [pointer, size, integer, integer, integer, ctypes.c_long]
    libc.mmap.restype = pointer
    libc.munmap.argtypes = [pointer, size]
    libc.madvise.argtypes = [pointer, size, integer]
    return libc
