"""What Spark's fields say that the numbers mean: feature names, labels, and kinds of timestamp."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from ..arrays.clocks import SPARK_CLOCKS, has_clock
from ..arrays.dtypes import NUMERIC
from ..arrays.inference import merge
from ..arrays.options import Conversion
from ..arrays.types import ColumnType, ListOf, VectorOf, with_fields
from ..errors import SchemaError, about
from ..format.documents import Json

BLANKED = "blanked"  # in an attribute: the numbers whose labels were erased
_CHILDREN = ("type", "elementType", "keyType", "valueType")
_MOST_DENSE_FEATURES = 256
_GROUPS = ("numeric", "nominal", "binary")
_MOMENTS = ("date", "timestamp", "timestamp_ntz")  # between which a time zone would have to decide
_NUMBERS = {"int8": "byte", "int16": "short", "int32": "integer", "int64": "long"}
_NUMBERS |= {"float32": "float", "float64": "double"}


def of(table: ColumnType) -> dict[str, Any]:
    """Each column's field, or None for a column that did not come from Spark."""
    return {name: column.spark for name, column in table.fields.items()}


def attach(table: ColumnType, fields: Mapping[str, Json | None]) -> ColumnType:
    columns = {
        name: with_field(column, fields[name]) if fields.get(name) else column
        for name, column in table.fields.items()
    }
    return with_fields(table, columns)


def describe_export(table: ColumnType, fields: Mapping[str, Json | None]) -> ColumnType:
    """Attaches the fields to rows that leave Spark, and lets them decide the vectors' layouts."""
    columns = attach(table, fields).fields.items()
    return with_fields(table, {name: _with_layouts(c, c.spark) for name, c in columns})


def _with_layouts(column: ColumnType, field: Any) -> ColumnType:
    """Makes assembled vectors dense. Spark picks a form for each row, so tables would differ."""
    spark_type, ml_attr = lookup(field, "type"), lookup(field, "metadata", "ml_attr")
    if column.item:
        item = _with_layouts(column.item, {"type": lookup(spark_type, "elementType")})
        return replace(column, logical=ListOf(item))
    if column.fields:
        own = {lookup(child, "name"): child for child in items_of(spark_type, "fields")}
        return with_fields(
            column, {n: _with_layouts(c, own.get(n)) for n, c in column.fields.items()}
        )
    width = with_declared_width(replace(column, spark=field)).width
    binary = len(items_of(lookup(ml_attr, "attrs"), "binary"))
    is_assembled = ml_attr is not None and binary < (width or 0) <= _MOST_DENSE_FEATURES
    return replace(column, layout="dense") if is_assembled else column


def with_field(column: ColumnType, field: Any) -> ColumnType:
    """The column with this field, which also tells which of its times are instants."""
    return replace(_with_clocks(column, lookup(field, "type")), spark=field)


def _with_clocks(column: ColumnType, spark_type: Any) -> ColumnType:
    if column.item:
        entry = [{"name": n, "type": lookup(spark_type, f"{n}Type")} for n in ("key", "value")]
        item = _with_clocks(column.item, lookup(spark_type, "elementType") or {"fields": entry})
        return replace(column, logical=ListOf(item))
    if column.fields:
        types = {lookup(f, "name"): lookup(f, "type") for f in items_of(spark_type, "fields")}
        return with_fields(
            column, {n: _with_clocks(c, types.get(n)) for n, c in column.fields.items()}
        )
    while element := lookup(spark_type, "elementType"):  # of a list that was made dense
        spark_type = element
    clock = has_clock(column.dtype) and SPARK_CLOCKS.get(str(spark_type))
    return replace(column, clock=clock) if clock else column


def feature_names(column: ColumnType) -> dict[int, str]:
    """The names in Spark's `ml_attr`, by position."""
    attributes = _attributes_by_position(lookup(column.spark, "metadata", "ml_attr"))
    return {i: a["name"] for i, a in attributes.items() if type(a.get("name")) is str}


def all_feature_names(column: ColumnType) -> list[str | None]:
    names = feature_names(column)
    return [names.get(position) for position in range(column.width or 0 if names else 0)]


