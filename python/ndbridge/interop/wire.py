"""Writes protobuf's wire format for a whole column at once.

The protobuf package, which reads for us, would take a Python call for each row that it writes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays.dtypes import Array
from ..arrays.nodes import Text
from ..arrays.runs import even_offsets, offsets_of
from ..arrow.from_spark import from_arrow

_LENGTH_DELIMITED = 2  # the wire type of messages, strings and packed lists
_EMPTY = pa.scalar(b"", pa.large_binary())


@dataclass(frozen=True)
class EncodedRows:
    """Bytes for each row, in pieces that are joined only once, at the end."""

    pieces: list[Any]
    lengths: Array

    @staticmethod
    def of(offsets: Array, data: Array) -> "EncodedRows":
        """Makes a row of the bytes of each run of elements."""
        bounds = offsets * data.itemsize
        raw = np.ascontiguousarray(data).view(np.uint8)
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(raw)]
        piece = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)
        return EncodedRows([piece], np.diff(bounds))

    @staticmethod
    def each(values: Array) -> "EncodedRows":
        return EncodedRows.of(even_offsets(len(values), 1), values)

    @staticmethod
    def constant(data: bytes, rows: int) -> "EncodedRows":
        return EncodedRows([pa.scalar(data, pa.large_binary())], np.full(rows, len(data)))

    @staticmethod
    def varints(offsets: Array, values: Array) -> "EncodedRows":
        rest = values.astype(np.int64, copy=False).view(np.uint64)
        most = max(1, -(-int(rest.max(initial=0)).bit_length() // 7))
        shifted = rest[:, None] >> np.arange(0, 7 * most, 7, dtype=np.uint64)
        used = shifted > 0
        used[:, 0] = True
        data = (shifted.astype(np.uint8) & 0x7F) | (shifted > 0x7F).view(np.uint8) << 7
        return EncodedRows.of(offsets_of(used.sum(axis=1))[offsets], data[used])

    def __add__(self, other: "EncodedRows") -> "EncodedRows":
        return EncodedRows(self.pieces + other.pieces, self.lengths + other.lengths)

    def field(self, number: int) -> "EncodedRows":
        rows = len(self.lengths)
        tag = EncodedRows.constant(bytes([number << 3 | _LENGTH_DELIMITED]), rows)
        return tag + EncodedRows.varints(even_offsets(rows, 1), self.lengths) + self

    def entry(self, key: str, number: int) -> "EncodedRows":
        """Wraps each row as the value under `key` in the map with that field number."""
        keys = EncodedRows.constant(key.encode(), len(self.lengths))
        return (keys.field(1) + self.field(2)).field(number)

    def only(self, kept: Array) -> "EncodedRows":
        """Empties the rows that are not kept."""
        if kept.all():
            return self
        return EncodedRows([pc.if_else(kept, self._array(), _EMPTY)], self.lengths * kept)

    def packed(self, number: int) -> "EncodedRows":
        """Wraps each row as a packed repeated field, which is left out where it is empty."""
        return self.field(number).only(self.lengths > 0)

    def joined(self) -> Text:
        text = from_arrow(self._array(), None)
        assert isinstance(text, Text)
        return text

    def _array(self) -> Any:
        return pc.binary_join_element_wise(*self.pieces, _EMPTY)
