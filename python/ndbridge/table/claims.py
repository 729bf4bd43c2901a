"""Keeps a vacuum apart from a tag or a restore of what it frees: see "Tags" in FORMAT.md."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

from ..errors import StoreError
from ..stores.store import MANIFESTS, Store

Kind = Literal["keep", "free"]
_NAME = re.compile(r"([0-9]{20})-[0-9a-f]{32}\.(keep|free)")


class Claim(NamedTuple):
    path: str
    version: int
    modified: float


def listed(store: Store, kind: Kind) -> list[Claim]:
    return [
        Claim(f"{MANIFESTS}/{name}", int(found[1]), entry.modified)
        for name, entry in store.list(MANIFESTS).items()
        if (found := _NAME.fullmatch(name)) and found[2] == kind
    ]


@contextmanager
def claimed(store: Store, version: int, kind: Kind) -> Iterator[None]:
    path = f"{MANIFESTS}/{version:020d}-{uuid.uuid4().hex}.{kind}"
    try:
        store.put(path, [b""])
        yield
    finally:
        with suppress(StoreError):  # a later vacuum deletes it
            store.delete(path)
