"""`as_batch`, and a checkpoint as a version."""

import shutil
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from pyspark.ml.linalg import Vectors

import ndbridge as nb
from support import specs
from support.epochs import described

RAW = {
    "price": [0.1, 2.5, 7.0],
    "age": [30, None, 41],
    "paid": [True, False, True],
    "rank": [1, 2, 3],
    "score": [0.3, None, 0.7],
    "city": ["a", None, "c"],
    "ids": [[1, 2], [], [3]],
    "pair": [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]],
}
STORED = {"price": "float32", "age": "int32", "rank": "int16", "pair": "float32"}
VIEW = {
    "stack": {"dense": ["price", "age", "pair", "paid"]},
    "fill": {"dense": 0.5, "score": 0, "city": ""},
    "dtypes": {"dense": "float32", "ids": "int32", "rank": "float32"},
}
TERMS = sp.csr_array(np.array([[0, 1.5, 0], [0, 0, 0], [2, 0, 0]]))


@pytest.fixture
def path(tmp_path):
    """Its types come from its rows, so no write converts to them."""
    typed = nb.write(RAW, tmp_path / "raw", dtypes=STORED, layouts={"pair": "dense"})
    columns = nb.open(typed.path, masked=["age", "score", "city"])[:]
    return nb.write(columns | {"terms": TERMS, "label": [0, 1, 0]}, tmp_path / "data").path


def same(found, expected):
    return list(found) == list(expected) and described(deepcopy(found)) == described(
        deepcopy(expected)
    )


@pytest.mark.parametrize(
    "form",
    [dict, pa.table, pl.DataFrame, lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype)],
)
@pytest.mark.parametrize("rows", [slice(0, 3), slice(0, 1), slice(1, 2)])
@pytest.mark.parametrize("view", [VIEW, {"masked": ["age", "score", "city"]}])
def test_it_equals_the_batch_of_the_same_rows(path, form, rows, view):
    ds = nb.open(path, **view)
    request = form({name: RAW[name][rows] for name in reversed(RAW)})
    wanted = [name for name in ds.columns if name not in ("terms", "label")]
    (batch,) = ds.subset(rows).batches(3, columns=wanted)
    shutil.rmtree(f"{path}/shards")
    assert same(nb.open(path, **view).as_batch(request), batch)


def test_both_languages_agree(side, path):
    floats = specs.describe(np.array(RAW["price"]), None)
    request = {"paid": specs.dense("bool", [3], [1, 0, 1]), "price": floats}
    request |= {
        "age": specs.masked(specs.dense("int64", [3], [30, 0, 41]), [1, 0, 1]),
        "rank": specs.dense("int64", [3], [1, 2, 3]),
    }
    request |= {"pair": specs.describe(np.array(RAW["pair"]), None)}
    request |= {"terms": specs.describe(TERMS, None)}
    batch = nb.open(path, **VIEW)[["dense", "rank", "terms"]]
    assert side.as_batch(path, specs.fields(request), None, VIEW) == specs.describe(batch, None)
    for change, message in [
        ({"age": None}, r"stack.* needs the columns \['age'\]"),
        ({"agee": specs.dense("int64", [3], [1, 2, 3])}, "no column 'agee'"),
        ({"rank": floats}, "'rank'.*0.1"),
        ({"rank": specs.dense("int64", [3], [1, 2, 1 << 20])}, "'rank'.*does not fit"),
        ({"rank": request["paid"]}, "'rank'.*expected int16"),
        ({"price": specs.dense("int64", [3], [1, 2, (1 << 24) + 1])}, "'price'.*would change"),
        ({"pair": specs.dense("float64", [3, 3], [0] * 9)}, "'pair'.*widths"),
    ]:
        changed = {name: spec for name, spec in (request | change).items() if spec}
        with pytest.raises(nb.Error, match=message):
            side.as_batch(path, specs.fields(changed), None, VIEW)


def test_vectors_of_spark_and_other_sources(path):
    ds = nb.open(path, **VIEW)
    vectors = [Vectors.sparse(3, {1: 1.5}), Vectors.sparse(3, {}), Vectors.sparse(3, {0: 2})]
    assert same(ds.as_batch({"terms": vectors}), ds[["terms"]])
    assert same(ds.as_batch(nb.open(path)), ds[:])
    assert same(ds.as_batch({"rank": [n]} for n in (1, 2, 3)), ds[["rank"]])
    assert same(nb.mix([ds], [1]).as_batch({"rank": np.arange(1.0, 4)}), ds[["rank"]])
    assert same(ds.select(["rank"]).as_batch(RAW), ds[["rank"]])
    groups = ds.groups("rank")
    assert same(groups.as_batch(RAW), groups[["dense", "rank", "score", "city", "ids"]])
    assert groups.as_batch({"rank": [5, 5, 6], "label": [0, 1, 0]})["label"].lengths.tolist() == [
        2,
        1,
    ]


@pytest.mark.parametrize(
    "request_, message",
    [
        ({"rank": [None]}, "'rank'.*null.*fill="),
        ({"rank": [1], "label": [True]}, "'label'.*expected int64"),
        ({"rank": [1], "label": [1, 2]}, "equally long"),
        ({"rank": [1], "city": ["a", "b"]}, "equally long"),
        ({"rank": 1}, "'rank'.*scalar"),
        ({"rank": [[1]]}, "'rank'.*expected int16"),
        ({"price": [None], "paid": [True]}, r"nulls in \['price'\]"),
    ],
)
def test_a_bad_request_names_its_column(path, request_, message):
    with pytest.raises(nb.Error, match=message):
        nb.open(path, stack={"x": ["price", "paid"]}).as_batch(request_)


def test_a_checkpoint_stands_for_its_version(side, tmp_path):
    def point(source):
        return iter(source.batches(1, seed=0)).checkpoint()

    a, b = (nb.write({"n": [n]}, tmp_path / name) for n, name in enumerate("ab"))
    later = nb.write({"n": [2]}, a.path, mode="append")
    nb.write({"n": [3]}, a.path, mode="append")
    copy = shutil.copytree(a.path, tmp_path / "copy")
    mixed = point(nb.mix([b, later], [0.5, 0.5]))
    assert [side.version(p, point(a)) for p in (a.path, copy)] == [1, 1]
    assert [side.version(p, mixed) for p in (a.path, b.path, copy)] == [2, 1, 2]
    with pytest.raises(nb.Error, match="another dataset"):
        side.version(b.path, point(a))
    with pytest.raises(nb.Error, match="open each by its number"):
        side.version(a.path, point(nb.concat([a, later])))
    with pytest.raises(nb.Error, match=r"the text that checkpoint\(\) gave"):
        side.version(a.path, point(a)[:-9])
