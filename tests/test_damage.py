"""Damaged bytes give our error or the right values, in both languages."""

import pytest

import ndbridge as nb
from support import specs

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
