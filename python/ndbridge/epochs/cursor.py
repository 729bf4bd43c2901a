"""Walks through an order, with one window in hand and perhaps the next on its way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.nodes import Dense, Node, Struct
from ..read.row_maps import as_array
from ..read.rows import Gather, Held, Rows
from ..runtime.threads import CORES, Task
from .buckets import pool_at
from .choice import order_of, window_of
from .order import Order, Window
from .settings import BatchSettings
from .steps import Share

_ROWS_WORTH_A_THREAD = 1 << 16


@dataclass(frozen=True)
class _Loaded:
    """The rows that one window gives to a share, in their order."""

    places: Array
    gather: Gather
    numbers: Struct  # the columns that `row_numbers` and `source_rows` ask for
    following: int | None  # the share's first position after it


class Cursor:
    """Hands out the rows at the positions of a share, one after another."""

    def __init__(self, source: Rows, plan: BatchSettings, share: Share) -> None:
        load = _load if plan.bucket_by is None else _load_pool
        self._load = partial(load, source, order_of(source, plan), plan, share)
        self._empty_batch = partial(_empty_batch, source, plan)
        self._looks_ahead = plan.prefetch > 0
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


def _load(source: Rows, order: Order, plan: BatchSettings, share: Share, position: int) -> _Loaded:
    """Loads the share's rows of the window that holds this position."""
    window = order.window_at(position)
    held, places, rows = _fetch(source, plan, window, share.within(position, window.end))
    return _Loaded(places, held.gather, _numbers(source, plan, rows), share.first_from(window.end))


def _load_pool(
    source: Rows, order: Order, plan: BatchSettings, share: Share, position: int
) -> _Loaded:
    """Loads the share's rows of a pool. It needs the lengths of all the rank's rows in it."""
    pool = pool_at(position, plan, window_of(source, plan))
    window, pooled = order.between(*pool.bounds), pool.positions
    held, places, rows = _fetch(source, plan, window, pooled)
    assert held.lengths is not None
    chosen, ours = pool.arranged(held.lengths.take(places)), share.within(position, window.end)
    if len(ours) < len(pooled):
        chosen = chosen.take(pooled.searchsorted(as_array(ours)))
    numbers = _numbers(source, plan, lambda: rows().take(chosen))
    return _Loaded(places.take(chosen), held.gather, numbers, share.first_from(window.end))


def _fetch(
    source: Rows, plan: BatchSettings, window: Window, ours: Array | range
) -> tuple[Held, Array, Callable[[], Array]]:
    """Loads the rows at these positions of a window. Gives them, their places and their numbers."""
    count, how = len(ours), (plan.columns, not plan.deals_streams, plan.bucket_by)

    def picks() -> Array:
        found = window.picks()
        if isinstance(ours, range):
            return found[ours.start - window.first : ours.stop - window.first]
        return found if count == len(found) else found.take(ours - window.first)

    if 2 * count < window.rows:  # as for one of several ranks
        numbers = window.row_numbers(picks())
        held = source.load_rows(numbers, *how)
        return held, held.all_places(count), lambda: numbers
    sorting = Task(picks).result if CORES > 1 and count > _ROWS_WORTH_A_THREAD else picks
    held, chosen = source.load(window.ranges, *how), sorting()
    return held, held.places_of(chosen), partial(window.row_numbers, chosen)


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
