"""Spark's Arrow arrays to nodes. Only Spark's schema tells which structs are vectors."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays.clocks import SPARK_CLOCKS
from ..arrays.dtypes import Array
from ..arrays.from_python import check_names
from ..arrays.inference import unequal_widths
from ..arrays.layouts import check_dense_size
from ..arrays.nodes import Dense, List, Node, Sparse, Struct
from ..arrays.runs import check_indices, offsets_of, positions, row_of_each
from ..errors import InvalidError, about
from .extensions import check_schema
from .from_arrow import buffer_of, convert_present, runs_of, with_arrow_nulls
from .spark_types import VECTOR, SparkType, entry_type, kind_of


def table_from_arrow(batch: Any, schema: SparkType, ragged: Collection[str] = ()) -> Struct:
    """Converts a record batch. `schema` names columns and marks vectors; a type may be None."""
    fields: dict[str, Node] = {}
    for field, array in zip(schema["fields"], batch.columns, strict=True):
        with about(f"column {field['name']!r}"):
            fields[field["name"]] = from_arrow(array, field["type"], field["name"] in ragged)
    return Struct(fields, batch.num_rows)


def tables_from_batches(batches: Iterable[Any], schema: Any) -> Iterator[Struct]:
    """Converts record batches that have no Spark schema. It gives at least one table."""
    check_names(schema.names)
    check_schema(schema)
    fields = [
        {"name": f.name, "type": VECTOR if _is_spark_vector_struct(f.type) else None}
        for f in schema
    ]
    is_empty = True
    for batch in batches:
        is_empty = False
        yield table_from_arrow(batch, {"fields": fields})
    if is_empty:
        columns = [pa.nulls(0, field.type) for field in schema]
        yield table_from_arrow(pa.record_batch(columns, schema.names), {"fields": fields})


def _is_spark_vector_struct(kind: Any) -> bool:
    if not pa.types.is_struct(kind):
        return False
    found = [(f.name, f.type.value_type if pa.types.is_list(f.type) else [f.type]) for f in kind]
    wanted = [("type", [pa.int8()]), ("size", [pa.int32()])]
    return found == [*wanted, ("indices", pa.int32()), ("values", pa.float64())]


def from_arrow(array: Any, spark_type: SparkType, ragged: bool = False) -> Node:
    kind = spark_type and kind_of(spark_type)
    if kind == "vector":
        return with_arrow_nulls(array, lambda present: _from_vector_structs(present, ragged))
    if kind == "udt":
        return from_arrow(array, spark_type["sqlType"], ragged)

    def child(items: Any, name: str | None) -> Node:
        return from_arrow(items, _child_type(spark_type, name))

    def convert(present: Any) -> Node:
        node = convert_present(present, child)
        clock = SPARK_CLOCKS.get(kind)  # Parquet's old timestamps do not say that they are instants
        return replace(node, clock=clock) if clock and isinstance(node, Dense) else node

    return with_arrow_nulls(array, convert)


def _child_type(spark_type: SparkType, name: str | None) -> SparkType:
    kind = spark_type and kind_of(spark_type)
    if kind == "struct":
        return next((f["type"] for f in spark_type["fields"] if f["name"] == name), None)
    if kind == "map":
        return entry_type(spark_type)
    return spark_type["elementType"] if kind == "array" else None


def _from_vector_structs(array: Any, ragged: bool) -> Node:
    tags, sizes, indices, values = array.flatten()
    is_dense = buffer_of(tags, np.int8) == 1
    offsets, numbers = runs_of(values)
    lengths, elements = np.diff(offsets), buffer_of(numbers, np.float64)
    widths = np.where(is_dense, lengths, buffer_of(sizes, np.int32))
    width = int(widths[0]) if len(widths) else None
    if not ragged and (widths != width).any():
        raise unequal_widths(width, widths[widths != width][0])
    if is_dense.all() and width is not None and not ragged:
        return Dense(elements.reshape(len(widths), width), "float64")
    columns = _vector_indices(indices, is_dense, offsets)
    if ragged:
        return _vectors_as_lists(offsets, columns, elements, widths)
    check_indices(offsets, columns, width or 0, InvalidError)
    return Sparse(offsets, columns, elements, "float64", width)


def _vector_indices(indices: Any, is_dense: Array, offsets: Array) -> Array:
    """Gives the sparse rows' indices, with 0, 1, 2, ... for each dense row."""
    lengths, mixed = np.diff(offsets), is_dense.any()
    sparse_offsets, given = runs_of(indices.filter(pa.array(~is_dense)) if mixed else indices)
    if (np.diff(sparse_offsets) != lengths[~is_dense]).any():
        raise InvalidError("a sparse vector must have as many indices as values")
    if not mixed:
        return buffer_of(given, np.int32)
    columns = positions(np.zeros(len(lengths), np.int64), lengths).astype(np.int32)
    columns[np.repeat(~is_dense, lengths)] = buffer_of(given, np.int32)
    return columns


def _vectors_as_lists(offsets: Array, columns: Array, elements: Array, widths: Array) -> List:
    rows, starts = row_of_each(offsets), offsets_of(widths)
    check_indices(offsets, columns, 2**31, InvalidError)
    if (columns >= widths[rows]).any():
        raise InvalidError("sparse indices must lie within the vector's size")
    check_dense_size((int(starts[-1]),), 8)
    values = np.zeros(starts[-1])
    values[starts[rows] + columns] = elements
    return List(starts, Dense(values, "float64"))
