"""Filters and keys take values as people have them."""

from datetime import datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ndbridge as nb
from support.converted import listed
from support.days import table

pytestmark = pytest.mark.libraries

IDS = [UUID(int=n << 100) for n in (1, 2, 3)]
COLUMNS = {
    "raw": [b"\x01\xff", b"\x01", None],
    "uuid": [own.bytes for own in IDS],
    "price": pa.array(map(Decimal, ["1.10", "2.25", "3.00"]), pa.decimal128(9, 2)),
    "big": pa.array([7, 10**30, 7], pa.decimal128(38, 0)),
    "user": [{"id": 1, "at": {"city": "a"}}, {"id": 2, "at": {"city": "b"}}, None],
    "loss": [0.5, np.nan, 2.0],
    "at": pd.to_datetime([f"2026-03-01 {hour}:00" for hour in (9, 11, 13)], utc=True),
    "n": [1, 2, 3],
}


@pytest.fixture
def ds(tmp_path):
    return nb.write(pa.table(COLUMNS), tmp_path)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (("raw", "=", b"\x01"), [2]),
        (("raw", "not in", [bytearray(b"\x01")]), [1]),
        (("raw", "in", pa.array([b"\x01\xff"])), [1]),
        (("uuid", "in", IDS[1:]), [2, 3]),
        (("price", "=", 1.1), [1]),
        (("price", ">", Decimal("2.249")), [2, 3]),
        (("price", "in", pa.array([Decimal("2.250"), Decimal("2.251")])), [2]),
        (("big", "in", [10**30]), [2]),
        (("user.id", ">=", 2), [2]),
        (("user.id", "is", None), [3]),
        (("user.at.city", "in", ["a"]), [1]),
        (("loss", "=", np.nan), [2]),
        (("loss", "!=", np.nan), [1, 3]),
        (("loss", "in", [np.nan, 2]), [2, 3]),
        (("loss", "not in", np.array([np.nan])), [1, 3]),
        (("at", ">", "2026-03-01T12:00:00+02:00"), [2, 3]),
        (("at", "in", ["2026-03-01T09:00Z"]), [1]),
        (("at", "<", datetime.fromisoformat("2026-03-01T05:00-05:00")), [1]),
        (("n", "in", pa.chunked_array([[1], [3]])), [1, 3]),
        (("n", "=", pa.scalar(2)), [2]),
    ],
)
def test_a_filter_and_a_delete_agree(ds, condition, expected):
    assert ds.filter([condition])["n"].tolist() == expected
    left = nb.delete(ds.path, filters=[condition])["n"].tolist()
    assert sorted(left + expected) == [1, 2, 3]


@pytest.mark.parametrize(
    "condition", [["at", ">", "2026-03-01T12:00:00+02:00"], ["at", ">", "2026-03-01T10:00:00Z"]]
)
def test_both_languages_take_an_offset(side, tmp_path, condition):
    nb.write(pa.table(COLUMNS).select(["at", "n"]), tmp_path)
    (_, n) = side.read(tmp_path, filters=[condition])["fields"]
    assert n == table(n=[2, 3])["fields"][0]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (("user.name", "=", 1), "user.name"),
        (("user", "=", 1), "can be compared"),
        (("raw", "=", "01"), "bytes"),
    ],
)
def test_a_bad_filter(ds, condition, cause):
    with pytest.raises(nb.Error, match=cause):
        ds.filter([condition])


@pytest.mark.parametrize(
    ("key", "values", "expected"),
    [
        ("raw", [b"\x01"], [0, 1, 0]),
        ("price", [2.25], [0, 1, 0]),
        ("big", [7], [1, 0, 1]),
        ("user.id", [2], [0, 1, 0]),
        ("n", [2.0], [0, 1, 0]),
    ],
)
def test_the_key_of_an_update(ds, key, values, expected):
    nb.update(ds.path, {key: values, "y": [1]}, key=key)
    assert nb.open(ds.path, fill={"y": 0})["y"].tolist() == expected


def test_the_key_of_groups_and_splits(tmp_path):
    ids = np.arange(200) // 2
    rows = {"n": ids, "big": pa.array(ids.tolist(), pa.decimal128(38, 0))}
    ds = nb.write(pa.table(rows | {"user": pa.StructArray.from_arrays([ids], ["id"])}), tmp_path)
    parts = [part["n"].tolist() for part in ds.split([0.5, 0.5], seed=1, key="n")]
    for key in ("big", "user.id"):
        assert listed(ds.groups(key)["n"]) == ids.reshape(-1, 2).tolist()
        assert [part["n"].tolist() for part in ds.split([0.5, 0.5], seed=1, key=key)] == parts


def test_a_key_that_the_table_cannot_hold_is_unmatched(tmp_path):
    nb.write({"id": np.array([0, 2], "int32"), "y": [0, 0]}, tmp_path)
    data = {"id": [2, 2**40], "y": [1, 1]}
    with pytest.raises(nb.Error, match=f"id={2**40} matches no row"):
        nb.update(tmp_path, data, key="id")
    assert nb.update(tmp_path, data, key="id", unmatched="ignore")["y"].tolist() == [0, 1]


def test_an_update_may_carry_its_unchanged_partition(tmp_path):
    rows = {"id": [1, 2], "day": [1, 2], "x": [1.0, 2.0]}
    frame = nb.write(rows, tmp_path, partition_by=["day"]).to_pandas()
    ds = nb.update(tmp_path, frame.assign(x=frame.x * 10), key="id")
    assert (ds["x"].tolist(), ds.history[-1]["columns"]) == ([10, 20], ["x"])
