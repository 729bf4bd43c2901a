"""The data source on one file."""

import numpy as np
import pytest
import scipy.sparse as sp
from pyspark.ml.linalg import Vectors

import ndbridge as nb
from support import specs


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a file.safetensors"


@pytest.fixture
def load(spark):
    nb.register(spark)
    return lambda file, **options: spark.read.format("ndbridge").load(str(file), **options)


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_every_kind_of_column(load, file, compression):
    columns = {
        "n": np.uint8([1, 255]),
        "dense": np.float32([[1, 2], [3, 4]]),
        "sparse": sp.csr_array([[0, 5.0], [0, 0]]),
        "masked": np.ma.array([1, 2], mask=[False, True]),
        "text": np.array([["a"], ["b"]]),
        "list": ["c", "d"],
        "ragged": [np.arange(2), np.arange(1)],
        "dict": {"inner": np.array([True, False])},
    }
    nb.save(file, columns, compression=compression)
    df = load(file)
    assert df.columns == list(columns)
    assert df.collect() == [
        (1, Vectors.dense(1, 2), Vectors.sparse(2, {1: 5}), 1, ["a"], "c", [0, 1], (True,)),
        (255, Vectors.dense(3, 4), Vectors.sparse(2, {}), None, ["b"], "d", [0], (False,)),
    ]
    assert df.count() == 2


def test_a_file_from_scala(load, file, scala):
    columns = {"n": specs.dense("int32", [2], [1, 2]), "s": specs.text([2], ["a", "é"])}
    scala.save(file, specs.fields(columns))
    assert load(file).collect() == [(1, "a"), (2, "é")]


def test_a_shard_and_a_table_over_it(spark, load, tmp_path):
    nb.write({"n": [1, None]}, tmp_path / "ds")
    (shard,) = tmp_path.glob("ds/shards/*")
    assert load(shard).collect() == [(1,), (None,)]
    spark.sql(f"create or replace temporary view v using ndbridge options (path '{shard}')")
    assert spark.table("v").count() == 2
    with pytest.raises(Exception, match="can only be read"):
        spark.sql("insert overwrite v values (3)")


@pytest.mark.parametrize("rows", [0, 2100])
def test_tasks_share_a_large_file(load, file, rows):
    nb.save(file, {"n": np.arange(rows), "wide": np.zeros((rows, 1 << 16), np.int8)})
    df = load(file).select("n")
    assert [row.n for row in df.collect()] == list(range(rows))
    assert df.rdd.getNumPartitions() == (2 if rows else 1)


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (np.arange(2), {}, "expected named columns"),
        ({"a": np.arange(2), "b": np.arange(3)}, {}, "equally long"),
        ({"a": np.arange(2), "b": 1}, {}, "column 'b': expected a column"),
        ({"a": [1, "b"]}, {}, "unlike items"),
        ({"a": np.arange(2)}, {"version": 1}, "single file"),
        ({"a": np.arange(2)}, {"row_numbers": "row"}, "single file"),
    ],
)
def test_what_is_refused(load, file, value, options, message):
    nb.save(file, value)
    with pytest.raises(Exception, match=message):
        load(file, **options)


def test_a_file_that_is_missing_damaged_or_replaced(load, file):
    with pytest.raises(Exception, match="there is no dataset"):
        load(file)
    nb.save(file, {"n": np.int8([1])})
    file.write_bytes(file.read_bytes()[:-1] + b"\2")
    with pytest.raises(Exception, match="checksum"):
        load(file).collect()
    df = load(file, verify=False)
    assert df.collect() == [(2,)]
    nb.save(file, {"n": np.int8([3])})
    with pytest.raises(Exception, match="has been replaced"):
        df.select("n").collect()
