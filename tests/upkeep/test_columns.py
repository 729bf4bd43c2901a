"""Columns that come late and go again, and what the history tells of both."""

from datetime import timedelta

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.upkeep import dropping
from support.days import columns, table
from support.erasure import files_with


@pytest.fixture
def labelled(tmp_path):
    """Two days, of which the first has a late label."""
    nb.write({"day": [1, 1, 2], "n": [1, 2, 3], "x": [7, 8, 9]}, tmp_path, partition_by=["day"])
    nb.update(tmp_path, {"n": [1], "clicked": [1]}, key="n")
    return tmp_path


def test_a_strict_write_may_lack_a_late_column(side, labelled):
    side.write(labelled, [table(day=[3], n=[4], x=[1])], mode="replace")
    side.write(labelled, [table(day=[2], n=[5], x=[1])], mode="replace")
    side.write(labelled, [table(day=[1], n=[6], x=[1])], mode="append")
    side.write(labelled, [table(day=[3], n=[7], x=[1], clicked=[0])], mode="append")
    nb.compact(labelled)
    side.write(labelled, [table(day=[4], n=[8], x=[1])], mode="append")
    found = columns(labelled)
    assert found["n"] == [1, 2, 6, 5, 4, 7, 8]
    assert found["clicked"] == [1, None, None, None, None, 0, None]


def test_it_drops_no_late_value_and_takes_no_other_difference(side, labelled):
    for rows, cause in [
        (table(day=[1], n=[4], x=[1]), "'clicked'.* its data lacks"),
        (table(day=[3], n=[4]), r"lack the columns \['x'\]; correct"),
        (table(day=[3], n=[4], z=[1]), r"lack the columns \['x'\] and add the columns \['z'\];"),
        (table(day=[3], n=[4], x=[1], clickd=[1]), r"rows add the columns \['clickd'\];"),
    ]:
        with pytest.raises(nb.Error, match=cause):
            side.write(labelled, [rows], mode="replace")
    assert nb.open(labelled).version == 2


def test_only_an_update_makes_a_column_late(side, labelled):
    side.write(labelled, [table(day=[1], n=[1], clicked=[1])], mode="overwrite")
    nb.update(labelled, {"n": [1], "clicked": [0]}, key="n")
    with pytest.raises(nb.SchemaError, match=r"lack the columns \['clicked'\]"):
        side.write(labelled, [table(day=[1], n=[2])], mode="append")


def test_an_error_on_a_wide_table_is_short(side, tmp_path):
    wide = {f"feature_{n}": [n] for n in range(300)}
    nb.write(wide, tmp_path)
    with pytest.raises(nb.SchemaError) as caught:
        side.write(tmp_path, [table(feature_0=[1])], mode="append")
    assert len(str(caught.value)) < 400


def test_a_column_file_of_its_own_just_goes(side, labelled):
    before = {*labelled.glob("shards/*")}
    assert list(nb.drop_columns(labelled, ["clicked"]).schema) == ["day", "n", "x"]
    side.vacuum(labelled, 0)
    assert {*labelled.glob("shards/*")} < before
    expected = table(day=[1, 1, 2], n=[1, 2, 3], x=[7, 8, 9])
    assert side.read(labelled, expected) == expected


@pytest.mark.parametrize("keys", [[], ["day"]])
@pytest.mark.parametrize("name", ["note", "late"])
def test_no_file_holds_the_values_after_a_vacuum(tmp_path, keys, name):
    rows = {"day": [1, 2], "n": [1, 2], "note": ["note-secret", "b"]}
    nb.write(rows, tmp_path, partition_by=keys)
    nb.update(tmp_path, {"n": [1], "late": ["late-secret"], "y": [5]}, key="n")
    expected = columns(tmp_path)
    del expected[name]
    assert files_with(tmp_path, f"{name}-secret")
    nb.drop_columns(tmp_path, [name]).verify()
    nb.vacuum(tmp_path, grace=timedelta(0))
    assert not files_with(tmp_path, f"{name}-secret")
    assert columns(tmp_path) == expected


def test_an_embedding_comes_back_at_another_width(tmp_path):
    nb.write({"n": [1, 2], "e": np.ones((2, 4))}, tmp_path, dtypes={"e": "float32"})
    nb.drop_columns(tmp_path, ["e"])
    ds = nb.update(tmp_path, {"n": [2, 1], "e": np.eye(2, 8)}, key="n")
    assert ds["e"].tolist() == np.eye(2, 8)[::-1].tolist()
    assert nb.open(tmp_path, version=1)["e"].shape == (2, 4)
    assert len(nb.write({"n": [3]}, tmp_path, mode="append")) == 3


def test_rows_that_arrive_meanwhile_lose_the_column_too(labelled, monkeypatch):
    real = dropping.results

    def append_first(*arguments):
        monkeypatch.undo()
        nb.write({"day": [3], "n": [4], "x": [1]}, labelled, mode="append")
        return real(*arguments)

    monkeypatch.setattr(dropping, "results", append_first)
    nb.drop_columns(labelled, ["x"]).verify()
    assert columns(labelled) == {
        "day": [1, 1, 2, 3],
        "n": [1, 2, 3, 4],
        "clicked": [1, None, None, None],
    }


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["y"], "no column 'y'"),
        (["day"], "partition column"),
        ([], "one or more"),
        (["day", "n", "x", "clicked"], "leave at least one"),
    ],
)
def test_a_refused_drop(labelled, names, cause):
    with pytest.raises(nb.Error, match=cause):
        nb.drop_columns(labelled, names)
    assert nb.open(labelled).version == 2


def test_the_history_tells_columns_and_changed_rows(side, labelled):
    nb.update(labelled, {"day": [1], "x": [0]}, key="day")
    nb.delete(labelled, filters=[("n", "=", 1)])
    nb.drop_columns(labelled, ["x"])
    side.delete(labelled, [["day", "=", 2]])
    ds = nb.open(labelled)
    assert [(c["mode"], c["columns"], c["changed_rows"]) for c in ds.history[1:]] == [
        ("update", ["clicked"], 1),
        ("update", ["x"], 2),
        ("delete", [], 1),
        ("drop_columns", ["x"], None),
        ("delete", [], 1),
    ]


def test_partitions_and_versions_are_shown_before_many_columns(tmp_path):
    wide = {f"f{n}": [n] for n in range(100)}
    shown = nb.write(wide | {"day": [7]}, tmp_path, partition_by=["day"])._repr_html_()
    assert max(shown.index("partition"), shown.index("commit")) < shown.index("int64")
