"""Text and bytes, between their stored form and Python's objects."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import InvalidError
from .dtypes import Array
from .nodes import CodedText, Text
from .runs import offsets_of

_MOST_UNUSED = 64  # entries that are made for each row that is asked for
_made: WeakKeyDictionary[Text, Array] = WeakKeyDictionary()  # so that each entry is made once


def from_objects(items: list[Any], kind: str) -> Text:
    if kind == "text":
        try:
            items = list(map(str.encode, items))
        except UnicodeEncodeError:
            items = list(map(_encode_escaped, items))
    lengths = np.fromiter(map(len, items), np.int64, len(items))
    return Text(offsets_of(lengths), np.frombuffer(b"".join(items), np.uint8), kind)


def to_objects(node: Text) -> Array:
    """Gives the rows as str or bytes. Bad UTF-8 becomes escapes that `from_objects` undoes."""
    if isinstance(node, CodedText) and node.entries in _made:
        return _made[node.entries].take(node.codes)
    if isinstance(node, CodedText) and node.rows >= node.entries.rows // _MOST_UNUSED:
        return _made.setdefault(node.entries, to_objects(node.entries)).take(node.codes)
    if node.rows and node.data.all():  # so a zero can part the rows, and Python split them at once
        data = np.insert(node.data, node.offsets[1:-1], 0).tobytes()
        is_text = node.kind == "text"
        rows = data.decode("utf-8", "surrogateescape").split("\0") if is_text else data.split(b"\0")
        return np.fromiter(rows, object, node.rows)
    bounds = node.offsets.tolist()
    items: Iterable[Any] = map(node.data.tobytes().__getitem__, map(slice, bounds, bounds[1:]))
    if node.kind == "text":
        items = map(bytes.decode, items, repeat("utf-8"), repeat("surrogateescape"))
    return np.fromiter(items, object, node.rows)


def _encode_escaped(text: str) -> bytes:
    try:
        data = text.encode("utf-8", "surrogateescape")
        if data.decode("utf-8", "surrogateescape") == text:
            return data
    except UnicodeEncodeError:
        pass
    raise InvalidError(f"the text {text[:40]!r} holds a lone surrogate, which UTF-8 cannot store")
