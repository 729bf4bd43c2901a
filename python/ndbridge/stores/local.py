"""A dataset on a local or mounted disk."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from stat import S_ISDIR
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.runs import offsets_of
from ..errors import storage_errors
from ..format.sources import Source, is_worth_a_mapping, try_to_map
from ..runtime.disk import Blocks, if_supported, move, new_file, sync_folder
from .mirror import Mirror
from .shared_cache import CachedFile
from .store import Entry, Store, new_scratch_path, no_conditional_put


class LocalStore(Store):
    def __init__(self, folder: str, durable: bool = True) -> None:
        self.location = os.path.abspath(folder)
        self._root = Path(self.location)
        self.durable = durable

    def hadoop_url(self) -> str:
        return f"file:///{self._root.as_posix().lstrip('/')}"  # Hadoop decodes no escapes

    def settings(self) -> dict[str, Any]:
        return {"path": self.location, "durable": self.durable}

    def list(self, folder: str) -> dict[str, Entry]:
        entries = {}
        with storage_errors(f"list {self._root / folder}"), suppress(FileNotFoundError):
            for name in os.listdir(self._root / folder):
                with suppress(FileNotFoundError):  # another writer's scratch file
                    status = os.stat(f"{self.location}/{folder}/{name}")
                    entries[name] = Entry(status.st_size, status.st_mtime, S_ISDIR(status.st_mode))
        return entries

    def size(self, path: str) -> int | None:
        with storage_errors(f"read {self._root / path}"), suppress(FileNotFoundError):
            return os.stat(self._root / path).st_size
        return None

    def open(self, path: str, size: int | None = None, cached: CachedFile | None = None) -> Source:
        name = str(self._root / path)
        with storage_errors(f"read {name}"), open(name, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if not (self.durable and is_worth_a_mapping(size)):  # a scratch folder soon goes
                return _Unmapped(name, size)
            if (mapped := try_to_map(file)) is not None:
                return Source(mapped)
            return Mirror(name, size, partial(_read_range, name))

    def put(self, path: str, blocks: Blocks) -> None:
        file = self._root / path
        with storage_errors(f"write {file}"):
            self._make_folder(file.parent)
            with new_file(file, self.durable) as output:
                output.writelines(blocks)

    def put_if_absent(self, path: str, data: bytes) -> bool:
        # A rename would replace a rival's file, and an exclusive open would show it half written.
        scratch = new_scratch_path()
        try:
            self.put(scratch, [data])
            with storage_errors(f"write {self._root / path}"):
                try:
                    linked = if_supported(os.link, self._root / scratch, self._root / path)
                except FileExistsError:
                    return False
                except PermissionError:  # of links, since the folder has just taken a file
                    linked = False
            if not linked:
                raise no_conditional_put(self.location)
        finally:
            with suppress(OSError):
                self.delete(scratch)
        self.sync(os.path.dirname(path))
        return True

    def publish(self, path: str, data: bytes) -> None:
        scratch = new_scratch_path()
        try:
            self.put(scratch, [data])
            with storage_errors(f"write {self._root / path}"):
                move(self._root / scratch, self._root / path, self.durable)
        finally:
            with suppress(OSError):
                self.delete(scratch)
        self.sync(os.path.dirname(path))

    def replace(self, path: str, data: bytes) -> None:
        self.publish(path, data)

    def delete(self, path: str) -> None:
        with storage_errors(f"delete {self._root / path}"):
            (self._root / path).unlink(missing_ok=True)

    def sync(self, folder: str) -> None:
        if self.durable:
            with storage_errors(f"sync {self._root / folder}"):
                sync_folder(self._root / folder)

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            if self.durable:
                sync_folder(folder.parent)


class _Unmapped(Source):
    """A local file that is read range by range, and holds neither a mapping nor a descriptor."""

    def __init__(self, path: str, size: int) -> None:
        super().__init__(b"")
        self._path, self.size = path, size

    def read(self, start: int, stop: int) -> Array:
        return np.frombuffer(_read_range(self._path, start, stop), np.uint8)

    def read_fetched(self, starts: Array, stops: Array) -> tuple[Array, Array]:
        parts = list(map(self.read, starts.tolist(), stops.tolist()))
        return np.concatenate(parts), offsets_of(stops - starts)[:-1]


def _read_range(path: str, start: int, stop: int) -> bytes:
    with storage_errors(f"read {path}"), open(path, "rb") as file:
        file.seek(start)
        return file.read(stop - start)
