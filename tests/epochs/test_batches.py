"""Batches: one order in both languages, every row once, and resuming."""

import json
import pickle
import random
import re
import threading
import time
from itertools import chain, islice, product

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import SGDClassifier

import ndbridge as nb
from support import specs
from support.forge import manifest_file
from support.orders import dealt_out, order_from_the_specification, steps_from_the_specification
from support.sides import ROOT, PythonSide

pytestmark = pytest.mark.libraries


def numbered(path, rows, shard_rows=10**6):
    return nb.write({"n": np.arange(rows)}, path, shard_bytes=8 * shard_rows)


def test_the_vectors_in_the_specification(side, tmp_path):
    vectors = re.findall(
        r"\| (\d+) \| (-?\d+) \| (\d+) \| (\d+) \| ([\d ]+) \|\n", (ROOT / "FORMAT.md").read_text()
    )
    assert len(vectors) == 3
    for *numbers, start in vectors:
        n, seed, epoch, window = map(int, numbers)
        numbered(tmp_path / str(n), n)
        first = side.batches(
            tmp_path / str(n), batch_size=10, seed=seed, epoch=epoch, window=window
        )[0]
        assert first == list(map(int, start.split()))


def test_order_ranks_and_resuming(side, tmp_path):
    for case in range(40):
        rng, path = random.Random(case), tmp_path / str(case)
        n = rng.choice([0, 1, 17, 256, 700])
        numbered(path, n, rng.choice([30, 100, 1000]))
        seed = rng.choice([None, 0, rng.randint(-(2**63), 2**63 - 1)])
        shuffle = {
            "seed": seed,
            "epoch": rng.randrange(3),
            "window": rng.choice([1, 7, 200, 2**20]),
        }
        shuffle = {} if seed is None else shuffle
        order = order_from_the_specification(n, **shuffle) if shuffle else list(range(n))
        assert sorted(order) == list(range(n))

        size, world = rng.randint(5, 40), min(rng.randint(1, 4), max(n, 1))
        steps = dealt_out(side, path, world, batch_size=size, **shuffle)
        assert list(chain(*steps)) == order, case
        full = dealt_out(side, path, world, batch_size=size, drop_last=True, **shuffle)
        assert list(chain(*full)) == order[: n - n % (size * world)]

        done = len(list(chain(*steps[: rng.randint(0, len(steps))])))
        world = min(rng.randint(1, 4), max(n - done, 1))
        rest = dealt_out(side, path, world, batch_size=rng.randint(5, 40), start=done, **shuffle)
        assert list(chain(*rest)) == order[done:], case


@pytest.mark.parametrize("streams", [None, 1, 12])
def test_no_rank_gets_an_empty_batch_or_fewer_steps(side, tmp_path, streams):
    numbered(tmp_path, 26)
    order = list(chain(*side.batches(tmp_path, batch_size=26, streams=streams)))
    for start, size, world in product(range(23), (1, 2, 5), (2, 3, 4)):
        options = {"batch_size": size, "world_size": world, "start": start, "streams": streams}
        steps = steps_from_the_specification(start, 26, size, world, streams)
        for rank in range(world):
            found = side.batches(tmp_path, rank=rank, **options)
            assert found == [[order[p] for p in step[rank]] for step in steps] and all(found)
    with pytest.raises(nb.Error, match=r"2 row.* left for 3 ranks"):
        side.batches(tmp_path, batch_size=4, world_size=3, start=24, streams=streams)


def test_a_second_pass_may_not_miss_the_same_rows(side, tmp_path):
    point = iter(numbered(tmp_path, 25).batches(10, seed=7, start=10)).checkpoint()
    for options in ({"resume": point}, {"start": 10}, {"drop_last": True}):
        with pytest.raises(nb.Error, match=r"second pass.*epoch"):
            side.passes(tmp_path, batch_size=10, seed=7, **options)
    assert side.passes(tmp_path, batch_size=10, seed=7) == [25, 25]
    assert side.passes(tmp_path, batch_size=5, seed=7, drop_last=True) == [25, 25]
    assert side.passes(tmp_path, batch_size=10, drop_last=True) == [20, 20]
    assert side.passes(tmp_path, batch_size=10, seed=7, drop_last=True, epoch=0) == [20, 20]


