"""Corrects dates in Spark's legacy calendar, which is Julian before 1582."""

from collections.abc import Mapping

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.nodes import Dense, Node, Struct
from ..errors import UnsupportedError

SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_PREFIX = b"org.apache.spark."
_FIRST_GREGORIAN_DAY = np.datetime64("1582-10-15").astype(np.int64)
_FIRST_SURE_TIME = np.datetime64("1900-01-01")


def correct_calendar(table: Struct, metadata: Mapping[bytes, bytes]) -> Struct:
    """Gives dates the day that Spark shows for a Parquet file with this metadata."""
    version = metadata.get(_PREFIX + b"version", b"2" if SPARK_SCHEMA in metadata else b"none")
    old_dates = version.startswith((b"1", b"2")) or _PREFIX + b"legacyDateTime" in metadata
    old_times = old_dates or version.startswith(b"3.0") or _PREFIX + b"legacyINT96" in metadata

    def correct(node: Node) -> Node:
        if not isinstance(node, Dense) or not node.dtype.startswith("datetime"):
            return node.map_children(correct)
        if node.dtype != "datetime64[D]":
            _refuse_before(_FIRST_SURE_TIME, node, "is in")
        elif old_dates:
            return Dense(_from_julian(node.values), node.dtype)
        return node

    return table.map_fields(lambda _, node: correct(node)) if old_times else table


def refuse_julian_times(table: Struct) -> Struct:
    """Refuses times before 1582, for rows whose calendar is unknown."""

    def check(node: Node) -> Node:
        if isinstance(node, Dense) and node.dtype.startswith("datetime"):
            _refuse_before(np.datetime64("1582-10-15"), node, "may be in")
        return node.map_children(check)

    return table.map_fields(lambda _, node: check(node))


def _refuse_before(limit: np.datetime64, node: Dense, verb: str) -> None:
    if (node.values.view(node.dtype).astype("datetime64[D]") < limit).any():
        raise UnsupportedError(
            f"a time before {limit} {verb} Spark's legacy calendar, which only Spark can undo; "
            "export it from there, or leave it out with columns="
        )


def _from_julian(days: Array) -> Array:
    """Converts days in the Julian calendar. Its years start in March, to end in the leap day."""
    year, quarter_days = np.divmod(4 * (days + 719_470) + 3, 1461)
    month, fifths = np.divmod(5 * (quarter_days // 4) + 2, 153)
    first = ((year - 1970) * 12 + month + 2).astype("datetime64[M]").astype("datetime64[D]")
    return np.where(days < _FIRST_GREGORIAN_DAY, first.astype(np.int64) + fifths // 5, days)
