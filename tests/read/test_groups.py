import pickle
from itertools import chain

import numpy as np
import pytest
import scipy.sparse as sp

import ndbridge as nb
from ndbridge.epochs import choice
from ndbridge.read import groups as grouping
from ndbridge.read import shard_reader
from support.orders import numbers_in, order_from_the_specification

SIZES = np.random.default_rng(0).integers(1, 12, 150)
KEYS = np.random.default_rng(1).permutation(1000)[:150]
OFFSETS = np.cumsum([0, *SIZES])
ROWS = OFFSETS[-1]
COLUMNS = {
    "query": KEYS.repeat(SIZES),
    "id": np.arange(ROWS),
    "dense": np.random.default_rng(2).random((ROWS, 3)),
    "sparse": sp.random(ROWS, 50, 0.05, "csr", random_state=3),
    "title": [f"item {n}" for n in range(ROWS)],
    "tags": [list(range(n % 3 + 1)) for n in range(ROWS)],
}


@pytest.fixture(params=["none", "zstd"])
def ds(tmp_path, request, monkeypatch):
    for module in (grouping, shard_reader):
        monkeypatch.setattr(module, "STREAM_BYTES", 3000)
    return nb.write(COLUMNS, tmp_path / "ds", shard_bytes=10_000, compression=request.param)


def check(found, groups):
    ids = np.array([n for g in groups for n in range(OFFSETS[g], OFFSETS[g + 1])], int)
    assert found["query"].tolist() == KEYS[groups].tolist()
    for name in COLUMNS.keys() - {"query"}:
        assert found[name].lengths.tolist() == SIZES[groups].tolist()
    assert found["id"].values.tolist() == ids.tolist()
    assert np.array_equal(found["dense"].values, COLUMNS["dense"][ids])
    assert (found["sparse"].values != COLUMNS["sparse"][ids]).nnz == 0
    assert found["title"].values.tolist() == [COLUMNS["title"][n] for n in ids]
    assert found["tags"].values.lengths.tolist() == (ids % 3 + 1).tolist()


def test_each_way_to_read_gives_whole_groups(ds, tmp_path):
    groups = pickle.loads(pickle.dumps(ds.groups("query")))
    assert len(groups) == 150 and str(groups.schema["sparse"]) == "list<sparse float64[50]>"
    check(groups[:], list(range(150)))
    check(groups[9:4], [])
    check(groups[[5, 149, 5]], [5, 149, 5])
    check(groups.head(3), [0, 1, 2])
    check(nb.write(groups, tmp_path / "copy")[:], list(range(150)))
    assert groups[1]["id"].tolist() == list(range(OFFSETS[1], OFFSETS[2]))
    assert groups["dense"].padded().shape == (150, SIZES.max(), 3)
    assert groups.to_arrow()["id"][2].as_py() == list(range(OFFSETS[2], OFFSETS[3]))
    assert groups.describe()["id"]["max"] == ROWS - 1 and "150 rows" in groups._repr_html_()
    assert nb.compare(groups, nb.open(tmp_path / "copy")).ok
    groups.verify()


@pytest.mark.parametrize("options", [{}, {"seed": 7, "window": 40}, {"seed": 7, "streams": 6}])
@pytest.mark.parametrize("world", [1, 3])
def test_ranks_and_resume(ds, options, world):
    groups, seen = ds.groups("query"), []
    for rank in range(world):
        own = {"rank": rank, "world_size": world, "row_numbers": "row", **options}
        running = iter(groups.batches(8, source_rows="source", **own))
        first = next(running)
        for batch in [first, *groups.batches(5, resume=running.checkpoint(), **own)]:
            check(batch, batch["row"].tolist())
            seen += batch["row"].tolist()
        assert first["source"].values.tolist() == first["id"].values.tolist()
    assert sorted(seen) == list(range(150))
    with pytest.raises(nb.Error, match="groups='query'"):
        ds.batches(8, resume=running.checkpoint(), **own)


