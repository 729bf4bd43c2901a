"""Windows is simulated by its rule that a file which is mapped cannot be deleted or replaced."""

import sys
import tempfile
from datetime import timedelta

import numpy as np
import pytest

import ndbridge as nb
from ndbridge.runtime.paths import parse
from ndbridge.spark.shipping import staging_folder
from support import specs
from support.sides import ScalaSide, java
from support.windows import mapped_files_stay, mappings_of


@pytest.fixture(autouse=True)
def rule():
    with mapped_files_stay():
        yield


@pytest.fixture
def on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")


def test_the_rule_is_simulated(tmp_path):
    nb.save(tmp_path / "x", np.arange(9))
    with pytest.raises(PermissionError, match="is mapped"):
        nb.save(tmp_path / "x", nb.load(tmp_path / "x"))


def test_a_file_is_saved_over_what_was_loaded_from_it(tmp_path, on_windows):
    nb.save(tmp_path / "x", np.arange(9))
    loaded = nb.load(tmp_path / "x")
    nb.save(tmp_path / "x", loaded[::-1])
    assert (loaded[0], nb.load(tmp_path / "x")[0]) == (0, 8)


def test_a_vacuum_frees_shards_that_have_been_read(tmp_path, on_windows):
    read = nb.write({"n": np.arange(9)}, tmp_path)["n"]
    nb.write({"n": read + 1}, tmp_path, mode="overwrite")
    assert len(nb.vacuum(tmp_path, grace=timedelta(0))) == 1 and read[0] == 0


def test_scratch_rows_are_in_no_folder_that_must_go(tmp_path):
    nb.write({"n": np.arange(90)}, tmp_path / "d", shard_bytes=200)
    assert nb.update(tmp_path / "d", {"n": [1], "m": [2]}, key="n").version == 2
    nb.convert(tmp_path / "d", tmp_path / "x.safetensors")
    nb.convert(tmp_path / "d", tmp_path / "x.parquet")
    assert nb.compare(tmp_path / "x.parquet", tmp_path / "d").ok


def test_a_url_has_a_drive_letter(on_windows):
    assert (parse("file:///C:/a%20b"), parse("C:/a")) == ("C:/a b", "C:/a")


@pytest.mark.parametrize(("name", "parent"), [("RUNNER~1", "RUNNER~1"), ("Ann Lee", "Public")])
def test_sparks_files_are_staged_in_a_folder_that_exists(tmp_path, monkeypatch, name, parent):
    for folder in (name, "Public"):
        (tmp_path / folder).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    monkeypatch.setenv("PUBLIC", str(tmp_path / "Public"))
    assert staging_folder.__wrapped__().parent == tmp_path / parent


@pytest.mark.jvm
@pytest.mark.parametrize("system", ["Linux", "Windows 11"])
def test_the_jvm_maps_no_file_there(tmp_path, system):
    class Side(ScalaSide):
        def command(self):
            return java("core", "peer.Peer", f"-Dos.name={system}")

    nb.write({"n": np.arange(3)}, tmp_path)
    side = Side()
    try:
        assert side.hold(tmp_path)(None) == specs.numbers(0, 1, 2)
        assert (str(tmp_path) in mappings_of(side.process.pid)) == (system == "Linux")
    finally:
        side.close()
