"""Partitions, filters, merges and streams, from Spark."""

import json
from datetime import date

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import ndbridge as nb
from support import specs
from support.days import columns, table
from support.sessions import setting

DAYS = [date(2026, 1, day) for day in (1, 2, 3)]


@pytest.fixture
def path(spark, tmp_path):
    nb.register(spark)
    return str(tmp_path / "ds")


def frame(spark, days, start=0):
    rows = [(day, "a.b/c", n, Vectors.dense(n, 0.5)) for n, day in enumerate(days, start)]
    return spark.createDataFrame(rows, ["day", "the shop", "n", "x"]).coalesce(1)


def numbers(df):
    return [row.n for row in df.select("n").collect()]


def test_a_table_through_its_life(spark, path, engine):
    first = frame(spark, [*DAYS, None, *DAYS])
    nb.write(first, path, partition_by=["day", "the shop"], dtypes={"n": "int8"}, engine=engine)
    rerun = (
        frame(spark, DAYS[1:2], 10)
        .withColumn("x", F.lit(None))
        .withColumn("new", F.array(F.lit(7)))
    )
    ds = nb.write(rerun, path, mode="replace", schema_mode="merge", engine=engine)
    assert [key["day"] for key in ds.partitions] == [None, *DAYS]
    rows = ds.to_spark(spark, engine=engine).collect()
    assert [row.n for row in rows] == [3, 0, 4, 10, 2, 6]
    assert [(row.x, row.new) for row in rows[2:4]] == [(Vectors.dense(4, 0.5), None), (None, [7])]
    some = nb.open(path, filters=[("day", "!=", DAYS[1]), ("n", ">", 0)])
    assert numbers(some.to_spark(spark, engine=engine)) == [4, 2, 6]
    assert some.to_spark(spark, engine=engine).count() == 3


def test_sparks_own_words(spark, path):
    def save(df, mode, *names, **options):
        writer = df.write.format("ndbridge").mode(mode).options(**options)
        (writer.partitionBy(*names) if names else writer).save(path)
        return nb.open(path)["n"].tolist()

    assert save(frame(spark, DAYS), "error", "DAY") == [0, 1, 2]
    rerun = frame(spark, DAYS[:1], 10)
    assert save(rerun, "overwrite", "day", partitionOverwriteMode="dynamic") == [10, 1, 2]
    with setting(spark, "spark.sql.sources.partitionOverwriteMode", "DYNAMIC"):
        assert save(frame(spark, DAYS[2:], 20), "overwrite") == [10, 1, 20]
    assert save(rerun.drop("x"), "append", mergeSchema=True) == [10, 10, 1, 20]
    assert save(rerun, "overwrite", "day") == [10]


def test_replace_where_and_if_version(spark, path):
    def save(df, mode="overwrite", **options):
        df.write.format("ndbridge").mode(mode).options(**options).save(path)
        return nb.open(path)["n"].tolist()

    save(frame(spark, DAYS), partition_by='["day"]')
    later, rerun = json.dumps([["day", ">", "2026-01-01"]]), frame(spark, DAYS[1:2], 10)
    assert save(rerun, replace_where=later, if_version=1) == [0, 10]
    first = json.dumps([["day", "in", ["2026-01-01"]], ["day", "is not", None]])
    for options, message in (
        ({"replace_where": later, "if_version": 1}, "rests on version 1"),
        ({"if_version": 1}, "rests on version 1"),
        ({"replace_where": first}, "does not match"),
        ({"replace_where": '[["n", "=", 10]]'}, "takes the partition columns"),
        ({"replace_where": '["day", "=", 1]'}, "must be a list of"),
        ({"replace_where": "[]"}, "must be a list of"),
        ({"replace_where": later, "partitionOverwriteMode": "static"}, "not both"),
        ({"replace_where": later, "mode": "append"}, "needs the save mode overwrite"),
        ({"if_version": 2, "mode": "append"}, "needs the save mode overwrite"),
    ):
        with pytest.raises(Exception, match=message):
            save(rerun, **options)
    assert save(rerun.limit(0), replace_where=first, if_version=1) == [10]
    assert nb.open(path).version == 3


@pytest.mark.parametrize("option", ["replace_where", "if_version"])
def test_a_stream_refuses_the_options_of_one_write(spark, path, tmp_path, option):
    refused = pytest.raises(Exception, match=f"there is no option '{option}'")
    writer = spark.readStream.format("rate").load().writeStream.format("ndbridge").option(option, 1)
    with refused:
        writer.start(path, checkpointLocation=str(tmp_path / "checkpoint"))


