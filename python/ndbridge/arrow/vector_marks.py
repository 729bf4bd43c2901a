"""Notes in a frame's metadata which columns were vectors, so that they are written as such."""

import json
from contextlib import suppress
from typing import Any

from ..arrays.foreign import is_of
from ..arrays.inference import type_of
from ..arrays.layouts import arrange
from ..arrays.nodes import Node, Struct
from ..arrays.sparse_structs import as_sparse, is_sparse_struct
from ..arrays.types import ColumnType
from ..errors import Error

KEY = "ndbridge.vectors"


def marks_for(table: ColumnType) -> dict[str, str]:
    """The metadata that names the vectors and the arrays among these columns, if there are any."""
    names = [name for name, c in table.fields.items() if c.kind == "vector" or c.shape]
    return {KEY: json.dumps(names)} if names else {}


def restored(table: Struct, frame: Any) -> Struct:
    """Turns the lists and structs that a frame has for vectors into vectors again."""
    text = None
    if is_of(frame, "pandas", "DataFrame"):
        text = frame.attrs.get(KEY)
    elif is_of(frame, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        text = (frame.schema.metadata or {}).get(KEY.encode())
    if not text:
        return table
    names = set(json.loads(text))
    return table.map_fields(lambda name, node: _as_vectors(node) if name in names else node)


def _as_vectors(node: Node) -> Node:
    with suppress(Error):  # the caller may have made something else of the column
        if is_sparse_struct(node):
            return as_sparse(node)
        if type_of(node).item:
            return arrange(node, "dense", None)
    return node
