"""The files into which manifests move their past: see "The log" in FORMAT.md."""

import re
from collections.abc import Callable
from typing import Any

from ..errors import DamagedError, about
from ..format import documents
from ..format.documents import Json, count, get
from ..format.sources import Source
from ..stores.store import LOG, Store
from .shards import inner_path

PREFIX = b'{"crc32":"'
MAX_BYTES = 256 << 20
RANDOM_ID = re.compile(r"[0-9a-f]{32}")
_MOST_INLINE = 8
_MOST_MERGED = 1 << 18  # keeps a file well below MAX_BYTES
Summary = Callable[[list[Json]], Json]


def sealed(document: Json) -> bytes:
    rest = {key: value for key, value in document.items() if key != "crc32"}
    return documents.seal(documents.dump({"crc32": "0" * 8, **rest}).encode(), PREFIX)


def unsealed(source: Source, what: str) -> Json:
    if source.size > MAX_BYTES:
        raise DamagedError(f"{source.size} bytes are over the limit of {MAX_BYTES}")
    data = source.read(0, source.size).tobytes()
    documents.check_seal(data, PREFIX, what)
    return documents.parse(data, what)


class Log:
    """Reads each file once. A *reference* is the JSON by which a manifest names a file."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._items: dict[str, list[Any]] = {}

    def read(self, reference: Json) -> list[Any]:
        def parse(source: Source) -> list[Any]:
            with about(f"{self.store.location}/{path}"):
                document = unsealed(source, "log file")
                items = get(document, "items", list)
                if (document["crc32"], len(items)) != (
                    reference.get("crc32"),
                    reference.get("count"),
                ):
                    raise DamagedError("this is not the file that the manifest lists")
            return items

        path = inner_path(reference)
        if path not in self._items:
            self._items[path] = self.store.load(path, parse, count(reference, "bytes"))
        return self._items[path]

    def write(self, items: list[Any], name: str) -> Json:
        path, data = f"{LOG}/{name}.json", sealed({"items": items})
        self.store.put(path, [data])
        self.store.sync(LOG)
        self._items[path] = items
        crc32 = data[len(PREFIX) :][:8].decode()
        return {"path": path, "bytes": len(data), "crc32": crc32, "count": len(items)}

    def spill(
        self, older: list[Json], recent: list[Json], summary: Summary, name: Callable[[], str]
    ) -> tuple[list[Json], list[Json]]:
        """Moves the recent items into a file, if they are many. That file takes in those before it
        that are at most twice as long, so there are about log2(n) files, and an item is rewritten
        about as often.
        """
        if len(recent) <= _MOST_INLINE:
            return older, recent
        older = list(older)
        while older and older[-1]["count"] <= min(2 * len(recent), _MOST_MERGED):
            recent = self.read(older.pop()) + recent
        return [*older, self.write(recent, name()) | summary(recent)], []


def summary_of_history(commits: list[Json]) -> Json:
    """An id outside this range needs no look into the file. Random ones would span every range."""
    ids = sorted(c["commit_id"] for c in commits if not RANDOM_ID.fullmatch(c["commit_id"]))
    return {"version": commits[-1]["version"], "ids": ids[:1] + ids[-1:]}


def summary_of_shards(entries: list[Json]) -> Json:
    columns = zip(*(entry.get("partition", ()) for entry in entries), strict=True)
    present = [sorted({value for value in column if value is not None}) for column in columns]
    ranges = [values[:1] + values[-1:] for values in present]
    return {"rows": sum(entry["rows"] for entry in entries), "ranges": ranges}
