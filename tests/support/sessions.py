"""Spark sessions for tests."""

from pyspark.sql import SparkSession

QUIET = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "America/Los_Angeles",
    # Tests are short, and the optimising compiler would take one of two cores.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}


def start(master, settings=None, connect=False):
    builder = SparkSession.builder.config(map=QUIET | (settings or {}))
    return (builder.remote(master) if connect else builder.master(master)).getOrCreate()
