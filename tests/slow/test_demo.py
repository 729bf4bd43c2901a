import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_wine

from support.sides import ROOT

pytestmark = pytest.mark.builds


def accuracy(*arguments):
    command = [sys.executable, ROOT / "examples" / "demo.py", *arguments]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert re.findall(r"using the .*", run.stdout) == ["using the jvm engine"] * 3
    total, train, test = (
        int(n) for n in re.findall(r"(\d+) (?:rows:|rows to|to test)", run.stdout)
    )
    assert train + test == total and f"trained on {train} rows" in run.stdout
    return float(re.search(r"Accuracy on held-out rows: (.*)", run.stdout)[1])


def test_digits():
    assert accuracy() >= 0.93


@pytest.mark.parametrize("name", ["wine.csv", "wine.libsvm"])
def test_the_demo_takes_a_file(tmp_path, name):
    features, classes = load_wine(return_X_y=True)
    if name.endswith("csv"):
        header = ";".join([*(f"a.{n}" for n in range(13)), "kind"])
        rows = np.column_stack([features.astype(str), np.array(["x", "y", "z"])[classes]])
        (tmp_path / name).write_text(
            "\n".join([header, *(";".join(r).replace(".", ",") for r in rows)])
        )
    else:
        dump_svmlight_file(features, classes, str(tmp_path / name), zero_based=False)
    assert accuracy(tmp_path / name) > 0.8
