"""A path names the place that its user means, or is refused."""

import os
from pathlib import Path

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.format.files import checked_path
from ndbridge.runtime import paths
from ndbridge.stores.locate import options_by_side


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paths, "_DBFS", str(tmp_path / "dbfs"))
    monkeypatch.setattr(paths, "_VOLUMES", str(tmp_path / "Volumes"))


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    nb.write({"n": [1]}, "~/d")
    nb.save(Path("~/f.safetensors"), np.arange(2))
    nb.convert("~/d", "~/d.npz")
    assert nb.load("~/f.safetensors").tolist() == [0, 1]
    assert os.listdir() == ["home"]
    assert sorted(os.listdir("home")) == ["d", "d.npz", "f.safetensors"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("dbfs:/x", "dbfs"),
        ("DBFS:///x", "dbfs"),
        ("dbfs:/Volumes/a/b", "dbfs"),
        ("wasbs://c@a/x", "wasbs"),
        (Path("oss://bucket/x"), "oss"),
        (Path("S3://bucket/x"), "pathlib"),
        ("file://host/x", "no host"),
        ("s3:///x", "bucket"),
        (" s3://bucket/x", "start with its scheme"),
    ],
)
def test_what_names_no_store_is_never_a_local_folder(path, message):
    source = nb.write({"n": [1]}, "source").path
    for call in (
        lambda: nb.write({"n": [1]}, path),
        lambda: nb.save(path, np.arange(2)),
        lambda: nb.convert(source, path),
        lambda: nb.open(path),
    ):
        with pytest.raises(nb.Error, match=message):
            call()
    assert os.listdir() == ["source"]


def test_dbfs_is_its_mount_and_not_a_plain_folder(tmp_path, monkeypatch):
    os.mkdir("dbfs")
    with pytest.raises(nb.Error, match="needs the mount"):
        nb.write({"n": [1]}, "dbfs:/x")
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path).parent == tmp_path)
    assert nb.write({"n": [1]}, "dbfs:/x#1").path == str(tmp_path / "dbfs" / "x#1")
    assert nb.write({"n": [1]}, "dbfs:/Volumes/a/b").path == str(tmp_path / "Volumes" / "a" / "b")


@pytest.mark.parametrize(
    ("path", "meant"),
    [
        ("S3://bucket/Run#1/", "s3://bucket/Run#1"),
        ("s3://bucket//a/./b/../c%41", "s3://bucket/a/c%41"),
        ("HDFS:///x", "hdfs:///x"),
        ("FILE:///a%20b#1", "/a b#1"),
        ("file://localhost/a", "/a"),
        ("file:/a", "/a"),
        ("run:1/x", "run:1/x"),
        ("./odd:/x", "./odd:/x"),
    ],
)
def test_spellings(path, meant):
    assert checked_path(path) == checked_path(meant) == meant


def test_storage_options_for_a_local_path_are_refused():
    options = {"region": "eu-west-1"}
    with pytest.raises(nb.Error, match="storage_options have no effect"):
        nb.write({"n": [1]}, "d", storage_options=options)
    with pytest.raises(nb.Error, match="storage_options have no effect"):
        options_by_side(options, "a", "b")
    assert options_by_side(options, "a", "s3://bucket/b") == [None, options]
