"""Nodes to Arrow arrays of exactly the types that Spark expects, since Spark casts nothing."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays.cast import cast_exactly, cast_values
from ..arrays.dtypes import WIDE_DECIMAL, Array, decimal_digits
from ..arrays.layouts import stack, to_list
from ..arrays.missing_times import nat_as_null
from ..arrays.nodes import Dense, Node, Sparse, Struct, Text, split_nulls
from ..arrays.nulls import blank
from ..arrays.runs import offsets_of
from ..errors import InvalidError, UnsupportedError, about
from .spark_types import SparkType, dtype_of, entry_type, kind_of

_INT32_MAX = 2**31 - 1


def arrow_type(spark_type: SparkType) -> Any:
    kind = kind_of(spark_type)
    if kind in ("vector", "udt"):
        return arrow_type(spark_type["sqlType"])
    if kind == "array":
        return pa.list_(pa.field("element", arrow_type(spark_type["elementType"])))
    if kind == "map":
        return pa.map_(arrow_type(spark_type["keyType"]), arrow_type(spark_type["valueType"]))
    if kind == "struct":
        return pa.struct([(f["name"], arrow_type(f["type"])) for f in spark_type["fields"]])
    if digits := decimal_digits(kind):
        return pa.decimal128(*digits)
    named = {"string": pa.string(), "binary": pa.binary(), "date": pa.date32()}
    named["timestamp"] = pa.timestamp("us", "UTC")
    return named[kind] if kind in named else pa.from_numpy_dtype(np.dtype(dtype_of(kind)))


def empty_batch(schema: SparkType) -> Any:
    arrays = [pa.array([], arrow_type(field["type"])) for field in schema["fields"]]
    return pa.record_batch(arrays, [field["name"] for field in schema["fields"]])


def table_to_arrow(table: Struct, schema: SparkType) -> Any:
    return pa.record_batch(_field_arrays(table, schema), [f["name"] for f in schema["fields"]])


def _field_arrays(node: Node, spark_type: SparkType) -> list[Any]:
    names = [field["name"] for field in spark_type["fields"]]
    if not isinstance(node, Struct) or set(names) != node.fields.keys():
        found = list(node.fields) if isinstance(node, Struct) else "no struct"
        raise InvalidError(f"the Spark schema has the columns {names}, found {found}")
    arrays = []
    for field in spark_type["fields"]:
        with about(f"column {field['name']!r}"):
            arrays.append(_to_arrow(node.fields[field["name"]], field["type"], field["nullable"]))
    return arrays


def _to_arrow(node: Node, spark_type: SparkType, nullable: bool) -> Any:
    node, valid = split_nulls(nat_as_null(node))
    mask = None
    if valid is not None and not valid.all():
        if not nullable:
            raise InvalidError("it holds nulls or NaT, which its Spark type does not allow")
        node, mask = blank(node, valid), pa.array(~valid)
    if kind_of(spark_type) == "udt":
        spark_type = spark_type["sqlType"]
    kind, target = kind_of(spark_type), arrow_type(spark_type)
    if isinstance(node, Dense | Text) and not (node.rows if valid is None else valid.any()):
        return pa.nulls(node.rows, target)  # with no value, Python's objects had no type to tell
    if kind == "vector":
        return pa.StructArray.from_arrays(_vector_fields(node), fields=list(target), mask=mask)
    if kind == "struct":
        return pa.StructArray.from_arrays(
            _field_arrays(node, spark_type), fields=list(target), mask=mask
        )
    if kind in ("array", "map"):
        return _to_list_or_map_array(node, spark_type, mask)
    if isinstance(node, Text) and kind == ("string" if node.kind == "text" else "binary"):
        buffers = [_int32_offsets(node.offsets), node.data]
    elif isinstance(node, Dense) and node.values.ndim == 1 and (dtype := dtype_of(spark_type)):
        buffers = [_cast_to_buffer(node, dtype)]
    else:
        raise UnsupportedError(f"the values do not fit the Spark type {kind}")
    flags = None if mask is None or valid is None else np.packbits(valid, bitorder="little")
    wrapped = [b if b is None else pa.py_buffer(np.ascontiguousarray(b)) for b in (flags, *buffers)]
    return pa.Array.from_buffers(target, node.rows, wrapped)


def _int32_offsets(offsets: Array) -> Array:
    if offsets[-1] > _INT32_MAX:
        raise InvalidError(f"Spark cannot hold {offsets[-1]} elements in one row")
    return offsets.astype(np.int32)


def _cast_to_buffer(node: Dense, dtype: str) -> Array:
    return element_buffer(cast_exactly(node.values, node.dtype, dtype), dtype)


def element_buffer(values: Array, dtype: str) -> Array:
    """Lays raw elements out as Arrow's buffer holds them."""
    if dtype == "bool":
        return np.packbits(values, bitorder="little")
    if dtype == "datetime64[D]":
        return cast_values(values, "int64", "int32")
    if decimal_digits(dtype) and values.dtype != WIDE_DECIMAL:
        return np.stack([values, values >> 63], axis=1)
    return values


