"""The commit protocol: see "Committing" in FORMAT.md."""

import logging
import random
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime, timezone

from ..arrays.types import UNKNOWN, ColumnType
from ..errors import ConflictError, ExistsError, InvalidError, StoreError, about
from ..format import features
from ..stores.store import (
    MANIFESTS,
    SCRATCH_NAME,
    SHARD_NAME,
    SHARDS,
    Store,
    new_scratch_path,
    no_conditional_put,
)
from . import schema
from .manifest import Manifest, Shard, current_manifest, manifest_path, read_manifest
from .settings import WriteSettings
from .writer import Job, Written

_TRIES_AFTER_FAILURE = 3
_log = logging.getLogger("ndbridge")


def foreign_names(store: Store) -> list[str]:
    """What the folder holds that no write of ours would leave before its first commit."""
    foreign = [name for name in store.list("") if name not in (SHARDS, MANIFESTS)]
    foreign += [name for name in store.list(SHARDS) if not SHARD_NAME.fullmatch(name)]
    return foreign + [name for name in store.list(MANIFESTS) if not SCRATCH_NAME.fullmatch(name)]


class Commit:
    def __init__(self, store: Store, settings: WriteSettings) -> None:
        self._store = store
        self._settings = settings
        self._mode = settings.mode
        self._id = settings.commit_id or uuid.uuid4().hex
        self._may_have_landed = False

    def run(self, write: Callable[[Job], Written]) -> Manifest:
        """Refuses what it can before any work, and skips the work if there is nothing to do.

        Returns the version that holds this commit, unless "ignore" yielded to another.
        """
        current = current_manifest(self._store)
        if current is None:
            self._check_folder_is_ours()
        if current and self._is_settled(current):
            manifest = self._skipped(current)
        else:
            manifest = self._write_and_commit(current, write)
        version = manifest.version_of(self._id) or manifest.version
        return manifest if version == manifest.version else read_manifest(self._store, version)

    def _skipped(self, current: Manifest) -> Manifest:
        cause = "there is a dataset already"
        if version := current.version_of(self._id):
            cause = f"the commit_id {self._id!r} made version {version} already"
            for later in current.history if self._mode == "append" else ():
                if later["version"] > version and later["mode"] == "overwrite":
                    raise ConflictError(
                        f"{cause}, but version {later['version']} overwrote its rows; "
                        "append them under a new commit_id"
                    )
        _log.warning("nothing was written to %s: %s", self._store.location, cause)
        return current

    def _write_and_commit(
        self, current: Manifest | None, write: Callable[[Job], Written]
    ) -> Manifest:
        compression = self._settings.compression or (current.compression if current else "none")
        self._settings = replace(self._settings, compression=compression)
        settings, expected = self._settings, UNKNOWN
        if current and self._mode == "append":
            settings = replace(settings, conversion=settings.conversion.over(current.conversion))
            expected = current.schema
        job = Job(self._store, settings, uuid.uuid4().hex[:12], self._put_marker(), expected)
        try:
            written = write(job)
            if not written.schema:
                raise InvalidError(
                    "there were no batches, so no schema; give one batch of zero rows"
                )
            self._check_shards(written.shards)
            found = schema.settled(written.schema, settings.conversion.layouts)
            current = self._finish(written.shards, found)
            return current if self._may_have_landed else self._skipped(current)
        finally:
            with suppress(StoreError):  # a writer need not be allowed to delete
                if not self._may_have_landed:
                    self._discard_shards(job.prefix)
                if current:  # after a failed first write, it tells vacuum that no manifest was lost
                    self._store.delete(job.marker)

    def _discard_shards(self, prefix: str) -> None:
        for name in self._store.list(SHARDS):
            if name.startswith(prefix):
                self._store.delete(f"{SHARDS}/{name}")

    def _finish(self, shards: list[Shard], found: ColumnType) -> Manifest:
        failures = 0
        while True:
            try:
                if manifest := self._attempt(shards, found):
                    return manifest
            except ExistsError:
                raise
            except StoreError as error:
                failures += 1  # it may have landed all the same, which the history will show
                if failures > _TRIES_AFTER_FAILURE:
                    advice = f"the commit may have landed, so retry with commit_id={self._id!r}"
                    raise type(error)(f"{error}; {advice}") from error
            time.sleep(random.uniform(0, 0.02 * 4**failures))

    def _attempt(self, shards: list[Shard], found: ColumnType) -> Manifest | None:
        current = current_manifest(self._store)
        if current and self._is_settled(current):
            self._store.sync(MANIFESTS)  # a failed put may have stopped short of this
            return current
        manifest = self._next_manifest(current, shards, found)
        data, was_in_doubt = manifest.to_bytes(), self._may_have_landed
        self._may_have_landed = True
        try:
            won = self._put(manifest_path(manifest.version), data)
        except StoreError:
            if not self._store.is_remote:  # where nothing lands late
                self._may_have_landed = was_in_doubt or self._is_listed()
            raise
        # A client that retries may be refused because of its own first try.
        self._may_have_landed = won or was_in_doubt or self._is_listed()
        return manifest if won else None

    def _put(self, path: str, data: bytes) -> bool:
        if not self._settings.single_writer:
            return self._store.put_if_absent(path, data)
        self._store.publish(path, data)
        return True

    def _is_listed(self) -> bool:
        current = current_manifest(self._store)
        return bool(current and current.version_of(self._id))

    def _is_settled(self, current: Manifest) -> bool:
        if current.version_of(self._id) or self._mode == "ignore":
            return True
        if self._mode == "error":
            raise ExistsError(
                f"there is a dataset at {self._store.location} already; "
                'use the mode "overwrite", "append" or "ignore"'
            )
        with about(self._store.location):
            features.check(current.document, "writer")
        return False

    def _check_folder_is_ours(self) -> None:
        foreign = foreign_names(self._store)
        if foreign and current_manifest(self._store) is None:  # unless a rival just committed
            raise ExistsError(
                f"{self._store.location} is not a dataset, and holds other files such as "
                f"{min(foreign)!r}; choose an empty or new folder"
            )

    def _put_marker(self) -> str:
        """Also shows that the store can be written, and that it keeps two writers apart."""
        marker = new_scratch_path()
        self._put(marker, b"1")
        if not self._settings.single_writer and self._store.put_if_absent(marker, b"2"):
            with suppress(StoreError):
                self._store.delete(marker)
            raise no_conditional_put(self._store.location)
        return marker

    def _check_shards(self, shards: list[Shard]) -> None:
        present = {f"{SHARDS}/{name}": e.size for name, e in self._store.list(SHARDS).items()}
        for shard in shards:
            if present.get(shard.path) != shard.bytes:
                raise StoreError(
                    f"{self._store.location}/{shard.path} is missing or not {shard.bytes} bytes "
                    "long, so nothing was committed; every executor must see the same folder"
                )
        if shards:
            self._store.sync(SHARDS)

    def _next_manifest(
        self, current: Manifest | None, shards: list[Shard], found: ColumnType
    ) -> Manifest:
        document, entries = features.declare(), list(map(Shard.to_json, shards))
        if current and self._mode == "append":
            document, entries = current.document, current.document["shards"] + entries
            found = schema.appended(current.schema, found)
        elif asked := self._settings.conversion:
            document["conversion"] = asdict(asked)
        document = {key: value for key, value in document.items() if key != "compression"}
        if self._settings.compression == "zstd":
            document |= features.declare(["zstd"], document) | {"compression": "zstd"}
        version = current.version + 1 if current else 1
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        record = {"commit_id": self._id, "mode": self._mode, "time": now, "rows": found.rows}
        history = [*(current.history if current else []), {"version": version, **record}]
        types = schema.to_json(found)
        return Manifest(
            document | {"version": version, "history": history, "schema": types, "shards": entries}
        )
