"""Turns what callers send to an endpoint into nodes or JSON, and its answers into their types."""

import datetime
import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from ..arrays.containers import Masked, Ragged
from ..arrays.from_python import is_pandas, is_table, means_missing
from ..arrays.layouts import densify, stack
from ..arrays.nodes import (
    Dense,
    Dict,
    List,
    Node,
    Reshaped,
    Sparse,
    Struct,
    Text,
    split_nulls,
    valid_rows,
)
from ..arrays.spark_vectors import from_vectors, is_vector_class
from ..arrays.sparse import is_sparse
from ..arrays.to_python import to_items, to_python
from ..arrow.from_frames import to_column, to_node, to_table
from ..arrow.tables import named_columns
from ..arrow.trees import to_tree
from ..errors import DamagedError, UnsupportedError, require
from .codec import as_matrix, as_table


def to_storable(value: Any) -> Any:
    """Replaces torch tensors and Spark vectors, at any depth, with numpy and scipy arrays."""
    if hasattr(value, "detach"):
        return _from_torch(value.detach().cpu())
    if is_vector_class(type(value)):
        row = from_vectors([value])
        if isinstance(row, Sparse):
            return Reshaped(row, (row.width or 0,))  # older scipy has no array of one axis
        return value.toArray()
    if is_pandas(value, "DataFrame") and value.columns.is_unique:
        return {str(name): to_storable(column) for name, column in value.items()}
    if isinstance(value, Mapping) and not is_sparse(value):
        return {key: to_storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or (is_pandas(value, "Series") and value.dtype == object):
        items = list(value)
        if items and all(map(is_vector_class, map(type, items))):
            return to_python(from_vectors(items))
        if items and not isinstance(items[0], int | float | str):
            return list(map(to_storable, items))
    return value


def _from_torch(tensor: Any) -> Any:
    tensor = tensor.to_dense() if tensor.is_sparse else tensor
    return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()


def as_array(value: Any) -> Node:
    """Converts a value to a node. Nested lists of equal length become dense, as in numpy."""
    node = to_node(value)
    return stack(node) if isinstance(node, List) else node


def as_rows(value: Any) -> Node:
    """Converts a value to a table or a matrix. One dimension becomes one row."""
    if is_table(value):
        return to_table(value)
    if isinstance(value, list | tuple) and not value:
        return Dense(np.zeros((0, 1)), "float64")
    if isinstance(value, list | tuple):
        has_rows = hasattr(value[0], "__len__") and not isinstance(value[0], str)
        value = value if has_rows else [value]
    is_nested = isinstance(value, list | tuple) and isinstance(value[0], list | tuple)
    if is_nested and value[0] and len(set(map(len, value))) == 1:
        # By column, since each may have a type of its own.
        columns = zip(*value, strict=True)
        return to_table({f"c{i}": list(column) for i, column in enumerate(columns)})
    match node := to_node(value):
        case Reshaped(item=Sparse() as row, shape=[_]):
            return row
        case Dense() if node.values.ndim < 2:
            return Dense(node.values.reshape(1, -1), node.dtype)
        case Text():
            return List(np.array([0, node.rows]), node)
        case _:
            return to_column(value)


def dense_everywhere(node: Node) -> Node:
    return densify(node) if isinstance(node, Sparse) else node.map_children(dense_everywhere)


def to_json(value: Any) -> str:
    """Encodes a value as JSON. NaN and Infinity are bare words, as in SageMaker."""
    return json.dumps(value, default=_jsonable)


def _jsonable(value: Any) -> Any:
    if is_sparse(value) or isinstance(value, Reshaped):
        node = to_node(value)
        rows = node.item if isinstance(node, Reshaped) else node
        assert isinstance(rows, Sparse)
        return densify(rows).values.reshape(value.shape)
    if isinstance(value, Ragged | Masked) or is_pandas(value, "Series"):
        return to_items(to_column(value))
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "M":
            return np.ma.masked_array(value.astype(str), np.isnat(value)).tolist()
        return value.tolist()
    if means_missing(type(value)):
        return None
    if isinstance(value, datetime.date | Decimal):
        return str(value)
    raise UnsupportedError(f"JSON cannot hold a {type(value).__name__}")


def json_body(data: Any, is_frame: bool, as_lines: bool) -> str:
    """Encodes data as JSON or JSON Lines. A frame is a list of rows, and a dict is one line."""
    if is_frame:
        data = list(zip(*map(to_items, to_table(data).fields.values()), strict=True))
    if not as_lines:
        return to_json(data)
    if is_sparse(data) or isinstance(data, Ragged | Masked | Reshaped):
        data = _jsonable(data)
    return "\n".join(map(to_json, [data] if isinstance(data, Mapping) else data))


def json_lines(text: str) -> list[Any]:
    values = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            values += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise DamagedError(f"line {number} is not JSON: {error.msg}") from None
    return values


def for_format(name: str, data: Any, labels: Any) -> Node:
    """Arranges the data as the format with that name takes it."""
    if name == "safetensors":
        return to_tree(data)
    if name == "npy":
        return as_matrix(to_table(data).fields) if is_table(data) else as_array(data)
    if name == "npz":
        return to_tree(data) if is_table(data) else as_array(data)
    if name == "csv":
        data = named_columns(data)
        if getattr(data, "shape", None) == (0,) or (isinstance(data, dict) and not data):
            data = []
    table = as_table(as_rows(data))
    if labels is not None:
        label = to_column(np.atleast_1d(labels) if np.isscalar(labels) else to_storable(labels))
        others = {name: column for name, column in table.fields.items() if name != "label"}
        table = as_table(Dict({"label": label} | others))
    return dense_everywhere(table) if name == "csv" else table


def from_csv(node: Node) -> Any:
    """Converts rows with no header to a matrix, masked where empty, or with text to lists."""
    if not isinstance(node, Struct):
        return to_python(node)
    columns = {name: split_nulls(column)[0] for name, column in node.fields.items()}
    if not all(isinstance(column, Dense) for column in columns.values()):
        rows = zip(*map(to_items, node.fields.values()), strict=True)
        return [
            [cell.item() if isinstance(cell, np.generic) else cell for cell in row] for row in rows
        ]
    values = as_matrix(columns).values
    empty = ~np.column_stack([valid_rows(column) for column in node.fields.values()])
    if values.dtype.kind == "f":
        values[empty] = np.nan  # so that they stay missing if the caller drops the mask
    return np.ma.masked_array(values, empty)


def to_frame(value: Any) -> Any:
    pandas = require("pandas")

    def column(values: Any) -> Any:
        if isinstance(values, Masked):
            return pandas.array(to_items(to_column(values)))
        if isinstance(values, Ragged) or getattr(values, "ndim", 1) > 1:
            return to_items(to_column(values))
        return values

    if isinstance(value, Mapping):
        value = {name: column(values) for name, values in value.items()}
    if is_sparse(value):
        return pandas.DataFrame.sparse.from_spmatrix(value)
    return pandas.DataFrame(value)
