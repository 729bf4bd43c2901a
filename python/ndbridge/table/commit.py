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
from ..arrays.untyped_columns import is_open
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
    no_conditional_put,
)
from . import conflicts, markers, partitions, provenance, puts, replaces, schema, spark_fields
from .filters import Described, parse_on_partitions
from .log import Log
from .manifest import Manifest
from .next_manifest import NextManifest
from .operations import Append, Operation, Overwrite, Replace, Rerun, Scope
from .settings import WriteSettings
from .shards import Shard
from .versions import (
    ExpiredError,
    check_only_manifest_is_not_lost,
    current_manifest,
    leave_hint,
    manifest_path,
    whole_manifest,
)
from .writer import Job, Written

_MOST_FILES_CHECKED_SINGLY = 32
_TRIES_AFTER_FAILURE = 3
_log = logging.getLogger("ndbridge")
# Gives the operation anew for a version that has come since it was made.
CatchUp = Callable[[Job, Manifest], Operation]


def foreign_names(store: Store) -> list[str]:
    """What the folder holds that no write of ours would leave before its first commit."""
    foreign = [name for name in store.list("") if name not in (SHARDS, MANIFESTS)]
    foreign += [name for name in store.list(SHARDS) if not SHARD_NAME.fullmatch(name)]
    return foreign + [name for name in store.list(MANIFESTS) if not SCRATCH_NAME.fullmatch(name)]


def _operation_for(
    settings: WriteSettings, written: Written, current: Manifest | None, inherits: bool = False
) -> Operation:
    """Builds the operation that commits these shards. `inherits` is that of `Overwrite`."""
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
        return Replace(*rows, _replace_where_scope(settings, found, written.shards, current))
    if settings.mode == "append":
        return Append(*rows)
    if current:
        _warn_of_dropped_conversions(current, settings, found)
    return Overwrite(*rows, settings.mode, inherits)


def _replace_where_scope(
    settings: WriteSettings, found: ColumnType, added: list[Shard], current: Manifest | None
) -> Scope | None:
    if settings.replace_where is None:
        return None
    names = settings.partition_by or ()
    stored = spark_fields.of(current.described_schema) if current else {}
    types = Described(found, spark_fields.attach(found, stored))
    conditions = parse_on_partitions("replace_where", settings.replace_where, types, names)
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
    """Raises the conflicts that are known before any row is written."""
    names, version = settings.partition_by or (), settings.if_version
    if current is None or settings.mode == "overwrite":
        conflicts.check(Overwrite(names, UNKNOWN, if_version=version), current)
    elif settings.mode == "replace" and not any(is_open(current.schema.fields[n]) for n in names):
        conflicts.check(_operation_for(settings, Written(schema=current.schema), current), current)


