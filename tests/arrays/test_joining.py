"""An append, an update, `concat` and `mix` take the same values."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import ndbridge as nb
from support.converted import listed

pytestmark = pytest.mark.libraries


def shown(ds):
    return ds.to_arrow()["x"].to_pylist()


def decimals(*texts):
    return pa.array(map(Decimal, texts), pa.decimal128(9, 2)).to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize(
    ("stored", "given", "expected"),
    [
        ([30, 40], [50, None], [50, None]),
        ([True, False], [True, np.nan], [True, None]),
        ([0.5, 1.5], decimals("0.25", "3"), [0.25, 3.0]),
        (decimals("1", "2"), [0.25, 3.0], [Decimal("0.25"), Decimal("3.00")]),
        (np.array([1, 2], "int64"), np.array([3, 4], "int32"), [3, 4]),
    ],
)
def test_what_an_append_takes_an_update_takes(tmp_path, stored, given, expected):
    nb.write(pd.DataFrame({"n": [1, 2], "x": stored}), tmp_path)
    frame = pd.DataFrame({"n": [1, 2], "x": given})
    assert repr(shown(nb.update(tmp_path, frame, key="n"))) == repr(expected)
    assert repr(shown(nb.write(frame, tmp_path, mode="append"))) == repr(expected * 2)


def test_nan_stays_nan_among_floats_and_is_no_gap_in_numpy(tmp_path):
    frame = pd.DataFrame({"x": [1.0, np.nan]})
    assert repr(shown(nb.write(frame, tmp_path / "floats"))) == "[1.0, nan]"
    nb.write({"x": [1]}, tmp_path / "whole")
    for wrong in ({"x": np.array([1, np.nan])}, frame + 0.5):
        with pytest.raises(nb.SchemaError, match="would change") as caught:
            nb.write(wrong, tmp_path / "whole", mode="append")
        assert "overwrite" not in str(caught.value)


def test_booleans_with_a_gap_start_a_column_of_booleans(tmp_path):
    frame = pd.DataFrame({"n": [1, 2]}).merge(pd.DataFrame({"n": [1], "x": [True]}), how="left")
    assert repr(shown(nb.write(frame, tmp_path))) == "[True, None]"


def test_a_decimal_that_no_float_holds_is_refused(tmp_path):
    nb.write({"x": [0.5]}, tmp_path)
    with pytest.raises(nb.SchemaError, match="would change"):
        nb.write({"x": [Decimal("0.12345678901234567890123")]}, tmp_path, mode="append")


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (np.array([1], "int32"), [2**40], [1, 2**40]),
        ([1], [0.5], [1.0, 0.5]),
        ([0.5], [Decimal("0.25")], [0.5, 0.25]),
        (["a"], [None], ["a", None]),
        ([[1], [2, 3]], [np.array([4], "int8"), np.array([], "int8")], [[1], [2, 3], [4], []]),
        (np.eye(2), [[5.0, 6.0]], [[1.0, 0.0], [0.0, 1.0], [5.0, 6.0]]),
    ],
)
def test_concat_and_mix_join_types(tmp_path, a, b, expected):
    parts = [nb.write({"x": x}, tmp_path / name) for name, x in (("a", a), ("b", b))]
    both = nb.concat(parts)
    assert repr(shown(both)) == repr(shown(nb.write(both, tmp_path / "copy"))) == repr(expected)
    assert both.describe()["x"]["rows"] == len(expected)
    both.verify()
    if None not in expected:
        shares = [len(part) / len(both) for part in parts]
        for source in (both, nb.mix(parts, shares)):
            (batch,) = source.batches(9, seed=0)
            assert sorted(listed(batch["x"])) == sorted(expected)


def test_a_column_that_only_some_datasets_have_is_null_in_the_others(tmp_path):
    nb.write({"n": [1, 2]}, tmp_path / "a")
    nb.write({"n": [3, 4], "x": [1.5, 2.5]}, tmp_path / "b")
    parts = [nb.open(tmp_path / name) for name in "ab"]
    both = nb.concat(parts)
    assert shown(both) == [None, None, 1.5, 2.5]
    assert both.filter([("x", ">", 2)])["n"].tolist() == [4]
    assert both.select(["n"]).take([3, 0])["n"].tolist() == [4, 1]
    (batch,) = nb.mix(parts, [0.5, 0.5]).batches(4, columns=["n"])
    assert sorted(batch["n"]) == [1, 2, 3, 4]


def test_a_value_that_the_joined_type_would_change_is_refused(tmp_path):
    parts = [nb.write({"x": [x]}, tmp_path / str(x)) for x in (2**53 + 1, 0.5)]
    with pytest.raises(nb.SchemaError, match="would change"):
        nb.concat(parts)["x"]


def test_shares_may_be_rounded_to_float32(tmp_path):
    ds, weights = nb.write({"n": np.arange(5)}, tmp_path), np.array([3, 5, 7], "float32")
    assert len(nb.mix([ds] * 3, weights / weights.sum())) == 15


def to_polars(ds):
    return pytest.importorskip("polars").from_arrow(ds.to_arrow())


@pytest.mark.parametrize("frame_of", [nb.Dataset.to_arrow, nb.Dataset.to_pandas, to_polars])
def test_a_frame_can_be_written_back(tmp_path, frame_of):
    gaps = np.array([True, False])
    rows = {
        "n": [1, 2],
        "sparse": sp.eye(2, 5, format="csr"),
        "dense": np.eye(2, dtype="float32"),
        "image": np.ones((2, 2, 3), "uint8"),
        "ids": [[1], [2, 3]],
        "age": nb.Masked(np.array([2**60 + 1, 0]), gaps),
        "paid": nb.Masked(gaps, gaps),
        "note": ["a", None],
        "price": [Decimal("0.10"), None],
        "day": np.array([1, 2], "datetime64[D]"),
    }
    ds = nb.write(rows, tmp_path)
    expected, frame = ds.to_arrow().to_pylist(), frame_of(ds)
    assert nb.update(tmp_path, frame, key="n").to_arrow().to_pylist() == expected
    after = nb.write(frame, tmp_path, mode="append")
    assert after.to_arrow().to_pylist() == expected * 2
    assert [*map(str, after.schema.values())] == [*map(str, ds.schema.values())]


@pytest.mark.parametrize("frame_of", [nb.Dataset.to_arrow, nb.Dataset.to_pandas])
def test_an_overwrite_with_a_frame_keeps_sparse_vectors(tmp_path, frame_of):
    ds = nb.write({"v": sp.eye(2, 5, format="csr")}, tmp_path)
    found = nb.write(frame_of(ds), tmp_path, mode="overwrite")["v"]
    assert found.toarray().tolist() == np.eye(2, 5).tolist()
