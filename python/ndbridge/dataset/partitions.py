"""Groups rows by the values of their partition columns."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from ..arrays import text
from ..arrays.concat import concat
from ..arrays.dtypes import INTEGERS, Array
from ..arrays.from_python import check_names
from ..arrays.gather import gatherer
from ..arrays.nodes import Dense, Node, Struct, Text, split_nulls
from ..arrays.options import check_columns as check_present
from ..arrays.types import ColumnType
from ..errors import InvalidError, SchemaError
from .shards import Key, key_order

MAX_PARTITIONS = 10_000
_KEY_DTYPES = ("bool", *INTEGERS, "datetime64[D]")


def check_columns(schema: ColumnType, names: Sequence[str]) -> None:
    check_present(names, schema.fields)
    for name in names:
        column = schema.fields[name]
        is_single = column.kind == "dense" and not column.shape
        if column.kind != "text" and not (is_single and column.dtype in _KEY_DTYPES):
            raise SchemaError(
                f"column {name!r}: a partition needs text, integers, booleans or dates, "
                f"found {column}; derive such a column from it"
            )


def check_count(keys: Collection[Any]) -> None:
    if len(keys) > MAX_PARTITIONS:
        raise InvalidError(
            f"one write can have {MAX_PARTITIONS:,} partitions, and this has more; partition by a "
            "coarser column, such as the day, and use filters= on the fine one"
        )


def grouped(tables: list[Struct], names: Sequence[str]) -> Iterator[tuple[Key, list[Struct]]]:
    """Each partition's rows, in their order. Only one partition is copied at a time."""
    keys: list[Key] = [()]
    groups = np.zeros(sum(table.rows for table in tables) if names else 0, np.int64)
    for name in names:
        values, codes = _coded(concat([table.fields[name] for table in tables]))
        pairs, groups = np.unique(groups * len(values) + codes, return_inverse=True)
        check_count(pairs)
        keys = [(*keys[pair // len(values)], values[pair % len(values)]) for pair in pairs.tolist()]
    if len(keys) == 1:
        yield keys[0], tables
        return
    take = gatherer(tables)
    rows = np.split(groups.argsort(kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    for key, numbers in sorted(zip(keys, rows, strict=True), key=lambda pair: key_order(pair[0])):
        yield key, [take(numbers)]


def _coded(column: Node) -> tuple[list[Any], Array]:
    """The distinct values, with None last, and each row's place among them."""
    column, valid = split_nulls(column)
    column = column if valid is None else column.take(np.flatnonzero(valid))
    if isinstance(column, Text):
        rows = text.to_objects(column).tolist()
        places = {value: place for place, value in enumerate(dict.fromkeys(rows))}
        values, codes = list(places), np.fromiter(map(places.get, rows), np.int64, len(rows))
        try:
            check_names(values)
        except InvalidError:
            raise InvalidError("a partition's text must be valid UTF-8") from None
    else:
        assert isinstance(column, Dense)
        distinct, codes = np.unique(column.values, return_inverse=True)
        values = list(map(int, distinct[: MAX_PARTITIONS + 1].tolist()))
    check_count(values)
    if valid is not None:
        codes, present = np.full(len(valid), len(values)), codes
        codes[valid] = present
    return [*values, None], codes


def shown(key: Key, schema: ColumnType, names: Sequence[str]) -> dict[str, Any]:
    """A key as Python's values."""

    def value_of(stored: Any, dtype: str) -> Any:
        return stored if stored is None or not dtype else np.array(stored).astype(dtype).item()

    return {n: value_of(value, schema.fields[n].dtype) for n, value in zip(names, key, strict=True)}
