"""Spark reads what `convert` writes, and the other way round."""

from pyspark.ml.linalg import Vectors

import ndbridge as nb
from support.frames import assert_same, every_type, exact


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
