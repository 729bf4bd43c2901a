import abc
import io
import json
import sys
import types

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pyspark.ml.linalg import Vectors

import ndbridge as nb
from ndbridge.serializers import Deserializer, Serializer, deserialize, serialize
from support import golden
from support.golden import assert_identical

FOLDER, CASES = golden.cases("sagemaker")
RECORDIO = "application/x-recordio-protobuf"
ROWS = [[1.5, 0.0], [0.0, -2.0]]


@pytest.mark.parametrize("name", CASES)
def test_golden_files(name):
    case = CASES[name]
    body, content_type = (FOLDER / case["file"]).read_bytes(), case["content_type"]
    data, labels = golden.value(case["data"]), case["labels"] and golden.value(case["labels"])

    def read(body):
        if content_type == RECORDIO:
            return deserialize(body, content_type)
        if isinstance(data, dict):
            return {
                k: np.array(v, data[k].dtype) for k, v in deserialize(body, content_type).items()
            }
        return deserialize(
            body, content_type, into="numpy", dtype=None if "np" in content_type else data.dtype
        )

    expected = data
    if content_type == RECORDIO:
        expected = {"features": data} | ({} if labels is None else {"label": labels})
    assert_identical(read(body), expected)
    ours = serialize(data, content_type, labels=labels)
    assert_identical(read(ours), expected)
    if name.startswith(("recordio", "json")) and "unsorted" not in name:
        assert ours == body


@pytest.mark.parametrize(
    "data",
    [
        np.array(ROWS),
        ROWS,
        tuple(map(tuple, ROWS)),
        list(np.array(ROWS)),
        sp.csr_array(ROWS),
        pd.DataFrame(ROWS),
        [Vectors.dense(1.5, 0), Vectors.sparse(2, [1], [-2])],
    ],
)
def test_every_kind_of_input(data):
    assert serialize(data, "text/csv") == b"1.5,0.0\n0.0,-2.0"
    assert serialize(data, "application/json") == b"[[1.5, 0.0], [0.0, -2.0]]"
    assert serialize(data, "application/jsonlines") == b"[1.5, 0.0]\n[0.0, -2.0]"
    lines = serialize(data, "text/libsvm", labels=[1, 0]).replace(b" 2:0.0", b"")
    assert lines == b"1 1:1.5\n0 2:-2.0\n"
    features = deserialize(serialize(data, RECORDIO), RECORDIO)["features"]
    assert sp.csr_array(features).toarray().tolist() == ROWS


@pytest.mark.parametrize(
    "row", [[0.0, 3.0], np.array([0.0, 3]), Vectors.dense(0, 3), Vectors.sparse(2, [1], [3])]
)
def test_one_dimension_is_one_row(row):
    assert serialize(row, "text/csv") == b"0.0,3.0"
    assert serialize(row, "text/libsvm") == b"0 2:3.0\n"
    assert serialize(row, "application/json") == b"[0.0, 3.0]"


def test_csv():
    assert (
        serialize([[1, 'a,"b"', None], [2, "=c", 0.5]], "text/csv") == b'1,"a,""b""",\n2,"=c",0.5'
    )
    assert serialize([[1, 2], [3]], "text/csv") == b"1,2\n3"
    assert serialize(np.ones((1, 2, 2), int), "text/csv", labels=[7]) == b"7,1,1,1,1"
    assert serialize(["1,2", "3,4"], "text/csv") == b"1,2\n3,4"
    assert serialize({"é": [1]}, "text/csv; header=present; charset=latin-1") == b'"\xe9"\n1'
    assert deserialize("7", "Text/CSV; charset=utf-8").tolist() == [[7]]
    assert deserialize("1,\n3,4", "text/csv").tolist() == [[1, None], [3, 4]]
    assert deserialize('cat,0.5\n"a\nb",1', "text/csv") == [["cat", 0.5], ["a\nb", 1.0]]
    assert deserialize("1,2", "text/csv", into="pandas").shape == (1, 2)
    assert deserialize("a,b\n1,2", "text/csv;header=present", into="pandas").to_dict("list") == {
        "a": [1],
        "b": [2],
    }


def test_a_csv_payload_has_only_rows():
    for nothing in ([], (), {}, np.array([]), pd.DataFrame()):
        assert serialize(nothing, "text/csv") == b""
    assert serialize([], "text/libsvm") == b""
    assert deserialize("# 8,7\n'-1,\n,", "text/csv") == [["# 8", 7], ["'-1", None], [None, None]]
    with pytest.raises(nb.Error, match="header=present") as caught:
        deserialize("a,b\n1,2", "text/csv", into="pandas")
    assert "nulls=" not in str(caught.value)


