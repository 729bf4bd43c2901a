"""Filters, chosen rows, splits and concatenations: the same rows in both languages."""

import json
import pickle
import random
import re
from bisect import bisect_right
from itertools import chain

import numpy as np
import pytest

import ndbridge as nb
from support import days, specs
from support.orders import mix, order_from_the_specification
from support.sides import ROOT, PythonSide

pytestmark = pytest.mark.libraries


def drawn(x, seed):
    return (mix(mix(1, seed), x) >> 11) / 2**53


def random_steps(rng, path, rows):
    """Steps, and the stored rows that they leave. The column k is a row's number modulo 5."""
    steps, kept, is_picked = [], list(range(rows)), False
    names = rng.choices(["filter", "subset", "split", "concat"], k=rng.randint(1, 4))
    for seed, name in enumerate(names, rng.randrange(9)):
        if name == "filter":
            steps.append([name, [["k", "!=", k := rng.randrange(5)]]])
            kept = [row for row in kept if row % 5 != k]
        elif name == "subset":
            chosen = rng.choices(range(-len(kept), len(kept)), k=len(kept))
            steps.append([name, chosen])
            kept = [kept[i] for i in chosen]
        elif name == "split":
            key, part = "k" if is_picked else rng.choice([None, "k"]), rng.randrange(3)
            steps.append([name, [0.5, 0.25, 0.25], seed, key, part])
            draws = [drawn(row % 5 if key else i, seed) for i, row in enumerate(kept)]
            kept = [
                r for r, u in zip(kept, draws, strict=True) if bisect_right([0.5, 0.75], u) == part
            ]
        else:
            steps.append([name, str(path)])
            kept = [*kept, *range(rows)]
        is_picked |= name != "split"
    return steps, kept


def test_a_subset_reads_as_a_dataset_of_its_rows(side, tmp_path):
    for case in range(30):
        rng, path = random.Random(case), tmp_path / str(case)
        spec = specs.random_table(rng, 30)
        spec["fields"].append(["k", specs.dense("int64", [30], [row % 5 for row in range(30)])])
        compression = rng.choice(["none", "zstd"])
        PythonSide().write(path, [spec], shard_bytes=500, compression=compression)
        steps, kept = random_steps(rng, path, 30)
        assert side.read(path, spec, steps=steps) == specs.select(spec, kept), case
        assert side.take(path, [*range(len(kept))][::-2], spec, steps) == specs.select(
            spec, kept[::-2]
        )
        order = {"seed": case, "epoch": 0, "window": 10}
        batches = side.batches(path, values=spec, steps=steps, batch_size=7, **order)
        found = list(chain(*(rows for rows, _ in batches)))
        assert found == order_from_the_specification(len(kept), **order)
        for rows, batch in batches:
            assert batch == specs.select(spec, [kept[row] for row in rows]), case


def test_a_subset_is_copied_compared_and_pickled(tmp_path):
    for case in range(15):
        rng, path = random.Random(case), tmp_path / str(case)
        whole = nb.write({"n": np.arange(40), "k": np.arange(40) % 5}, path, shard_bytes=100)
        steps, kept = random_steps(rng, path, 40)
        subset = PythonSide()._open(path, steps)
        subset.verify()
        assert nb.compare(subset, whole.take(kept)), case
        assert pickle.loads(pickle.dumps(subset))["n"].values.tolist() == kept
        assert nb.write(subset, tmp_path / f"{case} copy")["n"].tolist() == kept


def test_the_vectors_in_the_specification(side, tmp_path):
    vectors = re.findall(r"\| `(\[.*\])` \| ([\d ]+) \|", (ROOT / "FORMAT.md").read_text())
    assert len(vectors) == 2
    for case, (keys, parts) in enumerate(vectors):
        keys, path = json.loads(keys), tmp_path / str(case)
        nb.write({"key": keys, "n": np.arange(len(keys))}, path)
        hint = specs.fields({"key": specs.text([0], []), "n": specs.dense("int64", [0])})
        for part in range(3):
            found = side.read(path, hint, steps=[["split", [0.5, 0.3, 0.2], 7, "key", part]])
            rows = [row for row, wanted in enumerate(parts.split()) if int(wanted) == part]
            assert dict(found["fields"])["n"]["values"] == rows


