"""DataFrame -> dataset -> DataFrame."""

import json
import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse as sp
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import Observation
from pyspark.sql import functions as F
from pyspark.sql import types as T

import ndbridge as nb
from support import sessions
from support.forge import manifest_file
from support.frames import FEATURES, assert_same, every_type, vectors
from support.sessions import metrics
from support.sides import ROOT

pytestmark = pytest.mark.spark_version

DENSE, SPARSE = Vectors.dense(1, 0, 2), Vectors.sparse(3, [1], [5.0])


def test_every_type(spark, engine, tmp_path, scala):
    df = every_type(spark)
    assert_same(nb.write(df, tmp_path, engine=engine).to_spark(spark, engine=engine), df)

    columns = nb.open(tmp_path, masked=df.columns)[:]
    assert columns["a.b"].valid.tolist() == [False, True, False, True, True, True]
    assert columns["a.b"][1] == 2**53 + 1
    assert columns["text"][1] == "🙂 a\0"
    assert columns["date"][1] == np.datetime64("1019-05-01")
    assert columns["instant"][1] == np.datetime64("2021-11-07T09:30:00.000001")
    assert columns["instant"][3] == np.datetime64("2021-11-07T08:30:00.000001")
    assert columns["wall"][1] == np.datetime64("2021-03-14T02:30")
    assert columns["huge"][1] == Decimal("-" + "9" * 28 + ".0000000001")
    assert sorted(columns["map"][1]["key"]) == ["k", "l"]
    features = dict(scala.read(tmp_path)["fields"])["features"]
    assert features["at"][:5] == [[1, 0], [1, 1], [1, 2], [3, 1], [3, 2]]
    assert features["values"][:5] == [0x7FF8000000001234, -(2**63), 0x3FF << 52, 0, -(2**63)]


@pytest.mark.parametrize(
    ("rows", "partitions", "view"),
    [
        ([DENSE, None, DENSE], 1, "dense float64[3]"),
        ([None, SPARSE, SPARSE], 3, "sparse float64[3]"),
        ([DENSE, SPARSE], 5, "sparse float64[3]"),
        ([DENSE, *[SPARSE] * 6], 2, "sparse float64[3]"),
        ([None, None], 2, "sparse float64[?]"),
        ([], 2, "sparse float64[?]"),
        ([Vectors.dense([])], 1, "dense float64[0]"),
    ],
)
def test_vectors(spark, engine, tmp_path, rows, partitions, view):
    df = vectors(spark, rows, partitions)
    ds = nb.write(df, tmp_path, engine=engine)
    assert str(ds.schema["v"]) == view
    assert_same(ds.to_spark(spark, engine=engine), df)


def test_a_dataframe_that_is_optimised_to_nothing(spark, engine, tmp_path):
    df = every_type(spark).where("1 = 0")
    ds = nb.write(df, tmp_path, engine=engine)
    assert ds["features"].shape == (0, 3)  # from ml_attr
    assert_same(ds.to_spark(spark, engine=engine), df)


def test_row_order(spark, engine, tmp_path):
    df = spark.range(30_000, numPartitions=3).orderBy(F.desc("id"))
    ds = nb.write(df, tmp_path, engine=engine, shard_bytes=50_000)
    assert ds["id"].tolist() == list(range(30_000))[::-1]
    assert_same(ds.to_spark(spark, engine=engine), df)


def test_a_width_of_fifty_million(spark, engine, tmp_path):
    df = vectors(
        spark, [Vectors.sparse(50_000_000, [0, n + 1, 49_999_999], [1, 2, 3]) for n in range(500)]
    )
    tracemalloc.start()
    ds = nb.write(df, tmp_path, engine=engine)
    assert (ds["v"].shape, ds["v"].nnz) == ((500, 50_000_000), 1500)
    assert tracemalloc.get_traced_memory()[1] < 30e6  # one dense row would be 400 MB
    tracemalloc.stop()
    assert sum(file.stat().st_size for file in tmp_path.glob("shards/*")) < 30_000
    assert_same(ds.to_spark(spark, engine=engine), df)


def test_the_input_is_evaluated_once(spark, engine, tmp_path):
    calls = spark.sparkContext.accumulator(0)

    @F.udf(VectorUDT(), useArrow=False)
    def counted(n):
        calls.add(1)
        return Vectors.dense(n)

    df = spark.range(50, numPartitions=2).select(counted("id").alias("v"))
    nb.write(df, tmp_path, engine=engine)
    assert calls.value == 50
    nb.to_numpy(df, engine=engine)
    assert calls.value == 100


