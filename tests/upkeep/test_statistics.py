"""Statistics of features, judged by numpy."""

import numpy as np
import pytest
import scipy.sparse as sp

import ndbridge as nb
from ndbridge.arrays import statistics
from ndbridge.upkeep import local

pytestmark = pytest.mark.libraries


def assert_as_numpy(found, values):
    assert found["count"] == (~np.isnan(values)).sum(axis=0).ravel().tolist()
    for name in ("mean", "std", "min", "max"):
        expected = getattr(np, f"nan{name}")(values, axis=0).ravel()
        np.testing.assert_allclose(found[name], expected, rtol=1e-7, err_msg=name)


def test_dense_sparse_and_single_numbers(side, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 6)) * (rng.random((500, 6)) < 0.3)
    x[:, 0], x[:, 1], x[7, 2], x[:, 3] = 0, 1e9 + x[:, 1], np.nan, -1 - rng.random(500)
    columns = {"dense": x.reshape(-1, 2, 3), "sparse": sp.csr_array(x), "n": np.arange(500)}
    nb.write(columns, tmp_path, shard_bytes=5000)
    for steps, rows in (([], slice(None)), ([["subset", [9, 7, 7, 400]]], [9, 7, 7, 400])):
        assert_as_numpy(side.statistics(tmp_path, "dense", steps), x[rows])
        assert_as_numpy(side.statistics(tmp_path, "sparse", steps), x[rows])
        assert_as_numpy(side.statistics(tmp_path, "n", steps), np.arange(500.0)[rows])


def test_nulls_are_skipped_and_a_constant_has_no_spread(side, tmp_path):
    nb.write({"x": [0.1, None, 0.1, 0.1] * 50, "t": ["a"] * 200}, tmp_path, shard_bytes=100)
    found = side.statistics(tmp_path, "x")
    assert found == {"count": [150], "mean": [0.1], "std": [0], "min": [0.1], "max": [0.1]}
    nothing = side.statistics(tmp_path, "x", [["subset", [1]]])
    assert nothing.pop("count") == [0] and np.isnan([*nothing.values()]).all()
    with pytest.raises(nb.SchemaError):
        side.statistics(tmp_path, "t")


def test_a_wide_sparse_column_is_not_made_dense(tmp_path, monkeypatch):
    monkeypatch.setenv("NDBRIDGE_MAX_DENSE_BYTES", "5000000")
    found = nb.write({"x": sp.csr_array(sp.eye(100_000))}, tmp_path).statistics("x")
    np.testing.assert_allclose(found.mean, np.full(100_000, 1e-5))


def test_view_options_apply(tmp_path):
    nb.write({"x": [[1, 2, 3, 4], None, [5, 6, 7, 8]]}, tmp_path)
    assert nb.open(tmp_path).statistics("x").mean.tolist() == [3, 4, 5, 6]
    found = nb.open(tmp_path, shapes={"x": (2, 2)}, fill={"x": [0, 0, 0, 0]}).statistics("x")
    assert found.max.tolist() == [[5, 6], [7, 8]] and not found.min.any()


def test_few_entries_cost_the_width_only_once(tmp_path, monkeypatch):
    rng, width = np.random.default_rng(0), 2**16
    places = np.arange(1000), rng.choice([3, 5, *range(9, width, 99)], 1000)
    x = sp.csr_array((rng.normal(size=1000), places), shape=(1000, width))
    ds = nb.write(({"x": x[i : i + 10]} for i in range(0, 1000, 10)), tmp_path, shard_bytes=200)
    widths, joined = [], statistics._merge_two
    monkeypatch.setattr(
        statistics, "_merge_two", lambda a, b: widths.append(len(a.mean)) or joined(a, b)
    )
    found = ds.statistics("x")
    assert len(widths) > 50 and sum(widths) <= width + 1000
    used = np.unique(places[1])
    figures = {name: values[used].tolist() for name, values in vars(found).items()}
    assert_as_numpy(figures, x[:, used].toarray())
    assert (found.count == 1000).all() and np.count_nonzero(found.std) == len(used)


def test_threads_give_the_same_bits_and_the_first_error(tmp_path, monkeypatch):
    x = np.random.default_rng(0).normal(size=(400, 3))
    ds = nb.write({"x": x}, tmp_path, shard_bytes=240)
    rows = ds.subset(np.arange(900) ** 2 % 400)
    alone = rows.statistics("x")
    monkeypatch.setattr(local, "STREAM_BYTES", 1)
    monkeypatch.setattr(local, "CORES", 4)
    assert nb.compare(vars(rows.statistics("x")), vars(alone)).ok
    np.testing.assert_allclose(alone.std, rows["x"].std(axis=0))
    lost = [shard.path for shard in ds._reader.reader.shards[20:]]
    for path in lost:
        (tmp_path / path).unlink()
    with pytest.raises(nb.errors.NotFoundError, match=lost[0]):
        ds.verify()


def test_lists_of_several_lengths_are_refused_across_tasks(tmp_path):
    nb.write({"x": [None, [1, 2]]}, tmp_path)
    ds = nb.write({"x": [[1, 2, 3]]}, tmp_path, mode="append")
    with pytest.raises(nb.Error, match=r"column 'x': expected rows of shape \(2,\), found \(3,\)"):
        ds.statistics("x")
    assert ds.subset([0]).statistics("x").mean.shape == (0,)
