"""A task's memory depends on `shard_bytes`, and not on the size of its partition."""

import shutil

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

import ndbridge as nb
from support import sessions

WIDTH = 30_000
KINDS = 31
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
    # A join repeats rows far faster than Spark would compute them. Their number shares no factor
    # with the size of a batch or a shard, so a vector that slipped to another row would show.
    rows = [(kind, Vectors.dense(np.arange(WIDTH) + kind)) for kind in range(KINDS)]
    wide = F.broadcast(spark.createDataFrame(rows, ["kind", "v"]))
    numbers = spark.range(ROWS, numPartitions=1)
    df = numbers.join(wide, numbers.id % KINDS == wide.kind).select("id", "v")
    ds = nb.write(df, tmp_path / "ds", engine=engine)
    assert ds["id"].tolist() == list(range(ROWS))
    for batch in ds.batches(500):
        assert (batch["v"][:, [0, -1]] == (batch["id"] % KINDS)[:, None] + [0, WIDTH - 1]).all()
    assert (ds.take([12_345])["v"] == np.arange(WIDTH) + 12_345 % KINDS).all()
    assert max(shard.stat().st_size for shard in tmp_path.glob("ds/shards/*")) < 129 << 20
    assert spark.conf.get("spark.sql.execution.arrow.maxRecordsPerBatch") == "10000"
    shutil.rmtree(tmp_path / "ds")
