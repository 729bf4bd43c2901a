"""A PyTorch DataLoader over a dataset, with worker processes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import ndbridge as nb


class Epoch(IterableDataset):  # type: ignore[misc]
    """Workers act as further ranks, so the batches come in the same order with any number."""

    def __init__(
        self, dataset: nb.Dataset, rank: int = 0, world_size: int = 1, **options: Any
    ) -> None:
        self.dataset, self.rank, self.world_size, self.options = dataset, rank, world_size, options

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker = get_worker_info()
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        rank, world_size = number * self.world_size + self.rank, workers * self.world_size
        for batch in self.dataset.batches(
            rank=rank, world_size=world_size, prefetch=0, **self.options
        ):
            yield {name: to_tensor(column) for name, column in batch.items()}


def to_tensor(column: Any) -> Any:
    if not sp.issparse(column):
        return torch.from_numpy(column)
    entries = column.tocoo()
    at = np.array(entries.coords)
    return torch.sparse_coo_tensor(at, entries.data, entries.shape, check_invariants=False)


def loader(epoch: Epoch, workers: int) -> Any:
    # Spawned, because the clients of object stores do not survive a fork.
    context = "spawn" if workers else None
    return DataLoader(epoch, batch_size=None, num_workers=workers, multiprocessing_context=context)
