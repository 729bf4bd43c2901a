"""compression="zstd": what it stores, and that no reader can tell."""

import gc
import json
import os
import random
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np
import pytest
import safetensors
import scipy.sparse as sp

import ndbridge as nb
from ndbridge.arrays import loops
from support import compressible, specs
from support.forge import description_of, manifest_file
from support.specs import numbers

pytestmark = pytest.mark.libraries

ZSTD = {"compression": "zstd"}


def size_of(folder):
    return sum(file.stat().st_size for file in folder.glob("shards/*"))


def test_each_encoding_is_chosen_and_keeps_every_bit(writer, reader, tmp_path):
    writer.save(tmp_path / "x", compressible.table(), **ZSTD)
    assert reader.load(tmp_path / "x", compressible.table()) == compressible.table()
    data = (tmp_path / "x").read_bytes()
    description = description_of(data)
    for name in ("bits", "float32", "delta", "dictionary"):
        assert description["encoded"][name]["encoding"] == name
    assert "codes" in description["root"]["fields"][-1]
    assert dict(safetensors.deserialize(data))["bits"]["dtype"] == "U8"


def test_random_datasets_read_as_plain_ones_do(writer, reader, tmp_path):
    encodings = set()
    for seed in range(25):
        rng, path = random.Random(seed), tmp_path / str(seed)
        spec = specs.select(specs.random_table(rng, 12), rng.choices(range(12), k=400))
        writer.write(path, [spec], shard_bytes=rng.choice([8000, 10**6]), **ZSTD)
        start, stop = sorted(rng.choices(range(401), k=2))
        rows = rng.choices(range(400), k=9)
        assert reader.read(path, spec) == spec, seed
        assert reader.read(path, spec, start=start, stop=stop) == specs.select(
            spec, range(start, stop)
        )
        assert reader.take(path, rows, spec) == specs.select(spec, rows), seed
        for shard in path.glob("shards/*"):
            encodings |= {
                e["encoding"] for e in description_of(shard.read_bytes())["encoded"].values()
            }
    assert {"bits", "delta", "dictionary"} <= encodings


def test_every_kind_in_a_file(writer, reader, tmp_path):
    spec = specs.every_kind()
    spec["fields"][0][1] = specs.select(specs.every_column(), [0, 1, 2] * 70)
    writer.save(tmp_path / "x", spec, **ZSTD)
    assert reader.load(tmp_path / "x", spec) == spec


