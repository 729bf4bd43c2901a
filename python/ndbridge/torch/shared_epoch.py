"""The epoch of a `Batches`, which a plain `DataLoader` has no way to tell its workers."""

import multiprocessing
import os
from typing import Any

import torch

from ..errors import InvalidError

_SLOTS = 255


class SharedEpoch:
    """An epoch number in shared memory, where workers that persist see it change."""

    def __init__(self, epoch: int) -> None:
        # The first row has the epoch. Each other has a worker's latest pass, and that one's epoch.
        self._cells = torch.zeros((1 + _SLOTS, 2), dtype=torch.int64).share_memory_()
        self._passes = 0
        self.set(epoch)

    def set(self, epoch: int) -> None:
        self._cells.numpy()[0, 0] = self._inherited = epoch

    @property
    def current(self) -> int:
        return int(self._cells.numpy()[0, 0])

    def of_next_pass(self, worker: int) -> int:
        """The next pass's epoch, which all workers share: inherited, or later the earliest's."""
        self._passes += 1
        if self._passes == 1:
            return self._inherited
        # A loader's workers are numbered in a row among the children of their parent.
        eldest = multiprocessing.current_process()._identity[-1] - worker
        key, slots = hash((os.getppid(), eldest, self._passes)), self._cells.numpy()[1:]

        def chosen() -> list[int]:
            return [epoch for found, epoch in slots.tolist() if found == key]

        epoch, *_ = *chosen(), self.current
        own = slots[worker % _SLOTS]
        own[0], own[1], own[0] = 0, epoch, key  # in this order, so that none reads half of it
        if any(other != epoch for other in chosen()):  # two came at once, with `set` between them
            raise InvalidError("set_epoch came while the workers began; call it before the loop")
        return epoch

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inherited": self.current, "_passes": 0}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._cells.share_memory_()
