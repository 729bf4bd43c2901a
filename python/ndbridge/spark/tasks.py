"""What the arrow engine runs on executors. Each takes Arrow batches and plain JSON settings."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays.inference import type_of
from ..arrays.nodes import Dense, Struct
from ..arrays.options import Conversion
from ..arrays.slices import small_slices
from ..arrow.from_spark import table_from_arrow
from ..arrow.to_arrow import table_to_arrow
from ..format.documents import Json
from ..format.encode import Encoded
from ..format.files import read_bytes
from ..read.shard_reader import ShardReader
from ..stores.locate import open_store
from ..table import schema
from ..table.shards import Shard
from ..table.writer import Job, ShardWriter
from ..upkeep.tasks import worker
from . import shown_rows
from .failures import sending


def to_table(batch: Any, spark_schema: Json, conversion: Conversion) -> Struct:
    ragged = [name for name, layout in conversion.layouts.items() if layout == "ragged"]
    return conversion.apply(table_from_arrow(batch, spark_schema, ragged))


def run(task: str, batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    tasks = {task.__name__: task for task in (write_shards, read_shards, pack, unpack, maintain)}
    with sending():
        yield from tasks[task](batches, settings)


def _tables(batches: Iterable[Any], spark_schema: Json, conversion: Conversion) -> Iterator[Struct]:
    return (to_table(batch, spark_schema, conversion) for batch in batches if batch.num_rows)


def _cell(data: bytes) -> Any:
    return pa.record_batch([pa.array([data], pa.binary())], ["cell"])


def _batches(tables: Iterable[Struct], settings: Json) -> Iterator[Any]:
    for table in tables:
        for part in small_slices(table):
            batch = table_to_arrow(part, settings["spark"])
            yield pa.record_batch(batch.columns, [f"c{i}" for i in range(batch.num_columns)])


def write_shards(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Rows in; one cell out, which lists the shards written."""
    job = Job.from_json(settings["job"])
    writer = ShardWriter(job)
    for table in _tables(batches, settings["spark"], job.settings.conversion):
        writer.add(table)
    yield _cell(json.dumps(writer.finish().to_json()).encode())


def read_shards(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Shard numbers in; their rows out."""
    store, types = open_store(**settings["store"]), schema.from_json(settings["schema"])

    def tables(number: int) -> Iterator[Struct]:
        shard, row = Shard.from_json(settings["shards"][number]), settings["first_rows"][number]
        kept = shown_rows.from_bitmap(settings["kept"][shard.path])
        for table in ShardReader(store, shard, types, settings["verify"]).stream(types, kept):
            if (name := settings["row_numbers"]) is not None:
                numbers = Dense(np.arange(row, row := row + table.rows, dtype=np.int64), "int64")
                table = Struct(table.fields | {name: numbers}, table.rows)
            yield table

    for batch in batches:
        for number in batch.column(0).to_pylist():
            yield from _batches(tables(number), settings)


def pack(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Rows in; cells out, in pairs of a type and a file."""
    for table in _tables(batches, settings["spark"], Conversion.parse(**settings["conversion"])):
        yield _cell(json.dumps(schema.to_json(type_of(table))).encode())
        yield _cell(Encoded(table, checksums=False).to_bytes())


def unpack(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Cells in, each holding a file; rows out."""
    for batch in batches:
        for cell in batch.column(0):
            table = read_bytes(cell.as_buffer())
            assert isinstance(table, Struct)
            yield from _batches([table], settings)


def maintain(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """The numbers of a plan's tasks in; a cell with the result of each out."""
    work = worker(settings["shared"])
    for batch in batches:
        for number in batch.column(0).to_pylist():
            yield _cell(work(settings["tasks"][number]).encode())
