"""One rank's batches as an `IterableDataset`."""

import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch

from ..api.batch_source import BatchSource
from ..arrays.options import check_choice, whole_number
from ..epochs.batches import BatchIterator
from ..epochs.steps import Steps
from ..errors import InvalidError, UnsupportedError
from . import trainers
from .downloads import share_downloads
from .schedule import Schedule
from .tensors import to_tensors


class Batches(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """One rank's batches as tensors, for a `DataLoader` with `batch_size=None`.

    A loader's workers take turns, so the batches are the same with any number of them. With a
    seed, each finished pass moves on to the next epoch, unless `epoch` or `set_epoch` has set one.

    Args:
        dataset: A `Dataset` or a `Mix`.
        batch_size: The rows of one rank's batch.
        lists: With `"jagged"`, lists of numbers become nested tensors instead of `Ragged`.
        **options: Those of `Dataset.batches`. `rank` and `world_size` come from
            `torch.distributed` unless they are given.

    Raises:
        Error: An option is wrong, or `resume` is of other rows or another order.

    Example:
        ```py
        batches = Batches(train, 256, seed=7)
        loader = DataLoader(batches, batch_size=None, num_workers=2)
        ```
    """

    def __init__(
        self, dataset: BatchSource, batch_size: int, *, lists: str = "ragged", **options: Any
    ) -> None:
        if not isinstance(dataset, BatchSource):
            found = type(dataset).__name__
            raise UnsupportedError(f"expected an ndbridge.Dataset, found {found}")
        check_choice("lists", lists, ("ragged", "jagged"))
        self._schedule, self._jagged = Schedule(dataset, batch_size, options), lists == "jagged"
        self._name = uuid.uuid4().hex

    @property
    def epoch(self) -> int:
        """The epoch of the next pass. After `resume`, a loop over the epochs starts here."""
        return self._schedule.epoch.next

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass. `resume` and `start` hold only for their own epoch.

        Args:
            epoch: A number from 0.

        Raises:
            Error: The epoch lies before that of `resume`, or a loader that Accelerate has
                prepared would give wrong rows.
        """
        epoch, schedule = whole_number("epoch", epoch, 0), self._schedule
        if not trainers.is_accelerates_epoch(schedule, epoch) and not trainers.is_in_lightning():
            schedule.told_epoch = epoch
        if schedule.resume is not None and epoch < schedule.first.epoch:
            raise InvalidError(
                f"these batches go on from epoch {schedule.first.epoch}, but were asked for epoch "
                f"{epoch} again; write `for epoch in range(batches.epoch, epochs)`"
            )
        if epoch and not schedule.shuffles:
            warnings.warn("set_epoch has no effect on the order without seed=", stacklevel=2)
        schedule.epoch.set(epoch)

    def checkpoint_after(self, steps: int) -> str:
        """The `resume` from which this epoch goes on. It is the same on all ranks.

        Args:
            steps: How many batches each rank has had in this pass.
        """
        return self._schedule.checkpoint_after(whole_number("steps", steps, 0))

    def __len__(self) -> int:
        trainers.follow_lightning(self._schedule)
        return len(self._schedule.steps())

    def __getstate__(self) -> dict[str, Any]:
        trainers.check_loader(self._schedule)  # which a spawned worker cannot see
        return dict(vars(self))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker, schedule = torch.utils.data.get_worker_info(), self._schedule
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        if workers > 1:
            share_downloads(schedule.dataset._reader.readers, self._name)
        try:
            trainers.check_loader(schedule)
        except InvalidError as error:  # Lightning would hide one from `iter` behind its own
            return _raising(error)
        epoch = schedule.epoch.of_next_pass(number, worker.dataset is not self) if worker else None
        steps = schedule.steps(epoch)
        schedule.epoch.begin(steps.settings.epoch)
        skipped, schedule.skipped_steps = schedule.skipped_steps % max(len(steps), 1), 0
        convert = partial(to_tensors, jagged=self._jagged, in_worker=bool(worker))
        return _Iterator(schedule, steps, skipped + number, workers, convert)


def _raising(error: Exception) -> Iterator[dict[str, Any]]:
    yield from ()
    raise error


class _Iterator(Iterator[dict[str, Any]]):
    """One worker's pass. `StatefulDataLoader` saves and restores its state."""

    def __init__(
        self,
        schedule: Schedule,
        steps: Steps,
        first: int,
        workers: int,
        convert: Callable[[Any], Any],
    ) -> None:
        self._schedule, self._workers, self._convert = schedule, workers, convert
        self._begin(steps, first)

    def _begin(self, steps: Steps, first: int) -> None:
        self._steps, dataset = steps, self._schedule.dataset
        at_end = partial(self._schedule.epoch.finish, steps.settings.epoch)
        self._batches = BatchIterator(
            dataset._reader, dataset._view, steps, at_end, first, self._workers
        )

    def __next__(self) -> dict[str, Any]:
        return dict(self._convert(next(self._batches)))

    def state_dict(self) -> dict[str, Any]:
        return {"checkpoint": self._batches.checkpoint(), "rows_per_round": self._rows_per_round()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if "checkpoint" in state:
            settings = self._schedule.resumed(state["checkpoint"])
        else:  # as release 0.2.0 saved it
            settings = self._schedule.started_at(state["epoch"], state["start"])
        if self._workers > 1 and state["rows_per_round"] != self._rows_per_round():
            raise InvalidError(
                "a loader with several workers resumes only with the same batch size and world "
                "size; to change them, give Batches the resume= that checkpoint_after gave"
            )
        self._schedule.epoch.resume(settings.epoch)
        self._begin(Steps(settings, even=True), 0)
        if not len(self._steps):  # a loader does not ask such an iterator for more
            self._schedule.epoch.finish(settings.epoch)

    def _rows_per_round(self) -> int:
        """The rows that all ranks take while each worker makes one step."""
        return self._steps.settings.batch_size * self._steps.settings.world_size * self._workers
