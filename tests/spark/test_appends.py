"""What an append from Spark checks, inherits and fills in."""

import pytest
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import ndbridge as nb


def indexed(spark, animals):
    df = spark.createDataFrame([(animal,) for animal in animals], "animal string")
    indexer = StringIndexer(inputCol="animal", outputCol="label", stringOrderType="alphabetAsc")
    return indexer.fit(df).transform(df).select("label")


@pytest.fixture(scope="module")
def fits(spark):
    return {letters: indexed(spark, letters) for letters in ("ab", "ac", "abc", "abd")}


PLACES = {
    "column": lambda df: df,
    "struct": lambda df: df.select(F.struct("label").alias("s")),
    "vector": lambda df: (
        VectorAssembler(inputCols=["label"], outputCol="v").transform(df).select("v")
    ),
}


@pytest.fixture(params=["python", "data source"])
def append(request, spark, tmp_path):
    nb.write(spark.range(1), tmp_path / "jar", engine="jvm")  # adds the data source
    if request.param == "python":
        return lambda df: nb.write(df, tmp_path / "ds", mode="append")
    return lambda df: df.write.format("ndbridge").mode("append").save(str(tmp_path / "ds"))


@pytest.mark.parametrize("place", PLACES)
def test_labels_may_only_be_extended(spark, fits, append, tmp_path, place):
    frames = {letters: PLACES[place](df) for letters, df in fits.items()}
    append(frames["ab"])
    with pytest.raises(Exception, match="expected the label 1 to mean 'b', found 'c'"):
        append(frames["ac"])
    append(frames["abc"])
    append(frames["ab"])
    with pytest.raises(Exception, match="expected the label 2 to mean 'c', found 'd'"):
        append(frames["abd"])
    back = nb.open(tmp_path / "ds").to_spark(spark)
    assert (back.schema, back.count()) == (frames["abc"].schema, 7)


def test_a_bare_null_or_empty_array_takes_the_type_of_the_dataset(spark, append, tmp_path):
    rows = [("a", [1], Vectors.dense(1, 2), (1, "x"))]
    append(spark.createDataFrame(rows, ["a.b", "ids", "v", "s"]))
    struct = "named_struct('_1', 2L, '_2', null) s"
    append(spark.sql(f"select null `a.b`, array() ids, null v, {struct}"))
    back = nb.open(tmp_path / "ds").to_spark(spark)
    assert back.collect() == [*rows, (None, [], None, (2, None))]


def test_an_append_inherits_what_the_first_write_asked_for(spark, engine, tmp_path):
    df = spark.createDataFrame([(Vectors.dense(1, 2, 3, 4),)], ["v"])
    nb.write(df, tmp_path, engine=engine, dtypes={"v": "float32"}, shapes={"v": (2, 2)})
    column = nb.write(df, tmp_path, engine=engine, mode="append")["v"]
    assert (column.dtype, column.shape) == ("float32", (2, 2, 2))


def test_a_failed_job_leaves_no_shard(spark, engine, tmp_path):
    nb.write(spark.range(1), tmp_path, engine=engine, dtypes={"id": "int8"})
    before = set(tmp_path.rglob("*"))
    df = spark.range(120, 130, numPartitions=1)
    with pytest.raises(nb.Error, match="does not fit in int8"):
        nb.write(df, tmp_path, engine=engine, mode="append", shard_bytes=2)
    assert set(tmp_path.rglob("*")) == before
