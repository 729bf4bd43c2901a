"""Partitions, filters, replace, delete, merge and compact."""

import operator
import pickle
import random
import tracemalloc
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import ndbridge as nb
from support import specs
from support.days import columns, table
from support.forge import edit_manifest

BY_DAY = {"partition_by": ["day"]}
OPERATORS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
OPERATORS |= {">": operator.gt, ">=": operator.ge}
OPERATORS |= {"in": lambda a, b: a in b, "not in": lambda a, b: a not in b}


@pytest.mark.parametrize(
    ("dtype", "ordered"),
    [
        ("text", ["", "\0", "../x", "A", "a", "a=b/%20", "\uff5e", "\U0001f600"]),
        ("int8", [-128, 0, 127]),
        ("int64", [-(2**63), 2**53, 2**53 + 1]),
        ("bool", [0, 1]),
        ("datetime64[D]", [-1, 0, 20_000]),
    ],
)
def test_rows_are_in_the_order_of_their_keys(writer, reader, tmp_path, dtype, ordered):
    values = [ordered[0], *reversed(ordered), *ordered]
    count = len(values)
    key = specs.text([count], values) if dtype == "text" else specs.dense(dtype, [count], values)
    key = specs.masked(key, [row > 0 for row in range(count)])
    rows = specs.fields({"key": key, "n": specs.dense("int64", [count], range(count))})
    writer.write(tmp_path, [rows], partition_by=["key"])
    order = [0, *sorted(range(1, count), key=lambda row: ordered.index(values[row]))]
    assert dict(reader.read(tmp_path, rows)["fields"])["n"]["values"] == order
    assert len(list(tmp_path.glob("shards/*"))) == len(nb.open(tmp_path).partitions)
    assert len(nb.open(tmp_path).partitions) == 1 + len(ordered)


@pytest.mark.parametrize("seed", range(6))
def test_any_columns_survive_partitions_a_merge_and_a_compaction(writer, reader, tmp_path, seed):
    rng = random.Random(seed)
    days = [rng.randrange(3) for _ in range(12)]
    rows = specs.random_table(rng, 12)
    rows["fields"].append(table(day=days)["fields"][0])
    writer.write(tmp_path / "plain", [rows])
    order = sorted(range(12), key=days.__getitem__)
    expected = reader.take(tmp_path / "plain", order, specs.select(rows, order))
    writer.write(tmp_path / "ds", [table(day=[3])], **BY_DAY)
    reader.write(tmp_path / "ds", [rows], mode="append", schema_mode="merge", shard_bytes=100)
    writer.write(tmp_path / "ds", [table(day=[3])], mode="append", schema_mode="merge")
    for _ in range(2):
        found = reader.read(tmp_path / "ds", expected, filters=[["day", "<", 3]])
        assert dict(found["fields"]) == dict(expected["fields"])
        absent = reader.read(tmp_path / "ds", expected, start=12)["fields"]
        assert all(spec["valid"] == [False, False] for name, spec in absent if name != "day")
        nb.compact(tmp_path / "ds")
    assert len(nb.open(tmp_path / "ds")._reader.reader.shards) == len({*days, 3})


def test_filters_agree_with_python(side, tmp_path):
    rng = random.Random(0)
    choices = {"day": [1, 2, 3], "city": ["", "a", "\uff5e", "\U0001f600"], "k": [-5, 0, 2**60]}
    choices |= {"x": [-1.5, -0.0, 0.0, 2.0], "word": ["b", "bb", "é"]}
    data = {name: rng.choices([*values, None], k=200) for name, values in choices.items()}
    nb.write(data | {"n": range(200)}, tmp_path, partition_by=["day", "city"], shard_bytes=5000)
    stored = columns(tmp_path)
    hint = specs.fields(dict.fromkeys(stored, specs.text([0], [])))

    def holds(row, name, sign, value):
        return stored[name][row] is not None and OPERATORS[sign](stored[name][row], value)

    for _ in range(60):
        filters = []
        for name in rng.sample(list(choices), 2):
            sign, values = rng.choice(list(OPERATORS)), rng.sample(choices[name], 2)
            filters.append([name, sign, values if sign.endswith("in") else values[0]])
        expected = [n for row, n in enumerate(stored["n"]) if all(holds(row, *f) for f in filters)]
        found = side.read(tmp_path, hint, filters=filters)["fields"]
        assert dict(found)["n"]["values"] == expected, filters


