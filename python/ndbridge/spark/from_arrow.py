"""Arrow arrays to nodes, on their buffers."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays.concat import in_full
from ..arrays.dtypes import WIDE_DECIMAL, Array, name_of, storage
from ..arrays.from_python import check_names
from ..arrays.layouts import check_dense_size
from ..arrays.nodes import Dense, List, Node, Sparse, Struct, Text, with_nulls
from ..arrays.nulls import spread
from ..arrays.runs import check_indices, offsets_of, positions, row_of_each
from ..arrays.types import unequal_widths
from ..errors import InvalidError, UnsupportedError, about
from .schemas import SparkType, entry_type, kind_of

_TEXT = (pa.string(), pa.large_string())
_BYTES = (pa.binary(), pa.large_binary())


def table_from_arrow(batch: Any, schema: SparkType, ragged: Collection[str] = ()) -> Struct:
    """`schema` names the columns, and says which structs are vectors. Its types may be None."""
    fields: dict[str, Node] = {}
    for field, array in zip(schema["fields"], batch.columns, strict=True):
        with about(f"column {field['name']!r}"):
            fields[field["name"]] = from_arrow(array, field["type"], field["name"] in ragged)
    return Struct(fields, batch.num_rows)


def from_arrow(array: Any, spark_type: SparkType, ragged: bool = False) -> Node:
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if not array.null_count:
        return _present(array, spark_type, ragged)
    # Arrow promises nothing about what lies under a null, so convert the other rows alone.
    valid = array.is_valid().to_numpy(zero_copy_only=False)
    node = _present(array.drop_null(), spark_type, ragged)
    return with_nulls(spread(_with_sparse_vectors(node), valid), valid)


def _with_sparse_vectors(node: Node) -> Node:
    """So that a null costs no row of zeros."""
    if isinstance(node, Dense) and node.values.ndim == 2:
        return in_full(node)
    return node if isinstance(node, List) else node.map_children(_with_sparse_vectors)


def _present(array: Any, spark_type: SparkType, ragged: bool) -> Node:
    kind = spark_type and kind_of(spark_type)
    if kind == "vector":
        return _vectors(array, ragged)
    if kind == "udt":
        spark_type, kind = spark_type["sqlType"], kind_of(spark_type["sqlType"])
    if array.type in _TEXT or array.type in _BYTES:
        return _text(array)
    if pa.types.is_fixed_size_binary(array.type):
        return _text(array.cast(pa.large_binary()))
    if pa.types.is_struct(array.type):
        names = [field.name for field in array.type]
        check_names(names)
        types = {f["name"]: f["type"] for f in spark_type["fields"]} if kind == "struct" else {}
        children = zip(names, array.flatten(), strict=True)
        return Struct({n: from_arrow(child, types.get(n)) for n, child in children}, len(array))
    if pa.types.is_fixed_size_list(array.type):
        array = array.cast(pa.large_list(array.type.value_type))
    if isinstance(array, pa.ListArray | pa.LargeListArray):
        offsets, items = _runs(array)
        if pa.types.is_map(array.type):
            items = pa.StructArray.from_arrays(items.flatten(), ["key", "value"])
            return List(offsets, from_arrow(items, spark_type and entry_type(spark_type)))
        return List(offsets, from_arrow(items, spark_type and spark_type["elementType"]))
    return _elements(array)


def _buffer(array: Any, dtype: Any, extra: int = 0) -> Array:
    if not len(array):
        return np.zeros(extra, dtype)
    start = array.offset * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, len(array) + extra, start)


def _offsets(array: Any) -> tuple[Array, int, int]:
    large = isinstance(array, pa.LargeListArray | pa.LargeStringArray | pa.LargeBinaryArray)
    offsets = _buffer(array, np.int64 if large else np.int32, 1).astype(np.int64)
    return offsets - offsets[0], int(offsets[0]), int(offsets[-1])


def _runs(array: Any) -> tuple[Array, Any]:
    offsets, first, last = _offsets(array)
    return offsets, array.values[first:last]


def _text(array: Any) -> Text:
    offsets, first, last = _offsets(array)
    data = np.frombuffer(array.buffers()[2] or b"", np.uint8)[first:last]
    return Text(offsets, data, "text" if array.type in _TEXT else "bytes")


def _elements(array: Any) -> Dense:
    arrow_type = array.type
    if pa.types.is_boolean(arrow_type):
        return Dense(array.to_numpy(zero_copy_only=False), "bool")
    if pa.types.is_date32(arrow_type):
        return Dense(_buffer(array, np.int32).astype(np.int64), "datetime64[D]")
    if pa.types.is_timestamp(arrow_type) or pa.types.is_duration(arrow_type):
        name = "datetime64" if pa.types.is_timestamp(arrow_type) else "timedelta64"
        return Dense(_buffer(array, np.int64), f"{name}[{arrow_type.unit}]")
    if pa.types.is_decimal128(arrow_type):
        dtype = name_of(f"decimal({arrow_type.precision},{arrow_type.scale})")
        wide = _buffer(array, WIDE_DECIMAL)
        return Dense(
            wide if storage(dtype) == WIDE_DECIMAL else wide["low"].astype(np.int64), dtype
        )
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type):
        dtype = name_of(arrow_type.to_pandas_dtype())
        return Dense(_buffer(array, dtype), dtype)
    raise UnsupportedError(f"the type {arrow_type} cannot be stored")


def _vectors(array: Any, ragged: bool) -> Node:
    tags, sizes, indices, values = array.flatten()
    is_dense = _buffer(tags, np.int8) == 1
    offsets, numbers = _runs(values)
    lengths, elements = np.diff(offsets), _buffer(numbers, np.float64)
    widths = np.where(is_dense, lengths, _buffer(sizes, np.int32))
    width = int(widths[0]) if len(widths) else None
    if not ragged and (widths != width).any():
        raise unequal_widths(width, widths[widths != width][0])
    if is_dense.all() and width is not None and not ragged:
        return Dense(elements.reshape(len(widths), width), "float64")
    columns = _columns(indices, is_dense, offsets)
    if ragged:
        return _ragged(offsets, columns, elements, widths)
    check_indices(offsets, columns, width or 0, InvalidError)
    return Sparse(offsets, columns, elements, "float64", width, bool(is_dense.any()))


def _columns(indices: Any, is_dense: Array, offsets: Array) -> Array:
    """The sparse rows' indices, with 0, 1, 2, ... for each dense row."""
    lengths, mixed = np.diff(offsets), is_dense.any()
    sparse_offsets, given = _runs(indices.filter(pa.array(~is_dense)) if mixed else indices)
    if (np.diff(sparse_offsets) != lengths[~is_dense]).any():
        raise InvalidError("a sparse vector must have as many indices as values")
    if not mixed:
        return _buffer(given, np.int32)
    columns = positions(np.zeros(len(lengths), np.int64), lengths).astype(np.int32)
    columns[np.repeat(~is_dense, lengths)] = _buffer(given, np.int32)
    return columns


def _ragged(offsets: Array, columns: Array, elements: Array, widths: Array) -> List:
    rows, starts = row_of_each(offsets), offsets_of(widths)
    check_indices(offsets, columns, 2**31, InvalidError)
    if (columns >= widths[rows]).any():
        raise InvalidError("sparse indices must lie within the vector's size")
    check_dense_size((int(starts[-1]),), 8)
    values = np.zeros(starts[-1])
    values[starts[rows] + columns] = elements
    return List(starts, Dense(values, "float64"))
