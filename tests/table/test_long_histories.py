"""The log, which keeps commits cheap, and what the first release makes of each new feature."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

import ndbridge as nb
from ndbridge.stores.local import LocalStore
from ndbridge.table import log
from ndbridge.table.log import Log
from support.days import columns, grow, table
from support.forge import edit_manifest, manifest_file
from support.releases import in_release
from support.sides import PROCESSES, PythonSide, ScalaSide, java

pytestmark = pytest.mark.slow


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


@pytest.mark.parametrize("hint", [None, b"", b"%020d" % 1, b"%020d" % 37, b"x" * 99])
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


def spoil(path, key, harm):
    file = path / json.loads(manifest_file(path, 44).read_bytes())[key][0]["path"]
    data = file.read_bytes()
    file.unlink()
    if harm == "flip":
        file.write_bytes(data[:50] + bytes([data[50] ^ 1]) + data[51:])
    return file.name


@pytest.mark.parametrize("harm", ["flip", "lose"])
@pytest.mark.parametrize("key", ["older_history", "older_shards"])
def test_verify_reads_the_log(side, path, key, harm):
    side.verify(path)
    with pytest.raises(nb.Error, match=spoil(path, key, harm)):
        side.verify(path)


def test_verify_reads_anew_what_was_read_before(path):
    ds = nb.open(path, filters=[("day", "=", 4)])
    assert len(ds.history) == 44
    with pytest.raises(nb.DamagedError, match=spoil(path, "older_history", "flip")):
        ds.verify()
    manifest_file(path, 44).unlink()
    with pytest.raises(nb.Error, match=manifest_file(path, 44).name):
        ds.verify()


@pytest.mark.parametrize("harm", ["flip", "lose"])
def test_damaged_history_stops_no_write_for_good(side, path, harm):
    name, row = spoil(path, "older_history", harm), table(day=[0], n=[0])
    for version in range(45, 64):  # enough that the file would be merged into another
        assert side.write(path, [row], mode="append") == version
    with pytest.raises(nb.Error, match=f"(?=.*{name}).*overwrite the dataset"):
        side.write(path, [row], mode="append", commit_id="run 0001")
    assert side.write(path, [row], mode="overwrite", commit_id="run 0002") == 64
    assert side.write(path, [row], mode="append", commit_id="run 0001") == 65
    assert side.write(path, [row], mode="overwrite", commit_id="run 0002") == 64  # it is skipped
    assert [commit[0] for commit in side.history(path)] == list(range(34, 66))
    side.verify(path)


def test_a_lost_newest_manifest_stops_a_vacuum(side, path):
    manifest_file(path, 44).unlink()
    with pytest.raises(nb.DamagedError, match=r"version 44 was committed.*delete manifests/latest"):
        side.vacuum(path, 0)
    assert len(list(path.glob("shards/*"))) == 44
    (path / "manifests" / "latest").unlink()
    assert sum(name.startswith("shards") for name in side.vacuum(path, 0)) == 1


@pytest.mark.parametrize("commits", [False, True])
@pytest.mark.parametrize("moment", [f"{1:020d}.json", f"{44:020d}.json", "log/"])
def test_a_vacuum_that_another_overtakes(path, monkeypatch, moment, commits):
    def overtaken(store, name, *more):
        if moment in name and "manifests" in listed and not rivals:
            rivals.append(name)
            if commits:
                nb.write({"day": [0], "n": [-1]}, path, mode="replace")
            nb.vacuum(path, grace=timedelta(0))
        return plain_open(store, name, *more)

    def listing(store, folder):
        listed.extend([folder] * (sys._getframe(2).f_code.co_name == "vacuum"))
        return plain_list(store, folder)

    plain_open, plain_list, rivals, listed = LocalStore.open, LocalStore.list, [], []
    monkeypatch.setattr(LocalStore, "open", overtaken)
    monkeypatch.setattr(LocalStore, "list", listing)
    nb.vacuum(path, grace=timedelta(0))
    assert rivals
    assert columns(path)["n"] == ([-1, *range(10, 44)] if commits else list(range(44)))


def test_vacuums_overlap(grown, tmp_path, scala):
    with closing(PROCESSES["scala"]()) as other, ThreadPoolExecutor(4) as pool:
        for round_ in range(5):
            path = shutil.copytree(grown, tmp_path / str(round_))
            sides = [scala, other, PythonSide(), PythonSide()]
            for vacuum in [pool.submit(side.vacuum, path, 0) for side in sides]:
                vacuum.result()
            assert columns(path)["n"] == list(range(44))


def test_log_files_are_cut_by_bytes(side, tmp_path):
    ids = [f"{n} {'x' * 1_000_000}" for n in range(11)]
    for n, name in enumerate(ids):
        side.write(tmp_path, [table(n=[n])], mode="append", commit_id=name)
    sizes = sorted(file.stat().st_size // 1_000_000 for file in tmp_path.glob("log/*"))
    assert sizes == [0, 1, 8]  # of the shards, and of 9 commits
    assert [commit["commit_id"] for commit in nb.open(tmp_path).history] == ids


def test_wide_merges_into_many_partitions_stay_within_the_limit(reader, tmp_path, monkeypatch):
    """The limits are scaled down. Each shard lists the columns that it lacks."""
    monkeypatch.setattr(log, "MAX_BYTES", 120_000)
    monkeypatch.setattr(log, "_FILE_BYTES", 20_000)
    wide = {f"feature number {n:03}": [0] for n in range(100)}
    nb.write(wide | {"day": [0]}, tmp_path, partition_by=["day"])
    for days in (range(1, 31), range(31, 61)):
        nb.write({"day": list(days)}, tmp_path, mode="append", schema_mode="merge")
    assert sum(file.stat().st_size for file in tmp_path.glob("log/*")) > log.MAX_BYTES
    assert columns(tmp_path)["day"] == list(range(61))
    reader.verify(tmp_path)
    files = set(tmp_path.glob("*/*"))
    with pytest.raises(nb.Error, match=r"would take .* over the limit"):
        nb.write(wide | {"day": [0]}, tmp_path, mode="append", commit_id="x" * log.MAX_BYTES)
    assert set(tmp_path.glob("*/*")) == files


@pytest.mark.jvm
def test_a_log_file_past_the_limit_opens(path):
    class Roomy(ScalaSide):
        def command(self):
            return java("core", "peer.Peer", "-Xmx2g")

    def pad(manifest):
        reference = manifest["older_shards"][0]
        file = path / reference["path"]
        data = log.documents.seal(file.read_bytes() + b" " * log.MAX_BYTES, log.PREFIX)
        file.write_bytes(data)
        reference |= {"bytes": len(data), "crc32": log.seal_of(data)}

    edit_manifest(path, pad, 44)
    rows = table(day=[n // 10 for n in range(44)], n=range(44))
    assert nb.open(path)["n"].tolist() == list(range(44))
    with closing(Roomy()) as scala:
        assert scala.read(path) == rows
    shutil.rmtree(path)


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