def test_everything_reads_the_filtered_rows(tmp_path):
    days, n = np.datetime64("2026-01-01") + np.arange(30) % 3, np.arange(30)
    nb.write({"day": days, "n": n, "x": sp.eye(30, format="csr")}, tmp_path, **BY_DAY)
    ds = nb.open(tmp_path, filters=[("day", ">", "2026-01-01"), ("n", "not in", [1, 5, 29])])
    expected = [*range(4, 30, 3), 2, *range(8, 29, 3)]
    assert ds.partitions == [{"day": date(2026, 1, 2)}, {"day": date(2026, 1, 3)}]
    assert ds["n"].tolist() == ds["x"].indices.tolist() == expected
    assert ds.take([-1, 0])["n"].tolist() == [26, 4]
    assert pickle.loads(pickle.dumps(ds))["n"].tolist() == expected
    assert sorted(np.concatenate([b["n"] for b in ds.batches(4, seed=0)])) == sorted(expected)
    assert nb.compare(ds, nb.write(ds[:], tmp_path.with_suffix(".copy"))).ok


def test_a_filter_on_a_partition_opens_no_other_shard(side, tmp_path):
    side.write(tmp_path, [table(day=[1], n=[None])], **BY_DAY)
    next(tmp_path.glob("shards/*")).unlink()
    side.write(tmp_path, [rows := table(day=[2], n=[7])], mode="append")
    assert side.read(tmp_path, rows, filters=[["day", "=", 2]]) == rows
    assert nb.open(tmp_path, filters=[("day", "=", 2)])["n"].tolist() == [7]  # with no mask


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (["nope", "=", 1], "no column 'nope'"),
        (["day", "~", 1], "operator must be"),
        (["day", "=", "one"], "cannot be compared with int64"),
        (["day", "is", 1], "use = for a value"),
        (["day", "=", None], "null"),
        (["day", "<", [1, 2]], "takes one value"),
        (["x", "=", 1], "only text, .*numbers and times"),
    ],
)
def test_a_bad_filter(side, tmp_path, condition, message):
    nb.write({"day": [1], "x": np.ones((1, 2))}, tmp_path, **BY_DAY)
    with pytest.raises(nb.Error, match=message):
        side.read(tmp_path, filters=[condition])


@pytest.mark.parametrize("text", ["20260102", "1767312000", "26-01-02", "2026-01", "today", "NaT"])
def test_a_date_is_written_in_full(side, tmp_path, text):
    nb.write({"day": [date(2026, 1, 1), date(2026, 1, 2)]}, tmp_path, **BY_DAY)
    with pytest.raises(nb.Error, match=text):
        side.read(tmp_path, filters=[["day", "<", text]])
    for full in ("2026-01-02", "2026-01-02 00:00", "2026-01-02T00:00:00.000"):
        found = side.read(tmp_path, table(day=[]), filters=[["day", "<", full]])
        assert dict(found["fields"])["day"]["values"] == [20454]


def test_the_times_of_python_and_pandas(tmp_path):
    spans = np.array([1, 5, "NaT"], "timedelta64[s]")
    nb.write({"at": np.datetime64("2026-01-01") + spans, "span": spans}, tmp_path)
    for name, value in (
        ("at", datetime(2026, 1, 1, 0, 0, 2)),
        ("at", pd.Timestamp("2026-01-01 00:00:02")),
        ("span", timedelta(seconds=2)),
        ("span", pd.Timedelta(seconds=2)),
    ):
        assert nb.open(tmp_path, filters=[(name, "<", value)])["span"].tolist() == [
            timedelta(seconds=1)
        ]
        with pytest.raises(nb.Error, match="NaT"):
            nb.open(tmp_path, filters=[(name, ">", pd.NaT)])


