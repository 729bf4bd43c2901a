"""Deletes the shards that no reader can still need."""

import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from ..errors import InvalidError, about
from ..format import features
from ..format.files import PathLike
from ..stores.locate import open_store
from ..stores.store import MANIFESTS, SCRATCH_NAME, SHARD_NAME, SHARDS
from .commit import foreign_names
from .manifest import find_manifest, list_versions, read_manifest


def vacuum(
    path: PathLike,
    *,
    grace: timedelta = timedelta(days=7),
    dry_run: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> list[str]:
    """Deletes the shards of superseded versions and of failed writes. Returns their paths.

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
        for folder, ours in ((SHARDS, SHARD_NAME), (MANIFESTS, SCRATCH_NAME))
        for name, entry in store.list(folder).items()
        if ours.fullmatch(name) and entry.modified <= cutoff
    }
    # A first write that failed leaves `manifests`. Without that, the manifests may just be lost.
    if MANIFESTS not in store.list("") or foreign_names(store):
        find_manifest(store, None)
    versions = list_versions(store)
    superseded = [*list(versions.values())[1:], float("inf")]
    for version, ended in zip(versions, superseded, strict=False):
        manifest = read_manifest(store, version)
        with about(store.location):
            features.check(manifest.document, "writer")
        if ended > cutoff:
            old -= {shard.path for shard in manifest.shards}
    for name in () if dry_run else old:
        store.delete(name)
    return sorted(old)
