"""Which steps the next pass over a `Batches` takes. The program moves it, and so do trainers."""

import json
from dataclasses import replace
from typing import Any

from ..api.batch_source import BatchSource
from ..epochs.checkpoints import checkpoint
from ..epochs.settings import BatchSettings
from ..epochs.steps import Steps
from . import ranks
from .shared_epoch import SharedEpoch


class Schedule:
    """The options of one rank's batches, and the epoch that they have reached."""

    def __init__(self, dataset: BatchSource, batch_size: int, options: dict[str, Any]) -> None:
        self.dataset, self.resume = dataset, options.get("resume")
        self._given = {name: options[name] for name in options.keys() & {"rank", "world_size"}}
        expected = ranks.place_in_group() or _world_of_buckets(self.resume)
        batches = dataset.batches(batch_size, **expected | options)
        self._asked, self.first = batches._asked, batches._steps.settings
        self._place = expected  # that `first` was made for
        self._order: dict[str, Any] = {}  # what a trainer's checkpoint says of it
        self._is_checked = False
        self.epoch = SharedEpoch(self.first.epoch)
        if options.get("epoch") is not None or not (
            self.first.seed is not None or self.first.start
        ):
            self.epoch.set(self.first.epoch)
        self.told_epoch: int | None = None  # the last that the program set, and not its trainer
        self.skipped_steps = 0  # of the next pass, which still counts them in its length
        self.follows_lightning = False
        if ranks.place_in_group():
            self.placed()

    def __getstate__(self) -> dict[str, Any]:
        if ranks.place_in_group():  # which a spawned worker is not in
            self.placed()
        return vars(self)

    @property
    def shuffles(self) -> bool:
        return self.first.seed is not None or self.first.mix is not None

    @property
    def chosen_epoch(self) -> int:
        """The epoch that the program has asked for, whatever its trainer has."""
        return self.first.epoch if self.told_epoch is None else self.told_epoch

    def placed(self) -> BatchSettings:
        """The first epoch's options, with the rank that this process has by now."""
        place = ranks.place_in_group()  # which a trainer may start after it is given the loader
        if place != self._place and (place or not ranks.is_worker()):
            alone: dict[str, Any] = {"rank": 0, "world_size": 1}
            asked = replace(self._asked, **alone | place | self._given)
            self.first, self._asked = self.dataset._planned(asked, self.resume), asked
            self._place = place
        if place and not (self._given or self._is_checked or ranks.is_worker()):
            ranks.check_same_versions(self.dataset._reader, self._asked)
            self._is_checked = True
        return replace(self.first, **self._order) if self._order else self.first

    def steps(self, epoch: int | None = None) -> Steps:
        """The steps of this epoch, or else of the next pass."""
        first = self.placed()
        epoch = self.epoch.next if epoch is None else epoch
        return Steps(first.at(epoch, first.start if epoch == first.epoch else 0), even=True)

    def checkpoint_after(self, count: int) -> str:
        """The checkpoint that follows so many steps of the current pass."""
        steps = self.steps(self.epoch.latest if count else None)
        return checkpoint(self.dataset._reader, steps.settings, steps.start_of(count))

    def resumed(self, point: Any) -> BatchSettings:
        """The settings at a checkpoint's place. Raises unless it is of these rows and seed."""
        self.placed()
        return self.dataset._planned(self._asked, "" if point is None else point)

    def started_at(self, epoch: int, start: int) -> BatchSettings:
        """The settings at a bare position, in the order that it had when such were saved."""
        self.placed()
        return self._asked.at(epoch, start)

    def keep_order_of(self, saved: BatchSettings) -> None:
        """Makes all passes take the order that a checkpoint had, whatever the defaults are now."""
        names = ("window", "streams", "stream_bytes", "rotates")
        self._order = {name: getattr(saved, name) for name in names}


def _world_of_buckets(point: Any) -> dict[str, Any]:
    """The `world_size` in a checkpoint of buckets, whose order depends on it; or nothing."""
    try:
        return {"world_size": json.loads(point)["buckets"]["world_size"]}
    except (ValueError, TypeError, KeyError, RecursionError):  # `batches` says what is wrong
        return {}
