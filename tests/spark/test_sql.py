"""Tables and views of Spark SQL."""

import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyspark
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import Observation
from pyspark.sql import functions as F

import ndbridge as nb
from support.frames import every_type, exact
from support.sessions import metrics, setting

MODE = "spark.sql.sources.partitionOverwriteMode"


@pytest.fixture
def sql(spark, tmp_path):
    """Runs statements in a database of their own, and returns the last one's rows, sorted."""

    def run(*statements):
        for statement in statements:
            rows = spark.sql(statement).collect()
        return sorted(map(tuple, rows), key=repr)

    nb.register(spark)
    for view in spark.sql("show views").collect():  # those of other tests would hide our tables
        spark.catalog.dropTempView(view.viewName)
    run(f"create database d location '{tmp_path / 'd'}'", "use d")
    yield run
    run("use default", "drop database d cascade")


@pytest.fixture
def path(tmp_path):
    """Where the table `t` is, whether it is managed or not."""
    return str(tmp_path / "d" / "t")


@pytest.fixture(params=["managed", "external"])
def location(request, path):
    return f"location '{path}'" if request.param == "external" else ""


def refused(message):
    return pytest.raises(Exception, match=message)


def writer(df, **options):
    return df.write.format("ndbridge").options(**options)


def test_a_table_starts_empty_and_takes_inserts(spark, sql, path, location):
    sql(f"create table t (n int not null, s varchar(2)) using ndbridge {location}")
    assert sql("select * from t") == []
    assert sql("insert into t values (1, 'a')", "select * from t") == [(1, "a")]
    sql("insert into t (s, n) values (null, 2)", "insert into t select max(n) + 1, null from t")
    assert sql("select * from t") == [(1, "a"), (2, None), (3, None)]
    with refused("(?i)length"):
        sql("insert into t values (4, 'long')")
    sql("insert overwrite t select n * 10, s from t where n < 3")
    writer(spark.sql("select 'b' s, 30 n")).saveAsTable("t", mode="append")
    assert sql("select * from t") == [(10, "a"), (20, None), (30, "b")]
    assert nb.open(path)["n"].tolist() == [10, 20, 30]
    assert sql("insert overwrite t select * from t where false", "select count(*) from t") == [(0,)]
    sql("drop table t")
    assert Path(path).exists() == bool(location)


def test_options_hold_for_every_write(spark, sql, path):
    def stored():
        ds = nb.open(path)
        return ds["x"].dtype, ds["x"].shape, ds.partitions, ds._reader.reader.manifest.compression

    df = spark.sql("select 1 day, array(0.5d, 1, 2, 3) x")
    options = {"dtypes": '{"x": "float32"}', "shapes": '{"x": [2, 2]}', "compression": "zstd"}
    writer(df, partition_by='["day"]', mergeSchema=True, **options).saveAsTable("t")
    df.write.insertInto("t")
    writer(df).saveAsTable("t", mode="append")
    assert stored() == (np.float32, (3, 2, 2), [{"day": 1}], "zstd")
    assert sql("truncate table t", "select * from t") == []
    df.write.insertInto("t", overwrite=True)
    assert stored() == (np.float32, (1, 2, 2), [{"day": 1}], "zstd")
    assert sql("alter table t rename to u", "select * from u") == [(1, [0.5, 1, 2, 3])]


def test_an_overwrite_keeps_how_the_dataset_is_stored(spark, sql, path):
    nb.write(spark.sql("select 1 day, 0.5d x"), path, dtypes={"x": "float32"}, partition_by=["day"])
    sql(f"create table t using ndbridge location '{path}'", "insert overwrite t values (2, 1.5)")
    assert (nb.open(path)["x"].dtype, nb.open(path).partitions) == (np.float32, [{"day": 2}])


