"""Batches for PyTorch's `DataLoader`."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .api.dataset import Dataset
from .arrays.options import whole_number
from .arrays.runs import row_of_each
from .arrays.sparse import is_sparse
from .epochs.batches import BatchIterator
from .epochs.settings import BatchSettings
from .epochs.steps import Steps
from .errors import InvalidError, UnsupportedError, require

__all__ = ["Batches"]

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch")


class Batches(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """Takes the options of `Dataset.batches`. Give the loader `batch_size=None`.

    `rank` and `world_size` come from `torch.distributed` unless they are given. A loader's workers
    take turns, so the batches are the same with any number of them.
    """

    def __init__(self, dataset: Dataset, batch_size: int, **options: Any) -> None:
        if not isinstance(dataset, Dataset):
            raise UnsupportedError(f"expected an ndbridge.Dataset, found {type(dataset).__name__}")
        self._dataset = dataset
        self._given = {name: options[name] for name in options.keys() & {"rank", "world_size"}}
        self._first = dataset.batches(batch_size, **_place_in_group() | options)._steps.settings
        # In shared memory, where workers that persist see it change.
        self._epoch = torch.tensor(self._first.epoch).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Call it before each epoch. `start` holds only for the epoch that it was given with."""
        if whole_number("epoch", epoch, 0) and self._first.seed is None:
            message = "set_epoch has no effect on the order without seed="
            warnings.warn(message, stacklevel=2)
        self._epoch.fill_(epoch)

    def start_after(self, steps: int) -> int:
        """The `start` from which this epoch goes on, once each rank has had so many batches."""
        return self._steps().start_of(whole_number("steps", steps, 0))

    def __len__(self) -> int:
        steps = self._steps()
        return len(steps) - _ends_empty(steps)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker = torch.utils.data.get_worker_info()
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        readers = self._dataset._reader.readers
        if number == 1 and any(r.store.is_remote and not r.settings.cache_dir for r in readers):
            message = "each worker downloads the same rows; open the dataset with a cache_dir="
            warnings.warn(message, stacklevel=2)
        return _Iterator(self._dataset, self._steps(), number, workers)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_first": self._placed()}  # a spawned worker is in no group

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._epoch.share_memory_()

    def _placed(self) -> BatchSettings:
        """Asked at each use, since a trainer may start the group after it is given the loader."""
        place = _place_in_group()
        return replace(self._first, **place | self._given) if place else self._first

    def _steps(self) -> Steps:
        epoch, first = int(self._epoch), self._placed()
        start = first.start if epoch == first.epoch else 0
        return Steps(first.at(epoch, start), even=True)


class _Iterator(Iterator[dict[str, Any]]):
    """`StatefulDataLoader` saves and restores one of these for each worker."""

    def __init__(self, dataset: Dataset, steps: Steps, worker: int, workers: int) -> None:
        self._dataset, self._workers = dataset, workers
        self._begin(steps, worker)

    def _begin(self, steps: Steps, first: int) -> None:
        self._steps, dataset = steps, self._dataset
        self._batches = BatchIterator(dataset._reader, dataset._view, steps, first, self._workers)

    def __next__(self) -> dict[str, Any]:
        if _ends_empty(self._steps):
            if self._batches.state_dict()["start"] < self._steps.settings.rows:
                message = "there are fewer rows than ranks, so this rank takes no step"
                warnings.warn(message, stacklevel=2)
            raise StopIteration
        return _to_tensors(next(self._batches))  # type: ignore[no-any-return]

    def state_dict(self) -> dict[str, int]:
        return self._batches.state_dict() | {"rows_per_round": self._rows_per_round()}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        if self._workers > 1 and state["rows_per_round"] != self._rows_per_round():
            raise InvalidError(
                "a loader with several workers resumes only with the same batch size and world "
                "size; to change them, give Batches the start= that start_after gave"
            )
        settings = self._steps.settings.at(state["epoch"], state["start"])
        self._begin(replace(self._steps, settings=settings), 0)

    def _rows_per_round(self) -> int:
        return self._steps.settings.batch_size * self._steps.settings.world_size * self._workers


def _place_in_group() -> dict[str, Any]:
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return {}
    return {"rank": torch.distributed.get_rank(), "world_size": torch.distributed.get_world_size()}


def _ends_empty(steps: Steps) -> bool:
    """Only an epoch of one step can, since a later step borrows rows."""
    return len(steps) == 1 and not range(*steps.span(0))


def _to_tensors(value: Any) -> Any:
    """Text, decimals, `Ragged` and `Masked` stay as they are, since PyTorch has no such types."""
    if is_sparse(value):
        places = torch.from_numpy(np.stack([row_of_each(value.indptr), value.indices]))
        return torch.sparse_coo_tensor(
            places, _to_tensors(value.data), value.shape, is_coalesced=True, check_invariants=False
        )
    if isinstance(value, dict):
        return {name: _to_tensors(field) for name, field in value.items()}
    if not isinstance(value, np.ndarray) or value.dtype == object:
        return value
    value = np.require(value, requirements="W")
    if value.dtype.name == "bfloat16":
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(value.view(np.int64) if value.dtype.kind in "mM" else value)
