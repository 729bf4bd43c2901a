"""Spark's writers and readers on a table whose columns come late, and differ."""

from decimal import Decimal

import numpy as np
import pytest
from pyspark.ml.feature import StringIndexer
from pyspark.ml.linalg import Matrices

import ndbridge as nb
from support.days import columns


def test_a_dataframe_may_lack_a_late_column(spark, engine, tmp_path):
    def write(day, name="x"):
        df = spark.sql(f"select {day}L day, {day}L n, 0L {name}")
        nb.write(df, tmp_path, mode="replace", partition_by=["day"], engine=engine)

    write(1)
    nb.update(tmp_path, spark.sql("select 1 n, 1L clicked"), key="n")
    write(2)
    with pytest.raises(nb.Error, match="its data lacks"):
        write(1)
    with pytest.raises(nb.SchemaError, match=r"lack the columns \['x'\] and add"):
        write(3, "typo")
    nb.register(spark)
    spark.sql("select 3L day, 3L n, 0L x").write.format("ndbridge").save(
        str(tmp_path), mode="append"
    )
    assert columns(tmp_path)["clicked"] == [1, None, None]
    assert nb.drop_columns(tmp_path, ["x"]).to_spark(spark).columns == ["day", "n", "clicked"]


def test_decimals_and_floats_join_each_other(spark, engine, tmp_path):
    for name, first, second in (("a", "1d", "0.5"), ("b", "1.0", "0.5d")):
        for value in (first, second):
            df = spark.sql(f"select {value} w")
            nb.write(df, tmp_path / name, mode="append", engine=engine)
    assert nb.open(tmp_path / "a")["w"].tolist() == [1, 0.5]
    assert nb.open(tmp_path / "b")["w"].tolist() == [Decimal("1.0"), Decimal("0.5")]
    with pytest.raises(nb.SchemaError, match="would change"):
        nb.write(spark.sql("select 0.25d w"), tmp_path / "b", mode="append", engine=engine)


def test_only_an_update_of_every_row_may_refit_the_labels(spark, tmp_path):
    def indexed(words):
        df = spark.createDataFrame(list(enumerate(words)), "id long, word string")
        return StringIndexer(inputCol="word", outputCol="label").fit(df).transform(df)

    nb.write(indexed("aab"), tmp_path)
    with pytest.raises(nb.SchemaError, match="'label'"):
        nb.update(tmp_path, indexed("abb").limit(2), key="id")
    ds = nb.update(tmp_path, indexed("abb"), key="id")
    assert ds.labels("label") == ["b", "a"]
    assert ds.describe()["label"]["commonest"] == {"b": 2, "a": 1}
    assert list(ds.describe(by="label")) == ["b", "a"]
    assert [tick.get_text() for tick in ds.plot("label").axes[0].get_yticklabels()] == ["b", "a"]


def test_unlike_datasets_reach_spark_as_one_table(spark, tmp_path):
    a = nb.write({"n": np.int32([1])}, tmp_path / "a")
    b = nb.write({"n": [2**40], "x": ["b"]}, tmp_path / "b")
    assert [*map(tuple, nb.concat([a, b]).to_spark(spark).collect())] == [(1, None), (2**40, "b")]


def test_dense_matrices_have_no_nulls(spark, engine):
    df = spark.createDataFrame([(Matrices.dense(2, 2, [1, 2, 3, 4]),)], ["m"])
    assert nb.to_numpy(df, engine=engine)["m"]["numRows"].tolist() == [2]


def test_a_folder_goes_from_spark_to_a_dataset_and_back(spark, tmp_path):
    df = spark.sql("select id n, date_add(date'2026-03-01', int(id % 2)) day from range(4)")
    df.write.partitionBy("day").parquet(f"{tmp_path}/in")
    nb.convert(tmp_path / "in", tmp_path / "ds")
    nb.convert(tmp_path / "ds", tmp_path / "out", to="parquet")
    assert len(nb.open(tmp_path / "ds").partitions) == len([*tmp_path.glob("out/day=*")]) == 2
    assert sorted(spark.read.parquet(f"{tmp_path}/out").collect()) == df.collect()


def test_an_int96_time_near_the_end_of_the_range_does_not_wrap(spark, tmp_path):
    spark.sql(f"select timestamp_micros({91 * 10**17}) until").write.parquet(f"{tmp_path}/in")
    with pytest.raises(nb.Error, match="INT96"):
        nb.convert(tmp_path / "in", tmp_path / "ds")
