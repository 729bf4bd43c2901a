"""What Spark's fields say that the numbers mean: feature names, labels, and kinds of timestamp."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from ..arrays.inference import check_same_columns
from ..arrays.types import ColumnType, VectorOf, with_fields
from ..errors import SchemaError, about
from ..format.documents import Json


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


def with_declared_width(column: ColumnType) -> ColumnType:
    declared = _lookup(column.spark, "metadata", "ml_attr", "num_attrs")
    if column.kind == "vector" and column.width is None and type(declared) is int and declared >= 0:
        return replace(column, logical=VectorOf(column.dtype, declared))
    return column


def appended(old: ColumnType, added: Mapping[str, Json | None]) -> ColumnType:
    """The old schema with any further labels. Raises if the same numbers mean something else now.

    This needs only Spark's schema, so an append checks it before its job starts.
    """
    check_same_columns(old.fields, added)
    fields = of(old)
    for name, field in fields.items():
        if added[name] not in (None, field):
            fields[name] = deepcopy(field)
            with about(f"column {name!r}"):
                _extend(fields[name], added[name])
    return attach(old, fields)


def _extend(old: Any, added: Any) -> None:
    """Walks two fields, or two types, side by side, and changes the first."""
    if isinstance(old, dict) and isinstance(added, dict):
        _extend_attributes(*(_lookup(field, "metadata", "ml_attr") for field in (old, added)))
        for key in ("type", "elementType", "keyType", "valueType"):
            _extend(old.get(key), added.get(key))
        fields = {_lookup(field, "name"): field for field in _list(added, "fields")}
        for field in _list(old, "fields"):
            with about(f"column {_lookup(field, 'name')!r}"):
                _extend(field, fields.get(_lookup(field, "name")))
    elif old != added and all(str(kind).startswith("timestamp") for kind in (old, added)):
        raise SchemaError(f"expected {old}, found {added}; cast it")


def _extend_attributes(old: Any, added: Any) -> None:
    _extend_labels(old, added)
    before, after = _attributes(old), _attributes(added)
    for position in sorted(before.keys() & after.keys()):
        expected, found = before[position].get("name"), after[position].get("name")
        if None not in (expected, found) and expected != found:
            raise SchemaError(
                f"expected feature {position} to be {expected!r}, found {found!r}; "
                "assemble the features in the dataset's order"
            )
        with about(f"feature {position}"):
            _extend_labels(before[position], after[position])


def _extend_labels(old: Any, added: Any) -> None:
    labels, others = _list(old, "vals"), _list(added, "vals")
    for number, (expected, found) in enumerate(zip(labels, others, strict=False)):
        if expected != found:
            raise SchemaError(
                f"expected the label {number} to mean {expected!r}, found {found!r}; "
                "index with the model that was fitted for this dataset"
            )
    labels += others[len(labels) :]


def _attributes(ml_attr: Any) -> dict[int, Json]:
    groups = [_list(_lookup(ml_attr, "attrs"), kind) for kind in ("numeric", "nominal", "binary")]
    placed = {a["idx"]: a for group in groups for a in group if type(_lookup(a, "idx")) is int}
    return dict(sorted(placed.items()))


def _lookup(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _list(document: Any, key: str) -> list[Any]:
    items = _lookup(document, key)
    return items if isinstance(items, list) else []