def test_an_observation_gets_its_metrics(spark, engine, tmp_path):
    for action in (
        lambda df: nb.write(df, tmp_path, engine=engine),
        lambda df: nb.write(df.selectExpr("id", "null a"), tmp_path, mode="append", engine=engine),
        lambda df: nb.to_numpy(df, engine=engine),
    ):
        seen = Observation()
        df = spark.range(5).withColumn("a", F.array("id"))
        action(df.observe(seen, F.count("id").alias("rows")))
        assert metrics(seen) == {"rows": 5}


def test_invalid_utf8_keeps_its_bytes(spark, engine, tmp_path):
    ds = nb.write(spark.sql("select cast(X'FF41' as string) s"), tmp_path, engine=engine)
    assert ds["s"].tolist() == ["\udcffA"]
    assert ds.to_spark(spark, engine=engine).select(F.hex("s")).first()[0] == "FF41"


def test_options_are_undone_on_the_way_back(spark, engine, tmp_path):
    rows = [(Vectors.dense(1, 2, 3, 4), [0.5, 1.5], [[1, 2]], 2.0, Decimal("1.10"))] * 2
    df = spark.createDataFrame(rows, ["image", "list", "nested", "label", "price"])
    df = df.withColumn("price", df.price.cast("decimal(9,2)"))
    ds = nb.write(
        df,
        tmp_path,
        engine=engine,
        dtypes={"image": np.uint8, "list": "float16", "label": "int8", "price": "float64"},
        layouts={"list": "dense", "nested": "dense"},
        shapes={"image": (2, 2)},
    )
    assert list(map(str, ds.schema.values())) == [
        "uint8[2, 2]",
        "dense float16[2]",
        "int64[1, 2]",
        "int8",
        "float64",
    ]
    assert_same(ds.to_spark(spark, engine=engine), df)


def test_unequal_widths(spark, engine, tmp_path):
    nb.write({"old": [1]}, tmp_path)
    for partitions in (1, 2):
        df = vectors(spark, [Vectors.dense(7), SPARSE], partitions)
        with pytest.raises(nb.Error, match=r"column 'v'.*widths 1 and 3.*ragged") as caught:
            nb.write(df, tmp_path, engine=engine, mode="overwrite")
        assert isinstance(caught.value, ValueError)
    assert nb.open(tmp_path)["old"].tolist() == [1]
    ds = nb.write(df, tmp_path, engine=engine, mode="overwrite", layouts={"v": "ragged"})
    assert [row.tolist() for row in ds["v"]] == [[7], [0, 5, 0]]
    assert [row.v.toArray().tolist() for row in ds.to_spark(spark, engine=engine).collect()] == [
        [7],
        [0, 5, 0],
    ]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (["interval 1 day as span"], {}, "column 'span': the Spark type interval"),
        (["array(null) as nothing"], {}, "column 'nothing': the Spark type void"),
        (["1 as a", "2 as a"], {}, "'a' is used twice"),
        (["named_struct('a', 1, 'a', 2) as s"], {}, "column 's'.*used twice"),
        (["1 as a"], {"dtypes": {"b": "int8"}}, "no column 'b'"),
        (["'x' as a"], {"layouts": {"a": "dense"}}, "column 'a'"),
    ],
)
def test_refusals_come_before_the_job(spark, engine, tmp_path, columns, options, message):
    df = spark.range(1).selectExpr(*columns, "cast(raise_error('the job ran') as int) as trap")
    with pytest.raises(nb.Error, match=message):
        nb.write(df, tmp_path, engine=engine, **options)


def test_appends(spark, engine, tmp_path):
    base = spark.createDataFrame([(1.0, 2.0)], "a double, b double")

    def assembled(*names):
        return (
            VectorAssembler(inputCols=list(names), outputCol="v")
            .transform(base)
            .select("v", F.lit(1).alias("n"))
        )

    nb.write(assembled("a", "b"), tmp_path, engine=engine)
    with pytest.raises(nb.Error, match="expected feature 0 to be 'a', found 'b'"):
        nb.write(assembled("b", "a"), tmp_path, engine=engine, mode="append")
    with pytest.raises(FileExistsError):
        nb.write(base, tmp_path, engine=engine)
    assert nb.write(base, tmp_path, engine=engine, mode="ignore").version == 1
    nb.write(assembled("a", "b").select("n", "v"), tmp_path, engine=engine, mode="append")
    more = {"v": sp.csr_array([[0, 7.0]]), "n": nb.Masked(np.int32([0]), [False])}
    back = nb.write(more, tmp_path, mode="append").to_spark(spark, engine=engine)
    assert [(row.v.toArray().tolist(), row.n) for row in back.collect()] == [
        ([1, 2], 1),
        ([1, 2], 1),
        ([0, 7], None),
    ]
    assert back.schema["v"].metadata == assembled("a", "b").schema["v"].metadata