def test_every_kind_of_column(side, tmp_path):
    for case in range(12):
        rng, path = random.Random(case), tmp_path / str(case)
        spec = specs.random_table(rng, 25) if case else specs.every_column()
        PythonSide().write(path, [spec], shard_bytes=300)
        for rank in range(2):
            options = {"batch_size": 6, "seed": case, "window": 10, "rank": rank, "world_size": 2}
            for rows, batch in side.batches(path, values=spec, **options):
                assert batch == specs.select(spec, rows), case


@pytest.mark.parametrize("shard_bytes", [1 << 10, 1 << 30])
def test_rows_of_every_length(tmp_path, shard_bytes):
    rng = np.random.default_rng(0)
    lengths = rng.permutation([*range(70), 0, 0, 2**17 - 1, 2**17, 2**17 + 5, 2**18 - 1])
    offsets = np.append(0, lengths.cumsum())
    items = rng.integers(-(2**31), 2**31, (offsets[-1], 2), np.int32)
    ds = nb.write({"x": nb.Ragged(offsets, items)}, tmp_path, shard_bytes=shard_bytes)
    for batch in ds.batches(40, seed=1, row_numbers="row"):
        expected = [items[offsets[row] : offsets[row + 1]] for row in batch["row"]]
        assert np.diff(batch["x"].offsets).tolist() == lengths[batch["row"]].tolist()
        assert np.array_equal(batch["x"].values, np.concatenate(expected))