def test_a_filter_leaves_no_null_and_no_empty_partition(tmp_path):
    nb.write({"day": [1, 2, 2], "w": [None, 5, None]}, tmp_path, **BY_DAY)
    ds = nb.open(tmp_path, filters=[("w", ">", np.array(0))])
    assert (ds["w"].tolist(), ds.partitions) == ([5], [{"day": 2}])


def test_a_repeated_commit_gives_a_version_that_can_be_read(side, tmp_path):
    for name in "ab":
        side.write(tmp_path, [table(n=[1])], mode="append", commit_id=name)
    nb.compact(tmp_path)
    side.vacuum(tmp_path, 0)
    assert side.write(tmp_path, [table(n=[1])], mode="append", commit_id="b") == 3


def test_bad_writes_change_nothing(side, tmp_path):
    side.write(tmp_path / "ds", [table(day=[1], n=[1])], **BY_DAY)
    floats = specs.fields({"day": specs.dense("float64", [1])})
    flags = specs.fields({"day": specs.dense("int64", [1]), "n": specs.dense("bool", [1])})
    for rows, options, message in (
        (floats, {"mode": "overwrite", **BY_DAY}, "needs text, integers, booleans or dates"),
        (table(n=[1]), {"mode": "overwrite", **BY_DAY}, "no column 'day'"),
        (table(day=range(10_001), n=range(10_001)), {"mode": "append"}, "10,000.*coarser"),
        (table(day=[1], n=[1]), {"mode": "append", "partition_by": ["n"]}, "only an overwrite"),
        (table(day=[1]), {"mode": "append"}, "lack the columns"),
        (table(n=[1]), {"mode": "append", "schema_mode": "merge"}, "no column 'day'"),
        (flags, {"mode": "append", "schema_mode": "merge"}, "expected int64, found bool"),
        (table(day=[1], N=[1]), {"mode": "append", "schema_mode": "merge"}, "'N'.*'n'.*case"),
        (table(day=[1]), {"mode": "overwrite", "schema_mode": "merge"}, "needs the mode"),
    ):
        with pytest.raises(nb.Error, match=message):
            side.write(tmp_path / "ds", [rows], **options)
    assert len(list(tmp_path.glob("ds/*/*"))) == 2
    with pytest.raises(nb.Error, match="needs partitions"):
        side.write(tmp_path / "new", [table(n=[1])], mode="replace")


def test_partitions_are_chosen_by_name(tmp_path):
    with pytest.raises(nb.Error, match="names of columns, found 3"):
        nb.write({"day": [1]}, tmp_path, partition_by=3)


def test_delete_needs_a_filter_and_keeps_the_null_partition(tmp_path):
    nb.write({"day": [1, 2, None], "n": [1, 2, 3]}, tmp_path, **BY_DAY)
    with pytest.raises(nb.Error, match="needs filters"):
        nb.delete(tmp_path, filters=[])
    assert nb.delete(tmp_path, filters=[("day", ">", 2)]).version == 1
    assert nb.delete(tmp_path, filters=[("day", "!=", 2)])["n"].tolist() == [3, 2]


@pytest.mark.parametrize(
    ("mode", "rival", "expected"),
    [
        ("replace", ("replace", 1), [10, 2]),
        ("replace", ("append", 1), [10, 2]),
        ("append", ("replace", 1), [20, 10, 2]),
        ("replace", ("replace", 2), [10, 20]),
    ],
)
def test_a_race_ends_as_if_the_rival_came_first(side, tmp_path, mode, rival, expected):
    def overtaken():
        yield {"day": [1], "n": [10]}
        side.write(tmp_path, [table(day=[rival[1]], n=[20])], mode=rival[0])

    nb.write({"day": [1, 2], "n": [1, 2]}, tmp_path, **BY_DAY)
    assert nb.write(overtaken(), tmp_path, mode=mode)["n"].tolist() == expected


