from itertools import chain, pairwise

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.api.batch_source import Batches, BatchIterator
from ndbridge.epochs.steps import Steps
from support.orders import buckets_from_the_specification, numbers_in


def histories(path, lengths, **options):
    """Each item of a history is its row's number."""
    ids = np.arange(len(lengths))
    history = nb.Ragged(np.cumsum([0, *lengths]), ids.repeat(lengths))
    return nb.write({"id": ids, "history": history}, path, **options)


@pytest.mark.parametrize("case", range(24))
def test_the_order_is_the_specified_one_from_any_step_and_for_any_worker(tmp_path, case):
    rng = np.random.default_rng(case)
    lengths = rng.integers(0, 30, rng.choice([3, 61, 602]))
    ds = histories(tmp_path, lengths, shard_bytes=9000, compression=["none", "zstd"][case % 2])
    size, world, window = int(rng.choice([1, 5, 20])), case % 3 + 1, int(rng.choice([70, 1000]))
    seed, epoch = (None, 0) if case % 4 == 0 else (case, 2)
    options = {"seed": seed, "epoch": epoch, "world_size": world, "drop_last": case % 5 == 0}
    options |= {"streams": 6 if case % 7 < 2 else None, "row_numbers": "row"}
    for rank in range(world):
        plain = ds.batches(size, rank=rank, window=seed and window, **options)._steps.settings
        steps = [b["id"].tolist() for b in Batches(ds, plain, Steps(plain, even=True), True)]
        expected = buckets_from_the_specification(steps, lengths, len(ds), seed, epoch, window)
        own = options | {"rank": rank, "window": window, "bucket_by": "history"}
        running, points = iter(batches := ds.batches(size, **own)), []
        for step in expected:
            points.append(running.checkpoint())
            batch = next(running)
            assert batch["id"].tolist() == batch["row"].tolist() == step
            assert batch["history"].values.tolist() == np.repeat(step, lengths[step]).tolist()
        assert len(batches) == len(expected) and next(running, None) is None
        points.append(running.checkpoint())
        for step in {0, len(points) // 2, max(len(points) - 3, 0), len(points) - 2, -1}:
            rest = ds.batches(size, resume=points[step], columns=["id"], **own)
            assert [b["id"].tolist() for b in rest] == [*expected, None][step:][:-1]
        worker = BatchIterator(ds._reader, ds._view, batches._steps, lambda: None, 1, 3)
        assert [b["id"].tolist() for b in worker] == expected[1::3]


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({}, [[0, 23, 46], [69, 92, 115], [138, 161, 184]]),
        ({"seed": 7}, [[201, 293, 86], [151, 289, 82], [284, 123, 8]]),
        (
            {"seed": -1, "epoch": 3, "window": 64, "rank": 1, "world_size": 2},
            [[279, 3, 59], [251, 123, 31], [52, 213, 282]],
        ),
    ],
)
def test_vectors(tmp_path, options, first):
    ds = histories(tmp_path, np.arange(300) * 7 % 23)
    assert numbers_in(ds, 3, bucket_by="history", **options)[:3] == first


@pytest.mark.parametrize("skewed", [False, True])
def test_padding_adds_little_and_the_batches_are_shuffled(tmp_path, skewed):
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(3, 1.2, 20_000) if skewed else rng.uniform(1, 401, 20_000)
    ds = histories(tmp_path, lengths.astype(int).clip(1, 400))
    options = {"seed": 7, "bucket_by": "history", "world_size": 4}
    ranks = [[b["history"].lengths for b in ds.batches(32, rank=r, **options)] for r in range(4)]
    assert len(set(map(len, ranks))) == 1
    assert sum(map(sum, chain(*ranks))) == len(ds["history"].values)
    assert sum(b.max() * len(b) for b in chain(*ranks)) < 1.15 * len(ds["history"].values)
    assert 0.4 < np.mean([a.mean() < b.mean() for a, b in pairwise(ranks[0])]) < 0.6


def test_mixes_groups_and_null_lists(tmp_path):
    ds = histories(tmp_path / "a", np.arange(200) % 10)
    mixed = nb.mix([ds.subset(slice(50)), ds.subset(slice(50, None))], [0.5, 0.5])
    batches = numbers_in(mixed, 10, seed=1, bucket_by="history")
    assert sorted(chain(*batches)) == sorted(chain(*numbers_in(mixed, 10, seed=1)))
    assert max(np.ptp(np.array(batch) % 10) for batch in batches) <= 1
    groups = nb.write({"q": ds["history"].values, "x": np.zeros(900)}, tmp_path / "b").groups("q")
    assert all(len(set(b["x"].lengths)) == 1 for b in groups.batches(10, seed=1, bucket_by="x"))
    nb.write({"h": [[1, 2], None, [3], []]}, tmp_path / "c")
    assert numbers_in(nb.open(tmp_path / "c", masked="h"), 2, bucket_by="h") == [[1, 3], [2, 0]]


def test_mistakes(tmp_path):
    ds, options = histories(tmp_path, np.arange(100)), {"seed": 7, "bucket_by": "history"}
    point = iter(ds.batches(10, **options)).checkpoint()
    for size, changes, message in [
        (5, {"resume": point}, "same bucket_by, batch_size"),
        (10, {"resume": point, "world_size": 2}, "world_size"),
        (10, {"resume": point, "drop_last": True}, "drop_last"),
        (10, {"resume": point, "bucket_by": None}, "bucket_by"),
        (10, {"start": 10}, "only from resume="),
        (10, {"bucket_by": "id"}, "column of lists, but 'id' is int64"),
        (10, {"bucket_by": "nothing"}, "no column 'nothing'"),
        (10, {"bucket_by": ["history"]}, "name of one column"),
    ]:
        with pytest.raises(nb.Error, match=message):
            ds.batches(size, **options | changes)
    assert list(ds.subset([]).batches(10, **options)) == []
