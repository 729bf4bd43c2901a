import pickle
from collections import Counter
from itertools import chain

import numpy as np
import pytest
import scipy.sparse as sp

import ndbridge as nb
from support.orders import mixed_from_the_specification, numbers_in


def sources(folder, sizes, **options):
    """The column `id` numbers the rows through all of them."""
    firsts = np.cumsum([0, *sizes])
    ids = [np.arange(first, first + size) for first, size in zip(firsts, sizes, strict=False)]
    return [nb.write({"id": i}, folder / str(n), **options) for n, i in enumerate(ids)]


def ids_of(mixed, batch_size=64, **options):
    return [int(n) for batch in mixed.batches(batch_size, **options) for n in batch["id"]]


@pytest.mark.parametrize("case", range(25))
def test_the_order_is_the_specified_one(tmp_path, case):
    rng = np.random.default_rng(case)
    sizes = rng.choice([1, 7, 90, 400, 3000], rng.integers(1, 6)).tolist()
    shares = rng.dirichlet(np.full(len(sizes), 5))
    rows, window = int(rng.integers(200, 1500)), int(rng.choice([50, 700, 1 << 20]))
    seed, epoch = None if case % 5 == 0 else case - 9, int(rng.integers(4))
    compression = ["none", "zstd"][case % 2]
    parts = sources(tmp_path, sizes, shard_bytes=2000, compression=compression)
    options = {"seed": seed, "epoch": epoch, "window": None if seed is None else window}
    found = ids_of(nb.mix(parts, shares, rows=rows), **options)
    homes = np.searchsorted(np.cumsum(sizes), found, "right")
    counts = np.bincount(homes, minlength=len(sizes))
    assert counts.sum() == rows and np.abs(counts - shares * rows).max() < 1
    assert found == mixed_from_the_specification(sizes, counts.tolist(), seed, epoch, window)
    so_far = np.cumsum(homes[:, None] == np.arange(len(sizes)), axis=0)
    assert np.abs(so_far - np.arange(1, rows + 1)[:, None] * counts / rows).max() < 1.5


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({}, [210, 10, 0, 211, 11, 212, 213, 1, 12, 214]),
        ({"seed": 7}, [945, 161, 9, 1185, 209, 521, 413, 8, 113, 682]),
        ({"seed": -1, "epoch": 3, "window": 64}, [909, 37, 8, 769, 155, 713, 1180, 3, 70, 643]),
    ],
)
def test_vectors(tmp_path, options, first):
    mixed = nb.mix(sources(tmp_path, [10, 200, 1000]), [0.2, 0.3, 0.5], rows=500)
    assert ids_of(mixed, **options)[:10] == first


def test_no_row_repeats_before_its_source_is_used_up(tmp_path):
    mixed = nb.mix(sources(tmp_path, [30, 1000]), [0.2, 0.8], rows=250)
    drawn = list(chain(*(ids_of(mixed, seed=7, epoch=epoch, window=100) for epoch in range(10))))
    for first, size in ((0, 30), (30, 1000)):
        own = [n for n in drawn if first <= n < first + size]
        passes = [own[start : start + size] for start in range(0, len(own) - size + 1, size)]
        assert all(sorted(one) == list(range(first, first + size)) for one in passes)
        assert len(set(map(tuple, passes))) == len(passes) > 1


def test_a_tiny_source_goes_through_many_passes(tmp_path):
    mixed = nb.mix(sources(tmp_path, [3, 5000]), [0.9, 0.1], rows=100_000)
    counts = Counter(ids_of(mixed, 4096, seed=1))
    assert [counts[n] for n in (0, 1, 2, 3, 5002)] == [30_000] * 3 + [2, 2]


def test_ranks_deal_one_order_and_resume_under_another_world_size(tmp_path):
    mixed = pickle.loads(pickle.dumps(nb.mix(sources(tmp_path, [70, 900]), [0.3, 0.7])))
    options = {"seed": 7, "window": 200}
    whole = ids_of(mixed, epoch=2, **options)
    assert len(whole) == len(mixed) == 970
    running = iter(mixed.batches(10, epoch=2, rank=1, world_size=3, **options))
    assert set([next(running)["id"].tolist() for _ in range(7)][-1]) < set(whole[180:210])
    point = running.checkpoint()
    ranks = [numbers_in(mixed, 16, resume=point, rank=r, world_size=5, **options) for r in range(5)]
    steps = [sorted(chain(*step)) for step in zip(*ranks, strict=True)]
    assert steps == [sorted(whole[start : start + 80]) for start in range(210, 970, 80)]


def test_a_checkpoint_holds_the_shares(tmp_path):
    parts = sources(tmp_path, [70, 900])
    point = iter(nb.mix(parts, [0.3, 0.7]).batches(10, seed=7)).checkpoint()
    others = [nb.mix(parts, [0.4, 0.6]), nb.mix(parts, [0.3, 0.7], rows=9), nb.concat(parts)]
    for other in [*others, nb.mix(parts[::-1], [0.3, 0.7])]:
        with pytest.raises(nb.Error, match="cannot resume"):
            other.batches(10, seed=7, resume=point)


def test_subsets_of_one_dataset_keep_their_values_and_source_rows(tmp_path):
    x = sp.random(500, 40, 0.1, "csr", random_state=0)
    ds = nb.write({"x": x, "click": np.arange(500) % 10 == 0}, tmp_path, shard_bytes=3000)
    mixed = nb.mix([ds.filter([("click", "=", flag)]) for flag in (True, False)], [0.25, 0.75])
    for batch in mixed.batches(20, seed=3, source_rows="row"):
        assert batch["click"].sum() == 5 and (batch["x"] != x[batch["row"]]).nnz == 0


@pytest.mark.parametrize(
    "shares", [[0.5], [0.5, 0.6], [-0.5, 1.5], [np.nan, 1], [0, 0], [1, 3], "ab", None, [1.0]]
)
def test_bad_shares(tmp_path, shares):
    with pytest.raises(nb.Error, match="share"):
        nb.mix(sources(tmp_path, [3, 4]), shares)


def test_other_mistakes(tmp_path):
    a, b = sources(tmp_path, [3, 4])
    halves = [0.5, 0.5]
    for message, call in {
        "dataset 1 of the mix is empty": lambda: nb.mix([a, b.subset([])], halves),
        "list of one or more datasets": lambda: nb.mix(a, [1]),
        "rows must be": lambda: nb.mix([a, b], halves, rows=0),
        "no column in common": lambda: nb.mix([a, nb.write({"y": [1]}, tmp_path / "y")], halves),
        "no column 'y'": lambda: nb.mix([a, b], halves).batches(2, columns=["y"]),
        "dataset 0 would never be drawn": lambda: nb.mix([a, b], [0.01, 0.99]),
        "no streams": lambda: nb.mix([a, b], halves).batches(2, streams=2),
        "one version": lambda: nb.mix([a, b], halves).batches(2, source_rows="row"),
    }.items():
        with pytest.raises(nb.Error, match=message):
            call()


@pytest.mark.parametrize(("size", "world"), [(4, 8), (1, 16), (2, 8), (8, 4), (3, 5)])
def test_each_rank_gets_each_source_at_its_share(tmp_path, size, world):
    mixed = nb.mix(sources(tmp_path, [15_000, 1000]), [15 / 16, 1 / 16])
    ranks = [ids_of(mixed, size, seed=7, rank=rank, world_size=world) for rank in range(world)]
    assert len(set(chain(*ranks))) == 16_000
    assert all(abs(sum(n >= 15_000 for n in rank) * world / 1000 - 1) < 0.1 for rank in ranks)
