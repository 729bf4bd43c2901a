"""A task's memory depends on `shard_bytes`, and not on the size of its partition."""

import shutil

import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import ndbridge as nb
from support import sessions

WIDTH = 30_000
ROWS = 21_000  # 5.04 GB


@pytest.fixture(scope="module")
def spark():
    settings = {
        "spark.executor.memory": "1g",
        "spark.executor.extraJavaOptions": "",
        # An address-space limit on Python workers, of which the libraries alone take over half.
        "spark.executor.pyspark.memory": "2g",
        "spark.executorEnv.ARROW_DEFAULT_MEMORY_POOL": "system",
        "spark.task.maxFailures": "1",
    }
    with sessions.own_jvm("local-cluster[1,1,1024]", settings) as session:
        yield session


def test_five_gigabytes_of_wide_rows_in_one_partition(spark, engine, tmp_path):
    # A join repeats the row far faster than Spark would compute it.
    wide = spark.createDataFrame([(Vectors.dense(range(WIDTH)),)], ["v"])
    df = spark.range(ROWS, numPartitions=1).crossJoin(F.broadcast(wide))
    ds = nb.write(df, tmp_path / "ds", engine=engine)
    assert ds["id"].tolist() == list(range(ROWS))
    assert (ds.take([0, 12_345, -1])["v"] == range(WIDTH)).all()
    assert max(shard.stat().st_size for shard in tmp_path.glob("ds/shards/*")) < 129 << 20
    assert spark.conf.get("spark.sql.execution.arrow.maxRecordsPerBatch") == "10000"
    shutil.rmtree(tmp_path / "ds")
