"""A cluster without pandas and pyarrow."""

import os
import subprocess
import sys

SCRIPT = """
import sys
from pyspark.ml.linalg import Vectors
from support import sessions

spark = sessions.start("local[1]")
df = spark.createDataFrame([(Vectors.dense(1, 2),)], ["v"])
import ndbridge as nb

ds = nb.write(df, "jvm")
print(ds.to_spark(spark).first().v.tolist(), nb.to_numpy(df)["v"].tolist())

del sys.path[sys.path.index(sys.argv[1])]  # now only the executors lack them
try:
    nb.write(spark.sql("select cast(raise_error('the job ran') as int) trap"), "a", engine="arrow")
except nb.Error as error:
    print(error)
"""


def test_the_jvm_engine_needs_neither_and_the_arrow_engine_says_so(tmp_path, pytestconfig):
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    for package in ("pandas", "pyarrow"):
        (hidden / f"{package}.py").write_text(f"raise ModuleNotFoundError(name={package!r})")
    path = os.pathsep.join([str(hidden), str(pytestconfig.rootpath / "tests")])
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT, hidden],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert run.stdout.splitlines() == [
        "[1.0, 2.0] [[1.0, 2.0]]",
        "the arrow engine cannot run: the executors lack the package pyarrow; "
        "install it on the cluster",
    ], run.stderr
