"""Gives new rows the types of those that they join, where that changes no value."""

from dataclasses import dataclass

import numpy as np

from ..errors import Error, SchemaError
from .cast import cast, cast_values
from .dtypes import FLOATS, INTEGERS, bits, decimal_digits, is_time
from .inference import type_of
from .layouts import arrange, to_list
from .nodes import Dense, Gappy, List, Node, Nullable, Sparse, Struct
from .nulls import blank_nulls
from .sparse_structs import as_sparse, is_sparse_struct
from .types import ColumnType, DenseOf
from .untyped_columns import is_open, typed_column

_PLACEHOLDER = DenseOf("float64", ())  # the type that a column of only None is given


def fitted(table: Struct, known: ColumnType, *, rounds: bool = False) -> Struct:
    """Converts columns to the known types where it can. Raises if that would change a value,
    unless that is a float which `rounds` allows to be rounded.
    """

    def fit(name: str, node: Node) -> Node:
        column = known.fields.get(name)
        if column is None or type_of(node).logical == column.logical:
            return node
        return _Fitter(name, rounds).column(typed_column(node, column), column)

    return table.map_fields(fit)


@dataclass(frozen=True)
class _Fitter:
    name: str
    rounds: bool

    def column(self, node: Node, known: ColumnType) -> Node:
        if is_open(known) and known.logical == _PLACEHOLDER:
            return node
        if isinstance(node, Gappy) and known.dtype == "bool" and not is_open(known):
            return cast(node, "bool")
        if isinstance(node, Gappy) and _is_exact(known.dtype) and not is_open(known):
            node = node.with_nulls_for_gaps()
        if known.kind == "vector" and is_sparse_struct(node):
            node = as_sparse(node)
        if isinstance(node, Nullable) and not isinstance(node.inner, Struct):
            node = blank_nulls(node)
        if isinstance(node, Nullable) and not (isinstance(node.inner, List) and known.dtype):
            return node.map_children(lambda inner: self.column(inner, known))
        if isinstance(node, Struct):
            types = known.fields
            return node.map_fields(lambda n, own: self.column(own, types[n]) if n in types else own)
        if known.item and isinstance(node, Dense) and node.values.ndim > 1:
            node = to_list(node)
        if isinstance(node, List) and (item := known.item):
            return node.map_children(lambda child: self.column(child, item))
        if isinstance(node, List | Nullable) and (known.shape or known.width):
            return self._lists_as_arrays(node, known)
        if isinstance(node, Dense | Sparse) and _may_convert(node.dtype, known.dtype):
            return self._cast_if_lossless(node, known)
        return node

    def _lists_as_arrays(self, node: Node, known: ColumnType) -> Node:
        """Stacks even lists into the known vector or array type, since pandas has only lists."""
        try:
            even = arrange(node, "dense", None if node.rows else known.shape or (known.width,))
        except Error:
            return node
        return self.column(even, known)

    def _cast_if_lossless(self, node: Dense | Sparse, known: ColumnType) -> Node:
        problem, advice = "", "round or replace those values first"
        try:
            result = cast(node, known.dtype)
            assert isinstance(result, Dense | Sparse)
            if self.rounds and node.dtype in FLOATS:
                return result
            advice = (
                f'cast them first, as dtypes={{"{self.name}": "{known.dtype}"}} does in a write'
            )
            back = cast_values(result.values, known.dtype, node.dtype)
            if np.array_equal(bits(back), bits(node.values)):
                return result
        except Error as error:
            problem = f" ({error})"
            advice += ", or overwrite the dataset with a wider type" * ("not fit" in problem)
        if is_open(known):
            return node
        raise SchemaError(
            f"expected {known.dtype}, found {node.dtype} with values that would change{problem}"
            + f"; {advice}" * (not self.rounds)
        )


def _may_convert(source: str, target: str) -> bool:
    """Whether the types differ, and both are numbers or one kind of time. A bool is no number."""
    both = source, target
    if source == target or all(map(is_time, both)):
        return source != target and source[:8] == target[:8]
    return all(_is_exact(dtype) or dtype in FLOATS for dtype in both)


def _is_exact(dtype: str) -> bool:
    return dtype in INTEGERS or bool(decimal_digits(dtype))
