"""Sparse vectors as Arrow and pandas get them: structs of `size`, `indices` and `values`."""

from typing import Any

import numpy as np

from ..errors import InvalidError
from .cast import cast_values
from .dtypes import NUMERIC
from .inference import type_of, unequal_widths
from .nodes import Node, Sparse, index_dtype, split_nulls, with_nulls
from .nulls import spread, without_nulls
from .runs import check_indices
from .types import nulls_within


def is_sparse_struct(node: Node) -> bool:
    fields = type_of(node).fields
    if fields.keys() != {"size", "indices", "values"}:
        return False
    leaves = fields["size"], fields["indices"].item, fields["values"].item
    return all(
        leaf and leaf.kind == "dense" and not leaf.shape and leaf.dtype in NUMERIC
        for leaf in leaves
    )


def as_sparse(node: Node) -> Node:
    rows: Any = without_nulls(node)
    if nulls_within(type_of(rows)):
        raise InvalidError("a sparse vector cannot have a null inside")
    sizes, indices, values = (split_nulls(rows.fields[n])[0] for n in ("size", "indices", "values"))
    vectors, valid = _from_parts(sizes, indices, values), split_nulls(node)[1]
    return vectors if valid is None else with_nulls(spread(vectors, valid), valid)


def _from_parts(sizes: Any, indices: Any, values: Any) -> Sparse:
    widths = np.unique(cast_values(sizes.values, sizes.dtype, "int64")).tolist()
    if len(widths) > 1:
        raise unequal_widths(*widths[:2])
    if not np.array_equal(indices.offsets, values.offsets):
        raise InvalidError("a sparse vector must have as many indices as values")
    width = widths[0] if widths else None
    places: Any = split_nulls(indices.item)[0]
    entries: Any = split_nulls(values.item)[0]
    columns = cast_values(places.values, places.dtype, np.dtype(index_dtype(width)).name)
    check_indices(values.offsets, columns, width or 0, InvalidError)
    return Sparse(values.offsets, columns, entries.values, entries.dtype, width)
