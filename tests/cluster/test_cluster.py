"""Real executor processes and Spark Connect, which show what `local` hides."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import Observation
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

import ndbridge as nb
from ndbridge.spark import jvm_engine
from ndbridge.spark.shipping import is_connect
from ndbridge.stores.local import LocalStore
from support.frames import FEATURES, assert_same
from support.sessions import metrics

pytestmark = pytest.mark.spark_version


@pytest.fixture
def df(spark):
    schema = StructType().add("a.b", "long").add("v", VectorUDT(), True, FEATURES)
    rows = [(2**53 + 1, None), (1, Vectors.dense(1, -0.0, 3)), (2, Vectors.sparse(3, [1], [5.0]))]
    return spark.createDataFrame(rows, schema)


def test_there_and_back_from_any_thread(spark, df, engine, tmp_path):
    def on_a_new_thread(action):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(action).result()

    ds = on_a_new_thread(lambda: nb.write(df, tmp_path / "a b#c%20é", engine=engine))
    assert ds["a.b"].tolist() == [2**53 + 1, 1, 2]
    back = on_a_new_thread(lambda: ds.to_spark(spark, engine=engine))
    assert_same(back, df)
    assert (back.count(), back.select("v").columns) == (3, ["v"])


def test_the_registered_name_serves_a_stream_and_sql(spark, tmp_path):
    nb.register(spark)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "rows.csv").write_text("2,20\n1,10\n")
    rows = spark.readStream.schema("day int, n int").csv(str(tmp_path / "in"))
    writer = rows.writeStream.format("ndbridge").partitionBy("day").trigger(availableNow=True)
    writer = writer.option("checkpointLocation", str(tmp_path / "checkpoint"))
    writer.start(str(tmp_path / "ds")).awaitTermination()
    assert nb.open(tmp_path / "ds")["n"].tolist() == [10, 20]
    spark.sql(f"create temporary view days using ndbridge options (path '{tmp_path / 'ds'}')")
    assert [row.n for row in spark.sql("select n from days where day = 2").collect()] == [20]
    with pytest.raises(Exception, match="cannot be a named table"):
        spark.range(1).write.saveAsTable("named", format="ndbridge")


def test_a_skipped_batch_is_still_computed_for_the_streams_state(spark, tmp_path):
    def append(df, _):
        nb.write(df, path, mode="append", commit_id="again", engine="arrow")

    path = str(tmp_path / "ds")
    nb.write({"value": ["a"]}, path, commit_id="again", mode="append")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "lines").write_text("a")
    writer = spark.readStream.text(str(tmp_path / "in")).dropDuplicates().writeStream
    writer = writer.option("checkpointLocation", str(tmp_path / "checkpoint"))
    writer.foreachBatch(append).trigger(availableNow=True).start().awaitTermination()
    assert list(tmp_path.glob("checkpoint/state/0/*/1*.delta"))


def test_a_single_file(spark, tmp_path):
    nb.register(spark)
    nb.write({"n": [1]}, tmp_path)
    (shard,) = tmp_path.glob("shards/*")
    assert spark.read.format("ndbridge").load(str(shard)).collect() == [(1,)]


def test_a_dataframe_stays_at_its_version(spark, engine, tmp_path, caplog):
    df = nb.write({"n": [1]}, tmp_path).to_spark(spark, engine=engine)
    nb.write({"n": [2]}, tmp_path, mode="append")
    assert df.collect() == [(1,)]
    nb.register(spark)
    assert ("to stay at one version" in caplog.text) == is_connect(spark)


def test_an_observation_gets_its_metrics(spark, engine, tmp_path):
    if is_connect(spark) and spark.version < "4":
        pytest.skip("Spark Connect 3.5 has no Observation")
    seen = Observation()
    nb.write(spark.range(5).observe(seen, F.count("id").alias("rows")), tmp_path, engine=engine)
    assert metrics(seen) == {"rows": 5}


def test_in_memory(spark, df):
    columns = nb.to_numpy(df, masked="v", layouts={"v": "sparse"})
    assert isinstance(columns["v"].values, sp.csr_array)
    assert columns["v"].values.data.tobytes() == np.array([1, -0.0, 3, 5]).tobytes()
    assert_same(nb.to_spark(spark, columns, schema=df.schema), df)
    assert nb.to_numpy(df.select("v").dropna())["v"].tolist() == [[1, 0, 3], [0, 5, 0]]
    assert nb.to_numpy(df.limit(0))["v"].shape == (0, 3)


def test_the_round_trip_check(df, tmp_path):
    report = nb.check_round_trip(df, scratch=tmp_path)
    if "java8" in os.environ.get("JAVA_HOME", ""):  # where ndarray does not load
        assert [leg.reason for leg in report.legs if leg.status != "passed"] == [
            "it needs Java 11, found 1.8"
        ]
    else:
        assert report.ok, report
    assert nb.compare(df, nb.to_numpy(df, masked="v")).ok


def test_an_error_in_a_task_arrives_as_ours(df, engine, tmp_path):
    with pytest.raises(nb.Error, match=r"column 'a\.b': the value 9007199254740993 does not fit"):
        nb.write(df, tmp_path, engine=engine, dtypes={"a.b": "int8"})


def test_no_setting_is_left_changed(spark, df, engine, tmp_path):
    before = spark.sql("SET").collect()
    nb.write(df, tmp_path, engine=engine)
    assert spark.sql("SET").collect() == before


def test_auto_takes_the_jvm_engine_every_time(spark, df, tmp_path, caplog):
    subclass = type("Subclass", (type(df),), {})
    df.__class__ = subclass
    with caplog.at_level(logging.INFO, "ndbridge"):
        for _ in range(2):
            ds = nb.write(df, tmp_path, mode="append")
        assert ds.to_spark(spark).count() == 6
    assert caplog.messages == ["using the jvm engine"] * 3


def test_a_folder_that_spark_does_not_see_is_refused_before_the_job(
    spark, engine, tmp_path, monkeypatch
):
    elsewhere = LocalStore(str(tmp_path / "elsewhere"))
    monkeypatch.setattr(LocalStore, "hadoop_url", lambda _: f"file://{elsewhere.location}")
    monkeypatch.setattr(LocalStore, "settings", lambda _: {"path": elsewhere.location})
    monkeypatch.setattr(jvm_engine, "shares_disk", lambda _: False)
    monkeypatch.setattr("ndbridge.spark.arrow_engine.shares_disk", lambda _: False)
    trap = spark.range(1).selectExpr("cast(raise_error('the job ran') as int) as trap")
    with pytest.raises(nb.Error, match=r"cannot reach|do not see the folder"):
        nb.write(trap, tmp_path / "ds", engine=engine)
