"""Batches with streams: one order in both languages, of which a rank has whole streams."""

import random
import re

import numpy as np
import pytest

import ndbridge as nb
from support.orders import steps_from_the_specification, streams_from_the_specification
from support.sides import ROOT


def test_the_vectors_in_the_specification(side, tmp_path):
    row = r"\| (\d+) \| (\d+) \| (-?\d+) \| (\d+) \| (\w+) \| (below 2\^25|[\d,]+) \| ([\d ]+) \|"
    vectors = re.findall(row, (ROOT / "FORMAT.md").read_text())
    assert len(vectors) == 3
    for n, streams, seed, epoch, window, size, start in vectors:
        width = 1 if "below" in size else int(size.replace(",", "")) // int(n)
        nb.write({"x": np.zeros((int(n), width), np.uint8)}, tmp_path / n)
        options = {"streams": int(streams), "seed": int(seed), "epoch": int(epoch)}
        options["window"] = None if window == "default" else int(window)
        assert side.batches(tmp_path / n, batch_size=10, **options)[0] == [*map(int, start.split())]


def test_order_ranks_and_resuming(side, tmp_path):
    for case in range(40):
        rng, path = random.Random(case), tmp_path / str(case)
        n, streams = rng.choice([0, 1, 17, 256, 701]), rng.choice([1, 4, 6, 24])
        nb.write({"n": np.arange(n)}, path, shard_bytes=rng.choice([800, 8000]))
        options = {"seed": None, "epoch": 0, "window": 2**20}
        if case % 4:
            options = {"seed": rng.randint(-(2**63), 2**63 - 1), "epoch": rng.randrange(3)}
            options["window"] = rng.choice([7, 200, 2**20])
        order = streams_from_the_specification(n, streams, **options)
        assert sorted(order) == list(range(n))
        options = options if case % 4 else {}

        world, size = rng.randint(1, 4), rng.randint(5, 40)
        start = rng.choice([0, rng.randint(0, n)])
        world = min(world, max(n - start, 1))
        options |= {"streams": streams, "world_size": world, "batch_size": size, "start": start}
        steps = steps_from_the_specification(start, n, size, world, streams)
        for rank in range(world):
            expected = [[order[p] for p in step[rank]] for step in steps]
            assert side.batches(path, rank=rank, **options) == expected, case


@pytest.mark.parametrize(("streams", "world_size"), [(8, 8), (64, 8), (64, 1)])
@pytest.mark.parametrize("width", [1, 200])
def test_data_sorted_by_label_is_mixed_as_well_as_in_the_default_order(
    tmp_path, streams, world_size, width
):
    """Past 32 MiB, blocks are fewer and larger, so the wide rows take that path."""
    columns = {"label": np.repeat(np.arange(10), 20_000), "x": np.zeros((200_000, width), np.uint8)}
    ds = nb.write(columns, tmp_path)

    def spread(**options):
        """Of each label's count in a step, over all ranks."""
        options |= {"columns": ["label"], "seed": 1, "window": 40_000, "world_size": world_size}
        ranks = [ds.batches(1000 // world_size, rank=r, **options) for r in range(world_size)]
        counts = [[np.bincount(b["label"], minlength=10) for b in rank] for rank in ranks]
        return np.sum(counts, axis=0).std()

    assert spread(streams=streams) < 1.1 * spread()


def test_there_must_be_a_stream(side, tmp_path):
    nb.write({"n": [1, 2]}, tmp_path)
    with pytest.raises(nb.Error, match="streams"):
        side.batches(tmp_path, batch_size=1, streams=0)
