"""The epoch of a `Batches`, which a plain `DataLoader` has no way to tell its workers."""

import multiprocessing
import os
from typing import Any

import torch

from ..errors import InvalidError

_SLOTS = 255
_NEXT, _LATEST, _IS_SET = (0, 0), (0, 1), (1, 0)


class SharedEpoch:
    """An epoch number in shared memory, where a loader's workers see it change and move it on."""

    def __init__(self, epoch: int) -> None:
        # Each row after the first two has a worker's latest pass, and that one's epoch.
        self._cells = torch.zeros((2 + _SLOTS, 2), dtype=torch.int64).share_memory_()
        self._cells[0] = epoch
        self._inherited: int | None = None  # what was set when this process was made
        self._passes, self._own = 0, epoch

    def set(self, epoch: int) -> None:
        """Fixes the epoch, which then no longer moves on by itself."""
        cells = self._cells.numpy()
        cells[_IS_SET], cells[0], self._inherited = True, epoch, epoch

    @property
    def next(self) -> int:
        return int(self._cells.numpy()[_NEXT])

    @property
    def latest(self) -> int:
        """The epoch of the pass that began last. Workers finish it before the loop has."""
        return int(self._cells.numpy()[_LATEST])

    def begin(self, epoch: int) -> None:
        cells, self._own = self._cells.numpy(), epoch
        if not cells[_IS_SET]:
            cells[_LATEST] = epoch

    def resume(self, epoch: int) -> None:
        """Goes to the epoch of a loader's saved state."""
        cells, self._own = self._cells.numpy(), epoch
        if not cells[_IS_SET]:
            cells[_NEXT], cells[_LATEST] = max(cells[_NEXT], epoch), epoch

    def finish(self, epoch: int) -> None:
        cells = self._cells.numpy()
        if not cells[_IS_SET]:
            cells[_NEXT] = max(cells[_NEXT], epoch + 1)

    def of_next_pass(self, worker: int, is_wrapped: bool) -> int:
        """The epoch of a worker's next pass, which is that of the earliest of them to begin it."""
        self._passes += 1
        if self._passes == 1 and self._inherited is not None:
            return self._inherited
        # Within another dataset, the workers need not begin their passes together.
        if self._passes > 1 and is_wrapped:
            return self.next if self._cells.numpy()[_IS_SET] else self._own + 1
        # A loader's workers are numbered in a row among the children of their parent.
        eldest = multiprocessing.current_process()._identity[-1] - worker
        key, slots = hash((os.getppid(), eldest, self._passes)), self._cells.numpy()[2:]

        def chosen() -> list[int]:
            return [epoch for found, epoch in slots.tolist() if found == key]

        mine = self.next  # read first, since a worker that has chosen may move it on
        epoch, *_ = *chosen(), mine
        own = slots[worker % _SLOTS]
        own[0], own[1], own[0] = 0, epoch, key  # in this order, so that none reads half of it
        if any(other != epoch for other in chosen()):  # two came at once, with `set` between them
            raise InvalidError("set_epoch came while the workers began; call it before the loop")
        return epoch

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_passes": 0}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._cells.share_memory_()