def test_a_rival_that_changes_the_partitions_is_a_conflict(tmp_path):
    def overtaken():
        yield {"day": [1], "n": [10]}
        nb.write({"day": [1], "n": [20]}, tmp_path, mode="overwrite", partition_by=[])

    nb.write({"day": [1], "n": [1]}, tmp_path, **BY_DAY)
    with pytest.raises(nb.ConflictError):
        nb.write(overtaken(), tmp_path, mode="replace")
    assert columns(tmp_path)["n"] == [20]


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_write_during_a_compaction(side, tmp_path, monkeypatch, mode):
    for n in (1, 2):
        nb.write({"day": [1], "n": [n]}, tmp_path, mode="append", **BY_DAY)
    held, commit = nb.open(tmp_path), nb.table.commit.Commit
    finish = commit._commit_with_retries

    def overtaken(*arguments):
        monkeypatch.undo()
        side.write(tmp_path, [table(day=[1], n=[3], new=[4])], mode=mode, schema_mode="merge")
        return finish(*arguments)

    monkeypatch.setattr(commit, "_commit_with_retries", overtaken)
    if mode == "append":
        assert len(nb.compact(tmp_path)._reader.reader.shards) == 2
        assert columns(tmp_path) == {"day": [1] * 3, "n": [1, 2, 3], "new": [None, None, 4]}
    else:
        with pytest.raises(nb.ConflictError, match="compact again"):
            nb.compact(tmp_path)
        assert columns(tmp_path)["n"] == [3]
    assert held["n"].tolist() == [1, 2]


def test_compact_obeys_its_size_and_compression(tmp_path):
    for n in range(6):
        nb.write({"n": np.full(1000, n)}, tmp_path, mode="append")
    assert len(nb.compact(tmp_path, shard_bytes=20_000)._reader.reader.shards) == 3
    assert nb.compact(tmp_path, shard_bytes=20_000).version == 7
    ds = nb.compact(tmp_path, shard_bytes=20_000, compression="zstd")
    assert all(shard.bytes < 2000 for shard in ds._reader.reader.shards)
    assert ds["n"].tolist() == np.repeat(range(6), 1000).tolist()


def test_compact_holds_little_though_old_rows_lack_a_wide_column(tmp_path):
    nb.write({"n": np.zeros(50_000, np.int8)}, tmp_path, compression="zstd")
    nb.write({"x": np.ones((1, 1000))}, tmp_path, mode="append", schema_mode="merge")
    tracemalloc.start()
    ds = nb.compact(tmp_path, shard_bytes=16 << 20)  # of 400 MB, once the nulls are filled in
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (ds.version, len(ds)) == (3, 50_001)
    assert peak < 80 << 20


def test_a_merge_keeps_each_columns_conversion(writer, reader, tmp_path):
    merge = {"mode": "append", "schema_mode": "merge"}
    writer.write(tmp_path, [table(a=[1])], dtypes={"a": "int8"})
    reader.write(tmp_path, [table(b=[2])], dtypes={"b": "int16"}, **merge)
    writer.write(tmp_path, [table(b=[4], a=[3])], mode="append")
    assert columns(tmp_path) == {"a": [1, None, 3], "b": [None, 2, 4]}
    assert [column.dtype for column in nb.open(tmp_path).schema.values()] == ["int8", "int16"]


