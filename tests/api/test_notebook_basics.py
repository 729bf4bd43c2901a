"""A first look at a dataset, and the way to pandas, Arrow, polars and DuckDB."""

import random

import duckdb
import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp

import ndbridge as nb
from support import specs
from support.sides import PythonSide


@pytest.fixture
def ds(tmp_path):
    columns = {
        "id": [2**60 + 1, None, 3],
        "name": ["<b>", "b", None],
        "dense": np.float32([[1, 2], [3, 4], [5, 6]]),
        "sparse": sp.csr_array([[0, 7.0], [0, 0], [8, 0]]),
        "tokens": [[1, 2], [], [3]],
        "day": np.array(["2026-01-01", "2026-01-02", "2026-01-03"], "datetime64[D]"),
    }
    return nb.write(columns, tmp_path, shard_bytes=1)


def test_rows_by_number(ds):
    assert ds.columns == ["id", "name", "dense", "sparse", "tokens", "day"]
    first = ds[0]
    assert (first["id"], first["name"], first["dense"].tolist()) == (2**60 + 1, "<b>", [1, 2])
    assert (ds[-1]["name"], ds[np.int8(1)]["id"]) == (None, None)
    shown = nb.open(ds.path, masked=["id", "name"])
    assert shown[[2, 0]]["dense"].tolist() == [[5, 6], [1, 2]]
    assert shown[np.array([False, True, False])]["dense"].tolist() == [[3, 4]]
    assert list(ds[["day", "dense"]]) == ["day", "dense"]
    with pytest.raises(IndexError):
        ds[3]


def test_head_and_describe_are_dicts_that_show_as_tables(ds):
    head = ds.head(2)
    assert head["dense"].tolist() == [[1, 2], [3, 4]]
    assert "&lt;b&gt;" in head._repr_html_() and "<b>" in repr(head)
    facts = ds.describe()
    assert (facts["name"]["nulls"], facts["name"]["mean"]) == (1, None)
    assert [facts["sparse"][figure] for figure in ("mean", "min", "max")] == [2.5, 0, 8]
    assert facts["tokens"]["std"] == pytest.approx(np.std([1, 2, 3]))


def test_pandas_keeps_integers_beside_nulls(ds):
    frame = ds.to_pandas()
    assert frame["id"][0] == 2**60 + 1 and frame["id"].isna().tolist() == [False, True, False]
    assert np.stack(frame["dense"]).tolist() == [[1, 2], [3, 4], [5, 6]]
    assert frame["day"].dt.day.tolist() == [1, 2, 3]


def test_polars_and_duckdb_read_a_dataset_directly(ds):
    frame = pl.DataFrame(ds)
    assert frame["id"].to_list() == [2**60 + 1, None, 3]
    assert frame["sparse"][2] == {"size": 2, "indices": [0], "values": [8.0]}
    part = ds.subset([2, 0])  # noqa: F841 (DuckDB finds it by its name)
    found = duckdb.sql("select id, dense[2], len(tokens) from part").fetchall()
    assert found == [(3, 6.0, 1), (2**60 + 1, 2.0, 2)]


def test_arrow_s_types_do_not_depend_on_the_rows(tmp_path):
    dense = nb.write({"x": np.eye(2)}, tmp_path / "dense")
    assert dense.subset([]).to_arrow().schema == dense.to_arrow().schema
    nb.write({"x": sp.csr_array(np.eye(2))}, tmp_path / "sparse")
    table = nb.open(tmp_path / "sparse", layouts={"x": "dense"}).to_arrow()
    assert table.equals(dense.to_arrow())


def test_any_table_is_valid_arrow_or_is_refused_by_name(tmp_path):
    made = 0
    for case in range(60):
        path = tmp_path / str(case)
        PythonSide().write(path, [specs.random_table(random.Random(case), 12)], shard_bytes=300)
        try:
            table = nb.open(path).to_arrow()
        except nb.Error as error:
            assert "column" in str(error)
        else:
            table.validate(full=True)
            made += len(table) == 12
    assert made > 30


def test_compare_matches_rows_by_a_key():
    a = {"id": np.array(["a", "b", "c"], object), "x": np.array([[1.0], [2.0], [3.0]])}
    b = {name: column[[2, 0, 1]] for name, column in a.items()}
    assert not nb.compare(a, b)
    assert repr(nb.compare(a, b, key="id")).startswith("PASSED")
    b["x"][0], b["id"][1] = 9, "z"
    report = nb.compare(a, b, key="id")
    assert repr(report).startswith("FAILED")
    assert (report.columns["x"].differing_rows, report.columns["x"].first_row) == (1, 2)
    assert report.columns["id"].differing_rows == 2 and "'z'" in repr(report)
    for keys, message in (([1, 1], "more than one row"), ([1, None], "null")):
        with pytest.raises(nb.Error, match=message):
            nb.compare({"id": keys}, {"id": [1, 2]}, key="id")
