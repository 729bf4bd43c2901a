"""Protobuf's wire format, for many messages at once.

The protobuf package handles one message a call, which is what makes other tools slow here.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays.dtypes import Array
from ..arrays.nodes import Text
from ..arrays.runs import even_offsets, offsets_of, positions
from ..errors import DamagedError
from ..spark.from_arrow import from_arrow

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5


@dataclass(frozen=True)
class Rows:
    """Bytes for each row, in pieces that are joined only once, at the end."""

    pieces: list[Any]
    lengths: Array

    @staticmethod
    def of(offsets: Array, data: Array) -> "Rows":
        """Row i holds the bytes of the elements in its run."""
        bounds = offsets * data.itemsize
        buffers = [
            None,
            pa.py_buffer(bounds),
            pa.py_buffer(np.ascontiguousarray(data).view(np.uint8)),
        ]
        return Rows(
            [pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)], np.diff(bounds)
        )

    @staticmethod
    def each(values: Array) -> "Rows":
        return Rows.of(even_offsets(len(values), 1), values)

    @staticmethod
    def constant(data: bytes, rows: int) -> "Rows":
        return Rows([pa.scalar(data, pa.large_binary())], np.full(rows, len(data)))

    @staticmethod
    def varints(offsets: Array, values: Array) -> "Rows":
        rest = values.astype(np.int64, copy=False).view(np.uint64)
        most = max(1, -(-int(rest.max(initial=0)).bit_length() // 7))
        shifted = rest[:, None] >> np.arange(0, 7 * most, 7, dtype=np.uint64)
        used = shifted > 0
        used[:, 0] = True
        data = (shifted.astype(np.uint8) & 0x7F) | (shifted > 0x7F).view(np.uint8) << 7
        return Rows.of(offsets_of(used.sum(axis=1))[offsets], data[used])

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(self.pieces + other.pieces, self.lengths + other.lengths)

    def field(self, number: int) -> "Rows":
        rows = len(self.lengths)
        tag = Rows.constant(bytes([number << 3 | _BYTES]), rows)
        return tag + Rows.varints(even_offsets(rows, 1), self.lengths) + self

    def entry(self, key: str, number: int) -> "Rows":
        """As the value under `key` in the map with that field number."""
        return (Rows.constant(key.encode(), len(self.lengths)).field(1) + self.field(2)).field(
            number
        )

    def only(self, kept: Array) -> "Rows":
        if kept.all():
            return self
        return Rows(
            [pc.if_else(kept, self._array(), pa.scalar(b"", pa.large_binary()))],
            self.lengths * kept,
        )

    def packed(self, number: int) -> "Rows":
        return self.field(number).only(self.lengths > 0)

    def joined(self) -> Text:
        text = from_arrow(self._array(), None)
        assert isinstance(text, Text)
        return text

    def _array(self) -> Any:
        return pc.binary_join_element_wise(*self.pieces, pa.scalar(b"", pa.large_binary()))


@dataclass(frozen=True)
class Spans:
    """Messages, or values, in a chunk of records. `owners` holds the index of each one's parent."""

    data: Array
    starts: Array
    ends: Array
    owners: Array
    places: Array  # where each one's record starts in the file, for errors

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: Array) -> "Spans":
        return Spans(
            self.data,
            self.starts[chosen],
            self.ends[chosen],
            self.owners[chosen],
            self.places[chosen],
        )

    def refuse(self, wrong: Array, problem: str) -> None:
        if wrong.any():
            raise DamagedError(f"the record at byte {self.places[wrong].min()} {problem}")

    def text(self, kind: str = "bytes") -> Text:
        lengths = self.ends - self.starts
        return Text(offsets_of(lengths), self.data[positions(self.starts, lengths)], kind)

    def fields(self) -> "Fields":
        """Steps through all the messages together, a field at a time."""
        found, owners, at = [np.zeros((4, 0), np.int64)], np.arange(len(self)), self.starts
        while (more := at < self.ends[owners]).any():
            owners, at = owners[more], at[more]
            tags, at = self._varints(at)
            number, after = self._varints(at)
            wire = tags & 7
            starts = np.where(wire == _BYTES, after, at)
            sizes = np.select(
                [wire == _VARINT, wire == _FIXED64, wire == _BYTES, wire == _FIXED32],
                [after - at, 8, number, 4],
                -1,
            )
            self.take(owners).refuse(
                (tags < 8) | (sizes < 0) | (sizes > self.ends[owners] - starts), MALFORMED
            )
            at = starts + sizes
            found.append(np.stack([owners, tags, starts, at]))
        table = np.concatenate(found, axis=1)
        owners, tags, starts, ends = table[:, np.argsort(table[0], kind="stable")]
        return Fields(Spans(self.data, starts, ends, owners, self.places[owners]), tags, len(self))

    def _varints(self, at: Array) -> tuple[Array, Array]:
        values, ends, active = np.zeros(len(at), np.int64), at.copy(), np.arange(len(at))
        for shift in range(0, 70, 7):
            byte = self.data.take(ends[active], mode="clip").astype(np.int64)
            values[active] |= (byte & 0x7F) << shift
            ends[active] += 1
            if not len(active := active[byte > 0x7F]):
                break
        return values, ends


