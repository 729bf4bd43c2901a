"""What ndbridge learns from Spark unasked: the version that a plan read, and a stream's batch."""

from contextlib import suppress

import pytest

import ndbridge as nb
from ndbridge.spark.shipping import is_connect

pytestmark = pytest.mark.spark_version


def save(df, path, **options):
    df.write.format("ndbridge").save(path, mode="overwrite", **options)


@pytest.fixture
def path(spark, tmp_path):
    nb.register(spark)
    return nb.write({"day": [1, 1], "user": [1, 3]}, tmp_path / "a b é", partition_by=["day"]).path


def test_a_dataframe_that_is_written_back_keeps_an_erasure(spark, path, engine):
    df = nb.open(path).to_spark(spark, engine=engine)
    pinned = nb.open(path, version=1).to_spark(spark, engine=engine)
    df = df.where("user = 3").join(spark.range(9).toDF("user"), "user").unionByName(df.limit(0))
    nb.delete(path, filters=[("user", "=", 3)])
    for write in (
        lambda: nb.write(df, path, mode="overwrite", engine=engine),
        lambda: nb.write(df, path, mode="replace", engine=engine),
        lambda: save(df, path),
        lambda: save(df, path, partitionOverwriteMode="dynamic"),
    ):
        with pytest.raises(Exception, match="if_version=2"):
            write()
    assert nb.write(df, path, mode="replace", if_version=2)["user"].tolist() == [3]
    assert nb.write(pinned, path, mode="overwrite")["user"].tolist() == [1, 3]


def test_so_does_one_that_spark_loaded_and_cached(spark, path):
    df = spark.read.format("ndbridge").load(path).cache()
    assert df.count() == 2 and "InMemoryRelation" in plan_of(df.where("user > 0"))
    assert "InMemoryRelation" in plan_of(spark.read.format("ndbridge").load(path))
    nb.delete(path, filters=[("user", "=", 3)])
    for write in (lambda: nb.write(df, path, mode="overwrite"), lambda: save(df, path)):
        with suppress(Exception):  # Connect loads the latest version anew, and so has no conflict
            write()
        assert nb.open(path)["user"].tolist() == [1]
    spark.catalog.clearCache()


def plan_of(df):
    if is_connect(df.sparkSession):
        return df._explain_string(extended=True)
    return df._jdf.queryExecution().toString()


def test_appends_inside_foreach_batch_land_once(spark, tmp_path):
    """The first run fails after two of the batch's three appends."""
    folder, is_classic = str(tmp_path), not is_connect(spark)

    def append(batch, number):
        import os

        nb.write(batch, f"{folder}/d", mode="append")
        if is_classic:
            nb.register(batch.sparkSession)
            batch.selectExpr("id + 10 id").write.format("ndbridge").mode("append").save(
                f"{folder}/d"
            )
        os.stat(f"{folder}/mended")
        nb.write({"id": [20]}, f"{folder}/d", mode="append")

    def run():
        stream = spark.readStream.schema("id long").parquet(f"{folder}/in").writeStream
        stream = stream.trigger(availableNow=True).option("checkpointLocation", f"{folder}/point")
        stream.foreachBatch(append).start().awaitTermination()

    spark.range(2).write.parquet(f"{folder}/in")
    with pytest.raises(Exception, match="terminated with exception"):
        run()
    assert len(nb.open(f"{folder}/d")) == 2 + 2 * is_classic
    (tmp_path / "mended").touch()
    run()
    assert sorted(nb.open(f"{folder}/d")["id"]) == [0, 1, *[10, 11] * is_classic, 20]
    assert len(nb.write(spark.range(1), f"{folder}/d", mode="append")) == 4 + 2 * is_classic
