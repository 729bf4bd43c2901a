"""The commit protocol: see "Committing" in FORMAT.md."""

import logging
import random
import time
import uuid
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, replace

from ..arrays.inference import empty_table, type_of
from ..arrays.types import UNKNOWN, ColumnType
from ..arrays.vacancy import is_open
from ..errors import ExistsError, InvalidError, SchemaError, StoreError, about
from ..format import features
from ..format.documents import Json
from ..stores.store import (
    LOG,
    MANIFESTS,
    SCRATCH_NAME,
    SHARD_NAME,
    SHARDS,
    Store,
    new_scratch_path,
    no_conditional_put,
)
from . import conflicts, partitions, schema
from .filters import parse_on_partitions
from .log import Log
from .manifest import Manifest
from .operations import Append, Operation, Overwrite, Replace, Rerun, Scope
from .settings import WriteSettings
from .shards import Shard
from .succession import Successor
from .versions import ExpiredError, current_manifest, leave_hint, manifest_path, whole_manifest
from .writer import Job, Written

_MOST_FILES_CHECKED_SINGLY = 32
_TRIES_AFTER_FAILURE = 3
_log = logging.getLogger("ndbridge")


def foreign_names(store: Store) -> list[str]:
    """What the folder holds that no write of ours would leave before its first commit."""
    foreign = [name for name in store.list("") if name not in (SHARDS, MANIFESTS)]
    foreign += [name for name in store.list(SHARDS) if not SHARD_NAME.fullmatch(name)]
    return foreign + [name for name in store.list(MANIFESTS) if not SCRATCH_NAME.fullmatch(name)]


def _write(settings: WriteSettings, written: Written, current: Manifest | None) -> Operation:
    found, names = written.schema, settings.partition_by or ()
    if current and settings.replace_where is not None:
        no_rows = type_of(empty_table(current.schema))
        found = schema.unified(current.schema, found or no_rows).new
    if not found:
        raise InvalidError("there were no batches, so no schema; give one batch of zero rows")
    partitions.check_count({shard.partition for shard in written.shards})
    facts = written.is_retyped, frozenset(written.missing_times), settings.if_version
    rows = names, found, tuple(written.shards), *facts
    if settings.mode == "replace":
        return Replace(*rows, _replaced(settings, found, written.shards))
    if settings.mode == "append":
        return Append(*rows)
    if current:
        _warn_of_what_is_dropped(current, settings, found)
    return Overwrite(*rows, settings.mode)


def _replaced(settings: WriteSettings, found: ColumnType, added: list[Shard]) -> Scope | None:
    if settings.replace_where is None:
        return None
    names = settings.partition_by or ()
    conditions = parse_on_partitions("replace_where", settings.replace_where, found, names)
    if not conditions:
        raise InvalidError('replace_where needs a filter; to replace every row, use "overwrite"')
    scope = Scope(names, conditions)
    for key in (shard.partition for shard in added if not scope.covers(shard.partition)):
        outside = partitions.shown(key, partitions.dtypes_of(found, names))
        raise InvalidError(
            f"the data has rows of the partition {outside}, which replace_where does not match, "
            "so nothing was committed"
        )
    return scope


def _check_early(settings: WriteSettings, current: Manifest | None) -> None:
    """What is known before any row is written."""
    names, version = settings.partition_by or (), settings.if_version
    if current is None or settings.mode == "overwrite":
        conflicts.check(Overwrite(names, UNKNOWN, if_version=version), current)
    elif settings.mode == "replace" and not any(is_open(current.schema.fields[n]) for n in names):
        conflicts.check(_write(settings, Written(schema=current.schema), current), current)


def _warn_of_what_is_dropped(current: Manifest, settings: WriteSettings, found: ColumnType) -> None:
    """Later writes would go on as if the dataset still had them."""
    if current.partition_by and settings.partition_by is None:
        warnings.warn(
            f"this overwrite drops the partitioning by {current.partition_by}; give partition_by "
            "to keep it, or an empty one to drop it",
            stacklevel=2,
        )
    old, new = asdict(current.conversion.only(found.fields)), asdict(settings.conversion)
    for option in old:
        if lost := {name: v for name, v in old[option].items() if name not in new[option]}:
            warnings.warn(
                f"this overwrite drops {option}={lost}, which appends have applied; give it again "
                "to keep it",
                stacklevel=2,
            )


