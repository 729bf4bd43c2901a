"""Which order the options of an epoch ask for."""

from ..read.rows import Rows
from .mixing import MixedOrder
from .order import DEFAULT_WINDOW, Order, ShuffledOrder, ShuffledStreams, StoredOrder, StoredStreams
from .settings import BatchSettings

_NOMINAL_ROW_BYTES = 256


def order_of(source: Rows, plan: BatchSettings) -> Order:
    window, read_ahead = window_of(source, plan), max(plan.batch_size, source.rows_per_read)
    if plan.mix:
        is_free = plan.seed is None and plan.bucket_by is None  # to read less at a time
        return MixedOrder(plan.mix, plan.seed, plan.epoch, read_ahead if is_free else window)
    if not plan.streams:
        if plan.seed is None:
            return StoredOrder(plan.rows, read_ahead)
        return ShuffledOrder(plan.rows, plan.seed, plan.epoch, window)
    share = plan.rows, plan.streams, range(plan.rank, plan.streams, plan.world_size)
    if plan.seed is None:
        return StoredStreams(*share, read_ahead)
    if goes_by_bytes(source, plan):
        return ShuffledStreams(*share, plan.seed, plan.epoch, plan.window, source.decoded_bytes)
    size = _NOMINAL_ROW_BYTES * source.members.rows
    return ShuffledStreams(*share, plan.seed, plan.epoch, window, size)


def goes_by_bytes(source: Rows, plan: BatchSettings) -> bool:
    """True if the order depends on the rows' bytes, as released for shuffled, plain streams."""
    is_plain = source.members is source and plan.bucket_by is None
    return is_plain and plan.streams is not None and plan.seed is not None


def window_of(source: Rows, plan: BatchSettings) -> int:
    """The window's size. By default, one of groups holds about as many stored rows as any other."""
    if source.rows == source.members.rows:
        return plan.window or DEFAULT_WINDOW
    return plan.window or -(-DEFAULT_WINDOW * source.rows // source.members.rows)
