"""A pickled dataset is a handle. What holds values loads in every later release."""

import json
import pickle
import pickletools
import shutil

import numpy as np
import pytest

import ndbridge as nb
from support.manual import blocks
from support.releases import RELEASES, in_release
from support.sides import ROOT

SERIALIZED = ROOT / "tests" / "frozen" / "serialized"
VALUES = """{"ragged": nb.Ragged([0, 2], [7, 8]), "masked": nb.Masked([1.5, 0], [True, False])}"""


def assert_values(found):
    assert (list(found["ragged"].offsets), list(found["ragged"].values)) == ([0, 2], [7, 8])
    assert (found["masked"].values[0], list(found["masked"].valid)) == (1.5, [True, False])


@pytest.mark.parametrize("release", RELEASES)
def test_values_and_a_models_file_of_a_release_load(release, tmp_path, monkeypatch):
    script = f"""
import pickle
values, ds = {VALUES}, nb.write({{"n": [1, 2]}}, "d")
pickle.dump(values, open("values.pkl", "wb"))
held = [ds, ds.batches(1), *([ds.subset([1])] if hasattr(ds, "subset") else [])]
pickle.dump(values | {{"train": held, "weights": ds["n"] / 2}}, open("model.pkl", "wb"))
"""
    in_release(release, script, tmp_path)
    assert_values(pickle.loads((tmp_path / "values.pkl").read_bytes()))
    monkeypatch.chdir(tmp_path)
    exec(blocks(ROOT / "CHANGELOG.md", "py")[1], names := {})
    assert_values(names["saved"])
    assert names["saved"]["weights"].tolist() == [0.5, 1]


def test_a_handle_names_one_function_and_plain_values(tmp_path):
    n = np.arange(40)
    nb.write({"day": n // 20, "user": n // 4, "x": n / 2}, tmp_path, partition_by=["day"])
    ds = nb.open(tmp_path, dtypes={"x": "float32"}, filters=[("day", "=", 1), ("x", ">", 10)])
    parts = [ds.subset([3, 1]), ds.subset(slice(None, None, -2)), *ds.split([0.5, 0.5], key="user")]
    for handle in (ds, *parts, nb.concat(parts), ds.groups("user"), nb.mix(parts[:2], [0.5, 0.5])):
        data = pickle.dumps(handle, protocol=3)
        named = [
            argument for code, argument, _ in pickletools.genops(data) if code.name == "GLOBAL"
        ]
        assert named == ["ndbridge _unpickle"]
        loaded = pickle.loads(pickle.dumps(pickle.loads(data)))
        assert type(loaded) is type(handle)
        assert nb.compare(list(loaded.batches(7)), list(handle.batches(7))).ok


def test_a_models_file_loads_though_its_dataset_is_gone(tmp_path):
    data = pickle.dumps({"weights": [0.5], "train": nb.write({"n": [1]}, tmp_path / "d")})
    shutil.rmtree(tmp_path / "d")
    saved = pickle.loads(pickle.dumps(pickle.loads(data)))
    assert saved["weights"] == [0.5]
    with pytest.raises(FileNotFoundError, match="manifests"):
        len(saved["train"])


@pytest.mark.parametrize("release", RELEASES)
def test_serialized_arrays_and_batches_of_a_release_load(scala, release):
    expected = json.loads((SERIALIZED / release / "expected.json").read_bytes())
    if isinstance(expected["batch"], list):
        expected["batch"].pop()  # the position, which a batch no longer tells
    for name in ("data", "batch"):
        (*files,) = (SERIALIZED / release).glob(f"{name}.*")
        assert files and all(scala.ask("deserialize", file) == expected[name] for file in files)
