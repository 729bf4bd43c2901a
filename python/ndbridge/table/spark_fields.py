"""What Spark's fields say that the numbers mean: feature names, labels, and kinds of timestamp."""

import warnings
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from ..arrays.types import ColumnType, VectorOf, with_fields
from ..errors import SchemaError, about
from ..format.documents import Json

_CHILDREN = ("type", "elementType", "keyType", "valueType")
_GROUPS = ("numeric", "nominal", "binary")
_MOMENTS = ("date", "timestamp", "timestamp_ntz")  # between which a time zone would have to decide
_NUMBERS = {"int8": "byte", "int16": "short", "int32": "integer", "int64": "long"}
_NUMBERS |= {"float32": "float", "float64": "double"}


def of(table: ColumnType) -> dict[str, Any]:
    """Each column's field, or None for a column that did not come from Spark."""
    return {name: column.spark for name, column in table.fields.items()}


def attach(table: ColumnType, fields: Mapping[str, Json | None]) -> ColumnType:
    columns = {
        name: replace(column, spark=fields.get(name) or column.spark)
        for name, column in table.fields.items()
    }
    return with_fields(table, columns)


def feature_names(column: ColumnType) -> dict[int, str]:
    """The names in Spark's `ml_attr`, by position."""
    attributes = _attributes(_lookup(column.spark, "metadata", "ml_attr"))
    return {i: a["name"] for i, a in attributes.items() if type(a.get("name")) is str}


def all_feature_names(column: ColumnType) -> list[str | None]:
    names = feature_names(column)
    return [names.get(position) for position in range(column.width or 0 if names else 0)]


def labels(column: ColumnType) -> list[str]:
    return list(_list(_lookup(column.spark, "metadata", "ml_attr"), "vals"))


def with_declared_width(column: ColumnType) -> ColumnType:
    declared = _lookup(column.spark, "metadata", "ml_attr", "num_attrs")
    if column.kind == "vector" and column.width is None and type(declared) is int and declared >= 0:
        return replace(column, logical=VectorOf(column.dtype, declared))
    return column


def appended(
    old: ColumnType, added: Mapping[str, Json | None], rows_stay: bool = True
) -> ColumnType:
    """The old schema with any further names and labels. Raises if the numbers in the rows that
    stay would mean something else. It needs only Spark's schema, so it can run before a job.
    """
    fields = of(old)
    for name, column in old.fields.items():
        if (field := added.get(name)) in (None, column.spark):
            continue
        if column.spark is None:
            fields[name] = _as_stored(field, column) if has_names(field) else None
            continue
        fields[name] = _copy_sharing_metadata(column.spark)
        with about(f"column {name!r}"):
            _extend(fields[name], field, rows_stay and column.nulls < column.rows)
    return attach(old, fields)


def warn_of_unnamed(old: ColumnType, added: ColumnType) -> None:
    for name, column in added.fields.items():
        has_values = name in old.fields and column.nulls < column.rows
        if has_values and not has_names(column.spark) and has_names(old.fields[name].spark):
            warnings.warn(
                f"column {name!r} has labels or feature names, and rows without any are joining "
                "it, so nothing checks that their numbers mean the same",
                stacklevel=2,
            )


def has_names(field: Any) -> bool:
    """Whether a field or a type names any feature or label, at any depth."""
    if not isinstance(field, dict):
        return False
    children = [*map(field.get, _CHILDREN), *_list(field, "fields")]
    return _names_any(_lookup(field, "metadata", "ml_attr")) or any(map(has_names, children))


def _names_any(ml_attr: Any) -> bool:
    named = ("name" in a or "vals" in a for a in _placed(ml_attr))
    return bool(_list(ml_attr, "vals")) or any(named)


def _as_stored(field: Any, column: ColumnType) -> Json:
    """An append may have converted the numbers that the field describes."""
    is_number = column.kind == "dense" and not column.shape
    return dict(field, type=_NUMBERS.get(column.dtype, field["type"])) if is_number else field


def _copy_sharing_metadata(field: Any) -> Any:
    if isinstance(field, dict):
        return {k: v if k == "metadata" else _copy_sharing_metadata(v) for k, v in field.items()}
    return list(map(_copy_sharing_metadata, field)) if isinstance(field, list) else field


def _extend(old: Any, added: Any, is_bound: bool) -> None:
    """Walks two fields, or two types, side by side, and changes the first.

    Metadata may be large and shared, so it is replaced and never changed.
    """
    if isinstance(old, dict) and isinstance(added, dict):
        before, after = (_lookup(field, "metadata", "ml_attr") for field in (old, added))
        if is_bound and before != after and _names_any(before):
            _extend_attributes(extended := deepcopy(before), after)
            after = extended
        if _names_any(after):
            old["metadata"] = {**old.get("metadata", {}), "ml_attr": after}
        for key in _CHILDREN:
            _extend(old.get(key), added.get(key), is_bound)
        fields = {_lookup(field, "name"): field for field in _list(added, "fields")}
        for field in _list(old, "fields"):
            with about(f"column {_lookup(field, 'name')!r}"):
                _extend(field, fields.get(_lookup(field, "name")), is_bound)
    elif old != added and all(kind in _MOMENTS for kind in (old, added)):
        raise SchemaError(f"expected {old}, found {added}; cast it")


def _extend_attributes(old: Json, added: Any) -> None:
    _extend_labels(old, added)
    before = _attributes(old)
    for group in _GROUPS:
        for found in _list(_lookup(added, "attrs"), group):
            if (position := _lookup(found, "idx")) not in before:
                old.setdefault("attrs", {}).setdefault(group, []).append(found)
            elif (
                "name" in found
                and before[position].setdefault("name", found["name"]) != found["name"]
            ):
                raise SchemaError(
                    f"expected feature {position} to be {before[position]['name']!r}, found "
                    f"{found['name']!r}; assemble the features in the dataset's order"
                )
            else:
                with about(f"feature {position}"):
                    _extend_labels(before[position], found)


def _extend_labels(old: Any, added: Any) -> None:
    labels, others = _list(old, "vals"), _list(added, "vals")
    for number, (expected, found) in enumerate(zip(labels, others, strict=False)):
        if expected != found:
            raise SchemaError(
                f"expected the label {number} to mean {expected!r}, found {found!r}; "
                "index with the model that was fitted for this dataset"
            )
    if len(others) > len(labels):
        old["vals"] = others


def _attributes(ml_attr: Any) -> dict[int, Json]:
    placed = {attribute["idx"]: attribute for attribute in _placed(ml_attr)}
    return {position: placed[position] for position in sorted(placed)}


def _placed(ml_attr: Any) -> Iterator[Json]:
    groups = [_list(_lookup(ml_attr, "attrs"), kind) for kind in _GROUPS]
    return (a for group in groups for a in group if type(a) is dict and type(a.get("idx")) is int)


def _lookup(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _list(document: Any, key: str) -> list[Any]:
    items = _lookup(document, key)
    return items if isinstance(items, list) else []
