import random
import subprocess

from pyspark.ml.feature import HashingTF

import ndbridge as nb
from support.sides import java


def test_tensorflow_java_learns_from_hashed_words(spark, tmp_path):
    rng = random.Random(0)

    def review(label):
        telling = [f"{'good' if label else 'bad'}{rng.randrange(30)}" for _ in range(2)]
        return [*telling, *(f"word{rng.randrange(5000)}" for _ in range(10))], float(label)

    reviews = spark.createDataFrame([review(n % 2) for n in range(2500)], ["words", "label"])
    hashed = HashingTF(numFeatures=2**20, inputCol="words", outputCol="features").transform(reviews)
    nb.write(
        hashed.limit(2000), tmp_path / "train", dtypes={"features": "float32", "label": "float32"}
    )
    # A dense batch would take 268 MB.
    command = java(
        "examples",
        "examples.TrainHashedText",
        "-Xmx200m",
        "-Dorg.bytedeco.javacpp.maxPhysicalBytes=0",
    )
    subprocess.run([*command, tmp_path / "train", tmp_path / "weights"], check=True)

    held_out = nb.to_numpy(hashed.offset(2000))
    predicted = held_out["features"] @ nb.load(tmp_path / "weights") > 0
    assert (predicted == held_out["label"]).mean() > 0.95
