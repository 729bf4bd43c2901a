"""The process's one cache of decoded dictionaries, which many reads of a shard share."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, TypeVar, cast

from .locks import BOOKKEEPING

T = TypeVar("T")
_ENTRY_BYTES = 512  # what Python takes to keep one
_values: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
_room = 64 << 20


def get(key: Hashable) -> Any:
    """Gives the value that was kept under the key, or None."""
    with BOOKKEEPING:
        if key not in _values:
            return None
        _values.move_to_end(key)
        return _values[key][0]


def keep(key: Hashable, value: T, size: int) -> T:
    """Keeps a value of so many bytes, and gives it, or the one that another thread kept first."""
    global _room
    with BOOKKEEPING:
        entry = value, size + _ENTRY_BYTES
        if (kept := _values.setdefault(key, entry)) is entry:
            _room -= entry[1]
        while _room < 0:
            _room += _values.popitem(last=False)[1][1]
    return cast(T, kept[0])
