"""Nodes to Arrow for other libraries, in types that follow from the column's type alone."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays.cast import cast_exactly, cast_values
from ..arrays.clocks import INSTANT
from ..arrays.dtypes import Array, decimal_digits, is_time
from ..arrays.nodes import Dense, List, Node, Nullable, Sparse, Struct, Text, as_column, index_dtype
from ..arrays.nulls import blank
from ..arrays.times import NOT_A_TIME
from ..errors import InvalidError, about
from .to_arrow import element_buffer

_NEAREST_UNITS = dict.fromkeys("YMWDhm", "s") | dict.fromkeys(("ps", "fs", "as"), "ns")


def to_batch(table: Struct) -> Any:
    arrays = []
    for name, node in table.fields.items():
        with about(f"column {name!r}"):
            arrays.append(_to_array(node))
    return pa.record_batch(arrays, list(table.fields))


def _to_array(node: Node, valid: Array | None = None) -> Any:
    match node := as_column(node):
        case Nullable():
            return _to_array(blank(node.inner, node.valid), node.valid)
        case Dense(values, dtype) if values.ndim > 1:
            rows, length, *rest = values.shape
            items = _to_array(Dense(values.reshape(rows * length, *rest), dtype, node.clock))
            return _array_from_buffers(pa.list_(items.type, length), rows, valid, [], [items])
        case Dense():
            return _to_primitive_array(node, valid)
        case Sparse():
            index = np.dtype(index_dtype(node.width))
            fields: dict[str, Node] = {
                "size": Dense(np.full(node.rows, node.width or 0, index), index.name),
                "indices": List(node.offsets, Dense(node.indices.astype(index), index.name)),
                "values": List(node.offsets, Dense(node.values, node.dtype)),
            }
            return _to_array(Struct(fields, node.rows), valid)
        case Text():
            kind = pa.large_string() if node.kind == "text" else pa.large_binary()
            array = _array_from_buffers(kind, node.rows, valid, [node.offsets, node.data])
            try:
                array.validate(full=True)
            except pa.ArrowInvalid:
                raise InvalidError("it holds text that is not UTF-8, which Arrow cannot") from None
            return array
        case List():
            items = _to_array(node.item)
            return _array_from_buffers(
                pa.large_list(items.type), node.rows, valid, [node.offsets], [items]
            )
        case Struct():
            batch = to_batch(node)
            return _array_from_buffers(
                pa.struct(list(batch.schema)), node.rows, valid, [], batch.columns
            )


def _to_primitive_array(node: Dense, valid: Array | None) -> Any:
    values, dtype = node.values, node.dtype
    if is_time(dtype):
        known = values != NOT_A_TIME
        valid, (family, unit) = known if valid is None else known & valid, dtype[:-1].split("[")
        is_date = family == "datetime64" and unit in ("Y", "M", "W", "D")
        dtype = f"{family}[{'D' if is_date else _NEAREST_UNITS.get(unit, unit)}]"
        values = cast_exactly(np.where(known, values, 0), node.dtype, dtype)
    elif dtype == "bfloat16":  # Arrow has none, and float32 holds it exactly
        values, dtype = cast_values(values, dtype, "float32"), "float32"
    digits = decimal_digits(dtype)
    kind = pa.decimal128(*digits) if digits else pa.from_numpy_dtype(np.dtype(dtype))
    if node.clock == INSTANT and pa.types.is_timestamp(kind):
        kind = pa.timestamp(kind.unit, "UTC")
    return _array_from_buffers(kind, node.rows, valid, [element_buffer(values, dtype)])


def _array_from_buffers(
    kind: Any, rows: int, valid: Array | None, parts: list[Array], children: Any = None
) -> Any:
    flags = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [pa.py_buffer(np.require(part, requirements=["C", "A"])) for part in parts]
    return pa.Array.from_buffers(kind, rows, [flags, *buffers], children=children)
