"""Keeps the shards that were read lately open, within what a process may hold."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from weakref import WeakValueDictionary

from ..runtime.locks import BOOKKEEPING
from ..stores import mirror
from .shard_reader import ShardReader

_MOST = 4096  # Linux allows a process 65,530 mappings


class _Turn:
    """The lock on which threads wait while one of them opens the shard that they want."""

    def __init__(self) -> None:
        self.lock = threading.Lock()


class OpenShards:
    """A cache of open shards, which keeps at most `room` bytes of remote files."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._open: OrderedDict[int, ShardReader] = OrderedDict()
        self._turns: WeakValueDictionary[int, _Turn] = WeakValueDictionary()
        self._has_copies = False
        self._process = os.getpid()

    def get(self, number: int, open_it: Callable[[], ShardReader]) -> ShardReader:
        with BOOKKEEPING:
            self._reset_after_fork()
            turn = self._turns.setdefault(number, _Turn())
        with turn.lock:
            shard = self._open.get(number) or open_it()
            with BOOKKEEPING:
                self._has_copies |= shard.is_copy
                self._open.pop(number, None)
                while len(self._open) >= _MOST or (
                    self._has_copies and self._open and mirror.are_too_many()
                ):
                    self._open.popitem(last=False)
                self._open[number] = shard
        return shard

    def trim(self) -> None:
        """Lets go of the shards that were used longest ago, until the rest fit."""
        if self._has_copies:
            with BOOKKEEPING:
                held = sum(shard.fetched for shard in self._open.values())
                while held > self._room and self._open:
                    held -= self._open.popitem(last=False)[1].fetched

    def _reset_after_fork(self) -> None:
        if self._process != os.getpid():
            self._process = os.getpid()
            self._turns.clear()
            if self._has_copies:
                self._open.clear()  # the parent of a fork goes on to fill its cache