def test_numpy_and_scipy_read_ours():
    assert np.load(io.BytesIO(serialize(ROWS, "application/x-npy"))).tolist() == ROWS
    assert np.load(io.BytesIO(serialize(pd.DataFrame(ROWS), "application/x-npy"))).tolist() == ROWS
    assert (
        sp.load_npz(io.BytesIO(serialize(sp.lil_array(ROWS), "application/x-npz")))
        .toarray()
        .tolist()
        == ROWS
    )


def test_passing_through(tmp_path):
    (tmp_path / "x").write_bytes(b"\xff")
    assert serialize(str(tmp_path / "x"), "file-path/raw-bytes") == b"\xff"
    assert (
        serialize(io.BytesIO(b"\xff"), "image/png")
        == serialize(bytearray(b"\xff"), "text/csv")
        == b"\xff"
    )
    assert serialize("é", "text/plain") == "é".encode()
    assert json.loads(serialize("é", "application/json")) == "é"
    assert deserialize(b"\xff", "image/png") == b"\xff"
    assert deserialize(b"[1]", "application/json", into="text") == "[1]"


def test_the_objects_that_sagemaker_takes(monkeypatch):
    bases = {}
    for module, name in (("serializers", "BaseSerializer"), ("deserializers", "BaseDeserializer")):
        bases[name] = abc.ABCMeta(name, (), {})
        monkeypatch.setitem(
            sys.modules, f"sagemaker.core.{module}.base", types.SimpleNamespace(**bases)
        )
    serializer, deserializer = Serializer(), Deserializer()
    assert isinstance(serializer, bases["BaseSerializer"])
    assert isinstance(deserializer, bases["BaseDeserializer"])
    assert (serializer.CONTENT_TYPE, deserializer.ACCEPT) == (
        "application/x-ndbridge",
        ("application/x-ndbridge",),
    )
    stream = io.BytesIO(serializer.serialize({"x": sp.csr_array(ROWS)}))
    assert deserializer.deserialize(stream, "application/octet-stream")["x"].nnz == 2
    assert stream.closed
    assert Deserializer("*/*", into="stream").deserialize(stream, "a/b") == (stream, "a/b")


def pickled():
    stream = io.BytesIO()
    np.save(stream, np.array([{}], object))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: deserialize(pickled(), "application/x-npy"), "never loaded"),
        (
            lambda: deserialize(serialize(ROWS, "application/x-npy")[:-1], "application/x-npy"),
            "near byte",
        ),
        (lambda: deserialize(serialize(ROWS, RECORDIO)[:-1], RECORDIO), "byte 40 is cut short"),
        (lambda: deserialize(b"[1]\n[", "application/jsonlines"), "line 2"),
        (lambda: deserialize(b"{", "application/json"), "line 1"),
        (lambda: serialize(sp.csr_array(np.eye(2)), "application/x-npy"), "dense"),
        (lambda: serialize([[2**40]], RECORDIO), "does not fit in int32"),
        (lambda: serialize(ROWS, RECORDIO, labels=[1]), "equally long"),
        (lambda: serialize(ROWS, "application/json", labels=[1, 2]), "no place for labels"),
        (lambda: serialize({1, 2}, "application/json"), "cannot hold a set"),
        (lambda: serialize(ROWS, "image/png"), "takes bytes"),
        (lambda: serialize(b"1,2", "text/csv", labels=[1]), "take no labels"),
        (lambda: serialize(["1,2"], "text/csv", labels=[1]), "takes no labels"),
        (lambda: deserialize(b"\xe9", "text/plain"), "not text in utf-8.*charset"),
        (lambda: Serializer("csv"), "content type"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(nb.Error, match=message):
        call()


def test_a_dtype_is_obeyed_or_refused():
    assert deserialize("[1]", "application/json", into="numpy", dtype="int8").dtype == np.int8
    for content_type, into in (("application/json", None), ("text/csv", "bytes"), ("a/b", None)):
        with pytest.raises(nb.Error, match="needs an array"):
            deserialize("1", content_type, into=into, dtype="int8")


def test_a_libsvm_payload_says_that_it_counts_from_0():
    with pytest.raises(nb.Error, match="text/libsvm; index_base=0"):
        deserialize("1 0:5", "text/libsvm")
    assert deserialize("1 0:5", "text/libsvm; index_base=0")["features"].toarray().tolist() == [[5]]