MALFORMED = "is not the protobuf message that this format holds; raw=True reads records as bytes"


@dataclass(frozen=True)
class Fields:
    """The fields of `count` messages, in order."""

    spans: Spans
    tags: Array
    count: int

    def messages(self, number: int) -> Spans:
        chosen = self.tags >> 3 == number
        self.spans.refuse(chosen & (self.tags & 7 != _BYTES), MALFORMED)
        return self.spans.take(chosen)

    def message(self, number: int) -> tuple[Spans, Array]:
        """One for each parent, empty where it is absent; and whether it is present."""
        found, (starts, ends, places) = self.messages(number), np.zeros((3, self.count), np.int64)
        starts[found.owners], ends[found.owners], places[found.owners] = (
            found.starts,
            found.ends,
            found.places,
        )
        present = np.bincount(found.owners, minlength=self.count) > 0
        return Spans(found.data, starts, ends, np.arange(self.count), places), present

    def entries(self, number: int) -> dict[str, "Fields"]:
        """For each key of a map, the fields of its value in each parent, if any."""
        entries = self.messages(number)
        inner = entries.fields()
        keys, values = inner.message(1)[0].text(), inner.message(2)[0]
        coded = Rows.of(keys.offsets, keys.data).pieces[0].dictionary_encode()
        values = Spans(values.data, values.starts, values.ends, entries.owners, entries.places)
        result = {}
        for code, key in enumerate(coded.dictionary.to_pylist()):
            chosen = values.take(coded.indices.to_numpy() == code)
            as_field = Fields(chosen, np.full(len(chosen), 8 | _BYTES), self.count)
            result[key.decode(errors="backslashreplace")] = as_field.message(1)[0].fields()
        return result

    def numbers(self, number: int, dtype: str) -> tuple[Array, Array]:
        """A repeated field's offsets and elements, packed or not. Integers are varints."""
        spans, size = self.spans.take(self.tags >> 3 == number), np.dtype(dtype).itemsize
        text = spans.text()
        if dtype.startswith("float"):
            spans.refuse(np.diff(text.offsets) % size > 0, MALFORMED)
            values, bounds = text.data.view(dtype), text.offsets // size
        else:
            last = text.data < 0x80
            spans.refuse(
                (spans.ends > spans.starts) & (self.spans.data[spans.ends - 1] > 0x7F), MALFORMED
            )
            starts = np.append(0, np.flatnonzero(last) + 1)[:-1]
            each = Spans(text.data, starts, starts, starts, starts)
            values = each._varints(starts)[0].astype(dtype)
            bounds = offsets_of(last)[text.offsets]
        return bounds[self.offsets(spans)], values

    def offsets(self, children: Spans) -> Array:
        return offsets_of(np.bincount(children.owners, minlength=self.count))
