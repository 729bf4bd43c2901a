"""`stack`, in both languages where the test takes a side."""

import pickle
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse as sp

import ndbridge as nb
from support import specs

ROWS = 3000
MEMBERS = ["age", "price", "pair", "paid", "count", "small"]
VIEW = {
    "stack": {"dense": MEMBERS},
    "fill": {"dense": -1, "age": 35.5},
    "dtypes": {"dense": "float32"},
}


@pytest.fixture(scope="module", params=["none", "zstd"])
def table(request, tmp_path_factory):
    """A dataset's path, its columns, and the matrix that `VIEW` shows."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("stacks")
    columns = {
        "id": np.arange(ROWS),
        "price": rng.random(ROWS).round(2),
        "age": nb.Masked(rng.integers(18, 80, ROWS).astype("i4"), rng.random(ROWS) > 0.2),
        "note": ["a", "b"] * (ROWS // 2),
        "paid": rng.random(ROWS) > 0.5,
        "pair": nb.Masked(rng.random((ROWS, 2)), np.arange(ROWS) != 2999),
        "count": np.arange(ROWS) // 3,
        "small": nb.Masked(rng.integers(-9, 9, ROWS).astype("i1"), np.arange(ROWS) < 2000),
    }
    nb.write(columns, path, mode="overwrite", compression=request.param, shard_bytes=40_000)

    def filled(name):
        own, fill = columns[name], VIEW["fill"].get(name, -1)
        return np.where(own.valid, own.values.T, fill).T if isinstance(own, nb.Masked) else own

    return path, columns, np.column_stack(list(map(filled, MEMBERS))).astype("f4")


def matrix_in(spec, name="dense"):
    return specs.build(dict(spec["fields"])[name])


def test_a_stack_takes_the_place_of_its_members(side, table):
    path, _, matrix = table
    hint = specs.fields({"id": None, "dense": None, "note": specs.text([0], [])})
    whole = side.read(path, hint, view=VIEW)
    assert list(dict(whole["fields"])) == ["id", "dense", "note"]
    assert matrix_in(whole).dtype == "f4" and np.array_equal(matrix_in(whole), matrix)
    seen = 0
    for rows, batch in side.batches(
        path, view=VIEW, values=hint, batch_size=700, seed=1, window=999
    ):
        assert np.array_equal(matrix_in(batch), matrix[rows])
        seen += len(rows)
    assert seen == ROWS
    names = ["age", "price", "pair_0", "pair_1", "paid", "count", "small"]
    assert side.feature_names(path, "dense", VIEW) == names


def test_filters_and_keys_name_members(side, table):
    path, columns, matrix = table
    hint = specs.fields({"id": None, "dense": None, "note": specs.text([0], [])})
    filled = side.read(path, hint, view=VIEW, steps=[["filter", [["age", "=", 35.5]]]])
    assert np.array_equal(matrix_in(filled), matrix[~columns["age"].valid])
    part = side.read(path, hint, view=VIEW, steps=[["split", [0.5, 0.5], 7, "count", 0]])
    rows = nb.open(path).split([0.5, 0.5], seed=7, key="count")[0]["id"]
    assert np.array_equal(matrix_in(part), matrix[rows])


def test_statistics_skip_each_members_own_nulls(side, table):
    path, columns, matrix = table
    found = side.statistics(path, "dense", view={"stack": {"dense": ["age", "price", "pair"]}})
    age = columns["age"].values[columns["age"].valid]
    assert found["count"] == [len(age), ROWS, ROWS - 1, ROWS - 1]
    np.testing.assert_allclose(found["mean"][:2], [age.mean(), columns["price"].mean()])
    found = side.statistics(path, "dense", view=VIEW)
    np.testing.assert_allclose(found["std"], matrix.astype(float).std(axis=0))


def test_each_feature_may_have_its_own_fill(side, table):
    view = {"stack": {"age": ["pair", "age"]}, "fill": {"age": [1.0, 2.0, 0.1]}}
    last = [["filter", [["age", "is", None], ["id", ">", 2990]]]]
    hint = specs.fields(dict.fromkeys(table[1]) | {"note": specs.text([0], [])})
    assert matrix_in(side.read(table[0], hint, start=2999, view=view), "age")[0, :2].tolist() == [
        1,
        2,
    ]
    assert set(matrix_in(side.read(table[0], hint, view=view, steps=last), "age")[:, 2]) == {0.1}


@pytest.mark.parametrize(
    "members, shown",
    [
        (["bool", "bool"], "bool"),
        (["bool", "uint8"], "uint8"),
        (["int8", "uint8"], "int16"),
        (["int64", "uint32"], "int64"),
        (["int8", "float16"], "float16"),
        (["int16", "float16"], "float32"),
        (["bfloat16", "float16"], "float32"),
        (["int32", "float32"], "float64"),
        (["int64", "float64"], None),
        (["uint64", "int8"], None),
        (["decimal(5,2)", "float64"], None),
    ],
)
def test_with_no_dtype_it_holds_every_member_exactly(side, members, shown, tmp_path):
    columns = {f"c{n}": specs.dense(dtype, [2], [0, 0]) for n, dtype in enumerate(members)}
    side.write(tmp_path, [specs.fields(columns)])
    view = {"stack": {"x": list(columns)}}
    if shown is None:
        with pytest.raises(nb.SchemaError, match=r"no one type holds.*float32"):
            side.read(tmp_path, view=view)
        view["dtypes"], shown = {"x": "float32"}, "float32"
    assert side.read(tmp_path, view=view) == specs.fields(
        {"x": specs.dense(shown, [2, 2], [0] * 4)}
    )


@pytest.mark.parametrize(
    "view, message",
    [
        ({"stack": {"x": ["price", "note"]}}, "numbers and dense vectors, but 'note' is text"),
        ({"stack": {"x": ["price", "prize"]}}, "no column 'prize'"),
        ({"stack": {"x": ["price"], "y": ["price"]}}, "stacked twice"),
        ({"stack": {"id": ["price"]}}, "would hide a column"),
        ({"stack": {"x": []}}, "column"),
        ({"stack": {"x": ["price"]}, "dtypes": {"price": "float32"}}, "name that stack"),
        ({"stack": {"x": ["price"]}, "dtypes": {"x": "datetime64[s]"}}, "cannot be"),
        ({"stack": {"x": ["count", "paid"]}, "fill": {"x": 0.5}}, "0.5"),
        ({"stack": {"x": ["price", "paid"]}, "fill": {"x": [1.0]}}, "one value or 2"),
        ({"stack": {"x": ["price", "age"]}}, r"nulls in \['age'\]"),
        ({"stack": {"x": ["count", "paid"]}, "dtypes": {"x": "int8"}}, "'count'.*does not fit"),
    ],
)
def test_what_is_refused(side, view, message, table):
    with pytest.raises(nb.Error, match=message):
        side.read(table[0], view=view)


def test_sparse_vectors_are_stacked_only_if_asked(side, tmp_path):
    nb.write({"v": sp.csr_array(np.eye(2)), "n": [1.0, 2.0]}, tmp_path)
    view = {"stack": {"x": ["n", "v"]}}
    with pytest.raises(nb.SchemaError, match="makes it dense"):
        side.read(tmp_path, view=view)
    shown = side.read(tmp_path, view=view | {"layouts": {"v": "dense"}})
    assert matrix_in(shown, "x").tolist() == [[1, 1, 0], [2, 0, 1]]


def test_a_copy_keeps_the_names(side, table, tmp_path):
    side.copy(table[0], tmp_path, view=VIEW)
    copy = nb.open(tmp_path)
    assert np.array_equal(copy["dense"], table[2]) and copy.feature_names("dense")[1] == "price"


def test_groups_mixes_and_pickles(table):
    path, _, matrix = table
    ds = pickle.loads(pickle.dumps(nb.open(path, **VIEW)))
    groups = pickle.loads(pickle.dumps(ds.groups("count").filter([("count", ">=", 10)])))
    assert groups.columns == ds.columns and len(groups) == 990
    both = nb.mix([ds.filter([("paid", "=", paid)]) for paid in (False, True)], [0.3, 0.7])
    for batch in both.batches(500, seed=1, window=1000):
        assert np.array_equal(batch["dense"], matrix[batch["id"]])
    for batch in groups.batches(100, seed=1, window=300):
        assert np.array_equal(batch["dense"].values, matrix[batch["id"].values])
    assert np.array_equal(ds.take([7, 2])["dense"], matrix[[7, 2]])
    assert np.array_equal(np.stack(ds.to_pandas()["dense"]), matrix)
    assert nb.compare(ds, {"id": ds["id"], "dense": matrix, "note": ds["note"]}).ok
    with pytest.raises(nb.Error, match="same stack="):
        nb.concat([ds, nb.open(path, **VIEW | {"fill": {"dense": 0}})])
    with pytest.raises(nb.SchemaError, match="only in the stack 'dense'"):
        ds["price"]


def test_a_null_never_takes_its_rows_other_values_along(table, tmp_path):
    ds = nb.open(table[0], stack={"x": ["price", "age"]}).select(["x"])
    for read in (ds.to_arrow, lambda: nb.write(ds, tmp_path), lambda: next(iter(ds.batches(1)))):
        with pytest.raises(nb.Error, match=r"nulls in \['age'\].*fill="):
            read()
    with pytest.raises(nb.Error, match="masked= cannot"):
        nb.open(table[0], stack={"x": ["age"]}, masked=["x"])
    assert len(ds.subset(table[1]["age"].valid).to_arrow()) == table[1]["age"].valid.sum()
    assert ds.filter([("age", ">", 0)])["x"].shape[1] == 2


def test_in_a_notebook(table):
    for fill in (VIEW["fill"], {}):
        ds = nb.open(table[0], **VIEW | {"fill": fill})
        assert "pair_0" in ds._repr_html_() and "price: " in repr(ds.head(9))
        price = ds.describe()["dense"]["features"][1]
        assert price["name"] == "price" and price["mean"] == pytest.approx(table[1]["price"].mean())
        assert ds.plot("dense").axes[0].get_xticklabels()[0].get_text() == "age"


def test_decimals_with_a_dtype(tmp_path):
    nb.write({name: [Decimal("1.25"), Decimal("2.50")] for name in "abc"}, tmp_path)
    ds = nb.open(tmp_path, stack={"x": list("abc")}, dtypes={"x": "float32"})
    assert sorted(next(iter(ds.batches(2, seed=0)))["x"].tolist()) == [[1.25] * 3, [2.5] * 3]
