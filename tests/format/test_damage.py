"""Damaged bytes give our error or the right values, in both languages."""

import pickle
import shutil

import pytest

import ndbridge as nb
from support import specs
from support.days import table
from support.forge import manifest_file

TABLE = specs.fields(
    {
        "v": specs.masked(specs.sparse("float32", [2, 5], [[0, 1], [0, 3]]), [1, 0]),
        "t": specs.lists([0, 1, 2], specs.text([2], ["ab", "c"])),
    }
)


def damaged_copies(data):
    for position in range(len(data)):
        yield data[:position]
        for mask in (0x01, 0xFF):
            yield data[:position] + bytes([data[position] ^ mask]) + data[position + 1 :]
    yield data + b" "


def assert_all_damage_is_refused(file, read):
    for copy in damaged_copies(file.read_bytes()):
        file.unlink()  # a new file, since the old one may still be mapped
        file.write_bytes(copy)
        with pytest.raises(nb.Error, match=file.name):
            read()


def test_a_file(side, tmp_path):
    side.save(tmp_path / "x.safetensors", TABLE)
    assert_all_damage_is_refused(
        tmp_path / "x.safetensors", lambda: side.load(tmp_path / "x.safetensors", TABLE)
    )


@pytest.mark.parametrize("folder", ["shards", "manifests"])
def test_a_dataset(side, tmp_path, folder):
    side.write(tmp_path, [TABLE])
    (file,) = (tmp_path / folder).iterdir()
    assert_all_damage_is_refused(file, lambda: side.read(tmp_path, TABLE))


def test_the_cause_is_named(side, tmp_path):
    path = tmp_path / "x"
    side.save(path, TABLE)
    data = path.read_bytes()
    for copy, cause in (
        (data[:-1], "cut short"),
        (data[:-1] + b"\x07", "tensor '.*' fails its checksum"),
        (data.replace(b"F32", b"I32"), "header fails its checksum"),
        (b"label,x\n1,2\n", "no ndbridge or safetensors file"),
    ):
        path.unlink()
        path.write_bytes(copy)
        with pytest.raises(nb.Error, match=cause):
            side.load(path, TABLE)


def test_only_the_chunks_that_are_read_are_verified(side, tmp_path):
    table = specs.fields({"n": specs.dense("int64", [20_000], range(20_000))})
    side.write(tmp_path, [table])
    (shard,) = tmp_path.glob("shards/*")
    data = shard.read_bytes()
    shard.unlink()
    shard.write_bytes(data[:-8] + bytes(8))
    assert side.read(tmp_path, table, start=0, stop=3) == specs.select(table, range(3))
    assert side.read(tmp_path, table, start=19_999, verify=False)["fields"][0][1]["values"] == [0]
    for read in (lambda: side.read(tmp_path, table, start=19_999), lambda: side.verify(tmp_path)):
        with pytest.raises(nb.Error, match="fails its checksum"):
            read()


def test_swapped_and_missing_shards(side, tmp_path):
    side.write(tmp_path, [specs.fields({"n": specs.dense("int64", [2], [1, 2])})], shard_bytes=8)
    first, second = tmp_path.glob("shards/*")
    first.replace(second)
    with pytest.raises(nb.Error, match=r"(?i)replaced|no such file"):
        side.verify(tmp_path)
    first.write_bytes(second.read_bytes())
    with pytest.raises(nb.Error, match="it was replaced"):
        side.verify(tmp_path)


@pytest.mark.parametrize("commits", [1, 2, 3])
def test_a_lost_newest_manifest_stops_a_vacuum(writer, reader, tmp_path, commits):
    for n in range(commits):
        writer.write(tmp_path, [table(n=[n])], mode="append")
    manifest_file(tmp_path, commits).unlink()
    with pytest.raises(nb.Error, match=f"manifests are missing|version {commits} was committed"):
        reader.vacuum(tmp_path, 0)
    assert len(list(tmp_path.glob("shards/*"))) == commits


def test_a_vacuumed_version_says_so(side, tmp_path):
    for n, mode in enumerate(["append", "overwrite", "append"]):
        side.write(tmp_path, [table(n=[n])], mode=mode)
    saved = pickle.dumps(nb.open(tmp_path, version=1))
    side.vacuum(tmp_path, 0)
    for read in (lambda: side.read(tmp_path, version=1, stop=0), lambda: len(pickle.loads(saved))):
        with pytest.raises(FileNotFoundError, match="version 1 has expired, and a vacuum"):
            read()
    assert side.read(tmp_path, table(n=[]), version=2) == table(n=[1])  # it has lost nothing


def test_a_dataset_that_was_made_anew_is_another(scala, tmp_path):
    path, file = tmp_path / "ds", tmp_path / "serialized"
    written = nb.write({"n": [1, 2, 3]}, path)
    held = [written, nb.open(path).subset([1]), nb.concat([written] * 2), written.batches(2)]
    pickles = list(map(pickle.dumps, held))
    scala.ask("serialize", path, to=str(file), steps=[["subset", [1]]])
    shutil.copytree(path.rename(tmp_path / "old"), path)  # a copy is the same dataset
    assert [len(pickle.loads(data)) for data in pickles] == [3, 1, 6, 2]
    assert scala.ask("deserialize", file) == table(n=[2])

    shutil.rmtree(path)
    anew = nb.write({"n": [7, 8, 9]}, path)
    reads = [lambda data=data: list(pickle.loads(data)) for data in pickles]
    reads += [written.verify, lambda: written.to_spark(None)]
    for read in (*reads, lambda: scala.ask("deserialize", file)):
        with pytest.raises(FileNotFoundError, match="made anew"):
            read()
    with pytest.raises(nb.Error, match="several datasets"):
        _ = nb.concat([written, anew]).version
