"""Pickles a dataset or a mix as a handle: the name of one function, and plain values."""

import copyreg
from dataclasses import asdict, astuple
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ..epochs.mixing import Shares
from ..format.documents import Json
from ..read import plain_rows
from ..read.view import View
from ..stores import secrets
from .batch_source import BatchSource
from .dataset import Dataset
from .mixing import Mix


def _unpickle(handle: Json) -> BatchSource:
    """Makes the dataset, which reaches its store only when it is first used.

    So a model's file that holds one loads anywhere. Keep this name, and never raise here.
    """
    secrets.remember(handle.get("secrets", {}))
    source = object.__new__(Mix if handle["shares"] else Dataset)
    source._plain_rows = handle["rows"]
    source._shares = handle["shares"] and Shares(*handle["shares"])
    source._view = View.from_plain(handle["view"])
    return source


def _reduce(source: BatchSource) -> tuple[Any, tuple[Json]]:
    """Pickles a dataset without its secrets, since people publish checkpoints that hold one."""
    rows = source._plain_rows or plain_rows.to_plain(source._reader)
    shares = source._shares and astuple(source._shares)
    return _unpickle, ({"rows": rows, "view": asdict(source._view), "shares": shares},)


def _reduce_for_a_worker(source: BatchSource) -> tuple[Any, tuple[Json]]:
    """Pickles a dataset with its secrets, for multiprocessing to send to its own workers."""
    _, (handle,) = _reduce(source)
    tickets = (reader["ticket"] for reader in handle["rows"]["readers"])
    return _unpickle, (handle | {"secrets": {t: secrets.redeem(t) for t in tickets if t}},)


_unpickle.__module__ = "ndbridge"
for _kind in (Dataset, Mix):
    copyreg.pickle(_kind, _reduce)
    ForkingPickler.register(_kind, _reduce_for_a_worker)