@pytest.mark.parametrize("clause", ["partitioned by (day)", """options (partition_by '["day"]')"""])
def test_partitions(spark, sql, path, clause):
    sql(f"create table t using ndbridge {clause} as select id n, id day from range(2)")
    with setting(spark, MODE, "dynamic"):
        assert sql("insert overwrite t values (5, 1)", "select * from t") == [(0, 0), (5, 1)]
    rerun = spark.sql("select 6 n, 1 day").write.option("partitionOverwriteMode", "dynamic")
    with refused("insertInto drops the writer's options"):
        rerun.insertInto("t", overwrite=True)
    with setting(spark, MODE, "dynamic"):
        rerun.insertInto("t", overwrite=True)
    for partition in ("day = 1) values (6)", "day) values (6, 1)"):
        with refused("(?i)partition"):
            sql(f"insert overwrite t partition ({partition}")
    named = ["day"] if "partitioned" in clause else []
    writer(spark.sql("select 7 n, 2 day")).saveAsTable("t", mode="append", partitionBy=named)
    assert sql("select * from t") == [(0, 0), (6, 1), (7, 2)]
    assert sql("insert overwrite t values (8, 1)", "select * from t") == [(8, 1)]
    with setting(spark, MODE, "static"):
        rerun.insertInto("t", overwrite=True)
    assert nb.open(path).partitions == [{"day": 1}]


def test_a_table_follows_writes_by_path(spark, sql, path, location):
    def row(n, item):
        return spark.sql(f"select {n} n, array({item}) a, map(1, named_struct('f', {item})) m")

    row(1, 1).createOrReplaceTempView("first")
    sql(f"create table t using ndbridge {location} as select * from first")
    assert sql("select n from t") == [(1,)]
    writer(row("int(null)", "int(null)")).save(path, mode="append")
    assert sql("select n, a[0], m[1].f from t") == [(1, 1, 1), (None, None, None)]

    nb.write({"n": np.int32([2]), "new": ["b"]}, path, mode="append", schema_mode="merge")
    assert sql("select n from t") == [(1,), (2,), (None,)]
    with refused("(?i)not enough data columns"):
        sql("insert overwrite t select * from first")
    sql("insert into t (n, new) values (3, 'c')")
    assert sql("select n, new from t where n > 1") == [(2, "b"), (3, "c")]

    earlier = spark.table("t")
    nb.write({"new": [0.5], "n": ["text"]}, path, mode="overwrite")
    with refused("have changed"):
        earlier.collect()
    sql("insert into t values ('more', 1)")
    assert sql("select * from t") == [("more", 1), ("text", 0.5)]


def test_a_cached_or_analyzed_table_sees_its_writes(spark, sql):
    sql("create table t using ndbridge as select 1 n", "cache table t")
    assert sql("insert into t values (2)", "select * from t") == [(1,), (2,)]
    writer(spark.sql("select 3 n")).saveAsTable("t", mode="append")
    assert sql("select count(*) from t") == [(3,)]
    sql("uncache table t", "analyze table t compute statistics for all columns")
    assert "3 rows" in str(sql("describe extended t"))
    assert "3 rows" not in str(sql("insert into t values (4)", "describe extended t"))


def test_a_table_is_not_dropped_under_its_reader(spark, sql):
    sql("create table t using ndbridge as select 1 n")
    df = spark.table("t")
    sql("refresh table t")
    with refused("(?i)also being read"):
        writer(df).saveAsTable("t", mode="overwrite")
    sql("insert into t values (2)")
    with refused("(?i)also being read"):
        writer(spark.read.option("version", 1).table("t")).saveAsTable("t", mode="overwrite")
    assert sql("select * from t") == [(1,), (2,)]


def test_a_new_table_that_appends_keeps_the_datasets_rows(spark, sql, path):
    nb.write({"id": [7]}, path)
    writer(spark.range(1), path=path).saveAsTable("t", mode="append")
    assert sql("select * from t") == [(0,), (7,)]


