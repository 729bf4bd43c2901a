"""What TFRecord and RecordIO share: a file of framed records, read a chunk at a time."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from ..arrays.nodes import Struct
from ..arrays.runs import offsets_of
from ..errors import DamagedError
from .codec import CHUNK_BYTES, Input
from .wire import Spans


class Frames:
    """A stream that knows its position, and that is never asked for more than it can hold."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.position = 0

    def read(self, size: int, record: int, may_end: bool = False) -> bytes:
        data = self._stream.read(min(size, CHUNK_BYTES))
        if size > CHUNK_BYTES:  # in steps, since the size may be a lie
            parts = [data]
            while len(parts[-1]) == CHUNK_BYTES and (left := size - CHUNK_BYTES * len(parts)) > 0:
                parts.append(self._stream.read(min(left, CHUNK_BYTES)))
            data = b"".join(parts)
        if len(data) < size and (data or not may_end):
            raise DamagedError(f"the record at byte {record} is cut short")
        self.position += len(data)
        return data


def chunks(source: Input, next_record: Callable[[Frames], bytes | None]) -> Iterator[Spans]:
    """At least one chunk. Each frame says where the next starts, so this loop is one a record."""
    with source.open() as stream:
        frames, ended = Frames(stream), False
        while not ended:
            records, places, first = [], [], frames.position
            while not ended and frames.position - first < CHUNK_BYTES:
                place, record = frames.position, next_record(frames)
                if record is None:
                    ended = True
                else:
                    records.append(record)
                    places.append(place)
            if records or not first:
                offsets = offsets_of(np.fromiter(map(len, records), np.int64, len(records)))
                data = np.frombuffer(b"".join(records), np.uint8)
                yield Spans(
                    data,
                    offsets[:-1],
                    offsets[1:],
                    np.arange(len(records)),
                    np.array(places, np.int64),
                )


def raw_table(records: Spans) -> Struct:
    return Struct({"record": records.text()}, len(records))
