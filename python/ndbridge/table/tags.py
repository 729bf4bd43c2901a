"""Names versions, and makes an old one current again."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..arrays.from_python import check_names
from ..arrays.options import whole_number
from ..errors import InvalidError
from ..stores.store import Store
from . import claims, conflicts
from .commit import Commit
from .manifest import Manifest
from .operations import Restore, Tag
from .settings import WriteSettings
from .versions import find_manifest

_LONGEST_NAME = 256
_NUMBER = re.compile(r"\s*[+-]?\d*\s*")


def number_of(store: Store, version: Any) -> int:
    """Of a version that a caller gives by its number or by a tag."""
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
    number = current.version if version is None else number_of(store, version)
    if current.tags.get(name) == number:
        return current
    conflicts.check(Tag(name, number), current)
    with _kept(store, number) as (_, freeing):
        return Commit(store, settings).change(current, lambda _: Tag(name, number, freeing))


def untag(store: Store, name: Any, settings: WriteSettings) -> Manifest:
    current = find_manifest(store, None)
    current.tagged(name)
    return Commit(store, settings).change(current, lambda _: Tag(name, None))


def restore(store: Store, version: Any, settings: WriteSettings) -> Manifest:
    current = find_manifest(store, None)
    with _kept(store, number_of(store, version)) as (source, freeing):
        deletes = [c["version"] for c in current.history(source.version) if c["mode"] == "delete"]
        if deletes:
            warnings.warn(
                f"this restore brings back the rows that version {deletes[-1]} deleted; if they "
                "must stay erased, delete them again",
                stacklevel=3,
            )
        operation = Restore(source, current.version, freeing)
        return Commit(store, settings).change(current, lambda _: operation)


@contextmanager
def _kept(store: Store, version: int) -> Iterator[tuple[Manifest, str | None]]:
    """The version, which no vacuum will now free, and the claim of any that was under way."""
    with claims.claimed(store, version, "keep"):
        freeing = (c.path for c in claims.listed(store, "free") if c.version >= version)
        claim = next(freeing, None)
        yield find_manifest(store, version), claim
