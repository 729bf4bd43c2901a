"""Each language as writer against each as reader."""

import random

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from support import specs
from support.forge import forge


def assert_official_reader_opens(*paths):
    for path in paths:
        with safetensors.safe_open(path, "np") as file:
            assert "ndbridge" in file.metadata()
        safetensors.deserialize(path.read_bytes())


def test_every_kind_in_a_file(writer, reader, tmp_path):
    path, spec = tmp_path / "x.safetensors", specs.every_kind()
    writer.save(path, spec)
    assert reader.load(path, spec) == spec
    assert_official_reader_opens(path)


@pytest.mark.parametrize("shard_bytes", [1, 10**6])
def test_every_kind_in_a_dataset(writer, reader, tmp_path, shard_bytes):
    spec = specs.every_column()
    writer.write(tmp_path, [spec], shard_bytes=shard_bytes)
    reader.write(tmp_path, [spec], mode="append")
    assert reader.read(tmp_path, spec) == specs.select(spec, [0, 1, 2] * 2)
    assert_official_reader_opens(*tmp_path.glob("shards/*"))


def test_random_trees(writer, reader, tmp_path):
    for seed in range(150):
        path, spec = tmp_path / f"{seed}.safetensors", specs.random_tree(random.Random(seed))
        writer.save(path, spec)
        assert reader.load(path, spec) == spec, seed
        assert_official_reader_opens(path)


def test_random_datasets(writer, reader, tmp_path):
    for seed in range(60):
        rng, path = random.Random(seed), tmp_path / str(seed)
        count = rng.choice([0, 1, 7, 20])
        spec = specs.random_table(rng, count)
        writer.write(path, [spec], shard_bytes=rng.choice([1, 200, 10**6]))
        assert reader.read(path, spec) == spec, seed
        start, stop = sorted(rng.choices(range(count + 1), k=2))
        assert reader.read(path, spec, start=start, stop=stop) == specs.select(
            spec, range(start, stop)
        )
        rows = rng.choices(range(count), k=9) if count else []
        assert reader.take(path, rows, spec) == specs.select(spec, rows), seed
        reader.verify(path)


def test_a_plain_column_is_the_tensor_of_its_name(side, tmp_path):
    words, plain = specs.text([1], ["a"]), specs.dense("int32", [2], [5, 6])
    side.save(tmp_path / "x", specs.fields({"x": words, "x.data": plain}))
    assert safetensors.numpy.load_file(tmp_path / "x")["x.data"].tolist() == [5, 6]


def test_files_of_the_official_writer_load(side, tmp_path):
    named = {dtype: specs.dense(dtype, [2, 3]) for dtype in specs.DTYPES[:13]}
    named |= {"scalar": specs.dense("float32", []), "empty": specs.dense("int8", [0, 2])}
    safetensors.numpy.save_file(specs.build(specs.fields(named)), tmp_path / "x", {"by": "them"})
    assert dict(side.load(tmp_path / "x", specs.fields(named))["fields"]) == named


def test_a_file_written_from_the_specification_loads(side, tmp_path):
    root = {"kind": "sparse", "dtype": "int32", "width": 9, "later": "ignored"}
    root |= {"offsets": "o", "indices": "i", "values": "v", "valid": "ok"}
    tensors = {"ok": [True, False], "o": [0, 2, 2], "i": [3, 8], "v": np.int32([7, -1])}
    (tmp_path / "x").write_bytes(forge(root, tensors))
    expected = specs.sparse("int32", [2, 9], [[0, 3], [0, 8]]) | {"values": [7, -1]}
    assert side.load(tmp_path / "x", expected) == specs.masked(expected, [1, 0])


def test_the_same_input_gives_the_same_bytes(side, tmp_path):
    side.save(tmp_path / "a", specs.every_kind())
    side.save(tmp_path / "b", specs.every_kind())
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
