"""Spark reads what `convert` writes, and the other way round."""

import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import ndbridge as nb
from support.converted import converted
from support.frames import assert_same, every_type, exact
from support.sessions import setting


def test_parquet_keeps_vectors_and_feature_names(spark, tmp_path):
    every_type(spark).drop("date").write.parquet(str(tmp_path / "theirs"))
    expected = spark.read.parquet(str(tmp_path / "theirs")).orderBy("id")
    nb.convert(tmp_path / "theirs", tmp_path / "ds")
    found = nb.open(tmp_path / "ds").to_spark(spark).orderBy("id")
    assert found.schema == every_type(spark).drop("date").schema  # read.parquet makes all nullable
    assert exact(found.collect()) == exact(expected.collect())
    nb.convert(tmp_path / "ds", tmp_path / "copy")
    assert nb.open(tmp_path / "copy").schema == nb.open(tmp_path / "ds").schema
    nb.convert(tmp_path / "copy", tmp_path / "ours.parquet")
    assert_same(spark.read.parquet(str(tmp_path / "ours.parquet")).orderBy("id"), expected)


def test_libsvm(spark, tmp_path):
    nb.write({"features": [[0, 0.1, 0], [1e-300, 0, 3]], "label": [1, 0]}, tmp_path / "ds")
    nb.convert(tmp_path / "ds", tmp_path / "x.libsvm")
    rows = spark.read.format("libsvm").load(str(tmp_path / "x.libsvm")).collect()
    assert list(map(tuple, rows)) == [
        (1, Vectors.sparse(3, [1], [0.1])),
        (0, Vectors.sparse(3, [0, 2], [1e-300, 3])),
    ]


TEXTS = ['a 3" nail, bent', "C:\\dir\\", 'a\\\\b,\\"\n"', "# 8", "'-1'", "", None, '"', "a, b", "é"]


def test_what_spark_writes_by_default_comes_back(spark, tmp_path):
    rows = [
        (text, n, n / 7, ["a/b", "c=d"][n // 5], float(n), Vectors.sparse(10, [n], [n / 7 + 1]))
        for n, text in enumerate(TEXTS)
    ]
    df = spark.createDataFrame(rows, ["text", "n", "x", "shop", "label", "features"])
    plain = df.drop("features")
    df.write.parquet(str(tmp_path / "parquet"))
    df.write.partitionBy("shop").parquet(str(tmp_path / "partitioned"))
    plain.write.csv(str(tmp_path / "csv"))
    plain.write.csv(str(tmp_path / "header"), header=True, compression="gzip")
    plain.write.csv(str(tmp_path / "doubled"), header=True, escape='"')
    df.select("label", "features").write.format("libsvm").save(str(tmp_path / "libsvm"))

    expected = dict(zip(df.columns, map(list, zip(*rows, strict=True)), strict=True))
    features = [vector.toArray().tolist() for vector in expected.pop("features")]
    for name in ("parquet", "partitioned"):
        assert converted(tmp_path / name) == expected | {"features": features}
    assert list(converted(tmp_path / "csv").values()) == list(expected.values())
    assert converted(tmp_path / "header") == converted(tmp_path / "doubled") == expected
    assert converted(tmp_path / "libsvm") == {"features": features, "label": expected["label"]}


def test_frames_that_spark_collects(spark, tmp_path):
    df = every_type(spark).select(
        "id",
        "text",
        "date",
        "price",
        "features",
        "old",
        "floats",
        F.struct("id", "old").alias("point"),
    )
    assert nb.compare(df.toPandas(), nb.write(df, tmp_path / "ds"))
    df.select("old").write.parquet(str(tmp_path / "parquet"))
    assert nb.compare(pq.read_table(tmp_path / "parquet"), df.select("old"))


def test_the_legacy_calendar(spark, tmp_path):
    days = ["0001-01-01", "0100-02-28", "0100-03-01", "1000-01-01", "1582-10-04", "1582-10-15"]
    df = spark.sql(f"select array({', '.join(f'date{day!r}' for day in days)}) as days")
    df = df.selectExpr(
        "*", "timestamp'1000-01-01' as early", "timestamp'2000-01-01 00:00:00Z' as late"
    )
    with (
        setting(spark, "spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY"),
        setting(spark, "spark.sql.parquet.int96RebaseModeInWrite", "LEGACY"),
    ):
        df.write.parquet(str(tmp_path / "t"))
    found = converted(tmp_path / "t", columns=["days", "late"])
    assert (list(map(str, found["days"][0])), str(found["late"][0])) == (
        days,
        "2000-01-01 00:00:00",
    )
    with pytest.raises(nb.Error, match=r"column 'early'.*legacy calendar"):
        converted(tmp_path / "t")
