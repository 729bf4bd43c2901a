"""Plain writes and vacuums that must not lose rows."""

import os
import time
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import ndbridge as nb
from ndbridge.stores.local import LocalStore
from ndbridge.table import markers
from support.days import columns, grow, table

NOW = timedelta(0)


def age(files, seconds):
    for file in files:
        os.utime(file, (time.time(), time.time() - seconds))


def test_a_replace_drops_rows_only_of_its_one_partition(side, tmp_path):
    side.write(tmp_path, [table(day=[1, 1, 2], n=[1, 2, 3])], mode="replace", partition_by=["day"])
    with pytest.raises(nb.Error, match=r"drop 2 stored rows.*replace_where=.*day.*in.*\[1, ?3\]"):
        side.write(tmp_path, [table(day=[3, 1], n=[4, 5])], mode="replace")
    side.write(tmp_path, [table(day=[3, 4], n=[4, 5])], mode="replace")  # which drops nothing
    side.write(tmp_path, [table(day=[2], n=[6])], mode="replace")
    assert columns(tmp_path)["n"] == [1, 2, 6, 4, 5]
    both = [["day", "in", [1, 3]]]
    side.write(tmp_path, [table(day=[3, 1], n=[7, 8])], mode="replace", replace_where=both)
    assert columns(tmp_path)["n"] == [8, 6, 7, 5]


def test_the_filters_in_the_error_name_exactly_the_partitions(tmp_path):
    rows = {"a": [1, 1, 2, 2], "b": ["x", None, "x", None], "n": [0, 1, 2, 3]}
    nb.write(rows, tmp_path, partition_by=["a", "b"])
    new = {"a": [1, 2], "b": [None, "x"], "n": [8, 9]}
    with pytest.raises(nb.Error, match="replace_where=") as refusal:
        nb.write(new, tmp_path, mode="replace")
    advised = eval(str(refusal.value).partition("replace_where=")[2])
    nb.write(new, tmp_path, mode="replace", replace_where=advised)
    assert sorted(nb.open(tmp_path)["n"]) == [0, 3, 8, 9]


@pytest.mark.parametrize("where", [{}, {"replace_where": [["day", "=", 1]]}])
def test_a_replace_keeps_the_values_of_a_column_that_it_lacks(side, tmp_path, where):
    nb.write({"day": [1, 2], "n": [1, 2]}, tmp_path, partition_by=["day"])
    nb.update(tmp_path, {"n": [1], "clicked": [1]}, key="n")
    options = {"mode": "replace", "schema_mode": "merge"}
    with pytest.raises(
        nb.SchemaError, match=r"'clicked'.*join that column in, or give it as nulls"
    ):
        side.write(tmp_path, [table(day=[1], n=[3])], **options, **where)
    side.write(tmp_path, [table(day=[2], n=[4])], **options)  # where it has only nulls
    assert columns(tmp_path)["clicked"] == [1, None]
    side.write(tmp_path, [table(day=[1], n=[3], clicked=[None])], **options, **where)
    assert columns(tmp_path) == {"day": [1, 2], "n": [3, 4], "clicked": [None, None]}


def test_an_overwrite_keeps_the_partitioning(side, tmp_path):
    side.write(tmp_path, [table(day=[1], n=[1])], partition_by=["day"])
    side.write(tmp_path, [table(day=[3, 2], n=[3, 2])], mode="overwrite")
    assert side.partitions(tmp_path) == [{"day": 2}, {"day": 3}]
    with pytest.raises(
        nb.SchemaError, match=r"no column 'day' to partition by.*ends the partition"
    ):
        side.write(tmp_path, [table(n=[4])], mode="overwrite")
    assert side.write(tmp_path, [table(n=[4])], mode="overwrite", partition_by=[]) == 3
    assert side.partitions(tmp_path) == []


@pytest.mark.parametrize("commits", [3, 40])
def test_a_lost_newest_manifest_stops_everything(side, tmp_path, commits):
    grow(side, tmp_path, commits)
    (tmp_path / "manifests" / f"{commits:020}.json").unlink()
    before = set(tmp_path.rglob("*"))
    for call in (
        lambda: side.history(tmp_path),
        lambda: side.write(tmp_path, [table(day=[0], n=[0])], mode="append"),
        lambda: side.write(tmp_path, [table(day=[0], n=[0])], mode="overwrite"),
        lambda: side.vacuum(tmp_path, 0),
    ):
        with pytest.raises(nb.DamagedError, match=f"version {commits} was committed; restore it"):
            call()
    assert set(tmp_path.rglob("*")) == before


def test_a_lost_only_manifest_stops_a_write(side, tmp_path):
    side.write(tmp_path, [table(n=[1])])
    (tmp_path / "manifests" / f"{1:020}.json").unlink()
    with pytest.raises(nb.DamagedError, match="its manifests are missing"):
        side.write(tmp_path, [table(n=[2])], mode="append")


