"""A name such as `user.id`, which stands for a field of a struct unless a column is called so."""

from dataclasses import replace

from .nodes import Node, Struct, split_nulls, with_nulls
from .options import check_columns
from .types import ColumnType

Path = tuple[str, ...]  # the names of a column and of the fields that lead into it


def path_of(name: str, table: ColumnType) -> Path:
    """Finds the column or the field of this name. Raises if there is none."""
    path = _search(name, table)
    check_columns([] if path else [name], table.fields)
    return path


def _search(name: str, parent: ColumnType) -> Path:
    if name in parent.fields:
        return (name,)
    for place in (place for place, letter in enumerate(name) if letter == "."):
        child = parent.fields.get(name[:place])
        if child and (rest := _search(name[place + 1 :], child)):
            return name[:place], *rest
    return ()


def type_at(parent: ColumnType, path: Path) -> ColumnType:
    """The type of a field. Its nulls include those of the structs around it."""
    for depth, name in enumerate(path):
        field = parent.fields[name]
        nulls = min(parent.nulls + field.nulls, field.rows)
        parent = replace(field, counts=replace(field.counts, nulls=nulls)) if depth else field
    return parent


def node_at(parent: Node, path: Path) -> Node:
    """The rows of a field, which are null where a struct around it is."""
    for name in path:
        inner, valid = split_nulls(parent)
        assert isinstance(inner, Struct)
        parent = with_nulls(inner.fields[name], valid)
    return parent
