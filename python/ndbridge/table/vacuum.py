"""Frees what no reader can still need."""

import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from ..errors import DamagedError, InvalidError, NotFoundError, about
from ..format import features
from ..format.files import PathLike
from ..stores.locate import open_store
from ..stores.store import LOG, LOG_NAME, MANIFESTS, SCRATCH_NAME, SHARD_NAME, SHARDS, Store
from .commit import foreign_names
from .manifest import Manifest
from .shards import Shard, inner_path
from .versions import (
    check_newest_is_there,
    find_manifest,
    list_versions,
    manifest_path,
    read_manifest,
    tombstone,
)


def vacuum(
    path: PathLike,
    *,
    grace: timedelta = timedelta(days=7),
    dry_run: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> list[str]:
    """Frees the shards and metadata of superseded versions and failed writes. Returns the paths.

    `grace` must outlast the longest read and the longest write that may be running: only what was
    superseded, or left behind, longer ago than that is deleted.
    """
    if not isinstance(grace, timedelta) or grace < timedelta(0):
        raise InvalidError(f"grace must be a timedelta of zero or more, found {grace!r}")
    store = open_store(path, storage_options)
    cutoff = time.time() - grace.total_seconds()
    # Files are listed before manifests, so that a commit in between can only protect more.
    ages = {
        f"{folder}/{name}": entry.modified
        for folder, ours in ((SHARDS, SHARD_NAME), (MANIFESTS, SCRATCH_NAME), (LOG, LOG_NAME))
        for name, entry in store.list(folder).items()
        if ours.fullmatch(name)
    }
    old = {name for name, modified in ages.items() if modified <= cutoff}
    if MANIFESTS not in store.list("") or foreign_names(store):
        find_manifest(store, None)
        check_newest_is_there(store)
    elif shards := {name for name in ages if name.startswith(SHARDS)}:
        # A first write that failed leaves a scratch file. Without one, the manifest was lost.
        if shards == ages.keys() and any(map(store.size, shards)):
            find_manifest(store, None)
        if not shards <= old:  # so that file stays as long as they do
            old &= shards
    needed, expired = _survey(store, cutoff)
    if not dry_run:
        for version in expired:  # first, so that no manifest is left that lists what is gone
            _expire(store, version)
        for name in sorted(old - needed, reverse=True):  # scratch files after shards
            store.delete(name)
    return sorted([*(old - needed), *map(manifest_path, expired)])


def _expire(store: Store, version: int, tries: int = 10) -> None:
    try:
        store.replace(manifest_path(version), tombstone(version))
    except NotFoundError:  # another vacuum has deleted the scratch file
        if tries == 1:
            raise
        _expire(store, version, tries - 1)


def _survey(store: Store, cutoff: float) -> tuple[set[str], list[int]]:
    """The files that versions within the grace period need, and the versions that can expire."""
    versions = list_versions(store)
    superseded = [*(modified for _, modified in versions.values()), float("inf")][1:]
    needed, expired, has_log = set[str](), [], False
    for (version, (size, _)), ended in zip(versions.items(), superseded, strict=True):
        if size == len(tombstone(version)) and ended != float("inf"):  # no manifest is so small
            continue
        try:
            manifest = read_manifest(store, version)
            with about(store.location):
                features.check(manifest.document, "writer")
            if ended > cutoff:
                needed |= _files_of(manifest, needed)
        except (NotFoundError, DamagedError):  # which is no fault if another vacuum came first
            if store.size(manifest_path(version)) != len(tombstone(version)):
                raise
            if ended != float("inf"):
                continue
            if max(list_versions(store)) == version:
                raise
            return _survey(store, cutoff)  # for what the newer versions need
        has_log = manifest.uses("log")
        if ended <= cutoff:
            expired.append(version)
    # A short history costs nothing, and the first release can go on reading it.
    return needed, expired if has_log else []


def _files_of(manifest: Manifest, known: set[str]) -> set[str]:
    """It leaves out the shards in log files that are known."""
    unseen = [file for file in manifest.older_shards if inner_path(file) not in known]
    entries = [entry for file in unseen for entry in manifest.log.read(file)]
    shards = map(Shard.from_json, entries + manifest.document["shards"])
    files = filter(None, [*unseen, *manifest.older_history, manifest.spark_reference])
    return {path for shard in shards for path in shard.files} | set(map(inner_path, files))
