"""Files that released versions wrote. They, and expected.json, are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest

import ndbridge as nb
from support import days, specs
from support.sides import PythonSide

pytestmark = pytest.mark.libraries

V1 = Path(__file__).parents[1] / "frozen" / "v1"
EXPECTED = json.loads((V1 / "expected.json").read_bytes())


@pytest.mark.parametrize("author", ["python", "scala"])
def test_a_file_of_version_1(side, author):
    path = V1 / f"{author}.safetensors"
    if isinstance(side, PythonSide) and not specs.SPARSE_OF_ANY_RANK:
        with pytest.raises(nb.Error, match=r"rank 1 needs scipy 1\.15"):
            side.load(path)
    else:
        assert side.load(path, EXPECTED["file"]) == EXPECTED["file"]


@pytest.mark.parametrize("author", ["python", "scala"])
def test_a_dataset_of_version_1(side, author, tmp_path):
    table = EXPECTED["table"]
    assert side.read(V1 / author, table, version=1) == table
    assert side.read(V1 / author, table) == specs.select(table, [0, 1, 2] * 2)
    copy = shutil.copytree(V1 / author, tmp_path / "copy")
    assert side.write(copy, [table], mode="append") == 3
    assert side.read(copy, table) == specs.select(table, [0, 1, 2] * 3)


@pytest.mark.parametrize("engine", ["jvm", "arrow"])
def test_a_dataset_that_spark_wrote(side, engine):
    """tests/spark/test_frozen_exports.py holds these against the DataFrame that they came from."""
    expected = json.loads((V1.with_name("v1-spark") / "expected.json").read_bytes())
    found = dict(side.read(V1.with_name("v1-spark") / engine, expected)["fields"])
    for name, column in expected["fields"]:
        # Scala shows vectors as they are stored, and Python in the layout of the manifest.
        if not (isinstance(side, PythonSide) and '"sparse"' in json.dumps(column)):
            assert found[name] == column


@pytest.mark.parametrize("author", ["python", "scala"])
def test_the_feature_zstd(side, author, tmp_path):
    folder = V1.with_name("zstd")
    table = json.loads((folder / "expected.json").read_bytes())
    assert side.load(folder / f"{author}.safetensors", table) == table
    copy = shutil.copytree(folder / author, tmp_path / "copy")
    assert side.write(copy, [table], mode="append") == 2
    assert side.read(copy, table) == specs.select(table, [*range(300)] * 2)


@pytest.mark.parametrize("author", ["python", "scala"])
def test_the_features_log_partitions_and_merge(side, author, tmp_path):
    folder = V1.with_name("log-partitions-merge")
    expected = json.loads((folder / "expected.json").read_bytes())
    copy = shutil.copytree(folder / author, tmp_path / "copy")
    for version, table in expected["versions"].items():
        assert side.read(copy, table, version=int(version)) == table
    assert (
        side.read(copy, expected["filtered"], filters=expected["filters"]) == expected["filtered"]
    )
    with pytest.raises(FileNotFoundError, match="expired"):
        side.read(copy, version=1)
    latest = expected["versions"]["38"]
    assert side.write(copy, [latest], mode="append", commit_id="run 0032") == 38  # it is skipped
    assert side.write(copy, [latest], mode="append") == 39
    assert nb.restore(copy, 38).version == 40
    side.vacuum(copy, 0)
    assert side.read(copy, latest) == latest
    assert nb.open(copy)._reader.described_schema.fields["n"].spark == expected["spark"]


@pytest.mark.parametrize("feature", ["columns", "tags"])
def test_the_features_columns_and_tags(side, feature, tmp_path):
    """Only Python makes them. The last commit of each is an append by Scala."""
    folder = V1.with_name(feature)
    expected = json.loads((folder / "expected.json").read_bytes())
    copy = shutil.copytree(folder / "dataset", tmp_path / "copy")
    latest = expected.pop("latest")
    assert side.read(copy, latest) == latest
    side.write(copy, [latest], mode="overwrite")
    side.vacuum(copy, 0)
    side.verify(copy)
    assert side.read(copy, latest) == latest
    for tag, table in expected.items():
        assert side.read(copy, table, version=tag) == table


def test_the_keys_clock_blanked_and_erases(side, tmp_path):
    """Spark wrote it, Python updated it and erased a user, and Scala appended to it."""
    folder = V1.with_name("clock-blanked-erases")
    table = json.loads((folder / "expected.json").read_bytes())
    copy = shutil.copytree(folder / "dataset", tmp_path / "copy")
    assert side.read(copy, table) == table
    ds = nb.open(copy)
    assert (ds.schema["at"].clock, ds.schema["seen"].clock) == ("instant", "wall")
    assert ds.labels("label") == ["ann", "", "cy"]
    with pytest.raises(nb.Error, match="version 3 deleted rows"):
        nb.restore(copy, 2)


def test_a_file_with_sparks_fields(side, scala, tmp_path):
    """Scala saved what it collected of a DataFrame."""
    file = V1.with_name("spark-fields") / "named.safetensors"
    found = specs.build(side.load(file))
    assert (found["id"].tolist(), found["v"].tolist()) == ([1, 2], [[1.0], [2.0]])
    scala.ask("import", file, to=str(tmp_path))
    assert nb.open(tmp_path).feature_names("v") == ["id"]


def test_the_keys_late_columns_and_changed_rows(side, tmp_path):
    """An update added `clicked` and `e`, and `e` and `old` were dropped."""
    folder = V1.with_name("late-dropped")
    table = json.loads((folder / "expected.json").read_bytes())
    copy = shutil.copytree(folder / "dataset", tmp_path / "copy")
    assert side.read(copy, table) == table
    assert [(c["mode"], c["columns"], c["changed_rows"]) for c in nb.open(copy).history[1:]] == [
        ("update", ["clicked", "e"], 2),
        ("drop_columns", ["e"], None),
        ("drop_columns", ["old"], None),
    ]
    assert side.write(copy, [days.table(day=[3], n=[4])], mode="append") == 5