@pytest.mark.parametrize(
    "harm",
    [
        lambda m: m.update(partition_by=["nope"]),
        lambda m: m.update(partition_by=[["day"]]),
        lambda m: m["shards"][0].update(partition=["1"]),
        lambda m: m["shards"][0].update(partition=[1.5]),
        lambda m: m["shards"][0].pop("partition"),
        lambda m: m["shards"][0].update(nulls={"nope": [1, 0]}),
        lambda m: m["shards"][0].update(nulls={"day": "ab"}),
        lambda m: m["shards"][0].pop("columns"),
    ],
)
def test_a_manifest_whose_partitions_make_no_sense(side, tmp_path, harm):
    nb.write({"day": [1]}, tmp_path, **BY_DAY)
    edit_manifest(tmp_path, harm)
    with pytest.raises(nb.DamagedError):
        side.read(tmp_path, filters=[["day", "=", 1]])


@pytest.mark.parametrize("partition_by", [[], ["day"]])
def test_compact_writes_out_no_wide_column_that_rows_lack(side, tmp_path, partition_by):
    for _ in range(2):
        nb.write({"day": np.zeros(500, int)}, tmp_path, mode="append", partition_by=partition_by)
    images = {"day": [0], "image": np.ones((1, 28, 28), "f4")}
    nb.write(images, tmp_path, mode="append", schema_mode="merge")
    shards = nb.compact(tmp_path)._reader.reader.shards
    assert [shard.rows for shard in shards] == [1000, 1]
    assert sum(shard.bytes for shard in shards) < 20_000
    assert nb.compact(tmp_path).version == 4
    assert nb.open(tmp_path, filters=[("day", "=", 0)]).schema["image"].nulls == 1000
    side.verify(tmp_path)


def dated(days):
    return specs.fields(
        {
            "day": specs.dense("datetime64[D]", [len(days)], days),
            "n": table(n=range(len(days)))["fields"][0][1],
        }
    )


@pytest.mark.parametrize("as_release_2_did", [False, True])
def test_a_missing_date_is_the_null_partition(writer, reader, tmp_path, as_release_2_did):
    writer.write(tmp_path, [dated([5, -(2**63), 9])], **BY_DAY)
    if as_release_2_did:

        def as_integer(manifest):
            for shard in manifest["shards"]:
                shard["partition"] = (
                    [-(2**63)] if shard["partition"] == [None] else shard["partition"]
                )

        edit_manifest(tmp_path, as_integer)

    def found(*condition):
        return dict(reader.read(tmp_path, dated([]), filters=[condition])["fields"])["n"]["values"]

    assert nb.open(tmp_path).partitions[0] == {"day": None}
    assert found("day", "<", "1970-01-07") == found("day", "!=", "1970-01-10") == [0]
    assert (found("day", "is", None), found("day", "is not", None)) == ([1], [0, 2])
    assert nb.delete(tmp_path, filters=[("day", "<", "1970-01-07")])["n"].tolist() == [1, 2]
    reader.write(tmp_path, [dated([-(2**63)])], mode="replace")
    assert nb.open(tmp_path)["n"].tolist() == [0, 2]
    assert nb.delete(tmp_path, filters=[("day", "is", None)])["n"].tolist() == [2]


def test_a_replace_whose_rows_are_gone_is_not_skipped(side, tmp_path):
    monday = {"mode": "replace", "commit_id": "monday", **BY_DAY}
    side.write(tmp_path, [table(day=[1])], **monday)
    side.write(tmp_path, [table(day=[2])], mode="replace")
    assert side.write(tmp_path, [table(day=[1])], **monday) == 1
    nb.delete(tmp_path, filters=[("day", "=", 1)])
    with pytest.raises(nb.ConflictError, match="monday"):
        side.write(tmp_path, [table(day=[1])], **monday)


@pytest.mark.filterwarnings("error")
def test_an_overwrite_warns_of_what_it_drops(tmp_path):
    rows, kept = {"day": [1], "n": [1]}, {"dtypes": {"n": "int8"}, **BY_DAY}
    nb.write(rows, tmp_path, **kept)
    with pytest.raises(UserWarning, match=r"drops dtypes=.*int8"):
        nb.write(rows, tmp_path, mode="overwrite")
    assert nb.write(rows, tmp_path, mode="overwrite", **kept | {"partition_by": []}).version == 2
