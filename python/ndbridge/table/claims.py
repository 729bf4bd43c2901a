"""Keeps a vacuum apart from a tag or a restore of what it frees: see "Tags" in FORMAT.md."""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

from ..errors import StoreError
from ..stores.store import MANIFESTS, Entry, Store

Kind = Literal["keep", "free"]
_NAME = re.compile(r"([0-9]{20})-[0-9a-f]{32}\.(keep|free)")


class Claim(NamedTuple):
    path: str
    version: int
    entry: Entry


def among(listing: Mapping[str, Entry], kind: Kind) -> list[Claim]:
    """The claims of one kind in a listing of the manifests' folder."""
    return [
        Claim(f"{MANIFESTS}/{name}", int(found[1]), entry)
        for name, entry in listing.items()
        if (found := _NAME.fullmatch(name)) and found[2] == kind
    ]


@contextmanager
def claimed(store: Store, version: int, kind: Kind) -> Iterator[None]:
    """Holds a claim on a version while the block runs."""
    path = f"{MANIFESTS}/{version:020d}-{uuid.uuid4().hex}.{kind}"
    try:
        store.put(path, [b""])
        yield
    finally:
        with suppress(StoreError):  # a later vacuum deletes it
            store.delete(path)
