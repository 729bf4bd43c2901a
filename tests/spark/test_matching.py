"""Filters and keys choose the rows that Spark would."""

from datetime import datetime

import numpy as np
import pandas as pd
import pyspark
import pytest

import ndbridge as nb


@pytest.fixture
def padded(spark, tmp_path):
    spark.sql(f"create table padded (user char(4), n long) using parquet location '{tmp_path}/p'")
    spark.sql("insert into padded select /*+ coalesce(1) */ * from values ('u1', 1), ('u2', 2)")
    yield nb.write(spark.table("padded").orderBy("n"), tmp_path / "ds").path
    spark.sql("drop table padded")


def test_the_padding_of_a_char_column_does_not_count(spark, padded, side):
    for sign, value in [("=", "u1"), ("=", "u1 "), ("!=", "u1"), ("<=", "u1"), (">", "u1")]:
        expected = spark.table("padded").where(f"user {sign} '{value}'").collect()
        found = side.source_rows(padded, filters=[["user", sign, value]], batch_size=9)
        assert found == [row.n - 1 for row in expected]


def test_nor_in_a_key(spark, padded):
    nb.update(padded, {"user": ["u1"], "n": [7]}, key="user")
    assert nb.update(padded, spark.sql("select 'u2' user, 8 n"), key="user")["n"].tolist() == [7, 8]


@pytest.mark.skipif(pyspark.__version__ < "4", reason="collations came with Spark 4")
def test_a_collation_is_refused(spark, side, tmp_path):
    nb.write(spark.sql("select 'Ann' collate utf8_lcase user, 1 n"), tmp_path)
    with pytest.raises(nb.SchemaError, match=r"collation \S*UTF8_LCASE"):
        side.read(tmp_path, filters=[["user", "=", "ann"]])
    with pytest.raises(nb.SchemaError, match="collation"):
        nb.update(tmp_path, {"user": ["ann"], "n": [2]}, key="user")


def test_a_dataframe_in_a_filter_stands_for_its_column(spark, tmp_path):
    times = spark.sql("select timestamp_seconds(3600 * id) at, id from range(3)")
    nb.write(times, tmp_path)
    gone = times.where("id = 1").select("at")
    assert nb.delete(tmp_path, filters=[("at", "in", gone)])["id"].tolist() == [0, 2]


def test_a_double_key_finds_its_float32_row(spark, tmp_path):
    rows = spark.sql("select double(id / 10) key from range(3)")
    nb.write(rows, tmp_path, dtypes={"key": "float32"})
    nb.update(tmp_path, rows.where("key > 0.15").selectExpr("key", "1 n"), key="key")
    assert nb.open(tmp_path, fill={"n": 0})["n"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "literal", ["timestamp_ntz'2026-01-01 01:00'", "timestamp'2026-01-01 01:00:00Z'"]
)
def test_a_time_key_of_no_recorded_kind_takes_either(spark, tmp_path, literal):
    nb.write(
        {"at": np.datetime64("2026-01-01", "us") + np.arange(12) * np.timedelta64(1, "h")}, tmp_path
    )
    nb.update(tmp_path, spark.sql(f"select {literal} at, 1L n"), key="at")
    assert nb.open(tmp_path, fill={"n": 0})["n"].tolist() == [0, 1] + [0] * 10


def test_wall_times_stay_wall_times_in_spark(spark, engine, tmp_path):
    ds = nb.write(pd.DataFrame({"at": [datetime(2026, 1, 1, 1)], "n": [0]}), tmp_path)
    df = ds.to_spark(spark, engine=engine)
    assert df.dtypes[0] == ("at", "timestamp_ntz")
    instants = df.selectExpr("timestamp(at) at", "1L n")
    nb.register(spark)
    for call in (
        lambda: nb.write(instants, tmp_path, mode="append", engine=engine),
        lambda: instants.write.format("ndbridge").mode("append").save(ds.path),
        lambda: nb.update(tmp_path, instants, key="at"),
    ):
        with pytest.raises(Exception, match="expected wall times"):
            call()
    assert nb.update(tmp_path, df.selectExpr("at", "2L n"), key="at")["n"].tolist() == [2]