def test_the_default_window_counts_the_members(ds, monkeypatch):
    assert numbers_in(ds.groups("query"), 6, seed=7)[0] == [29, 132, 18, 48, 75, 35]
    monkeypatch.setattr(choice, "MOST_WINDOW_ROWS", 300)
    found = list(chain(*numbers_in(ds.groups("query"), 9, seed=7)))
    assert found == order_from_the_specification(150, 7, 0, -(-300 * 150 // int(ROWS)))


def test_subsets_of_groups_and_groups_of_subsets(ds):
    groups = ds.groups("query")
    parts = groups.split([0.7, 0.3], seed=1, key="query")
    for part, rows in zip(parts, ds.split([0.7, 0.3], seed=1, key="query"), strict=True):
        numbers = np.flatnonzero(np.isin(KEYS, rows["query"])).tolist()
        for found in (part, rows.groups("query"), pickle.loads(pickle.dumps(part))):
            check(next(iter(found.batches(150))), numbers)
        assert part.statistics("id").mean == pytest.approx(rows["id"].mean())
    check(groups.filter([("query", "<", 99)])[:], np.flatnonzero(KEYS < 99).tolist())
    check(groups.subset(slice(None, None, -7)).subset([2, 2, 0])[:], [135, 135, 149])
    check(nb.concat([groups.subset([9]), groups.subset([3, 4])])[:], [9, 3, 4])
    assert sum(map(len, groups.split([0.5, 0.5]))) == 150
    for batch in nb.mix(parts, [0.5, 0.5]).batches(10, seed=2):
        check(batch, [KEYS.tolist().index(key) for key in batch["query"]])
    for empty in (groups.subset([]), ds.subset([]).groups("query")):
        check(empty[:], [])
        assert list(empty.batches(4, seed=1)) == [] and empty.describe()["id"]["rows"] == 0


def test_view_options_apply_to_the_members(tmp_path):
    nb.write({"q": ["a", "a", None], "x": np.eye(3), "n": [1, None, 3]}, tmp_path)
    view = {"layouts": {"x": "sparse"}, "dtypes": {"x": "float32"}, "fill": {"n": 9}}
    (batch,) = nb.open(tmp_path, masked="q", **view).groups("q").batches(2)
    assert batch["q"].valid.tolist() == [True, False] and batch["x"].values.dtype == np.float32
    assert batch["x"].values.nnz == 3 and batch["n"].padded().tolist() == [[1, 9], [3, 0]]
    assert nb.open(tmp_path, masked="n").groups("q")["n"].values.valid.tolist() == [1, 0, 1]
    with pytest.raises(nb.Error, match="masked= or in fill="):
        nb.open(tmp_path).groups("q")["n"]


@pytest.mark.parametrize(
    "keys",
    [[1, 2, 3], ["ab", "ba", ""], [b"", b"\0", None], [np.nan, 0.0, None], [None, -(2**63), 0]],
)
def test_a_key_in_two_runs_is_refused(tmp_path, keys):
    a, b, c = keys
    ds = nb.write({"q": [a, a, b, c, c, a], "x": range(6)}, tmp_path)
    assert ds.subset(slice(5)).groups("q")["x"].lengths.tolist() == [2, 1, 2]
    with pytest.raises(nb.Error, match=r"two runs, at the rows 0 and 5.*sortWithinPartitions"):
        ds.groups("q")


def test_mistakes(ds):
    groups = ds.groups("query")
    for message, call in {
        "no column 'nothing'": lambda: ds.groups("nothing"),
        "must hold text, bytes, numbers or times": lambda: ds.groups("dense"),
        "name of one column": lambda: ds.groups(["query", "id"]),
        "already groups": lambda: groups.groups("query"),
        "other groups by the same key": lambda: nb.concat([groups, ds]),
        "list<int64>": lambda: groups.filter([("id", "=", 1)]),
        "do not go to Spark": lambda: groups.to_spark(None),
        "two runs": lambda: nb.concat([ds, ds]).groups("query"),
    }.items():
        with pytest.raises(nb.Error, match=message):
            call()
