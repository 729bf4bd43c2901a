"""Frees what no reader can still need."""

import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from ..errors import InvalidError, about
from ..format import features
from ..format.files import PathLike
from ..stores.locate import open_store
from ..stores.store import LOG, LOG_NAME, MANIFESTS, SCRATCH_NAME, SHARD_NAME, SHARDS, Store
from .commit import foreign_names
from .shards import inner_path
from .versions import find_manifest, list_versions, manifest_path, read_manifest, tombstone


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
    old = {
        f"{folder}/{name}"
        for folder, ours in ((SHARDS, SHARD_NAME), (MANIFESTS, SCRATCH_NAME), (LOG, LOG_NAME))
        for name, entry in store.list(folder).items()
        if ours.fullmatch(name) and entry.modified <= cutoff
    }
    # A first write that failed leaves `manifests`. Without that, the manifests may just be lost.
    if MANIFESTS not in store.list("") or foreign_names(store):
        find_manifest(store, None)
    needed, expired = _survey(store, cutoff)
    if not dry_run:
        for version in expired:  # first, so that no manifest is left that lists what is gone
            store.replace(manifest_path(version), tombstone(version))
        for name in old - needed:
            store.delete(name)
    return sorted([*(old - needed), *map(manifest_path, expired)])


def _survey(store: Store, cutoff: float) -> tuple[set[str], list[int]]:
    """The files that versions within the grace period need, and the versions that can expire."""
    versions = list_versions(store)
    superseded = [*(modified for _, modified in versions.values()), float("inf")][1:]
    needed, expired, has_log = set(), [], False
    for (version, (size, _)), ended in zip(versions.items(), superseded, strict=True):
        if size == len(tombstone(version)) and ended != float("inf"):  # no manifest is so small
            continue
        manifest = read_manifest(store, version)
        with about(store.location):
            features.check(manifest.document, "writer")
        has_log = manifest.uses("log")
        if ended <= cutoff:
            expired.append(version)
            continue
        needed |= {entry["path"] for entry in manifest.document["shards"]}
        for reference in manifest.older_shards:
            if reference.get("path") not in needed:
                needed |= set(map(inner_path, manifest.log.read(reference)))
        references = [*manifest.older_shards, *manifest.older_history, manifest.spark_reference]
        needed |= {inner_path(reference) for reference in references if reference}
    # A short history costs nothing, and the first release can go on reading it.
    return needed, expired if has_log else []
