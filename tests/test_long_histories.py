"""The log, which keeps commits cheap, and what the first release makes of each new feature."""

import json
import shutil
from datetime import timedelta

import pytest

import ndbridge as nb
from ndbridge.dataset.log import Log
from ndbridge.stores.local import LocalStore
from support.days import columns, grow, table
from support.forge import manifest_file
from support.releases import in_release
from support.sides import PythonSide


def in_first_release(script, folder):
    return in_release("0.1.0", script, folder)


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    path = tmp_path_factory.mktemp("grown")
    grow(PythonSide(), path, partition_by=["day"])
    return path


@pytest.fixture
def path(grown, tmp_path):
    return shutil.copytree(grown, tmp_path / "ds")


def test_manifests_stay_small_and_every_version_opens(writer, reader, tmp_path):
    count = grow(writer, tmp_path, 120)
    sizes = [manifest_file(tmp_path, version).stat().st_size for version in range(34, count + 1)]
    assert max(sizes) < 4000
    assert [row[1] for row in reader.history(tmp_path)] == [f"run {n:04}" for n in range(count)]
    for version in (1, 32, 33, 34, 77, count):
        rows = table(day=[n // 10 for n in range(version)], n=range(version))
        assert reader.read(tmp_path, rows, version=version) == rows
    for n in (0, 40, count - 1):
        again = {"mode": "append", "commit_id": f"run {n:04}"}
        assert reader.write(tmp_path, [table(day=[0], n=[0])], **again) == n + 1


def test_an_append_lists_nothing_and_a_filter_skips_the_log(path, monkeypatch):
    for name, owner in (("list", LocalStore), ("read", Log)):
        monkeypatch.setattr(owner, name, lambda *_: pytest.fail("this grows with the past"))
    nb.write({"day": [9], "n": [-1]}, path, mode="append", commit_id="run 9999")
    assert nb.open(path, filters=[("day", "=", 9)])["n"].tolist() == [-1]


@pytest.mark.parametrize("hint", [None, b"", b"%020d" % 1, b"%020d" % 37, b"9" * 20, b"x" * 99])
def test_any_hint_leads_to_the_latest_version(side, path, hint):
    file = path / "manifests" / "latest"
    file.unlink() if hint is None else file.write_bytes(hint)
    assert side.write(path, [table(day=[0], n=[0])], mode="append") == 45


def test_vacuum_frees_metadata_and_no_version_number(writer, reader, path):
    def slow():
        yield {"day": [0], "n": [-1]}
        writer.write(path, [table(day=[0], n=[-2])], mode="replace")
        writer.write(path, [table(day=[9], n=[-3])], mode="append")
        freed = writer.vacuum(path, 0)
        assert {name.partition("/")[0] for name in freed} == {"log", "manifests", "shards"}

    before = sum(file.stat().st_size for file in path.glob("*/*.json"))
    assert nb.write(slow(), path, mode="append").version == 47
    assert sum(file.stat().st_size for file in path.glob("*/*.json")) < before / 4
    assert not LocalStore(path).put_if_absent(f"manifests/{45:020d}.json", b"late")
    assert columns(path)["n"] == [-2, -1, *range(10, 44), -3]
    assert len(reader.history(path)) == 47
    with pytest.raises(FileNotFoundError, match="version 45 has expired"):
        reader.read(path, version=45)
    assert reader.vacuum(path, 0, dry_run=True) == [f"manifests/{46:020d}.json"]


@pytest.mark.parametrize("harm", ["flip", "cut", "swap", "lose"])
def test_a_damaged_log_is_an_error_and_stops_a_vacuum(side, path, harm):
    document = json.loads(manifest_file(path, 44).read_bytes())
    file, other = (path / document[key][0]["path"] for key in ("older_shards", "older_history"))
    data = file.read_bytes()
    damaged = {"flip": data.replace(b"[1]", b"[2]"), "cut": data[:-9], "swap": other.read_bytes()}
    file.unlink() if harm == "lose" else file.write_bytes(damaged[harm])
    for action in (lambda: side.read(path), lambda: side.vacuum(path, 0)):
        with pytest.raises(nb.Error, match=file.name):
            action()
    assert len(list(path.glob("shards/*"))) == 44


def test_a_long_history_of_the_first_release_goes_on(writer, reader, tmp_path):
    in_first_release("for n in range(40): nb.write({'n': [n]}, '.', mode='append')", tmp_path)
    assert writer.write(tmp_path, [table(n=[40])], mode="append") == 41
    assert manifest_file(tmp_path, 41).stat().st_size < 1000
    for version in range(1, 42):
        assert reader.read(tmp_path, table(n=[]), version=version) == table(n=range(version))


def test_the_first_release_says_that_compression_is_newer(tmp_path):
    nb.write({"n": [1]}, tmp_path / "ds", compression="zstd")
    nb.save(tmp_path / "file", [1], compression="zstd")
    nb.write({"n": [1]}, tmp_path / "plain", dtypes={"n": "int8"})
    script = """print(nb.open("plain")["n"])
for call in (nb.load, nb.open, nb.vacuum, lambda p: nb.write({"n": [1]}, p, mode="append")):
    try: call("file" if call is nb.load else "ds")
    except nb.Error as error: print("written by a newer ndbridge" in str(error))"""
    assert in_first_release(script, tmp_path).split() == [b"[1]", *[b"True"] * 4]


def test_the_first_release_reads_rightly_or_refuses(path, tmp_path):
    grow(PythonSide(), tmp_path / "log")
    shutil.copytree(tmp_path / "log", tmp_path / "vacuumed")
    nb.vacuum(tmp_path / "vacuumed", grace=timedelta(0))
    nb.write({"n": [0]}, tmp_path / "partitions", partition_by=["n"])
    for name in ("merge", "compacted"):
        for n in range(2):
            nb.write({"n": [n]}, tmp_path / name, mode="append", schema_mode="merge")
    nb.write({"m": [0]}, tmp_path / "merge", mode="append", schema_mode="merge")
    nb.compact(tmp_path / "compacted")
    script = """from datetime import timedelta
def append(path): nb.write({"n": [2]}, path, mode="append")
def vacuum(path): nb.vacuum(path, grace=timedelta(0))
for path in ("ds", "log", "vacuumed", "partitions", "merge"):
    for call in (nb.open, append, vacuum):
        try: call(path)
        except nb.Error as error: print("written by a newer ndbridge" in str(error))
append("compacted"), vacuum("compacted")
print(*nb.open("compacted")["n"], *nb.open("merge", version=2)["n"])"""
    assert in_first_release(script, tmp_path).split() == [b"True"] * 15 + b"0 1 2 0 1".split()
    for name in ("ds", "log", "vacuumed", "partitions", "merge", "compacted"):
        nb.open(tmp_path / name).verify()
