"""What pandas leaves of its index in the schema of an Arrow table or a Parquet file."""

import re
from collections.abc import Collection
from typing import Any

_UNNAMED = re.compile(r"__index_level_\d+__|__null_dask_index__")


def is_unnamed(column: str) -> bool:
    """Whether pandas or Dask gives this name to a level that has none."""
    return _UNNAMED.fullmatch(column) is not None


def name_of_level(number: int) -> str:
    return f"__index_level_{number}__"


def stored_levels(schema: Any) -> list[str]:
    """Names the columns that hold levels of a pandas index."""
    return [level for level in _index_levels(schema) if isinstance(level, str)]


def leftovers(columns: Collection[str], kept: Collection[str]) -> set[str]:
    """Names the columns that are unnamed index levels, and not in `kept`."""
    return {name for name in columns if is_unnamed(name) and name not in kept}


def ranges(schema: Any, rows: int) -> dict[str, range]:
    """Finds the range indexes that the metadata only describes, if they fit this many rows."""
    found = {}
    for level in _index_levels(schema):
        if isinstance(level, dict):
            name = name_of_level(0) if level["name"] is None else level["name"]
            steps = range(level["start"], level["stop"], level["step"])
            if isinstance(name, str) and len(steps) == rows and name not in schema.names:
                found[name] = steps
    return found


def _index_levels(schema: Any) -> list[Any]:
    return list((schema.pandas_metadata or {}).get("index_columns", []))
