"""Decides whether an operation still holds on a newer version than the one that it read."""

from collections.abc import Callable, Iterator

from ..arrays.untyped_columns import is_open
from ..errors import ConflictError
from ..format.documents import Json
from .manifest import Manifest
from .operations import Append, Operation, Overwrite, Replace, Rerun, Restore, Rewrite, Tag
from .shards import Key

_KEEP_ROWS = ("compact", "tag", "untag")


def check(operation: Operation | Rerun, current: Manifest | None) -> None:
    """Raises `ConflictError` unless what the operation read still holds in this version."""
    if current is None:
        if not isinstance(operation, Overwrite | Append | Replace) or operation.if_version:
            raise ConflictError("there is no dataset here, so the version that was read is gone")
        return
    match operation:
        case Append() | Replace() | Rewrite() | Overwrite(inherits=True) if (
            list(operation.partition_by) != current.partition_by
        ):
            raise ConflictError(
                f"another writer has partitioned the dataset by {current.partition_by}"
            )
        case Overwrite():
            _check_dropped_rows_unchanged(current, operation.if_version)
        case Replace():
            _check_key_types(operation, current)
            _check_dropped_rows_unchanged(current, operation.if_version, operation.drops)
        case Rewrite():
            _check_key_types(operation, current)
            _check_rewritten_shards(operation, current)
        case Restore(source, version, freeing):
            _check_dropped_rows_unchanged(current, version, takes_if_version=False)
            _check_not_being_vacuumed(source.version, freeing, current)
        case Tag():
            _check_tag(operation, current)
        case Rerun(ours):
            _check_rows_are_there(ours, current)
        case Append():
            pass


def _check_dropped_rows_unchanged(
    current: Manifest,
    version: int | None,
    drops: Callable[[Key], bool] | None = None,
    takes_if_version: bool = True,
) -> None:
    if version is None:
        return
    if version > current.version:
        raise ConflictError(f"there is no version {version} yet; the latest is {current.version}")
    for later in _row_changes_after(version, current):
        is_total = drops is None or later["mode"] == "overwrite"
        if is_total or (drops and any(map(drops, _touched_partitions(later, current)))):
            override = f", or give if_version={current.version} to undo that" * takes_if_version
            raise ConflictError(
                f"version {later['version']} ({later['mode']}) has changed rows that this would "
                f"drop, since version {version}; open the dataset again and redo the work{override}"
            )


def _row_changes_after(version: int, current: Manifest) -> Iterator[Json]:
    rows = None
    for commit in current.history(version - 1):
        is_empty = commit["mode"] == "append" and commit["rows"] == rows
        if commit["version"] > version and commit["mode"] not in _KEEP_ROWS and not is_empty:
            yield commit
        rows = commit["rows"]


def _touched_partitions(commit: Json, current: Manifest) -> list[Key]:
    return list(map(current.key, [*commit.get("partitions", ()), *commit.get("changed", ())]))


def _check_key_types(operation: Replace | Rewrite, current: Manifest) -> None:
    """Raises if a partition column changed its type, since filters hold values as stored."""
    is_filtered = operation.dropped or (isinstance(operation, Rewrite) and operation.searched)
    for name in operation.partition_by if is_filtered else ():
        now = current.schema.fields[name]
        if operation.schema.fields[name].logical != now.logical and not is_open(now):
            raise ConflictError(
                f"another writer has changed the column {name!r} to {now}; {operation.mode} again"
            )


def _check_rewritten_shards(operation: Rewrite, current: Manifest) -> None:
    if not (operation.swaps or operation.searched):
        return
    shards, again = set(current.listed_shards()), f"{operation.mode} again"
    old = {shard for swap in operation.swaps for shard in swap.old}
    if not old <= shards or any(
        c["mode"] == "overwrite" for c in current.history(operation.version)
    ):
        raise ConflictError(f"another commit removed shards that were being rewritten; {again}")
    if searched := operation.searched:
        keys = {shard.partition for shard in shards - operation.seen}
        if any(searched.left(key) is not None for key in keys):
            raise ConflictError(
                f"another commit wrote rows where this one had searched; {again}, with filters "
                "that leave out the partitions which are still being written"
            )


def _check_tag(tag: Tag, current: Manifest) -> None:
    if tag.version is None:
        current.tagged(tag.name)
        return
    if (taken := current.tags.get(tag.name, tag.version)) != tag.version:
        raise ConflictError(
            f"the tag {tag.name!r} names version {taken}; untag it first to move it"
        )
    _check_not_being_vacuumed(tag.version, tag.freeing, current)


def _check_not_being_vacuumed(version: int, freeing: str | None, current: Manifest) -> None:
    if freeing and version not in current.tags.values():
        raise ConflictError(
            f"a vacuum is freeing version {version}, or was stopped while it did; if none is "
            f"running, vacuum again and delete {freeing}"
        )


def _check_rows_are_there(ours: Json, current: Manifest) -> None:
    keys, last = set(_touched_partitions(ours, current)), current.version
    for later in reversed(list(current.history(ours["version"]))):
        if later["version"] > last:
            continue
        if later.get("restored", 0) >= ours["version"]:
            last = later["restored"]  # which undid the commits after that one
        elif later["mode"] == "overwrite" or (
            later["mode"] in ("replace", "delete")
            and keys & set(map(current.key, later.get("partitions", ())))
        ):
            raise ConflictError(
                f"the commit_id {ours['commit_id']!r} made version {ours['version']} "
                f"already, but version {later['version']} overwrote its rows or deleted "
                "them; write them under a new commit_id"
            )
