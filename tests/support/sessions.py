"""Spark sessions for tests."""

import os
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyspark
from pyspark import SparkContext
from pyspark.sql import SparkSession

from support import servers
from support.sides import ROOT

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
def connect():
    """A client of a real Spark Connect server, which PySpark 3.5 does not bring with it."""
    if pyspark.__version__ >= "4":
        session = start("local[2,3]", connect=True)
        yield session
        session.stop()
        return
    from pyspark.sql.connect.session import SparkSession as RemoteSession

    port = servers.free_port()
    settings = QUIET | {"spark.connect.grpc.binding.port": port}
    settings["spark.connect.grpc.binding.address"] = "127.0.0.1"
    command = [Path(pyspark.__file__).parent / "bin" / "spark-submit", "--master", "local[2,3]"]
    command += [f"--conf={key}={value}" for key, value in settings.items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    jar = (ROOT / ".build" / "connect35.classpath").read_text().split(os.pathsep)[-1]
    with servers.running([*command, "--jars", jar, "spark-internal"]):
        servers.wait_for(port)
        with mock.patch.dict(os.environ, SPARK_CONNECT_MODE_ENABLED="1"):
            yield RemoteSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()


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


@contextmanager
def setting(spark, key, value):
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.unset(key)


def metrics(observation):
    """What it saw, or None where `get` would wait for ever."""
    found = [None]
    waiting = threading.Thread(target=lambda: found.append(observation.get), daemon=True)
    waiting.start()
    waiting.join(60)
    return found[-1]
