"""Finds and reads a dataset's manifests."""

import logging
import re
from contextlib import suppress

from ..errors import DamagedError, NotFoundError, StoreError, about
from ..format import features
from ..format.sources import Source
from ..stores.store import MANIFESTS, SHARDS, Store
from . import log
from .manifest import Manifest

HINT = f"{MANIFESTS}/latest"
# Without a log it stands in for the hint, which would only cost readers requests.
_WITNESS = f"{MANIFESTS}/reached"
_NAME = re.compile(r"[0-9]{20}\.json")
_log = logging.getLogger("ndbridge")


class ExpiredError(NotFoundError):
    pass


def manifest_path(version: int) -> str:
    return f"{MANIFESTS}/{version:020d}.json"


def tombstone(version: int) -> bytes:
    """Takes the place of an expired manifest, so that no slow writer can have its number."""
    return log.sealed(features.declare(["log"]) | {"version": version, "expired": True})


def list_versions(store: Store) -> dict[int, tuple[int, float]]:
    """The size of each manifest and the time at which the store got it, oldest version first."""
    entries = sorted(store.list(MANIFESTS).items())
    return {int(name[:20]): (e.size, e.modified) for name, e in entries if _NAME.fullmatch(name)}


def latest_version(store: Store) -> int | None:
    """A long history is too slow to list, so this searches on from a hint where there is one."""
    found = _number_in(store, HINT)
    if not found or store.size(manifest_path(found)) is None:
        listed = max(list_versions(store), default=None)
        if found and listed and found > listed:
            _log.warning("%s; going on from version %d", _loss(store, HINT, found), listed)
        return listed
    step = 1
    while store.size(manifest_path(found + step)) is not None:
        found, step = found + step, 2 * step
    while step := step // 2:
        found += step * (store.size(manifest_path(found + step)) is not None)
    return found


def _number_in(store: Store, path: str) -> int | None:
    with suppress(NotFoundError, DamagedError):  # it may change while it is read
        source = store.open(path)
        text = source.read(0, min(source.size, 21)).tobytes()
        return int(text) if re.fullmatch(rb"[0-9]{20}", text) else None
    return None


def leave_hint(store: Store, manifest: Manifest) -> None:
    if manifest.version > 1:
        with suppress(StoreError):  # an old hint, or none, only makes the search longer
            store.replace(HINT if manifest.uses("log") else _WITNESS, b"%020d" % manifest.version)


def check_newest_is_there(store: Store) -> None:
    """Raises if a commit has left word of a later version than any manifest has."""
    for path in (HINT, _WITNESS):
        version = _number_in(store, path)
        if not version or store.size(manifest_path(version)) is not None:
            continue
        if version > max(list_versions(store), default=0):
            raise DamagedError(
                f"{_loss(store, path, version)}; restore it, or delete {path} to give up its rows"
            )


def _loss(store: Store, path: str, version: int) -> str:
    lost = f"{store.location}/{manifest_path(version)}"
    return f"{lost} is missing, though {path} says that version {version} was committed"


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
    """Raises if the version was vacuumed, or if it is not the one with this `seal`."""
    manifest = read_manifest(store, version, files)
    if seal not in (None, manifest.seal):
        raise NotFoundError(
            f"version {version} of {store.location} is not the one that was opened, since the "
            "dataset was deleted and made anew; open it again"
        )
    # Without a log, a vacuum leaves the manifest of a version whose shards it deletes.
    if not manifest.uses("log") and store.size(manifest_path(version + 1)) is not None:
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
