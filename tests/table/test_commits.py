"""Commits under failure and races, history, and vacuum."""

import errno
import io
import itertools
import os
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest

import ndbridge as nb
from ndbridge.runtime import disk
from ndbridge.stores import local
from ndbridge.stores.local import LocalStore
from ndbridge.table import commit
from support.days import columns, grow, table
from support.forge import edit_manifest, manifest_file
from support.sides import PROCESSES, PythonSide
from support.specs import numbers

DAY = 86_400


def values(path):
    return nb.open(path)["n"].tolist()


def age(seconds, *paths):
    for path in paths:
        os.utime(path, (time.time() - seconds,) * 2)


def inject(patch, at, lands, fatal):
    """Call `at` of the system fails, after taking effect if `lands`; if `fatal`, so do the rest."""
    calls = []

    def faulty(real):
        def call(*arguments, **options):
            calls.append(real)
            if len(calls) < at or (len(calls) > at and not fatal):
                return real(*arguments, **options)
            if lands and len(calls) == at:
                with suppress(OSError):
                    real(*arguments, **options)
            raise OSError(errno.EIO, "injected")

        return call

    class File(io.FileIO):
        write = faulty(io.FileIO.write)

    def open_file(path, mode, **_):
        file = File(path, mode.replace("b", ""))
        return io.BufferedReader(file) if "r" in mode else io.BufferedWriter(file)

    for name in ("listdir", "mkdir", "open", "fsync", "fstat", "link", "replace", "unlink"):
        patch.setattr(os, name, faulty(getattr(os, name)))
    for module in (disk, local):
        patch.setattr(module, "open", faulty(open_file), raising=False)
    patch.setattr(commit.time, "sleep", lambda _: None)
    return calls


@pytest.mark.parametrize("single_writer", [False, True])
@pytest.mark.parametrize("fatal", [False, True])
@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("mode", ["error", "append", "overwrite"])
def test_a_failure_at_each_storage_operation(tmp_path, mode, lands, fatal, single_writer):
    before = None if mode == "error" else [1]
    after = [1, 2, 3] if mode == "append" else [2, 3]
    options = {"mode": mode, "shard_bytes": 8, "commit_id": "job", "single_writer": single_writer}
    for at in itertools.count(1):
        path, allowed = tmp_path / str(at), [before, after]
        if before:
            nb.write({"n": before}, path)
        with pytest.MonkeyPatch.context() as patch, suppress(nb.Error):
            calls = inject(patch, at, lands, fatal)
            nb.write({"n": [2, 3]}, path, **options)
            allowed = [after]
        assert (values(path) if list(path.glob("manifests/*.json")) else None) in allowed, at
        assert nb.write({"n": [2, 3]}, path, **options)["n"].tolist() == after
        if len(calls) < at:
            break
    assert at > 15
    assert {"open_file", "write", "replace" if single_writer else "link"} <= {
        call.__name__ for call in calls
    }


EDITS = {  # each with the values of `n` that it leaves, of 0 to 41
    "append": ({"mode": "append"}, [*range(42), -1]),
    "replace": ({"mode": "replace"}, [*range(40), -1]),
    "merge": ({"mode": "append", "schema_mode": "merge"}, [*range(42), None]),
    "delete": (lambda path: nb.delete(path, filters=[("day", "=", 0)]), [*range(10, 42)]),
    "compact": (nb.compact, [*range(42)]),
    "vacuum": (lambda path: nb.vacuum(path, grace=timedelta(0)), [*range(42)]),
}


