"""Reading datasets in Python: rows, columns and the view options."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import ndbridge as nb

pytestmark = pytest.mark.libraries

VALID = [True, False, True]


@pytest.fixture
def path(tmp_path):
    columns = {
        "n": np.arange(3),
        "holes": nb.Masked(np.array([1.0, np.nan, 3.0]), VALID),
        "text": ["a", None, ""],
        "sparse": nb.Masked(sp.csr_array(([-0.0, 9.0, 2.0], [1, 0, 0], [0, 1, 2, 3])), VALID),
        "lists": [[1, None], None, [3, 4]],
    }
    nb.write(columns, tmp_path, shard_bytes=1)
    return tmp_path


def test_rows(tmp_path):
    ds = nb.write(
        {"n": np.arange(100_000), "x": np.zeros((100_000, 9))}, tmp_path, shard_bytes=10**6
    )
    assert (len(ds), "n" in ds, str(ds.schema)) == (
        100_000,
        True,
        "{'n': int64, 'x': dense float64[9]}",
    )
    assert ds[-2:]["n"].tolist() == [99_998, 99_999]
    assert ds[5:0:-2]["n"].tolist() == [5, 3, 1]
    assert ds[9:3]["x"].shape == (0, 9)
    assert ds.take([70_000, 3, -1, 3], columns=["n"])["n"].tolist() == [70_000, 3, 99_999, 3]
    assert not ds[10:20]["x"].flags.owndata
    for misuse, builtin in (
        (lambda: ds["y"], KeyError),
        (lambda: ds[3.5], TypeError),
        (lambda: ds.take([100_000]), IndexError),
        (lambda: ds.take([True]), TypeError),
    ):
        with pytest.raises(nb.Error, match=r"row|column") as caught:
            misuse()
        assert isinstance(caught.value, builtin)


def test_nulls_must_be_asked_for_even_in_rows_that_have_none(path):
    assert nb.open(path)["n"].tolist() == [0, 1, 2]
    with pytest.raises(nb.Error, match=r"column 'holes': it holds 1 null.*masked=.*fill="):
        nb.open(path)[:1]


def test_masked(path):
    ds = nb.open(path, masked=["n", "holes", "lists"], dtypes={"holes": "int8"})
    assert ds["n"].valid.tolist() == [True] * 3
    assert list(ds["holes"]) == [1, None, 3]
    assert list(ds["lists"][0]) == [1, None]


def test_fill(path):
    ds = nb.open(path, fill={"holes": -1, "text": "?", "sparse": 7, "lists": 0})
    assert ds["holes"].tolist() == [1, -1, 3]
    assert ds["text"].tolist() == ["a", "?", ""]
    assert ds["sparse"].toarray().tolist() == [[0, 0], [7, 7], [2, 0]]
    assert [row.tolist() for row in ds["lists"]] == [[1, 0], [], [3, 4]]
    for fill in ({"lists": 0.5}, {"holes": "x"}, {"text": 0}):
        with pytest.raises(nb.Error, match=r"cannot fill|no whole"):
            nb.open(path, fill=fill)[next(iter(fill))]


def rows_of(column):
    if isinstance(column, dict):
        return {name: rows_of(field) for name, field in column.items()}
    if isinstance(column, nb.Ragged):
        return list(map(rows_of, column))
    return (column.toarray() if sp.issparse(column) else column).tolist()


def second_null(values):
    return nb.Masked(values, [True, False])


@pytest.mark.parametrize(
    ("column", "fill", "expected"),
    [
        ([[1, 2], None, []], [7], [[1, 2], [7], []]),
        ([[1], None], np.array([2**53 + 1, 0]), [[1], [2**53 + 1, 0]]),
        ([[1], None], [], [[1], []]),
        ([["a"], None], ("b", "c"), [["a"], ["b", "c"]]),
        ([[[1], None], None], [7], [[[1], [7]], []]),
        ([[[1], None], None], [[7], []], [[[1], []], [[7], []]]),
        ([[{"n": 1}], None], [{"n": 7}], [{"n": [1]}, {"n": [7]}]),
        ([{"a": [1], "b": 2}, None], {"a": [7], "b": 0}, {"a": [[1], [7]], "b": [2, 0]}),
        (second_null(np.ones((2, 2), "float32")), [7, 0.5], [[1, 1], [7, 0.5]]),
        (second_null(sp.csr_array(np.eye(2))), [0, 7], [[1, 0], [0, 7]]),
        (second_null(np.ones((2, 1, 2))), [[7, 8]], [[[1, 1]], [[7, 8]]]),
        (nb.Ragged([0, 2], second_null(np.ones((2, 2)))), [7, 8], [[[1, 1], [7, 8]]]),
    ],
)
def test_a_list_as_fill(tmp_path, column, fill, expected):
    nb.write({"x": column}, tmp_path / "holes")
    assert rows_of(nb.open(tmp_path / "holes", fill={"x": fill})["x"]) == expected
    nb.convert(tmp_path / "holes", tmp_path / "filled", fill={"x": fill})
    assert rows_of(nb.open(tmp_path / "filled")["x"]) == expected


@pytest.mark.parametrize(
    ("column", "fill", "message"),
    [
        ([[1], None], [0.5], "no whole int64"),
        ([[1], None], ["a"], "cannot fill"),
        ([["a"], None], [1], "expected text"),
        ([[1], None], [[7]], "shape"),
        ([[1], [2]], [[7]], "shape"),
        ([[1], None], [None], "null itself"),
        ([[1, None]], [7], "give a single value"),
        ([1, None], [7], "shape"),
        (second_null(np.ones((2, 2))), [7], r"shape \(2,\)"),
        (second_null(sp.csr_array(np.eye(2))), [1, 2, 3], r"shape \(2,\)"),
        ([{"a": 1}, None], {"a": 0, "b": 0}, "no field 'b'"),
        ([[{"a": 1}], None], {"b": 0}, "no field 'b'"),
        ([[1], None], {"a": 0}, "only a struct"),
    ],
)
def test_a_fill_that_does_not_fit(tmp_path, column, fill, message):
    nb.write({"x": column}, tmp_path)
    with pytest.raises(nb.Error, match=message):
        nb.open(tmp_path, fill={"x": fill})["x"]


def test_densifying_keeps_negative_zero(path):
    dense = nb.open(path, fill={"sparse": 0}, layouts={"sparse": "dense"})["sparse"]
    assert dense.tobytes() == np.array([[0, -0.0], [0, 0], [2, 0]]).tobytes()


def test_lists_become_dense(path):
    ds = nb.open(path, fill={"lists": 0}, masked="lists", shapes={"lists": (2, 1)})
    assert ds.take([0, 2], columns="lists")["lists"].values.tolist() == [[[1], [0]], [[3], [4]]]


def test_sparse_half_floats_are_widened_for_scipy(tmp_path):
    ds = nb.write({"x": sp.csr_array([[0, 0.5]])}, tmp_path, dtypes={"x": "float16"})
    assert (ds.schema["x"].dtype, ds["x"].dtype, ds["x"].data.tolist()) == (
        "float16",
        "float32",
        [0.5],
    )


@pytest.mark.parametrize(
    "options",
    [
        {"masked": ["nope"]},
        {"masked": True},
        {"dtypes": "float32"},
        {"dtypes": {"text": "int8"}},
        {"layouts": {"n": "compact"}},
        {"layouts": {"text": "dense"}},
        {"shapes": {"sparse": (5,)}},
        {"shapes": {"sparse": (-1,)}},
        {"version": 0},
    ],
)
def test_bad_options_fail_on_open(path, options):
    with pytest.raises(nb.Error, match=r"column|must|expected|element type"):
        nb.open(path, **options)


def test_a_pandas_frame_and_appended_decimals(tmp_path):
    frame = pd.DataFrame(
        {"at": pd.to_datetime(["2020-01-01 01:00+01:00"]), "price": [Decimal("1.25")]}
    )
    nb.write(frame, tmp_path)
    ds = nb.write(frame.assign(price=[Decimal(3)]), tmp_path, mode="append")
    assert ds["at"][0] == np.datetime64("2020-01-01T00:00")
    assert list(map(str, ds["price"])) == ["1.25", "3.00"]
