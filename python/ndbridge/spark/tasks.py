"""What the arrow engine runs on executors. Each takes Arrow batches and plain JSON settings."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays.dtypes import Array
from ..arrays.fields import node_at
from ..arrays.fitting import fitted
from ..arrays.inference import merge, type_of
from ..arrays.nodes import Dense, Struct
from ..arrays.options import Conversion
from ..arrays.slices import small_slices
from ..arrays.types import UNKNOWN
from ..arrow.from_spark import table_from_arrow
from ..arrow.to_arrow import table_to_arrow
from ..format.documents import Json
from ..format.encode import Encoded
from ..format.files import read_bytes
from ..read import stacks
from ..read.adapting import tables_as
from ..read.row_maps import Span, as_array
from ..read.shard_reader import ShardReader
from ..read.view import View
from ..stores.locate import open_store
from ..table import schema
from ..table.shards import Shard
from ..table.writer import Job, ShardWriter
from ..upkeep import patches, rewrites
from ..upkeep.keys import repeated_key, unmatched_key
from ..upkeep.patches import Patch
from ..upkeep.sources import Source
from ..upkeep.tasks import worker
from . import shown_rows
from .failures import sending

ROW_BITS = 40  # the place of a stored row has its shard's number above these


def to_table(batch: Any, spark_schema: Json, conversion: Conversion) -> Struct:
    ragged = [name for name, layout in conversion.layouts.items() if layout == "ragged"]
    return conversion.apply(table_from_arrow(batch, spark_schema, ragged))


def run(task: str, batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    tasks = (write_shards, read_shards, update_shards, pack, unpack, maintain)
    with sending():
        yield from {work.__name__: work for work in tasks}[task](batches, settings)


def _tables(batches: Iterable[Any], spark_schema: Json, conversion: Conversion) -> Iterator[Struct]:
    return (to_table(batch, spark_schema, conversion) for batch in batches if batch.num_rows)


def _cell(data: bytes) -> Any:
    return pa.record_batch([pa.array([data], pa.binary())], ["cell"])


def _to_batches(tables: Iterable[Struct], settings: Json) -> Iterator[Any]:
    for table in tables:
        for part in small_slices(table):
            batch = table_to_arrow(part, settings["spark"])
            yield pa.record_batch(batch.columns, [f"c{i}" for i in range(batch.num_columns)])


def write_shards(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Writes the rows as shards, and yields one cell that lists them."""
    job = Job.from_json(settings["job"])
    writer = ShardWriter(job)
    for table in _tables(batches, settings["spark"], job.settings.conversion):
        writer.add(table)
    yield _cell(json.dumps(writer.finish().to_json()).encode())


def read_shards(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Yields the rows of the shards whose numbers come in."""
    store, types = open_store(**settings["store"]), schema.from_json(settings["schema"])
    view = View.from_plain(settings["view"]) if "view" in settings else View.plain()
    matrices = stacks.from_plain(settings.get("stacks", {}))
    columns = schema.from_json(settings["columns"])
    names = stacks.shown_names(columns.fields, matrices)

    def tables(number: int) -> Iterator[Struct]:
        shard, first = Shard.from_json(settings["shards"][number]), settings["first_rows"][number]
        kept = shown_rows.from_bitmap(settings["kept"].get(shard.path, ""))
        reader = ShardReader(store, shard, types, settings["verify"])
        counted, done = (settings.get("counts_stored_rows") and kept) or Span(range(shard.rows)), 0
        for stored in tables_as(columns, types, partial(reader.stream, kept=kept)):
            table = view.copied(stacks.stacked(stored, names, matrices))
            if paths := settings.get("paths"):  # of an update's key
                table = Struct({n: node_at(table, path) for n, path in paths.items()}, table.rows)
            if (name := settings["row_numbers"]) is not None:
                numbers = first + as_array(counted.between(done, done := done + table.rows))
                table = Struct(table.fields | {name: Dense(numbers, "int64")}, table.rows)
            yield table

    for batch in batches:
        for number in batch.column(0).to_pylist():
            yield from _to_batches(tables(number), settings)


def update_shards(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Patches shards with rows that come by rising place, and yields a cell for each shard."""
    source, fitting = Source.from_json(settings["source"]), Job.from_json(settings["fitting"])
    job, found = rewrites.job_of(source.store, settings), UNKNOWN

    def pieces() -> Iterator[tuple[int, Array, Struct]]:
        for batch in filter(len, batches):
            *columns, places, repeats = batch.columns
            data = pa.record_batch(columns, batch.schema.names[:-2])
            table = to_table(data, settings["spark"], conversion)
            places, keys = places.to_numpy(), table.only(settings["key"])
            for row in np.flatnonzero(repeats.to_numpy(zero_copy_only=False))[:1]:
                raise repeated_key(keys, row)
            if places[0] < 0:
                raise unmatched_key(keys, 0)
            table = fitted(table, fitting.expected)
            bounds = np.flatnonzero(np.diff(places >> ROW_BITS, prepend=-1, append=-1)).tolist()
            for start, stop in pairwise(bounds):
                number = int(places[start]) >> ROW_BITS
                yield number, places[start:stop] - (number << ROW_BITS), table.slice(start, stop)

    def patch(piece: tuple[int, Array, Struct]) -> Patch:
        nonlocal found
        found = merge(found, type_of(piece[2]))
        return piece[1], piece[2].only(settings["changed"])

    conversion = fitting.settings.conversion
    for number, ours in groupby(pieces(), lambda piece: piece[0]):
        shard, found = Shard.from_json(settings["shards"][number]), UNKNOWN
        result = patches.apply(source, shard, map(patch, ours), job)
        yield _cell(json.dumps(result | {"found": schema.to_json(found)}).encode())


def pack(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Encodes each batch of rows as two cells: its type and its file."""
    for table in _tables(batches, settings["spark"], Conversion.parse(**settings["conversion"])):
        yield _cell(json.dumps(schema.to_json(type_of(table))).encode())
        yield _cell(Encoded(table, checksums=False).to_bytes())


def unpack(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Decodes cells that each hold a file, and yields their rows."""
    for batch in batches:
        for cell in batch.column(0):
            table = read_bytes(cell.as_buffer())
            assert isinstance(table, Struct)
            yield from _to_batches([table], settings)


def maintain(batches: Iterable[Any], settings: Json) -> Iterator[Any]:
    """Runs the plan's tasks whose numbers come in, and yields a cell with each result."""
    work = worker(settings["shared"])
    for batch in batches:
        for number in batch.column(0).to_pylist():
            yield _cell(work(settings["tasks"][number]).encode())
