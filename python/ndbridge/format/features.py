"""The format's features: what each means, and who must know it. See "Growth" in FORMAT.md."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from ..errors import DamagedError, NewerFormatError
from .documents import Json, count, get

FORMAT = 1


@dataclass(frozen=True)
class Feature:
    meaning: str
    needed_to_read: bool  # or else only to append, overwrite and vacuum


FEATURES = {
    "zstd": Feature("tensors may be encoded, and text coded by row", needed_to_read=True),
    "log": Feature("the past is in files that manifests refer to", needed_to_read=True),
    "partitions": Feature("each shard has a key, which orders the rows", needed_to_read=True),
    "merge": Feature("a shard may lack a column, which is null there", needed_to_read=True),
    "retyped": Feature("a shard may store nulls under another type", needed_to_read=True),
    "columns": Feature("a shard may have newer columns in other files", needed_to_read=True),
    "tags": Feature("a vacuum must keep the versions that have a name", needed_to_read=False),
}


def declare(used: Collection[str] = (), base: Json | None = None) -> Json:
    """Builds the keys that say which features a document uses, beside those `base` names."""
    declared = base or {"reader_features": [], "writer_features": []}
    readers = {*declared["reader_features"], *(n for n in used if FEATURES[n].needed_to_read)}
    writers = {*declared["writer_features"], *used}
    return {
        "format": FORMAT,
        "reader_features": sorted(readers),
        "writer_features": sorted(writers),
    }


def check(document: Json, role: Literal["reader", "writer"]) -> None:
    """Raises unless this release knows the document's format and its features for this role."""
    version = count(document, "format")
    if version < 1:
        raise DamagedError("there is no format version 0")
    if version > FORMAT:
        need = f"format version {version}, and this release knows {FORMAT}"
    elif unknown := [n for n in get(document, f"{role}_features", list) if str(n) not in FEATURES]:
        need = f"the {role} features {unknown!r}"
    else:
        return
    raise NewerFormatError(f"written by a newer ndbridge: it needs {need}; upgrade ndbridge")
