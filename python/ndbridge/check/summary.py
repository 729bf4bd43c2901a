"""What a dataset or a file holds, from its manifest or header."""

from collections.abc import Iterator
from typing import Any

from ..arrays.inference import type_of
from ..arrays.nodes import Dense, Dict, Node, Reshaped, Sequence, Struct, is_column
from ..arrays.types import UNKNOWN, ColumnType, nulls_within
from ..dataset.reader import Reader
from ..dataset.spark_fields import feature_names
from ..format.documents import Json
from .tables import Table

_HEADINGS = ["column", "type", "rows", "nulls", "density", "feature names"]
_MOST_NAMES = 6
_MOST_VERSIONS = 10


def of_dataset(reader: Reader) -> Json:
    manifest = reader.manifest
    return {
        "path": reader.store.location,
        "version": manifest.version,
        "rows": reader.rows,
        "shards": len(manifest.shards),
        "bytes": sum(shard.bytes for shard in manifest.shards),
        "columns": [_column(name, column) for name, column in reader.schema.fields.items()],
        "history": manifest.history,
    }


def of_file(path: str, size: int, root: Node) -> Json:
    return {"path": path, "bytes": size, "columns": [_array(*leaf) for leaf in _leaves(root)]}


def _leaves(node: Node, name: str | None = None) -> Iterator[tuple[str, Node]]:
    """Each array in a file's dicts, under its path."""
    if isinstance(node, Dict) or (isinstance(node, Struct) and name is None):
        for key, field in node.fields.items():
            yield from _leaves(field, key if name is None else f"{name}/{key}")
    else:
        yield name or "", node


def _column(name: str, column: ColumnType) -> Json:
    cells = column.rows * (column.width or 0)
    return {
        "name": name,
        "type": str(column),
        "rows": column.rows,
        "nulls": nulls_within(column),
        "density": column.entries / cells if cells else None,
        "feature_names": list(feature_names(column).values()),
    }


def _array(name: str, node: Node) -> Json:
    match node:
        case Reshaped(item, shape):
            kind = f"{type_of(item)} of shape {list(shape)}"
        case Dense() if not is_column(node):
            kind = f"{node.dtype} scalar"
        case Sequence():
            kind = "list of items"
        case _:
            return _column(name, type_of(node))
    return _column(name, UNKNOWN) | {"type": kind, "rows": node.rows if is_column(node) else None}


def tables(summary: Json) -> list[Table]:
    title, size = f"{summary['path']}: ", _size(summary["bytes"])
    rows = list(map(_cells, summary["columns"]))
    if "history" not in summary:
        return [Table(title + size, _HEADINGS, rows)]
    title += "version {version}, {rows:,} rows, {shards:,} shard(s), ".format_map(summary)
    commits = list(map(_commit_cells, summary["history"][-_MOST_VERSIONS:]))
    return [
        Table(title + size, _HEADINGS, rows),
        Table("Latest versions", ["version", "change", "time", "rows", "commit_id"], commits),
    ]


def _commit_cells(commit: Json) -> list[object]:
    # The default mode's name, "error", would read as a failure.
    change = "create" if commit["version"] == 1 else commit["mode"]
    return [commit["version"], change, commit["time"], commit["rows"], commit["commit_id"]]


def _cells(column: Json) -> list[object]:
    density = column["density"] and f"{100 * column['density']:.3g}%"
    names = _some(column["feature_names"])
    return [column["name"], column["type"], column["rows"], column["nulls"], density, names]


def _some(names: list[Any]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _size(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{count / 1000**power:.4g} {['bytes', 'kB', 'MB', 'GB', 'TB'][power]}"
