"""Deals an epoch's rows out in batches."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.nodes import Struct
from .order import Order, ShuffledOrder, StoredOrder
from .reader import Reader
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
            tables.append(self._table.take(picks))
            if self._numbered:
                numbers.append(self._numbers.take(picks))
            start += len(picks)
        table = concat(tables) if tables else self._reader.read(0, 0, self._names)
        return table, np.concatenate(numbers)

    def _load(self, position: int) -> None:
        self._table = Struct({}, 0)  # lets go of the last window before fetching the next
        self._window = self._order.window_at(position)
        self._table = self._reader.gather(self._window.ranges, self._names)
        self._end = self._window.first + len(self._window.picks)
        if self._numbered:
            self._numbers = self._window.row_numbers()


@dataclass(frozen=True, repr=False)
class Batches:
    """One rank's share of an epoch. `len` is its steps, and it can be iterated again."""

    _reader: Reader
    _view: View
    _names: list[str]
    _size: int
    _seed: int | None
    _epoch: int
    _rank: int
    _world_size: int
    _start: int
    _drop_last: bool
    _window: int
    _prefetch: int
    _row_numbers: str | None

    def __len__(self) -> int:
        steps, rest = divmod(self._reader.rows - self._start, self._size * self._world_size)
        return steps + (rest > 0 and not self._drop_last)

    def __iter__(self) -> Iterator[Columns]:
        batches = self._generate()
        return _prefetched(batches, self._prefetch) if self._prefetch else batches

    def _generate(self) -> Iterator[Columns]:
        reader = self._reader
        order: Order = StoredOrder(reader.rows, max(self._size, reader.rows_per_read))
        if self._seed is not None:
            order = ShuffledOrder(reader.rows, self._seed, self._epoch, self._window)
        cursor = _Cursor(reader, self._names, order, self._row_numbers is not None)
        for step in range(len(self)):
            start = self._start + (step * self._world_size + self._rank) * self._size
            table, numbers = cursor.take(start, min(start + self._size, reader.rows))
            batch = self._view.show(table, reader.schema)
            if self._row_numbers is not None:
                batch[self._row_numbers] = numbers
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
