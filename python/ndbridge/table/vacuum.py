"""Frees what no reader can still need."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from typing import Any

from ..errors import DamagedError, InvalidError, NotFoundError, about
from ..format import features
from ..format.files import PathLike
from ..stores.locate import open_store
from ..stores.store import LOG, LOG_NAME, MANIFESTS, SCRATCH_NAME, SHARD_NAME, SHARDS, Entry, Store
from . import claims, markers
from .commit import foreign_names
from .manifest import Manifest
from .shards import Shard, inner_path
from .versions import (
    check_only_manifest_is_not_lost,
    complete_listing,
    find_manifest,
    manifest_path,
    read_manifest,
    tombstone,
    versions_in,
)


def vacuum(
    path: PathLike,
    *,
    grace: timedelta = timedelta(days=7),
    dry_run: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> list[str]:
    """Frees the shards and metadata of superseded versions and of failed writes.

    A tagged version stays. [Vacuum](reliability.md#vacuum) tells what else is safe.

    Args:
        path: The dataset's folder or URL.
        grace: Only what was superseded, or left behind, longer ago than this is freed. It must
            outlast the longest read that may be running. Writers at work are spared anyway.
        dry_run: With True, nothing is deleted.
        storage_options: As for `open`.

    Returns:
        The paths of the files, within the dataset.

    Raises:
        DamagedError: A manifest is damaged or lost, so nobody can tell what is still needed.
        StoreError: There is no dataset, or the store fails.

    Example:
        ```python
        unused = nb.vacuum("visits", dry_run=True)
        ```
    """
    if not isinstance(grace, timedelta) or grace < timedelta(0):
        raise InvalidError(f"grace must be a timedelta of zero or more, found {grace!r}")
    store = open_store(path, storage_options)
    cutoff = time.time() - grace.total_seconds()
    old = _old_files(store, cutoff)
    survey, listing = _Survey(store), complete_listing(store)
    survey.look(listing, cutoff)
    stale = [claim for claim in claims.among(listing, "free") if claim.entry.modified <= cutoff]
    highest = max(survey.superseded, default=0)
    if dry_run:
        survey.spare(c.version for c in claims.among(listing, "keep") if markers.is_fresh(c.entry))
    if dry_run or not (old - survey.needed or survey.expired or stale):
        return sorted([*(old - survey.needed), *map(manifest_path, survey.expired)])
    with claims.claimed(store, highest, "free") if highest else nullcontext():
        keeps = claims.among(complete_listing(store), "keep")
        kept = {claim.version for claim in keeps if markers.is_fresh(claim.entry)}
        survey.spare(kept)
        survey.look(complete_listing(store), -math.inf)  # at tags and restores that have ended
        for version in survey.expired:  # first, so that no manifest is left that lists what is gone
            _replace_with_tombstone(store, version)
        for name in sorted(old - survey.needed, reverse=True):  # scratch files after shards
            store.delete(name)
        ended = [claim for claim in keeps if not markers.is_fresh(claim.entry)]
        if not kept:  # or a dead vacuum may have begun to free a version that is still there
            ended += [claim for claim in stale if claim.version <= highest]
        for claim in ended:
            store.delete(claim.path)
    return sorted([*(old - survey.needed), *map(manifest_path, survey.expired)])


def _old_files(store: Store, cutoff: float) -> set[str]:
    """Our files from before the cutoff, but for those of writers that are still at work."""
    # A writer's files come after its marker, which goes after its commit. Hence this order.
    listings = {SHARDS: store.list(SHARDS), LOG: store.list(LOG)}
    listings[MANIFESTS] = complete_listing(store)
    at_work = markers.prefixes_at_work(listings[MANIFESTS])
    is_old = {
        f"{folder}/{name}": entry.modified <= cutoff
        and name[: markers.PREFIX_LENGTH] not in at_work
        for folder, ours in ((SHARDS, SHARD_NAME), (LOG, LOG_NAME), (MANIFESTS, SCRATCH_NAME))
        for name, entry in listings[folder].items()
        if ours.fullmatch(name)
    }
    old = {path for path in is_old if is_old[path]}
    if versions_in(listings[MANIFESTS]):
        return old
    if MANIFESTS not in store.list("") or foreign_names(store):
        find_manifest(store, None)  # which raises, unless a first commit has just landed
    check_only_manifest_is_not_lost(store)
    # The marker of a first write that failed stays as long as its shards do.
    shards = {path for path in is_old if path.startswith(SHARDS)}
    return old if shards <= old else old & shards


def _replace_with_tombstone(store: Store, version: int, tries: int = 10) -> None:
    try:
        store.replace(manifest_path(version), tombstone(version))
    except NotFoundError:  # another vacuum has deleted the scratch file
        if tries == 1:
            raise
        _replace_with_tombstone(store, version, tries - 1)


class _Survey:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.needed: set[str] = set()  # the files of the versions that stay
        self.superseded: set[int] = set()  # the versions that need not stay
        self._newest, self._has_log = 0, False

    @property
    def expired(self) -> list[int]:
        """The versions whose manifests go. None without a log, for the first release to read on."""
        return sorted(self.superseded) if self._has_log else []

    def look(self, listing: Mapping[str, Entry], cutoff: float) -> None:
        """Surveys the versions not yet seen. Those that outlived `cutoff` stay, with their tags."""
        versions = versions_in(listing)
        ends = [*(entry.modified for entry in versions.values()), math.inf][1:]
        for (version, entry), ended in zip(versions.items(), ends, strict=True):
            is_freed = entry.size == len(tombstone(version))  # no manifest is so small
            if version <= self._newest or (is_freed and ended != math.inf):
                continue
            manifest = self._keep_files(version) if ended > cutoff else self._try_read(version)
            if manifest is None and ended == math.inf:
                if max(versions_in(newer := complete_listing(self._store))) == version:
                    read_manifest(self._store, version)  # which raises
                self.look(newer, cutoff)  # for what the newer versions need
            elif manifest:
                self._newest, self._has_log = version, manifest.uses("log")
                if ended > cutoff:
                    self.spare(manifest.tags.values())
                else:
                    self.superseded.add(version)

    def spare(self, versions: Iterable[int]) -> None:
        for version in self.superseded.intersection(versions):
            self.superseded.remove(version)
            self._keep_files(version)

    def _keep_files(self, version: int) -> Manifest | None:
        with self._unless_freed(version):
            if manifest := self._try_read(version):
                self.needed |= _files_of(manifest, self.needed)
            return manifest
        return None

    def _try_read(self, version: int) -> Manifest | None:
        with self._unless_freed(version):
            manifest = read_manifest(self._store, version)
            with about(self._store.location):
                features.check(manifest.document, "writer")
            return manifest
        return None

    @contextmanager
    def _unless_freed(self, version: int) -> Iterator[None]:
        """Swallows the error for a lost or damaged file if another vacuum freed the version."""
        try:
            yield
        except (NotFoundError, DamagedError):
            if self._store.size(manifest_path(version)) != len(tombstone(version)):
                raise


def _files_of(manifest: Manifest, known: set[str]) -> set[str]:
    """The paths that a version needs, without the shards in log files that are `known`."""
    unseen = [file for file in manifest.older_shards if inner_path(file) not in known]
    entries = [entry for file in unseen for entry in manifest.log.read(file)]
    shards = map(Shard.from_json, entries + manifest.document["shards"])
    files = filter(None, [*unseen, *manifest.older_history, manifest.spark_reference])
    return {path for shard in shards for path in shard.files} | set(map(inner_path, files))
