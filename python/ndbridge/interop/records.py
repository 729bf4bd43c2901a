"""What TFRecord and RecordIO share: a file of framed records, read a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from ..arrays import text
from ..arrays.dtypes import Array
from ..arrays.nodes import Struct
from ..errors import DamagedError, require
from .codec import CHUNK_BYTES, Input
from .messages import CLASSES, Message

MALFORMED = "is not the protobuf message that this format holds; raw=True reads records as bytes"
_DecodeError = require("google.protobuf.message").DecodeError


@dataclass(frozen=True)
class Chunk:
    records: list[bytes]
    places: Array  # the byte of the file at which each record starts

    def parse(self, name: str) -> list[Message]:
        messages, parse = list[Message](), CLASSES[name].FromString
        try:
            for record in self.records:
                messages.append(parse(record))
        except _DecodeError:
            refuse(self.places[len(messages) :], MALFORMED)
        return messages

    def raw_table(self) -> Struct:
        return Struct({"record": text.from_objects(self.records, "bytes")}, len(self.records))


def refuse(places: Array, problem: str) -> None:
    """Raises for the first of the records that start at these bytes, if there is any."""
    if len(places):
        raise DamagedError(f"the record at byte {places[0]} {problem}")


class Frames:
    """A stream of framed records, with its position for error messages."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.position = 0

    def read(self, size: int, record: int, may_end: bool = False) -> bytes:
        """Reads `size` bytes of the record at byte `record`. With `may_end`, there may be none."""
        data = self._stream.read(min(size, CHUNK_BYTES))
        if size > CHUNK_BYTES:  # in steps, since a damaged size could exhaust the memory
            parts = [data]
            while len(parts[-1]) == CHUNK_BYTES and (left := size - CHUNK_BYTES * len(parts)) > 0:
                parts.append(self._stream.read(min(left, CHUNK_BYTES)))
            data = b"".join(parts)
        if len(data) < size and (data or not may_end):
            raise DamagedError(f"the record at byte {record} is cut short")
        self.position += len(data)
        return data


def chunks(source: Input, next_record: Callable[[Frames], bytes | None]) -> Iterator[Chunk]:
    """Gives at least one chunk, which is empty for an empty file."""
    with source.open() as stream:
        frames, records, places = Frames(stream), list[bytes](), [0]
        while (record := next_record(frames)) is not None:
            records.append(record)
            places.append(frames.position)
            if frames.position - places[0] >= CHUNK_BYTES:
                yield Chunk(records, np.array(places[:-1]))
                records, places = [], places[-1:]
        if records or not frames.position:
            yield Chunk(records, np.array(places[:-1], np.int64))
