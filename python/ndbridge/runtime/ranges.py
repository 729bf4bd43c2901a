"""Remembers which parts of something were already checked or fetched."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable

from .locks import BOOKKEEPING


class Ranges:
    def __init__(self) -> None:
        self._edges: list[int] = []  # start, stop, start, stop, ... in rising order

    def gaps(self, start: int, stop: int) -> list[tuple[int, int]]:
        """Lists the parts of the range that have not been added."""
        with BOOKKEEPING:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, stop)
            bounds = [start, *self._edges[first:last], stop][first % 2 :]
        return [(a, b) for a, b in zip(bounds[::2], bounds[1::2], strict=False) if a < b]

    def cover(self, start: int, stop: int, visit: Callable[[int, int], None]) -> None:
        """Calls `visit` on each part of the range that no earlier call has covered."""
        for begin, end in self.gaps(start, stop):
            visit(begin, end)
            self.add(begin, end)

    def add(self, start: int, stop: int) -> None:
        with BOOKKEEPING:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, stop)
            self._edges[first:last] = [start] * (1 - first % 2) + [stop] * (1 - last % 2)

    def remove(self, start: int, stop: int) -> None:
        with BOOKKEEPING:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, stop)
            self._edges[first:last] = [start] * (first % 2) + [stop] * (last % 2)
