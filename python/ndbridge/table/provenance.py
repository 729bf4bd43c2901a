"""Stamps that say which version some rows were read from, so that writing them back is guarded.

A stamp is text. It stands in a DataFrame's plan, and in the metadata of pandas and Arrow.
Provenance.scala writes and reads the same text.
"""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from ..arrays.foreign import is_of
from ..errors import InvalidError, NotFoundError
from ..stores.store import Store
from .manifest import Manifest
from .versions import ExpiredError, read_manifest

KEY = "ndbridge"  # under which pandas and Arrow carry stamps
_STAMP = re.compile(r"ndbridge (\S+) (latest|viewed) version (\d+) \(([0-9a-f]{8})\)")
_SERVER = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^/]*")


def stamp_of(manifest: Manifest, kind: str = "latest") -> str:
    """The stamp of rows that were read as the "latest" version, or "viewed" through options."""
    location = quote(os.fsencode(manifest.log.store.location), safe="/:")
    return f"ndbridge {location} {kind} version {manifest.version} ({manifest.seal})"


def carried_by(table: Any) -> list[str]:
    """The texts in the metadata of a table of pandas or Arrow, or of a dict of Series."""
    holders = table.values() if isinstance(table, Mapping) else [table]
    return [text for holder in holders for text in _metadata_texts(holder)]


def _metadata_texts(table: Any) -> list[str]:
    if is_of(table, "pandas", "DataFrame", "Series"):
        return [str(table.attrs.get(KEY))]
    if is_of(table, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        return [value.decode(errors="replace") for value in (table.schema.metadata or {}).values()]
    return []


def folder_of(location: str) -> str:
    """The part of a location that is the same however its server or its links are spelled."""
    server = _SERVER.match(location)
    return location[server.end() :] if server else os.path.realpath(location)


def check_is_not_viewed(texts: Iterable[str], store: Store) -> None:
    """Refuses rows that view options have changed, where they would replace the stored ones."""
    if version_read(texts, store, "viewed"):
        raise InvalidError(
            f"these rows of {store.location} were opened with view options such as fill= or "
            "dtypes=, so writing them over it would lose what is stored; write them to another "
            "path, or open them without those options"
        )


def version_read(texts: Iterable[str], store: Store, kind: str = "latest") -> int | None:
    """The oldest version of this dataset that a stamp of this kind names."""
    folder = folder_of(store.location)
    stamps = {found for text in texts for found in _STAMP.findall(text) if found[1] == kind}
    for location, _, version, seal in sorted(stamps, key=lambda stamp: int(stamp[2])):
        is_here = folder_of(unquote(location, errors="surrogateescape")) == folder
        if is_here and _may_be_this_dataset(store, int(version), seal):
            return int(version)
    return None


def _may_be_this_dataset(store: Store, version: int, seal: str) -> bool:
    """False if the stamp is of another dataset, such as one at the same path of another bucket."""
    try:
        return read_manifest(store, version).seal == seal
    except NotFoundError as error:
        return isinstance(error, ExpiredError)
