"""Cuts a table into parts that are cheap to convert."""

from collections.abc import Iterator

from .nodes import Struct

_MAX_BYTES = 16 << 20


def small_slices(table: Struct) -> Iterator[Struct]:
    """Halves a table until the parts are safe for memory, and for Arrow's 32-bit offsets."""
    if table.rows > 1 and table.size(0, table.rows) > _MAX_BYTES:
        yield from small_slices(table.slice(0, table.rows // 2))
        yield from small_slices(table.slice(table.rows // 2, table.rows))
    else:
        yield table
