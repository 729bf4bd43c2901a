"""What both engines tell their executors of the rows to read."""

import base64
import zlib

import numpy as np

from ..arrow import spark_types
from ..format.documents import Json
from ..read.reader import Kept, Reader
from ..read.row_maps import Numbers, RowMap
from ..read.rows import Rows


def spark_schema(reader: Rows, row_numbers: str | None) -> Json:
    stored: Json = spark_types.spark_schema(reader.described_schema)
    numbers: Json = {"name": row_numbers, "type": "long", "nullable": False, "metadata": {}}
    return stored if row_numbers is None else stored | {"fields": [*stored["fields"], numbers]}


def bitmaps(reader: Reader, kept: Kept) -> dict[str, str]:
    """By the path of each shard: a bit for each of its rows, or nothing if all are kept."""

    def bitmap(rows: RowMap, count: int) -> str:
        if rows.rows == count:
            return ""
        flags = np.zeros(count, bool)
        for numbers in rows.walk():
            flags[numbers] = True
        packed = np.packbits(flags, bitorder="little").tobytes()
        return base64.b64encode(zlib.compress(packed, 1)).decode()

    pairs = ((reader.shards[number], rows) for number, rows in kept.items())
    return {shard.path: bitmap(rows, shard.rows) for shard, rows in pairs}


def from_bitmap(text: str) -> RowMap | None:
    if not text:
        return None
    packed = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return Numbers(np.flatnonzero(np.unpackbits(packed, bitorder="little")))
