"""What both engines tell their executors of the rows to read."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from ..arrays.nodes import Dense, Dict, Node, Reshaped, Text
from ..arrays.types import ColumnType, with_fields
from ..arrow import spark_types
from ..arrow.from_frames import to_column
from ..format.documents import Json
from ..format.encode import Encoded
from ..read.adapting import unlike_columns
from ..read.reader import Kept, Reader
from ..read.row_maps import Numbers, RowMap
from ..read.rows import Rows
from ..read.stacked_rows import with_stacks
from ..read.stacks import Stacks
from ..read.view import View


@dataclass(frozen=True)
class Shown:
    """How stored rows are shown to Spark."""

    view: View = field(default_factory=View.plain)
    numbers: str | None = None  # the name of a last column, which counts the rows
    counts_stored_rows: bool = False  # of the whole version, and not only those that are shown
    types: ColumnType | None = None  # of the columns that are read, which by default are all
    stacks: Stacks = field(default_factory=dict)

    @staticmethod
    def of(source: Rows, view: View, numbers: str | None, counts_stored_rows: bool) -> "Shown":
        return Shown(view, numbers, counts_stored_rows, source.unstacked.schema, source.stacks)

    def rows_of(self, reader: Reader) -> Rows:
        """All the reader's rows, with the columns that Spark gets."""
        wanted, own = self.types or reader.schema, reader.schema
        unlike = unlike_columns(own, wanted)
        types = {n: column if n in unlike else own.fields[n] for n, column in wanted.fields.items()}
        return with_stacks(Rows([reader], None, with_fields(own, types)), self.stacks)

    def spark_schema(self, source: Rows) -> Json:
        fields = [
            spark_types.all_nullable(field) if self.view.changes(field["name"]) else field
            for field in spark_types.spark_schema(self.view.copied_type(source))["fields"]
        ]
        if self.numbers is not None:
            fields.append(spark_types.struct_field(self.numbers, "long", False))
        return spark_types.struct(fields)

    def first_rows(self, reader: Reader, kept: Kept) -> list[int]:
        """The number with which each kept shard starts."""
        if self.counts_stored_rows:
            return list(Rows([reader]).source_numbers(reader.starts[list(kept)]).tolist())
        return list(accumulate((rows.rows for rows in kept.values()), initial=0))

    def view_as_json(self, reader: Reader) -> Json | None:
        """The options for the JVM, with each fill as the base64 of a file that holds it."""
        view = self.view
        fills = _as_files({name: view.fill[name] for name in view.fill.keys() - view.masked})
        stacks = {
            name: {
                "members": list(stack.widths),
                "dtype": stack.dtype,
                "fill": _as_files(stack.fill),
            }
            for name, stack in self.stacks.items()
        }
        is_all = not self.types or list(self.types.fields) == list(reader.schema.fields)
        if is_all and not (view.conversion or fills or stacks):
            return None
        return asdict(view.conversion) | {"fill": fills, "stacks": stacks}


def _as_files(fills: Mapping[str, Any]) -> dict[str, str]:
    files = {name: Encoded(_as_node(value)).to_bytes() for name, value in fills.items()}
    return {name: base64.b64encode(file).decode() for name, file in files.items()}


def _as_node(fill: Any) -> Node:
    if isinstance(fill, Mapping):
        return Dict({name: _as_node(value) for name, value in fill.items()})
    if isinstance(fill, list | tuple) or np.ndim(fill):
        return to_column(fill)
    if isinstance(row := to_column([fill]), Text):
        return Reshaped(row, ())
    assert isinstance(row, Dense)
    return replace(row, values=row.values.reshape(()))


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
