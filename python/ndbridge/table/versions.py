"""Finds and reads a dataset's manifests."""

import re
from collections.abc import Mapping
from contextlib import suppress

from ..errors import DamagedError, NotFoundError, StoreError, about
from ..format import features
from ..format.sources import Source
from ..stores.store import MANIFESTS, SHARDS, Entry, Store
from . import log
from .manifest import Manifest

HINT = f"{MANIFESTS}/latest"
# Without a log it stands in for the hint, which would only cost readers requests.
_WITNESS = f"{MANIFESTS}/reached"
_NAME = re.compile(r"[0-9]{20}\.json")


class ExpiredError(NotFoundError):
    pass


def manifest_path(version: int) -> str:
    return f"{MANIFESTS}/{version:020d}.json"


def tombstone(version: int) -> bytes:
    """The bytes that replace an expired manifest, so that no slow writer can take its number."""
    return log.sealed(features.declare(["log"]) | {"version": version, "expired": True})


def versions_in(listing: Mapping[str, Entry]) -> dict[int, Entry]:
    """The manifests in a listing of their folder, by version, oldest first."""
    return {int(name[:20]): listing[name] for name in sorted(listing) if _NAME.fullmatch(name)}


def latest_version(store: Store) -> int | None:
    """Finds the highest version, from a hint as listing is slow. Raises if a later is lost."""
    path, told = HINT, _read_hint(store, HINT)
    if told and _version_exists(store, told):
        return _last_from(store, told)
    listing = store.list(MANIFESTS)
    listed = max(versions_in(listing), default=0)
    if not told and (_WITNESS.rpartition("/")[2] in listing or not listing):
        path, told = _WITNESS, _read_hint(store, _WITNESS)
    if not told or told <= listed:
        return listed or None
    if _version_exists(store, told):  # it was committed after the listing
        return _last_from(store, told)
    raise DamagedError(
        f"{store.location}/{manifest_path(told)} is missing, though {path} says that version "
        f"{told} was committed; restore it, or delete {path} to give up its rows"
    )


def complete_listing(store: Store) -> dict[str, Entry]:
    """Lists the folder of manifests, and raises if the store has left out one that exists."""
    current = _last_from(store, latest_version(store) or 0)
    listing = store.list(MANIFESTS)
    listed = versions_in(listing)
    for version in range(current, 0, -1):
        if version not in listed and (version == current or _version_exists(store, version)):
            raise StoreError(
                f"the listing of {store.location}/{MANIFESTS} lacks version {version}, so it "
                "cannot be trusted; try again"
            )
    return listing


def _version_exists(store: Store, version: int) -> bool:
    return store.size(manifest_path(version)) is not None


def _last_from(store: Store, found: int) -> int:
    """Finds the highest version by asking for single manifests after this one."""
    step = 1
    while _version_exists(store, found + step):
        found, step = found + step, 2 * step
    while step := step // 2:
        found += step * _version_exists(store, found + step)
    return found


def _read_hint(store: Store, path: str) -> int | None:
    with suppress(NotFoundError, DamagedError):  # it may change while it is read
        source = store.open(path)
        text = source.read(0, min(source.size, 21)).tobytes()
        return int(text) if re.fullmatch(rb"[0-9]{20}", text) else None
    return None


def leave_hint(store: Store, manifest: Manifest) -> None:
    """Records the latest version's number, from which readers start their search."""
    if manifest.version > 1:
        with suppress(StoreError):  # an old hint, or none, only makes the search longer
            store.replace(HINT if manifest.uses("log") else _WITNESS, b"%020d" % manifest.version)


def check_only_manifest_is_not_lost(store: Store) -> None:
    """Raises if the folder holds shards, but neither a manifest nor the marker of a first write."""
    shards = [f"{SHARDS}/{name}" for name in store.list(SHARDS)]
    if shards and not store.list(MANIFESTS) and any(map(store.size, shards)):
        raise DamagedError(
            f"{store.location} holds shards, but its manifests are missing; restore them, or "
            "delete the folder to give up its rows"
        )


def read_manifest(store: Store, version: int, files: log.Log | None = None) -> Manifest:
    def parse(source: Source) -> Manifest:
        with about(f"{store.location}/{manifest_path(version)}"):
            document = log.unsealed(source, "manifest")
            features.check(document, "reader")
            if document.get("version") != version:
                raise DamagedError(
                    f"the manifest says that it is version {document.get('version')}"
                )
            if document.get("expired") is True and "log" in document["reader_features"]:
                raise ExpiredError(f"version {version} has expired, and a vacuum has freed it")
            return Manifest(document, files or log.Log(store), document["crc32"])

    return store.load(manifest_path(version), parse)


def current_manifest(store: Store, files: log.Log | None = None) -> Manifest | None:
    version = latest_version(store)
    while version:
        try:
            return read_manifest(store, version, files)
        except ExpiredError:  # since it was found, unless later manifests were lost
            if version == (version := latest_version(store)):
                raise
    return None


def whole_manifest(
    store: Store, version: int, files: log.Log | None = None, seal: str | None = None
) -> Manifest:
    """Reads a version's manifest. Raises if it was vacuumed, or does not have this `seal`."""
    manifest = read_manifest(store, version, files)
    if seal not in (None, manifest.seal):
        raise NotFoundError(
            f"version {version} of {store.location} is not the one that was opened, since the "
            "dataset was deleted and made anew; open it again"
        )
    # Without a log, a vacuum leaves the manifest of a version whose shards it deletes.
    if not manifest.uses("log") and _version_exists(store, version + 1):
        present = {f"{SHARDS}/{name}" for name in store.list(SHARDS)}
        for path in (path for shard in manifest.listed_shards() for path in shard.files):
            if path not in present and store.size(path) is None:
                raise ExpiredError(
                    f"{store.location}: version {version} has expired, and a vacuum has freed it; "
                    f"or else its {path} was lost"
                )
    return manifest


def find_manifest(store: Store, version: int | None) -> Manifest:
    if version is not None:
        try:
            return whole_manifest(store, version)
        except NotFoundError as error:
            if isinstance(error, ExpiredError):
                raise
    current = current_manifest(store)
    if current is None:
        raise NotFoundError(f"there is no dataset at {store.location}: it has no manifest")
    if version not in (None, current.version):
        latest = current.version
        raise NotFoundError(f"{store.location} has no version {version}; the latest is {latest}")
    return current
