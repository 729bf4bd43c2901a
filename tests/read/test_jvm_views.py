"""The options of `open` show the same values in Scala as in Python."""

import numpy as np
import pytest
import scipy.sparse as sp

import ndbridge as nb
from support import specs


def second_null(values):
    return nb.Masked(values, [True, False])


SPARSE = sp.csr_array(([-0.0, 2.0], [1, 0], [0, 1, 2]))


def options(view):
    return {key: {"x": value} for key, value in view.items()}


@pytest.mark.parametrize(
    ("column", "view"),
    [
        ([1, None], {"fill": 2**53 + 1}),
        ([0.5, None], {"fill": -1, "dtypes": "float32"}),
        ([True, None], {"fill": False, "dtypes": "uint8"}),
        (["a", None], {"fill": "?"}),
        ([1, 2], {"fill": 0}),
        ([[1, None], None], {"fill": 0}),
        ([[1, 2], None, []], {"fill": [7]}),
        ([[1], None], {"fill": []}),
        ([["a"], None], {"fill": ["b", "c"]}),
        ([[[1], None], None], {"fill": [7]}),
        ([[[1], None], None], {"fill": [[7], []]}),
        ([{"a": [1], "b": 2}, None], {"fill": {"a": [7], "b": 0}}),
        ([{"a": 1, "b": None}, None], {"fill": 5}),
        (second_null(np.ones((2, 2), "float32")), {"fill": [7.0, 0.5]}),
        (second_null(np.ones((2, 1, 2))), {"fill": [[7, 8]]}),
        (second_null(np.ones((2, 2))), {"fill": 3}),
        (second_null(SPARSE), {"fill": 0}),
        (second_null(SPARSE), {"fill": 7}),
        (second_null(SPARSE), {"fill": [0, 7]}),
        (second_null(SPARSE), {"fill": 0, "layouts": "dense"}),
        (nb.Ragged([0, 2], second_null(np.ones((2, 2)))), {"fill": [7, 8]}),
        ([[1, 2], None], {"fill": [3, 4], "shapes": [2, 1]}),
        (np.eye(2), {"layouts": "sparse", "dtypes": "int8"}),
        (np.eye(4), {"shapes": [2, 2]}),
        (np.eye(2), {"layouts": "ragged"}),
    ],
)
def test_the_same_values(tmp_path, scala, column, view):
    nb.write({"x": column}, tmp_path / "a")
    expected = nb.open(tmp_path / "a", **options(view))
    found = scala.read(tmp_path / "a", view=options(view))
    assert found == specs.describe(expected[:], found)
    assert scala.batches(tmp_path / "a", view=options(view), batch_size=9, values=1)[0][1] == found
    scala.copy(tmp_path / "a", tmp_path / "b", view=options(view))
    assert nb.compare(tmp_path / "b", expected[:])
    copy = nb.write(expected, tmp_path / "c")
    assert nb.compare(copy, expected[:]) and copy.schema == nb.open(tmp_path / "b").schema


@pytest.mark.parametrize(
    ("column", "view"),
    [
        ([[1], None], {"fill": [0.5]}),
        ([[1], None], {"fill": ["a"]}),
        ([["a"], None], {"fill": [1]}),
        ([[1], None], {"fill": [[7]]}),
        ([[1, None]], {"fill": [7]}),
        ([1, None], {"fill": [7]}),
        (["a", None], {"fill": 0}),
        (second_null(np.ones((2, 2))), {"fill": [7]}),
        (second_null(SPARSE), {"fill": [1, 2, 3]}),
        ([{"a": 1}, None], {"fill": {"a": 0, "b": 0}}),
        ([[1], None], {"fill": {"a": 0}}),
        (["a"], {"dtypes": "int8"}),
        ([300], {"dtypes": "int8"}),
        (["a"], {"layouts": "dense"}),
        (SPARSE, {"shapes": [5]}),
    ],
)
def test_the_same_refusals(tmp_path, scala, column, view):
    nb.write({"x": column}, tmp_path)
    with pytest.raises(nb.Error, match="'x'"):
        nb.open(tmp_path, **options(view))["x"]
    with pytest.raises(nb.Error, match="column 'x'"):
        scala.read(tmp_path, view=options(view))


@pytest.mark.parametrize("view", [{"fill": 0}, {"dtypes": "int8"}, {"shapes": [1]}])
def test_an_option_for_no_column_is_refused_on_opening(tmp_path, scala, view):
    nb.write({"y": [1]}, tmp_path)
    with pytest.raises(nb.Error, match="'x'"):
        scala.ask("history", tmp_path, view=options(view))


@pytest.mark.parametrize("partition_by", [None, ["x"]])
@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        (["=", 0], [1, 2]),
        (["!=", 0], [0]),
        (["<", 1], [1, 2]),
        (["not in", [1]], [1, 2]),
        (["is", None], [2]),
        (["is not", None], [0, 1]),
    ],
)
def test_filters_see_filled_values(side, tmp_path, partition_by, condition, rows):
    nb.write({"n": [0, 1, 2], "x": [1, 0, None]}, tmp_path, partition_by=partition_by)
    filters = [["x", *condition]]
    for how in ({"filters": filters}, {"steps": [["filter", filters]]}):
        found = side.read(tmp_path, view={"fill": {"x": 0}}, **how)
        assert sorted(dict(found["fields"])["n"]["values"]) == rows


def test_a_fill_need_only_fit_the_type_that_is_shown(side, tmp_path):
    nb.write({"x": [1, None]}, tmp_path / "a")
    side.copy(tmp_path / "a", tmp_path / "b", view=options({"fill": 35.5, "dtypes": "float32"}))
    assert nb.open(tmp_path / "b")["x"].tolist() == [1, 35.5]
    nb.write({"x": [1, 2]}, tmp_path / "no null yet")
    with pytest.raises(nb.Error, match="'x'"):
        side.partitions(tmp_path / "no null yet", view=options({"fill": 35.5}))


@pytest.mark.parametrize("view", [{"fill": 0}, {"dtypes": "float32"}])
def test_a_view_is_not_written_over_what_is_stored(side, tmp_path, view):
    nb.write({"x": [0.1, None]}, tmp_path)
    with pytest.raises(nb.Error, match="lose"):
        side.copy(tmp_path, tmp_path, view=options(view), mode="overwrite")
    assert side.copy(tmp_path, tmp_path, mode="overwrite") == 2
