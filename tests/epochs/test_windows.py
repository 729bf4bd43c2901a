"""What a window holds, and that its batches are those of the last release."""

import json
import pickle
import tracemalloc
from unittest import mock

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.arrays import kernel, loops, twin
from ndbridge.arrays.packed import DICTIONARY, Packed, alike, unpacked
from ndbridge.format import sources
from ndbridge.read import loading, reader
from support import epochs
from support.forge import edit_manifest
from support.releases import in_release

pytestmark = pytest.mark.kernel


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    in_release("0.3.0", "from support.epochs import *\nwrite()\nsave()", folder)
    return folder


@pytest.mark.parametrize("thins", [False, True])
@pytest.mark.parametrize("loop", [kernel, twin], ids=["kernel", "twin"])
def test_batches_are_those_of_the_last_release(released, monkeypatch, loop, thins):
    monkeypatch.chdir(released)
    monkeypatch.setattr(loops, "chosen", loop)
    if thins:  # as if the data were large
        monkeypatch.setattr(reader, "STREAM_BYTES", 0)
        monkeypatch.setattr(loading, "STREAM_BYTES", 50_000)
    expected = pickle.loads((released / "digests").read_bytes())
    assert len(set(expected.values())) > 10
    assert epochs.digests() == expected


def test_a_batch_that_is_changed_affects_no_other(released):
    def spoil(value):
        if isinstance(value, np.ndarray):
            value[...] = np.zeros((), value.dtype)
        else:
            parts = value if isinstance(value, dict) else vars(value)
            for name in list(parts):
                if hasattr(parts[name], "__len__") and not isinstance(parts[name], tuple):
                    spoil(parts[name])
                parts[name] = None

    for path in ("plain", "zstd"):
        ds = nb.open(released / path, masked=epochs.NULLS)
        for options in ({}, {"seed": 1, "row_numbers": "#"}):
            expected = [epochs.digest(batch) for batch in ds.batches(100, **options)]
            for _ in range(2):
                for batch, digest in zip(ds.batches(100, **options), expected, strict=True):
                    assert epochs.digest(batch) == digest
                    spoil(batch)


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_each_distinct_string_is_made_once(tmp_path, compression):
    ds = nb.write({"city": ["Oslo", "Lima"] * 5000}, tmp_path, compression=compression)
    cities = [city for batch in ds.batches(10, seed=0) for city in batch["city"]]
    assert len(set(map(id, cities))) == 2


@pytest.mark.parametrize(("window", "decoding"), [(None, 1), (3000, 2)])
def test_rows_that_fit_are_kept_from_epoch_to_epoch(released, monkeypatch, window, decoding):
    def decodes(ds, epoch):
        with mock.patch.object(kernel, "decode", wraps=kernel.decode) as decode:
            batches = ds.batches(500, seed=1, epoch=epoch, window=window)
            found.setdefault(epoch, set()).add(tuple(map(epochs.digest, batches)))
        return decode.called

    found = {}
    roomy, tight = (
        nb.open(released / "zstd", masked=epochs.NULLS, cache_bytes=n) for n in (10**8, 9)
    )
    assert [decodes(roomy, epoch) for epoch in range(4)] == [epoch < decoding for epoch in range(4)]
    assert all(decodes(tight, epoch) for epoch in range(4))
    assert [len(digests) for digests in found.values()] == [1] * 4


def test_a_cast_fails_only_for_a_value_that_is_shown(tmp_path):
    columns = {name: np.arange(9000) % 300 for name in "abc"} | {
        "x": np.arange(9000) // 8999 * 1e300
    }
    for compression in ("none", "zstd"):
        nb.write(columns, path := tmp_path / compression, compression=compression)
        for dtypes in ({"a": "uint8"}, {"x": "float32"}):
            ds = nb.open(path, dtypes=dtypes)
            (batch,) = ds.filter([("a", "<", 256)]).batches(9000, seed=0)
            assert (batch["a"] == batch["b"]).all() and not batch["x"].any()
            with pytest.raises(nb.Error, match="does not fit"):
                list(ds.batches(9000, seed=0))


def test_a_shard_that_differs_does_not_widen_its_column():
    usual = Packed(np.zeros(1000, np.uint8), np.dtype("f8"), DICTIONARY, np.zeros(1, "u8"))
    parts = alike([usual, np.array([0.5, 2.5])])
    assert [part.words.itemsize for part in parts] == [1, 1]
    assert unpacked(parts[1]).tolist() == [0.5, 2.5]


def test_the_default_window_holds_512_mib(side, tmp_path):
    nb.write({"x": np.zeros((1024, 1024), np.uint8)}, tmp_path)

    def repeat(manifest):
        manifest["shards"] *= 1000
        for column in (manifest["schema"], *manifest["schema"]["fields"]):
            column["rows"] *= 1000

    edit_manifest(tmp_path, repeat)
    (shard,) = tmp_path.glob("shards/*")
    window = 2**29 * 1024 // shard.stat().st_size
    options = {"batch_size": 5, "seed": 1, "start": 1_023_995}
    [(_, point)] = side.checkpoints(tmp_path, window=window, **options)
    assert json.loads(iter(nb.open(tmp_path).batches(5, seed=1)).checkpoint())["window"] == window
    assert side.checkpoints(tmp_path, batch_size=5, seed=1, resume=point) == []
    with pytest.raises(nb.Error, match=r"window.1048576"):
        side.checkpoints(tmp_path, **options)


@pytest.mark.parametrize(
    ("first_batch", "share"),
    [
        (lambda ds: next(iter(ds.batches(8, seed=0, prefetch=0))), 0.2),  # a byte for a double
        (lambda ds: next(iter(ds.batches(8, seed=0, prefetch=0, rank=1, world_size=16))), 0.08),
        (lambda ds: next(iter(ds.subset(slice(0, None, 50)).batches(8, seed=0, prefetch=0))), 0.08),
        (lambda ds: ds.take(np.arange(0, len(ds), 50)), 0.08),
    ],
)
def test_a_window_holds_narrow_words_of_the_rows_that_it_gives(tmp_path, first_batch, share):
    block = np.random.default_rng(0).integers(0, 9, (1024, 512)).astype(float)
    ds = nb.write(({"x": block} for _ in range(48)), tmp_path, compression="zstd")
    next(iter(ds.subset([0]).batches(1)))  # a process's first epoch reserves a block, untouched
    tracemalloc.start()
    first_batch(ds)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < share * 48 * block.nbytes


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_small_shards_are_read_once_mappings_run_short(tmp_path, monkeypatch, compression):
    columns = {"n": np.arange(200), "text": list(map(str, range(200)))}
    ds = nb.write(columns, tmp_path, shard_bytes=8, compression=compression)
    monkeypatch.setattr(sources, "_MOST_MAPPINGS", len(sources._mappings) + 50)
    real, made = sources._map, []
    monkeypatch.setattr(sources, "_map", lambda *a, **k: made.append(a) or real(*a, **k))
    batch = next(iter(ds.batches(200, seed=0)))
    assert sorted(batch["n"]) == ds["n"].tolist() == list(range(200))
    assert list(map(int, batch["text"])) == batch["n"].tolist() and 0 < len(made) < 100
