"""Walks through an order, with one window in hand and perhaps the next on its way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.gather import gatherer
from ..arrays.nodes import Struct
from ..read.row_maps import Range
from ..read.rows import Rows
from ..runtime.threads import Task
from .order import Order
from .settings import BatchSettings


@dataclass(frozen=True)
class _Loaded:
    first: int
    picks: Array
    gather: Callable[[Array], Struct]
    numbers: Array | None

    @property
    def end(self) -> int:
        return self.first + len(self.picks)


class Cursor:
    """`end` is the position after the last one that will be taken."""

    def __init__(self, source: Rows, order: Order, settings: BatchSettings, end: int) -> None:
        self._load = partial(_load, source, order, settings)
        self._nothing = partial(source.read, 0, 0, settings.columns)
        self._end_of_looking_ahead = end if settings.prefetch else 0
        self._window: _Loaded | None = None
        self._next: Task[_Loaded] | None = None

    def has(self, position: int) -> bool:
        """Whether the window in hand reaches that far."""
        return self._window is not None and position <= self._window.end

    def take(self, spans: list[Range]) -> Callable[[], tuple[Struct, Array]]:
        """Fetches rising spans. Any thread may then call the result, for their rows and numbers."""
        parts: dict[int, tuple[_Loaded, list[slice]]] = {}
        for start, stop in spans:
            while start < stop:
                window = self._window_at(start)
                part = slice(start - window.first, stop - window.first)
                parts.setdefault(window.first, (window, []))[1].append(part)
                start = min(stop, window.end)

        def gather() -> tuple[Struct, Array]:
            tables, numbers = [], [np.zeros(0, np.int64)]
            for window, slices in parts.values():
                tables.append(window.gather(np.concatenate([window.picks[s] for s in slices])))
                numbers += [] if window.numbers is None else [window.numbers[s] for s in slices]
            return concat(tables) if tables else self._nothing(), np.concatenate(numbers)

        return gather

    def _window_at(self, position: int) -> _Loaded:
        if self._window is None or position >= self._window.end:
            self._window = None  # lets go of it before fetching the next
            window = self._next.result() if self._next else None
            if window is None or position >= window.end:
                window = self._load(position)
            self._window, self._next = window, None
            if window.end < self._end_of_looking_ahead:
                self._next = Task(partial(self._load, window.end))
        return self._window


def _load(source: Rows, order: Order, settings: BatchSettings, position: int) -> _Loaded:
    window = order.window_at(position)
    pieces, places = source.fetch(window.ranges, settings.columns, eager=not settings.streams)
    picks = window.picks if places is None else places.take(window.picks)
    numbers = None if settings.row_numbers is None else window.row_numbers()
    gather = gatherer(pieces)
    gather(picks[:1])  # which builds its tables, before several threads would
    return _Loaded(window.first, picks, gather, numbers)