@pytest.fixture(scope="module")
def with_log(tmp_path_factory):
    """Its next commit also writes to the log."""
    path = tmp_path_factory.mktemp("log")
    grow(PythonSide(), path, 38, partition_by=["day"])
    nb.compact(path)
    nb.vacuum(path, grace=timedelta(0))
    for rows in ([38, 39, 40], [41]):
        nb.write({"day": [n // 10 for n in rows], "n": rows}, path, mode="append")
    return path


@pytest.mark.parametrize("fatal", [False, True])
@pytest.mark.parametrize("kind", EDITS)
def test_a_failure_at_each_storage_operation_of_an_edit(with_log, tmp_path, kind, fatal):
    how, after = EDITS[kind]
    rows = {"day": [4], "m" if kind == "merge" else "n": [-1]}
    edit = how if callable(how) else lambda path: nb.write(rows, path, commit_id="x", **how)
    for at in itertools.count(1):
        path = shutil.copytree(with_log, tmp_path / str(at), copy_function=os.link)
        allowed = [list(range(42)), after]
        with pytest.MonkeyPatch.context() as patch, suppress(nb.Error):
            calls = inject(patch, at, lands=at % 2 == fatal, fatal=fatal)
            edit(path)
            allowed = [after]
        assert columns(path)["n"] in allowed, at
        edit(path)
        assert columns(path)["n"] == after
        assert len(nb.open(path).history) == 41 + (kind != "vacuum")
        if len(calls) < at:
            break
    assert at > 10


def test_an_unclear_outcome_is_settled_without_a_second_append(tmp_path, monkeypatch):
    real = LocalStore.put_if_absent

    def lose_the_reply(store, path, data):
        won = real(store, path, data)
        if path.endswith(".json"):
            raise nb.errors.StoreError("timed out")
        return won

    monkeypatch.setattr(LocalStore, "put_if_absent", lose_the_reply)
    nb.write({"n": [1]}, tmp_path, mode="append")
    assert values(tmp_path) == [1]


@pytest.mark.parametrize("language", PROCESSES)
def test_a_killed_writer(tmp_path, language):
    rng = random.Random(0)
    for _ in range(3):
        writer = PROCESSES[language]()
        version = writer.write(tmp_path, [numbers(0)], mode="overwrite")
        threading.Timer(rng.uniform(0.05, 0.3), writer.process.kill).start()
        with suppress(ValueError, BrokenPipeError):  # its replies end
            while True:
                version = writer.write(
                    tmp_path, [numbers(*[version + 1] * 9)], mode="overwrite", shard_bytes=8
                )
        assert writer.process.wait() == -9
        ds = nb.open(tmp_path)
        assert ds.version in (version, version + 1)
        assert ds["n"].tolist() in ([0], [ds.version] * 9)


@pytest.mark.parametrize(
    ("language", "kind"),
    [
        *itertools.product(PROCESSES, ["replace", "merge"]),
        ("python", "delete"),
        ("python", "compact"),
    ],
)
def test_a_writer_that_is_killed_among_edits(with_log, tmp_path, language, kind):
    path, writer = shutil.copytree(with_log, tmp_path / "ds"), PROCESSES[language]()
    states = {writer.write(path, [table(day=[9], n=[0])], mode="append"): [0]}

    def edit(version):
        """Notes what day 9 is to hold in that version, and commits it."""
        before = states[version - 1]
        if kind in ("delete", "compact") and version % 2:
            states[version] = [] if kind == "delete" else before
            filters = {"filters": [["day", "=", 9]]} if kind == "delete" else {}
            return writer.ask(kind, path, **filters)
        states[version] = [version] * 3 if kind == "replace" else before + [version] * 3
        more = {f"new {version}": [1] * 3} if kind == "merge" else {}
        options = {"mode": "replace" if kind == "replace" else "append", "schema_mode": "merge"}
        rows = table(day=[9] * 3, n=[version] * 3, **more)
        return writer.write(path, [rows], shard_bytes=16, **options)

    threading.Timer(0.4, writer.process.kill).start()
    with suppress(ValueError, BrokenPipeError):  # its replies end
        for version in itertools.count(43):
            assert edit(version) == version
    assert writer.process.wait() == -9
    assert nb.open(path).version in (version - 1, version)
    assert columns(path)["n"] == [*range(42), *states[nb.open(path).version]]


@pytest.mark.jvm
def test_racing_processes_lose_no_commit(tmp_path):
    writers = [start() for start in PROCESSES.values() for _ in range(2)]
    for number, writer in enumerate(writers):
        writer.write(tmp_path / f"warm up {number}", [numbers(0)])

    def append(number):
        return [
            writers[number].write(tmp_path / "ds", [numbers(100 * number + n)], mode="append")
            for n in range(15)
        ]

    def create(number):
        with suppress(nb.Error):
            return writers[number].write(tmp_path / "once", [numbers(number)])

    with ThreadPoolExecutor(4) as pool:
        versions = list(itertools.chain(*pool.map(append, range(4))))
        created = list(pool.map(create, range(4)))
    for writer in writers:
        writer.close()
    assert sorted(versions) == list(range(1, 61))
    assert sorted(values(tmp_path / "ds")) == [
        100 * number + n for number in range(4) for n in range(15)
    ]
    assert (created.count(None), values(tmp_path / "once")) == (3, [created.index(1)])


@pytest.mark.parametrize(
    ("mode", "expected"), [("append", [1, 2]), ("overwrite", [2]), ("ignore", [1]), ("error", None)]
)
def test_the_loser_of_a_race(tmp_path, mode, expected):
    def overtaken():
        yield {"n": [2]}
        nb.write({"n": [1]}, tmp_path)

    if expected:
        assert nb.write(overtaken(), tmp_path, mode=mode)["n"].tolist() == expected
    else:
        with pytest.raises(FileExistsError):
            nb.write(overtaken(), tmp_path, mode=mode)


def test_a_shard_that_the_driver_cannot_see_stops_the_commit(tmp_path):
    def vanishing():
        yield {"n": [1, 2]}
        next(tmp_path.glob("shards/*")).unlink()

    with pytest.raises(nb.Error, match="every executor must see the same folder"):
        nb.write(vanishing(), tmp_path, shard_bytes=8)
    assert not list(tmp_path.glob("manifests/*.json"))


def test_a_store_without_put_if_absent(tmp_path, monkeypatch):
    def no_links(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", no_links)
    with pytest.raises(nb.Error, match="single_writer=True"):
        nb.write({"n": [1]}, tmp_path)
    assert not list(tmp_path.glob("shards/*"))
    assert nb.write({"n": [1]}, tmp_path, single_writer=True)["n"].tolist() == [1]


def test_commit_ids_and_history(writer, reader, tmp_path):
    writer.write(tmp_path, [numbers(1)], commit_id="monday")
    writer.write(tmp_path, [numbers(2, 3)], mode="overwrite", commit_id="tuesday")
    for mode in ("error", "overwrite"):
        assert reader.write(tmp_path, [numbers(9)], mode=mode, commit_id="monday") == 1
    assert reader.write(tmp_path, [numbers(9)], mode="append", commit_id="tuesday") == 2
    with pytest.raises(nb.Error, match=r"'monday' made version 1.* 2 overwrote its rows"):
        reader.write(tmp_path, [numbers(9)], mode="append", commit_id="monday")
    assert reader.history(tmp_path) == [[1, "monday", "create", 1], [2, "tuesday", "overwrite", 2]]


def test_a_skipped_write_is_logged(tmp_path, caplog):
    for mode, commit_id in (("append", "monday"), ("append", "monday"), ("ignore", None)):
        nb.write({"n": [1]}, tmp_path, mode=mode, commit_id=commit_id)
    assert [message.partition(": ")[2] for message in caplog.messages] == [
        "the commit_id 'monday' made version 1 already",
        "there is a dataset already",
    ]


def test_a_failed_write_removes_its_own_shards(side, tmp_path):
    side.write(tmp_path, [numbers(1)])
    (tmp_path / "shards" / f"{'c' * 32}.safetensors").touch()  # of a write that is running
    before = set(tmp_path.rglob("*"))
    with pytest.raises(nb.Error, match="found bool"):
        side.write(
            tmp_path, [numbers(1, 2, 3), numbers(1, dtype="bool")], mode="append", shard_bytes=8
        )
    assert set(tmp_path.rglob("*")) == before


def test_shards_stay_while_their_commit_may_yet_land(tmp_path, monkeypatch):
    real, late = LocalStore.put_if_absent, []

    def time_out(store, path, data):
        if not path.endswith(".json"):
            return real(store, path, data)
        late.append(lambda: real(store, path, data))
        raise nb.errors.StoreError("timed out")

    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "put_if_absent", time_out)
        patch.setattr(LocalStore, "is_remote", True)
        patch.setattr(commit.time, "sleep", lambda _: None)
        with pytest.raises(nb.Error, match="may have landed"):
            nb.write({"n": [1]}, tmp_path)
    late[0]()
    assert values(tmp_path) == [1]


def test_vacuum_after_a_first_write_that_was_killed(side, tmp_path):
    def killed():
        yield {"n": [1, 2, 3]}
        shutil.copytree(tmp_path / "running", tmp_path / "ds")

    nb.write(killed(), tmp_path / "running", shard_bytes=8)
    assert side.vacuum(tmp_path / "ds", DAY) == []
    age(2 * DAY, *tmp_path.rglob("*"))
    assert len(side.vacuum(tmp_path / "ds", DAY)) == 3
    assert not list(tmp_path.glob("ds/*/*"))


def test_a_reader_keeps_its_version(writer, reader, tmp_path):
    writer.write(tmp_path, [numbers(1, 2)], shard_bytes=8)
    age(30 * DAY, *tmp_path.glob("*/*"))
    read = reader.hold(tmp_path)
    writer.write(tmp_path, [numbers(3)], mode="overwrite")
    assert writer.vacuum(tmp_path, DAY) == []
    assert read(numbers()) == numbers(1, 2)


def test_vacuum(side, tmp_path):
    side.write(tmp_path, [numbers(1)])
    (superseded,) = tmp_path.glob("shards/*")
    side.write(tmp_path, [numbers(2)], mode="overwrite")
    side.write(tmp_path, [numbers(3)], mode="append")
    orphan, scratch = (
        tmp_path / "shards" / f"{'a' * 32}.safetensors",
        tmp_path / "manifests" / f"{'b' * 32}.tmp",
    )
    for path in (orphan, scratch, tmp_path / "notes.txt", tmp_path / "shards" / "mine.safetensors"):
        path.touch()
    age(3 * DAY, *tmp_path.rglob("*"))
    (tmp_path / "shards" / f"{'c' * 32}.safetensors").touch()  # of a write that is running

    files, garbage = set(tmp_path.rglob("*")), {superseded, orphan, scratch}
    expected = sorted(path.relative_to(tmp_path).as_posix() for path in garbage)
    assert side.vacuum(tmp_path, 4 * DAY) == []
    assert side.vacuum(tmp_path, DAY, dry_run=True) == expected
    assert set(tmp_path.rglob("*")) == files
    assert side.vacuum(tmp_path, DAY) == expected
    assert set(tmp_path.rglob("*")) == files - garbage
    assert values(tmp_path) == [2, 3]
    assert side.write(tmp_path, [numbers(4)], mode="overwrite") == 4


def test_vacuum_stops_at_what_it_cannot_read(side, tmp_path):
    for value in (1, 2):
        side.write(tmp_path, [numbers(value)], mode="overwrite")
    age(DAY, *tmp_path.rglob("*"))
    for harm, message in (
        (lambda: edit_manifest(tmp_path, lambda m: m.update(writer_features=["x"]), 2), "newer"),
        (lambda: manifest_file(tmp_path).write_text("{}"), "checksum"),
        (lambda: (tmp_path / "manifests").rename(tmp_path / "lost"), "no dataset"),
    ):
        harm()
        with pytest.raises(nb.Error, match=message):
            side.vacuum(tmp_path, 0)
    assert len(list(tmp_path.glob("shards/*"))) == 2
