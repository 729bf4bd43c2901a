"""Who may read, append and vacuum where a format feature is in use, and the kinds of error."""

import json

import pytest

import ndbridge as nb
from ndbridge.format import features
from support import specs
from support.forge import edit_manifest, forge, manifest_file
from support.specs import numbers

ROLES = {"reader": ["reader_features", "writer_features"], "writer": ["writer_features"]}


def with_a_made_up_feature(path, role):
    nb.write({"n": [1]}, path)
    edit_manifest(path, lambda manifest: manifest.update(dict.fromkeys(ROLES[role], ("made-up",))))


@pytest.mark.parametrize("role", ROLES)
def test_an_unknown_feature_stops_those_who_need_it(side, tmp_path, role):
    with_a_made_up_feature(tmp_path, role)
    refused = [
        lambda: side.write(tmp_path, [numbers(2)], mode="append"),
        lambda: side.write(tmp_path, [numbers(2)], mode="overwrite"),
        lambda: side.vacuum(tmp_path, 0),
    ]
    if role == "reader":
        refused.append(lambda: side.read(tmp_path, numbers()))
    else:
        assert side.read(tmp_path, numbers()) == numbers(1)
    for call in refused:
        with pytest.raises(nb.NewerFormatError, match="made-up"):
            call()


def test_an_unknown_feature_of_a_file(side, tmp_path):
    root, tensors = {"kind": "dense", "dtype": "int64", "values": "x"}, {"x": [1]}
    (tmp_path / "readable").write_bytes(forge(root, tensors, writer_features=["made-up"]))
    (tmp_path / "newer").write_bytes(forge(root, tensors, reader_features=["made-up"]))
    assert side.load(tmp_path / "readable") == specs.dense("int64", [1], [1])
    with pytest.raises(nb.NewerFormatError, match="made-up"):
        side.load(tmp_path / "newer")


@pytest.mark.parametrize("role", ROLES)
def test_a_feature_in_the_table_is_accepted_and_kept(tmp_path, monkeypatch, role):
    monkeypatch.setitem(features.FEATURES, "made-up", features.Feature("", role == "reader"))
    with_a_made_up_feature(tmp_path, role)
    assert nb.write({"n": [2]}, tmp_path, mode="append")["n"].tolist() == [1, 2]
    assert nb.vacuum(tmp_path) == []
    manifest = json.loads(manifest_file(tmp_path, 2).read_text())
    assert features.declare(["made-up"]).items() <= manifest.items()


def test_the_kinds_of_error(side, tmp_path):
    side.write(tmp_path, [numbers(1)], commit_id="first")
    side.write(tmp_path, [numbers(1)], mode="overwrite")
    with pytest.raises(nb.SchemaError):
        side.write(tmp_path, [numbers(1, dtype="bool")], mode="append")
    with pytest.raises(nb.ConflictError):
        side.write(tmp_path, [numbers(1)], mode="append", commit_id="first")
    with pytest.raises(nb.StoreError):
        side.read(tmp_path / "nothing")
    manifest_file(tmp_path, 2).write_text("{}")
    with pytest.raises(nb.DamagedError):
        side.read(tmp_path)