def test_every_type(spark, sql):
    df = every_type(spark).coalesce(1)
    spark.catalog.createTable("t", source="ndbridge", schema=df.schema)
    df.write.insertInto("t")
    assert exact(spark.table("t").collect()) == exact(df.collect())


def test_feature_names_are_those_of_the_query(spark, sql, path):
    def named(name):
        names = {"attrs": {"numeric": [{"idx": 0, "name": name}]}, "num_attrs": 1}
        df = spark.createDataFrame([(Vectors.dense(1),)], ["x"]).coalesce(1)
        return df.withMetadata("x", {"ml_attr": names})

    writer(named("age")).saveAsTable("t")
    named("age").write.insertInto("t")
    if pyspark.__version__ == "4.0.1":
        # It cannot insert a vector whose metadata is not the table's, whatever the format.
        named("age").write.format("parquet").saveAsTable("p")
        for table in ("p", "t"):
            with refused("unwrap_udt"):
                named("size").write.insertInto(table)
        assert (nb.open(path).feature_names("x"), len(nb.open(path))) == (["age"], 2)
        return
    with refused("expected feature 0 to be 'age'"):
        named("size").write.insertInto("t")
    with refused("expected feature 0 to be 'age'"):
        writer(named("size")).saveAsTable("t", mode="append")
    for name in ("age", "size", "size", "age"):
        named(name).write.insertInto("t", overwrite=True)
        assert nb.open(path).feature_names("x") == [name]
        assert spark.table("t").schema["x"].metadata == named(name).schema["x"].metadata
    earlier = spark.table("t")
    nb.write(named("size"), path, mode="overwrite")
    with refused("have changed"):
        earlier.collect()
    spark.createDataFrame([(Vectors.dense(1, 2),)]).write.insertInto("t", overwrite=True)
    assert spark.table("t").schema["x"].metadata == {}


def test_a_temporary_view_takes_inserts(sql, path):
    nb.write({"n": [1]}, path)
    sql(f"create or replace temporary view v using ndbridge options (path '{path}')")
    assert sql("insert into v values (2)", "select * from v") == [(1,), (2,)]


def test_a_table_of_one_version_is_only_read(sql, path):
    for n in (1, 2):
        nb.write({"n": [n]}, path, mode="append")
    sql(f"create table t using ndbridge options (path '{path}', version 1, row_numbers 'row')")
    assert sql("select * from t") == [(1, 0)]
    with refused("can only be read"):
        sql("insert into t values (3, 3)")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("using ndbridge", "give the table's columns"),
        ("using ndbridge location '{new}'", "there is no dataset"),
        ("(n int) using ndbridge location '{old}'", "has the columns struct<n:bigint>"),
        ("(n int) using ndbridge location '{old}/manifests'", "is not a dataset"),
        ("(n interval day) using ndbridge location '{new}'", "cannot be stored"),
        ("(n int) using ndbridge options (dtype 'x')", "there is no option 'dtype'"),
        ("(n int) using ndbridge options (commit_id 'x')", "there is no option 'commit_id'"),
        ("(n int) using ndbridge options (compression 'gzip')", "compression must be"),
        ("(n int) using ndbridge options (version 1)", "can only be read"),
        ("""(n int) using ndbridge options (dtypes '{{"m": "int8"}}')""", "no column 'm'"),
        ("""(n float) using ndbridge options (partition_by '["n"]')""", "partition"),
        ("(n int, d int) using ndbridge partitioned by (d)", r"""partition_by '\["d"\]'"""),
        ("(n int) using ndbridge clustered by (n) into 2 buckets", "no buckets"),
        ("using ndbridge clustered by (n) into 2 buckets as select 1 n", "no buckets"),
        ("using ndbridge options (commit_id 'x') as select 1 n", "there is no option"),
    ],
)
def test_a_refused_table_leaves_nothing(sql, tmp_path, rest, message):
    nb.write({"n": [1]}, tmp_path / "old")
    before = set(tmp_path.rglob("*"))
    with refused(message):
        sql("create table t " + rest.format(old=tmp_path / "old", new=tmp_path / "new"))
    assert (sql("show tables in d like 't'"), set(tmp_path.rglob("*"))) == ([], before)


