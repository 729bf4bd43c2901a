"""Checkpoints and source rows, alike in both languages."""

import json
import shutil

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.epochs import choice
from support import resumes
from support.orders import dealt_out
from support.releases import in_release
from support.sides import ROOT, PythonSide

FROZEN = ROOT / "tests" / "frozen"
ROWS = 60
HALVES = [0.5, 0.5]


def half(seed=7, key="n", part=0):
    return ["split", HALVES, seed, key, part]


def day(*days):
    return ["filter", [["day", "in", list(days)]]]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """In `days`, `n` is the row's number, though its shards were not committed in that order."""
    root, n = tmp_path_factory.mktemp("checkpoints"), np.arange(ROWS)
    for rows in (n[n % 20 < 12], n[n % 20 >= 12]):
        table = {"n": rows, "day": rows // 20}
        nb.write(table, root / "days", partition_by="day", mode="append")
    for name in ("plain", "other", "appended"):
        nb.write({"n": n, "day": n // 20}, root / name)
    nb.write({"n": n + ROWS, "day": n // 20}, root / "appended", mode="append")
    shutil.copytree(root / "days", root / "copy")
    return {path.name: str(path) for path in root.iterdir()}


def located(steps, paths):
    joins = ("concat", "between")
    return [[s[0], paths[s[1]], *s[2:]] if s[0] in joins else s for s in steps]


def rows_of(batches):
    return [row for rows, _ in batches for row in rows]


def splitmix(key, i):
    z = (key + (i + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def fingerprint(x):
    starts = [i for i in range(len(x)) if i == 0 or x[i] != x[i - 1] + 1]
    return f"{sum(splitmix(splitmix(0, i), x[i]) for i in starts) % 2**64:016x}"


def described(path):
    manifest = json.loads(max((ROOT / path).glob("manifests/0*.json")).read_bytes())
    return {"path": path, "version": manifest["version"], "crc32": manifest["crc32"]}


SUBSETS = {
    "whole": {},
    "partitions": {"steps": [day(0, 2)]},
    "neighbouring partitions": {"steps": [day(1, 2)]},
    "opened with filters": {"filters": [["day", ">", 0], ["n", "!=", 33]]},
    "filter": {"steps": [["filter", [["n", ">", 14]]]]},
    "split": {"steps": [half()]},
    "partitions of a split": {"steps": [half(), day(2)]},
    "split of partitions": {"steps": [day(0, 2), half()]},
    "slice": {"steps": [day(0, 2), ["slice", 15, 30]]},
    "numbers": {"steps": [day(1), ["subset", [5, 6, 7, 0, 0, 19, 3]]]},
    "parts": {"steps": [day(0), ["between", "days", [day(2), half()]]]},
    "whole partitions": {"steps": [day(0), ["between", "days", [day(2)]]]},
    "empty parts": {"steps": [day(1), ["between", "days", [day(9)]]]},
    "with its copy": {"steps": [day(1), ["concat", "copy"]]},
}


@pytest.mark.parametrize("name", SUBSETS)
def test_source_rows_and_the_subset_count_in_the_whole_version(side, paths, name):
    how = SUBSETS[name] | {"steps": located(SUBSETS[name].get("steps", []), paths)}
    stored = PythonSide()._open(paths["days"], **how)["n"].values.tolist()
    batches = side.checkpoints(paths["days"], **how, batch_size=7, seed=3)
    found = side.source_rows(paths["days"], **how, batch_size=7, seed=3)
    assert found == [stored[row] for row in rows_of(batches)]
    point = json.loads(batches[0][1])
    assert (point["rows"], point["subset"]) == (len(stored), fingerprint(stored))
    assert point["datasets"] == [described(paths["days"])]


def test_a_subset_longer_than_one_stretch_of_a_walk(side, tmp_path):
    nb.write({"n": np.arange(140_000)}, tmp_path)
    steps = [["filter", [["n", "not in", [5, 131_073]]]]]
    [(_, point)] = side.checkpoints(tmp_path, steps=steps, batch_size=9, start=139_990)
    assert json.loads(point)["subset"] == fingerprint(
        [n for n in range(140_000) if n not in (5, 131_073)]
    )


def test_several_datasets_have_a_checkpoint_but_no_source_rows(side, paths):
    how = {"steps": [day(1), ["between", paths["plain"], [["slice", 50, 60]]]], "batch_size": 7}
    point = json.loads(side.checkpoints(paths["days"], **how)[0][1])
    assert point["datasets"] == [described(paths["plain"]), described(paths["days"])]
    assert point["subset"] == fingerprint([*range(50, 60), *range(80, 100), *range(50, 60)])
    with pytest.raises(nb.errors.InvalidError, match="one version of one dataset"):
        side.source_rows(paths["days"], **how)


@pytest.mark.parametrize(
    ("options", "window", "has_bytes"),
    [
        ({}, None, False),
        ({"streams": 6}, None, False),
        ({"seed": -(2**63), "epoch": 2}, 2**20, False),
        ({"seed": 0, "window": 9}, 9, False),
        ({"seed": 7, "streams": 6, "epoch": 1}, None, True),
        ({"seed": 7, "streams": 6, "window": 24}, 24, True),
    ],
)
def test_each_resumes_the_others(writer, reader, paths, options, window, has_bytes):
    batches = writer.checkpoints(paths["days"], batch_size=7, **options)
    size = sum(shard.stat().st_size for shard in (ROOT / paths["days"]).glob("shards/*"))
    assert json.loads(batches[1][1]) == {
        "checkpoint": 1,
        "epoch": options.get("epoch", 0),
        "start": 14,
        "datasets": [described(paths["days"])],
        "rows": ROWS,
        "subset": fingerprint(range(ROWS)),
        "seed": options.get("seed"),
        "streams": options.get("streams"),
        "window": window,
        "bytes": size if has_bytes else None,
    }
    again = {key: value for key, value in options.items() if key != "epoch"} | {"batch_size": 4}
    rest = reader.checkpoints(paths["copy"], resume=batches[1][1], **again)
    assert rows_of(rest) == rows_of(batches[2:])
    assert reader.checkpoints(paths["days"], resume=batches[-1][1], **again) == []

    again |= options | {"resume": batches[1][1], "world_size": 3}
    ranks = [reader.checkpoints(paths["days"], rank=rank, **again) for rank in range(3)]
    assert sorted(row for rank in ranks for row in rows_of(rank)) == sorted(rows_of(rest))
    assert len({tuple(point for _, point in rank) for rank in ranks}) == 1


def test_a_row_removed_overnight(writer, reader, tmp_path):
    nb.write({"n": np.arange(ROWS)}, tmp_path)
    batches = writer.checkpoints(tmp_path, batch_size=7, seed=7)
    nb.delete(tmp_path, filters=[("n", "=", 3)])
    again = {"batch_size": 7, "seed": 7, "resume": batches[2][1]}
    advice = r"version=1\)" if isinstance(reader, PythonSide) else r"OpenOptions.version\(1\)"
    with pytest.raises(nb.errors.InvalidError, match=f"version 1 .* found version 2 .*{advice}"):
        reader.checkpoints(tmp_path, **again)
    assert rows_of(reader.checkpoints(tmp_path, version=1, **again)) == rows_of(batches[3:])


@pytest.mark.parametrize("change", ["tag", "untag", "compact"])
def test_a_commit_that_changes_no_row_does_not_stop_a_resume(side, tmp_path, change):
    nb.write({"n": np.arange(ROWS)}, tmp_path, shard_bytes=100)
    nb.tag(tmp_path, "old")
    options = {"batch_size": 7, "seed": 7, "streams": 2}
    batches = side.checkpoints(tmp_path, **options)
    getattr(nb, change)(tmp_path, *{"tag": ["new"], "untag": ["old"], "compact": []}[change])
    for version in (1, 3):
        rest = side.checkpoints(tmp_path, version=version, resume=batches[2][1], **options)
        assert rows_of(rest) == rows_of(batches[3:])
    nb.update(tmp_path, {"n": [1], "label": [1]}, key="n")
    with pytest.raises(nb.Error, match="cannot resume"):
        side.checkpoints(tmp_path, resume=batches[2][1], **options)


@pytest.mark.parametrize("saved", [{"window": 9}, {"streams": 4}, {"streams": 4, "window": 24}])
def test_a_resume_takes_the_window_and_the_streams_from_its_checkpoint(side, paths, saved):
    batches = side.checkpoints(paths["plain"], batch_size=6, seed=7, **saved)
    options = {"batch_size": 2, "seed": 7, "resume": batches[0][1]}
    rest = dealt_out(side, paths["plain"], 3, **options)  # which does not divide the streams
    assert rest == [rows for rows, _ in batches[1:]]


def test_checkpoints_of_the_last_release_resume_as_they_did(tmp_path, monkeypatch):
    in_release("0.3.0", "from support.resumes import *\nsave()", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(choice, "_MOST_WINDOW_BYTES", 2000)  # as if the rows were large
    saved = json.loads((tmp_path / "saved").read_text())
    assert len(saved) == 6
    for name, (point, steps) in saved.items():
        assert resumes.steps_after(name, point) == steps and len(steps) > 5, name


SAVED = {"path": "plain", "steps": [["slice", 0, 30]], "batch_size": 7, "seed": 7}


@pytest.fixture(scope="module")
def point(paths):
    return PythonSide().checkpoints(**SAVED | {"path": paths["plain"]}, epoch=2)[0][1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 8}, "seed[= ]7, found 8"),
        ({"seed": None}, "seed[= ]7, found [Nn]one"),
        ({"window": 9}, "window[= ]1048576, found 9"),
        ({"streams": 2}, "streams[= ][Nn]one, found 2"),
        ({"steps": []}, "another subset.*30.*found 60"),
        ({"steps": [["slice", 30, 60]]}, "another subset"),
        ({"steps": [["subset", [1, 0, *range(2, 30)]]]}, "another subset"),
        ({"path": "other"}, "version 1 of .*plain.* found version 1 of .*other.*another dataset"),
        ({"steps": [["concat", "other"], ["slice", 0, 30]]}, "found .*plain.* and .*other"),
        ({"epoch": 0}, "of epoch 2, found (epoch=)?0"),
        ({"epoch": 3}, "of epoch 2, found (epoch=)?3"),
        ({"start": 7}, "resume=? or start=?, not both"),
    ],
)
def test_a_mismatch_is_refused(side, paths, point, change, message):
    how = SAVED | change
    how |= {"path": paths[how["path"]], "steps": located(how["steps"], paths)}
    with pytest.raises(nb.errors.InvalidError, match=message):
        side.checkpoints(**how, resume=point)


def test_the_same_rows_resume_however_they_were_chosen(side, paths, point):
    noted = json.dumps({"later": None, "mix": None} | dict(reversed(json.loads(point).items())))
    how = SAVED | {"path": paths["plain"], "steps": [["filter", [["n", "<", 30]]]], "window": 2**20}
    rest = side.checkpoints(**how, resume=noted)
    assert rows_of(rest) == rows_of(side.checkpoints(**how, epoch=2, start=7))


NO_CHECKPOINT = r"the text that checkpoint\(\) gave"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        *((text, NO_CHECKPOINT) for text in ("", "7", "[]", "{", '{"epoch": 0, "start": 7}')),
        ('{"checkpoint": 1}', NO_CHECKPOINT),
        ({"datasets": []}, NO_CHECKPOINT),
        ({"datasets": [{"version": 1}]}, NO_CHECKPOINT),
        ('{"checkpoint": 2}', "later release"),
        ({"later": 0}, "later release"),
        ({"epoch": -1}, "epoch|checkpoint"),
        ({"start": "7"}, "start|checkpoint"),
        ({"start": None}, "start|checkpoint"),
        ({"start": 31}, "start must be .*30"),
        ({"bytes": 5}, "another subset"),
        ({"groups": "day"}, "groups"),
        ({"mix": {"sizes": [30], "counts": [30]}}, "mix"),
        ({"buckets": {"bucket_by": "ids"}}, "buckets"),
    ],
)
def test_other_text_is_refused(side, paths, point, edit, message):
    text = edit if isinstance(edit, str) else json.dumps(json.loads(point) | edit)
    with pytest.raises(nb.errors.InvalidError, match=message):
        side.checkpoints(**SAVED | {"path": paths["plain"]}, resume=text)


def test_scala_says_which_orders_only_python_has(scala, paths):
    batches = iter(nb.open(paths["plain"]).groups("day").batches(1))
    with pytest.raises(nb.errors.InvalidError, match=r"'groups'.*only Python"):
        scala.checkpoints(paths["plain"], batch_size=1, resume=batches.checkpoint())


@pytest.mark.parametrize("author", ["python", "scala"])
def test_frozen_checkpoints_resume(side, author):
    cases = json.loads((FROZEN / "checkpoints" / f"{author}.json").read_bytes())
    assert len(cases) == 4
    for case in cases:
        how = case["options"] | {"resume": case["checkpoint"]}
        assert rows_of(side.checkpoints(FROZEN / case["dataset"], **how)) == case["rest"]
