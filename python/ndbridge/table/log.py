"""The files into which manifests move their past: see "The log" in FORMAT.md."""

import logging
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import DamagedError, InvalidError, NotFoundError, about
from ..format import documents
from ..format.documents import Json, count, get
from ..format.sources import Source
from ..stores.store import LOG, Store
from .shards import Shard, inner_path

PREFIX = b'{"crc32":"'
MAX_BYTES = 256 << 20
RANDOM_ID = re.compile(r"[0-9a-f]{32}")
_MOST_INLINE = 8
_FILE_BYTES = 8 << 20
_log = logging.getLogger("ndbridge")
Summary = Callable[[list[Json]], Json]


def sealed(document: Json) -> bytes:
    """Encodes the document with its checksum in front."""
    rest = {key: value for key, value in document.items() if key != "crc32"}
    return documents.seal(documents.dump({"crc32": "0" * 8, **rest}).encode(), PREFIX)


def seal_of(data: bytes) -> str:
    return data[len(PREFIX) : len(PREFIX) + 8].decode()


def readable(document: Json, what: str) -> bytes:
    """Encodes and seals the document. Raises if it is too large or too deep for a reader."""
    data = sealed(document)
    if len(data) > MAX_BYTES:
        raise InvalidError(
            f"the {what} would take {len(data):,} bytes, over the limit of {MAX_BYTES:,}; "
            "use larger shards, or write fewer partitions at once"
        )
    try:
        documents.check_depth(data, what)  # `dump` can break no other rule
    except DamagedError as error:
        raise InvalidError(f"nothing was committed, since {error}") from None
    return data


def unsealed(source: Source, what: str, limit: int = MAX_BYTES) -> Json:
    """Reads a document, and checks its size and its checksum."""
    if source.size > limit:
        raise DamagedError(f"{source.size} bytes are over the limit of {limit}")
    data = source.read(0, source.size).tobytes()
    documents.check_seal(data, PREFIX, what)
    return documents.parse(data, what)


class Log:
    """Reads and writes log files, each once. A *reference* is the JSON that names one."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._items: dict[str, list[Any]] = {}
        self.shards: dict[str, list[Shard]] = {}  # by path: the items that manifests have parsed

    def read(self, reference: Json) -> list[Any]:
        def parse(source: Source) -> list[Any]:
            with about(f"{self.store.location}/{path}"):
                # 0.2.0 wrote files past the limit, and the manifest vouches for their size.
                document = unsealed(source, "log file", max(size, MAX_BYTES))
                items = get(document, "items", list)
                listed = reference.get("crc32"), reference.get("count")
                if (document["crc32"], len(items)) != listed:
                    raise DamagedError("this is not the file that the manifest lists")
            return items

        path, size = inner_path(reference), count(reference, "bytes")
        if path not in self._items:
            self._items[path] = self.store.load(path, parse, size)
        return self._items[path]

    def is_intact(self, reference: Json) -> bool:
        try:
            self.read(reference)
        except (DamagedError, NotFoundError) as error:
            _log.warning("the write goes on without a log file that it cannot read: %s", error)
            return False
        return True

    def write(self, items: list[Any], name: str) -> Json:
        path, data = f"{LOG}/{name}.json", readable({"items": items}, "log file")
        self.store.put(path, [data])
        self.store.sync(LOG)
        self._items[path] = items
        return {"path": path, "bytes": len(data), "crc32": seal_of(data), "count": len(items)}

    def spill(
        self, older: list[Json], recent: list[Json], summary: Summary, name: Callable[[], str]
    ) -> tuple[list[Json], list[Json]]:
        """Moves the recent items into files, if they are many. These take in the small files before
        them that are at most twice as long, so an item is rewritten about log2(n) times.
        """
        if len(recent) <= _MOST_INLINE:
            return older, recent
        older = list(older)
        while older and _is_worth_merging(older[-1], recent) and self.is_intact(older[-1]):
            recent = self.read(older.pop()) + recent
        return older + [self.write(items, name()) | summary(items) for items in _cut(recent)], []


def _is_worth_merging(reference: Json, recent: list[Json]) -> bool:
    is_small = count(reference, "bytes") <= _FILE_BYTES // 2
    return is_small and count(reference, "count") <= 2 * len(recent)


def _cut(items: list[Json]) -> Iterator[list[Json]]:
    """Cuts the items into runs that fit a file. A larger item gets a file of its own."""
    start, room = 0, _FILE_BYTES
    for place, item in enumerate(items):
        size = len(documents.dump(item).encode()) + 1
        if size > room and place > start:
            yield items[start:place]
            start, room = place, _FILE_BYTES
        room -= size
    yield items[start:]


def summary_of_history(commits: list[Json]) -> Json:
    """The last version and the range of ids, without random ids, which would span any range."""
    ids = sorted(c["commit_id"] for c in commits if not RANDOM_ID.fullmatch(c["commit_id"]))
    return {"version": commits[-1]["version"], "ids": ids[:1] + ids[-1:]}


def summary_of_shards(entries: list[Json]) -> Json:
    columns = zip(*(entry.get("partition", ()) for entry in entries), strict=True)
    present = [sorted({value for value in column if value is not None}) for column in columns]
    ranges = [values[:1] + values[-1:] for values in present]
    return {"rows": sum(entry["rows"] for entry in entries), "ranges": ranges}
