"""Where a file's bytes come from."""

import ctypes
import mmap
import os
import stat
import sys
import weakref
from functools import cache
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..errors import storage_errors


class Source:
    """Bytes that are all at hand. Subclasses fetch them as they are asked for."""

    fetched = 0  # the bytes it holds in a local cache

    def __init__(self, data: Any) -> None:
        self._data = np.frombuffer(data, np.uint8)
        self._data.flags.writeable = False
        self.size = len(self._data)

    def read(self, start: int, stop: int) -> Array:
        """A read-only view, which keeps the bytes alive."""
        return self._data[start:stop]


def map_file(path: str | os.PathLike[str]) -> Any:
    """The file as a read-only buffer that holds no file descriptor."""
    with storage_errors(f"read {os.fspath(path)}"), open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or not status.st_size:
            return file.read()
        if sys.platform == "win32":
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return _map(file.fileno(), status.st_size)


def _map(descriptor: int, size: int) -> memoryview:
    # Before Python 3.13, each `mmap.mmap` keeps a descriptor open, and shards outnumber those.
    libc = _libc()
    address = libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
    if address == ctypes.c_void_p(-1).value:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return np.asarray(_Mapping(address, size)).data


class _Mapping:
    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {"data": (address, True), "shape": (size,), "typestr": "|u1"}
        weakref.finalize(self, _libc().munmap, address, size).atexit = False


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    pointer, size, integer = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    libc.mmap.argtypes = [pointer, size, integer, integer, integer, ctypes.c_long]
    libc.mmap.restype = pointer
    libc.munmap.argtypes = [pointer, size]
    return libc
