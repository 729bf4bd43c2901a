"""Column types as a manifest holds them."""

from collections.abc import Mapping
from dataclasses import replace

from ..arrays.dtypes import NUMERIC
from ..arrays.types import ColumnType, merge, settle_layouts
from ..errors import DamagedError
from ..format import documents
from ..format.documents import Json, count, get
from . import spark_fields

_KEYS = {"kind", "dtype", "shape", "width", "layout", "item", "fields", "rows", "nulls", "entries"}


def to_json(column: ColumnType, with_extras: bool = True) -> Json:
    spec: Json = {"kind": column.kind, "rows": column.rows, "nulls": column.nulls}
    if column.kind == "vector":
        spec |= {"dtype": column.dtype, "width": column.width, "layout": column.layout}
        spec["entries"] = column.entries
    elif column.kind == "dense":
        spec |= {"dtype": column.dtype, "shape": list(column.shape)}
    elif column.item:
        spec["item"] = to_json(column.item, with_extras)
    elif column.kind == "struct":
        spec["fields"] = [
            {"name": name, **to_json(t, with_extras)} for name, t in column.fields.items()
        ]
    return spec | dict(column.extras) if with_extras else spec


def from_json(spec: Json, depth: int = 1) -> ColumnType:
    documents.check_nesting(depth)
    kind = get(spec, "kind", str)
    extras = {key: value for key, value in spec.items() if key not in _KEYS and key != "name"}
    column = ColumnType(kind, rows=count(spec, "rows"), nulls=count(spec, "nulls"), extras=extras)
    if kind == "vector" and get(spec, "layout", str) in ("dense", "sparse"):
        dtype, width = documents.dtype(spec, NUMERIC), documents.width(spec)
        entries = count(spec, "entries")
        return replace(column, dtype=dtype, width=width, layout=spec["layout"], entries=entries)
    if kind == "dense":
        return replace(column, dtype=documents.dtype(spec), shape=documents.shape(spec))
    if kind == "list":
        return replace(column, item=from_json(get(spec, "item", dict), depth + 1))
    if kind == "struct":
        fields = documents.named_fields(spec)
        return replace(column, fields={n: from_json(f, depth + 1) for n, f in fields.items()})
    if kind not in ("text", "bytes"):
        raise DamagedError(f"the schema has an unknown kind or layout of column: {kind!r:.60}")
    return column


def appended(old: ColumnType, new: ColumnType) -> ColumnType:
    """The schema after an append. Raises if the new rows do not fit it."""
    return merge(spark_fields.appended(old, spark_fields.of(new)), new, keep_layout=True)


def settled(found: ColumnType, layouts: Mapping[str, str]) -> ColumnType:
    """Gives each vector column its width and default view."""
    fields = {}
    for name, column in found.fields.items():
        column = settle_layouts(spark_fields.with_declared_width(column))
        chosen = column.kind == "vector" and layouts.get(name) in ("dense", "sparse")
        fields[name] = replace(column, layout=layouts[name]) if chosen else column
    return replace(found, fields=fields)
