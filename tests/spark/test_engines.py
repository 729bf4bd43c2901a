"""The two engines give one result, and `auto` picks between them."""

import datetime
import json
import logging
import random
import re
import zipfile
from decimal import Decimal
from pathlib import Path

import pytest
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import types as T

import ndbridge as nb
from ndbridge.spark import jvm_engine
from support.forge import manifest_file
from support.frames import NAN, assert_same

pytestmark = pytest.mark.spark_version

LEAVES = [
    (T.BooleanType(), [True, False]),
    (T.ByteType(), [-128, 5]),
    (T.ShortType(), [-300, 0]),
    (T.IntegerType(), [-(2**31), 7]),
    (T.LongType(), [2**53 + 1, -1]),
    (T.FloatType(), [-0.0, 1.5, NAN]),
    (T.DoubleType(), [-0.0, 0.1, NAN]),
    (T.StringType(), ["", "🙂\0"]),
    (T.BinaryType(), [b"", b"\xff"]),
    (T.DateType(), [datetime.date(1900, 1, 1)]),
    (T.TimestampType(), [datetime.datetime(2020, 1, 1, 0, 0, 0, 1, datetime.timezone.utc)]),
    (T.TimestampNTZType(), [datetime.datetime(1969, 12, 31, 23, 59)]),
    (T.DecimalType(5, 2), [Decimal("-999.99"), Decimal(0)]),
    (T.DecimalType(30, 3), [Decimal("-1234567890123456789012.345"), Decimal(1)]),
    (VectorUDT(), [Vectors.dense(0, -0.0, NAN)]),
    (
        VectorUDT(),
        [Vectors.dense(1, 2, 3), Vectors.sparse(3, [], []), Vectors.sparse(3, [2], [0.0])],
    ),
]


def random_type(rng, depth=0):
    """A type, and a function that draws a value of it, which may be null."""
    kind = rng.choice(["leaf", "leaf"] + ["array", "map", "struct"] * (depth < 3))
    if kind == "leaf":
        spark_type, values = rng.choice(LEAVES)
        options = [lambda: rng.choice(values)]
    elif kind == "struct":
        spark_type, draw = random_struct(rng, rng.randint(1, 3), depth + 1)
        options = [draw]
    else:
        inner, draw = random_type(rng, depth + 1)
        spark_type = T.ArrayType(inner) if kind == "array" else T.MapType(T.IntegerType(), inner)
        shape = list if kind == "array" else lambda items: dict(enumerate(items))
        options = [lambda: shape(draw() for _ in range(rng.randrange(4)))]
    options = options * 3 + [lambda: None] * rng.randrange(2)
    return spark_type, lambda: rng.choice(options)()


def random_struct(rng, count, depth=0):
    types, draws = zip(*(random_type(rng, depth) for _ in range(count)), strict=True)
    schema = T.StructType([T.StructField(f"f {i}", t) for i, t in enumerate(types)])
    return schema, lambda: tuple(draw() for draw in draws)


def stored(path):
    """The manifest's schema, and the bytes of every value."""
    text = manifest_file(path).read_text()
    ds = nb.open(path, masked=list(nb.open(path).schema))
    return json.loads(text)["schema"], nb.dumps(ds[:])


@pytest.mark.parametrize("seed", range(4))
def test_both_give_the_same_bits_and_share_datasets(spark, tmp_path, seed):
    rng = random.Random(seed)
    schema, draw = random_struct(rng, 20)
    df = spark.createDataFrame([draw() for _ in range(12)], schema).cache()
    for engine in ("jvm", "arrow"):
        nb.write(df, tmp_path / engine, engine=engine, shard_bytes=rng.choice([2000, 10**6]))
    assert stored(tmp_path / "jvm") == stored(tmp_path / "arrow")
    for first, second in (("jvm", "arrow"), ("arrow", "jvm")):
        ds = nb.write(df, tmp_path / first, engine=second, mode="append")
        assert_same(ds.to_spark(spark, engine=second), df.union(df))


def test_columnar_input(spark, tmp_path, engine):
    df = spark.createDataFrame([([1.5, None], Vectors.dense(1, 2)), ([], None)], ["a", "v"])
    df.coalesce(1).write.parquet(str(tmp_path / "parquet"))
    ds = nb.write(spark.read.parquet(str(tmp_path / "parquet")), tmp_path / "ours", engine=engine)
    assert_same(ds.to_spark(spark, engine=engine), df)


def test_vectors_that_spark_never_checked(spark, tmp_path, engine):
    def unsorted(batches):
        import pyarrow as pa

        kinds = [pa.int8(), pa.int32(), pa.list_(pa.int32()), pa.list_(pa.float64())]
        fields = pa.struct(zip(["type", "size", "indices", "values"], kinds, strict=True))
        yield pa.record_batch([pa.array([(0, 5, [3, 1], [1.0, 2.0])], fields)], ["v"])

    df = spark.range(1, numPartitions=1).mapInArrow(unsorted, T.StructType().add("v", VectorUDT()))
    with pytest.raises(nb.Error, match="column 'v': sparse indices must be sorted"):
        nb.write(df, tmp_path, engine=engine)


def test_auto_takes_the_jvm_engine(spark, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "ndbridge"):
        nb.write(spark.range(1), tmp_path)
    assert caplog.messages == ["using the jvm engine"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("absent", "only the arrow engine is there"),
        ("scala", "no jar for Scala 2.1"),
        ("release", "Spark has the jar of ndbridge .*, and Python is at 0.0.0"),
        ("refused", "Spark refused the jar"),
    ],
)
def test_auto_falls_back_and_jvm_raises(spark, tmp_path, monkeypatch, caplog, fault, reason):
    if fault in ("absent", "scala"):
        monkeypatch.setattr(jvm_engine, "JARS", tmp_path)
    if fault == "scala":
        zipfile.ZipFile(tmp_path / "ndbridge_3.jar", "w").close()
    if fault == "release":
        monkeypatch.setattr(jvm_engine, "__version__", "0.0.0")
    if fault == "refused":
        monkeypatch.setattr(jvm_engine, "_staged_copy", lambda _: Path("nowhere:/refused.jar"))
    with pytest.raises(nb.Error, match=reason):
        nb.write(spark.range(2), tmp_path / "ds", engine="jvm")
    assert not (tmp_path / "ds").exists()
    assert nb.write(spark.range(2), tmp_path / "ds")["id"].tolist() == [0, 1]
    assert re.search(f"using the slower arrow engine: .*{reason}", caplog.text)