def _row_axes(spark_type: SparkType) -> int:
    kind = kind_of(spark_type)
    return 1 + _row_axes(spark_type["elementType"]) if kind == "array" else int(kind == "vector")


def _flat_rows(node: Dense, axes: int) -> Dense:
    """Undoes `shapes=`: merges the last axes until a row has as many as its Spark type."""
    kept = node.values.shape[:axes]
    return Dense(node.values.reshape(*kept, int(np.prod(node.values.shape[axes:]))), node.dtype)


def _to_list_or_map_array(node: Node, spark_type: SparkType, mask: Any) -> Any:
    if isinstance(node, Dense) and node.values.ndim > _row_axes(spark_type) + 1:
        node = _flat_rows(node, _row_axes(spark_type))
    if isinstance(node, Sparse) and node.width is None:
        node = Dense(np.zeros((node.rows, 0), node.values.dtype), node.dtype)
    lists = to_list(node)
    offsets, target = _int32_offsets(lists.offsets), arrow_type(spark_type)
    if kind_of(spark_type) == "array":
        items = _to_arrow(lists.item, spark_type["elementType"], spark_type["containsNull"])
        return pa.ListArray.from_arrays(offsets, items, target, mask=mask)
    entries = pa.StructArray.from_arrays(
        _field_arrays(split_nulls(lists.item)[0], entry_type(spark_type)),
        fields=[target.key_field, target.item_field],
    )
    # By way of a list's buffers, since older pyarrow builds a map with neither a type nor a mask.
    buffers = pa.ListArray.from_arrays(offsets, entries, mask=mask).buffers()[:2]
    return pa.Array.from_buffers(target, lists.rows, buffers, children=[entries])


def _vector_fields(node: Node) -> list[Any]:
    """Builds the four arrays of Spark's vector struct. A row with every entry becomes dense."""
    width, indices = 0, np.zeros(0, np.int32)
    is_dense = np.ones(node.rows, bool)
    if isinstance(node, Sparse):
        offsets, width, entries = node.offsets, node.width or 0, Dense(node.values, node.dtype)
        if width > _INT32_MAX:
            raise InvalidError(f"a Spark vector cannot be {width} wide")
        is_dense = np.diff(offsets) == width
        indices = node.indices.astype(np.int32, copy=False)
        if is_dense.any():
            indices = indices[np.repeat(~is_dense, np.diff(offsets))]
    else:
        lists = to_list(_flat_rows(node, 1) if isinstance(node, Dense) else node)
        offsets, entries = lists.offsets, stack(lists.item)
    if entries.values.ndim != 1:
        raise UnsupportedError("a vector must have one dimension")
    element = pa.field("element", pa.int32()), pa.field("element", pa.float64())
    index_offsets = _int32_offsets(offsets_of(np.diff(offsets) * ~is_dense))
    values = np.ascontiguousarray(cast_exactly(entries.values, entries.dtype, "float64"))
    return [
        pa.array(is_dense.view(np.int8)),
        pa.array(np.full(node.rows, width, np.int32), mask=is_dense),
        pa.ListArray.from_arrays(
            index_offsets, indices, pa.list_(element[0]), mask=pa.array(is_dense)
        ),
        pa.ListArray.from_arrays(_int32_offsets(offsets), values, pa.list_(element[1])),
    ]
