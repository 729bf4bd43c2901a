"""Rankers, from a real export of Spark's."""

import re
import signal
import subprocess
import sys

import pytest

import ndbridge as nb
from support.manual import blocks, exported
from support.sides import ROOT


@pytest.fixture(scope="module")
def searches(tmp_path_factory):
    return exported("searches", tmp_path_factory.mktemp("ranking"))


def test_a_killed_ranker_goes_on_as_an_unbroken_one(searches, tmp_path):
    dataset = nb.write(nb.open(searches), tmp_path / "searches")
    command = [sys.executable, ROOT / "examples" / "train_ranker.py", dataset.path]
    unbroken = subprocess.check_output([*command, tmp_path / "a.pt"], text=True).splitlines()
    assert float(re.search(r"first in (\S+)", unbroken[-1])[1]) > 0.85

    with subprocess.Popen([*command, tmp_path / "b.pt"], stdout=subprocess.PIPE) as killed:
        killed.stdout.readline()
        killed.kill()
    assert killed.returncode == -signal.SIGKILL
    nb.delete(dataset.path, filters=[("query", "=", 5)])  # which must not move the run's rows
    resumed = subprocess.check_output([*command, tmp_path / "b.pt"], text=True).splitlines()
    # Steps count from the resume, so the rest of that epoch saves at other places.
    assert len(resumed) < len(unbroken) and resumed[-4:] == unbroken[-4:]


def test_the_manuals_xgbranker(searches):
    (block,) = (b for b in blocks(ROOT / "docs" / "ranking.md", "py") if "XGBRanker" in b)
    train, test = nb.open(searches).groups("query").split([0.8, 0.2], key="query")
    exec(block, names := {"queries": train})
    sizes, features = test["click"].offsets, test["features"].values
    best = nb.Ragged(sizes, names["ranker"].predict(features)).padded(value=-99).argmax(axis=1)
    assert (best == test["click"].padded().argmax(axis=1)).mean() > 0.45  # chance is 0.2
