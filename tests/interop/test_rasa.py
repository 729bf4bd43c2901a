import numpy as np
import pytest
import safetensors.numpy
import scipy.sparse as sp

import ndbridge as nb
from ndbridge import rasa
from support import golden, specs
from support.golden import assert_identical

FOLDER, CASES = golden.cases("rasa")
FLAT = CASES.pop("flat_features")


def load(case):
    return rasa.load(FOLDER / case["file"], FOLDER / case["metadata_file"])


def again(features, folder):
    rasa.save(features, folder / "x.st", folder / "x.json")
    return rasa.load(folder / "x.st", folder / "x.json")


@pytest.mark.filterwarnings("ignore:two features share")
@pytest.mark.parametrize("name", sorted(CASES.keys() - {"key_collision"}))
def test_golden_files_load_and_save_again(name, tmp_path):
    stated = CASES[name]["data"]
    expected = {
        o: {i: list(map(golden.value, c["features"])) for i, c in inner.items()}
        for o, inner in stated.items()
    }
    loaded = load(CASES[name])
    assert_identical(nb.loads(nb.dumps(loaded)), expected)
    for features in (loaded, again(again(loaded, tmp_path), tmp_path)):
        assert_identical(features, expected)
        for outer, inner in stated.items():
            for key, component in inner.items():
                found = {rasa.describe(f).number_of_dimensions for f in features[outer][key]}
                assert found == {component["number_of_dimensions"]}


def test_the_layout_of_save_features():
    expected = {
        k: [e | {"features": golden.value(e["features"])} for e in v]
        for k, v in FLAT["data"].items()
    }
    assert_identical(load(FLAT), expected)


def test_what_rasa_overwrote_is_reported():
    with pytest.raises(nb.DamagedError, match="Rasa overwrote one"):
        load(CASES["key_collision"])


def test_saving_has_none_of_rasas_losses(tmp_path):
    features = {
        "a_b": {"c": [np.array([1e300, 0.1])], "none": []},
        "a": {"b_c": [np.uint8([7])], "fakes": [np.zeros((2, 0, 3), np.float32)]},
    }
    assert_identical(again(features, tmp_path), features)
    assert len(safetensors.numpy.load_file(tmp_path / "x.st")) == 3


def test_describe():
    fake, piece = sp.coo_matrix((0, 12)), np.zeros((3, 5))
    assert rasa.describe([[], [fake]]) == (4, 12, True)
    assert rasa.describe([piece]) == (3, 5, False)
    assert rasa.describe(piece.astype(object)).units == 5


def test_scala_reads_nested_features(scala, tmp_path):
    features = load(CASES["mixed"]) | {"turns": load(CASES["sparse_4d"])["text"]}
    nb.save(tmp_path / "x", features)
    found = scala.load(tmp_path / "x")
    assert found == specs.describe(nb.load(tmp_path / "x"), found)
    assert_identical(specs.build(found), features)


def test_bad_input(tmp_path):
    for features, message in (
        ({"a": [1]}, "a dict of dicts of lists"),
        ({"a": {"b": [np.array(["x"])]}}, "not an element type"),
        ({"a": {"b": [np.ones(1), np.ones((1, 1))]}}, "one number of dimensions"),
    ):
        with pytest.raises(nb.Error, match=message):
            again(features, tmp_path)
    with pytest.raises(nb.Error, match="does not describe"):
        rasa.load(FOLDER / "dense_1d.st", FOLDER / "dense_2d_metadata.json")
