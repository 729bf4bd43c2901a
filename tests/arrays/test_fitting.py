"""What an append converts, and how a column with no value yet gets its type."""

import json
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

import ndbridge as nb
from support import specs
from support.sides import ROOT

pytestmark = pytest.mark.libraries

NOTHING = specs.masked(specs.dense("float64", [2], [0, 0]), [False, False])
NAT = -(2**63)


def one(dtype, *values):
    if dtype.startswith("float"):
        values = np.array(values, dtype).view(f"i{np.dtype(dtype).itemsize}").tolist()
    return specs.dense(dtype, [len(values)], values)


def write(side, path, *columns, **options):
    tables = [specs.fields({"x": column}) for column in columns]
    return side.write(path, tables, mode="append", **options)


def read(side, path, like, start, stop=None):
    bounds = {"start": start} | ({"stop": stop} if stop else {})
    return side.read(path, specs.fields({"x": like}), **bounds)["fields"][0][1]


def features(path):
    return json.loads(max(path.glob("manifests/*.json")).read_bytes())["reader_features"]


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (one("datetime64[ms]", 86_400_000, NAT), one("datetime64[D]", 1, NAT)),
        (one("timedelta64[s]", 2), one("timedelta64[us]", 2_000_000)),
        (one("int64", -128, 127), one("int8", -128, 127)),
        (one("int64", 2**53), one("float64", 2**53)),
        (one("float64", 3), one("int32", 3)),
        (one("float64", 0.5, np.nan), one("float32", 0.5, np.nan)),
        (one("decimal(18,1)", 15), one("decimal(38,2)", 150)),
        (specs.lists([0, 2], one("int8", 1, 2)), specs.lists([0, 2], one("int64", 1, 2))),
        (specs.lists([0, 2], one("int8", 1, 2)), specs.dense("int64", [1, 2], [1, 2])),
    ],
)
def test_an_append_converts_where_no_value_changes(side, tmp_path, given, stored):
    write(side, tmp_path, stored)
    rows = len(nb.open(tmp_path))
    write(side, tmp_path, given)
    assert read(side, tmp_path, stored, rows) == stored
    assert features(tmp_path) == []


ADVISES_DTYPE = "as dtypes=|asking for the dtype"


@pytest.mark.parametrize(
    ("given", "dtype", "advice"),
    [
        (one("datetime64[ms]", 1), "datetime64[D]", "round or replace"),
        (one("int64", 128), "int8", "overwrite"),
        (one("float64", 1.5), "int64", "round or replace"),
        (one("float64", -0.0), "int64", ADVISES_DTYPE),
        (one("int64", 2**53 + 1), "float64", ADVISES_DTYPE),
        (one("float64", 0.1), "float32", ADVISES_DTYPE),
        (one("int64", 1), "bool", "convert the column"),
        (one("int64", 1), "datetime64[D]", "convert the column"),
    ],
)
def test_it_changes_no_value_unasked(side, tmp_path, given, dtype, advice):
    write(side, tmp_path, one(dtype, 1))
    with pytest.raises(nb.SchemaError, match=advice):
        write(side, tmp_path, given)
    if advice == ADVISES_DTYPE:
        assert write(side, tmp_path, given, dtypes={"x": dtype}) == 2


KINDS = [
    specs.text([1], ["a"]),
    one("int8", 7),
    one("datetime64[D]", 7),
    specs.dense("float32", [1, 2, 2]),
    specs.lists([0, 1], specs.text([1], ["a"])),
    specs.fields({"a": one("int8", 7)}),
]


@pytest.mark.parametrize("value", KINDS)
def test_missing_values_join_any_type(side, tmp_path, value):
    write(side, tmp_path, value)
    write(side, tmp_path, NOTHING, one("float64", np.nan), one("timedelta64[s]", NAT))
    assert read(side, tmp_path, value, 0, 1) == value
    assert nb.open(tmp_path).schema["x"].nulls == 4


@pytest.mark.parametrize("value", KINDS)
def test_a_column_takes_its_type_from_the_first_values(writer, reader, tmp_path, value):
    write(writer, tmp_path / "held", NOTHING, value)
    write(writer, tmp_path / "flushed", NOTHING, NOTHING, value, shard_bytes=1)
    write(reader, tmp_path / "later", NOTHING)
    write(writer, tmp_path / "later", value)
    for name, used in (("held", []), ("flushed", ["retyped"]), ("later", ["retyped"])):
        path = tmp_path / name
        assert features(path) == used
        rows = len(nb.open(path))
        assert read(reader, path, value, 0)["valid"] == [False] * (rows - 1) + [True]
        assert read(reader, path, value, rows - 1) == value
        reader.verify(path)
        with pytest.raises(nb.SchemaError):
            write(writer, path, one("bool", 1))
    assert len(nb.compact(tmp_path / "later")) == 3


def test_empty_lists_and_partition_columns_wait_for_their_type(tmp_path):
    nb.write({"day": [None], "ids": [[]]}, tmp_path, partition_by=["day"])
    ds = nb.write({"day": [date(2026, 1, 1)], "ids": [["a"]]}, tmp_path, mode="append")
    assert ds.partitions == [{"day": None}, {"day": date(2026, 1, 1)}]
    assert [row.tolist() for row in ds["ids"]] == [[], ["a"]]


@pytest.mark.parametrize("dtype", ["text", "bytes", "datetime64[D]", "decimal(9,2)"])
def test_dtypes_names_the_type_of_a_column_with_no_value(side, tmp_path, dtype):
    write(side, tmp_path, NOTHING, dtypes={"x": dtype})
    assert str(nb.open(tmp_path).schema["x"]) == dtype
    with pytest.raises(nb.Error, match="cannot cast"):
        write(side, tmp_path / "other", one("int8", 1), dtypes={"x": "text"})


def test_a_day_goes_to_pandas_and_back(tmp_path):
    rows = {"day": [date(2026, 3, 1)], "v": np.ones((1, 2), "f4"), "price": [Decimal("1.50")]}
    first = nb.write(rows | {"note": ["a"]}, tmp_path, partition_by=["day"])
    frame = first.to_pandas().assign(price=[Decimal(2)], note=np.nan)
    second = nb.write(frame, tmp_path, mode="replace")
    assert (second.schema, second["price"].tolist()) == (first.schema, [Decimal("2.00")])


@pytest.mark.parametrize("author", ["python", "scala"])
def test_frozen_files_with_the_feature_retyped(side, author):
    folder = ROOT / "tests" / "frozen" / "retyped"
    expected = json.loads((folder / "expected.json").read_bytes())
    assert features(folder / author) == ["retyped"]
    assert side.read(folder / author, expected) == expected
