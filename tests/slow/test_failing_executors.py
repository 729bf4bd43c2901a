"""Each row arrives once, whatever happens to a task."""

import os
import signal
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import pyspark
import pytest

import ndbridge as nb
from support import servers, sessions

ROWS = 400_000


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    """Workers on two loopback addresses, since Spark speculates only on another host."""
    home, port = Path(pyspark.__file__).parent, servers.free_port()
    variables = {"SPARK_HOME": str(home), "SPARK_SCALA_VERSION": "2.13"}

    def daemon(name, host, *arguments):
        command = [home / "bin" / "spark-class", f"org.apache.spark.deploy.{name}", "--host", host]
        quick = {
            "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -Dspark.master.rest.enabled=false"
        }
        return servers.running(
            [*command, "--webui-port", "0", *arguments], SPARK_LOCAL_IP=host, **quick, **variables
        )

    with ExitStack() as stack:
        master = f"spark://127.0.0.1:{port}"
        stack.enter_context(daemon("master.Master", "127.0.0.1", "--port", str(port)))
        servers.wait_for(port)
        for host in ("127.0.0.1", "127.0.0.2"):
            folder = tmp_path_factory.mktemp("worker")
            stack.enter_context(
                daemon("worker.Worker", host, "-c", "1", "-m", "1g", "-d", folder, master)
            )
        settings = {"spark.speculation": "true", "spark.speculation.quantile": "0.5"}
        settings |= {
            "spark.speculation.multiplier": "1.5",
            "spark.speculation.efficiency.enabled": "false",
        }
        yield stack.enter_context(sessions.own_jvm(master, settings))


@pytest.mark.parametrize("fault", ["fails", "stalls", "dies"])
def test_each_row_arrives_once(spark, engine, tmp_path, fault):
    path, struck = tmp_path / "ds", tmp_path / "struck"
    application = spark.sparkContext.applicationId

    def kill_own_executor():
        daemon = Path(f"/proc/{os.getppid()}/stat").read_text()
        executor = int(daemon.rpartition(")")[2].split()[1])
        command = Path(f"/proc/{executor}/cmdline").read_text()
        assert f"--app-id\0{application}\0" in command, "the daemon's parent is not our executor"
        struck.touch()
        os.kill(executor, signal.SIGKILL)

    def sabotage(batches):
        task = pyspark.TaskContext.get()
        while task.attemptNumber() and not struck.exists():
            time.sleep(0.1)  # or a twin could finish before the fault
        for number, batch in enumerate(batches):
            if (task.partitionId(), task.attemptNumber(), number) == (1, 0, 15):
                time.sleep(1)  # lets the rows so far reach their shards
                if fault == "dies":
                    kill_own_executor()
                struck.touch()
                if fault == "fails":
                    raise RuntimeError("injected")
                time.sleep(600)
            yield batch

    df = spark.range(ROWS, numPartitions=2).mapInArrow(sabotage, "id long")
    ds = nb.write(df, path, engine=engine, shard_bytes=100_000)
    assert struck.exists()
    assert ds["id"].tolist() == list(range(ROWS))
    assert nb.vacuum(path, grace=timedelta(0), dry_run=True), "the lost attempt wrote no shard"
