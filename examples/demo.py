"""Spark features -> files -> TensorFlow Java -> Spark. Run it with `./dev demo [FILE]`."""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from demo_input import read_digits, read_file
from pyspark.ml import Pipeline
from pyspark.ml.feature import StandardScaler, StringIndexer, VectorAssembler
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

import ndbridge as nb

CLASSPATH = Path(__file__).parent.parent / ".build" / "examples.classpath"


@contextmanager
def notices_held_back() -> Iterator[None]:
    """Spark and TensorFlow start with notices that no setting stops. A failure shows them."""
    original = os.dup(2)
    with tempfile.TemporaryFile() as notices:
        os.dup2(notices.fileno(), 2)
        try:
            yield
        except Exception:
            notices.seek(0)
            os.write(original, notices.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


def featurize(raw: DataFrame) -> DataFrame:
    inputs = [name for name in raw.columns if name != "target"]
    pipeline = Pipeline(
        stages=[
            VectorAssembler(inputCols=inputs, outputCol="assembled"),
            StandardScaler(inputCol="assembled", outputCol="features"),
            StringIndexer(inputCol="target", outputCol="label"),
        ]
    )
    rows = pipeline.fit(raw).transform(raw)
    return rows.select(F.monotonically_increasing_id().alias("id"), "features", "label").cache()


def run(spark: SparkSession, raw: DataFrame, folder: Path) -> float:
    rows = featurize(raw)
    classes = len(rows.schema["label"].metadata["ml_attr"]["vals"])
    dataset = nb.write(rows, folder / "all", dtypes={"features": "float32", "label": "int64"})
    print(f"Exported {len(dataset)} rows: {dataset.schema}", flush=True)

    train, test = dataset.split([0.8, 0.2], seed=7)
    for name, part in (("train", train), ("test", test)):
        if not len(part):
            raise SystemExit(f"There are too few rows: none is left to {name} on.")
        nb.write(part, folder / name)  # where the trainer looks for it
    print(f"Split into {len(train)} rows to train on and {len(test)} to test on", flush=True)

    java = ["java", "-cp", CLASSPATH.read_text(), "examples.TrainSoftmax"]
    with notices_held_back():
        subprocess.run([*java, str(folder), str(classes)], check=True)
    print("Weights:", nb.load(folder / "weights.safetensors")["weights"].shape)

    predictions = nb.open(folder / "predictions").to_spark(spark)
    correct = (F.col("prediction") == F.col("label")).cast("double")
    return float(predictions.join(test.to_spark(spark), "id").agg(F.avg(correct)).collect()[0][0])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="CSV or LibSVM; default: digits")
    parser.add_argument("--label", help="the CSV column to predict; default: label, or the last")
    arguments = parser.parse_args()

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    log = logging.getLogger("ndbridge")  # which says what engine each export runs on
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler(sys.stdout))
    with notices_held_back():
        spark = SparkSession.builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    raw = (
        read_file(spark, arguments.file, arguments.label) if arguments.file else read_digits(spark)
    )
    with tempfile.TemporaryDirectory() as folder:
        print(f"Accuracy on held-out rows: {run(spark, raw, Path(folder)):.4f}")


if __name__ == "__main__":
    try:
        main()
    except nb.Error as error:
        raise SystemExit(str(error)) from None