class Commit:
    def __init__(self, store: Store, settings: WriteSettings) -> None:
        self._store, self._settings = store, settings
        self._mode: str | None = settings.mode
        self._id = settings.commit_id or uuid.uuid4().hex
        self._log = Log(store)
        self._searched = 0  # no version up to this one has our id
        self._may_have_landed = False

    def run(self, write: Callable[[Job], Written]) -> Manifest:
        """Refuses what it can before any work, and skips the work if there is nothing to do.

        Returns the version that this commit made, or else the current one: if that version has been
        vacuumed, or if "ignore" yielded to another.
        """
        current = self._current()
        if current is None:
            self._check_folder_is_ours()
        elif self._settings.commit_id is None:
            self._searched = current.version
        if current and self._is_settled(current):
            return self._our_version(self._skipped(current))
        settings = self._inherited(current)
        _check_early(settings, current)
        base = current if settings.keeps_rows else None
        return self._commit(
            current, settings, base, lambda job: _write(settings, write(job), current)
        )

    def change(self, source: Manifest, work: Callable[[Job], Operation]) -> Manifest:
        """Commits what `work` makes of `source`. The settings' mode has no part."""
        self._mode = None
        with about(self._store.location):
            features.check(source.document, "writer")
        compression = self._settings.compression or source.compression
        settings = replace(
            self._settings, compression=compression, partition_by=tuple(source.partition_by)
        )
        return self._commit(source, settings, None, work)

    def _our_version(self, manifest: Manifest) -> Manifest:
        if (ours := self._find(manifest)) and ours["version"] != manifest.version:
            with suppress(ExpiredError):
                return whole_manifest(self._store, ours["version"], self._log)
        return manifest

    def _current(self) -> Manifest | None:
        return current_manifest(self._store, self._log)

    def _find(self, manifest: Manifest | None) -> Json | None:
        overwrites = self._mode == "overwrite"  # which drops the history that is damaged
        commits = manifest.history(self._searched, self._id, overwrites) if manifest else iter(())
        return next(commits, None)

    def _skipped(self, current: Manifest) -> Manifest:
        cause = "there is a dataset already"
        if ours := self._find(current):
            cause = f"the commit_id {self._id!r} made version {ours['version']} already"
            if self._settings.keeps_rows:
                conflicts.check(Rerun(ours), current)
        _log.warning("nothing was written to %s: %s", self._store.location, cause)
        return current

    def _inherited(self, current: Manifest | None) -> WriteSettings:
        """The settings, with what they leave to the dataset."""
        settings = self._settings
        compression = settings.compression or (current.compression if current else "none")
        settings = replace(settings, compression=compression)
        if current and settings.keeps_rows:
            if settings.partition_by not in (None, tuple(current.partition_by)):
                raise SchemaError(
                    f"the dataset is partitioned by {current.partition_by}, and only an overwrite "
                    f"can change that to {list(settings.partition_by or ())}"
                )
            conversion = settings.conversion.over(current.conversion)
            settings = replace(
                settings, conversion=conversion, partition_by=tuple(current.partition_by)
            )
        if self._mode == "replace" and not settings.partition_by:
            raise InvalidError(
                'the mode "replace" needs partitions; give partition_by, or "overwrite"'
            )
        return settings

    def _commit(
        self,
        current: Manifest | None,
        settings: WriteSettings,
        base: Manifest | None,
        work: Callable[[Job], Operation],
    ) -> Manifest:
        self._searched = current.version if current else 0
        job = Job(
            self._store,
            settings,
            uuid.uuid4().hex[:12],
            self._put_marker(),
            base.schema if base else UNKNOWN,
            base,
        )
        try:
            operation = work(job)
            self._check_files(operation.added)
            current = self._finish(job, operation)
            return self._our_version(current if self._may_have_landed else self._skipped(current))
        finally:
            with suppress(StoreError):  # a writer need not be allowed to delete
                if not self._may_have_landed:
                    self._discard_files(job.prefix)
                if current:  # after a failed first write, it tells vacuum that no manifest was lost
                    self._store.delete(job.marker)

    def _discard_files(self, prefix: str) -> None:
        for folder in (SHARDS, LOG):
            for name in self._store.list(folder):
                if name.startswith(prefix):
                    self._store.delete(f"{folder}/{name}")

    def _finish(self, job: Job, operation: Operation) -> Manifest:
        failures = 0
        while True:
            try:
                if manifest := self._attempt(job, operation):
                    return manifest
            except ExistsError:
                raise
            except StoreError as error:
                failures += 1  # it may have landed all the same, which the history will show
                if failures > _TRIES_AFTER_FAILURE:
                    advice = f"the commit may have landed, so retry with commit_id={self._id!r}"
                    raise type(error)(f"{error}; {advice}") from error
            time.sleep(random.uniform(0, 0.02 * 4**failures))

    def _attempt(self, job: Job, operation: Operation) -> Manifest | None:
        current = self._current()
        if current and self._is_settled(current):
            self._store.sync(MANIFESTS)  # a failed put may have stopped short of this
            return current
        conflicts.check(operation, current)
        manifest = Successor(job, operation, current, self._log).make(self._id)
        data, was_in_doubt = manifest.to_bytes(), self._may_have_landed
        self._may_have_landed = True
        try:
            won = self._put(manifest_path(manifest.version), data)
        except StoreError:
            if not self._store.is_remote:  # where nothing lands late
                self._may_have_landed = was_in_doubt or bool(self._find(self._current()))
            raise
        # A client that retries may be refused because of its own first try.
        self._may_have_landed = won or was_in_doubt or bool(self._find(self._current()))
        if won:
            leave_hint(self._store, manifest)
        return manifest if won else None

    def _put(self, path: str, data: bytes) -> bool:
        if not self._settings.single_writer:
            return self._store.put_if_absent(path, data)
        self._store.publish(path, data)
        return True

    def _is_settled(self, current: Manifest) -> bool:
        if self._find(current) or self._mode == "ignore":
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
        puts = (
            self._store.put_if_absent(marker, b"2") for _ in range(2)
        )  # a vacuum may explain one
        if not self._settings.single_writer and all(puts):
            with suppress(StoreError):
                self._store.delete(marker)
            raise no_conditional_put(self._store.location)
        return marker

    def _check_files(self, shards: Iterable[Shard]) -> None:
        files = {path: size for shard in shards for path, size in shard.files.items()}
        size_of: Callable[[str], int | None] = self._store.size
        if len(files) > _MOST_FILES_CHECKED_SINGLY:  # a listing grows with the past, but in pages
            size_of = {f"{SHARDS}/{n}": e.size for n, e in self._store.list(SHARDS).items()}.get
        for path, size in files.items():
            if size_of(path) != size:
                raise StoreError(
                    f"{self._store.location}/{path} is missing or not {size} bytes long, so "
                    "nothing was committed; every executor must see the same folder"
                )
        if files:
            self._store.sync(SHARDS)
