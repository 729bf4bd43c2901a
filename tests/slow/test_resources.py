"""Large arrays, many shards and long runs."""

import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

import ndbridge as nb
from support.sides import ScalaSide, java

FEW_FILES = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh"]

LONG_RUN = """
import json, os, re, sys, ndbridge as nb
def usage():
    resident = re.search(r"RssAnon:\\s+(\\d+)", open("/proc/self/status").read())[1]
    return [int(resident) << 10, len(os.listdir("/proc/self/fd"))]
ds = nb.open(sys.argv[1])
steps = (b for epoch in range(120) for b in ds.batches(64, seed=1, epoch=epoch, window=1000))
print(json.dumps([usage() for step, _ in enumerate(steps) if step in (1000, 11_000)]))
"""


def test_ten_thousand_shards(tmp_path):
    path = tmp_path / "ds"
    nb.write({"n": np.arange(20_000)}, path, shard_bytes=16)
    (path / "shards").rename(tmp_path / "away")
    scala = ScalaSide(FEW_FILES)
    assert len(nb.open(path)) == 20_000
    assert scala.read(path, start=0, stop=0)["fields"][0][1]["shape"] == [0]
    (tmp_path / "away").rename(path / "shards")

    code = "import sys, ndbridge as nb; ds = nb.open(sys.argv[1]);"
    code += "print([batch['n'].tolist() for batch in ds.batches(500, seed=1)])"
    batches = json.loads(subprocess.check_output([*FEW_FILES, sys.executable, "-c", code, path]))
    assert scala.batches(path, batch_size=500, seed=1) == batches
    assert sorted(np.ravel(batches)) == list(range(20_000))
    scala.close()


@pytest.mark.parametrize("language", ["python", "scala"])
def test_memory_and_files_stay_flat_over_ten_thousand_batches(tmp_path, language):
    # Each batch holds over 30 kB of each column, so that leaking any one would add 300 MB.
    columns = {
        "dense": np.ones((6400, 64)),
        "sparse": sp.csr_array(np.ones((6400, 64))),
        "text": ["x" * 500] * 6400,
    }
    nb.write(columns, tmp_path, shard_bytes=200_000)
    command = [sys.executable, "-c", LONG_RUN]
    if language == "scala":
        command = java("tensorflow", "peer.LongRun", "-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch")
    early, late = json.loads(subprocess.check_output([*command, tmp_path]))
    resident, files, *heap = np.subtract(late, early)
    assert resident < 40e6
    assert files <= 1
    assert all(growth < 5e6 for growth in heap)


def test_past_two_gibibytes_on_the_jvm(tmp_path):
    count = 2**29 + 4096  # floats
    values = np.arange(count, dtype=np.int32).view(np.float32).reshape(-1, 1024)
    nb.save(tmp_path / "python.safetensors", values, durable=False)
    subprocess.run([*java("core", "peer.Large", "-Xmx5g"), tmp_path], check=True)
    assert np.array_equal(
        nb.load(tmp_path / "scala.safetensors").view(np.int32), values.view(np.int32)
    )
    assert np.array_equal(nb.open(tmp_path / "dataset")["x"].view(np.int32), values.view(np.int32))
    subprocess.run(["rm", "-r", tmp_path], check=True)
