"""The cases in tests/data/golden."""

import json

import numpy as np
import scipy.sparse as sp

from support.sides import ROOT


def cases(package):
    folder = ROOT / "tests" / "data" / "golden" / package
    found = sorted(folder.glob("*.expected.json"))
    assert found
    return folder, {path.name.split(".")[0]: json.loads(path.read_bytes()) for path in found}


def value(node):
    if node["kind"] == "list":
        return list(map(value, node["items"]))
    if node["kind"] == "dict":
        return {key: value(item) for key, item in node["items"].items()}
    values = np.array(
        [float(v) if isinstance(v, str) else v for v in node["values"]], node["dtype"]
    )
    if node["kind"] == "dense":
        return values.reshape(node["shape"])
    at = np.array([node["row"], node["col"]], np.int64)
    return sp.coo_array((values, tuple(at)), shape=node["shape"])


def assert_identical(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        assert isinstance(found, list)
        for pair in zip(found, expected, strict=True):
            assert_identical(*pair)
    elif isinstance(expected, str):
        assert found == expected
    else:
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert sp.issparse(found) == sp.issparse(expected)
        if sp.issparse(expected):
            found, expected = sp.csr_array(found), sp.csr_array(expected)
            assert (found.indptr.tolist(), found.indices.tolist()) == (
                expected.indptr.tolist(),
                expected.indices.tolist(),
            )
            found, expected = found.data, expected.data
        assert np.asarray(found).tobytes() == expected.tobytes()
