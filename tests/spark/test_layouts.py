"""One pipeline gives one layout, whatever its rows are."""

import numpy as np
import pytest
import scipy.sparse as sp
from pyspark.ml.feature import OneHotEncoder, VectorAssembler
from pyspark.ml.linalg import Vectors
from xgboost import XGBClassifier

import ndbridge as nb


def assembled(spark, rows):
    df = spark.createDataFrame(rows.tolist(), [f"c{n}" for n in range(rows.shape[1])])
    return VectorAssembler(inputCols=df.columns, outputCol="x").transform(df).select("x")


def test_xgboost_scores_quiet_rows_with_a_model_of_busy_ones(spark, tmp_path, engine):
    rng = np.random.default_rng(0)
    busy, quiet = (rng.normal(size=(300, 6)) * (rng.random((300, 6)) < p) for p in (0.9, 0.1))
    train, score = (
        nb.write(assembled(spark, rows), tmp_path / name, engine=engine)["x"]
        for name, rows in (("train", busy), ("score", quiet))
    )
    model = XGBClassifier(n_estimators=5, n_jobs=1).fit(train, busy[:, 0] == 0)
    assert model.score(score, quiet[:, 0] == 0) > 0.97 and np.array_equal(score, quiet)


def test_wide_or_binary_vectors_stay_sparse(spark, tmp_path, engine):
    for width in (256, 257):
        ds = nb.write(assembled(spark, np.eye(2, width)), tmp_path / str(width), engine=engine)
        assert sp.issparse(ds["x"]) == (width == 257)
    df = spark.createDataFrame([(0.0,), (1.0,), (2.0,)], ["kind"])
    hot = OneHotEncoder(inputCol="kind", outputCol="x").fit(df).transform(df)
    assert sp.issparse(nb.write(hot, tmp_path / "hot", engine=engine)["x"])


@pytest.mark.parametrize("partitions", [1, 10])
def test_one_sparse_row_gives_each_row_as_spark_stored_it(spark, tmp_path, engine, partitions):
    rows = [(Vectors.dense(1, 0, 2),)] * 9 + [(Vectors.sparse(3, {1: 5}),)]
    df = spark.createDataFrame(rows, ["x"]).repartition(partitions).coalesce(2)
    assert sorted(np.diff(nb.write(df, tmp_path, engine=engine)["x"].indptr)) == [1] + [3] * 9
