"""What a dataset or a file holds, from its manifest or header."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import chain, groupby
from typing import Any

import numpy as np

from ..arrays.inference import merge, type_of
from ..arrays.nodes import Dense, Dict, Node, Reshaped, Sequence, Struct, is_column
from ..arrays.types import UNKNOWN, ColumnType, nulls_within
from ..check.tables import Table
from ..errors import Error
from ..format import sizes
from ..format.documents import Json
from ..format.files import checked_path
from ..format.sources import Source, map_file
from ..format.tensors import TensorFile
from ..interop.codec import Content
from ..interop.sources import size_of
from ..read.reader import Reader
from ..read.rows import Rows
from ..table import history, partitions
from ..table.spark_fields import feature_names

_HEADINGS = ["column", "type", "rows", "nulls", "density", "stored", "raw", "feature names"]
_MOST_NAMES = 6
_MOST_ROWS = 10


def of_dataset(source: Rows) -> Json:
    reader, manifest = source.reader, source.reader.manifest
    found, is_estimate = _column_sizes(reader)
    if found:
        found |= {name: sum(found[n] for n in own.widths) for name, own in source.stacks.items()}
    return {
        "path": reader.store.location,
        "version": manifest.version,
        "rows": reader.rows,
        "shards": len(reader.shards),
        "bytes": sum(shard.bytes for shard in reader.shards),
        "columns": [
            _of_column(n, c, found.get(n)) for n, c in source.described_schema.fields.items()
        ],
        "sizes_are_estimates": is_estimate,
        "history": history.shown(manifest),
        "partition_by": manifest.partition_by,
        "partitions": partitions_of(source),
    }


def partitions_of(source: Rows) -> list[Json]:
    found = []
    for reader, kept in zip(source.readers, source.kept, strict=True):
        names = reader.manifest.partition_by
        pairs = ((reader.shards[number], rows) for number, rows in kept.items() if names)
        for key, group in groupby(pairs, lambda pair: pair[0].partition):
            sizes = [(rows.rows, s.bytes) for s, rows in group]
            rows, size = map(sum, zip(*sizes, strict=True))
            shown = partitions.shown(key, partitions.dtypes_of(reader.schema, names))
            found.append({"key": shown, "shards": len(sizes), "rows": rows, "bytes": size})
    return found


def origins(source: Rows) -> str:
    """Names the paths and versions that the rows are from."""
    named = (f"{r.store.location!r}, version {r.manifest.version}" for r in source.readers)
    return ("" if source.is_whole else "from ") + _list_a_few(list(dict.fromkeys(named)))


def tables_of_rows(source: Rows) -> list[Table]:
    if source.is_whole:
        return tables(of_dataset(source))
    # Without reading a subset, its nulls and sizes are not known.
    columns = source.described_schema.fields.items()
    cells = [[name, c, _list_a_few(list(feature_names(c).values()))] for name, c in columns]
    title = f"{source.rows:,} rows {origins(source)}"
    return [Table(title, ["column", "type", "feature names"], cells)]


def _column_sizes(reader: Reader) -> tuple[dict[str, Any], bool]:
    """Each column's size from the shards' headers, and whether only some shards were read."""
    shards, most = reader.shards, 16 if reader.store.is_remote else 1000
    chosen = range(0, len(shards), -(-len(shards) // most) or 1)
    try:
        found = [reader.shard(number).column_bytes for number in chosen]
    except Error:  # the manifest is worth showing without them, and `verify` names the fault
        return {}, False
    scale = reader.rows / (sum(shards[number].rows for number in chosen) or 1)
    totals = {
        n: sum((f.get(n, 0) for f in found), np.zeros(2)) * scale for n in reader.schema.fields
    }
    return totals, len(chosen) < len(shards)


def of_file(path: str, content: Content) -> Json:
    path, found = checked_path(path), {}
    with suppress(Error):  # another format does not say how large its columns are
        found = sizes.by_path(TensorFile(Source(map_file(path)), verify=False))
    parts = iter(content.parts)
    first, second = next(parts), next(parts, None)
    if second is None:
        columns = [
            _array_facts("/".join(key), node, found.get(key)) for key, node in _leaves(first)
        ]
    else:  # a part at a time, since there may be more than fits in memory
        whole = reduce(merge, map(type_of, chain([first, second], parts)))
        columns = [
            _of_column(name, kind, None) for name, kind in (whole.fields or {"": whole}).items()
        ]
    return {"path": path, "bytes": size_of(path), "columns": columns}


def _leaves(node: Node, names: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Node]]:
    """Each array in a file's dicts, under its path."""
    if isinstance(node, Dict) or (isinstance(node, Struct) and not names):
        for key, field in node.fields.items():
            yield from _leaves(field, (*names, key))
    else:
        yield names, node


