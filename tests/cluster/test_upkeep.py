"""Maintenance on the executors."""

from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import pyspark
import pytest
import scipy.sparse as sp
from pyspark.ml.linalg import Vectors

import ndbridge as nb
from ndbridge.read.shard_reader import ShardReader
from ndbridge.spark import arrow_engine


@contextmanager
def no_shard_is_read_here():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ShardReader, "__init__", lambda *_: pytest.fail("the driver opened a shard"))
        patch.setattr(ShardReader, "read", lambda *_: pytest.fail("the driver read a shard"))
        yield


@pytest.fixture
def path(tmp_path):
    """Two days, of two shards each."""
    for n in np.arange(40).reshape(4, 10):
        x = sp.csr_array((n / 7, (n % 10, n % 3)), shape=(10, 500))
        pairs = [None if i % 4 == 0 else [i, 0.5] for i in n.tolist()]
        columns = {"day": n // 20, "n": n, "x": x, "pair": pairs}
        nb.write(columns, tmp_path, mode="append", partition_by=["day"])
    return tmp_path


@pytest.fixture
def a_task_fails_once(spark, monkeypatch, tmp_path_factory):
    """After it has done all its work. The file that this gives shows that it did."""
    struck, frame = tmp_path_factory.mktemp("fault") / "struck", type(spark.range(1))
    map_in_arrow = frame.mapInArrow

    def sabotaged(df, function, schema):
        def run(batches):
            yield from function(batches)
            task = pyspark.TaskContext.get()
            if (task.partitionId(), task.attemptNumber()) == (1, 0):
                struck.touch()
                raise RuntimeError("injected")

        return map_in_arrow(df, run, schema)

    monkeypatch.setattr(frame, "mapInArrow", sabotaged)
    return struck


def test_statistics_are_those_of_threads(spark, path, a_task_fails_once, monkeypatch):
    ds = nb.open(path, fill={"pair": np.array([np.nan, 3], "float32")}, dtypes={"x": "float32"})
    part = ds.filter([("day", "=", 1)]).split([0.5, 0.5], key="n")[0]
    mixed = nb.concat([ds.subset([39, 7, 7, 8]), part])
    monkeypatch.setattr(arrow_engine, "_JOB_TASKS", 3)
    for rows, column in ((ds, "x"), (mixed, "pair"), (ds.subset([]), "n")):
        with no_shard_is_read_here():
            found = rows.statistics(column, spark=spark)
        assert nb.compare(vars(found), vars(rows.statistics(column))).ok
    assert a_task_fails_once.exists()


def test_verify_finds_damage_only_in_its_rows_shards(spark, path):
    ds = nb.open(path)
    damaged = path / ds._reader.reader.shards[3].path
    data = damaged.read_bytes()
    damaged.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    with no_shard_is_read_here():
        ds.subset(slice(15, 25)).verify(spark=spark)
        with pytest.raises(nb.DamagedError, match=damaged.name):
            ds.subset([39]).verify(spark=spark)
    with pytest.raises(nb.Error, match="expected a SparkSession, found bool"):
        ds.verify(spark=True)


def test_compact_commits_no_shard_of_a_failed_attempt(spark, path, a_task_fails_once):
    before, old = nb.open(path), {*path.glob("shards/*")}
    with no_shard_is_read_here():
        after = nb.compact(path, compression="zstd", spark=spark)
    assert a_task_fails_once.exists() and nb.compare(after, before).ok
    assert (after.version, after.partitions) == (before.version + 1, before.partitions)
    committed = {path / shard.path for shard in after._reader.reader.shards}
    (leftover,) = {*path.glob("shards/*")} - old - committed
    nb.vacuum(path, grace=timedelta(0))
    assert {*path.glob("shards/*")} == committed and len(committed) == 2 and not leftover.exists()
    assert nb.compact(path, spark=spark).version == after.version


def test_delete_gives_what_threads_give(spark, path, a_task_fails_once):
    staying = nb.open(path).filter([("n", "not in", [3, 15, 16])])
    with no_shard_is_read_here():
        after = nb.delete(path, filters=[("n", "in", [3, 15, 16])], spark=spark)
    assert a_task_fails_once.exists() and nb.compare(after, staying).ok
    assert after.schema["pair"].nulls == 9


def test_columns_are_dropped_on_the_executors(spark, path, a_task_fails_once):
    staying = nb.open(path).select(["day", "n", "pair"])
    with no_shard_is_read_here():
        after = nb.drop_columns(path, ["x"], spark=spark)
    assert a_task_fails_once.exists() and nb.compare(after, staying).ok


@pytest.mark.spark_version
def test_update_joins_and_writes_on_the_executors(spark, path, a_task_fails_once):
    rows = [(n, n // 20, Vectors.sparse(500, {7: n}), Vectors.dense(n, 1), "a") for n in (38, 2, 9)]
    rows += [(99, 0, None, None, None), (None, 0, None, None, None), (None, 0, None, None, None)]
    df = spark.createDataFrame(rows, ["n", "day", "x", "new.vector", "note"])
    df, before = df.withColumn("n", df["n"].cast("int")), nb.open(path)
    with no_shard_is_read_here():
        nb.update(path, df, key=["day", "n"], unmatched="ignore")
    after, x = nb.open(path, fill={"new.vector": 0, "note": ""}), before["x"].toarray()
    x[[38, 2, 9]] = np.eye(500)[7] * np.array([[38], [2], [9]])
    assert a_task_fails_once.exists() and (after["x"].toarray() == x).all()
    assert str(after.schema["new.vector"]) == "dense float64[2]"
    assert after["new.vector"][:, 0].tolist() == [n * (n in (38, 2, 9)) for n in range(40)]
    assert nb.open(path).to_spark(spark).where("note is null").count() == 37


@pytest.mark.parametrize(
    ("keys", "unmatched", "cause"),
    [
        ("(1), (99), (99)", "ignore", "n=99 is in more than one row"),
        ("(1), (99)", "error", "n=99 matches no row"),
        ("(1.5)", "error", "n=1.5 matches no row"),
        ("('1')", "ignore", "cast it|expected int64"),
    ],
)
def test_update_refuses_what_it_does_here(spark, path, keys, unmatched, cause):
    df, files = spark.sql(f"select n, 1 as y from values {keys} t(n)"), {*path.glob("shards/*")}
    with pytest.raises(nb.Error, match=cause):
        nb.update(path, df, key="n", unmatched=unmatched)
    assert nb.open(path).version == 4 and files <= {*path.glob("shards/*")}
