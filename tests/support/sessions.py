"""Spark sessions for tests."""

import os
from contextlib import contextmanager
from unittest import mock

from pyspark import SparkContext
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


@contextmanager
def own_jvm(master, settings, **variables):
    """A session in a new JVM, so that its class path and memory settings take effect."""
    assert SparkContext._gateway is None, "this process has a JVM already"
    with mock.patch.dict(os.environ, variables):
        session = start(master, settings)
    gateway = SparkContext._gateway
    try:
        yield session
    finally:
        session.stop()
        gateway.shutdown()
        gateway.proc.stdin.close()
        gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None
