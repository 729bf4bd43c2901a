"""Rows that a delete or an update has erased do not come back, and leave the disk."""

import os
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ndbridge as nb
from ndbridge.read.shard_reader import ShardReader
from ndbridge.stores.local import LocalStore
from support.days import columns
from support.erasure import files_with

ANN = [("user", "=", "ann@example.org")]


@pytest.fixture
def path(tmp_path):
    users = ["ann@example.org", "bob@example.org", "cy@example.org"]
    nb.write({"day": [1, 1, 2], "user": users, "n": [1, 2, 3]}, tmp_path, partition_by=["day"])
    return tmp_path


def test_a_tag_that_holds_a_match_stops_a_delete(path):
    nb.tag(path, "model")
    with pytest.raises(nb.ConflictError, match=r"\['model'\].*keep_tagged=True"):
        nb.delete(path, filters=ANN)
    assert nb.open(path).version == 2
    assert nb.delete(path, filters=ANN, keep_tagged=True)["n"].tolist() == [2, 3]
    with pytest.raises(nb.ConflictError, match="model"):  # though only the tag holds it by now
        nb.delete(path, filters=ANN)
    assert len(nb.open(path, version="model")) == 3


def test_a_tag_that_holds_no_match_does_not(path):
    nb.tag(path, "model")
    nb.write({"day": [3], "user": ["dee"], "n": [4]}, path, mode="append")
    assert len(nb.delete(path, filters=[("user", "=", "dee")])) == 3


def test_a_tag_that_lacks_the_column_may_hold_a_match(path):
    nb.tag(path, "model")
    nb.update(path, {"n": [1], "account": [7]}, key="n")
    with pytest.raises(nb.ConflictError, match="may hold"):
        nb.delete(path, filters=[("account", "=", 7)])
    nb.delete(path, filters=[("account", "=", 7), ("day", "=", 9)])  # which rules its rows out


def test_a_tag_that_comes_during_a_delete_stops_it(path, monkeypatch):
    def put(store, name, blocks):
        if name.startswith("shards"):
            nb.tag(path, "late")
        real(store, name, blocks)

    real = LocalStore.put
    monkeypatch.setattr(LocalStore, "put", put)
    with pytest.raises(nb.ConflictError, match="late"):
        nb.delete(path, filters=ANN)
    assert len(nb.open(path)) == 3 and len(list(path.glob("shards/*"))) == 2


def test_retention_minds_no_tag_and_can_be_undone(path):
    nb.tag(path, "model")
    assert len(nb.delete(path, filters=[("day", "=", 1)])) == 1
    assert len(nb.restore(path, "model")) == 3


@pytest.mark.parametrize("user", ["ann@example.org", "cy@example.org"])
def test_a_restore_past_an_erasure_is_refused(path, user):
    """The second user has a partition of their own, which goes whole."""
    nb.delete(path, filters=[("user", "=", user)])
    nb.compact(path)
    with pytest.raises(nb.Error, match=r"version 2 deleted rows.*undo_deletes=True"):
        nb.restore(path, 1)
    assert len(nb.restore(path, 2)) == 2
    assert len(nb.restore(path, 1, undo_deletes=True)) == 3


def test_so_is_one_past_a_delete_that_found_only_older_rows(path):
    nb.write({"day": [1], "user": ["dee"], "n": [4]}, path, mode="replace")  # a mistake
    assert nb.delete(path, filters=[("user", "=", "nobody")]).version == 2
    assert nb.delete(path, filters=ANN).version == nb.delete(path, filters=ANN).version == 3
    with pytest.raises(nb.Error, match="version 3 deleted rows"):
        nb.restore(path, 1)


def test_rows_that_a_vacuum_has_freed_need_no_record(path):
    nb.delete(path, filters=[("day", "=", 1)])
    nb.vacuum(path, grace=timedelta(0))
    assert nb.delete(path, filters=ANN).version == 2


