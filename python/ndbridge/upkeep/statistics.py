"""The statistics of a column, as the view options show it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..arrays.dtypes import is_time
from ..arrays.layouts import check_dense_size
from ..arrays.layouts import stack as even_lists
from ..arrays.nodes import Dense, List, Node, Sparse, split_nulls
from ..arrays.nulls import without_nulls
from ..arrays.options import Conversion
from ..arrays.statistics import FEATURE_BYTES, Moments, Part, Statistics
from ..errors import InvalidError, SchemaError, about
from ..format.documents import Json
from ..read import stacks
from ..read.rows import Rows
from ..read.view import View
from ..table import schema
from . import scans
from .plans import Runner, results
from .sources import Source


class _Sum:
    """The moments of rows of one shape. For a list, the first row sets the shape."""

    def __init__(self, shape: Sequence[int] | None) -> None:
        self.shape = None if shape is None else tuple(shape)
        self.moments = Moments(math.prod(self.shape or ()))

    def expect(self, found: Sequence[int]) -> None:
        if self.shape is None:
            self.shape, self.moments = tuple(found), Moments(math.prod(found))
        elif math.prod(found) != math.prod(self.shape):
            raise InvalidError(f"expected rows of shape {self.shape}, found {tuple(found)}")


def statistics(rows: Rows, view: View, name: str, runner: Runner) -> Statistics:
    element = stored = rows.schema.fields[name]
    shape = view.conversion.shapes.get(name)
    if shape is None and stored.kind != "list":
        shape = (stored.width or 0,) if stored.kind == "vector" else stored.shape
    while element.item:
        element = element.item
    settings = {
        "name": name,
        "columns": schema.to_json(rows.only([name]).unstacked.schema, with_spark=False),
        "stacks": stacks.to_plain(rows.only([name]).stacks),
        "dtypes": view.conversion.only([name]).dtypes,
        "fill": {name: view.fill[name]} if name in view.fill else {},
        "shape": shape,
    }
    with about(f"column {name!r}"):
        if not element.dtype or is_time(element.dtype):
            raise SchemaError(f"only numbers, vectors and arrays have statistics, found {stored}")
        width = math.prod(shape or ())
        check_dense_size((5, width), 8)
        plan = scans.plan(gather, [*map(Source.of, rows.readers)], scans.pieces_of(rows), settings)
        total = _Sum(shape)
        for result in results(replace(plan, result_bytes=FEATURE_BYTES * width), runner):
            if result["shape"] is not None:
                total.expect(result["shape"])
                total.moments.add_zeros(result["zeros"])
                for part in result["parts"]:
                    total.moments.add_part(Part(*part))
        if total.shape is None:
            total.expect((0,))
        return total.moments.result(total.shape or ())


def gather(sources: Sequence[Source], settings: Json, task: Json) -> Json:
    """The task that sums up the moments of one column in some shards."""
    columns, total = schema.from_json(settings["columns"]), _Sum(settings["shape"])
    name, stack = settings["name"], stacks.from_plain(settings["stacks"]).get(settings["name"])
    view = View(Conversion(settings["dtypes"], {}, {}), settings["fill"], [])
    for table in scans.tables(sources, task, columns):
        node = split_nulls(stack.matrix(table))[0] if stack else table.fields[name]
        if (node := _non_null_numbers(view.values(name, node))).rows:
            total.expect((node.width or 0,) if isinstance(node, Sparse) else node.values.shape[1:])
            total.moments.add(node)
    return {"shape": total.shape, "zeros": total.moments.zeros, "parts": total.moments.parts}


def _non_null_numbers(node: Node) -> Dense | Sparse:
    node = without_nulls(node)
    node = even_lists(node) if isinstance(node, List) else node
    assert isinstance(node, Dense | Sparse)
    return node
