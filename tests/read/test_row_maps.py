"""Row maps choose the rows that explicit numbers would, in little memory."""

import pickle
import random
import tracemalloc

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.read import flag_maps
from support import specs
from support.forge import edit_manifest
from support.orders import places_in_subsets
from support.sides import ScalaSide

ROWS = 3 * flag_maps.BLOCK + 5


def parts_by_the_specification(codes, fractions, seed):
    def mix(key, numbers):
        z = np.uint64(key) + (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        return z ^ z >> np.uint64(31)

    draws = mix(mix(1, np.array([seed], np.uint64))[0], codes.astype(np.uint64)) >> np.uint64(11)
    return np.searchsorted(np.cumsum(fractions)[:-1], draws / 2**53, "right")


def derived(rng, whole, ds, rows):
    """A random subset, its rows as explicit numbers, and the step that makes it in Scala."""
    numpy, count = np.random.default_rng(rng.randrange(99)), len(rows)
    kinds = "slice slice mask numbers either filter day split key concat concat"
    match rng.choice(kinds.split()):
        case "slice":
            ends = (rng.choice([None, rng.randint(-count, count)]) for _ in "ab")
            part = slice(*ends, rng.choice([1, 1, 1, 1, 2, 7, -1, -3]))
            found = range(count)[part]
            step = ["slice", found.start, found.start + len(found)]
            return ds.subset(part), rows[part], step if part.step == 1 else ["subset", [*found]]
        case "mask":
            mask = numpy.random(count) < rng.choice([0.0005, 0.5, 1])
            return ds.subset(mask), rows[mask], as_step(mask)
        case "numbers":
            numbers = numpy.integers(0, count or 1, count // 2)
            numbers = rng.choice([numbers, np.unique(numbers)])
            return ds.subset(numbers), rows[numbers], ["subset", numbers.tolist()]
        case "either":
            least = rng.randrange(ROWS)
            either = [[("n", ">", least), ("k", "!=", 3)], [("n", "<", 9)]]
            mask = (rows > least) & (rows % 50 != 3) | (rows < 9)
            return ds.filter(either), rows[mask], as_step(mask)
        case "filter":
            both = [("n", ">", least := rng.randrange(ROWS)), ("k", "!=", 3)]
            return ds.filter(both), rows[(rows > least) & (rows % 50 != 3)], ["filter", both]
        case "day":
            others = [("day", "!=", day := rng.randrange(12))]
            return ds.filter(others), rows[rows // 1001 != day], ["filter", others]
        case "concat":
            other, more, step = derived(rng, whole, whole, np.arange(ROWS))
            step = ["between", str(whole.path), [step]]
            return nb.concat([other, ds, other]), np.concatenate([more, rows, more]), step
        case kind:
            fractions = rng.choice([[1], [0.8, 0.2], [0.3, 0, 0.5, 0.1, 0.1]])
            part, seed = rng.randrange(len(fractions)), rng.randrange(2**40)
            kind = "key" if ds._reader.lineage.is_picked else kind
            key, codes = ("k", rows % 50) if kind == "key" else (None, np.arange(count))
            kept = rows[parts_by_the_specification(codes, fractions, seed) == part]
            step = ["split", fractions, seed, key, part]
            return ds.split(fractions, seed=seed, key=key)[part], kept, step


def as_step(mask):
    return ["mask", "".join(np.where(mask, "1", "0"))]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    n = np.arange(ROWS)
    rows = {"n": n, "k": n % 50, "day": n // 1001}
    path = nb.write(rows, tmp_path_factory.mktemp("rows"), partition_by=["day"]).path
    return nb.open(path, version=1)


@pytest.mark.parametrize("seed", range(80))
def test_a_subset_has_the_rows_of_explicit_numbers(whole, scala, tmp_path, seed):
    rng, ds, rows, steps = random.Random(seed), whole, np.arange(ROWS), []
    for _ in range(rng.randint(1, 4)):
        ds, rows, step = derived(rng, whole, ds, rows)
        steps.append(step)
    if seed % 2:
        ds = pickle.loads(pickle.dumps(ds))
        steps.append(["through", str(tmp_path / "subset.ser")])
    assert np.array_equal(ds["n"], rows)
    picks = np.random.default_rng(seed).integers(0, len(rows) or 1, min(len(rows), 99))
    assert np.array_equal(ds.take(picks)["n"], rows[picks])
    assert ds.to_arrow(columns=["n"])["n"].to_pylist() == rows.tolist()
    assert {key["day"] for key in ds.partitions} == set(rows // 1001)
    with places_in_subsets():
        for batch in ds.batches(999, seed=seed, window=2000, row_numbers="#"):
            assert np.array_equal(batch["n"], rows[batch["#"]])

    asked = {"version": 1, "steps": steps, "rows": picks.tolist()}
    read, taken, batches = scala.ask("numbers", whole.path, **asked)
    assert (read, taken) == (rows.tolist(), rows[picks].tolist())
    assert sum(len(places) for places, _ in batches) == len(rows)
    assert all(found == rows[places].tolist() for places, found in batches)


@pytest.mark.parametrize("key", [None, "k"])
def test_unpickling_a_split_hashes_nothing(whole, monkeypatch, key):
    part = whole.split([0.5, 0.5], key=key)[0]
    data = pickle.dumps(part)
    monkeypatch.setattr(flag_maps, "hashes", None)
    assert len(pickle.loads(data)) == len(part)


def test_scala_restores_a_split_by_key_without_its_keys(scala, tmp_path):
    path, file = tmp_path / "rows", tmp_path / "part.ser"
    expected = nb.write({"k": np.arange(100)}, path).split([0.5, 0.5], key="k")[0]["k"]
    scala.ask("serialize", path, steps=[["split", [0.5, 0.5], 0, "k", 0]], to=str(file))
    for shard in path.rglob("*.safetensors"):
        shard.write_bytes(b"")
    with pytest.raises(nb.errors.DamagedError):
        scala.read(path)
    assert scala.ask("count serialized", file) == len(expected)


def repeated(path, times):
    """A dataset that lists one shard of 2^20 rows many times."""
    nb.write({"n": np.arange(2**20).astype(np.uint8)}, path)

    def repeat(manifest):
        manifest["shards"] *= times
        for column in (manifest["schema"], *manifest["schema"]["fields"]):
            column["rows"] *= times

    edit_manifest(path, repeat)
    return nb.open(path)


@pytest.mark.parametrize(
    ("make", "bits_for_a_row"),
    [
        (lambda ds: nb.concat([ds.subset(slice(5, None)), ds.subset(slice(None, None, -2))]), 0.01),
        (lambda ds: ds.split([0.8, 0.2]), 0.1),
        (lambda ds: ds.filter([("n", ">", 9)]), 1.2),
        (lambda ds: ds.split([0.8, 0.2], key="n"), 1.2),
    ],
)
def test_what_a_subset_holds(tmp_path, make, bits_for_a_row):
    ds = repeated(tmp_path, 16)
    ds.verify(), ds.statistics("n")  # so that the shards are open already
    tracemalloc.start()
    kept = make(ds)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(kept)
    assert 8 * held < bits_for_a_row * len(ds)


@pytest.fixture(scope="module")
def scale():
    """A JVM whose heap holds nothing of other tests."""
    side = ScalaSide()
    yield side
    side.close()


@pytest.mark.jvm
@pytest.mark.parametrize(
    ("steps", "bits_for_a_row"),
    [
        ([["slice", 5, 2**24], ["between", "PATH", []]], 0.1),
        ([["split", [0.8, 0.2], 0, None, 0]], 0.1),
        ([["filter", [["n", ">", 9]]]], 1.2),
        ([["split", [0.8, 0.2], 0, "n", 0]], 1.2),
    ],
)
def test_what_a_subset_holds_in_scala(scale, tmp_path, steps, bits_for_a_row):
    rows = len(repeated(tmp_path, 16))
    steps = [[str(tmp_path) if item == "PATH" else item for item in step] for step in steps]
    held = scale.ask("weigh", tmp_path, steps=steps)
    assert 8 * held < bits_for_a_row * rows


def test_rows_past_two_to_the_31(scala, tmp_path):
    ds = repeated(tmp_path, 2**11 + 1)
    both = nb.concat([ds.subset(slice(3, None)), ds])
    last = both.subset(slice(2**32, None)).split([0.5, 0.5], key="n")[1]
    stored = np.arange(2**32, len(both))
    stored = stored[parts_by_the_specification((stored + 3) % 256, [0.5, 0.5], 0) == 1]
    assert np.array_equal(last["n"], (stored + 3) % 256)
    options = {"seed": 1, "window": 2**16, "start": 2**32, "row_numbers": "#"}
    with places_in_subsets():
        batch = next(iter(both.batches(100, **options)))
    assert batch["#"].max() > 2**31
    assert np.array_equal(batch["n"], (batch["#"] + 3) % 256)

    steps = [["slice", 3, len(ds)], ["concat", str(tmp_path)]]
    order = {"batch_size": 100, "seed": 1, "window": 2**16, "start": 2**32, "limit": 1}
    [[numbers, values]] = scala.batches(tmp_path, steps=steps, values=True, **order)
    assert numbers == batch["#"].tolist()
    assert values == specs.describe({"n": batch["n"]}, {"fields": [("n", None)]})
    steps += [["slice", 2**32, len(both)], ["split", [0.5, 0.5], 0, "n", 1]]
    found = scala.read(tmp_path, steps=steps, start=len(last) - 50)
    assert found == specs.describe(last[-50:], {"fields": [("n", None)]})
