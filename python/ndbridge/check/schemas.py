"""Finds how the types of two columns differ. Dense, sparse and ragged are layouts of one type."""

from ..arrays.dtypes import FLOATS, decimal_digits
from ..arrays.types import ColumnType
from .sides import Column

_NULLABILITY = ("nullable", "containsNull", "valueContainsNull")


def schema_differences(a: Column, b: Column, any_float: bool) -> list[str]:
    found = []
    if not _same_type(a.type, b.type, any_float):
        found.append(f"{a.type} against {b.type}")
    if a.shape != b.shape:
        found.append(f"shape {a.shape} against {b.shape}")
    left, right = a.type.spark, b.type.spark
    if not found and isinstance(left, dict) and isinstance(right, dict):
        for key in ("type", "metadata"):
            if _without_nullability(left.get(key)) != _without_nullability(right.get(key)):
                found.append(f"Spark's {key} differs")
    if a.type.rows != b.type.rows:
        found.append(f"{a.type.rows} rows against {b.type.rows}")
    return found


def _without_nullability(spark: object) -> object:
    """Strips a Spark type of its nullability, which Spark itself changes freely."""
    if isinstance(spark, dict):
        return {k: _without_nullability(v) for k, v in spark.items() if k not in _NULLABILITY}
    return list(map(_without_nullability, spark)) if isinstance(spark, list) else spark


def _same_type(a: ColumnType, b: ColumnType, any_float: bool) -> bool:
    (left, x), (right, y) = _axes(a), _axes(b)
    if len(left) != len(right):
        return False
    if any(m != n and None not in (m, n) for m, n in zip(left, right, strict=True)):
        return False
    # Python's Decimals declare no precision, and an empty array of objects no type at all.
    if (first := decimal_digits(x.dtype)) and (second := decimal_digits(y.dtype)):
        return first[1] == second[1]
    if _holds_objects(x) and _holds_objects(y) and not (x.rows and y.rows):
        return True
    if x.dtype or y.dtype:
        return bool(x.dtype == y.dtype or (any_float and {x.dtype, y.dtype} <= {*FLOATS}))
    if x.kind != y.kind or x.fields.keys() != y.fields.keys():
        return False
    return all(_same_type(field, y.fields[name], any_float) for name, field in x.fields.items())


def _holds_objects(column: ColumnType) -> bool:
    return column.kind in ("text", "bytes") or bool(decimal_digits(column.dtype))


def _axes(column: ColumnType) -> tuple[list[int | None], ColumnType]:
    """A row's axes, with None for one of no fixed length, and what they hold."""
    if column.item:
        inner, leaf = _axes(column.item)
        return [None, *inner], leaf
    return [column.width or None] if column.kind == "vector" else list(column.shape), column
