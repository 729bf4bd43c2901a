"""The commit protocol: see "Committing" in FORMAT.md."""

import random
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime, timezone

from ..arrays.from_python import check_names
from ..arrays.options import check_choice
from ..arrays.types import ColumnType, settle_layouts
from ..errors import ExistsError, InvalidError, StorageError, about
from ..format import documents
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
from .manifest import Manifest, Shard, current_manifest, manifest_path

MODES = ("error", "overwrite", "append", "ignore")
_TRIES_AFTER_FAILURE = 3


class Commit:
    def __init__(
        self, store: Store, mode: str, commit_id: str | None = None, single_writer: bool = False
    ) -> None:
        check_choice("mode", mode, MODES)
        if commit_id is not None and not (isinstance(commit_id, str) and commit_id):
            raise InvalidError(f"commit_id must be a non-empty string, found {commit_id!r}")
        self.store = store
        self.mode = mode
        self.single_writer = single_writer
        self.id = commit_id or uuid.uuid4().hex
        check_names([self.id])
        self.expected: ColumnType | None = None  # the schema that this appends to

    def begin(self) -> Manifest | None:
        """Refuses what it can before any work. Returns a manifest if there is nothing to do."""
        current = current_manifest(self.store)
        if current is None:
            self._check_folder_is_ours()
        elif self._is_settled(current):
            return current
        elif self.mode == "append":
            self.expected = current.schema
        self._check_writable()
        return None

    def finish(
        self, shards: list[Shard], found: ColumnType, layouts: Mapping[str, str]
    ) -> Manifest:
        """Returns a manifest whose history has this commit, unless "ignore" yielded to another."""
        self._check_shards(shards)
        found = settled(found, layouts)
        failures = 0
        while True:
            try:
                if manifest := self._attempt(shards, found):
                    return manifest
            except ExistsError:
                raise
            except StorageError as error:
                failures += 1  # it may have landed all the same, which the history will show
                if failures > _TRIES_AFTER_FAILURE:
                    advice = f"the commit may have landed, so retry with commit_id={self.id!r}"
                    raise type(error)(f"{error}; {advice}") from error
            time.sleep(random.uniform(0, 0.02 * 4**failures))

    def _attempt(self, shards: list[Shard], found: ColumnType) -> Manifest | None:
        current = current_manifest(self.store)
        if current and self._is_settled(current):
            self.store.sync(MANIFESTS)  # a failed put may have stopped short of this
            return current
        manifest = self._next_manifest(current, shards, found)
        path, data = manifest_path(manifest.version), manifest.to_bytes()
        if self.single_writer:
            self.store.publish(path, data)
        elif not self.store.put_if_absent(path, data):
            return None
        return manifest

    def _is_settled(self, current: Manifest) -> bool:
        if current.version_of(self.id) or self.mode == "ignore":
            return True
        if self.mode == "error":
            raise ExistsError(
                f"there is a dataset at {self.store.location} already; "
                'use the mode "overwrite", "append" or "ignore"'
            )
        with about(self.store.location):
            documents.check_version(current.document, "writer")
        return False

    def _check_folder_is_ours(self) -> None:
        foreign = [name for name in self.store.list("") if name not in (SHARDS, MANIFESTS)]
        foreign += [name for name in self.store.list(SHARDS) if not SHARD_NAME.fullmatch(name)]
        foreign += [name for name in self.store.list(MANIFESTS) if not SCRATCH_NAME.fullmatch(name)]
        if foreign and current_manifest(self.store) is None:  # unless a rival just committed
            raise ExistsError(
                f"{self.store.location} is not a dataset, and holds other files such as "
                f"{min(foreign)!r}; choose an empty or new folder"
            )

    def _check_writable(self) -> None:
        probe = new_scratch_path()
        if self.single_writer:
            self.store.publish(probe, b"1")
        else:
            self.store.put_if_absent(probe, b"1")
        replaced = not self.single_writer and self.store.put_if_absent(probe, b"2")
        with suppress(StorageError):  # a writer need not be allowed to delete
            self.store.delete(probe)
        if replaced:
            raise no_conditional_put(self.store.location)

    def _check_shards(self, shards: list[Shard]) -> None:
        present = {f"{SHARDS}/{name}": e.size for name, e in self.store.list(SHARDS).items()}
        for shard in shards:
            if present.get(shard.path) != shard.bytes:
                raise StorageError(
                    f"{self.store.location}/{shard.path} is missing or not {shard.bytes} bytes "
                    "long, so nothing was committed; every executor must see the same folder"
                )
        if shards:
            self.store.sync(SHARDS)

    def _next_manifest(
        self, current: Manifest | None, shards: list[Shard], found: ColumnType
    ) -> Manifest:
        document, entries = documents.versioned(), list(map(asdict, shards))
        if current and self.mode == "append":
            document, entries = current.document, current.document["shards"] + entries
            found = schema.appended(current.schema, found)
        version = current.version + 1 if current else 1
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        record = {"commit_id": self.id, "mode": self.mode, "time": now, "rows": found.rows}
        history = [*(current.history if current else []), {"version": version, **record}]
        types = schema.to_json(found)
        return Manifest(
            document | {"version": version, "history": history, "schema": types, "shards": entries}
        )


def settled(found: ColumnType, layouts: Mapping[str, str]) -> ColumnType:
    """Gives each vector column its width and default view."""
    fields = {}
    for name, column in found.fields.items():
        column = settle_layouts(schema.with_declared_width(column))
        chosen = column.kind == "vector" and layouts.get(name) in ("dense", "sparse")
        fields[name] = replace(column, layout=layouts[name]) if chosen else column
    return replace(found, fields=fields)
