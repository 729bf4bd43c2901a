"""Which steps the next pass over a `Batches` takes. The program moves it, and so do trainers."""

import json
from dataclasses import replace
from typing import Any

import torch

from ..api.batch_source import BatchSource
from ..epochs.checkpoints import checkpoint, resumed
from ..epochs.settings import BatchSettings
from ..epochs.steps import Steps
from .shared_epoch import SharedEpoch


class Schedule:
    """The options of one rank's batches, and the epoch that they have reached."""

    def __init__(self, dataset: BatchSource, batch_size: int, options: dict[str, Any]) -> None:
        self.dataset, self.resume = dataset, options.get("resume")
        self._given = {name: options[name] for name in options.keys() & {"rank", "world_size"}}
        place = _place_in_group()
        expected = place or _world_of_buckets(self.resume)
        self.first = dataset.batches(batch_size, **expected | options)._steps.settings
        if expected and not place:  # until a trainer starts the group
            self.first = replace(self.first, world_size=self._given.get("world_size", 1))
        self.epoch = SharedEpoch(self.first.epoch)
        self.told_epoch: int | None = None  # the last that the program set, and not its trainer
        self.skipped_steps = 0  # of the next pass, which still counts them in its length

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"first": self.placed()}  # a spawned worker is in no group

    @property
    def shuffles(self) -> bool:
        return self.first.seed is not None or self.first.mix is not None

    @property
    def chosen_epoch(self) -> int:
        """The epoch that the program has asked for, whatever its trainer has."""
        return self.first.epoch if self.told_epoch is None else self.told_epoch

    def placed(self) -> BatchSettings:
        """The first epoch's options, with the rank that this process has by now."""
        place = _place_in_group()  # which a trainer may start after it is given the loader
        return replace(self.first, **place | self._given) if place else self.first

    def steps(self, epoch: int | None = None) -> Steps:
        """The steps of this epoch, or else of the current one."""
        first = self.placed()
        if self.resume is not None and first.bucket_by is not None:
            self.resumed(first, self.resume)  # which checks it under today's world size
        epoch = self.epoch.current if epoch is None else epoch
        return Steps(first.at(epoch, first.start if epoch == first.epoch else 0), even=True)

    def checkpoint_after(self, count: int) -> str:
        """The checkpoint that follows so many steps of the current epoch."""
        steps = self.steps()
        return checkpoint(self.dataset._reader, steps.settings, steps.start_of(count))

    def resumed(self, settings: BatchSettings, point: Any) -> BatchSettings:
        """The settings at a checkpoint's place. Raises unless it is of these rows and order."""
        return resumed(self.dataset._reader, settings, point)


def _place_in_group() -> dict[str, Any]:
    """The `rank` and `world_size` of this process, or nothing outside a process group."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return {}
    return {"rank": torch.distributed.get_rank(), "world_size": torch.distributed.get_world_size()}


def _world_of_buckets(point: Any) -> dict[str, Any]:
    """The `world_size` in a checkpoint of buckets, whose order depends on it; or nothing."""
    try:
        return {"world_size": json.loads(point)["buckets"]["world_size"]}
    except (ValueError, TypeError, KeyError, RecursionError):  # `batches` says what is wrong
        return {}
