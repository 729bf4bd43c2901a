"""Remembers which parts of something were already checked or fetched."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable

from .locks import BOOKKEEPING


class Ranges:
    def __init__(self) -> None:
        self._edges: list[int] = []  # start, stop, start, stop, ... in rising order

    def cover(self, start: int, stop: int, visit: Callable[[int, int], None]) -> None:
        """Calls `visit` on each part of the range that no earlier call has covered."""
        if start >= stop:
            return
        with BOOKKEEPING:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, stop)
            bounds = [start, *self._edges[first:last], stop]
            gaps = bounds[first % 2 :]
        for begin, end in zip(gaps[::2], gaps[1::2], strict=False):
            if begin < end:
                visit(begin, end)
        with BOOKKEEPING:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, stop)
            self._edges[first:last] = [start] * (1 - first % 2) + [stop] * (1 - last % 2)

    def remove(self, start: int, stop: int) -> None:
        with BOOKKEEPING:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, stop)
            self._edges[first:last] = [start] * (first % 2) + [stop] * (last % 2)
