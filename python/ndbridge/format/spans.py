"""Stretches of rows or bytes that are read together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays.dtypes import Array


class Spans(NamedTuple):
    """Rising stretches of rows, at least one. `eager` says that those between will come soon."""

    starts: Array
    stops: Array
    rows: int
    eager: bool = False

    @staticmethod
    def of(ranges: Sequence[tuple[int, int]], eager: bool = False) -> "Spans":
        starts, stops = np.array(ranges, np.int64).T
        return Spans(starts, stops, sum(stop - start for start, stop in ranges), eager)

    @staticmethod
    def one(start: int, stop: int) -> "Spans":
        return Spans.of([(start, stop)])


def merged(starts: Array, stops: Array, gaps: Array | int = 0) -> tuple[Array, Array]:
    """Sorts stretches, and joins each to those before it if they end within its gap."""
    order = starts.argsort(kind="stable")
    reaches, starts, stops = (
        (starts - gaps)[order],
        starts[order],
        np.maximum.accumulate(stops[order]),
    )
    apart = reaches[1:] > stops[:-1]
    return starts[np.append(True, apart)], stops[np.append(apart, True)]
