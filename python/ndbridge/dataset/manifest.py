"""One version of a dataset."""

import re
from dataclasses import dataclass

from ..arrays.options import Conversion
from ..arrays.types import ColumnType
from ..errors import DamagedError, InvalidError, NotFoundError, about
from ..format import documents, features
from ..format.documents import Json, count, get
from ..format.sources import Source
from ..stores.store import MANIFESTS, Store
from . import schema

MAX_MANIFEST_BYTES = 256 << 20
_PREFIX = b'{"crc32":"'
_NAME = re.compile(r"[0-9]{20}\.json")
_PATH_PART = re.compile(r"[A-Za-z0-9._=-]+")


@dataclass(frozen=True)
class Shard:
    path: str
    rows: int
    bytes: int
    crc32: str
    raw_bytes: int | None = None  # of a compressed shard's tensors, once they are decoded

    @property
    def decoded_bytes(self) -> int:
        return self.raw_bytes or self.bytes

    def to_json(self) -> Json:
        return {key: value for key, value in vars(self).items() if value is not None}

    @staticmethod
    def from_json(entry: Json) -> "Shard":
        path = get(entry, "path", str)
        if any(part in (".", "..") or not _PATH_PART.fullmatch(part) for part in path.split("/")):
            raise DamagedError(
                f"the shard path {path!r:.200} must stay inside the dataset's folder"
            )
        sizes = count(entry, "rows"), count(entry, "bytes")
        raw_bytes = count(entry, "raw_bytes") if "raw_bytes" in entry else None
        return Shard(path, *sizes, get(entry, "crc32", str), raw_bytes)


class Manifest:
    """`document` is the JSON as read, so that an append keeps the keys of later releases."""

    def __init__(self, document: Json) -> None:
        features.check(document, "reader")
        self.document = document
        self.version = count(document, "version")
        self.schema: ColumnType = schema.from_json(get(document, "schema", dict))
        self.shards = [Shard.from_json(entry) for entry in get(document, "shards", list)]
        self.history: list[Json] = get(document, "history", list)
        for commit in self.history:
            count(commit, "version"), count(commit, "rows")
            get(commit, "commit_id", str), get(commit, "mode", str), get(commit, "time", str)
        if self.schema.kind != "struct" or self.schema.nulls:
            raise DamagedError("the schema must be a struct without nulls")
        if sum(shard.rows for shard in self.shards) != self.schema.rows:
            raise DamagedError(f"the shards' rows do not add up to {self.schema.rows}")

    @property
    def conversion(self) -> Conversion:
        """What the write that fixed the schema asked for, which appends inherit."""
        asked = get(self.document, "conversion", dict) if "conversion" in self.document else {}
        return Conversion.parse(*map(asked.get, ("dtypes", "layouts", "shapes")))

    @property
    def compression(self) -> str:
        """What the latest write used, which the next inherits."""
        return "zstd" if self.document.get("compression") == "zstd" else "none"

    def version_of(self, commit_id: str) -> int | None:
        return next((c["version"] for c in self.history if c["commit_id"] == commit_id), None)

    def to_bytes(self) -> bytes:
        rest = {key: value for key, value in self.document.items() if key != "crc32"}
        data = documents.dump({"crc32": "0" * 8, **rest}).encode()
        if len(data) > MAX_MANIFEST_BYTES:
            raise InvalidError("the manifest would be over its size limit; use larger shards")
        return documents.seal(data, _PREFIX)

    @staticmethod
    def from_bytes(data: bytes) -> "Manifest":
        documents.check_seal(data, _PREFIX, "manifest")
        return Manifest(documents.parse(data, "manifest"))


def manifest_path(version: int) -> str:
    return f"{MANIFESTS}/{version:020d}.json"


def list_versions(store: Store) -> dict[int, float]:
    """The time at which the store got each version, oldest version first."""
    entries = sorted(store.list(MANIFESTS).items())
    return {int(name[:20]): entry.modified for name, entry in entries if _NAME.fullmatch(name)}


def read_manifest(store: Store, version: int) -> Manifest:
    def parse(source: Source) -> Manifest:
        with about(f"{store.location}/{manifest_path(version)}"):
            if source.size > MAX_MANIFEST_BYTES:
                raise DamagedError(
                    f"{source.size} bytes are over the limit of {MAX_MANIFEST_BYTES}"
                )
            manifest = Manifest.from_bytes(source.read(0, source.size).tobytes())
            if manifest.version != version:
                raise DamagedError(f"the manifest says that it is version {manifest.version}")
        return manifest

    return store.load(manifest_path(version), parse)


def current_manifest(store: Store) -> Manifest | None:
    versions = list_versions(store)
    return read_manifest(store, max(versions)) if versions else None


def find_manifest(store: Store, version: int | None) -> Manifest:
    versions = list_versions(store)
    if not versions:
        raise NotFoundError(f"there is no dataset at {store.location}: it has no manifest")
    if version is not None and version not in versions:
        latest = max(versions)
        raise NotFoundError(f"{store.location} has no version {version}; the latest is {latest}")
    return read_manifest(store, max(versions) if version is None else version)
