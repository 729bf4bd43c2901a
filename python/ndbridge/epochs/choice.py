"""Which order the options of an epoch ask for, and the defaults of those options."""

from dataclasses import replace

from ..errors import InvalidError
from ..read.rows import Rows
from .mixing import MixedOrder
from .order import (
    MOST_WINDOW_ROWS,
    STRIPES,
    Order,
    ShuffledOrder,
    ShuffledStreams,
    StoredOrder,
    StoredStreams,
)
from .settings import BatchSettings

_NOMINAL_ROW_BYTES = 256
_MOST_WINDOW_BYTES = 512 << 20


def order_of(source: Rows, plan: BatchSettings) -> Order:
    window, read_ahead = window_of(source, plan), max(plan.batch_size, source.rows_per_read)
    if plan.mix:
        is_free = plan.seed is None and plan.bucket_by is None  # to read less at a time
        return MixedOrder(plan.mix, plan.seed, plan.epoch, read_ahead if is_free else window)
    if not plan.streams:
        if plan.seed is None:
            return StoredOrder(plan.rows, read_ahead)
        return ShuffledOrder(plan.rows, plan.seed, plan.epoch, window)
    ours = range(plan.streams)
    share = (
        plan.rows,
        plan.streams,
        ours[plan.rank :: plan.world_size] if plan.deals_streams else ours,
    )
    if plan.seed is None:
        return StoredStreams(*share, read_ahead)
    if goes_by_bytes(source, plan):
        size = plan.stream_bytes or source.decoded_bytes
        return ShuffledStreams(*share, plan.seed, plan.epoch, plan.window, size)
    size = _NOMINAL_ROW_BYTES * source.members.rows
    return ShuffledStreams(*share, plan.seed, plan.epoch, window, size)


def goes_by_bytes(source: Rows, plan: BatchSettings) -> bool:
    """True if the order depends on the rows' bytes, as that of shuffled, plain streams does."""
    is_plain = source.members is source and plan.bucket_by is None
    return is_plain and plan.streams is not None and plan.seed is not None


def window_of(source: Rows, plan: BatchSettings, stored_rows: int = MOST_WINDOW_ROWS) -> int:
    """The window that was given, or else the one that holds about so many stored rows."""
    if source.rows == source.members.rows:
        return plan.window or stored_rows
    return plan.window or -(-stored_rows * source.rows // source.members.rows)


def with_defaults(source: Rows, asked: BatchSettings) -> BatchSettings:
    """Fills in `streams` and `window`. Refuses a bare `start` if that changes the order."""
    plan, is_remote = asked, any(reader.store.is_remote for reader in source.readers)
    if is_remote and asked.world_size > 1 and asked.seed is not None and not asked.mix:
        plan = replace(plan, streams=asked.streams or asked.world_size)
    if (plan.seed, plan.bucket_by) != (None, None) and not goes_by_bytes(source, plan):
        plan = replace(plan, window=window_of(source, plan, _rows_within_bound(source.members)))
    if asked.start and _shape_of_order(source, plan) != _shape_of_order(source, asked):
        old = f"window={window_of(source, asked)}" + ", streams=1" * (plan.streams != asked.streams)
        raise InvalidError(
            "start= may have been saved under the order that releases up to 0.3.0 gave these rows "
            f"by default; give resume= in its place, or for that order, {old}"
        )
    return plan


def _rows_within_bound(source: Rows) -> int:
    """The rows of the default window: see "Batch order" in FORMAT.md."""
    fitting = _MOST_WINDOW_BYTES * source.rows_of_shards // max(source.decoded_bytes, 1)
    return MOST_WINDOW_ROWS if fitting >= min(source.rows, MOST_WINDOW_ROWS) else max(fitting, 1)


def _shape_of_order(source: Rows, plan: BatchSettings) -> tuple[int | None, ...]:
    """What `streams` and `window` contribute to the order."""
    window = window_of(source, plan)
    if plan.mix or plan.streams:
        return plan.streams, window
    return None, -(-plan.rows // window), min(window, STRIPES)