@pytest.mark.parametrize("mode", ["error", "append"])
def test_a_vacuum_with_no_grace_spares_a_writer_at_work(side, tmp_path, monkeypatch, mode):
    def put_if_absent(store, path, data):
        if path.endswith(".json"):
            age(tmp_path.glob("shards/*"), 30 * 86400)
            assert side.vacuum(tmp_path, 0) == []
        return real(store, path, data)

    real = LocalStore.put_if_absent
    if mode == "append":
        nb.write({"n": [1]}, tmp_path)
    monkeypatch.setattr(LocalStore, "put_if_absent", put_if_absent)
    assert nb.write({"n": [2]}, tmp_path, mode=mode)["n"][-1] == 2


def test_a_long_write_renews_its_marker(tmp_path, monkeypatch):
    def tables():
        yield {"n": [2] * 100}
        age(tmp_path.glob("*/*"), 2 * markers.LIFE_SECONDS)
        while not markers.prefixes_at_work(LocalStore(tmp_path).list("manifests")):
            time.sleep(0.01)
        assert len(list(tmp_path.glob("shards/*"))) > 1
        assert nb.vacuum(tmp_path, grace=NOW) == []

    monkeypatch.setattr(markers, "RENEWAL_SECONDS", 0.01)
    nb.write({"n": [1]}, tmp_path)
    assert nb.write(tables(), tmp_path, mode="append", shard_bytes=200)["n"].sum() == 201


def test_one_vacuum_frees_what_a_dead_tag_has_claimed(side, tmp_path):
    for n in (1, 2):
        nb.write({"n": [n]}, tmp_path, mode="overwrite")
    (claim := tmp_path / "manifests" / f"{1:020}-{0:032}.keep").touch()
    assert side.vacuum(tmp_path, 0) == side.vacuum(tmp_path, 0, dry_run=True) == []
    age([claim], markers.LIFE_SECONDS + 1)
    assert len(side.vacuum(tmp_path, 0)) == 1 and not claim.exists()


READS = {
    "dataset": lambda ds: ds.filter([("n", ">", 0)]),
    "pandas": lambda ds: ds.to_pandas().assign(n=lambda frame: frame.n * 1),
    "series": lambda ds: dict(ds.to_pandas().items()),
    "arrow": lambda ds: ds.to_arrow().slice(0, 9),
    "stream": lambda ds: ds.to_arrow().to_reader(),
    "frames": lambda ds: iter([ds.to_pandas()]),
}


@pytest.mark.parametrize("mode", ["replace", "overwrite"])
@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_rows_that_are_written_back_keep_an_erasure(tmp_path, read, mode):
    path, link = tmp_path / "d", tmp_path / "link"
    nb.write({"day": [1, 1], "n": [1, 2]}, path, partition_by=["day"])
    link.symlink_to(path)
    latest, pinned = nb.open(link), nb.open(path, version=1)
    nb.delete(path, filters=[("n", "=", 2)])
    with pytest.raises(nb.ConflictError, match="give if_version=2 to undo"):
        nb.write(read(latest), path, mode=mode)
    nb.write(read(latest), tmp_path / "other", partition_by=["day"])
    nb.write(read(latest), tmp_path / "other", mode=mode)
    assert columns(path)["n"] == [1]
    assert len(nb.write(read(latest), path, mode=mode, if_version=2)) == 2
    assert len(nb.write(read(pinned), path, mode=mode)) == 2


def test_a_change_to_another_partition_is_no_conflict(tmp_path):
    nb.write({"day": [1, 2], "n": [1, 2]}, tmp_path, partition_by=["day"])
    frame = nb.open(tmp_path, filters=[("day", "=", 1)]).to_pandas()
    nb.write({"day": [2], "n": [3]}, tmp_path, mode="append")
    assert nb.write(frame.assign(n=7), tmp_path, mode="replace")["n"].tolist() == [7, 2, 3]


def test_series_are_not_paired_by_place(tmp_path):
    frame = pd.DataFrame({"id": [1, 2, 3], "score": [0.9, 0.1, 0.5]})
    mixed = {"id": frame["id"], "score": frame["score"].sort_values()}
    nb.write(frame[["id"]], tmp_path)
    for call in (
        lambda: nb.update(tmp_path, mixed, key="id"),
        lambda: nb.write(mixed, tmp_path, mode="overwrite"),
        lambda: nb.write([mixed], tmp_path, mode="overwrite"),
    ):
        with pytest.raises(nb.Error, match="index"):
            call()


def test_arrow_metadata_that_is_no_text_does_no_harm(tmp_path):
    rows = pa.table({"n": [1]}, metadata={b"any": b"\xff"})
    assert [nb.write(rows, tmp_path, mode="overwrite").version for _ in range(2)] == [1, 2]


def test_an_overwrite_keeps_the_layout_of_a_vector_of_the_same_width(side, tmp_path):
    nb.write({"same": sp.csr_array(np.eye(2)), "wider": sp.csr_array(np.eye(2))}, tmp_path / "a")
    nb.write({"same": np.ones((1, 2)), "wider": np.ones((1, 3))}, tmp_path / "b")
    side.copy(tmp_path / "b", tmp_path / "a", mode="overwrite")
    assert [sp.issparse(column) for column in nb.open(tmp_path / "a")[:].values()] == [True, False]
