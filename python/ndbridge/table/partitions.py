"""Groups rows by the values of their partition columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import text
from ..arrays.concat import concat
from ..arrays.dtypes import INTEGERS, Array, is_time
from ..arrays.from_python import check_names
from ..arrays.gather import gatherer
from ..arrays.inference import empty, type_of
from ..arrays.nodes import Dense, Node, Struct, Text, split_nulls
from ..arrays.times import NOT_A_TIME
from ..arrays.types import ColumnType, TextOf, with_fields
from ..arrays.untyped_columns import typed
from ..errors import InvalidError, NoColumnError, SchemaError
from .filters import present_rows
from .shards import Key, key_order

MAX_PARTITIONS = 10_000
_KEY_DTYPES = ("bool", *INTEGERS, "datetime64[D]")
_REPARTITION = "overwrite with other partition_by; partition_by=[] ends the partitioning"
_TEXT = ColumnType(TextOf("text"))


def check_columns(schema: ColumnType, names: Sequence[str]) -> None:
    for name in names:
        if name not in schema.fields:
            raise NoColumnError(
                f"there is no column {name!r} to partition by; the columns are "
                f"{list(schema.fields)}. Add it, or {_REPARTITION}"
            )
        column = schema.fields[name]
        if not can_partition(column):
            raise SchemaError(
                f"column {name!r}: a partition needs text, integers, booleans or dates, "
                f"found {column}; derive such a column from it, or {_REPARTITION}"
            )


def can_partition(column: ColumnType) -> bool:
    is_single = column.kind == "dense" and not column.shape
    return column.kind == "text" or (is_single and column.dtype in _KEY_DTYPES)


def few_enough(names: Sequence[str], keys: Collection[Sequence[Any]]) -> tuple[str, ...]:
    """As many of the first partition columns as leave few enough partitions for one write."""
    counts = (len({tuple(key[:size]) for key in keys}) for size in range(1, len(names) + 1))
    return tuple(names[: sum(count <= MAX_PARTITIONS for count in counts)])


def with_typed_keys(table: Struct, names: Sequence[str], known: ColumnType) -> Struct:
    """Types each partition column that has no value yet: as `known` has it, or else as text."""
    if not table.rows:
        return table.map_fields(lambda n, c: _typed_without_rows(c, known, n) if n in names else c)
    unfit = [n for n in names if n in table.fields and n not in known.fields]
    unfit = [n for n in unfit if type_of(table.fields[n]).dtype == "float64"]
    return typed(table, with_fields(known, dict.fromkeys(unfit, _TEXT))) if unfit else table


def _typed_without_rows(node: Node, known: ColumnType, name: str) -> Node:
    is_bare = type_of(node).dtype == "float64"
    return empty(known.fields[name]) if is_bare and name in known.fields else node


def normalized(key: Key, schema: ColumnType, names: Sequence[str]) -> Key:
    """Turns a key's missing dates into None. Release 0.2.0 stored them as integers."""
    if NOT_A_TIME not in key:
        return key
    dates = [is_time(schema.fields[name].dtype) for name in names]
    pairs = zip(key, dates, strict=False)
    return tuple(None if is_date and value == NOT_A_TIME else value for value, is_date in pairs)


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
        values, codes = _distinct_and_codes(concat([table.fields[name] for table in tables]))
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


def _distinct_and_codes(column: Node) -> tuple[list[Any], Array]:
    """The distinct values, with None last, and each row's place among them."""
    present = present_rows(column)
    column, valid = split_nulls(column)[0], None if present.all() else present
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


def dtypes_of(schema: ColumnType, names: Sequence[str]) -> dict[str, str]:
    return {name: schema.fields[name].dtype or "text" for name in names}


def shown(key: Sequence[Any], dtypes: Mapping[str, str]) -> dict[str, Any]:
    """Converts a stored key to Python's values, by column name."""

    def value_of(stored: Any, dtype: str) -> Any:
        is_plain = not isinstance(stored, int) or dtype == "text"
        return stored if is_plain else np.array(stored).astype(dtype).item()

    return {name: value_of(v, dtype) for (name, dtype), v in zip(dtypes.items(), key, strict=True)}
