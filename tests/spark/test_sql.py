"""Temporary views serve SQL, and named tables are refused."""

import pytest
from pyspark.sql import functions as F

import ndbridge as nb

pytestmark = pytest.mark.spark_version

NAMED = "cannot be a named table.*TEMPORARY VIEW"


@pytest.fixture
def sql(spark, tmp_path):
    """Runs statements in a database of their own, and returns the last one's rows, sorted."""

    def run(*statements):
        for statement in statements:
            rows = spark.sql(statement).collect()
        return sorted(map(tuple, rows), key=repr)

    nb.register(spark)
    run("drop view if exists t", f"create database d location '{tmp_path / 'd'}'", "use d")
    yield run
    run("use default", "drop database d cascade", "drop view if exists v")


@pytest.fixture
def path(tmp_path):
    return nb.write({"n": [1]}, tmp_path / "ds").path


def refused(message):
    return pytest.raises(Exception, match=message)


def view(path, options=""):
    return f"create or replace temporary view v using ndbridge options (path '{path}' {options})"


def test_a_view_follows_the_dataset_and_is_only_read(sql, path):
    assert sql(view(f"file://{path}"), "select * from v") == [(1,)]
    nb.write({"n": [None], "new": ["b"]}, path, mode="append", schema_mode="merge")
    assert sql("select * from v") == [(1,), (None,)]
    for statement in ("insert into v values (2)", "insert overwrite v values (2)"):
        with refused("can only be read; save the rows to its path"):
            sql(statement)
    nb.write({"n": ["text"]}, path, mode="overwrite")
    with refused("have changed; make the view again"):
        sql("select * from v")
    assert sql(view(path, ", version 1, row_numbers 'row'"), "select * from v") == [(1, 0)]
    with refused("there is no option 'compression'"):
        sql(view(path, ", compression 'zstd'"))


@pytest.mark.parametrize(
    "rest",
    [
        "using ndbridge as select 1 n",
        "using ndbridge location '{path}'",
        "(n int) using ndbridge",
        "(n int) using ndbridge location '{path}-new'",
        "using ndbridge location '{path}-new' as select 1 n",
    ],
)
def test_a_refused_table_leaves_nothing(sql, path, tmp_path, rest):
    before = set(tmp_path.rglob("*"))
    with refused(NAMED):
        sql("create table t " + rest.format(path=path))
    assert (sql("show tables in d like 't'"), set(tmp_path.rglob("*"))) == ([], before)


def test_save_as_table_and_to_table_are_refused(spark, sql, path, tmp_path):
    for options in ({}, {"path": path, "mode": "overwrite"}, {"path": path, "mode": "append"}):
        with refused(NAMED):
            spark.range(1).write.saveAsTable("t", format="ndbridge", **options)
    stream = spark.readStream.format("rate").load().writeStream.format("ndbridge")
    with refused(NAMED):
        stream.toTable("t", checkpointLocation=str(tmp_path / "checkpoint"))
    assert (sql("show tables in d like 't'"), nb.open(path).version) == ([], 1)


def test_a_table_of_an_earlier_release_tells_its_path(spark, sql, tmp_path):
    """Spark lists a table of Parquet, which then is said to be ours."""
    sql("create table t (n long) using parquet")
    catalog = spark._jsparkSession.sessionState().catalog()
    table = catalog.getTableMetadata(
        spark._jsparkSession.sessionState().sqlParser().parseTableIdentifier("t")
    )
    provider = table.getClass().getDeclaredField("provider")
    provider.setAccessible(True)
    provider.set(table, spark._jvm.scala.Some("ndbridge"))
    catalog.alterTable(table)
    path = nb.write({"n": [1]}, tmp_path / "d" / "t").path
    for call in (
        lambda: sql("select * from t"),
        lambda: sql("insert into t values (2)"),
        lambda: spark.range(1).write.saveAsTable("t", format="ndbridge", mode="overwrite"),
    ):
        with refused(f"Give its path .file:{path}"):
            call()
    assert spark.read.format("ndbridge").load(f"file:{path}").collect() == [(1,)]


def test_a_path_stays_at_the_version_that_was_loaded(spark, sql, path):
    df = spark.read.format("ndbridge").schema("n long").load(path)
    nb.write({"n": [2]}, path, mode="append")
    assert df.select(F.sum("n")).first()[0] == 1
    with refused("has the columns struct<n:bigint>"):
        spark.read.format("ndbridge").schema("n int").load(path)
    with refused("there is no dataset"):
        spark.read.format("ndbridge").schema("n int").load(f"{path}-new")