@pytest.mark.parametrize(
    "wrap", [str, str.encode, lambda text: [text], lambda text: {"address": text}]
)
@pytest.mark.parametrize("is_late", [False, True])
def test_what_an_update_replaces_leaves_the_disk(tmp_path, wrap, is_late):
    mail = {"mail": [wrap("ann@example.org"), wrap("bob@example.org")], "score": [0.5, 0.25]}
    nb.write({"id": [1, 2]} | ({} if is_late else mail), tmp_path)
    if is_late:
        nb.update(tmp_path, {"id": [1, 2]} | mail, key="id")
    nb.update(tmp_path, {"id": [1], "mail": [wrap("")]}, key="id")
    assert not files_with(tmp_path, "ann@example.org") and files_with(tmp_path, "bob@example.org")
    assert nb.open(tmp_path)["score"].tolist() == [0.5, 0.25]


def test_text_that_has_a_file_of_its_own_is_updated_there(tmp_path):
    own = nb.write({"id": [1, 2]}, tmp_path)._origin.shards[0].path
    for text in ("ann@example.org", ""):
        ds = nb.update(tmp_path, {"id": [1], "mail": [text]}, key="id")
    assert ds._origin.shards[0].path == own and not files_with(tmp_path, "ann@example.org")


def test_a_killed_update_leaves_nothing_in_the_temporary_folder(tmp_path):
    nb.write({"id": [1]}, tmp_path / "d")
    (scratch := tmp_path / "scratch").mkdir()
    program = """
import os, ndbridge as nb
def tables():
    yield {"id": range(5_000_000), "x": [0.5] * 5_000_000}
    os._exit(7)
nb.update("d", tables(), key="id")
"""
    variables = os.environ | {"TMPDIR": str(scratch)}
    assert subprocess.call([sys.executable, "-c", program], cwd=tmp_path, env=variables) == 7
    assert list(scratch.iterdir()) == []


def test_a_delete_outlasts_appends_and_reads_no_shard_again(tmp_path, monkeypatch):
    """Each of its first 20 tries loses to an append, which brings a row of the same user."""
    nb.write({"user": np.arange(100) % 5}, tmp_path, shard_bytes=200)
    searched, rivals = [], list(range(20))

    def put_if_absent(store, name, data):
        if name.endswith(".json") and rivals and b'"delete"' in data:
            nb.write({"user": [3, 100 + rivals.pop()]}, tmp_path, mode="append")
        return real_put(store, name, data)

    def matching(reader, conditions):
        searched.append(reader.entry.path)
        return real_matching(reader, conditions)

    real_put, real_matching = LocalStore.put_if_absent, ShardReader.matching
    monkeypatch.setattr(LocalStore, "put_if_absent", put_if_absent)
    monkeypatch.setattr(ShardReader, "matching", matching)
    users = nb.delete(tmp_path, filters=[("user", "=", 3)])["user"]
    assert (len(users), 3 in users, len(searched)) == (100, False, len(set(searched)))
    assert len(list(tmp_path.glob("shards/*"))) == 2 * len(searched)


FRAMES = [pd.DataFrame, pl.DataFrame, pa.table, dict]


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_in_a_filter_stands_for_its_one_column(tmp_path, frame):
    nb.write({"user": [0, 1, 2, 3]}, tmp_path)
    with pytest.raises(nb.Error, match="must have one column"):
        nb.delete(tmp_path, filters=[("user", "in", frame({"a": [2], "b": [3]}))])
    nb.delete(tmp_path, filters=[("user", "in", frame({"0": [2, 3]}))])
    assert columns(tmp_path) == {"user": [0, 1]}


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_number_is_compared_as_a_narrow_float_stores_it(side, tmp_path, dtype):
    nb.write({"score": [0.1, 0.7, 0.9]}, tmp_path, dtypes={"score": dtype})
    for sign, rows in {"<": [0], "<=": [0, 1], "=": [1], "!=": [0, 2], ">": [2]}.items():
        assert side.source_rows(tmp_path, filters=[["score", sign, 0.7]], batch_size=9) == rows
    assert len(side.source_rows(tmp_path, filters=[["score", "<", 1e300]], batch_size=9)) == 3


def test_a_key_is_rounded_as_its_column_was(tmp_path):
    nb.write({"key": np.float32([0.1, 0.7])}, tmp_path)
    nb.update(tmp_path, {"key": [0.7], "n": [1]}, key="key")
    assert nb.open(tmp_path, fill={"n": 0})["n"].tolist() == [0, 1]
