"""Guarded writes, deletes by any column, and updates. cluster/test_upkeep.py has those on Spark."""

import json
import subprocess
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import ndbridge as nb
from ndbridge.read.shard_reader import ShardReader
from ndbridge.upkeep import patches
from support.days import columns, table
from support.releases import in_release

NOW = timedelta(0)


def rows_of(*ns):
    n = np.array(ns, np.int64)
    return {"day": n // 10, "n": n}


@pytest.fixture(params=[["day"], []], ids=["partitioned", "flat"])
def path(request, tmp_path):
    """Three days, of two shards each."""
    for start in range(0, 30, 5):
        rows = rows_of(*range(start, start + 5))
        nb.write(rows, tmp_path, mode="append", partition_by=request.param)
    return tmp_path


partitioned = pytest.mark.parametrize("path", [["day"]], indirect=True)


def shard_files(path):
    return {*path.glob("shards/*")}


def values(path, name):
    return nb.open(path).to_arrow()[name].to_pylist()


@partitioned
@pytest.mark.parametrize("data", [rows_of(11), rows_of(), {"day": [], "n": []}, []])
def test_replace_where_replaces_what_it_matches(path, data):
    ds = nb.write(data, path, mode="replace", replace_where=[("day", "in", iter([1, 2]))])
    assert ds["n"].tolist() == [*range(10), *(data and data["n"])]
    assert ds.history[-1]["partitions"] == [{"day": 1}, {"day": 2}]
    assert ds.schema["n"].dtype == "int64"


def test_replace_where_in_a_first_write_and_with_no_rows_of_text(tmp_path):
    options = {"mode": "replace", "partition_by": ["site"], "replace_where": [("site", "=", "a")]}
    assert len(nb.write({"site": ["a"], "n": [1]}, tmp_path, **options)) == 1
    assert len(nb.write({"site": [], "n": []}, tmp_path, **options)) == 0


@partitioned
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"replace_where": [("day", "=", 1)]}, "partition {'day': 2}, which replace_where"),
        ({"replace_where": [("n", ">", 1)]}, "'n' is not among the partition columns"),
        ({"replace_where": []}, "needs a filter"),
        ({"replace_where": [("day", ">", 0)], "mode": "append"}, 'needs the mode "replace"'),
        ({"if_version": 6, "mode": "append"}, 'needs the mode "replace" or "overwrite"'),
        ({"if_version": 0}, "whole number"),
        ({"if_version": 7}, "no version 7 yet"),
    ],
)
def test_a_refused_guard_leaves_nothing(path, options, cause):
    before = shard_files(path)
    with pytest.raises(nb.Error, match=cause):
        nb.write(rows_of(11, 21), path, **{"mode": "replace"} | options)
    assert (nb.open(path).version, shard_files(path)) == (6, before)


LATER = {
    "compact": (nb.compact, set()),
    "tag": (lambda path: nb.tag(path, "a"), set()),
    "empty append": (lambda path: nb.write(rows_of(), path, mode="append"), set()),
    "append": (lambda path: nb.write(rows_of(11), path, mode="append"), {1}),
    "replace": (lambda path: nb.write(rows_of(1), path, mode="replace"), {0}),
    "delete a day": (lambda path: nb.delete(path, filters=[("day", "=", 1)]), {1}),
    "delete a row": (lambda path: nb.delete(path, filters=[("n", "=", 12)]), {1}),
    "update": (lambda path: nb.update(path, {"n": [3], "y": [1]}, key="n"), {0}),
    "restore": (lambda path: nb.restore(path, 5), {0, 1}),
}


@partitioned
@pytest.mark.parametrize("dropped", [{0}, {1}, {0, 1, 2}])
@pytest.mark.parametrize("later", LATER)
def test_if_version_minds_only_the_rows_that_it_drops(path, later, dropped):
    change, days = LATER[later]
    version = change(path).version
    mode = (
        {"mode": "overwrite"} if len(dropped) > 1 else {"mode": "replace", "schema_mode": "merge"}
    )

    def rerun():
        return nb.write(
            rows_of(10 * min(dropped)), path, partition_by=["day"], if_version=6, **mode
        )

    if days & dropped:
        with pytest.raises(nb.ConflictError, match="version 7"):
            rerun()
    assert (nb.open(path) if days & dropped else rerun()).version == version + (not days & dropped)


def test_if_version_needs_a_dataset(tmp_path):
    with pytest.raises(nb.ConflictError, match="no dataset"):
        nb.write(rows_of(1), tmp_path, mode="overwrite", if_version=1)