def _of_column(name: str, column: ColumnType, size: Any) -> Json:
    stored, raw = (None, None) if size is None else map(round, size)
    cells = column.rows * (column.width or 0)
    return {
        "name": name,
        "type": str(column),
        "rows": column.rows,
        "nulls": nulls_within(column),
        "density": column.entries / cells if cells else None,
        "stored_bytes": stored,
        "raw_bytes": raw,
        "feature_names": list(feature_names(column).values()),
    }


def _array_facts(name: str, node: Node, size: Any) -> Json:
    match node:
        case Reshaped(item, shape):
            kind = f"{type_of(item)} of shape {list(shape)}"
        case Dense() if not is_column(node):
            kind = f"{node.dtype} scalar"
        case Sequence():
            kind = "list of items"
        case _:
            return _of_column(name, type_of(node), size)
    return _of_column(name, UNKNOWN, size) | {
        "type": kind,
        "rows": node.rows if is_column(node) else None,
    }


def tables(summary: Json) -> list[Table]:
    """Lays out the summary of a dataset or a file as tables."""
    title, size = f"{summary['path']}: ", _size_text(summary["bytes"])
    rows = list(map(_column_cells, summary["columns"]))
    if "history" not in summary:
        return [Table(title + size, _HEADINGS, rows)]
    title += "version {version}, {rows:,} rows, {shards:,} shard(s), ".format_map(summary)
    size += ", with sizes estimated from some shards" * summary["sizes_are_estimates"]
    found = []
    if parts := summary["partitions"]:
        cells = [
            [*p["key"].values(), p["rows"], p["shards"], _size_text(p["bytes"])] for p in parts
        ]
        heading = f"{len(parts):,} partition(s)" + ", of which the last" * (len(parts) > _MOST_ROWS)
        columns = [*summary["partition_by"], "rows", "shards", "size"]
        found.append(Table(heading, columns, cells[-_MOST_ROWS:]))
    found.append(history_table("Latest versions", summary["history"][-_MOST_ROWS:]))
    if len(rows) <= _MOST_ROWS:
        return [Table(title + size, _HEADINGS, rows), *found]
    return [Table(title + size), *found, Table(f"{len(rows):,} columns", _HEADINGS, rows)]


def history_table(title: str, commits: list[Json]) -> Table:
    headings = ["version", "change", "time", "rows", "changed", "partitions", "tags", "commit_id"]
    return Table(title, headings, list(map(_commit_cells, commits)))


def _commit_cells(commit: Json) -> list[object]:
    change = "create" if commit["version"] == 1 else commit["mode"]
    keys = _list_a_few(["/".join(map(str, key.values())) for key in commit["partitions"]])
    rows = [] if commit["changed_rows"] is None else [f"{commit['changed_rows']:,} row(s)"]
    changed = " of ".join(filter(None, [*rows, _list_a_few(commit["columns"])]))
    told = [
        commit["time"],
        commit["rows"],
        changed,
        keys,
        _list_a_few(commit["tags"]),
        commit["commit_id"],
    ]
    return [commit["version"], change, *told]


def _column_cells(column: Json) -> list[object]:
    density = column["density"] and f"{100 * column['density']:.3g}%"
    names = _list_a_few(column["feature_names"])
    stored, raw = (column[key] and _size_text(column[key]) for key in ("stored_bytes", "raw_bytes"))
    return [
        column["name"],
        column["type"],
        column["rows"],
        column["nulls"],
        density,
        stored,
        raw,
        names,
    ]


def _list_a_few(names: list[Any]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _size_text(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:.4g} {['bytes', 'kB', 'MB', 'GB', 'TB'][power]}"
