"""One rank's batches as an `IterableDataset`."""

import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch

from ..api.batch_source import BatchSource
from ..arrays.options import check_choice, whole_number
from ..epochs.batches import BatchIterator
from ..epochs.checkpoints import checkpoint, resumed
from ..epochs.settings import BatchSettings
from ..epochs.steps import Steps
from ..errors import InvalidError, UnsupportedError
from . import trainers
from .shared_epoch import SharedEpoch
from .tensors import to_tensors


class Batches(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """One rank's batches as tensors, for a `DataLoader` with `batch_size=None`.

    A loader's workers take turns, so the batches are the same with any number of them.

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

    # Earlier pickles lack these.
    _jagged = False
    _resume: str | None = None
    _told: int | None = None  # the last epoch that the program set, and not its trainer
    _skipped_steps = 0  # of the next pass, which still counts them in its length

    def __init__(
        self, dataset: BatchSource, batch_size: int, *, lists: str = "ragged", **options: Any
    ) -> None:
        if not isinstance(dataset, BatchSource):
            found = type(dataset).__name__
            raise UnsupportedError(f"expected an ndbridge.Dataset, found {found}")
        check_choice("lists", lists, ("ragged", "jagged"))
        self._dataset, self._jagged = dataset, lists == "jagged"
        self._resume = options.get("resume")
        self._given = {name: options[name] for name in options.keys() & {"rank", "world_size"}}
        place = _place_in_group()
        expected = place or _world_of_buckets(self._resume)
        self._first = dataset.batches(batch_size, **expected | options)._steps.settings
        if expected and not place:  # until a trainer starts the group
            self._first = _moved(self._first, {"world_size": 1} | self._given)
        self._epoch = SharedEpoch(self._first.epoch)

    @property
    def epoch(self) -> int:
        """The epoch of the next pass. After `resume`, a loop over the epochs starts here."""
        return self._epoch.current

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass. `resume` and `start` hold only for their own epoch.

        Args:
            epoch: A number from 0.

        Raises:
            Error: The epoch lies before that of `resume`, or a loader that Accelerate has
                prepared would give wrong rows.
        """
        epoch = whole_number("epoch", epoch, 0)
        if not trainers.is_accelerates_epoch(self, epoch) and not trainers.is_in_lightning():
            self._told = epoch
        if self._resume is not None and epoch < self._first.epoch:
            raise InvalidError(
                f"these batches go on from epoch {self._first.epoch}, but were asked for epoch "
                f"{epoch} again; write `for epoch in range(batches.epoch, epochs)`"
            )
        if epoch and not self._shuffles:
            warnings.warn("set_epoch has no effect on the order without seed=", stacklevel=2)
        self._epoch.set(epoch)

    def checkpoint_after(self, steps: int) -> str:
        """The `resume` from which this epoch goes on. It is the same on all ranks.

        Args:
            steps: How many batches each rank has had in this pass.
        """
        start = self.start_after(steps)
        return checkpoint(self._dataset._reader, self._steps().settings, start)

    def start_after(self, steps: int) -> int:
        """The `start` that follows. Prefer `checkpoint_after`, since nothing checks this.

        Args:
            steps: How many batches each rank has had in this pass.
        """
        return self._steps().start_of(whole_number("steps", steps, 0))

    def __len__(self) -> int:
        trainers.follow_lightning(self)
        steps = self._steps()
        return len(steps) - _ends_empty(steps)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker = torch.utils.data.get_worker_info()
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        readers = self._dataset._reader.readers
        if number == 1 and any(r.store.is_remote and not r.settings.cache_dir for r in readers):
            message = "each worker downloads the same rows; open the dataset with a cache_dir="
            warnings.warn(message, stacklevel=2)
        # Within another dataset, the workers need not begin equally many passes.
        agrees = worker and worker.dataset is self
        steps = self._steps(self._epoch.of_next_pass(number) if agrees else None)
        skipped, self._skipped_steps = self._skipped_steps % max(len(steps), 1), 0
        return _Iterator(self, steps, skipped + number, workers, in_worker=bool(worker))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_first": self._placed()}  # a spawned worker is in no group

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if not isinstance(self._epoch, SharedEpoch):  # a tensor, as 0.2.0 had it
            self._epoch = SharedEpoch(int(self._epoch))

    @property
    def _shuffles(self) -> bool:
        return self._first.seed is not None or self._first.mix is not None

    @property
    def _chosen_epoch(self) -> int:
        return self._first.epoch if self._told is None else self._told

    def _placed(self) -> BatchSettings:
        """Asked at each use, since a trainer may start the group after it is given the loader."""
        place = _place_in_group()
        return _moved(self._first, place | self._given) if place else self._first

    def _steps(self, epoch: int | None = None) -> Steps:
        first = self._placed()
        if self._resume is not None and first.bucket_by is not None:
            resumed(self._dataset._reader, first, self._resume)  # under today's world size
        epoch = self._epoch.current if epoch is None else epoch
        start = first.start if epoch == first.epoch else 0
        return Steps(first.at(epoch, start), even=True)


class _Iterator(Iterator[dict[str, Any]]):
    """`StatefulDataLoader` saves and restores one of these for each worker."""

    def __init__(
        self, batches: Batches, steps: Steps, first: int, workers: int, in_worker: bool
    ) -> None:
        self._dataset, self._jagged = batches._dataset, batches._jagged
        self._workers, self._in_worker = workers, in_worker
        self._begin(steps, first)

    def _begin(self, steps: Steps, first: int) -> None:
        self._steps, self._is_empty, dataset = steps, _ends_empty(steps), self._dataset
        self._batches = BatchIterator(dataset._reader, dataset._view, steps, first, self._workers)

    def __next__(self) -> dict[str, Any]:
        if self._is_empty:
            if self._batches.state_dict()["start"] < self._steps.settings.rows:
                message = "there are fewer rows than ranks, so this rank takes no step"
                warnings.warn(message, stacklevel=2)
            raise StopIteration
        return dict(to_tensors(next(self._batches), self._jagged, self._in_worker))

    def state_dict(self) -> dict[str, Any]:
        state = self._batches.state_dict() | {"rows_per_round": self._rows_per_round()}
        return state | {"checkpoint": self._batches.checkpoint()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if "checkpoint" in state:
            settings = resumed(self._dataset._reader, self._steps.settings, state["checkpoint"])
        else:  # as 0.2.0 saved it
            settings = self._steps.settings.at(state["epoch"], state["start"])
        if self._workers > 1 and state["rows_per_round"] != self._rows_per_round():
            raise InvalidError(
                "a loader with several workers resumes only with the same batch size and world "
                "size; to change them, give Batches the resume= that checkpoint_after gave"
            )
        self._begin(replace(self._steps, settings=settings), 0)

    def _rows_per_round(self) -> int:
        return self._steps.settings.batch_size * self._steps.settings.world_size * self._workers


def _place_in_group() -> dict[str, Any]:
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return {}
    return {"rank": torch.distributed.get_rank(), "world_size": torch.distributed.get_world_size()}


def _world_of_buckets(point: Any) -> dict[str, Any]:
    """What to expect of a group that has not started yet, since their order depends on it."""
    try:
        return {"world_size": json.loads(point)["buckets"]["world_size"]}
    except (ValueError, TypeError, KeyError, RecursionError):  # `batches` says what is wrong
        return {}


def _moved(settings: BatchSettings, place: dict[str, Any]) -> BatchSettings:
    """By way of epoch 0, of which nothing warns."""
    return replace(settings.at(0, 0), **place).at(settings.epoch, settings.start)


def _ends_empty(steps: Steps) -> bool:
    """Only an epoch of one step can, since a later step borrows rows."""
    return len(steps) == 1 and not range(*steps.span(0))