@pytest.mark.parametrize("seed", [None, 5])
def test_resuming_does_not_read_what_it_skips(side, tmp_path, seed):
    numbered(tmp_path, 64, shard_rows=2)
    options = {"batch_size": 8, "seed": seed, "window": seed and 8}
    whole = side.batches(tmp_path, **options)
    wanted = {row // 2 for batch in whole[5:] for row in batch}
    for number, shard in enumerate(json.loads(manifest_file(tmp_path).read_text())["shards"]):
        if number not in wanted:
            (tmp_path / shard["path"]).unlink()
    assert side.batches(tmp_path, start=40, **options) == whole[5:]
    with pytest.raises(nb.Error, match=r"(?i)no such file"):
        side.batches(tmp_path, **options)


def test_a_sorted_dataset_larger_than_the_window_is_well_mixed(tmp_path):
    ds = nb.write({"label": np.repeat(np.arange(10), 20_000)}, tmp_path, shard_bytes=100_000)
    counts = np.array(
        [np.bincount(b["label"], minlength=10) for b in ds.batches(500, seed=1, window=8000)]
    )
    assert counts.min() > 20
    assert counts.std() < 1.1 * np.sqrt(500 * 0.1 * 0.9)  # what a full shuffle would give


@pytest.mark.parametrize(
    "options",
    [{"batch_size": 0}, {"rank": 1}, {"world_size": 0}, {"start": 6}, {"window": 0}, {"epoch": -1}],
)
def test_bad_options(side, tmp_path, options):
    numbered(tmp_path, 5)
    with pytest.raises(nb.Error, match="must be"):
        side.batches(tmp_path, **{"batch_size": 1} | options)


def test_a_dense_view_is_made_one_batch_at_a_time(tmp_path, monkeypatch):
    nb.write(
        {"x": sp.csr_array(np.eye(1000)), "other": np.arange(1000)}, tmp_path, shard_bytes=4000
    )
    monkeypatch.setenv("NDBRIDGE_MAX_DENSE_BYTES", "100000")
    ds = nb.open(tmp_path, layouts={"x": "dense"})
    for batch in ds.batches(10, columns=["x"], seed=0, row_numbers="row"):
        assert list(batch) == ["x", "row"]
        assert batch["x"].argmax(axis=1).tolist() == batch["row"].tolist()
    with pytest.raises(nb.Error, match="8,000,000 bytes"):
        ds["x"]


def test_padding():
    numbers = nb.Ragged([0, 2, 2, 3], np.int8([1, 2, 3]))
    assert numbers.padded().tolist() == [[1, 2], [0, 0], [3, 0]]
    assert numbers.padded(3, value=-1)[2].tolist() == [3, -1, -1]
    assert numbers.lengths.tolist() == [2, 0, 1]
    assert nb.Ragged([0, 1, 3], numbers).padded().tolist() == [[[1, 2], [0, 0]], [[0, 0], [3, 0]]]
    assert nb.Ragged([0, 0, 1], {"w": np.array(["a"], object)}).padded()["w"].tolist() == [
        [""],
        ["a"],
    ]
    sparse = nb.Ragged([0, 0, 2], sp.csr_array([[0, 1], [2, 0]]))
    if specs.SPARSE_OF_ANY_RANK:
        assert sparse.padded().toarray().tolist() == [[[0, 0], [0, 0]], [[0, 1], [2, 0]]]
    else:
        with pytest.raises(nb.Error, match=r"needs scipy 1\.15"):
            sparse.padded()
    for options in ({"length": 1}, {"value": 0.5}, {"value": 300}):
        with pytest.raises(nb.Error, match=r"length|whole|does not fit"):
            numbers.padded(**options)


def test_padding_cuts_the_side_that_is_named():
    ids = nb.Ragged([0, 4, 4, 5], np.int64([1, 2, 3, 2**62 + 1, 5]))
    assert ids.padded(2, truncate="right").tolist() == [[1, 2], [0, 0], [5, 0]]
    assert ids.padded(2, value=-1, truncate="left").tolist() == [[3, 2**62 + 1], [-1, -1], [5, -1]]
    assert ids.padded(0, truncate="left").shape == (3, 0)
    pairs = nb.Ragged([0, 3], {"id": ids, "w": np.array(["a", "b", "c"], object)})
    cut = pairs.padded(1, truncate="left")
    assert (cut["w"].tolist(), cut["id"].tolist()) == ([["c"]], [[[5, 0, 0, 0]]])
    if specs.SPARSE_OF_ANY_RANK:
        sparse = nb.Ragged([0, 0, 2], sp.csr_array([[0, 1], [2, 0]]))
        assert sparse.padded(1, truncate="left").toarray().tolist() == [[[0, 0]], [[2, 0]]]
    for options in ({"truncate": "left"}, {"length": 2, "truncate": "pre"}, {"length": 2}):
        with pytest.raises(nb.Error, match="truncate"):
            ids.padded(**options)


@pytest.mark.parametrize("options", [{}, {"seed": 3, "epoch": 2}, {"seed": 3, "streams": 6}])
def test_a_run_goes_on_from_a_start_under_another_world_size(tmp_path, options):
    ds, seen = numbered(tmp_path, 1001, shard_rows=90), []
    state = {"start": 0, "epoch": options.get("epoch", 0)}
    for world, size, steps in ((2, 16, 5), (3, 7, 11), (1, 50, 0), (6, 9, 1000)):
        ranks = [
            iter(ds.batches(size, rank=rank, world_size=world, **options | state))
            for rank in range(world)
        ]
        seen += [n for rank in ranks for batch in islice(rank, steps) for n in batch["n"]]
        state["start"] = len(seen)
    assert sorted(seen) == list(range(1001))


def test_prefetch_is_bounded_and_ends_with_its_iterator(tmp_path, monkeypatch):
    from ndbridge.read.view import View

    made, cut = [], View.cut
    monkeypatch.setattr(View, "cut", lambda *arguments: made.append(1) or cut(*arguments))
    before = set(threading.enumerate())
    batches = iter(numbered(tmp_path, 10_000).batches(1, prefetch=3))
    next(batches)
    workers = set(threading.enumerate()) - before
    assert workers
    time.sleep(0.1)
    del batches
    for worker in workers:
        worker.join(30)
        assert not worker.is_alive()
    assert 0 < len(made) <= 4  # groups of small batches


def test_a_dataset_pickles_as_its_path_version_and_view(tmp_path):
    numbered(tmp_path, 100_000)
    data = pickle.dumps(nb.open(tmp_path, dtypes={"n": "int32"}))
    nb.write({"other": [1]}, tmp_path, mode="overwrite")
    assert len(data) < 1000
    assert (pickle.loads(data).version, pickle.loads(data)["n"].dtype) == (1, np.int32)


def test_partial_fit_on_sparse_batches(tmp_path):
    features = sp.csr_array(sp.random(2000, 50, density=0.2, random_state=0))
    labels = features @ np.linspace(-1, 1, 50) > 0
    ds, model = (
        nb.write({"x": features, "y": labels}, tmp_path, shard_bytes=20_000),
        SGDClassifier(random_state=0),
    )
    for epoch in range(5):
        for batch in ds.batches(128, seed=0, epoch=epoch):
            model.partial_fit(batch["x"], batch["y"], classes=[False, True])
    assert model.score(features, labels) > 0.95