def test_the_two_timestamps_do_not_mix(spark, engine, tmp_path):
    nb.write(spark.sql("select array(timestamp'2020-01-01') t"), tmp_path, engine=engine)
    with pytest.raises(nb.Error, match="timestamp_ntz"):
        nb.write(
            spark.sql("select array(timestamp_ntz'2020-01-01') t"),
            tmp_path,
            engine=engine,
            mode="append",
        )


def test_another_user_defined_type_is_stored_as_its_sql_type(spark, engine, tmp_path):
    spark.sparkContext.addPyFile(str(ROOT / "tests" / "support" / "point_type.py"))
    from point_type import PointType

    schema = T.StructType().add("p", PointType())
    df = spark.createDataFrame([((1.0, 2.0),)], schema, verifySchema=False)
    ds = nb.write(df, tmp_path, engine=engine)
    assert "serializedClass" not in manifest_file(tmp_path).read_text()
    assert ds.to_spark(spark, engine=engine).first().p == [1.0, 2.0]


def test_feature_names_are_in_the_manifest(spark, engine, tmp_path):
    nb.write(vectors(spark, [DENSE], metadata=FEATURES), tmp_path, engine=engine)
    (column,) = json.loads(manifest_file(tmp_path).read_text())["schema"]["fields"]
    assert column["spark"]["metadata"] == FEATURES


def test_names_that_differ_only_in_case(spark, engine, tmp_path):
    inner = T.StructType().add("x", "long", False, {"note": 1}).add("X", "string")
    schema = (
        T.StructType().add("a", VectorUDT(), True, FEATURES).add("A", T.ArrayType(inner), False)
    )
    df = spark.createDataFrame([(DENSE, [(1, "one")])], schema)
    assert_same(nb.write(df, tmp_path, engine=engine).to_spark(spark, engine=engine), df)


def test_char_and_varchar_are_strings(spark, engine, tmp_path):
    with sessions.setting(spark, "spark.sql.legacy.charVarcharAsString", "false"):
        df = spark.createDataFrame([("ab ", ["c"])], "c string, v array<string>")
        if spark.version >= "4":
            with sessions.setting(spark, "spark.sql.preserveCharVarcharTypeInfo", "true"):
                typed = df.selectExpr("cast(c as char(3)) c", "cast(v as array<varchar(2)>) v")
                assert typed.schema["c"].dataType == T.CharType(3)
                ds = nb.write(typed, tmp_path / "cast", engine=engine)
            assert ds.to_spark(spark, engine=engine).collect() == df.collect()
        df.write.parquet(str(tmp_path / "parquet"))
        table = f"{engine}_chars"
        spark.sql(
            f"create table {table} (c char(3), v array<varchar(2)>) using parquet "
            f"location '{tmp_path / 'parquet'}'"
        )
        ds = nb.write(spark.table(table), tmp_path / "table", engine=engine)
        assert_same(ds.to_spark(spark, engine=engine), spark.table(table))


def test_a_collation_is_kept_where_spark_has_them(spark, engine, tmp_path):
    text = "'A' collate UTF8_LCASE" if spark.version >= "4" else "'A'"
    df = spark.sql(f"select {text} s, array(named_struct('t', {text})) nested")
    back = nb.write(df, tmp_path, engine=engine).to_spark(spark, engine=engine)
    assert_same(back, df)
    assert back.where("s = 'a'").count() == df.where("s = 'a'").count()


def nested(spark, depth):
    spark_type, value = T.LongType(), 7
    for _ in range(depth):
        spark_type, value = T.ArrayType(spark_type), [value]
    return spark.createDataFrame([(value,)], T.StructType().add("deep", spark_type))


def test_deep_nesting_works_or_is_refused_before_the_job(spark, engine, tmp_path):
    most = 98 if engine == "jvm" else 61
    ds = nb.write(nested(spark, most), tmp_path / "most", engine=engine)
    assert_same(ds.to_spark(spark, engine=engine), nested(spark, most))
    with pytest.raises(nb.Error, match=r"column 'deep'.* levels"):
        nb.write(nested(spark, most + 1), tmp_path / "too", engine=engine)


def test_compression(spark, engine, tmp_path, scala):
    copies = F.broadcast(spark.range(100).select(F.col("id").alias("copy")))
    df = every_type(spark).crossJoin(copies).coalesce(1).localCheckpoint()
    plain = nb.write(df, tmp_path / "plain", engine=engine)
    ds = nb.write(df, tmp_path / "zstd", engine=engine, compression="zstd")
    assert_same(ds.to_spark(spark, engine="arrow" if engine == "jvm" else "jvm"), df)
    assert scala.read(ds.path) == scala.read(plain.path)
    nb.write(df, tmp_path / "zstd", engine=engine, mode="append")
    sizes = [
        [file.stat().st_size for file in tmp_path.glob(f"{n}/shards/*")] for n in ("plain", "zstd")
    ]
    assert max(sizes[1]) < min(sizes[0]) / 2
