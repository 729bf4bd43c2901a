"""Column types as a manifest holds them, with what it keeps of Spark's schema."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..arrays.dtypes import NUMERIC
from ..arrays.types import ColumnType, check_same_columns, merge
from ..errors import DamagedError, InvalidError
from ..format import documents
from ..format.documents import Json, count, get

_KEYS = {"kind", "dtype", "shape", "width", "layout", "item", "fields", "rows", "nulls", "entries"}


def to_json(column: ColumnType) -> Json:
    spec: Json = {"kind": column.kind, "rows": column.rows, "nulls": column.nulls}
    if column.kind == "vector":
        spec |= {"dtype": column.dtype, "width": column.width, "layout": column.layout}
        spec["entries"] = column.entries
    elif column.kind == "dense":
        spec |= {"dtype": column.dtype, "shape": list(column.shape)}
    elif column.item:
        spec["item"] = to_json(column.item)
    elif column.kind == "struct":
        spec["fields"] = [{"name": name, **to_json(t)} for name, t in column.fields.items()]
    return spec | dict(column.extras)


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


def _lookup(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _ml_attr(column: ColumnType, key: str) -> Any:
    return _lookup(column.extras.get("spark"), "metadata", "ml_attr", key)


def feature_names(column: ColumnType) -> dict[int, str]:
    """The names in Spark's `ml_attr`, by position."""
    groups = [_lookup(_ml_attr(column, "attrs"), kind) for kind in ("numeric", "nominal", "binary")]
    attributes = [attribute for group in groups if isinstance(group, list) for attribute in group]
    named = [(_lookup(attribute, "idx"), _lookup(attribute, "name")) for attribute in attributes]
    return dict(sorted((i, name) for i, name in named if type(i) is int and type(name) is str))


def with_spark_fields(table: ColumnType, fields: Mapping[str, Json]) -> ColumnType:
    columns = {
        name: replace(column, extras={"spark": fields[name]}) if name in fields else column
        for name, column in table.fields.items()
    }
    return replace(table, fields=columns)


def with_declared_width(column: ColumnType) -> ColumnType:
    declared = _ml_attr(column, "num_attrs")
    if column.kind == "vector" and column.width is None and type(declared) is int and declared >= 0:
        return replace(column, width=declared)
    return column


def _timestamps(spark_type: Any) -> list[str]:
    if isinstance(spark_type, str):
        return [spark_type] if spark_type.startswith("timestamp") else []
    keys = ("type", "elementType", "keyType", "valueType")
    children = [_lookup(spark_type, key) for key in keys] + (_lookup(spark_type, "fields") or [])
    return sorted(found for child in children if child for found in _timestamps(child))


def appended(old: ColumnType, new: ColumnType) -> ColumnType:
    """The schema after an append. Raises if the new rows do not fit it."""
    check_spark_fields(old, new)
    return merge(old, new, keep_layout=True)


def check_spark_fields(old: ColumnType, new: ColumnType) -> None:
    """What an append can check from Spark's schema alone, before its job starts."""
    check_same_columns(old, new)
    for name, column in old.fields.items():
        before, after = feature_names(column), feature_names(new.fields[name])
        for position in sorted(before.keys() & after.keys()):
            if before[position] != after[position]:
                raise InvalidError(
                    f"column {name!r}: expected feature {position} to be {before[position]!r}, "
                    f"found {after[position]!r}; assemble the features in the dataset's order"
                )
        kinds = [_timestamps(c.extras.get("spark")) for c in (column, new.fields[name])]
        if all(kinds) and kinds[0] != kinds[1]:
            raise InvalidError(f"column {name!r}: expected {kinds[0]}, found {kinds[1]}; cast it")
