"""The examples for Keras, scikit-learn, XGBoost, Hugging Face, tf.data, and a click model."""

import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits
from xgboost import XGBRegressor

import ndbridge as nb
from support.manual import exported
from support.sides import ROOT, java


@pytest.mark.filterwarnings("ignore::DeprecationWarning:keras")
@pytest.mark.parametrize("library", ["keras", "sklearn", "xgboost"])
def test_the_model_learns_digits(library, tmp_path, monkeypatch, capsys):
    features, labels = load_digits(return_X_y=True)
    by_label = labels.argsort()  # so that batches which were not shuffled would show
    columns = {"features": features[by_label], "label": labels[by_label].astype(float)}
    nb.write(columns, tmp_path / "digits", shard_bytes=100_000)
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "digits")])
    runpy.run_path(str(ROOT / "examples" / f"train_{library}.py"))
    assert float(re.search(r"held-out rows: (.*)", capsys.readouterr().out)[1]) > 0.88


@pytest.fixture(scope="module")
def clicks(tmp_path_factory):
    return exported("clicks", tmp_path_factory.mktemp("clicks"))


def printed(name, clicks, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("KERAS_HOME", str(clicks.parent))
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    python = [sys.executable, ROOT / "examples" / f"train_{name}.py"]
    command = java("examples", "examples.TrainClicks") if name == "scala" else python
    lines = subprocess.check_output([*command, clicks], text=True)
    return [float(figure) for figure in re.findall(r"^(?:Accuracy|The score).*: (.*)", lines, re.M)]


@pytest.mark.parametrize("name", ["clicks", "scala"])
def test_a_request_gets_the_score_of_its_row(name, clicks, monkeypatch):
    accuracy, of_request, of_row = printed(name, clicks, monkeypatch)
    assert accuracy > 0.7
    assert of_request == of_row != 0


@pytest.mark.parametrize("name", ["transformers", "tf_data"])
def test_a_recipe_learns_clicks(name, clicks, monkeypatch):
    assert 0.4 < nb.open(clicks)["label"].mean() < 0.65
    assert printed(name, clicks, monkeypatch) > [0.7]


def test_xgboost_takes_an_absent_entry_as_missing(tmp_path):
    x = np.tile([[-1.0], [0.0], [1.0]], (50, 1))
    nb.write({"x": x}, tmp_path)
    dense, sparse = (nb.open(tmp_path, layouts={"x": kind})["x"] for kind in ("dense", "sparse"))
    is_zero = x[:, 0] == 0

    def predictions(trained_on, given):
        stump = XGBRegressor(n_estimators=1, max_depth=1, learning_rate=1, reg_lambda=0)
        return stump.fit(trained_on, is_zero).predict(given).round(3).tolist()

    # One split can set the missing rows apart, but not a number that lies between two others.
    assert predictions(sparse, sparse) == is_zero.tolist()
    assert predictions(dense, dense) != is_zero.tolist()
    assert predictions(sparse, np.where(x == 0, np.nan, x)) == is_zero.tolist()
    assert predictions(sparse, dense) != is_zero.tolist()