def test_the_data_source_reads_tags_and_column_files(spark, path):
    def read(version):
        return spark.read.format("ndbridge").option("version", version).load(path)

    nb.write({"day": [1, 1, 2], "id": [7, 8, 9], "n": [0, 1, 2]}, path, partition_by=["day"])
    nb.tag(path, "before")
    nb.update(path, {"id": [8], "n": [10], "label": ["yes"]}, key="id")
    nb.tag(path, "after")
    assert numbers(read("before")) == [0, 1, 2]
    rows = read("after").select("id", "n", "label").collect()
    assert list(map(tuple, rows)) == [(7, 0, None), (8, 10, "yes"), (9, 2, None)]
    with pytest.raises(Exception, match=r"no tag 'other'; the tags are \['after', 'before'\]"):
        read("other").count()


def test_filters_are_pushed_down(spark, path, tmp_path):
    nb.write(frame(spark, [None, *DAYS]), path, partition_by=["day", "the shop"])
    (tmp_path / "ds" / nb.open(path)._reader.reader.shards[2].path).unlink()
    for condition, expected in (
        ("day < '2026-01-02'", [1]),
        ("day != '2026-01-02' and n > 1", [3]),
        ("day is null or day >= '2026-01-03'", [0, 3]),
        ("day in (date '2026-01-01', date '2026-01-03') and `the shop` = 'a.b/c'", [1, 3]),
        ("`the shop` > 'b'", []),
    ):
        assert numbers(spark.read.format("ndbridge").load(path).where(condition)) == expected
    spark.sql(f"create or replace temporary view t using ndbridge options (path '{path}')")
    assert numbers(spark.sql("select n from t where day = '2026-01-03'")) == [3]


def test_small_shards_share_tasks(spark, path, engine):
    ds = nb.write({"n": range(200)}, path, partition_by=["n"])
    df = ds.to_spark(spark, engine=engine)
    assert df.rdd.getNumPartitions() < 20
    assert numbers(df) == list(range(200))


def test_feature_names_are_stored_once(spark, path, tmp_path, scala):
    def named(first):
        names = [{"idx": n, "name": f"word {n or first}"} for n in range(5000)]
        metadata = {"ml_attr": {"attrs": {"numeric": names}, "num_attrs": 5000}}
        df = spark.createDataFrame([(Vectors.sparse(5000, {1: 1.0}),)], ["x"]).coalesce(1)
        return df.withMetadata("x", metadata)

    df = named("first")
    for _ in range(2):
        nb.write(df, path, mode="append")
        df.write.format("ndbridge").mode("append").save(path)
    scala.write(path, [table(n=[1])], mode="append", schema_mode="merge")
    nb.compact(path)
    sizes = sorted(file.stat().st_size for file in tmp_path.glob("ds/*/*.json"))
    assert sizes[-4] < 3000  # the first manifest, and the fields before and after the merge
    for back in (nb.open(path).to_spark(spark), spark.read.format("ndbridge").load(path)):
        assert back.schema["x"].metadata == df.schema["x"].metadata
    with pytest.raises(nb.SchemaError, match="expected feature 0"):
        nb.write(named("other"), path, mode="append", schema_mode="merge")
    with pytest.raises(Exception, match="expected feature 0"):
        named("other").write.format("ndbridge").save(path, mode="append", mergeSchema=True)


@pytest.mark.parametrize("sink", ["format", "foreachBatch"])
def test_a_stream_that_dies_at_any_point_leaves_each_row_once(spark, path, tmp_path, sink):
    source, checkpoint = tmp_path / "in", tmp_path / "checkpoint"
    source.mkdir()

    def append(df, number):
        options = {"mode": "append", "partition_by": ["day"], "engine": "arrow"}
        nb.write(df, path, commit_id=f"clicks-{number:012}", **options)

    def run():
        rows = spark.readStream.schema("day long, n long").json(str(source), mode="FAILFAST")
        writer = rows.writeStream.option("checkpointLocation", str(checkpoint))
        writer = writer.trigger(availableNow=True)
        if sink == "format":
            writer.format("ndbridge").partitionBy("day").start(path).awaitTermination()
        else:
            writer.foreachBatch(append).start().awaitTermination()

    def arrive(n, text=None):
        (source / f"{n}.json").write_text(text or json.dumps({"day": n % 2, "n": n}))

    def forget(batch):
        for file in checkpoint.glob(f"commits/*{batch}*"):
            file.unlink()

    arrive(0)
    run()
    forget(0)  # it died after our commit, and before Spark's
    run()
    arrive(1, "{broken" + " " * 11)  # it dies in a task
    with pytest.raises(Exception, match=r"(?i)malformed|FAILED_READ_FILE"):
        run()
    arrive(1)
    run()
    forget(1)
    (tmp_path / "ds" / "manifests" / f"{2:020d}.json").unlink()  # it died with its shards written
    (tmp_path / "ds" / "manifests" / "reached").unlink()
    run()
    arrive(2)
    run()
    assert columns(path) == {"day": [0, 0, 1], "n": [0, 2, 1]}
    assert nb.open(path).version == 3


