"""Deals an epoch's rows out in batches."""

import math
from collections.abc import Callable, Generator, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from ..arrays.cutting import cut, dicts
from ..arrays.dtypes import Array, storage
from ..arrays.nodes import Struct
from ..arrays.runs import offsets_of
from ..arrays.types import ColumnType
from ..read.rows import Rows
from ..read.stacks import stored_names
from ..read.view import View
from ..runtime.threads import CORES, ahead
from .checkpoints import checkpoint
from .cursor import Cursor
from .settings import BatchSettings
from .steps import Share, Steps

Columns = dict[str, Any]

# Small batches are gathered together, since each call has its cost. A group should stay in the
# processor's cache, but a table of many columns makes many calls.
_GROUP_BYTES, _COLUMN_BYTES, _MOST_GROUP_BYTES = 8 << 20, 128 << 10, 24 << 20
_GROUP_STEPS = 512
_READY_BYTES = 256 << 20  # past two groups, the most that is made ahead by default


class BatchIterator(Iterator[Columns]):
    """One pass over `Batches`, which `iter` gives."""

    def __init__(
        self,
        source: Rows,
        view: View,
        steps: Steps,
        at_end: Callable[[], None],
        first: int = 0,
        stride: int = 1,
    ) -> None:
        # A loader's worker takes the steps `first`, `first + stride` and so on.
        self._source, self._steps, self._next, self._stride = source, steps, first, stride
        self._at_end, self._last = at_end, len(steps) - 1
        self._batches = _batches(source, view, steps, range(first, len(steps), stride))

    def __next__(self) -> Columns:
        if self._last < 0:
            self._at_end()
        batch = next(self._batches)
        if self._next == self._last:
            self._at_end()
        self._next += self._stride
        return batch

    def checkpoint(self) -> str:
        """Gives JSON for the `resume` of `batches`, which then goes on after the last batch given.

        Beside the `epoch` and the position, it holds all that the order depends on. It is the same
        on all ranks after the same step.

        Example:
            ```python
            batches = iter(ds.batches(16, seed=7))
            next(batches)
            rest = ds.batches(16, seed=7, resume=batches.checkpoint())
            ```
        """
        return checkpoint(self._source, self._steps.settings, self._steps.start_of(self._next))

    def close(self) -> None:
        """Stops the work in the background, as dropping this iterator does."""
        self._batches.close()


def _batches(
    source: Rows, view: View, steps: Steps, numbers: range
) -> Generator[Columns, None, None]:
    plan = steps.settings
    if not numbers:
        return
    room = min(max(_GROUP_BYTES, _COLUMN_BYTES * len(plan.columns)), _MOST_GROUP_BYTES)
    batch_bytes = plan.batch_size * _bytes_read_per_row(source, plan)
    most = max(1, min(_GROUP_STEPS, room // batch_bytes))
    depth = max(2, min(CORES, _READY_BYTES // (most * batch_bytes)))
    if view.conversion.layouts or view.conversion.shapes:  # which may make rows far larger
        most, depth = 1, 2
    jobs = _group_jobs(source, view, plan, Share(steps, numbers), most)
    depth = depth if plan.prefetch is None else plan.prefetch
    for group in ahead(jobs, depth) if depth else (job() for job in jobs):
        yield from group


def _group_jobs(
    source: Rows, view: View, plan: BatchSettings, share: Share, most: int
) -> Iterator[Callable[[], Iterator[Columns]]]:
    """Yields the work of making each group of at most `most` batches."""
    schema = view.schema_for(source, plan.columns)
    cursor = Cursor(source, plan, share, view.early(source.members.schema, plan.columns))
    ready = view.ready_dtypes(schema)

    def show(gather: Callable[[], tuple[Struct, Struct]], bounds: Array) -> Iterator[Columns]:
        table, numbers = gather()
        columns = view.cut(table, schema, bounds, ready)
        columns |= {name: cut(column, bounds) for name, column in numbers.fields.items()}
        return iter(dicts(columns, bounds))

    _keep_freed_groups()
    done = 0
    while done < len(share):
        bounds = offsets_of(share.spans(done, done + most)[1])
        # A group does not wait for a window that only its later batches need.
        count = max(1, int(bounds.searchsorted(cursor.unread_rows(), "right")) - 1)
        yield partial(show, cursor.take(int(bounds[count])), bounds[: count + 1])
        done += count


@cache
def _keep_freed_groups() -> None:
    """Frees one large block, so that glibc then reuses each group's memory without page faults."""
    np.empty(_MOST_GROUP_BYTES + _GROUP_BYTES, np.uint8)


def _bytes_read_per_row(source: Rows, plan: BatchSettings) -> int:
    stored, wanted = source.reader.schema, stored_names(plan.columns, source.members.stacks)
    unread = sum(_least_bytes(stored.fields[name]) for name in stored.fields.keys() - wanted)
    members = source.members.rows / max(source.rows, 1)  # of a group
    return max(source.stored_row_bytes - int(members * unread / max(stored.rows, 1)), 1)


def _least_bytes(column: ColumnType) -> int:
    if column.kind in ("dense", "vector"):
        count = column.entries if column.kind == "vector" else column.rows * math.prod(column.shape)
        return int(count * storage(column.dtype).itemsize)
    return sum(map(_least_bytes, [column.item] if column.item else column.fields.values()))
