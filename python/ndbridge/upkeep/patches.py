"""Gives some rows of one shard new values in some columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from ..arrays.concat import concat
from ..arrays.dtypes import Array
from ..arrays.inference import conform_table, merge, type_of
from ..arrays.nodes import Struct, valid_rows
from ..arrays.types import UNKNOWN, ColumnType, only, without
from ..errors import InvalidError
from ..format.documents import Json
from ..read.shard_reader import STREAM_BYTES
from ..table import partitions, schema
from ..table.operations import Swap
from ..table.shards import Shard
from ..table.writer import Job
from . import rewrites
from .sources import Source

Patch = tuple[Array, Struct]  # rising rows of a shard, and their new values
# A column file is made in memory. Past this, and past the shard's own size, the shard is cut up.
LARGEST_FILE = 512 << 20


def apply(source: Source, shard: Shard, patches: Iterator[Patch], job: Job) -> Json:
    """Writes one or more patches, of rising rows, to a shard. `source` has the new columns."""
    patches = (_without_partition(patch, shard, job) for patch in patches)
    first, reader = next(patches), source.open(shard)
    names, row_bytes = list(first[1].fields), first[1].size(0, first[1].rows) // first[1].rows
    is_cut = row_bytes * shard.rows > max(LARGEST_FILE, shard.decoded_bytes)
    # Replaced text may be personal, so no file that stays may hold it.
    shadowed = reader.stored_beside(names)
    is_cut = is_cut or any(_holds_text(source.schema.fields[name]) for name in shadowed)
    absent, changed = reader.absent - set(names), only(source.schema, names)
    columns = without(source.schema, absent) if is_cut else changed
    wanted = list(columns.fields)
    read_bytes = sum(reader.column_bytes.get(name, [0, 0])[1] for name in wanted) // shard.rows
    gone, come, matched, replaced = UNKNOWN, UNKNOWN, 0, Counter[str]()

    def tables() -> Iterator[Struct]:
        nonlocal gone, come, matched
        step = 1 + STREAM_BYTES // (1 + row_bytes + int(read_bytes))
        for start, stop, (rows, values) in _patch_steps(chain([first], patches), shard.rows, step):
            merge(changed, type_of(values))  # which refuses another width
            table = conform_table(reader.read(start, stop, wanted), columns, keep_layout=True)
            old = table.only(names)
            new = _with_rows_replaced(old, rows - start, values)
            gone, come = merge(gone, type_of(old)), merge(come, type_of(new))
            matched += len(rows)
            replaced.update(
                {n: int(valid_rows(c)[rows - start].sum()) for n, c in old.fields.items()}
            )
            yield Struct(table.fields | new.fields, table.rows)

    if is_cut:
        shards = rewrites.written(job, tables(), absent)
    else:
        file = job.put(list(tables()))
        shards = (_with_column_file(shard, file, come, list(source.schema.fields)),)
    counts = {"matched_rows": matched, "replaced": replaced}
    return rewrites.result_of([Swap((shard,), shards)], gone, come) | counts


def _without_partition(patch: Patch, shard: Shard, job: Job) -> Patch:
    """Takes the partition columns out of a patch. Raises unless they have the shard's values."""
    (rows, values), key = (
        patch,
        dict(zip(job.settings.partition_by or (), shard.partition, strict=True)),
    )
    for name in key.keys() & values.fields.keys():
        if any(
            found != (key[name],) for found, _ in partitions.grouped([values.only([name])], [name])
        ):
            raise InvalidError(
                f"the partition column {name!r} cannot be changed; leave it out of the data, or "
                "make it a part of the key"
            )
    return rows, values.only(name for name in values.fields if name not in key)


def _holds_text(column: ColumnType) -> bool:
    inner = [column.item] if column.item else column.fields.values()
    return column.kind in ("text", "bytes") or any(map(_holds_text, inner))


def _patch_steps(
    patches: Iterator[Patch], count: int, step: int
) -> Iterator[tuple[int, int, Patch]]:
    """Ranges that cover all the rows, each with the part of a patch that falls into it."""
    done = 0
    for rows, values in patches:
        end = int(rows[-1]) + 1
        for start in range(done, end, step):
            first, last = rows.searchsorted([start, stop := min(start + step, end)]).tolist()
            yield start, stop, (rows[first:last], values.slice(first, last))
        done, nothing = end, (rows[:0], values.slice(0, 0))
    for start in range(done, count, step):
        yield start, min(start + step, count), nothing


def _with_rows_replaced(old: Struct, rows: Array, values: Struct) -> Struct:
    if len(rows) in (0, old.rows):
        return values if len(rows) else old
    order = np.arange(old.rows)
    order[rows] = np.arange(old.rows, old.rows + len(rows))
    return concat([old, values]).take(order)


def as_column_file(file: Json, names: Iterable[str]) -> Json:
    """The entry of a column file, from what `Job.put` gave."""
    return {key: value for key, value in file.items() if key != "rows"} | {"names": list(names)}


def _with_column_file(shard: Shard, file: Json, new: ColumnType, columns: Sequence[str]) -> Shard:
    older = [
        entry | {"names": names}
        for entry in shard.entry.get("column_files", ())
        if (names := [name for name in entry["names"] if name not in new.fields])
    ]
    entry: Json = shard.entry | {"column_files": [*older, as_column_file(file, new.fields)]}
    if shard.partition:
        entry["nulls"] = {
            n: pair for n, pair in shard.nulls(columns).items() if n not in new.fields
        }
        entry["nulls"] |= schema.null_counts(new)
    return Shard.from_json(entry)
