"""What a dataset needs from the place where it is kept."""

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..errors import DamagedError, StoreError
from ..format.sources import Source
from ..runtime.disk import Blocks
from .shared_cache import CachedFile

T = TypeVar("T")

SHARDS = "shards"
MANIFESTS = "manifests"
LOG = "log"
LOG_NAME = re.compile(r"[0-9a-f]{32}\.json")
SHARD_NAME = re.compile(r"[0-9a-f]{32}\.safetensors")
SCRATCH_NAME = re.compile(r"[0-9a-f]{32}\.tmp")


def new_scratch_path() -> str:
    return f"{MANIFESTS}/{uuid.uuid4().hex}.tmp"


def no_conditional_put(location: str) -> StoreError:
    return StoreError(
        f"{location} cannot create a file only if it is absent, so two writers could lose a "
        "commit; if this is the only one, say single_writer=True"
    )


@dataclass(frozen=True)
class Entry:
    size: int
    modified: float  # seconds since the epoch
    is_folder: bool = False


class Store(ABC):
    """One dataset's folder. Paths are relative to it, and failures are `StoreError`s."""

    location: str  # an absolute path or a URL, safe to show
    is_remote = False
    durable = True  # whether it waits for the disk
    has_answered = False  # once it has, a remote store's silence is an outage to wait out

    @abstractmethod
    def hadoop_url(self) -> str:
        """Gives the dataset's location as the jvm engine names it."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Gives the arguments with which `open_store` opens this store in another process."""

    @abstractmethod
    def list(self, folder: str) -> dict[str, Entry]:
        """Lists what is directly in a folder, by name. A missing folder is empty."""

    @abstractmethod
    def size(self, path: str) -> int | None:
        """Gives a file's size in bytes, or None if there is no such file."""

    @abstractmethod
    def open(self, path: str, size: int | None = None, cached: CachedFile | None = None) -> Source:
        """Opens a file to read. A known `size`, and what is `cached`, spare remote requests."""

    def load(
        self,
        path: str,
        parse: Callable[[Source], T],
        size: int | None = None,
        cached: CachedFile | None = None,
    ) -> T:
        """Opens and parses a file. What may have been damaged on its way is fetched once more."""
        source = self.open(path, size, cached)
        try:
            return parse(source)
        except DamagedError:
            if not source.is_copy:
                raise
        source.forget(0, source.size)
        return parse(self.open(path, None, cached))

    @abstractmethod
    def put(self, path: str, blocks: Blocks) -> None:
        """Writes a file under a fresh name."""

    @abstractmethod
    def put_if_absent(self, path: str, data: bytes) -> bool:
        """Creates the file, whole and durable, in one step. False if it was there.

        What was there may be this call's own first try, if the answer to that was lost.
        """

    @abstractmethod
    def publish(self, path: str, data: bytes) -> None:
        """Creates a file in one step, for a sole writer whose store lacks `put_if_absent`."""

    @abstractmethod
    def replace(self, path: str, data: bytes) -> None:
        """Puts new bytes under a name in one step, so that the name is never free meanwhile."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Deletes a file. One that is already gone is no error."""

    def sync(self, folder: str) -> None:  # noqa: B027
        """Makes the names in a folder durable, where `put` has not."""
