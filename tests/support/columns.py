"""Arrow columns with nulls, each with the type and the rows that a dataset must give back."""

from decimal import Decimal

import numpy as np
import pyarrow as pa

import ndbridge as nb

BIG = 2**53 + 1  # the first integer that float64 lacks


def _same(rows, kind, arrow_type=None):
    return pa.array(rows, arrow_type), kind, rows


ARROW_COLUMNS = {
    "int64": _same([BIG, None], "int64"),
    "uint64": _same([None, 2**64 - 1], "uint64", pa.uint64()),
    "bool": _same([True, None, False], "bool"),
    "text": _same(["", None, "é"], "text"),
    "bytes": _same([b"\xff", None], "bytes"),
    "decimal": _same([Decimal("-1.50"), None], "decimal(20,2)", pa.decimal128(20, 2)),
    "list": _same([[BIG, None], None, []], "list<int64>"),
    "fixed list": _same([[BIG, None], None], "list<int64>", pa.list_(pa.int64(), 2)),
    "struct": _same([{"n": BIG}, None, {"n": None}], "struct<n: int64>"),
    "nan": (pa.array([np.nan, None], pa.float32()), "float32", ["nan", None]),
    "dictionary": (pa.array(["a", None, "a"]).dictionary_encode(), "text", ["a", None, "a"]),
    "date": (pa.array([3, None], pa.date32()), "datetime64[D]", [np.datetime64(3, "D"), None]),
    "zoned": (
        pa.array([BIG, None], pa.timestamp("ns", "Asia/Tokyo")),
        "datetime64[ns]",
        [np.datetime64(BIG, "ns"), None],
    ),
    "duration": (
        pa.array([BIG, None], pa.duration("us")),
        "timedelta64[us]",
        [np.timedelta64(BIG, "us"), None],
    ),
    "map": (
        pa.array([[("k", BIG)], None], pa.map_(pa.string(), pa.int64())),
        "list<struct<key: text, value: int64>>",
        [{"key": ["k"], "value": [BIG]}, None],
    ),
}


def stored(folder, column):
    """The column's type in a dataset, and its rows as Python's objects."""
    nb.write({"x": column}, folder)
    dataset = nb.open(folder, masked="x")
    return str(dataset.schema["x"]), _plain(dataset["x"])


def _plain(value):
    if isinstance(value, dict):
        return {name: _plain(field) for name, field in value.items()}
    if isinstance(value, nb.Masked | nb.Ragged | np.ndarray):
        return [_plain(value[row]) for row in range(len(value))]
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return "nan" if np.isnan(value) else value.item()
    return value
