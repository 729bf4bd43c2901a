"""A streaming query whose JVM is killed outright."""

import os
import signal
import subprocess
import sys
import time

import ndbridge as nb
from support.sides import ROOT

QUERY = """import ndbridge as nb
from support import sessions
spark = sessions.start("local[2]")
nb.register(spark)
rows = spark.readStream.schema("n long").option("maxFilesPerTrigger", 1).csv("in")
writer = rows.writeStream.format("ndbridge").option("checkpointLocation", "checkpoint")
writer.trigger(availableNow=True).start("ds").awaitTermination()
"""


def test_each_row_is_there_once(tmp_path):
    (tmp_path / "in").mkdir()
    for n in range(12):
        (tmp_path / "in" / f"{n}.csv").write_text(f"{n}\n")
    variables = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, "-c", QUERY]
    # A scratch file shows that a write has begun, a shard that tasks run, and a manifest the end.
    for sign in ("manifests/*.tmp", "shards/*", "manifests/*.json"):
        before = set(tmp_path.glob(f"ds/{sign}"))
        query = subprocess.Popen(command, cwd=tmp_path, env=variables, start_new_session=True)
        while query.poll() is None and set(tmp_path.glob(f"ds/{sign}")) <= before:
            time.sleep(0.001)
        os.killpg(query.pid, signal.SIGKILL)
        assert query.wait() == -signal.SIGKILL
    subprocess.run(command, cwd=tmp_path, env=variables, check=True)
    assert sorted(nb.open(tmp_path / "ds")["n"]) == list(range(12))