def test_what_spark_refuses_leaves_the_table(sql, path):
    sql(f"create table t using ndbridge location '{path}' as select 1 n, 2 m")
    for statement in (
        "alter table t add columns (new int)",
        "alter table t rename column n to k",
        "alter table t drop column n",
        "truncate table t",
        "delete from t",
        f"select * from ndbridge.`{path}`",
    ):
        with refused("(?i)not (support|allow)|unsupported"):
            sql(statement)
    sql("alter table t set serdeproperties (typo 'x')", "alter table t alter column n comment 'c'")
    assert sql("select * from t") == [(1, 2)]


def test_a_missing_folder_is_no_empty_table(spark, sql, path):
    with refused("there is no dataset"):
        spark.read.format("ndbridge").schema("n int").load(path)
    sql(f"create table t using ndbridge location '{path}' as select 1 n")
    shutil.rmtree(path)
    with refused("there is no dataset"):
        sql("select * from t")
    assert sql("insert into t values (2)", "select * from t") == [(2,)]


def test_a_path_stays_at_the_version_that_was_loaded(spark, sql, path):
    nb.write({"n": [1]}, path)
    df = spark.read.format("ndbridge").schema("n long").load(path)
    nb.write({"n": [2]}, path, mode="append")
    assert df.select(F.sum("n")).first()[0] == 1
    with refused("has the columns struct<n:bigint>"):
        spark.read.format("ndbridge").schema("n int").load(path)


def test_the_options_of_a_read_hold_for_it_alone(spark, sql):
    sql("create table t using ndbridge as select 1 n", "insert into t values (2)")
    for statement in ("refresh table t", "select * from t", "cache table t"):
        sql(statement)
        old = spark.read.option("version", 1).table("t")
        numbered = spark.read.option("row_numbers", "row").table("t")
        assert sql("select * from t") == [(1,), (2,)]
        assert (old.collect(), numbered.collect()) == ([(1,)], [(1, 0), (2, 1)])
        for option in ("versionAsOf", "timestampAsOf"):
            with refused("(?i)not supported|time.travel"):
                spark.read.option(option, 1).table("t").collect()
        with refused("there is no option 'verison'"):
            spark.read.option("verison", 1).table("t").collect()


def test_other_tables_stay_in_sparks_cache(spark, sql, tmp_path):
    sql("create table t using ndbridge as select 1 n", "select * from t")
    sql("create table p using parquet as select 1 n", "select * from p")
    (file,) = tmp_path.glob("d/p/*.parquet")
    shutil.copy(file, file.with_name("more.parquet"))
    assert sql("select * from p") == [(1,)]
    assert sql("refresh table p", "select * from p") == [(1,), (1,)]


@pytest.mark.skipif(pyspark.__version__ < "4", reason="WITH (options) came with Spark 4")
def test_the_options_of_a_statement_hold_for_it_alone(spark, sql, path):
    days = """options (partition_by '["day"]') as select id n, id day from range(2)"""
    dynamic = "with (partitionOverwriteMode = 'dynamic')"
    sql(f"create table t using ndbridge {days}", "cache table t")
    assert sql(f"insert overwrite t {dynamic} values (5, 1)", "select * from t") == [(0, 0), (5, 1)]
    assert sql("select n from t with (version = 1)") == [(0,), (1,)]
    with refused("one use of t") if pyspark.__version__ < "4.3" else nullcontext():
        assert sql("select n from t with (version = 1) except select n from t") == [(1,)]
    with refused("one use of t") if pyspark.__version__ < "4.3" else nullcontext():
        sql(f"insert overwrite t {dynamic} select * from t where day = 1")
    assert sql("select * from t") == [(0, 0), (5, 1)]
    sql(f"create or replace temporary view v using ndbridge options (path '{path}')")
    with refused("Spark drops .*partitionOverwriteMode"):
        sql(f"insert overwrite v {dynamic} values (6, 1)")
    sql("insert into t with (compression = 'zstd') values (7, 2)")
    assert nb.open(path)._reader.reader.manifest.compression == "zstd"
    assert sql("insert overwrite t values (8, 1)", "select * from t") == [(8, 1)]


