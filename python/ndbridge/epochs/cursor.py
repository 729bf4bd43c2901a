"""Walks through an order, with one window in hand and perhaps the next on its way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.nodes import Struct
from ..read.rows import Rows
from ..runtime.threads import CORES, Task
from .order import Order
from .settings import BatchSettings
from .steps import Share

_ROWS_WORTH_A_THREAD = 1 << 16


@dataclass(frozen=True)
class _Loaded:
    """The rows that one window gives to a share, in their order."""

    places: Array
    gather: Callable[[Array], Struct]
    numbers: Array | None
    following: int | None  # the share's first position after it


class Cursor:
    """Hands out the rows at the positions of a share, one after another."""

    def __init__(self, source: Rows, order: Order, settings: BatchSettings, share: Share) -> None:
        self._load = partial(_load, source, order, settings, share)
        self._nothing = partial(source.read, 0, 0, settings.columns)
        self._looks_ahead = settings.prefetch > 0
        self._window: _Loaded | None = None
        self._next: Task[_Loaded] | None = None
        self._following, self._used = share.first_from(0), 0

    def rows_in_hand(self) -> int:
        """It fetches the next window if there are none, and there is one."""
        if self._following is not None and not self._left():
            self._window = None  # lets go of it before fetching the next
            window = self._next.result() if self._next else self._load(self._following)
            self._window, self._next, self._used = window, None, 0
            self._following = window.following
            if self._looks_ahead and window.following is not None:
                self._next = Task(partial(self._load, window.following))
        return self._left()

    def take(self, count: int) -> Callable[[], tuple[Struct, Array]]:
        """Fetches the next rows. Any thread may then call the result, for rows and numbers."""
        parts: list[tuple[_Loaded, slice]] = []
        while count:
            some = min(count, self.rows_in_hand())
            assert self._window and some
            parts.append((self._window, slice(self._used, self._used + some)))
            self._used, count = self._used + some, count - some

        def gather() -> tuple[Struct, Array]:
            tables = [window.gather(window.places[some]) for window, some in parts]
            numbers = [w.numbers[some] for w, some in parts if w.numbers is not None]
            rows = np.concatenate([np.zeros(0, np.int64), *numbers])
            return concat(tables) if tables else self._nothing(), rows

        return gather

    def _left(self) -> int:
        return len(self._window.places) - self._used if self._window else 0


def _load(source: Rows, order: Order, plan: BatchSettings, share: Share, position: int) -> _Loaded:
    window, eager = order.window_at(position), not plan.streams
    ours = share.within(position, window.end)
    count = len(ours)

    def picks() -> Array:
        found = window.picks()
        if isinstance(ours, range):
            return found[ours.start - window.first : ours.stop - window.first]
        return np.asarray(found.take(ours - window.first))

    if 2 * count < window.rows:  # as for one of several ranks
        numbers = window.row_numbers(picks())
        gather, places = source.load_rows(numbers, plan.columns, eager)
    else:
        sorting = Task(picks).result if CORES > 1 and count > _ROWS_WORTH_A_THREAD else picks
        gather, found = source.load(window.ranges, plan.columns, eager)
        chosen = sorting()
        numbers = chosen if plan.row_numbers is None else window.row_numbers(chosen)
        places = chosen if found is None else found.take(chosen)
    shown = None if plan.row_numbers is None else numbers
    return _Loaded(places, gather, shown, share.first_from(window.end))
