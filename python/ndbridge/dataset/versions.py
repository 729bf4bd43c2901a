"""Finds and reads a dataset's manifests."""

import re
from contextlib import suppress

from ..errors import DamagedError, NotFoundError, StoreError, about
from ..format import features
from ..format.sources import Source
from ..stores.store import MANIFESTS, Store
from . import log
from .manifest import Manifest

HINT = f"{MANIFESTS}/latest"
_NAME = re.compile(r"[0-9]{20}\.json")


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
    found = _hint(store)
    if not found or store.size(manifest_path(found)) is None:
        return max(list_versions(store), default=None)
    step = 1
    while store.size(manifest_path(found + step)) is not None:
        found, step = found + step, 2 * step
    while step := step // 2:
        found += step * (store.size(manifest_path(found + step)) is not None)
    return found


def _hint(store: Store) -> int | None:
    with suppress(NotFoundError, DamagedError):  # it may change while it is read
        source = store.open(HINT)
        text = source.read(0, min(source.size, 21)).tobytes()
        return int(text) if re.fullmatch(rb"[0-9]{20}", text) else None
    return None


def leave_hint(store: Store, version: int) -> None:
    with suppress(StoreError):  # an old hint, or none, only makes the search longer
        store.replace(HINT, b"%020d" % version)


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
            return Manifest(document, files or log.Log(store))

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


def find_manifest(store: Store, version: int | None) -> Manifest:
    if version is not None and store.size(manifest_path(version)) is not None:
        return read_manifest(store, version)
    current = current_manifest(store)
    if current is None:
        raise NotFoundError(f"there is no dataset at {store.location}: it has no manifest")
    if version not in (None, current.version):
        latest = current.version
        raise NotFoundError(f"{store.location} has no version {version}; the latest is {latest}")
    return current
