"""The statistics of a column, as the view options show it."""

import math

from ..arrays.dtypes import is_time
from ..arrays.layouts import stack
from ..arrays.nodes import Dense, List, Node, Sparse
from ..arrays.nulls import without_nulls
from ..arrays.statistics import Moments, Statistics
from ..errors import InvalidError, SchemaError, about
from ..read.rows import Rows
from ..read.view import View


def statistics(source: Rows, view: View, name: str) -> Statistics:
    stored = source.schema.fields[name]
    shape = view.conversion.shapes.get(name)
    if shape is None and stored.kind != "list":
        shape = (stored.width or 0,) if stored.kind == "vector" else stored.shape
    moments = None
    with about(f"column {name!r}"):
        element = stored
        while element.item:
            element = element.item
        if not element.dtype or is_time(element.dtype):
            raise SchemaError(f"only numbers, vectors and arrays have statistics, found {stored}")
        for table in source.stream([name]):
            if (node := _numbers(view.values(name, table.fields[name]))).rows:
                found = (node.width or 0,) if isinstance(node, Sparse) else node.values.shape[1:]
                shape = found if shape is None else shape
                if math.prod(found) != math.prod(shape):
                    raise InvalidError(f"expected rows of shape {shape}, found {found}")
                moments = moments or Moments(math.prod(shape))
                moments.add(node)
        shape = (0,) if shape is None else shape
        return (moments or Moments(math.prod(shape))).result(shape)


def _numbers(node: Node) -> Dense | Sparse:
    node = without_nulls(node)
    node = stack(node) if isinstance(node, List) else node
    assert isinstance(node, Dense | Sparse)
    return node
