"""Runs the code in the manual and the notebook, but for `py` blocks, which need a server or
PyTorch. The tests in peers/ run the latter.
"""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from pyspark.ml.linalg import Vectors

import ndbridge as nb
from support.manual import blocks
from support.sides import LOCAL_SPARK, ROOT, java

REFERENCE = ROOT / "docs" / "reference.md"
FIRST_PAGE = ROOT / "docs" / "quickstart.md"
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {REFERENCE, FIRST_PAGE})]


@pytest.fixture
def df(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return spark.createDataFrame(
        [(Vectors.dense(n, n % 2, 2, 3), float(n % 2)) for n in range(40)], ["features", "label"]
    )


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(p, "python") or "\nndbridge " in "\n" + "".join(blocks(p, "sh"))],
    ids=lambda p: p.name,
)
def test_python_and_commands(spark, df, page):
    if "nb.write(df" not in page.read_text():
        nb.write(df, "train")
    names = {"spark": spark, "df": df}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("ndbridge "):
            subprocess.run(
                [Path(sys.executable).with_name("ndbridge"), *shlex.split(line, comments=True)[1:]],
                check=True,
            )


def test_the_examples_of_the_reference(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks(REFERENCE, "python")[0], names := {"spark": spark})
    examples = [e for path in (ROOT / "python").rglob("*.py") for e in blocks(path, "python")]
    assert len(examples) > 40
    for number, example in enumerate(examples):
        shutil.copytree(tmp_path / "visits", tmp_path / str(number) / "visits")
        monkeypatch.chdir(tmp_path / str(number))
        exec(textwrap.dedent(example), names | {"ds": nb.open("visits")})


def test_the_first_page_trains_in_both_languages(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(FIRST_PAGE, "python")), names := {})
    rows, accuracy = nb.open("scores")["id"], names["accuracy"]()
    subprocess.run(java("manual", "Train"), check=True)
    scores = nb.open("scores")
    assert scores.version == 2 and scores["id"].tolist() == rows.tolist()
    assert min(accuracy, names["accuracy"]()) > 0.8


def test_scala(df):
    nb.write(df, "train")
    subprocess.run(java("manual", "Manual", *LOCAL_SPARK), check=True)
    scored = nb.open("scored")
    assert sorted(scored["row"]) == list(range(40))
    assert scored["features"][:, 0].tolist() == scored["row"].tolist()
    assert (scored["score"] > 0.5).tolist() == (scored["label"] == 1).tolist()


def test_the_notebook(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "round_trip.ipynb", 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    html = "".join(data.get("text/html", "") for data in shown)
    for text in ("feature names", "The first 5 of 2,000", ">std<", ": exact", ": values changed"):
        assert text in html
    assert re.findall(r">(\w+)</span> (1 of 4 columns differ|All columns agree)", html) == [
        ("FAILED", "1 of 4 columns differ"),
        ("PASSED", "All columns agree"),
    ]
    assert sum("image/png" in data for data in shown) == 2