def _warn_of_dropped_conversions(
    current: Manifest, settings: WriteSettings, found: ColumnType
) -> None:
    old, new = asdict(current.conversion.only(found.fields)), asdict(settings.conversion)
    vectors = [name for name, column in found.fields.items() if column.kind == "vector"]
    new["layouts"] |= {n: "dense" for n in vectors if old["layouts"].get(n) == "dense"}  # it stays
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
        self._catch_up: CatchUp | None = None
        self._checked_files: set[str] = set()

    def run(
        self, write: Callable[[Job], Written], stamps: Callable[[], Iterable[str]] = tuple
    ) -> Manifest:
        """Calls `write` and commits its shards, unless it can refuse or skip the work first.

        `stamps` gives texts that hold the stamps of the rows, as far as they are known by then.
        Returns the version that this commit made, or else the current one: if that version has been
        vacuumed, or if "ignore" yielded to another.
        """
        current = self._latest()
        if current is None:
            self._check_folder_is_ours()
        elif self._settings.commit_id is None:
            self._searched = current.version
        if current and self._is_settled(current):
            return self._our_manifest_or(self._report_skip(current))
        settings = self._inherit_settings(current)
        _check_early(self._with_if_version(settings, stamps) if current else settings, current)

        def work(job: Job) -> Operation:
            written, inherits = write(job), self._settings.partition_by is None
            guarded = self._with_if_version(settings, stamps) if current else settings
            return _operation_for(guarded, written, current, inherits)

        return self._run_job(current, settings, current if settings.keeps_rows else None, work)

    def change(
        self, source: Manifest, work: Callable[[Job], Operation], catch_up: CatchUp | None = None
    ) -> Manifest:
        """Commits the operation that `work` makes for `source`, whatever the settings' mode."""
        self._mode, self._catch_up, self._log = None, catch_up, source.log
        with about(self._store.location):
            features.check(source.document, "writer")
        compression = self._settings.compression or source.compression
        settings = replace(
            self._settings, compression=compression, partition_by=tuple(source.partition_by)
        )
        return self._run_job(source, settings, None, work)

    def _with_if_version(
        self, settings: WriteSettings, stamps: Callable[[], Iterable[str]]
    ) -> WriteSettings:
        """Makes `if_version` default to the version that the rows were read from."""
        if not settings.drops_rows:
            return settings
        provenance.check_is_not_viewed(stamps(), self._store)
        version = settings.if_version or provenance.version_read(stamps(), self._store)
        return replace(settings, if_version=version)

    def _our_manifest_or(self, manifest: Manifest) -> Manifest:
        if (ours := self._find_our_commit(manifest)) and ours["version"] != manifest.version:
            with suppress(ExpiredError):
                return whole_manifest(self._store, ours["version"], self._log)
        return manifest

    def _latest(self) -> Manifest | None:
        return current_manifest(self._store, self._log)

    def _find_our_commit(self, manifest: Manifest | None) -> Json | None:
        overwrites = self._mode == "overwrite"  # which drops the history that is damaged
        commits = manifest.history(self._searched, self._id, overwrites) if manifest else iter(())
        return next(commits, None)

    def _report_skip(self, current: Manifest) -> Manifest:
        cause = "there is a dataset already"
        if ours := self._find_our_commit(current):
            cause = f"the commit_id {self._id!r} made version {ours['version']} already"
            if self._settings.keeps_rows and not self._settings.is_replayable:
                conflicts.check(Rerun(ours), current)
        _log.warning("nothing was written to %s: %s", self._store.location, cause)
        return current

    def _inherit_settings(self, current: Manifest | None) -> WriteSettings:
        """Fills in the settings that the caller has left to the dataset."""
        settings = self._settings
        default = "zstd" if self._store.is_remote else "none"  # a local one can then be mapped
        compression = settings.compression or (current.compression if current else default)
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
        elif current and settings.partition_by is None:
            settings = replace(settings, partition_by=tuple(current.partition_by))
        if self._mode == "replace" and not settings.partition_by:
            raise InvalidError(
                'the mode "replace" needs partitions; give partition_by, or "overwrite"'
            )
        return settings

    def _run_job(
        self,
        current: Manifest | None,
        settings: WriteSettings,
        base: Manifest | None,
        work: Callable[[Job], Operation],
    ) -> Manifest:
        self._searched = current.version if current else 0
        name = uuid.uuid4().hex
        prefix, marker = name[: markers.PREFIX_LENGTH], f"{MANIFESTS}/{name}.tmp"
        self._put_marker(marker)
        job = Job(self._store, settings, prefix, marker, base.schema if base else UNKNOWN, base)
        last = None
        try:
            with markers.kept_fresh(self._store, marker):
                operation = work(job)
                self._check_files_exist(operation.added)
                last = self._commit_with_retries(job, operation)
            return self._our_manifest_or(last if self._may_have_landed else self._report_skip(last))
        finally:
            if not self._may_have_landed:
                with suppress(StoreError):  # a writer need not be allowed to delete
                    self._discard_files(prefix)
            # While a put may still land, the marker keeps vacuums off its shards. After a failed
            # first write, it tells them that no manifest was lost.
            if last or not self._may_have_landed:
                markers.retire(self._store, marker, stays=not (last or current))

    def _discard_files(self, prefix: str) -> None:
        puts.give_up(prefix)
        for folder in (SHARDS, LOG):
            for name in self._store.list(folder):
                if name.startswith(prefix):
                    self._store.delete(f"{folder}/{name}")

    def _commit_with_retries(self, job: Job, operation: Operation) -> Manifest:
        failures = 0
        while True:
            try:
                if manifest := self._try_commit(job, operation):
                    return manifest
            except ExistsError:
                raise
            except StoreError as error:
                failures += 1  # it may have landed all the same, which the history will show
                if failures > _TRIES_AFTER_FAILURE:
                    advice = f"the commit may have landed, so retry with commit_id={self._id!r}"
                    raise type(error)(f"{error}; {advice}") from error
            time.sleep(random.uniform(0, 0.02 * 4**failures))

    def _try_commit(self, job: Job, operation: Operation) -> Manifest | None:
        current = self._latest()
        if current and self._is_settled(current):
            self._store.sync(MANIFESTS)  # a failed put may have stopped short of this
            return current
        if current and self._catch_up:
            operation = self._catch_up(job, current)
            self._check_files_exist(operation.added)
        conflicts.check(operation, current)
        if current and isinstance(operation, Replace):
            replaces.check(operation, current)
        manifest = NextManifest(job, operation, current, self._log).make(self._id)
        data, was_in_doubt = manifest.to_bytes(), self._may_have_landed
        self._may_have_landed = True
        try:
            won = self._put_if_new(manifest_path(manifest.version), data)
        except StoreError:
            if not self._store.is_remote:  # where nothing lands late
                self._may_have_landed = was_in_doubt or bool(self._find_our_commit(self._latest()))
            raise
        # A client that retries may be refused because of its own first try.
        self._may_have_landed = won or self._is_ours(manifest.version) or was_in_doubt
        if won:
            leave_hint(self._store, manifest)
        return manifest if won else None

    def _is_ours(self, version: int) -> bool:
        """Whether this commit made a version whose number the store has refused as taken."""
        current = self._latest()
        if current is None or current.version < version:
            raise StoreError(f"{self._store.location} has version {version}, but does not show it")
        return bool(self._find_our_commit(current))

    def _put_if_new(self, path: str, data: bytes) -> bool:
        if not self._settings.single_writer:
            return self._store.put_if_absent(path, data)
        if self._store.size(path) is not None:  # a listing has left it out
            return False
        self._store.publish(path, data)
        return True

    def _is_settled(self, current: Manifest) -> bool:
        """True if this commit has landed or is to be ignored. Raises if it may not write."""
        if self._find_our_commit(current) or self._mode == "ignore":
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
        check_only_manifest_is_not_lost(self._store)

    def _put_marker(self, marker: str) -> None:
        """Puts the writer's marker, and checks that the store keeps two writers apart."""
        self._put_if_new(marker, b"1")
        # Twice, since the vacuum of an earlier release may have deleted it.
        puts = (self._store.put_if_absent(marker, b"2") for _ in range(2))
        if not self._settings.single_writer and all(puts):
            with suppress(StoreError):
                self._store.delete(marker)
            raise no_conditional_put(self._store.location)

    def _check_files_exist(self, shards: Iterable[Shard]) -> None:
        files = {path: size for shard in shards for path, size in shard.files.items()}
        files = {path: files[path] for path in files.keys() - self._checked_files}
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
        self._checked_files.update(files)