def labels(column: ColumnType) -> list[str]:
    """The text that each number of a `StringIndexer` stands for."""
    return list(items_of(lookup(column.spark, "metadata", "ml_attr"), "vals"))


def converted(conversion: Conversion, table: ColumnType) -> dict[str, Any]:
    """Each column's field once it is converted. Spark may be unable to read it as its old type, so
    it keeps the field only for the sake of names or labels, and only as a vector or a number.
    """
    fields = of(table)
    for name in conversion.columns & fields.keys():
        field, dtype = fields[name], conversion.dtypes.get(name)
        is_simple = isinstance(lookup(field, "type"), str)
        is_reshaped = name in conversion.shapes or name in conversion.layouts
        fits = (dtype is None or dtype in NUMERIC) and not (is_simple and is_reshaped)
        if not fits or lookup(field, "metadata", "ml_attr") is None:
            fields[name] = None
        elif is_simple and dtype in _NUMBERS:
            fields[name] = field | {"type": _NUMBERS[dtype]}
    return fields


def with_declared_width(column: ColumnType) -> ColumnType:
    declared = lookup(column.spark, "metadata", "ml_attr", "num_attrs")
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
        with about(f"column {name!r}"):
            merge(column, _with_clocks(column, lookup(field, "type")))  # which compares clocks
        if column.spark is None:
            fields[name] = _with_stored_type(field, column) if has_names(field) else None
            continue
        with about(f"column {name!r}"):
            fields[name] = joined(column.spark, field, rows_stay and column.nulls < column.rows)
    return attach(old, fields)


def joined(old: Any, added: Any, is_bound: bool = True) -> Any:
    """The field `old` with the names of `added`. Raises if it `is_bound` to others."""
    _extend_names(field := _copy_sharing_metadata(old), added, is_bound)
    return field


def check_names_are_kept(old: ColumnType, added: ColumnType) -> None:
    """Refuses Spark rows that lost a column's labels or feature names; warns for other rows."""
    for name, column in added.fields.items():
        if name not in old.fields or column.nulls >= column.rows:
            continue
        if column.spark is None and has_names(old.fields[name].spark):
            warnings.warn(
                f"column {name!r} has labels or feature names, and rows without any are joining "
                "it, so nothing checks that their numbers mean the same",
                stacklevel=2,
            )
        elif _has_lost_names(old.fields[name].spark, column.spark):
            raise SchemaError(
                f"column {name!r} has labels or feature names, and these rows from Spark have lost "
                "theirs, as in a cast, so their numbers may mean something else; keep the column's "
                "metadata, or put it back with df.withMetadata"
            )


def _has_lost_names(old: Any, added: Any) -> bool:
    """Whether `added` names nothing at some place where the field or type `old` does."""
    if not (isinstance(old, dict) and isinstance(added, dict)):
        return False
    before, after = (lookup(field, "metadata", "ml_attr") for field in (old, added))
    fields = {lookup(field, "name"): field for field in items_of(added, "fields")}
    pairs = [(old.get(key), added.get(key)) for key in _CHILDREN]
    pairs += [(field, fields.get(lookup(field, "name"))) for field in items_of(old, "fields")]
    is_lost = _has_name_or_label(before) and not _has_name_or_label(after)
    return is_lost or any(_has_lost_names(*pair) for pair in pairs)


def padded_length(table: ColumnType, path: Sequence[str]) -> int:
    """The n of a char(n) column or field, or 0. Raises for a collation, which is Spark's own."""
    column = table.fields[path[0]]
    for name in path[1:]:
        fields = (f for f in items_of(lookup(column.spark, "type"), "fields") if f["name"] == name)
        column = replace(column.fields[name], spark=next(fields, None))
    metadata = lookup(column.spark, "metadata") or {}
    collations = [*(metadata.get("__COLLATIONS") or {}).values()]
    collations += str(lookup(column.spark, "type")).split(" collate ")[1:]
    for collation in collations:
        if column.kind == "text" and not collation.endswith("UTF8_BINARY"):
            raise SchemaError(
                f"it has the collation {collation}, by which only Spark can compare; choose the "
                "rows by another column, or export this one cast to a plain string"
            )
    declared = re.fullmatch(r"char\((\d+)\)", str(metadata.get("__CHAR_VARCHAR_TYPE_STRING")))
    return int(declared[1]) if declared else 0


