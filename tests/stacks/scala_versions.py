"""Our jars on a Spark that they were not compiled against.

This needs PySpark 3.5, so it is not named like a test, and ./dev test-stacks asks for it.
"""

import os
import subprocess
from pathlib import Path

import pyspark
import pytest
from pyspark.ml.linalg import Vectors

import ndbridge as nb
from ndbridge.spark.jvm_engine import JARS
from support import sessions
from support.frames import assert_same, every_type
from support.sides import ROOT

HOME = Path(pyspark.__file__).parent
JAR = JARS / "ndbridge_2.13.jar"


def spark_on_2_13():
    classpath = (ROOT / ".build" / "spark35.classpath").read_text().split(os.pathsep)
    return [Path(entry) for entry in classpath if entry.endswith(".jar")]


def check_parquet(spark, folder):
    spark.range(3).write.parquet(str(folder / "parquet"))
    assert spark.read.parquet(str(folder / "parquet")).count() == 3


def test_all_that_the_jar_calls_is_in_spark_3_5():
    classpath = os.pathsep.join(map(str, [*spark_on_2_13(), JAR]))
    program = os.environ.get("NDBRIDGE_TEST_JAVA", "java")
    command = [program, "-cp", classpath, Path(__file__).with_name("Links.java"), JAR]
    assert subprocess.check_output(command, text=True) == ""


@pytest.fixture(scope="class")
def spark(tmp_path_factory):
    """It ends with the class, since a process holds one JVM at a time."""
    home = tmp_path_factory.mktemp("spark")
    (home / "jars").mkdir()
    for part in ("bin", "python"):
        (home / part).symlink_to(HOME / part)
    for jar in spark_on_2_13():
        (home / "jars" / jar.name).symlink_to(jar)
    settings = {"spark.sql.warehouse.dir": str(home / "warehouse")}
    with sessions.own_jvm("local[2]", settings, SPARK_HOME=str(home)) as session:
        assert session.version.startswith("3.5.")
        assert session._jvm.scala.util.Properties.versionNumberString() == "2.13.8"
        nb.register(session)
        yield session


class TestSpark35OnScala213:
    def test_other_sources(self, spark, tmp_path):
        check_parquet(spark, tmp_path)

    def test_the_jvm_engine(self, spark, tmp_path):
        df = every_type(spark)
        assert_same(nb.write(df, tmp_path, engine="jvm").to_spark(spark, engine="jvm"), df)

    def test_sql_and_a_stream(self, spark, tmp_path):
        path = nb.write({"n": [1, 2], "day": [1, 2]}, tmp_path / "t", partition_by=["day"]).path
        spark.sql(f"create temporary view t using ndbridge options (path '{path}')")
        spark.sql("select 3L n, 3L day").write.parquet(str(tmp_path / "in"))
        stream = spark.readStream.schema("n long, day long").parquet(str(tmp_path / "in"))
        writer = stream.writeStream.format("ndbridge").trigger(availableNow=True)
        writer.option("checkpointLocation", str(tmp_path / "state")).start(path).awaitTermination()
        assert sorted(row.n for row in spark.sql("select n from t where day > 1").collect()) == [
            2,
            3,
        ]
        assert spark.read.format("ndbridge").load(path, version=1).count() == 2

    def test_arrays(self, spark):
        def call(name, *arguments):  # py4j does not see the classes of a jar that was added late
            loader = spark._jvm.Thread.currentThread().getContextClassLoader()
            module = loader.loadClass("ndbridge.spark.NdSpark$").getField("MODULE$").get(None)
            return getattr(module, name)(*arguments)

        df = spark.createDataFrame([(1, Vectors.sparse(3, [1], [2.0]))], ["id", "v"])
        back = call("toDataFrame", spark._jsparkSession, call("toArrays", df._jdf))
        assert_same(pyspark.sql.DataFrame(back, spark), df)


def test_the_jar_for_another_scala_fails_only_when_it_is_used(tmp_path):
    with sessions.own_jvm("local[1]", {"spark.driver.extraClassPath": str(JAR)}) as spark:
        check_parquet(spark, tmp_path)
        path, df = str(tmp_path / "ds"), spark.range(1)
        stream = spark.readStream.format("rate").load().writeStream.format("ndbridge")
        for use in (
            lambda: spark.read.format("ndbridge").load(path),
            lambda: df.write.format("ndbridge").save(path),
            lambda: stream.start(path, checkpointLocation=str(tmp_path / "state")),
            lambda: spark._jvm.ndbridge.spark.NdSpark.toArrays(df._jdf),
            lambda: nb.write(df, path, engine="jvm"),
        ):
            with pytest.raises(Exception, match=r"is for Scala 2\.13.*use ndbridge-spark_2\.12"):
                use()
