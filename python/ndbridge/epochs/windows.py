"""Loads the rows of an epoch's windows, and keeps them for the next epoch if all fit."""

from collections.abc import Callable
from functools import partial

from ..arrays.dtypes import Array
from ..arrays.early import Early
from ..read.rows import Held, Request, Rows
from ..runtime.threads import CORES, Task
from .order import Window
from .settings import BatchSettings

_ROWS_WORTH_A_THREAD = 1 << 16


class Windows:
    """The loader of one pass."""

    def __init__(self, source: Rows, plan: BatchSettings, early: Early) -> None:
        self.source, self.plan = source, plan
        self._request = Request(plan.columns, not plan.deals_streams, plan.bucket_by, early)
        self._spares = [reader.space.reuse_blocks() for reader in source.readers]
        is_shared_out = plan.deals_streams and plan.world_size > 1
        room = min(reader.settings.cache_bytes for reader in source.readers)
        self._all_fit = not is_shared_out and source.decoded_bytes <= room
        # A mix may draw few of its rows, and plain shards are kept by the system.
        self._keeps_many = not plan.mix and any(r.manifest.uses("zstd") for r in source.readers)

    def fetch(
        self, window: Window, ours: Array | range, is_last: bool
    ) -> tuple[Held, Array, Callable[[], Array]]:
        """Loads the rows at these positions. Gives them, their places and their numbers."""
        source, count = self.source, len(ours)

        def picks() -> Array:
            found = window.picks()
            if isinstance(ours, range):
                return found[ours.start - window.first : ours.stop - window.first]
            return found if count == len(found) else found.take(ours - window.first)

        if 2 * count < window.rows:  # as for one of several ranks
            numbers = window.row_numbers(picks())
            held = source.load_rows(numbers, self._request)
            return held, held.all_places(count), lambda: numbers
        sorting = Task(picks).result if CORES > 1 and count > _ROWS_WORTH_A_THREAD else picks
        if kept := self._all_rows(window):
            numbers = sorting() if window.rows == source.rows else window.row_numbers(sorting())
            return kept, kept.places_of(numbers), lambda: numbers
        held, chosen = source.load(window.ranges, self._request), sorting()
        if is_last and self._all_fit and self._keeps_many:
            source.last_pass = self._request, None
        return held, held.places_of(chosen), partial(window.row_numbers, chosen)

    def _all_rows(self, window: Window) -> Held | None:
        """Gives all the rows if the window has them all, or if a like pass has ended before.

        So the first batch of all never waits for more than a window.
        """
        source = self.source
        request, held = source.last_pass or (None, None)
        if not (request == self._request or (self._all_fit and window.rows == source.rows)):
            return None
        if request != self._request or held is None:
            source.last_pass = held = None  # lets go of the old rows first
            held = source.load([(0, source.rows)], self._request)
            source.last_pass = self._request, held
        return held
