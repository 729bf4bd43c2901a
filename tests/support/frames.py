"""DataFrames for the Spark tests, and an exact way to compare them."""

import datetime
import struct
from decimal import Decimal

from pyspark.ml.linalg import DenseVector, Matrices, MatrixUDT, SparseVector, Vectors, VectorUDT
from pyspark.mllib import linalg as old
from pyspark.sql import types as T

NAN = struct.unpack("<d", struct.pack("<Q", 0x7FF8000000001234))[0]
FEATURES = {"ml_attr": {"attrs": {"numeric": [{"idx": 0, "name": "age"}]}, "num_attrs": 3}}


def exact(value):
    """A form under which NaN equals itself, and -0.0 and a vector's layout count."""
    if isinstance(value, float):
        return "nan" if value != value else struct.pack("<d", value)
    if isinstance(value, DenseVector | old.DenseVector):
        return type(value), exact(value.values.tolist())
    if isinstance(value, SparseVector | old.SparseVector):
        return type(value), value.size, value.indices.tolist(), exact(value.values.tolist())
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    return list(map(exact, value)) if isinstance(value, list | tuple) else value


def assert_same(found, expected):
    assert found.schema.jsonValue() == expected.schema.jsonValue()
    assert exact(found.collect()) == exact(expected.collect())


def vectors(spark, rows, partitions=1, metadata=None):
    schema = T.StructType([T.StructField("v", VectorUDT(), True, metadata)])
    return spark.createDataFrame(
        spark.sparkContext.parallelize([(v,) for v in rows], partitions), schema
    )


def every_type(spark):
    instant = datetime.datetime(
        2021, 11, 7, 9, 30, 0, 1, datetime.timezone.utc
    )  # in a repeated hour
    point = T.StructType().add("x.y", "float", False).add("v", VectorUDT())
    mixed = [Vectors.dense(NAN, -0.0, 1), Vectors.sparse(3, [1, 2], [0.0, -0.0])]
    columns = {
        "a.b": (T.LongType(), 2**53 + 1, -(2**63)),
        "we`ird name": (T.IntegerType(), -1, 2**31 - 1),
        "byte": (T.ByteType(), -128, 127),
        "short": (T.ShortType(), -2, 3),
        "float": (T.FloatType(), -0.0, float("inf")),
        "double": (T.DoubleType(), NAN, 5e-324),
        "flag": (T.BooleanType(), True, False),
        "text": (T.StringType(), "🙂 a\0", ""),
        "binary": (T.BinaryType(), b"\xff\0", b""),
        "date": (T.DateType(), datetime.date(1019, 5, 1), datetime.date(2026, 1, 1)),
        "instant": (T.TimestampType(), instant, instant - datetime.timedelta(hours=1)),
        "wall": (
            T.TimestampNTZType(),
            datetime.datetime(2021, 3, 14, 2, 30),
            datetime.datetime(1969, 1, 1),
        ),
        "price": (T.DecimalType(9, 2), Decimal("-1.10"), Decimal("9999999.99")),
        "huge": (T.DecimalType(38, 10), Decimal("-" + "9" * 28 + ".0000000001"), Decimal(1)),
        "features": (VectorUDT(), *mixed),
        "old": (old.VectorUDT(), old.Vectors.sparse(2, [1], [2.0]), old.Vectors.dense(1, 2)),
        "matrix": (
            MatrixUDT(),
            Matrices.dense(1, 2, [1, 2]),
            Matrices.sparse(2, 1, [0, 1], [1], [5]),
        ),
        "floats": (T.ArrayType(T.FloatType(), False), [1.5, -0.0], []),
        "flags": (T.ArrayType(T.BooleanType()), [True, None], [False]),
        "nested": (T.ArrayType(T.ArrayType(T.StringType())), [["a", None], None, []], [["b"]]),
        "vectors": (T.ArrayType(VectorUDT()), [mixed[1], None], [mixed[0]]),
        "point": (point, (1.0, None), (2.0, mixed[1])),
        "map": (T.MapType(T.StringType(), T.ArrayType(T.DateType())), {"k": None, "l": []}, {}),
    }
    schema = T.StructType([T.StructField("id", T.LongType(), False, {"note": "kept"})])
    for name, (spark_type, _, _) in columns.items():
        schema.add(name, spark_type, True, FEATURES if name == "features" else None)
    nulls = [None] * len(columns)
    first, second = ([column[i] for column in columns.values()] for i in (1, 2))
    rows = [(i, *row) for i, row in enumerate([nulls, first, nulls, second, second, first])]
    return spark.createDataFrame(rows, schema)
