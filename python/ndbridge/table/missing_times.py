"""NaT is null in Spark, but no manifest counts it, so the stored Spark field must allow for it."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from typing import Any

from ..arrays.dtypes import is_time
from ..arrays.nodes import Dense, List, Node, Struct, split_nulls
from ..arrays.times import NOT_A_TIME
from ..arrays.types import ColumnType
from . import spark_fields

# The names of a column and of the fields that lead to a time in it. Lists have no part.
Place = tuple[str, ...]


def places(node: Node) -> Iterator[Place]:
    """Yields the place of each column or field that holds a NaT."""
    node = split_nulls(node)[0]
    if isinstance(node, List):
        yield from places(node.item)
    elif isinstance(node, Struct):
        yield from ((name, *rest) for name, field in node.fields.items() for rest in places(field))
    elif isinstance(node, Dense) and is_time(node.dtype) and (node.values == NOT_A_TIME).any():
        yield ()


def allowed(table: ColumnType, found: Collection[Place]) -> ColumnType:
    """Makes the Spark fields nullable at these places."""
    fields = {place[0]: deepcopy(table.fields[place[0]].spark) for place in found}
    for name, *place in found:
        _make_nullable(fields[name], "type", "nullable", place)
    return spark_fields.attach(table, fields)


def _make_nullable(holder: Any, key: str, flag: str, place: list[str]) -> None:
    """Sets the `flag` for nulls at a place within the Spark type `holder[key]`."""
    match inner := isinstance(holder, dict) and holder.get(key), place:
        case {"type": "array"}, _:
            _make_nullable(inner, "elementType", "containsNull", place)
        case {"type": "map"}, [part, *rest]:
            _make_nullable(inner, f"{part}Type", f"{part}ContainsNull", rest)
        case {"type": "struct", "fields": [*fields]}, [name, *rest]:
            for field in fields:
                if isinstance(field, dict) and field.get("name") == name:
                    _make_nullable(field, "type", "nullable", rest)
        case str(), _ if flag in holder:  # a map's key has none
            holder[flag] = True
        case _:
            pass
