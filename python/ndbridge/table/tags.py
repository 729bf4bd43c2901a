"""Names versions, and makes an old one current again."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..arrays.from_python import check_names
from ..arrays.options import whole_number
from ..errors import InvalidError
from ..format.documents import Json
from ..stores.store import MANIFESTS, Store
from . import claims, conflicts
from .commit import Commit
from .manifest import Manifest
from .operations import Restore, Tag
from .settings import WriteSettings
from .versions import find_manifest

_LONGEST_NAME = 256
_NUMBER = re.compile(r"\s*[+-]?\d*\s*")


def resolve_version(store: Store, version: Any) -> int:
    """Gives the version number for a number or a tag."""
    if isinstance(version, str) and not _NUMBER.fullmatch(version):
        return find_manifest(store, None).tagged(version)
    return whole_number("version", version, 1)


def tag(store: Store, name: Any, version: Any, settings: WriteSettings) -> Manifest:
    if not isinstance(name, str) or _NUMBER.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise InvalidError(
            f"a tag must be text of 1 to {_LONGEST_NAME} characters that is no number, "
            f"found {name!r:.60}"
        )
    check_names([name])
    current = find_manifest(store, None)
    number = current.version if version is None else resolve_version(store, version)
    if current.tags.get(name) == number:
        return current
    conflicts.check(Tag(name, number), current)
    with _kept_from_vacuum(store, number) as (_, freeing):
        return Commit(store, settings).change(current, lambda _: Tag(name, number, freeing))


def untag(store: Store, name: Any, settings: WriteSettings) -> Manifest:
    current = find_manifest(store, None)
    current.tagged(name)
    return Commit(store, settings).change(current, lambda _: Tag(name, None))


def restore(store: Store, version: Any, undo_deletes: bool, settings: WriteSettings) -> Manifest:
    current = find_manifest(store, None)
    with _kept_from_vacuum(store, resolve_version(store, version)) as (source, freeing):
        if not undo_deletes:
            _check_undoes_no_erasure(source.version, current)
        operation = Restore(source, current.version, freeing)
        return Commit(store, settings).change(current, lambda _: operation)


def _check_undoes_no_erasure(version: int, current: Manifest) -> None:
    since = {commit["version"]: commit for commit in current.history(version)}
    for number in range(current.version, version, -1):
        if number not in since or _deleted_rows(since[number]):
            cause = "deleted rows" if number in since else "is lost from the history"
            raise InvalidError(
                f"version {number} {cause}, so a restore of version {version} could bring erased "
                "rows back; give undo_deletes=True, and then repeat each delete that must hold"
            )


def _deleted_rows(commit: Json) -> bool:
    """Whether it was a delete of rows. Release 0.3.0 shows that only by the shards it rewrote."""
    rewrote = "changed" in commit or "partitions" not in commit
    return commit["mode"] == "delete" and bool(commit.get("erases") or rewrote)


@contextmanager
def _kept_from_vacuum(store: Store, version: int) -> Iterator[tuple[Manifest, str | None]]:
    """Keeps vacuums off a version. Yields it, and the claim of any vacuum already under way."""
    with claims.claimed(store, version, "keep"):
        freeing = (
            c.path for c in claims.among(store.list(MANIFESTS), "free") if c.version >= version
        )
        claim = next(freeing, None)
        yield find_manifest(store, version), claim