def has_names(field: Any) -> bool:
    """Whether a field or a type names any feature or label, at any depth."""
    if not isinstance(field, dict):
        return False
    children = [*map(field.get, _CHILDREN), *items_of(field, "fields")]
    return _has_name_or_label(lookup(field, "metadata", "ml_attr")) or any(map(has_names, children))


def _has_name_or_label(ml_attr: Any) -> bool:
    named = ("name" in a or "vals" in a or BLANKED in a for a in _indexed_attributes(ml_attr))
    return bool(items_of(ml_attr, "vals")) or any(named)


def _with_stored_type(field: Any, column: ColumnType) -> Json:
    """Gives the field the column's number type, since an append may have converted the numbers."""
    is_number = column.kind == "dense" and not column.shape
    return dict(field, type=_NUMBERS.get(column.dtype, field["type"])) if is_number else field


def _copy_sharing_metadata(field: Any) -> Any:
    if isinstance(field, dict):
        return {k: v if k == "metadata" else _copy_sharing_metadata(v) for k, v in field.items()}
    return list(map(_copy_sharing_metadata, field)) if isinstance(field, list) else field


def _extend_names(old: Any, added: Any, is_bound: bool) -> None:
    """Adds the names in `added` to `old`. It replaces metadata, which may be shared."""
    if isinstance(old, dict) and isinstance(added, dict):
        before, after = (lookup(field, "metadata", "ml_attr") for field in (old, added))
        if is_bound and before != after and _has_name_or_label(before):
            _extend_attributes(extended := deepcopy(before), after)
            after = extended
        if _has_name_or_label(after):
            old["metadata"] = {**old.get("metadata", {}), "ml_attr": after}
        for key in _CHILDREN:
            _extend_names(old.get(key), added.get(key), is_bound)
        fields = {lookup(field, "name"): field for field in items_of(added, "fields")}
        for field in items_of(old, "fields"):
            with about(f"column {lookup(field, 'name')!r}"):
                _extend_names(field, fields.get(lookup(field, "name")), is_bound)
    elif old != added and all(kind in _MOMENTS for kind in (old, added)):
        raise SchemaError(f"expected {old}, found {added}; cast it")


def _extend_attributes(old: Json, added: Any) -> None:
    _extend_labels(old, added)
    before = _attributes_by_position(old)
    for group in _GROUPS:
        for found in items_of(lookup(added, "attrs"), group):
            if (position := lookup(found, "idx")) not in before:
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


def _extend_labels(old: Json, added: Any) -> None:
    """Adds further labels to `old`, and fills its blank ones. Raises if two texts disagree."""
    labels, others = items_of(old, "vals"), items_of(added, "vals")
    ours, theirs = set(items_of(old, BLANKED)), set(items_of(added, BLANKED))
    for number, (expected, found) in enumerate(zip(labels, others, strict=False)):
        if number in ours:
            labels[number] = found
        elif expected != found and number not in theirs:
            raise SchemaError(
                f"expected the label {number} to mean {expected!r}, found {found!r}; "
                "index with the model that was fitted for this dataset"
            )
    if len(others) > len(labels):
        old["vals"] = labels + others[len(labels) :]
    told = len(others) or 2 * (lookup(added, "name") is not None)  # a one-hot name is label 1
    blanks = {n for n in ours if n in theirs or n >= told}
    blanks |= {n for n in theirs if len(labels) <= n < len(others)}
    old.pop(BLANKED, None)
    if blanks:
        old[BLANKED] = sorted(blanks)


def _attributes_by_position(ml_attr: Any) -> dict[int, Json]:
    placed = {attribute["idx"]: attribute for attribute in _indexed_attributes(ml_attr)}
    return {position: placed[position] for position in sorted(placed)}


def _indexed_attributes(ml_attr: Any) -> Iterator[Json]:
    groups = [items_of(lookup(ml_attr, "attrs"), kind) for kind in _GROUPS]
    return (a for group in groups for a in group if type(a) is dict and type(a.get("idx")) is int)


def lookup(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def items_of(document: Any, key: str) -> list[Any]:
    items = lookup(document, key)
    return items if isinstance(items, list) else []
