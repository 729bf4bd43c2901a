"""Deals an epoch's rows out in batches."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.gather import gatherer
from ..arrays.nodes import Struct
from .order import Order, ShuffledOrder, StoredOrder
from .reader import Reader
from .settings import BatchSettings
from .view import View

Columns = dict[str, Any]


class _Cursor:
    """Takes rising spans of positions from an order, with one window in hand at a time."""

    def __init__(self, reader: Reader, names: list[str], order: Order, numbered: bool) -> None:
        self._reader, self._names, self._order, self._numbered = reader, names, order, numbered
        self._end = 0

    def take(self, start: int, stop: int) -> tuple[Struct, Array]:
        tables, numbers = [], [np.zeros(0, np.int64)]
        while start < stop:
            if start >= self._end:
                self._load(start)
            picks = self._window.picks[start - self._window.first : stop - self._window.first]
            tables.append(self._take(picks))
            if self._numbered:
                numbers.append(self._numbers.take(picks))
            start += len(picks)
        table = concat(tables) if tables else self._reader.read(0, 0, self._names)
        return table, np.concatenate(numbers)

    def _load(self, position: int) -> None:
        self._take = gatherer(
            [Struct({}, 0)]
        )  # lets go of the last window before fetching the next
        self._window = self._order.window_at(position)
        self._take = gatherer(self._reader.pieces(self._window.ranges, self._names))
        self._end = self._window.first + len(self._window.picks)
        if self._numbered:
            self._numbers = self._window.row_numbers()


class Batches:
    """One rank's share of an epoch. `len` is its steps, and it can be iterated again."""

    def __init__(self, reader: Reader, view: View, settings: BatchSettings) -> None:
        self._reader, self._view, self._settings = reader, view, settings

    def __len__(self) -> int:
        plan = self._settings
        steps, rest = divmod(plan.rows - plan.start, plan.batch_size * plan.world_size)
        return steps + (rest > 0 and not plan.drop_last)

    def __iter__(self) -> Iterator[Columns]:
        depth = self._settings.prefetch
        return _prefetched(self._generate(), depth) if depth else self._generate()

    def _generate(self) -> Iterator[Columns]:
        reader, plan = self._reader, self._settings
        order: Order = StoredOrder(plan.rows, max(plan.batch_size, reader.rows_per_read))
        if plan.seed is not None:
            order = ShuffledOrder(plan.rows, plan.seed, plan.epoch, plan.window)
        cursor = _Cursor(reader, plan.columns, order, plan.row_numbers is not None)
        for step in range(len(self)):
            start = plan.start + (step * plan.world_size + plan.rank) * plan.batch_size
            table, numbers = cursor.take(start, min(start + plan.batch_size, plan.rows))
            batch = self._view.show(table, reader.schema)
            if plan.row_numbers is not None:
                batch[plan.row_numbers] = numbers
            yield batch


def _prefetched(batches: Iterator[Columns], depth: int) -> Iterator[Columns]:
    pool = ThreadPoolExecutor(1, "ndbridge-prefetch")
    try:
        ahead = deque(pool.submit(next, batches, None) for _ in range(depth))
        while (batch := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, batches, None))
            yield batch
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
