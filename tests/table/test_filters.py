"""Filters compare by value, and can name nulls and alternatives."""

import math
import operator
import pickle
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import ndbridge as nb
from support import specs

pytestmark = pytest.mark.libraries

SIGNS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
SIGNS |= {">": operator.gt, ">=": operator.ge}
NUMBERS = [-(2**70), -129, -1.5, -0.0, 1, 1.5, 2, 127, 1000, 2**53 + 1, 2**64 - 1, 2.0**64, 1e300]


def matching(side, path, *filters):
    hint = specs.fields(dict.fromkeys(["x", "n"], specs.text([0], [])))
    return dict(side.read(path, hint, filters=filters)["fields"])["n"]["values"]


@pytest.mark.parametrize(
    ("values", "partition_by"),
    [
        (np.array([-128, 1, 2, 127], "int8"), ["x"]),
        (np.array([0, 1, 2**53, 2**64 - 1], "uint64"), []),
        (np.array([-(2**63), -2, 2**53, 2**53 + 1]), []),
        (np.array([False, True]), ["x"]),
        (np.array([-math.inf, 0, 1.5, 2**53, 2**53 + 2, 2.0**64]), []),
        ([Decimal("-1.50"), Decimal("1.49"), Decimal("127.00")], []),
        ([Decimal("-1.5"), Decimal(2**53 + 1), Decimal(10**30)], []),
    ],
)
def test_numbers_compare_by_value(side, tmp_path, values, partition_by):
    nb.write({"x": values, "n": range(len(values))}, tmp_path, partition_by=partition_by)
    stored = np.asarray(values).tolist()
    for value in NUMBERS:
        for sign, holds in SIGNS.items():
            expected = [n for n, x in enumerate(stored) if holds(x, value)]
            assert matching(side, tmp_path, ["x", sign, value]) == expected, (sign, value)
    expected = [n for n, x in enumerate(stored) if x in NUMBERS]
    assert matching(side, tmp_path, ["x", "in", NUMBERS]) == expected


@pytest.mark.parametrize("unit", ["Y", "M", "D", "s", "ns"])
def test_times_compare_by_value(side, tmp_path, unit):
    days = ["1969-01-01", "2026-01-01", "2027-01-01"]
    nb.write({"x": np.array([*days, "NaT"], f"datetime64[{unit}]"), "n": range(4)}, tmp_path)
    for text in (
        "0001-01-01",
        "2025-12-31 23:59:59.5",
        "2026-01-01",
        "2026-01-01T08:30",
        "9999-12-31",
    ):
        value = np.datetime64(text, "us").item()
        for sign, holds in SIGNS.items():
            expected = [
                n for n, day in enumerate(days) if holds(datetime.fromisoformat(day), value)
            ]
            assert matching(side, tmp_path, ["x", sign, text]) == expected, (sign, text)
    assert matching(side, tmp_path, ["x", "is", None]) == [3]


def test_the_values_that_only_python_has(tmp_path):
    days, spans = [date(2026, 1, 1), date(2026, 1, 2)], np.array([1, 2], "timedelta64[s]")
    ds = nb.write({"day": days, "span": spans, "n": [1, 2]}, tmp_path)
    east = timezone(timedelta(hours=2))
    for name, value in (
        ("n", Fraction(3, 2)),
        ("n", Decimal("1.5")),
        ("n", np.float32(1.5)),
        ("day", datetime(2026, 1, 2, 1, tzinfo=east)),
        ("day", np.datetime64("2026-01")),
        ("span", timedelta(milliseconds=1500)),
    ):
        assert ds.filter([(name, "<=", value)])["n"].tolist() == [1], value
    assert [len(ds.filter([("n", "<", bound)])) for bound in (-math.inf, math.inf)] == [0, 2]
    for name, value in (("n", math.nan), ("n", days[0]), ("day", 5), ("span", days[0])):
        with pytest.raises(nb.Error, match="cannot be compared"):
            ds.filter([(name, "<", value)])


def test_any_column_can_be_asked_for_nulls(side, tmp_path):
    nb.write({"x": nb.Masked(np.ones((3, 2)), [True, False, True]), "n": range(3)}, tmp_path)
    hint = specs.fields({"x": specs.dense("float64", [0, 2]), "n": specs.dense("int64", [0])})
    for sign, expected in (("is", [1]), ("is not", [0, 2])):
        found = side.read(tmp_path, hint, filters=[["x", sign, None]])
        assert dict(found["fields"])["n"]["values"] == expected


def test_lists_of_filters_are_alternatives(tmp_path):
    rows = {"day": [1, 1, 2, 2, 3, None], "w": [5, None, 6, None, 7, 8], "n": range(6)}
    ds = nb.write(rows, tmp_path, partition_by=["day"])
    (third,) = (shard for shard in ds._reader.reader.shards if shard.partition == (3,))
    (tmp_path / third.path).unlink()  # which no alternative needs
    either = [
        [("day", "=", 1), ("w", ">", 0)],
        [("day", "=", 2), ("w", "=", 6)],
        [("day", "is", None)],
    ]
    found = pickle.loads(pickle.dumps(nb.open(tmp_path, filters=either)))
    assert (found["n"].tolist(), found["w"].tolist()) == ([5, 0, 2], [8, 5, 6])
    left = nb.delete(tmp_path, filters=[[("day", ">", 2)], [("day", "=", 1)]])
    assert left["n"].tolist() == [5, 2, 3]
    for bad in ([[]], [[("day", "=", 1)], ("day", "=", 2)]):
        with pytest.raises(nb.Error, match="list of such lists"):
            ds.filter(bad)


def test_a_subset_with_no_nulls_needs_no_fill(tmp_path):
    ds = nb.write({"n": [0, 1, 2], "w": [5, 6, None], "ids": [[1], [2], [None]]}, tmp_path)
    for part in (ds.filter([("n", "<", 2)]), ds.subset(slice(2)), ds.subset([0, 1])):
        for rows in (part[:], next(iter(part.batches(2)))):
            assert (rows["w"].tolist(), rows["ids"].values.tolist()) == ([5, 6], [1, 2])
    for name in ("w", "ids"):
        with pytest.raises(nb.Error, match="null"):
            next(iter(ds.subset([0, 2]).batches(1, columns=[name])))
