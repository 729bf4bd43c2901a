"""Walks through an order, with one window in hand and perhaps the next on its way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.early import Early
from ..arrays.nodes import Dense, Node, Struct
from ..read.row_maps import as_array
from ..read.rows import Gather, Rows
from ..runtime.threads import Task
from .buckets import pool_at
from .choice import order_of, window_of
from .order import Order
from .settings import BatchSettings
from .steps import Share
from .windows import Windows


@dataclass(frozen=True)
class _Loaded:
    """The rows that one window gives to a share, in their order."""

    places: Array
    gather: Gather
    numbers: Struct  # the columns that `row_numbers` and `source_rows` ask for
    following: int | None  # the share's first position after it


class Cursor:
    """Hands out the rows at the positions of a share, one after another."""

    def __init__(self, source: Rows, plan: BatchSettings, share: Share, early: Early) -> None:
        load = _load if plan.bucket_by is None else _load_pool
        self._load = partial(load, Windows(source, plan, early), order_of(source, plan), share)
        self._empty_batch = partial(_empty_batch, source, plan)
        self._looks_ahead = plan.prefetch != 0
        self._window: _Loaded | None = None
        self._next: Task[_Loaded] | None = None
        self._following, self._used = share.first_from(0), 0

    def unread_rows(self) -> int:
        """Counts the window's unread rows, after loading the next window if this one is used up."""
        if self._following is not None and not self._rows_left():
            self._window = None  # lets go of it before fetching the next
            window = self._next.result() if self._next else self._load(self._following)
            self._window, self._next, self._used = window, None, 0
            self._following = window.following
            if self._looks_ahead and window.following is not None:
                self._next = Task(partial(self._load, window.following))
        return self._rows_left()

    def take(self, count: int) -> Callable[[], tuple[Struct, Struct]]:
        """Fetches the next rows. Any thread may then call the result, for rows and numbers."""
        parts: list[tuple[_Loaded, slice]] = []
        while count:
            some = min(count, self.unread_rows())
            assert self._window and some
            parts.append((self._window, slice(self._used, self._used + some)))
            self._used, count = self._used + some, count - some

        def gather() -> tuple[Struct, Struct]:
            if not parts:
                return self._empty_batch()
            tables = [window.gather(window.places[some]) for window, some in parts]
            numbers = [window.numbers.slice(some.start, some.stop) for window, some in parts]
            return concat(tables), concat(numbers)

        return gather

    def _rows_left(self) -> int:
        return len(self._window.places) - self._used if self._window else 0


def _load(windows: Windows, order: Order, share: Share, position: int) -> _Loaded:
    """Loads the share's rows of the window that holds this position."""
    window = order.window_at(position)
    following = share.first_from(window.end)
    held, places, rows = windows.fetch(
        window, share.within(position, window.end), following is None
    )
    return _Loaded(places, held.gather, _numbers(windows.source, windows.plan, rows), following)


def _load_pool(windows: Windows, order: Order, share: Share, position: int) -> _Loaded:
    """Loads the share's rows of a pool. It needs the lengths of all the rank's rows in it."""
    source, plan = windows.source, windows.plan
    pool = pool_at(position, plan, window_of(source, plan))
    window, pooled = order.between(*pool.bounds), pool.positions
    following = share.first_from(window.end)
    held, places, rows = windows.fetch(window, pooled, following is None)
    assert held.lengths is not None
    chosen, ours = pool.arranged(held.lengths.take(places)), share.within(position, window.end)
    if len(ours) < len(pooled):
        chosen = chosen.take(pooled.searchsorted(as_array(ours)))
    numbers = _numbers(source, plan, lambda: rows().take(chosen))
    return _Loaded(places.take(chosen), held.gather, numbers, following)


def _empty_batch(source: Rows, plan: BatchSettings) -> tuple[Struct, Struct]:
    return source.read(0, 0, plan.columns), _numbers(source, plan, partial(as_array, range(0)))


def _numbers(source: Rows, plan: BatchSettings, find: Callable[[], Array]) -> Struct:
    """Builds the columns that `row_numbers` and `source_rows` ask for."""
    if plan.row_numbers is None and plan.source_rows is None:
        return Struct({}, 0)
    rows = find()
    columns: dict[str, Node] = {}
    if plan.row_numbers is not None:
        columns[plan.row_numbers] = Dense(rows, "int64")
    if plan.source_rows is not None:
        columns[plan.source_rows] = source.source_rows(rows)
    return Struct(columns, len(rows))
