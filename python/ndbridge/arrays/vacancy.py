"""A column of only nulls, or only empty lists, has no value to show its type."""

from .inference import empty
from .nodes import Dense, List, Node, Nullable, Sparse, Struct, Text, as_column, with_nulls
from .nulls import spread
from .types import ColumnType


def typed(table: Struct, known: ColumnType) -> Struct:
    """Gives each such column of the table the type that is known for it."""
    return table.map_fields(
        lambda name, node: _column(node, known.fields[name]) if name in known.fields else node
    )


def _column(node: Node, known: ColumnType, is_item: bool = False) -> Node:
    match node := as_column(node):
        case _ if is_item and not node.rows:
            return empty(known)
        case Nullable() if node.rows and not node.valid.any():
            return Nullable(spread(empty(known), node.valid), node.valid)
        case Nullable():
            return with_nulls(_column(node.inner, known, is_item), node.valid)
        case List() if known.item:
            return List(node.offsets, _column(node.item, known.item, is_item=True))
        case Struct():
            return typed(node, known)
        case Dense() | Sparse() | Text() | List():
            return node
