"""The Scala example that trains an embedding, stops, and resumes from its checkpoint."""

import json
import subprocess

import numpy as np

import ndbridge as nb
from support.sides import java

ROWS, EPOCHS, LENGTH = 2000, 3, 12


def train(*arguments):
    command = [*java("examples", "examples.TrainEmbedding"), *map(str, arguments)]
    return int(subprocess.check_output(command, text=True).split()[2])


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=ROWS + 500)
    # Only the last id tells the label, so a model that cut the other side would miss it.
    lists = [
        [*rng.integers(21, 200, rng.integers(30)), rng.integers(1, 11) + 10 * label]
        for label in labels
    ]
    data = tmp_path / "train"
    nb.write({"ids": list(map(np.array, lists[:ROWS])), "label": labels[:ROWS].astype("f4")}, data)

    before = train(data, tmp_path / "resumed", 80)
    stopped = json.loads(str(nb.load(tmp_path / "resumed")["position"]))
    assert (stopped["epoch"], stopped["start"]) == (1, before - ROWS)
    assert before + train(data, tmp_path / "resumed") == EPOCHS * ROWS
    assert train(data, tmp_path / "unbroken") == EPOCHS * ROWS

    resumed, unbroken = nb.load(tmp_path / "resumed"), nb.load(tmp_path / "unbroken")
    np.testing.assert_allclose(resumed["embedding"], unbroken["embedding"], atol=1e-4)
    scores = resumed["embedding"] @ resumed["head"]
    predicted = [scores[ids[-LENGTH:]].sum() > 0 for ids in lists[ROWS:]]
    assert (predicted == labels[ROWS:]).mean() > 0.95
