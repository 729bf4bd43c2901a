"""to_numpy and to_spark."""

import datetime
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse as sp
from pyspark.ml.linalg import Vectors

import ndbridge as nb
from support.frames import assert_same, every_type, exact, vectors

COLUMNS = {
    "dense": np.float32([[1, -0.0], [3, 4]]),
    "sparse": sp.coo_array(([1, 2, 3, 4], ([0, 0, 1, 1], [1, 1, 1, 0])), (2, 2)),
    "ints": np.uint8([[1, 255], [0, 0]]),
    "cube": np.zeros((2, 1, 1), np.float16),
    "big": np.uint64([2**64 - 1, 0]),
    "day": np.array(["2020-02-29", "1969-12-31"], "M8[D]"),
    "a.b": ["x", None],
    "words": [[{"w": b"a"}], []],
}


def assert_default_types(df):
    assert df.dtypes == [
        ("dense", "vector"),
        ("sparse", "vector"),
        ("ints", "array<smallint>"),
        ("cube", "array<array<float>>"),
        ("big", "decimal(20,0)"),
        ("day", "date"),
        ("a.b", "string"),
        ("words", "array<struct<w:binary>>"),
    ]
    first, second = df.collect()
    day, big = datetime.date(2020, 2, 29), Decimal(2**64 - 1)
    expected = [
        Vectors.dense(1, -0.0),
        Vectors.sparse(2, [1], [3]),
        [1, 255],
        [[0.0]],
        big,
        day,
        "x",
    ]
    assert exact(first) == exact([*expected, [[b"a"]]])
    assert exact([second.sparse, second["a.b"]]) == exact([Vectors.dense(4, 3), None])


def test_to_spark(spark):
    assert_default_types(nb.to_spark(spark, COLUMNS))


def test_a_dataset_that_spark_did_not_write(spark, engine, tmp_path):
    assert_default_types(nb.write(COLUMNS, tmp_path).to_spark(spark, engine=engine))


def test_every_type_there_and_back(spark, engine):
    df = every_type(spark).drop("old", "vectors")  # whose dense view would come back dense
    columns = nb.to_numpy(df, masked=df.columns, layouts={"features": "sparse"}, engine=engine)
    assert_same(nb.to_spark(spark, columns, schema=df.schema), df)


def test_to_numpy_options(spark, engine):
    df = vectors(spark, [Vectors.sparse(2, [1], [0.1]), None], 2)
    with pytest.raises(nb.Error, match="masked="):
        nb.to_numpy(df, engine=engine)
    options = {"fill": {"v": -1}, "layouts": {"v": "dense"}, "dtypes": {"v": "float32"}}
    found = nb.to_numpy(df, engine=engine, **options)["v"]
    assert found.tobytes() == np.float32([[0, 0.1], [-1, -1]]).tobytes()
    assert nb.to_numpy(spark.range(3, numPartitions=1), engine=engine)["id"].flags.writeable
    assert nb.to_numpy(spark.range(0), engine=engine)["id"].shape == (0,)


def test_a_ddl_schema_and_no_rows(spark):
    df = nb.to_spark(
        spark, {"x": np.ones((0, 2)), "n": np.arange(0)}, schema="n int, x array<float>"
    )
    assert (df.dtypes, df.count()) == ([("n", "int"), ("x", "array<float>")], 0)


@pytest.mark.parametrize(
    ("column", "schema", "message"),
    [
        (sp.csr_array([[2**53 + 1]]), None, "would be rounded"),
        (np.array([1], "M8[ns]"), None, "exactly"),
        (np.array(["NaT"], "M8[us]"), "x timestamp not null", "NaT"),
        (np.array([1], "m8[s]"), None, "no type for"),
        (np.array([0.1]), "x float", "would be rounded"),
        (["a"], "x int", "do not fit"),
        ([1, None], "x int not null", "holds nulls"),
        ([1], "y int", "has the columns"),
    ],
)
def test_to_spark_refuses_to_lose_anything(spark, column, schema, message):
    with pytest.raises(nb.Error, match=message):
        nb.to_spark(spark, {"x": column}, schema=schema)


def test_a_missing_time_is_null(spark):
    days = np.array(["2026-03-01", "NaT"], "M8[D]")
    df = nb.to_spark(spark, {"day": days, "pair": np.stack([days, days])})
    assert df.selectExpr("day is null", "pair[1] is null").collect() == [
        (False, True),
        (True, True),
    ]
    assert nb.compare(df.select("day"), {"day": days})


def test_a_list_fills_null_lists(spark):
    df = spark.createDataFrame([([1, 2],), (None,)], "ids array<long>")
    assert [row.tolist() for row in nb.to_numpy(df, fill={"ids": [7]})["ids"]] == [[1, 2], [7]]
