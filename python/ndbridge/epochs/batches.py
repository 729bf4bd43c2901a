"""Deals an epoch's rows out in batches."""

import math
import warnings
from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from ..arrays.dtypes import Array, storage
from ..arrays.nodes import Struct
from ..arrays.sparse import spared_a_copy
from ..arrays.types import ColumnType
from ..read.row_maps import Range
from ..read.rows import Rows
from ..read.view import View
from ..runtime.threads import ahead
from .cursor import Cursor
from .order import (
    DEFAULT_WINDOW,
    WINDOW_BYTES,
    Order,
    ShuffledOrder,
    ShuffledStreams,
    StoredOrder,
    StoredStreams,
)
from .settings import BatchSettings
from .steps import Steps

Columns = dict[str, Any]

_GROUP_BYTES = 8 << 20  # small batches are gathered together, since each call has its cost
_GROUP_STEPS = 64
_LEAST_WINDOW_BYTES = 4 << 20


class Batches:
    """One rank's share of an epoch. `len` is its steps, and it can be iterated again."""

    def __init__(self, source: Rows, view: View, steps: Steps) -> None:
        self._source, self._view, self._steps = source, view, steps

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> "BatchIterator":
        return BatchIterator(self._source, self._view, self._steps)


class BatchIterator(Iterator[Columns]):
    """Gives the batches of the steps `first`, `first + stride` and so on."""

    def __init__(
        self, source: Rows, view: View, steps: Steps, first: int = 0, stride: int = 1
    ) -> None:
        self._steps, self._next, self._stride = steps, first, stride
        jobs = _jobs(source, view, steps, range(first, len(steps), stride))
        self._batches = _batches(jobs, steps.settings.prefetch)

    def __next__(self) -> Columns:
        batch = next(self._batches)
        self._next += self._stride
        return batch

    def state_dict(self) -> dict[str, int]:
        """The `start` and `epoch` with which `batches` goes on after the last batch given."""
        return {"start": self._steps.start_of(self._next), "epoch": self._steps.settings.epoch}

    def close(self) -> None:
        """Stops the work in the background, as dropping this iterator does."""
        self._batches.close()


Job = Callable[[], Iterator[Columns]]


def _batches(jobs: Iterator[Job], prefetch: int) -> Generator[Columns, None, None]:
    for group in ahead(jobs, prefetch) if prefetch else (job() for job in jobs):
        yield from group


def _jobs(source: Rows, view: View, steps: Steps, numbers: range) -> Iterator[Job]:
    if not numbers:
        return
    plan = steps.settings
    schema = view.schema_for(source, plan.columns)
    cursor = Cursor(source, _order(source, plan), plan, steps.span(numbers[-1])[1])
    most = min(_GROUP_STEPS, _GROUP_BYTES // (plan.batch_size * source.row_bytes))
    if view.conversion.layouts or view.conversion.shapes:  # which may make rows far larger
        most = 1

    def show(gather: Callable[[], tuple[Struct, Array]], spans: list[Range]) -> Iterator[Columns]:
        (table, rows), batches = gather(), []
        for start, stop in pairwise(accumulate((b - a for a, b in spans), initial=0)):
            batch = table.slice(start, stop).map_children(spared_a_copy)
            batches.append(view.show(batch, schema))
            if plan.row_numbers is not None:
                batches[-1][plan.row_numbers] = rows[start:stop]
        return iter(batches)

    spans: list[Range] = []
    for span in map(steps.span, numbers):
        # A group does not wait for a window that only its later batches need.
        if spans and (len(spans) >= most or not cursor.has(span[1])):
            yield partial(show, cursor.take(spans), spans)
            spans = []
        spans.append(span)
    yield partial(show, cursor.take(spans), spans)


def _order(source: Rows, plan: BatchSettings) -> Order:
    read_ahead = max(plan.batch_size, source.rows_per_read)
    if not plan.streams:
        if plan.seed is None:
            return StoredOrder(plan.rows, read_ahead)
        return ShuffledOrder(plan.rows, plan.seed, plan.epoch, plan.window or DEFAULT_WINDOW)
    share = plan.rows, plan.streams, range(plan.rank, plan.streams, plan.world_size)
    if plan.seed is None:
        return StoredStreams(*share, read_ahead)
    return ShuffledStreams(*share, plan.seed, plan.epoch, plan.window, source.decoded_bytes)


def warn_of_a_large_window(source: Rows, plan: BatchSettings) -> None:
    """The default order is released, so its window cannot shrink by itself."""
    rooms = [reader.settings.cache_bytes for reader in source.readers if reader.store.is_remote]
    if not rooms or plan.seed is None or plan.streams or plan.window:
        return
    unread = [c for name, c in source.schema.fields.items() if name not in plan.columns]
    row_bytes = max(source.row_bytes - sum(map(_least_bytes, unread)) // max(plan.rows, 1), 1)
    room = max(min(*rooms, WINDOW_BYTES), _LEAST_WINDOW_BYTES)
    size = row_bytes * plan.rows // max(-(-plan.rows // DEFAULT_WINDOW), 1)
    if size > room:
        warnings.warn(
            f"the first batch waits for a window of about {size / 1e6:,.0f} MB to download, "
            f"whatever cache_bytes is; give window={max(room // row_bytes, 1)}, or streams=",
            stacklevel=3,
        )


def _least_bytes(column: ColumnType) -> int:
    if column.kind in ("dense", "vector"):
        count = column.entries if column.kind == "vector" else column.rows * math.prod(column.shape)
        return int(count * storage(column.dtype).itemsize)
    return sum(map(_least_bytes, [column.item] if column.item else column.fields.values()))