def test_a_bare_null_in_a_stream_takes_the_datasets_type(spark, path, tmp_path):
    nb.write({"value": ["a"], "weight": [1]}, path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "lines").write_text("b")
    rows = spark.readStream.text(str(tmp_path / "in")).withColumn("weight", F.lit(None))
    writer = rows.writeStream.format("ndbridge").trigger(availableNow=True)
    writer.start(path, checkpointLocation=str(tmp_path / "checkpoint")).awaitTermination()
    assert columns(path) == {"value": ["a", "b"], "weight": [1, None]}


def test_a_stream_of_totals(spark, path, tmp_path):
    (tmp_path / "in").mkdir()
    totals = spark.readStream.text(str(tmp_path / "in")).groupBy().count()
    writer = totals.writeStream.format("ndbridge").trigger(availableNow=True)
    writer = writer.option("checkpointLocation", str(tmp_path / "checkpoint"))
    for count in (1, 2):
        (tmp_path / "in" / str(count)).write_text("a line")
        writer.outputMode("complete").start(path).awaitTermination()
        assert columns(path) == {"count": [count]}
    with pytest.raises(Exception, match="cannot update rows"):
        writer.outputMode("update").start(path)


@pytest.mark.parametrize("sink", ["format", "nb.write", "save"])
def test_a_stream_keeps_its_state_through_a_skipped_batch(spark, path, tmp_path, sink):
    def append(df, number):
        if sink == "save":
            df.write.format("ndbridge").save(path, mode="append", commit_id=f"b{number}")
        else:
            nb.write(df, path, mode="append", commit_id=f"b{number}")

    source, checkpoint = tmp_path / "in", tmp_path / "checkpoint"
    source.mkdir()
    writer = spark.readStream.text(str(source)).dropDuplicates().writeStream
    writer = writer.format("ndbridge") if sink == "format" else writer.foreachBatch(append)
    writer = writer.trigger(availableNow=True).option("checkpointLocation", str(checkpoint))
    (source / "0").write_text("a")
    writer.start(path).awaitTermination()
    for file in [*checkpoint.glob("commits/*"), *checkpoint.glob("state/0/*/*1.delta*")]:
        file.unlink()
    writer.start(path).awaitTermination()
    (source / "1").write_text("a\nb")
    writer.start(path).awaitTermination()
    assert columns(path) == {"value": ["a", "b"]}


def test_hadoop_options_keep_their_case(spark, path, tmp_path):
    nb.write({"n": [1]}, path)
    mount = {"fs.defaultFS": "viewfs://m/", "fs.viewfs.mounttable.m.link./Data": tmp_path.as_uri()}
    df = spark.read.format("ndbridge").options(**mount).load("/Data/ds")
    df.write.format("ndbridge").options(**mount).save("/Data/copy")
    assert columns(str(tmp_path / "copy")) == {"n": [1]}


def test_a_missing_time_is_null(spark, path):
    days = np.array(["2026-01-01", "NaT"], "M8[D]")
    times = days.astype("M8[ns]")
    data = {"n": [0, 1], "day": days, "at": times, "grid": times.reshape(2, 1, 1)}
    data |= {"list": [days, days[:0]], "struct": {"at": days.astype("M8[s]")}}
    nb.write(data, path, partition_by=["day"])
    df = spark.read.format("ndbridge").load(path)
    for condition in ("day", "at", "grid[0][0]", "struct.at"):
        assert numbers(df.where(f"{condition} is null")) == [1]
        assert numbers(df.where(f"{condition} is not null")) == [0]
    assert numbers(df.where("day < '2027-01-01'")) == [0]
    assert df.where("n = 0").first().list == [DAYS[0], None]


def test_nat_joins_times_that_spark_declared_never_null(spark, path, side, engine):
    day = "date'2026-01-01'"
    df = spark.sql(f"select {day} day, named_struct('days', array({day})) inner")
    nb.write(df, path, engine=engine)
    assert nb.open(path).to_spark(spark, engine=engine).schema == df.schema
    nat = specs.dense("datetime64[D]", [1], [-(2**63)])
    rows = specs.fields({"day": nat, "inner": specs.fields({"days": specs.lists([0, 1], nat)})})
    side.write(path, [rows], mode="append")
    found = nb.open(path).to_spark(spark, engine=engine).collect()
    assert [(row.day, row.inner.days) for row in found] == [(DAYS[0], DAYS[:1]), (None, [None])]


def test_filters_on_missing_days_reach_spark(spark, path, engine):
    days = np.array(["2026-01-01", "NaT", "2026-01-03"], "M8[D]")
    nb.write({"n": [0, 1, 2], "day": days}, path, partition_by=["day"])
    for filters, expected in (
        ([("day", "is", None)], [1]),
        ([("day", "is not", None)], [0, 2]),
        ([("day", "<", "2026-01-01T12:00")], [0]),
        ([[("day", "is", None)], [("day", ">", "2026-01-02")]], [1, 2]),
    ):
        assert numbers(nb.open(path, filters=filters).to_spark(spark, engine=engine)) == expected