@partitioned
def test_rows_that_were_read_from_the_table_cannot_bring_an_erased_one_back(path, tmp_path_factory):
    (link := tmp_path_factory.mktemp("links") / "table").symlink_to(path)
    day, pinned = nb.open(link, filters=[("day", "=", 1)]), nb.open(path, version=6)
    nb.delete(path, filters=[("n", "=", 12)])
    for data in (day, nb.concat([day.subset([2]), pinned.subset([10])])):
        with pytest.raises(nb.ConflictError):
            nb.write(data, path, mode="replace")
    assert len(nb.write(pinned, path, mode="overwrite")) == 30


def test_delete_rewrites_only_shards_with_a_match(path, side):
    before = shard_files(path)
    ds = nb.delete(path, filters=[[("n", "in", [1, 3])], [("day", "=", 2)], [("n", "=", 99)]])
    left = [n for n in range(20) if n not in (1, 3)]
    assert len(shard_files(path) - before) == 1 and ds.history[-1]["mode"] == "delete"
    assert ds.history[-1]["partitions"] == [{"day": 2}, {"day": 0}] * bool(ds.partitions)
    assert side.read(path, expected := table(day=[n // 10 for n in left], n=left)) == expected
    assert nb.delete(path, filters=[("n", "=", 3)]).version == ds.version


def test_a_search_reads_only_the_filters_columns(tmp_path, monkeypatch):
    nb.write({"n": [1, 2], "x": np.ones((2, 3))}, tmp_path)
    read, names = ShardReader.read_packed, set()
    monkeypatch.setattr(ShardReader, "read_packed", lambda *a: names.update(a[2]) or read(*a))
    assert nb.delete(tmp_path, filters=[("n", "=", 3)]).version == 1 and names == {"n"}


def test_delete_keeps_nulls_and_counts_what_is_left(path):
    more = {"day": [3] * 3, "n": [30, None, 32], "items": [[1, None], [2], None]}
    nb.write(more, path, mode="append", schema_mode="merge")
    nb.delete(path, filters=[("n", "!=", 32)])
    assert values(path, "items") == [[2], None]
    ds = nb.delete(path, filters=[("items", "is", None)])
    assert ds["items"][0].tolist() == [2]  # which needs no masked=
    assert len(nb.delete(path, filters=[("n", "is", None)])) == 0
    assert nb.write(more, path, mode="append").schema["n"].nulls == 1


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_no_file_holds_an_erased_row_after_a_vacuum(tmp_path, compression):
    users = {"user": ["ann-secret", "bob"], "x": sp.csr_array(np.eye(2, 50))}
    nb.write(users, tmp_path)
    nb.update(tmp_path, {"user": ["ann-secret"], "note": ["also-secret"]}, key="user")
    nb.tag(tmp_path, "old", 1)
    nb.write(
        {"user": ["cy"]}, tmp_path, mode="append", schema_mode="merge", compression=compression
    )
    ds = nb.delete(tmp_path, filters=[("user", "=", "ann-secret")], keep_tagged=True)
    assert ds["user"].tolist() == ["bob", "cy"]
    nb.untag(tmp_path, "old")
    nb.vacuum(tmp_path, grace=NOW)
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.glob("*/*"))


def test_update_writes_only_its_columns(path, side):
    before = shard_files(path)
    nb.update(
        path, {"n": np.array([12, 3, 4], np.int8), "a": [1, 2, 3], "b": [7, 8, None]}, key="n"
    )
    ds = nb.update(path, {"n": [4, 29], "a": [4.0, None]}, key="n")
    a, b = ([given.get(n) for n in range(30)] for given in ({12: 1, 3: 2, 4: 4}, {12: 7, 3: 8}))
    expected = table(day=[n // 10 for n in range(30)], n=range(30), a=a, b=b)
    assert side.read(path, expected) == expected
    assert [c.nulls for c in ds.schema.values()] == [0, 0, 27, 28]
    assert sorted("".join(nb.load(f)) for f in shard_files(path) - before) == ["a", "a", "ab", "ab"]
    assert ds.history[-1]["partitions"] == [{"day": 0}, {"day": 2}] * bool(ds.partitions)
    side.vacuum(path, 0)
    side.verify(path)
    assert nb.compare(nb.compact(path), ds).ok
    side.vacuum(path, 0)
    assert len(shard_files(path)) == max(len(ds.partitions), 1)


def test_a_column_that_is_filled_up_needs_no_mask(path):
    for ns in (range(0, 30, 2), range(1, 30, 2)):
        ds = nb.update(path, {"n": list(ns), "y": [[n, n] for n in ns]}, key="n")
    assert np.asarray(ds["y"]).tolist() == [[n, n] for n in range(30)]


KINDS = {
    "sparse": sp.csr_array(np.eye(4, 90)),
    "dense": np.arange(8, dtype=np.float32).reshape(4, 2),
    "images": np.arange(16, dtype=np.uint8).reshape(4, 2, 2),
    "text": ["a", None, "", "ü"],
    "lists": [[1], None, [None, 2], []],
    "structs": [{"p": 1}, None, {"p": None}, {"p": 4}],
    "times": np.array(["2026-01-01", "NaT", "2026-01-03", "2026-01-04"], "datetime64[D]"),
}


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_column_is_set_and_added(tmp_path, monkeypatch, kind, is_cut):
    monkeypatch.setattr(patches, "STREAM_BYTES", 1)
    if is_cut:  # as if the new column were too large for one file
        monkeypatch.setattr(patches, "max", lambda *_: -1, raising=False)
    ds = nb.write({"n": np.arange(4), "old": KINDS[kind]}, tmp_path / "t", compression="zstd")
    data = nb.write({"n": [3, 1, 0, 2], "old": KINDS[kind], "new": KINDS[kind]}, tmp_path / "u")
    stored = values(ds.path, "old")
    nb.update(ds.path, data.subset([0, 2]), key="n").verify()
    assert values(ds.path, "old") == [stored[2], stored[1], stored[2], stored[0]]
    assert values(ds.path, "new") == [stored[2], None, None, stored[0]]
    after = nb.update(ds.path, data.subset([1, 3]), key="n")
    assert nb.compare(after, data.subset([2, 1, 3, 0])).ok
    assert after.schema == data.schema
    assert ("columns" in after._origin.manifest.document["reader_features"]) != (
        is_cut or kind == "text"
    )


def test_a_key_of_several_columns_may_match_many_rows_and_a_null_matches_none(tmp_path):
    days = [date(2026, 1, d) for d in (1, 1, 2, 1, 1)]
    nb.write({"user": ["a", "b", "a", "a", None], "day": days, "y": [0] * 5}, tmp_path)
    frame = pd.DataFrame({"user": ["a", None, None, "b"], "y": [1, 2, 3, 4]}, index=[9, 3, 5, 1])
    frame["day"] = pd.to_datetime(["2026-01-01"] * 3 + ["2026-01-02"])
    ds = nb.update(tmp_path, frame, key=["user", "day"], unmatched="ignore")
    assert ds.columns == ["user", "day", "y"] and ds["y"].tolist() == [1, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ([np.nan, 0.0], [np.nan, -0.0]),
        (np.array([2**64 - 2, 2**64 - 1], "u8"), np.array([7, 2**64 - 1], "u8")),
        ([Decimal(10**30), Decimal(10**30 + 1)], [Decimal(10**30 + 2), Decimal(10**30 + 1)]),
        ([b"a", b"a\0"], [b"", b"a\0"]),
    ],
)
def test_keys_match_by_exact_value(tmp_path, stored, given):
    nb.write({"k": stored, "y": [0, 0]}, tmp_path)
    ds = nb.update(tmp_path, {"k": given, "y": [1, 2]}, key="k", unmatched="ignore")
    assert ds["y"].tolist() == [0, 2]


def test_update_converts_as_an_append_does(tmp_path):
    nb.write(
        {"n": [1, 2], "x": [0.5, 1.5], "note": [None, None]}, tmp_path, dtypes={"x": "float16"}
    )
    ds = nb.update(tmp_path, iter([{"n": [2], "x": [0.1], "note": ["late"]}]), key="n")
    assert ds["x"].tolist() == [0.5, np.float16(0.1)] and values(tmp_path, "note") == [None, "late"]


def test_an_update_that_matches_nothing_only_adds_its_columns(path):
    for _ in range(2):
        ds = nb.update(path, {"n": [99], "y": [1]}, key="n", unmatched="ignore")
    assert ds.version == 7 and columns(path)["y"] == [None] * 30


@partitioned
@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ({"n": [99, 99], "y": [1, 2]}, {"unmatched": "ignore"}, "n=99 is in more than one row"),
        ({"n": [1, 99], "y": [1, 2]}, {}, "n=99 matches no row"),
        ({"n": [1, None], "y": [1, 2]}, {}, "n=None matches no row"),
        ({"n": [1], "y": [1]}, {"filters": [("day", ">", 0)]}, "n=1 matches no row"),
        ({"n": [1], "y": [1]}, {"filters": [("n", ">", 0)]}, "not among the partition columns"),
        ({"n": [1], "day": [2], "y": [1]}, {}, "partition column 'day' cannot be changed"),
        ({"n": [1]}, {}, "only the key"),
        ({"y": [1]}, {}, "the data: there is no column 'n'"),
        ({"n": ["1"], "y": [1]}, {}, "expected int64, found text"),
        ({"n": [1], "N": [1]}, {}, "only in case"),
        ({"day": [0], "n": [0.5]}, {"key": "day"}, "values that would change"),
        ({"n": [1], "y": [1]}, {"key": []}, "one or more columns"),
        ({"n": [1], "y": [1]}, {"key": "y"}, "there is no column 'y'"),
        ({"n": [1], "y": [1]}, {"unmatched": "insert"}, "must be one of"),
    ],
)
def test_a_refused_update_leaves_nothing(path, data, options, cause):
    before = shard_files(path)
    with pytest.raises(nb.Error, match=cause):
        nb.update(path, data, **{"key": "n"} | options)
    assert (nb.open(path).version, shard_files(path)) == (6, before)


def test_a_damaged_column_file_is_named(path, side):
    before = shard_files(path)
    nb.update(path, {"n": [1], "y": [1]}, key="n")
    (file,) = shard_files(path) - before
    file.write_bytes(next(iter(before)).read_bytes())
    with pytest.raises(nb.DamagedError, match=file.name):
        side.verify(path)


def test_verify_reads_the_values_that_an_update_replaced(tmp_path, side):
    nb.write({"n": [1], "y": [0x0102030405060708]}, tmp_path)
    (file,) = shard_files(tmp_path)
    nb.update(tmp_path, {"n": [1], "y": [1]}, key="n")
    file.write_bytes(file.read_bytes().replace(bytes(range(8, 0, -1)), bytes(8)))
    with pytest.raises(nb.DamagedError, match=file.name):
        side.verify(tmp_path)


def test_history_tells_partitions_under_the_names_that_they_had(tmp_path):
    nb.write({"day": [date(2026, 1, 2)], "n": [1]}, tmp_path, partition_by=["day"])
    nb.write({"site": ["a"]}, tmp_path, mode="overwrite", partition_by=["site"])
    nb.tag(tmp_path, "first", 1)
    found = [(c["mode"], c["partitions"], c["tags"]) for c in nb.restore(tmp_path, "first").history]
    assert found == [
        ("create", [{"day": date(2026, 1, 2)}], ["first"]),
        ("overwrite", [{"site": "a"}], []),
        ("tag", [], []),
        ("restore", [{"day": date(2026, 1, 2)}], []),
    ]


def test_the_last_release_refuses_what_it_would_get_wrong(tmp_path):
    for name in ("columns", "tags", "deleted"):
        nb.write(rows_of(1, 2), tmp_path / name, partition_by=["day"], commit_id="first")
    nb.update(tmp_path / "columns", {"n": [1], "y": [1]}, key="n")
    nb.tag(tmp_path / "tags", "a")
    nb.tag(tmp_path / "deleted", "a")
    nb.untag(tmp_path / "deleted", "a")
    nb.delete(tmp_path / "deleted", filters=[("n", "=", 1)])
    script = """
import json, pytest
for refused in ((nb.open, "columns"), (nb.vacuum, "columns"), (nb.vacuum, "tags")):
    pytest.raises(nb.NewerFormatError, *refused)
nb.write({"day": [0], "n": [1]}, "deleted", mode="append", commit_id="first")
print(json.dumps([nb.open(name)["n"].tolist() for name in ("tags", "deleted")]))
"""
    assert json.loads(in_release("0.2.0", script, tmp_path)) == [[1, 2], [2]]


def test_the_command_line(tmp_path):
    def run(command, *arguments):
        line = ["ndbridge", command, tmp_path, *arguments, "--json"]
        return json.loads(subprocess.check_output(line))

    nb.write(
        {"user": ["a", None, "null"], "day": [date(2026, 1, 2)] * 3}, tmp_path, partition_by="day"
    )
    assert run("delete", "--where", "user", "is", "null")["after"]["rows"] == 2
    assert run("tag", "whole", "--version", "1") == {"whole": 1}
    assert run("restore", "whole", "--undo-deletes")["after"]["rows"] == 3
    first = run("history")[0]
    assert (first["partitions"], first["tags"]) == ([{"day": "2026-01-02"}], ["whole"])
    assert run("untag", "whole") == {}