def test_one_statement_fills_several_tables(sql):
    sql("create table t (n long) using ndbridge", "create table u (n long) using ndbridge")
    sql("from range(3) insert into t select id where id < 1 insert overwrite u select id + 10")
    assert (sql("select * from t"), sql("select * from u")) == ([(0,)], [(10,), (11,), (12,)])


def test_truncate_is_refused_where_spark_would_do_nothing(sql, path):
    sql("create table t using ndbridge partitioned by (day) as select 1 n, 2 day")
    with refused("TRUNCATE TABLE is not supported.*INSERT OVERWRITE"):
        sql("truncate table t")
    assert sql("select * from t") == [(1, 2)]
    assert sql("insert overwrite t select * from t limit 0", "select * from t") == []
    assert nb.open(path).version == 2


def test_truncate_deletes_the_manifests_only_of_a_table_with_no_location(sql, path, location):
    sql(f"create table t using ndbridge {location} as select 1 n", "insert into t values (2)")
    with refused("(?i)truncate table") if location else nullcontext():
        sql("truncate table t")
    sql("insert into t values (3)")
    ds = nb.open(path)
    assert (ds.version, ds["n"].tolist()) == ((3, [1, 2, 3]) if location else (1, [3]))


def test_a_table_that_spark_may_delete_warns_when_it_is_made(spark, sql, location, tmp_path):
    java, file = spark._jvm.java.util.logging, tmp_path / "log"
    logger, handler = java.Logger.getLogger("ndbridge"), java.FileHandler(str(file))
    logger.addHandler(handler)
    sql(f"create table t (n int) using ndbridge {location}", "drop table t")
    sql(f"create table t using ndbridge {location} as select 1 n")
    logger.removeHandler(handler)
    handler.close()
    assert file.read_text().count("TRUNCATE TABLE") == (0 if location else 2)


@pytest.mark.parametrize("mode", ["append", "complete"])
def test_a_stream_takes_the_options_of_its_table(spark, sql, path, tmp_path, mode):
    def run(**options):
        stream = writer(days).toTable("t", outputMode=mode, **options)
        stream.awaitTermination()

    def writer(df):
        stream = df.writeStream.format("ndbridge").trigger(availableNow=True)
        return stream.option("checkpointLocation", str(tmp_path / "checkpoint"))

    options = """dtypes '{"n": "int8"}', partition_by '["day"]', compression 'zstd'"""
    sql(f"create table t (day int, n long) using ndbridge options ({options})", "cache table t")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "rows.csv").write_text("2,20\n1,10\n")
    days = spark.readStream.schema("day int, n long").csv(str(tmp_path / "in"))
    if mode == "complete":
        days = days.groupBy("day").agg(F.sum("n").alias("n"))
    with refused("another value for the option 'compression'"):
        run(compression="none")
    run()
    ds = nb.open(path)
    assert (ds["n"].dtype, ds.partitions) == (np.int8, [{"day": 1}, {"day": 2}])
    assert ds._reader.reader.manifest.compression == "zstd"
    assert sql("select * from t") == [(1, 10), (2, 20)]


def test_an_observation_sees_a_write_to_a_table(spark, sql):
    for write in (
        lambda df: writer(df).saveAsTable("t"),
        lambda df: writer(df).saveAsTable("t", mode="append"),
        lambda df: df.write.insertInto("t"),
    ):
        seen = Observation()
        write(spark.range(5).observe(seen, F.count("id").alias("rows")))
        assert metrics(seen) == {"rows": 5}