def test_a_key_keeps_its_side_as_the_dataset_grows(tmp_path):
    users = np.array([f"user {n % 1000}" for n in range(5000)], object)
    before = nb.write({"user": users[:700]}, tmp_path).split([0.8, 0.2], seed=7, key="user")
    grown = nb.write({"user": users[::-1]}, tmp_path, mode="append")
    train, test = (set(part["user"]) for part in grown.split([0.8, 0.2], seed=7, key="user"))
    assert not train & test and 750 < len(train) < 850 and len(train | test) == 1000
    assert set(before[0]["user"]) <= train and set(before[1]["user"]) <= test


def test_a_split_or_filter_pickles_small(tmp_path):
    ds = nb.write({"n": np.arange(200_000)}, tmp_path)
    part = nb.concat([ds.filter([("n", ">", 9)]), ds.subset(slice(5, None)).split([0.5, 0.5])[1]])
    assert len(data := pickle.dumps(part)) < 2000
    assert np.array_equal(pickle.loads(data)["n"], part["n"])


def test_masks_slices_and_view_options(tmp_path):
    nb.write({"n": np.arange(6), "x": [1, None, 3, 4, None, 6]}, tmp_path, shard_bytes=20)
    ds = nb.open(tmp_path, dtypes={"n": "int8"}, fill={"x": -1})
    assert ds.subset(ds["n"] % 2 == 0)["x"].tolist() == [1, 3, -1]
    assert ds.subset(slice(None, None, -2))["n"].tolist() == [5, 3, 1]
    assert ds.subset([])["n"].dtype == np.int8
    assert nb.open(tmp_path).filter([("x", ">", 3)])["x"].tolist() == [4, 6]  # no null is left


def test_a_filter_on_a_partition_opens_no_other_shard(tmp_path):
    ds = nb.write({"day": [1, 2, 2], "n": [5, 6, 7]}, tmp_path, partition_by=["day"])
    (tmp_path / ds._reader.reader.shards[0].path).unlink()
    part = ds.subset([2, 0, 1]).filter([("day", "=", 2), ("n", ">", 0)])
    assert (part["n"].tolist(), part.partitions) == ([7, 6], [{"day": 2}])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (["subset", [3]], "outside"),
        (["split", [80, 20], 0, None, 0], "add up to 1"),
        (["split", [1.5, -0.5], 0, None, 0], "add up to 1"),
        (["split", [1.0], 0, "m", 0], "m"),
        (["filter", [["m", "=", 1]]], "m"),
    ],
)
def test_bad_steps(side, tmp_path, step, message):
    side.write(tmp_path, [days.table(n=[1, 2, 3])])
    with pytest.raises(nb.Error, match=message):
        side.read(tmp_path, steps=[step])


def test_only_datasets_that_fit_are_concatenated(side, tmp_path):
    nb.write({"n": [1]}, tmp_path / "a")
    for number, other in enumerate([{"n": ["1"]}, {"m": [1]}]):
        nb.write(other, path := tmp_path / str(number))
        with pytest.raises(nb.SchemaError):
            side.read(tmp_path / "a", steps=[["concat", str(path)]])


def test_misuse_in_python(tmp_path):
    a, b = (nb.write({"n": [1, 2]}, tmp_path / name) for name in "ab")
    for wrong, message in [
        (lambda: nb.concat([a, nb.open(b.path, dtypes={"n": "int8"})]), "the same dtypes="),
        (lambda: nb.concat([a.path]), "list of one or more datasets"),
        (lambda: nb.concat([a, b]).version, "several datasets"),
        (lambda: a.subset([True]), "one flag for each"),
        (lambda: a.subset([0.5]), "row numbers"),
        (lambda: a.split(0.8), "fractions"),
    ]:
        with pytest.raises(nb.Error, match=message):
            wrong()