def large_table():
    """Many chunks of each encoding, and values that only show late that one does not fit."""
    rng, rows = np.random.default_rng(0), 150_000
    late_nan, late_variety = rng.random(rows, np.float32).astype(float), np.zeros((rows, 2))
    late_nan.view(np.int64)[70_000] = 0x7FF0000000000001
    late_variety[5000:45_000], late_variety[55_000:95_000] = rng.random((2, 40_000, 2))
    return {
        "id": np.arange(rows),
        "pixels": rng.integers(0, 5, (rows, 7)).astype(float),
        "terms": sp.csr_array(rng.integers(0, 9, (rows, 6)) // 6 * 1.5),
        "name": np.array(["a", "", "🙂 long" * 9], object)[rng.integers(0, 3, rows)],
        "singles": rng.random((rows, 3), np.float32).astype(float),
        "late NaN": late_nan,
        "late variety": late_variety,
    }


def test_many_chunks_in_both_languages(scala, tmp_path):
    table = large_table()
    nb.write(table, tmp_path / "python", **ZSTD)
    scala.ask("copy", tmp_path / "python", to=str(tmp_path / "scala"), step=33_333, **ZSTD)
    for author in ("python", "scala"):
        ds = nb.open(tmp_path / author)
        assert nb.compare(ds, table).ok
        assert size_of(tmp_path / author) < 0.3 * len(nb.dumps(table))
        for batch in ds.batches(20_000, seed=1, window=50_000):
            assert nb.compare(
                batch, {name: column[batch["id"]] for name, column in table.items()}
            ).ok


def test_what_does_not_compress_is_stored_as_it_is(side, tmp_path):
    values = np.random.default_rng(0).random(20_000).view(np.int64).tolist()
    table = specs.fields({"x": specs.dense("float64", [20_000], values)})
    for compression in ("none", "zstd"):
        side.write(tmp_path / compression, [table], compression=compression)
    assert 0 <= size_of(tmp_path / "zstd") - size_of(tmp_path / "none") <= 64


@pytest.mark.parametrize("values, bytes_each", [(200, 1), (128, 7 / 8)])
def test_a_plane_is_a_frame_only_if_that_saves_a_sixteenth(side, values, bytes_each, tmp_path):
    elements = np.random.default_rng(0).integers(0, values, 16_000).tolist()
    side.save(tmp_path / "x", specs.fields({"x": specs.dense("int64", [16_000], elements)}), **ZSTD)
    sizes = description_of((tmp_path / "x").read_bytes())["encoded"]["x"]["chunk_sizes"]
    assert 0 < sum(sizes) - 16_000 * bytes_each < 128 * len(sizes)


def test_text_that_differs_in_one_byte_or_in_length_has_codes_of_its_own(side, tmp_path):
    lengths = [*range(50), 1024]
    distinct = [bytes(n) for n in lengths]
    distinct += [bytes(k) + b"x" + bytes(n - k - 1) for n in lengths for k in range(n)[-50:]]
    rows = random.Random(0).sample(distinct * 5, 5 * len(distinct))
    table = specs.fields({"x": specs.text([len(rows)], map(bytes.hex, rows), "bytes")})
    side.save(tmp_path / "x", table, **ZSTD)
    assert nb.load(tmp_path / "x")["x"].tolist() == rows
    assert "codes" in description_of((tmp_path / "x").read_bytes())["root"]["fields"][0]


def test_only_the_chunks_that_are_needed_are_decoded(tmp_path, monkeypatch):
    ds = nb.write({"n": np.arange(10**6), "other": np.arange(10**6)}, tmp_path, **ZSTD)
    calls, real = [], loops.chosen.decode
    monkeypatch.setattr(
        loops.chosen, "decode", lambda *a: calls.append(a[1]["count"].tolist()) or real(*a)
    )
    assert ds.take([5, 900_000], columns=["n"])["n"].tolist() == [5, 900_000]
    assert ds.take([6, 500_000])["other"].tolist() == [6, 500_000]
    assert calls == [[4096] * 2, [4096] * 4]  # one for all ranges and columns


def test_a_dataset_remembers_it_and_shards_mix(writer, reader, tmp_path):
    steps = [(None, False), ("zstd", True), (None, True), ("none", False), (None, False)]
    for number, (compression, _) in enumerate(steps):
        options = {"compression": compression} if compression else {}
        (writer, reader)[number % 2].write(
            tmp_path, [numbers(*range(500))], mode="append", **options
        )
    shards = json.loads(manifest_file(tmp_path, 5).read_text())["shards"]
    assert [shard["bytes"] < 2000 for shard in shards] == [small for _, small in steps]
    assert reader.read(tmp_path, numbers()) == numbers(*list(range(500)) * 5)
    for options, features in (({}, []), (ZSTD, ["zstd"]), ({}, ["zstd"])):
        version = writer.write(tmp_path, [numbers(1)], mode="overwrite", **options)
        assert (
            json.loads(manifest_file(tmp_path, version).read_text())["reader_features"] == features
        )


def test_another_compression_is_refused(side, tmp_path):
    with pytest.raises(nb.Error, match="compression must be one of"):
        side.write(tmp_path, [numbers(1)], compression="snappy")


def test_convert_and_inspect(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1000, 10)))
    for name in ("dataset", "x.safetensors"):
        command = [sys.executable, "-c", "from ndbridge.cli import main; main()"]
        convert = ["convert", tmp_path / "x.npy", tmp_path / name, "--compression", "zstd"]
        subprocess.run([*command, *convert], check=True)
        shown = json.loads(
            subprocess.check_output([*command, "inspect", tmp_path / name, "--json"])
        )
        (column,) = shown["columns"]
        assert (column["raw_bytes"], 0 < column["stored_bytes"] < 200) == (80_000, True)
        assert nb.compare(tmp_path / name, tmp_path / "x.npy").ok
    assert "80 kB" in nb.open(tmp_path / "dataset")._repr_html_()
    with pytest.raises(nb.Error, match="compression= is for datasets"):
        nb.convert(tmp_path / "x.npy", tmp_path / "x.csv", **ZSTD)


def test_the_raw_size_of_coded_text_is_that_of_plain_text(side, tmp_path):
    from ndbridge.display.summary import of_dataset

    sizes = {}
    for compression in ("none", "zstd"):
        side.write(tmp_path / compression, [compressible.table()], compression=compression)
        columns = of_dataset(nb.open(tmp_path / compression)._reader)["columns"]
        sizes[compression] = [(column["stored_bytes"], column["raw_bytes"]) for column in columns]
    for (plain, plain_raw), (stored, raw) in zip(*sizes.values(), strict=True):
        assert stored < plain == plain_raw == raw
    (shard,) = json.loads(manifest_file(tmp_path / "zstd").read_text())["shards"]
    assert shard["raw_bytes"] == sum(raw for _, raw in sizes["zstd"])


def test_memory_is_bounded_on_a_dataset_ten_times_the_bound(scala, tmp_path, monkeypatch):
    """numpy reports its buffers to tracemalloc. The Scala side has a heap of 512 MB."""
    bound, rng = 64 << 20, np.random.default_rng(0)
    block = rng.integers(0, 4, (1024, 512)).astype(float)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tracemalloc.start()
    batches = ({"x": block + n % 3} for n in range(10 * bound // block.nbytes))
    nb.write(batches, tmp_path / "ds", shard_bytes=bound, **ZSTD)
    assert tracemalloc.get_traced_memory()[1] < 2 * bound
    gc.collect()
    tracemalloc.reset_peak()
    epoch = nb.open(tmp_path / "ds", cache_bytes=bound).batches(100, seed=0)
    total = sum(batch["x"].sum() for batch in epoch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 160 * block.sum() + block.size * sum(n % 3 for n in range(160))
    assert peak < bound + (40 << 20)  # for the order of the rows, and the batches
    assert scala.ask("sum", tmp_path / "ds", cache_bytes=bound) == total
    assert os.listdir(tmp_path) == ["ds"]
